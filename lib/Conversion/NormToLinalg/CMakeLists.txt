norm_add_library(NormToLinalg
  Collectives.cpp
  NormToLinalg.cpp

  LINK NormCollectives NormTransforms NormWindowLoops
  MLIR MLIRBufferizationDialect MLIRControlFlowDialect MLIRFuncDialect
       MLIRLinalgDialect MLIRMemRefDialect MLIRSCFDialect)
