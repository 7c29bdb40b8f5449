//===- Resident.h - Schedules that hold groups in registers ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SCHEDULING_SCHEDULES_RESIDENT_H
#define NORMDIALECT_LIB_SCHEDULING_SCHEDULES_RESIDENT_H

#include "Scheduling/Schedule.h"

namespace mlir::norm {

/// What `#norm.row` and `#norm.slab` have in common.
class Resident : public ScheduleKind {
public:
  using ScheduleKind::ScheduleKind;
  bool takesRounds() const override { return true; }
  bool holdsGroups() const override { return true; }
  Attribute addHints(Attribute schedule) const override;

protected:
  /// Returns `schedule`, which may be null; or a grid or null if that or a
  /// loop should be faster.
  Attribute unlessOutdone(Attribute schedule) const;

private:
  bool prefersTwoPasses(const Tiling &tiling) const;
  bool isOutdone(const Tiling &tiling, bool hasGrid) const;
  int64_t getOccupancy(const Tiling &tiling) const;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SCHEDULING_SCHEDULES_RESIDENT_H
