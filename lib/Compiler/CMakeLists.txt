# Every generated header holds a copy of the runtime's.
set(runtime_header ${PROJECT_SOURCE_DIR}/runtime/include/NormDialect/Runtime.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${runtime_header})
file(READ ${runtime_header} runtime_header_text)
file(CONFIGURE OUTPUT RuntimeHeader.inc @ONLY
     CONTENT "R\"header(@runtime_header_text@)header\"\n")

set(gpu_backend)
if("NVPTX" IN_LIST LLVM_TARGETS_TO_BUILD)
  set(gpu_backend NVPTX)
endif()

norm_add_library(NormCompiler
  CodeGen.cpp
  Compiler.cpp
  Executable.cpp
  GPU.cpp
  Header.cpp
  Kernels.cpp
  Programs.cpp

  LINK NormPipelines NormRuntime
  MLIR MLIRBuiltinToLLVMIRTranslation MLIRGPUToLLVMIRTranslation
       MLIRLLVMToLLVMIRTranslation MLIRNVVMToLLVMIRTranslation MLIRParser
       MLIRTargetLLVMIRExport
  LLVM IRReader Linker OrcJIT Passes ipo native ${gpu_backend})
