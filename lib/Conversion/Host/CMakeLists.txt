norm_add_library(NormHostBuilder HostBuilder.cpp
  LINK NormAnalysis NormSupport
  MLIR MLIRBufferizationDialect MLIRMemRefDialect MLIRTensorDialect)

norm_tablegen(HostPasses.td HostPasses.h.inc -gen-pass-decls -name NormHost)

include(NormCNames)
norm_write_c_names(CNames.inc)

norm_add_library(NormToHost
  Bufferize.cpp
  CheckShapes.cpp
  CheckTosa.cpp
  Entries.cpp
  InsertChecks.cpp
  Leftovers.cpp
  PlanMemory.cpp
  Signature.cpp

  LINK NormTransforms NormDialect NormHostDialect NormRuntime NormSupport
  MLIR MLIRAffineUtils MLIRBufferizationPipelines MLIRBufferizationTransforms
       MLIRControlFlowDialect MLIRFuncDialect MLIRLinalgDialect
       MLIRMemRefDialect MLIRPass MLIRTosaDialect MLIRUBDialect)

norm_add_library(NormHostToLLVM
  ToLLVM/Emitter.cpp
  ToLLVM/EntryPoints.cpp
  ToLLVM/HostToLLVM.cpp
  ToLLVM/RuntimeCalls.cpp
  ToLLVM/Stages.cpp

  LINK NormToHost
  MLIR MLIRAffineToStandard MLIRArithToLLVM MLIRArithTransforms
       MLIRControlFlowToLLVM MLIRFuncToLLVM MLIRGPUDialect MLIRIndexToLLVM
       MLIRMathToLLVM MLIRMathToLibm MLIRMathTransforms MLIRMemRefToLLVM
       MLIRMemRefTransforms MLIRSCFToControlFlow MLIRUBToLLVM MLIRVectorToLLVM)
