# The runtime is linked into every compiled library by a C compiler driver, so
# it must need nothing but libc: no LLVM, no CUDA toolkit and no C++ library.
add_library(NormRuntime STATIC
  lib/Runtime/Blas.cpp
  lib/Runtime/Call.cpp
  lib/Runtime/Comm.cpp
  lib/Runtime/Context.cpp
  lib/Runtime/CudaDevice.cpp
  lib/Runtime/Driver.cpp
  lib/Runtime/Error.cpp
  lib/Runtime/Faults.cpp
  lib/Runtime/Floats.cpp
  lib/Runtime/Heap.cpp
  lib/Runtime/Messages.cpp
  lib/Runtime/Nccl.cpp
  lib/Runtime/Processor.cpp
  lib/Runtime/SharedLibrary.cpp
  lib/Runtime/Steps.cpp
  lib/Runtime/Stopwatch.cpp
  lib/Runtime/TensorMap.cpp
  lib/Runtime/Threads.cpp)
target_include_directories(NormRuntime PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/lib>)
target_compile_options(NormRuntime PRIVATE
  -O2 -fno-exceptions -fno-rtti -fvisibility=hidden -ffunction-sections
  -fdata-sections)
target_link_libraries(NormRuntime PUBLIC ${CMAKE_DL_LIBS} m pthread)
norm_set_warnings(NormRuntime)
