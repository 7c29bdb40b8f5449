norm_add_library(NormTransforms
  Generalize.cpp
  Reshapes.cpp

  LINK NormDialect NormSupport
  MLIR MLIRLinalgDialect MLIRMathDialect MLIRPass MLIRTransformUtils)
