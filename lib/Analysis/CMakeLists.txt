norm_add_library(NormAnalysis
  Layout.cpp
  MatmulForm.cpp
  Pieces.cpp
  ReductionAnalysis.cpp
  ReductionAxes.cpp
  Rounds.cpp
  Sizes.cpp
  Uniform.cpp

  LINK NormDialect NormSupport
  MLIR MLIRAffineDialect MLIRLinalgDialect MLIRTosaDialect)
