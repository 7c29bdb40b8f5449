//===- Emitters.h - One emitter per family of schedules -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_EMITTERS_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_EMITTERS_H

#include "Conversion/NormToGPU/Dispatch.h"
#include "Conversion/NormToGPU/Evaluator.h"
#include "NormDialect/Dialect/NormSchedules.h"
#include "Scheduling/Tiling.h"

namespace mlir::norm {

/// Returns the value for `KernelTarget::hasNarrowDomain`.
bool hasNarrowDomain(const HostBuilder &host,
                     const ReductionAnalysis &analysis);

/// Emits and launches the kernels of `op`. `schedule` must fit it. If a GPU may
/// have no room for them, those of `emitFallback` follow, or else those of a
/// schedule that fits any GPU.
LogicalResult emitKernels(KernelTarget &target, BoundOp &op, Attribute schedule,
                          WorkEmitter emitFallback = {});

/// Even the least part of a GPU has two SMs that can be a cluster.
constexpr int64_t kSafeClusterBlocks = 2;

LogicalResult emitCases(KernelTarget &target, const BoundOp &op,
                        CasesScheduleAttr cases);

/// Emits the three kernels of a `#norm.split`.
LogicalResult emitSplit(KernelTarget &target, BoundOp &op,
                        SplitScheduleAttr schedule);

LogicalResult emitSweep(KernelTarget &target, const BoundOp &op,
                        SweepScheduleAttr schedule);

LogicalResult emitGrid(KernelTarget &target, BoundOp &op,
                       GridScheduleAttr schedule);

/// Returns the schedule for a GPU that has no room for `grid`.
SplitScheduleAttr getFallback(GridScheduleAttr grid);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_EMITTERS_H
