norm_add_library(NormSupport
  Expr.cpp

  MLIR MLIRArithDialect MLIRMathDialect MLIRVectorDialect)
