//===- Emitters.h - One emitter per family of schedules -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_EMITTERS_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_EMITTERS_H

#include "Analysis/Tiling.h"
#include "Conversion/NormToGPU/Evaluator.h"
#include "NormDialect/Dialect/NormSchedules.h"

namespace mlir::norm {

/// Returns the value for `KernelTarget::hasNarrowDomain`.
bool hasNarrowDomain(const Host &host, const Structure &structure);

/// Emits and launches the kernels of `op`. `schedule` must fit it.
LogicalResult emitKernels(KernelTarget &target, BoundOp &op,
                          Attribute schedule);

LogicalResult emitCases(KernelTarget &target, const BoundOp &op,
                        CasesScheduleAttr cases);

/// Emits the three kernels of a `#norm.split`.
LogicalResult emitSplit(KernelTarget &target, BoundOp &op,
                        SplitScheduleAttr schedule);

LogicalResult emitSweep(KernelTarget &target, const BoundOp &op,
                        SweepScheduleAttr schedule);

/// Emits the kernel of a `#norm.grid`, and those that it falls back to: a
/// split's, unless there is an `emitFallback`.
LogicalResult
emitGrid(KernelTarget &target, BoundOp &op, GridScheduleAttr schedule,
         function_ref<LogicalResult(KernelTarget &)> emitFallback = {});

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_EMITTERS_H
