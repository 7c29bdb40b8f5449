norm_add_library(NormPipelines
  RegisterDialects.cpp
  RegisterPasses.cpp

  LINK NormHostDialect NormKernelDialect NormToLinalg NormTransforms
  MLIR MLIRFuncDialect MLIRTensorInferTypeOpInterfaceImpl)
