norm_add_library(NormTransforms
  Fuse.cpp
  Fusion/Absorb.cpp
  Fusion/Dependences.cpp
  Fusion/Neighbour.cpp
  Fusion/Refinement.cpp
  Generalize.cpp
  InsertCopies.cpp
  Reshapes.cpp
  Scheduling/Heuristics.cpp
  SelectSchedule.cpp
  SplitProducts.cpp

  LINK NormAnalysis NormDialect NormSupport
  MLIR MLIRLinalgDialect MLIRMathDialect MLIRPass MLIRTransformUtils)
