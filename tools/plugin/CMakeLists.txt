add_library(NormPlugin MODULE Plugin.cpp)
_norm_configure_target(NormPlugin NormPipelines "" "")
target_compile_definitions(NormPlugin PRIVATE NORM_VERSION="${PROJECT_VERSION}")
set_target_properties(NormPlugin PROPERTIES NORM_HOSTED_MLIR ON PREFIX "")
