norm_add_library(NormHostToLLVM
  Emitter.cpp
  EntryPoints.cpp
  HostToLLVM.cpp
  RuntimeCalls.cpp

  LINK NormToHost
  MLIR MLIRAffineToStandard MLIRArithToLLVM MLIRArithTransforms
       MLIRControlFlowToLLVM MLIRFuncToLLVM MLIRGPUDialect MLIRIndexToLLVM
       MLIRMathToLLVM MLIRMathToLibm MLIRMathTransforms MLIRMemRefToLLVM
       MLIRMemRefTransforms MLIRSCFToControlFlow MLIRUBToLLVM MLIRVectorToLLVM)
