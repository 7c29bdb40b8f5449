norm_add_library(NormSupport
  ControlFlow.cpp
  Expr.cpp

  MLIR MLIRArithDialect MLIRMathDialect MLIRSCFDialect MLIRVectorDialect)
