norm_add_library(NormReductions Range.cpp Reducer.cpp LINK NormDialect NormSupport)
