norm_add_library(NormCAPICompiler Compiler.cpp LINK NormCompiler)

norm_add_library(NormCAPI Dialect.cpp LINK NormCAPICompiler MLIR MLIRCAPIIR)
# The shared MLIR library lacks the C API, and the target of that archive would
# bring a second copy of the IR.
target_link_libraries(NormCAPI PUBLIC $<TARGET_FILE:MLIRCAPIIR>)

# NormDialect-c/Compiler.h and the runtime, for any language that can call C.
add_library(NormJIT SHARED
  $<TARGET_OBJECTS:NormCAPICompiler> $<TARGET_OBJECTS:NormRuntime>)
target_link_libraries(NormJIT PRIVATE NormCompiler)
target_include_directories(NormJIT INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
target_link_options(NormJIT PRIVATE
  LINKER:--gc-sections,-z,defs,--version-script=${exports})
set_target_properties(NormJIT PROPERTIES
  LINK_DEPENDS ${exports}
  SOVERSION ${PROJECT_VERSION_MAJOR})
