# Links LLVM and MLIR statically, for binaries that run on hosts without them.

include(CheckLinkerFlag)
check_linker_flag(CXX LINKER:--icf=all NORM_LINKER_FOLDS_CODE)

# Where there is a shared LLVM, MLIR's archives ask for it instead of naming the
# components that they use. A static program gets all that they might.
llvm_map_components_to_libnames(components
  AsmParser BitReader BitWriter Core Coroutines FrontendOpenMP IRReader Linker
  MC Object OrcJIT Passes Support Target TargetParser TransformUtils ipo
  nativecodegen NVPTXCodeGen NVPTXDesc NVPTXInfo)
add_library(NormStaticLLVM INTERFACE)
target_link_libraries(NormStaticLLVM INTERFACE ${components})
get_directory_property(imported IMPORTED_TARGETS)
list(FILTER imported INCLUDE REGEX "^MLIR.")
foreach(library IN LISTS imported)
  get_target_property(links ${library} INTERFACE_LINK_LIBRARIES)
  if(links)
    list(TRANSFORM links REPLACE "^(\\$<LINK_ONLY:LLVM>|LLVM)$"
      "$<IF:$<BOOL:$<TARGET_PROPERTY:NORM_STATIC_LLVM>>,NormStaticLLVM,LLVM>")
    set_target_properties(${library} PROPERTIES
      INTERFACE_LINK_LIBRARIES "${links}")
  endif()
endforeach()

# Gives the program or shared library <target> its own copy of what it uses.
function(norm_link_statically target)
  _norm_configure_target(${target} "" "" Support)
  set_target_properties(${target} PROPERTIES
    NORM_STATIC_LLVM ON
    NORM_STATIC_MLIR ON
    SKIP_BUILD_RPATH ON)
  target_link_options(${target} PRIVATE LINKER:--gc-sections,--as-needed,-s)
  if(NORM_LINKER_FOLDS_CODE)
    target_link_options(${target} PRIVATE LINKER:--icf=all)
  endif()
endfunction()
