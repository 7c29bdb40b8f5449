cmake_minimum_required(VERSION 3.25)
project(Installed LANGUAGES C CXX)

find_package(NormDialect 0.1 REQUIRED CONFIG)
# As when two parts of a project ask for it.
find_package(NormDialect REQUIRED CONFIG)

add_executable(dialect-only ../dialect-only.cpp)
target_link_libraries(dialect-only PRIVATE NormDialect::Dialect)
set_target_properties(dialect-only PROPERTIES NORM_STATIC_MLIR ON)

add_executable(mlir-c-api mlir-c-api.c)
target_link_libraries(mlir-c-api PRIVATE NormDialect::CAPI)

add_executable(jit jit.c)
target_link_libraries(jit PRIVATE NormDialect::JIT)

# No public header includes one that is not installed.
file(GLOB_RECURSE headers ${NormDialect_INCLUDE_DIRS}/*.h)
list(TRANSFORM headers REPLACE "(.+)" "#include \"\\1\"\n")
file(WRITE ${PROJECT_BINARY_DIR}/headers.cpp ${headers})
add_library(headers OBJECT ${PROJECT_BINARY_DIR}/headers.cpp)
target_link_libraries(headers PRIVATE NormDialect::Pipelines)

set(includes ${NormDialect_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
list(TRANSFORM includes PREPEND -I)
add_custom_target(outside ALL
  COMMAND ${MLIR_TABLEGEN_EXE} -gen-op-decls -op-include-regex=outside ${includes}
          ${PROJECT_SOURCE_DIR}/Outside.td -o Outside.h.inc)

if(NOT LLVM_ENABLE_RTTI)
  target_compile_options(dialect-only PRIVATE -fno-rtti)
  target_compile_options(headers PRIVATE -fno-rtti)
endif()
