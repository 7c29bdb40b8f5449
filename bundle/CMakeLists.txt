# The multi-call binary of `make dist`, with LLVM and MLIR linked statically.

add_executable(norm EXCLUDE_FROM_ALL norm.cpp)
_norm_configure_target(norm "" "" Support)
set_target_properties(norm PROPERTIES
  NORM_STATIC_MLIR ON
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
  SKIP_BUILD_RPATH ON)
target_include_directories(norm PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_options(norm PRIVATE LINKER:--gc-sections,--as-needed,-s)

include(CheckLinkerFlag)
check_linker_flag(CXX LINKER:--icf=all NORM_LINKER_FOLDS_CODE)
if(NORM_LINKER_FOLDS_CODE)
  target_link_options(norm PRIVATE LINKER:--icf=all)
endif()

# Where there is a shared LLVM, MLIR's archives ask for it instead of naming the
# components that they use. A static program gets all that they might.
llvm_map_components_to_libnames(components
  AsmParser BitReader BitWriter Core Coroutines FrontendOpenMP IRReader Linker
  MC Object OrcJIT Passes Support Target TargetParser TransformUtils ipo
  nativecodegen NVPTXCodeGen NVPTXDesc NVPTXInfo)
add_library(NormStaticLLVM INTERFACE)
target_link_libraries(NormStaticLLVM INTERFACE ${components})
get_directory_property(imported DIRECTORY ${PROJECT_SOURCE_DIR} IMPORTED_TARGETS)
list(FILTER imported INCLUDE REGEX "^MLIR.")
foreach(library IN LISTS imported)
  get_target_property(links ${library} INTERFACE_LINK_LIBRARIES)
  if(links)
    list(TRANSFORM links REPLACE "^(\\$<LINK_ONLY:LLVM>|LLVM)$"
      "$<IF:$<BOOL:$<TARGET_PROPERTY:NORM_STATIC_MLIR>>,NormStaticLLVM,LLVM>")
    set_target_properties(${library} PROPERTIES
      INTERFACE_LINK_LIBRARIES "${links}")
  endif()
endforeach()

# The entry point of norm-xyz is mlir::norm::normXyzMain, in NormXyzMain.
set(definitions "")
foreach(tool Compile Opt Run Test)
  string(TOLOWER norm-${tool} name)
  string(APPEND definitions "NORM_TOOL(\"${name}\", norm${tool}Main)\n")
  target_link_libraries(norm PRIVATE Norm${tool}Main)
endforeach()
file(CONFIGURE OUTPUT Tools.def CONTENT "${definitions}")

add_custom_target(norm-bundle
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/assemble.sh ${PROJECT_BINARY_DIR}
          ${LLVM_TOOLS_BINARY_DIR}
  USES_TERMINAL)
add_dependencies(norm-bundle norm NormRuntime)
