//===- Candidates.h - The schedules that a search tries -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SCHEDULING_CANDIDATES_H
#define NORMDIALECT_LIB_SCHEDULING_CANDIDATES_H

#include "Scheduling/Tiling.h"

namespace mlir::norm {

/// Returns the heuristics' choice of each kind of schedule that fits.
SmallVector<Attribute> getScheduleOfEachKind(const ReductionAnalysis &analysis,
                                             const Chip &chip);

/// Returns the schedules that fit, and differ from `schedule` in one respect.
SmallVector<Attribute> getNearbySchedules(const ReductionAnalysis &analysis,
                                          const Chip &chip, Attribute schedule);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SCHEDULING_CANDIDATES_H
