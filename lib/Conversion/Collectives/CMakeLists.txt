norm_add_library(NormCollectives Message.cpp
  LINK NormDialect NormHostDialect NormRuntime NormSupport)
