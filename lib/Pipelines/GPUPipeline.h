//===- GPUPipeline.h - From tensors to kernels ----------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_PIPELINES_GPUPIPELINE_H
#define NORMDIALECT_LIB_PIPELINES_GPUPIPELINE_H

#include <string>

namespace mlir {
class OpPassManager;

namespace norm {

struct GPUPipelineOptions {
  std::string chip = "sm_90a";
  /// One of `getScheduleNames`, to use wherever it fits; or empty.
  std::string schedule;
  bool fuse = true;
  /// Whether elementwise ops and products that are next to no norm are taken.
  bool wholeFunctions = false;
  /// Whether remarks say what was raised and fused, and which schedules were
  /// chosen.
  bool remarks = false;
  /// Whether norms are looked for in linalg and TOSA.
  bool raise = true;
  /// Whether any matmul is taken.
  bool matmuls = true;
};

/// From named ops to `norm.generic`s that each have a schedule or are a plain
/// product.
void buildSchedulingPipeline(OpPassManager &pm,
                             const GPUPipelineOptions &options);

/// From named ops to a `gpu.module` and launches. Signatures keep their
/// tensors.
void buildNormToGPUPipeline(OpPassManager &pm,
                            const GPUPipelineOptions &options);

/// Lowers the kernels of `buildNormToGPUPipeline` to the LLVM and NVVM
/// dialects, with bare pointers for memrefs. Host code stays as it is.
void buildKernelsToNVVMPipeline(OpPassManager &pm,
                                const GPUPipelineOptions &options);

} // namespace norm
} // namespace mlir

#endif // NORMDIALECT_LIB_PIPELINES_GPUPIPELINE_H
