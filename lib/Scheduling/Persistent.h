//===- Persistent.h - Choose the schedules whose blocks stay --------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SCHEDULING_PERSISTENT_H
#define NORMDIALECT_LIB_SCHEDULING_PERSISTENT_H

#include "Scheduling/Estimate.h"
#include "Scheduling/Tiling.h"

namespace mlir::norm {

/// Returns a `#norm.sweep` with vectors of at most `maxVectorWidth`, or null if
/// registers cannot hold a row and its parameter gradients.
Attribute chooseSweep(const ReductionAnalysis &analysis, const Chip &chip,
                      const Estimate &estimate, int64_t maxVectorWidth);

/// Returns a `#norm.grid` with the vector width and layout of `loop`, or null
/// if none fits.
Attribute chooseGrid(const ReductionAnalysis &analysis, const Chip &chip,
                     const Estimate &estimate, const Tiling &loop);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SCHEDULING_PERSISTENT_H
