//===- Persistent.h - Choose the schedules whose blocks stay --------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_SCHEDULING_PERSISTENT_H
#define NORMDIALECT_LIB_TRANSFORMS_SCHEDULING_PERSISTENT_H

#include "Analysis/Tiling.h"
#include "Transforms/Scheduling/Estimate.h"

namespace mlir::norm {

/// Returns a `#norm.sweep` with at most `maxLanes` lanes, or null if registers
/// cannot hold a row and its totals.
Attribute chooseSweep(const Structure &structure, const Chip &chip,
                      const Estimate &estimate, int64_t maxLanes);

/// Returns a `#norm.grid` with the lanes and the layout of `loop`, or null if
/// none fits.
Attribute chooseGrid(const Structure &structure, const Chip &chip,
                     const Estimate &estimate, const Tiling &loop);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_TRANSFORMS_SCHEDULING_PERSISTENT_H
