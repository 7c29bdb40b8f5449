norm_add_library(NormDialect
  Collectives.cpp
  Domain.cpp
  GenericBuilder.cpp
  GradOps.cpp
  NamedOps.cpp
  NormDialect.cpp
  RarePath.cpp
  Schedules.cpp
  Statistic.cpp
  StructuredOps.cpp

  MLIR MLIRArithDialect MLIRIR MLIRInferTypeOpInterface MLIRTensorDialect
       MLIRViewLikeInterface)
