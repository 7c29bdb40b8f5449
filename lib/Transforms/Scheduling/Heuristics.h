//===- Heuristics.h - Chooses schedules from shapes -----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_SCHEDULING_HEURISTICS_H
#define NORMDIALECT_LIB_TRANSFORMS_SCHEDULING_HEURISTICS_H

#include "Analysis/Tiling.h"

namespace mlir::norm {

/// Returns the schedule that should be fastest. It is a pure function of the
/// op's shapes, layouts and types, and of the chip.
Attribute chooseSchedule(const Structure &structure, const Chip &chip);

/// Returns the best schedule of one of `kScheduleNames`, or null if none fits.
Attribute chooseSchedule(const Structure &structure, const Chip &chip,
                         StringRef name);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_TRANSFORMS_SCHEDULING_HEURISTICS_H
