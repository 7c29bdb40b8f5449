norm_add_library(NormSupport
  ControlFlow.cpp
  Expr.cpp
  Limits.cpp

  MLIR MLIRArithDialect MLIRBytecodeReader MLIRMathDialect MLIRSCFDialect
       MLIRTensorDialect MLIRVectorDialect)
