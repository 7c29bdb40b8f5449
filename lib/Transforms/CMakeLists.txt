norm_add_library(NormTransforms
  Constants.cpp
  FoldBatchNorm.cpp
  Formula.cpp
  Fuse.cpp
  Fusion/Absorb.cpp
  Fusion/Dependences.cpp
  Fusion/Neighbour.cpp
  Fusion/Refinement.cpp
  Fusion/Sums.cpp
  Generalize.cpp
  GeneralizeGrads.cpp
  GeneralizeSync.cpp
  InsertCopies.cpp
  Reshapes.cpp
  Scheduling/Heuristics.cpp
  Scheduling/Persistent.cpp
  SelectSchedule.cpp
  SplitProducts.cpp
  SplitSums.cpp

  LINK NormAnalysis NormDialect NormSupport
  MLIR MLIRDialectUtils MLIRLinalgDialect MLIRMathDialect MLIRPass MLIRTransformUtils)
