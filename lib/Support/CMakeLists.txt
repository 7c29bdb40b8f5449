norm_add_library(NormSupport
  ControlFlow.cpp
  Division.cpp
  Expansions.cpp
  Expr.cpp
  Float8.cpp
  InputFiles.cpp
  Limits.cpp
  OutputFiles.cpp
  Pinning.cpp
  Rounding.cpp
  Scalars.cpp
  Tool.cpp

  MLIR MLIRArithDialect MLIRBytecodeReader MLIRMathDialect MLIRSCFDialect
       MLIRTensorDialect MLIRVectorDialect)
