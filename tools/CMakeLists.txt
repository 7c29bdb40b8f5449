add_subdirectory(norm-compile)
add_subdirectory(norm-opt)
