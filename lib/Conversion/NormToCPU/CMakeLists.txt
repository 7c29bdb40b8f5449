norm_add_library(NormToCPU
  Arithmetic.cpp
  Loops.cpp
  NormToCPU.cpp
  Point.cpp
  Product.cpp
  Reductions.cpp
  Sweep.cpp
  Task.cpp

  LINK NormAnalysis NormCollectives NormHostCode NormToHost
  MLIR MLIRLLVMDialect MLIRMathDialect MLIRTransforms MLIRVectorDialect)
