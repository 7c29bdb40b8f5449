norm_add_library(NormTestMain
  Batches.cpp
  CaseFile.cpp
  Cases.cpp
  Harness.cpp
  Large.cpp
  NormTestMain.cpp
  ProgramBuilder.cpp
  Property.cpp
  Random.cpp
  RandomBodies.cpp
  RandomElementwise.cpp
  RandomGradients.cpp
  RandomLinearLayers.cpp
  RandomNorms.cpp
  RandomPieces.cpp
  RandomReductions.cpp
  Ranks.cpp
  Tuning.cpp

  LINK NormPipelines NormRunner NormSimulatorTarget
  MLIR MLIRDialectUtils MLIRFuncDialect MLIRLinalgDialect MLIRMathDialect
       MLIRPass MLIRSCFDialect)

norm_add_executable(norm-test main.cpp LINK NormTestMain)
