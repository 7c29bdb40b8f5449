norm_add_library(NormTransforms
  Constants.cpp
  FoldBatchNorm.cpp
  Formula.cpp
  Fuse.cpp
  Fusion/Absorb.cpp
  Fusion/Dependences.cpp
  Fusion/Gathers.cpp
  Fusion/Neighbour.cpp
  Fusion/Reductions.cpp
  Fusion/Refinement.cpp
  Fusion/Rotations.cpp
  Fusion/Rounds.cpp
  Fusion/Tosa.cpp
  Generalize.cpp
  GeneralizeGrads.cpp
  GeneralizeLRN.cpp
  Order.cpp
  PassStatistics.cpp
  PinArithmetic.cpp
  Raise.cpp
  Raising/Calls.cpp
  Raising/Denominator.cpp
  Raising/Emit.cpp
  Raising/Form.cpp
  Raising/Gathers.cpp
  Raising/Gradient.cpp
  Raising/Graph.cpp
  Raising/LinearTerms.cpp
  Raising/Match.cpp
  Raising/Ratio.cpp
  Raising/ReadLinalg.cpp
  Raising/Reader.cpp
  Raising/Rewrite.cpp
  Raising/Search.cpp
  Raising/SideResults.cpp
  Raising/Space.cpp
  Raising/Sweep.cpp
  Raising/Tensors.cpp
  Reshapes.cpp
  ScaledFloat.cpp
  SplitBody.cpp
  SplitProducts.cpp

  LINK NormAnalysis NormDialect NormScheduling NormSupport
  MLIR MLIRAffineDialect MLIRControlFlowDialect MLIRDialectUtils
       MLIRLinalgDialect MLIRMathDialect MLIRPass MLIRTosaDialect
       MLIRTransformUtils)
