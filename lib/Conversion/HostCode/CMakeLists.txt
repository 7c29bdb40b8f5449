norm_add_library(NormHostCode Host.cpp
  LINK NormAnalysis NormSupport
  MLIR MLIRBufferizationDialect MLIRMemRefDialect MLIRTensorDialect)
