norm_add_library(NormSupport
  ControlFlow.cpp
  Division.cpp
  Expansions.cpp
  Expr.cpp
  Limits.cpp
  Rounding.cpp

  MLIR MLIRArithDialect MLIRBytecodeReader MLIRMathDialect MLIRSCFDialect
       MLIRTensorDialect MLIRVectorDialect)
