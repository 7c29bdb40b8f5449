norm_add_library(NormCompileMain NormCompileMain.cpp LINK NormCompiler)
norm_add_executable(norm-compile main.cpp LINK NormCompileMain)
