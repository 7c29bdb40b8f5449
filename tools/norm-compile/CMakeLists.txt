norm_add_library(NormCompileMain NormCompileMain.cpp Tune.cpp
  LINK NormCompiler NormRunner)
norm_add_executable(norm-compile main.cpp LINK NormCompileMain)
