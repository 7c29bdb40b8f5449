add_subdirectory(Fuzz)
add_subdirectory(Simulator)
add_subdirectory(Tools)

configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

find_program(NORM_LIT NAMES lit llvm-lit
  HINTS ${PROJECT_BINARY_DIR}/venv/bin ${LLVM_TOOLS_BINARY_DIR})
if(NOT NORM_LIT)
  # `make test` installs one there.
  set(NORM_LIT ${PROJECT_BINARY_DIR}/venv/bin/lit)
endif()
add_custom_target(check-norm
  COMMAND ${NORM_LIT} -sv ${CMAKE_CURRENT_BINARY_DIR}
  USES_TERMINAL)
cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR}
  CALL norm_depend_on_directory check-norm ${PROJECT_SOURCE_DIR})
