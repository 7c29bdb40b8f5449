//===- HostPipeline.h - From functions to the runtime's routines ----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Both pipelines end with memory planned and the entries in place, ready for
// `norm-host-to-llvm`.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_PIPELINES_HOSTPIPELINE_H
#define NORMDIALECT_LIB_PIPELINES_HOSTPIPELINE_H

#include <cstdint>

namespace mlir {
class OpPassManager;

namespace norm {

struct GPUPipelineOptions;

/// Takes whole functions. `vectorBits` is the width of the processor's vectors.
void buildCPUPipeline(OpPassManager &pm, bool raise, bool fuse, bool remarks,
                      int64_t vectorBits);

/// Leaves the kernels as `buildNormToGPUPipeline` makes them.
void buildGPUHostPipeline(OpPassManager &pm, const GPUPipelineOptions &options);

/// Makes `norm-to-gpu` and `norm-to-nvvm` available by name.
void registerPipelines();

} // namespace norm
} // namespace mlir

#endif // NORMDIALECT_LIB_PIPELINES_HOSTPIPELINE_H
