norm_add_library(NormReductions Range.cpp LINK NormDialect NormSupport)
