norm_tablegen(HostOps.td HostDialect.h.inc -gen-dialect-decls)
norm_tablegen(HostOps.td HostDialect.cpp.inc -gen-dialect-defs)
norm_tablegen(HostOps.td HostOps.h.inc -gen-op-decls)
norm_tablegen(HostOps.td HostOps.cpp.inc -gen-op-defs)

norm_add_library(NormHostDialect HostOps.cpp
  MLIR MLIRInferTypeOpInterface MLIRIR MLIRSideEffectInterfaces)
