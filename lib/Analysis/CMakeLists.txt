norm_add_library(NormAnalysis
  Layout.cpp
  MatmulForm.cpp
  ReductionAnalysis.cpp
  Rounds.cpp
  Sizes.cpp

  LINK NormDialect NormSupport
  MLIR MLIRAffineDialect MLIRTosaDialect)
