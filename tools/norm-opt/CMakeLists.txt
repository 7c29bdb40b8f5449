norm_add_executable(norm-opt norm-opt.cpp
  LINK NormPipelines
  MLIR MLIROptLib MLIRTransforms)
