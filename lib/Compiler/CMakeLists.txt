# Generated headers hold copies of the runtime's.
foreach(name Comm Runtime)
  set(header ${PROJECT_SOURCE_DIR}/runtime/include/NormDialect/${name}.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(READ ${header} text)
  file(CONFIGURE OUTPUT ${name}Header.inc @ONLY
       CONTENT "R\"header(@text@)header\"\n")
endforeach()

set(gpu_backend)
if("NVPTX" IN_LIST LLVM_TARGETS_TO_BUILD)
  set(gpu_backend NVPTX)
endif()

norm_add_library(NormCodeGen
  ByteOffsets.cpp
  CodeGen.cpp
  EmbedKernels.cpp
  Kernels.cpp
  Programs.cpp

  LINK NormHostToLLVM NormTarget
  MLIR MLIRBuiltinToLLVMIRTranslation MLIRGPUToLLVMIRTranslation
       MLIRLLVMToLLVMIRTranslation MLIRNVVMToLLVMIRTranslation
       MLIRTargetLLVMIRExport
  LLVM IRReader Linker Object Passes ipo native ${gpu_backend})

norm_add_library(NormCompiler
  Compiler.cpp
  Executable.cpp
  Header.cpp
  Processor.cpp

  LINK NormCodeGen NormPipelines NormRuntime
  MLIR MLIRParser
  LLVM OrcJIT)
