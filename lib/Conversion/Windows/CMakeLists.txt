norm_add_library(NormWindowLoops WindowLoops.cpp
  LINK NormDialect NormSupport)
