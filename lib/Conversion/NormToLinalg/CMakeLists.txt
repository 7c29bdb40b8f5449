norm_add_library(NormToLinalg
  NormToLinalg.cpp

  LINK NormTransforms
  MLIR MLIRLinalgDialect MLIRSCFDialect)
