# The runtime is linked into every compiled library by a C compiler driver, so
# it must need nothing but libc: no LLVM, no CUDA toolkit and no C++ library.

# norm_add_runtime(<name>) declares a copy of it; tests sanitize theirs.
function(norm_add_runtime name)
  set(root ${PROJECT_SOURCE_DIR}/runtime)
  set(sources Blas.cpp Call.cpp CudaDevice.cpp Driver.cpp Error.cpp Floats.cpp
              SharedLibrary.cpp Steps.cpp)
  list(TRANSFORM sources PREPEND ${root}/lib/Runtime/)
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${root}/include ${root}/lib)
  target_compile_options(${name} PRIVATE
    -O2 -fno-exceptions -fno-rtti -fvisibility=hidden -ffunction-sections
    -fdata-sections)
  target_link_libraries(${name} PUBLIC ${CMAKE_DL_LIBS} pthread)
  norm_set_warnings(${name})
endfunction()

norm_add_runtime(NormRuntime)
