cmake_minimum_required(VERSION 3.25)
# LLVM's package probes the C compiler.
project(Embed LANGUAGES C CXX)

find_package(NormDialect 0.1 REQUIRED CONFIG)

add_executable(embed embed.cpp)
target_link_libraries(embed PRIVATE
  NormDialect::Interfaces NormDialect::Transforms MLIRExecutionEngine)
if(NOT TARGET MLIR)
  # There is no shared library, which the targets above would have brought.
  llvm_map_components_to_libnames(native nativecodegen)
  target_link_libraries(embed PRIVATE ${native} MLIRParser
    MLIRRegisterAllDialects MLIRRegisterAllExtensions MLIRRegisterAllPasses
    MLIRToLLVMIRTranslationRegistration)
endif()
if(NOT LLVM_ENABLE_RTTI)
  target_compile_options(embed PRIVATE -fno-rtti)
endif()
