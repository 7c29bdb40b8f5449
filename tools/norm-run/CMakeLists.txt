norm_add_library(NormRunMain Check.cpp NormRunMain.cpp
  LINK NormPipelines NormRunner)

norm_add_executable(norm-run main.cpp LINK NormRunMain)
