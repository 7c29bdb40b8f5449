//===- Heuristics.h - Chooses schedules from shapes -----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SCHEDULING_HEURISTICS_H
#define NORMDIALECT_LIB_SCHEDULING_HEURISTICS_H

#include "Scheduling/Estimate.h"
#include "Scheduling/Tiling.h"

namespace mlir::norm {

/// Returns the one schedule that should be fastest at the sizes of `estimate`.
/// It is a pure function of those, the op's layouts and types, and the chip.
Attribute chooseSchedule(const ReductionAnalysis &analysis, const Chip &chip,
                         const Estimate &estimate);

/// Returns the best schedule of one of `kScheduleNames`, or null if none fits.
Attribute chooseSchedule(const ReductionAnalysis &analysis, const Chip &chip,
                         StringRef name);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SCHEDULING_HEURISTICS_H
