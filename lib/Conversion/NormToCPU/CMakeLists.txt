norm_add_library(NormToCPU
  Arithmetic.cpp
  Loops.cpp
  NormToCPU.cpp
  Point.cpp
  Product.cpp
  Reductions.cpp
  Sweep.cpp
  Task.cpp

  LINK NormAnalysis NormCollectives NormToGPU NormToHost
  MLIR MLIRLLVMDialect MLIRMathDialect MLIRTransforms MLIRVectorDialect)
