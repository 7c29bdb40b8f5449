norm_add_library(NormTarget Chip.cpp MLIR MLIRIR)
