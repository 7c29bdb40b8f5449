norm_add_library(NormToCPU
  Arithmetic.cpp
  Loops.cpp
  NormToCPU.cpp
  Point.cpp
  Product.cpp
  RareValues.cpp
  Reductions.cpp
  Sweep.cpp
  Task.cpp

  LINK NormAnalysis NormCollectives NormHostCode NormToHost NormWindowLoops
  MLIR MLIRLLVMDialect MLIRMathDialect MLIRTransforms MLIRVectorDialect)
