norm_add_library(NormTransforms
  Fuse.cpp
  Fusion/Absorb.cpp
  Fusion/Dependences.cpp
  Fusion/Neighbour.cpp
  Fusion/Refinement.cpp
  Generalize.cpp
  Reshapes.cpp

  LINK NormDialect NormSupport
  MLIR MLIRLinalgDialect MLIRMathDialect MLIRPass MLIRTransformUtils)
