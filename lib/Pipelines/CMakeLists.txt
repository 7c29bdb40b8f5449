norm_add_library(NormPipelines
  GPUPipeline.cpp
  HostPipeline.cpp
  LowerTosa.cpp
  RegisterDialects.cpp
  RestoreOps.cpp

  LINK NormCodeGen NormHostDialect NormHostToLLVM NormKernelDialect
       NormToLinalg NormInterfaces NormKernelToNVVM NormSupport NormToCPU NormToGPU
       NormTransforms
  MLIR MLIRBufferizationToMemRef MLIRControlFlowTransforms MLIRFuncDialect
       MLIRFuncInlinerExtension MLIRLinalgTransforms MLIRMathToFuncs
       MLIRNVVMDialect MLIRSCFTransforms MLIRTensorInferTypeOpInterfaceImpl
       MLIRTensorTransforms MLIRTosaDialect MLIRTosaToArith
       MLIRTosaToLinalg MLIRTosaToSCF MLIRTosaToTensor MLIRTosaTransforms
       MLIRTransforms
       MLIRVectorTransforms
       MLIRArithValueBoundsOpInterfaceImpl)
