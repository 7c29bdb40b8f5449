norm_add_library(NormToGPU
  BoundOp.cpp
  ColumnMapping.cpp
  Emitters.cpp
  Evaluator.cpp
  Exchange.cpp
  Host.cpp
  Kernel.cpp
  Mapping.cpp
  Matmul.cpp
  NormToGPU.cpp
  PartialTable.cpp
  Phases.cpp
  RowMapping.cpp
  Site.cpp
  Split.cpp
  Statistics.cpp
  Windows.cpp

  LINK NormAnalysis NormCollectives NormHostDialect NormKernelDialect NormTransforms
  MLIR MLIRBufferizationDialect MLIRGPUDialect MLIRMemRefDialect MLIRTransforms)
