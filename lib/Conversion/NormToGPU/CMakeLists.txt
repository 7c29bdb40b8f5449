norm_add_library(NormToGPU
  BoundOp.cpp
  Cases.cpp
  ColumnMapping.cpp
  Coordinates.cpp
  Deduplicate.cpp
  Dispatch.cpp
  Emitters.cpp
  Evaluator.cpp
  Exchange.cpp
  Gemm/Consumer.cpp
  Gemm/GemmBlock.cpp
  Gemm/GemmKernel.cpp
  Gemm/Hopper.cpp
  Gemm/LibraryCall.cpp
  Gemm/MainLoop.cpp
  Gemm/Producers.cpp
  Grid.cpp
  Kernel.cpp
  Mapping.cpp
  NormToGPU.cpp
  ParamReductions.cpp
  PartialTable.cpp
  RareValues.cpp
  ReductionEmitter.cpp
  RowMapping.cpp
  Split.cpp
  SplitPartials.cpp
  Statistics.cpp
  Subroutines.cpp
  Sweep.cpp
  Windows.cpp

  LINK NormAnalysis NormCollectives NormHostBuilder NormHostDialect
       NormKernelDialect NormTransforms NormWindowLoops
  MLIR MLIRBufferizationDialect MLIRGPUDialect MLIRMemRefDialect
       MLIRNVVMDialect MLIRTransforms)
