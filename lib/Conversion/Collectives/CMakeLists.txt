norm_add_library(NormCollectives Message.cpp
  LINK NormDialect NormHostDialect NormReductions NormRuntime NormSupport)
