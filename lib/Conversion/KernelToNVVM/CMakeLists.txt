norm_add_library(NormKernelToNVVM
  CacheHints.cpp
  FastMath.cpp
  HelperOps.cpp
  KernelToNVVM.cpp
  PipelineOps.cpp
  Saturation.cpp

  LINK NormKernelDialect NormSupport NormTarget
  MLIR MLIRArithToLLVM MLIRArithTransforms MLIRControlFlowToLLVM
       MLIRGPUToNVVMTransforms MLIRGPUTransforms MLIRIndexToLLVM MLIRMathToLLVM
       MLIRMathTransforms MLIRMemRefToLLVM MLIRNVVMDialect MLIRNVVMToLLVM
       MLIRReconcileUnrealizedCasts
       MLIRSCFToControlFlow MLIRUBToLLVM MLIRVectorToLLVM)
