norm_add_library(NormScheduling
  Candidates.cpp
  Cases.cpp
  ChooseColumns.cpp
  ChooseGrid.cpp
  ChooseRows.cpp
  ChooseSweep.cpp
  Estimate.cpp
  Gemm/CostModel.cpp
  Gemm/FusedGemm.cpp
  Gemm/GemmTiling.cpp
  Gemm/LibraryEpilogue.cpp
  Heuristics.cpp
  Tiling.cpp

  LINK NormAnalysis NormDialect NormSupport
  MLIR MLIRMathDialect)

# The passes are declared with the other transforms, and ship in their library.
target_sources(NormTransforms PRIVATE InsertCopies.cpp SelectSchedule.cpp SplitSums.cpp)
