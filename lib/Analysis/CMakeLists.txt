norm_add_library(NormAnalysis
  Layout.cpp
  MatmulForm.cpp
  ReductionAnalysis.cpp

  LINK NormDialect NormSupport)
