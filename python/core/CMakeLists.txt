# The part of the Python package that holds the compiler. It needs no Python.

add_library(NormPythonCore SHARED EXCLUDE_FROM_ALL Core.cpp Cuda.cpp Libc.cpp)
norm_link_statically(NormPythonCore)
# LLVM uses zstd, which a host may lack. An archive that comes first serves.
find_library(NORM_STATIC_ZSTD libzstd.a)
target_link_libraries(NormPythonCore PRIVATE
  $<$<BOOL:${NORM_STATIC_ZSTD}>:$<LINK_LIBRARY:WHOLE_ARCHIVE,${NORM_STATIC_ZSTD}>>
  NormCompiler)

# The build id keys the cache of kernels. Libc.cpp has what is wrapped.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
target_link_options(NormPythonCore PRIVATE
  LINKER:--version-script=${exports},--build-id=sha1,-z,defs,-z,nodelete
  LINKER:--wrap=arc4random,--wrap=__cxa_atexit)
set_target_properties(NormPythonCore PROPERTIES LINK_DEPENDS ${exports})
