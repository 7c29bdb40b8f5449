norm_add_library(NormRunMain NormRunMain.cpp OutputFiles.cpp
  LINK NormPipelines NormRunner)

norm_add_executable(norm-run main.cpp LINK NormRunMain)
