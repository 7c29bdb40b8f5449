norm_add_library(NormRunner
  Arguments.cpp
  Call.cpp
  CudaTarget.cpp
  Npy.cpp
  Target.cpp
  Tuner.cpp

  LINK NormCompiler NormReference
  MLIR MLIRCastInterfaces MLIRDestinationStyleOpInterface MLIRPass MLIRTransforms)
