norm_add_library(NormToGPU
  BoundOp.cpp
  ColumnMapping.cpp
  Cases.cpp
  Deduplicate.cpp
  Emitters.cpp
  Evaluator.cpp
  Exchange.cpp
  Grid.cpp
  Kernel.cpp
  Mapping.cpp
  Matmul.cpp
  NormToGPU.cpp
  PartialTable.cpp
  Parts.cpp
  Phases.cpp
  Product/Consumer.cpp
  Product/Hopper.cpp
  Product/MainLoop.cpp
  Product/Producers.cpp
  Product/ProductBlock.cpp
  Product/ProductKernel.cpp
  RareValues.cpp
  RowMapping.cpp
  Site.cpp
  Split.cpp
  Statistics.cpp
  Subroutines.cpp
  Sweep.cpp
  Totals.cpp
  Windows.cpp

  LINK NormAnalysis NormCollectives NormHostCode NormHostDialect
       NormKernelDialect NormTransforms NormWindowLoops
  MLIR MLIRBufferizationDialect MLIRGPUDialect MLIRMemRefDialect
       MLIRNVVMDialect MLIRTransforms)
