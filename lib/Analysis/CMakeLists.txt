norm_add_library(NormAnalysis
  Layout.cpp
  MatmulForm.cpp
  Structure.cpp
  Tiling.cpp

  LINK NormDialect NormSupport)
