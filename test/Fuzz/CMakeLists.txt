# libFuzzer comes with Clang.
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
include(CheckCXXSourceCompiles)
set(CMAKE_REQUIRED_LINK_OPTIONS ${sanitizers})
check_cxx_source_compiles(
  "extern \"C\" int LLVMFuzzerTestOneInput() { return 0; }" NORM_HAVE_LIBFUZZER)
if(NOT NORM_HAVE_LIBFUZZER)
  return()
endif()

# The reader's sources are compiled again, with instrumentation.
norm_add_executable(norm-fuzz-npy
  FuzzNpy.cpp
  ${PROJECT_SOURCE_DIR}/lib/Reference/HostTensor.cpp
  ${PROJECT_SOURCE_DIR}/lib/Runner/Npy.cpp

  LINK NormDialect)
target_compile_options(norm-fuzz-npy PRIVATE ${sanitizers})
target_link_options(norm-fuzz-npy PRIVATE ${sanitizers})
