//===- Pipelines.h - Sequences of passes ----------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_PIPELINES_PIPELINES_H
#define NORMDIALECT_LIB_PIPELINES_PIPELINES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::norm {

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
  /// Whether to set `norm.batch_invariant` on all that is lowered.
  bool batchInvariant = false;
};

/// From named ops to `norm.generic`s that each have a schedule or are a plain
/// product.
void buildSchedulingPipeline(OpPassManager &pm,
                             const GPUPipelineOptions &options);

/// From named ops to a `gpu.module` and launches. Signatures keep their
/// tensors.
void buildNormToGPUPipeline(OpPassManager &pm,
                            const GPUPipelineOptions &options);

/// These two end with memory planned, ready for `norm-host-to-llvm`. The first
/// takes whole functions. `vectorBits` is the width of the processor's vectors.
void buildCPUPipeline(OpPassManager &pm, bool raise, bool fuse, bool remarks,
                      int64_t vectorBits);

/// Leaves the kernels as `buildNormToGPUPipeline` makes them.
void buildGPUHostPipeline(OpPassManager &pm, const GPUPipelineOptions &options);

/// Rewrites TOSA as linalg, tensor and arith, by upstream's passes. A function
/// without TOSA stays as it is. Dynamic extents no longer broadcast.
std::unique_ptr<Pass> createLowerTosaPass();

/// Runs that pass.
LogicalResult lowerTosa(ModuleOp module);

/// Rewrites the constants and the concatenations that are spelled as linalg
/// ops.
std::unique_ptr<Pass> createRestoreOpsPass();

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_PIPELINES_PIPELINES_H
