//===- Cases.h - Chooses schedules for a dynamic size ---------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SCHEDULING_CASES_H
#define NORMDIALECT_LIB_SCHEDULING_CASES_H

#include "Scheduling/Tiling.h"

namespace mlir::norm {

/// Returns the best schedule called `name`, if that is one of `kScheduleNames`
/// and one fits; or else the default. That is a `#norm.cases` if what is
/// fastest depends on a dynamic extent.
Attribute chooseForAllSizes(const ReductionAnalysis &analysis, const Chip &chip,
                            StringRef name = {});

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SCHEDULING_CASES_H
