norm_add_library(NormAnalysis
  FusedProduct.cpp
  Layout.cpp
  LibraryEpilogue.cpp
  MatmulForm.cpp
  ProductTiling.cpp
  Structure.cpp
  Tiling.cpp

  LINK NormDialect NormSupport)
