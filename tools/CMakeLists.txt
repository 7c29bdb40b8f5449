add_subdirectory(norm-compile)
add_subdirectory(norm-opt)
add_subdirectory(norm-run)
add_subdirectory(plugin)
