norm_add_library(NormSimulator
  Fiber.cpp
  HookBuilder.cpp
  Hooks.cpp
  Lowering.cpp
  LowerPipeline.cpp
  Machine.cpp
  Ordering.cpp
  PipelineHooks.cpp

  LINK NormKernelDialect NormRuntime NormSupport
  MLIR MLIRArithToLLVM MLIRArithTransforms MLIRControlFlowToLLVM MLIRFuncToLLVM
       MLIRGPUDialect MLIRLLVMCommonConversion MLIRLLVMDialect MLIRMathToFuncs
       MLIRMathToLibm MLIRMathToLLVM MLIRMemRefToLLVM MLIRPass
       MLIRReconcileUnrealizedCasts
       MLIRSCFToControlFlow MLIRTransforms MLIRUBToLLVM MLIRVectorToLLVMPass)
target_include_directories(NormSimulator PUBLIC ${PROJECT_SOURCE_DIR}/test)

# Every simulated access and switch passes through these.
set_source_files_properties(Hooks.cpp Machine.cpp Ordering.cpp PipelineHooks.cpp
  PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)

norm_add_executable(norm-sim norm-sim.cpp
  LINK NormSimulator
  MLIR MLIRBuiltinToLLVMIRTranslation MLIRLLVMToLLVMIRTranslation MLIRParser
       MLIRTargetLLVMIRExport
  LLVM OrcJIT nativecodegen)

norm_add_library(NormSimulatorTarget SimulatorTarget.cpp
  LINK NormRunner NormRuntime NormSimulator)
