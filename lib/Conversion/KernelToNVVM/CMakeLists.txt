norm_add_library(NormKernelToNVVM
  CacheHints.cpp
  FastMath.cpp
  HelperOps.cpp
  KernelToNVVM.cpp

  LINK NormKernelDialect
  MLIR MLIRArithToLLVM MLIRArithTransforms MLIRControlFlowToLLVM
       MLIRGPUToNVVMTransforms MLIRGPUTransforms MLIRIndexToLLVM MLIRMathToLLVM
       MLIRMathTransforms MLIRMemRefToLLVM MLIRNVVMDialect MLIRReconcileUnrealizedCasts
       MLIRSCFToControlFlow MLIRUBToLLVM MLIRVectorToLLVM)
