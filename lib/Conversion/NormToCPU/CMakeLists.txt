norm_add_library(NormToCPU
  Arithmetic.cpp
  LoopNest.cpp
  Loops.cpp
  Matmul.cpp
  NormToCPU.cpp
  Point.cpp
  RareValues.cpp
  Reductions.cpp
  Task.cpp

  LINK NormAnalysis NormCollectives NormHostBuilder NormToHost NormWindowLoops
  MLIR MLIRLLVMDialect MLIRMathDialect MLIRTransforms MLIRVectorDialect)
