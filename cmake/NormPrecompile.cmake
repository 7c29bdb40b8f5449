# Parsing MLIR's headers is most of the time that a source takes to compile.
# Sources still include what they use, since this is optional.
set(headers
  <mlir/Bytecode/BytecodeOpInterface.h>
  <mlir/Conversion/LLVMCommon/Pattern.h>
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/Bufferization/IR/Bufferization.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/GPU/IR/GPUDialect.h>
  <mlir/Dialect/LLVMIR/NVVMDialect.h>
  <mlir/Dialect/Linalg/IR/Linalg.h>
  <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/MemRef/IR/MemRef.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Tensor/IR/Tensor.h>
  <mlir/Dialect/Vector/IR/VectorOps.h>
  <mlir/IR/DialectImplementation.h>
  <mlir/IR/Matchers.h>
  <mlir/Pass/Pass.h>
  <mlir/Pass/PassManager.h>
  <mlir/Transforms/DialectConversion.h>
  <llvm/ADT/TypeSwitch.h>
  <llvm/Support/FormatVariadic.h>)

# Clang's precompiled header holds the path of its build directory. So that
# build directories still share ccache's objects, ccache is given a checksum in
# its place, and goes by the headers that the dependency file lists.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND
   CMAKE_CXX_COMPILER_LAUNCHER MATCHES "ccache$")
  list(PREPEND CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_PCH_EXTSUM=1 CCACHE_DEPEND=1
       CCACHE_SLOPPINESS=pch_defines,time_macros)
  set(CMAKE_CXX_COMPILE_OPTIONS_USE_PCH -Xclang -include-pch -Xclang <PCH_FILE>)
  string(SHA256 checksum "${headers}")
  file(CONFIGURE OUTPUT CMakeFiles/NormPrecompiled.dir/cmake_pch.hxx.pch.sum
       CONTENT ${checksum})
endif()

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
add_library(NormPrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
_norm_configure_target(NormPrecompiled "" "" "")
target_precompile_headers(NormPrecompiled PRIVATE ${headers})
target_compile_options(NormPrecompiled PRIVATE
  "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
