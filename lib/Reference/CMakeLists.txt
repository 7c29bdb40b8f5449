norm_add_library(NormReference
  Array.cpp
  Contraction.cpp
  GradOps.cpp
  HostTensor.cpp
  Layer.cpp
  LinalgOps.cpp
  NormOps.cpp
  Number.cpp
  Reductions.cpp
  Reference.cpp
  ScalarOps.cpp
  ScalarProgram.cpp
  TensorOps.cpp

  LINK NormDialect NormSupport
  MLIR MLIRArithDialect MLIRFunctionInterfaces MLIRIR MLIRLinalgDialect
       MLIRTensorDialect)

# The loops that a check spends its time in, vectorized in any build type.
set_source_files_properties(Array.cpp Contraction.cpp Number.cpp Reductions.cpp
  PROPERTIES COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)
