#include "Pipelines/GPUPipeline.h"
void mlir::norm::buildNormToGPUPipeline(OpPassManager &,
                                        const GPUPipelineOptions &) {}
void mlir::norm::buildKernelsToNVVMPipeline(OpPassManager &,
                                            const GPUPipelineOptions &) {}
