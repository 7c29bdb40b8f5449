norm_add_library(NormOptMain NormOptMain.cpp
  LINK NormPipelines
  MLIR MLIRMemRefTransforms MLIROptLib MLIRTransforms)
norm_add_executable(norm-opt norm-opt.cpp LINK NormOptMain
  MLIR MLIRRegisterAllDialects MLIRRegisterAllExtensions MLIRRegisterAllPasses)
