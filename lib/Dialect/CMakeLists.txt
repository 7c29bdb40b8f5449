add_subdirectory(Norm)
add_subdirectory(Kernel)
add_subdirectory(Host)
