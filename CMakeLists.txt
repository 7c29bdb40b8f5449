cmake_minimum_required(VERSION 3.25)
project(NormDialect VERSION 0.1.0 LANGUAGES C CXX)

option(NORM_BUILD_TESTS "Build the test tools and add the check-norm target"
       ${PROJECT_IS_TOP_LEVEL})
option(NORM_INSTALL "Add the rules that install the package"
       ${PROJECT_IS_TOP_LEVEL})
option(NORM_PRECOMPILE_HEADERS "Compile MLIR's large headers once" OFF)

# Inside another project, only what that project uses is built.
if(NOT PROJECT_IS_TOP_LEVEL AND NOT NORM_INSTALL)
  set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(NormFindMLIR)
include(NormTargets)
include(NormStatic)

add_subdirectory(include/NormDialect)
add_subdirectory(runtime)
add_subdirectory(lib)
add_subdirectory(tools)
include(NormPackage)
add_subdirectory(python/core)
if(NORM_BUILD_TESTS)
  add_subdirectory(test)
  add_subdirectory(bundle)
endif()

if(PROJECT_IS_TOP_LEVEL)
  add_custom_target(norm-docs
    COMMAND python3 scripts/write_reference.py $<TARGET_FILE:${MLIR_TABLEGEN_EXE}>
            "${MLIR_INCLUDE_DIRS}" docs
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    VERBATIM)
endif()
