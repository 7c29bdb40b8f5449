configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

find_program(NORM_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
add_custom_target(check-norm
  COMMAND ${NORM_LIT} -sv ${CMAKE_CURRENT_BINARY_DIR}
  DEPENDS norm-opt
  USES_TERMINAL)
