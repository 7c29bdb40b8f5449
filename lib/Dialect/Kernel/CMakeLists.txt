norm_tablegen(KernelOps.td KernelDialect.h.inc -gen-dialect-decls -dialect=norm_kernel)
norm_tablegen(KernelOps.td KernelDialect.cpp.inc -gen-dialect-defs -dialect=norm_kernel)
norm_tablegen(KernelOps.td KernelOps.h.inc -gen-op-decls)
norm_tablegen(KernelOps.td KernelOps.cpp.inc -gen-op-defs)

norm_add_library(NormKernelDialect KernelOps.cpp
  MLIR MLIRIR MLIRLLVMDialect MLIRSideEffectInterfaces)
