# The multi-call binary of `make dist`, with LLVM and MLIR linked statically.

add_executable(norm EXCLUDE_FROM_ALL norm.cpp)
norm_link_statically(norm)
set_target_properties(norm PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(norm PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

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
