//===- ScheduleNames.h - The kinds of schedule that can be forced ---------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SCHEDULING_SCHEDULENAMES_H
#define NORMDIALECT_LIB_SCHEDULING_SCHEDULENAMES_H

#include "mlir/IR/Attributes.h"

namespace mlir::norm {

/// The first four are `#norm.row`, by the team that holds a row.
inline constexpr StringLiteral kScheduleNames[] = {"subwarp", "warp",   "block",
                                                   "cluster", "stream", "slab",
                                                   "split",   "sweep",  "grid"};

/// Can be asked for like those, but only sm_90a has it.
inline constexpr StringLiteral kProductScheduleName = "product";

/// Returns one of `kScheduleNames`, "product", "pointwise" or "cases".
StringRef getScheduleName(Attribute schedule);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SCHEDULING_SCHEDULENAMES_H
