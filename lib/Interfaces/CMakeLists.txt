norm_add_library(NormInterfaces
  BufferizationModel.cpp
  LoopSpace.cpp
  Models.cpp
  TilingModel.cpp

  LINK NormToLinalg
  MLIR MLIRBufferizationDialect MLIRFuncDialect MLIRLinalgDialect
       MLIRTilingInterface MLIRTransformUtils)
