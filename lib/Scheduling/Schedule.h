//===- Schedule.h - What selection knows of schedules ---------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SCHEDULING_SCHEDULE_H
#define NORMDIALECT_LIB_SCHEDULING_SCHEDULE_H

#include "NormDialect/Dialect/NormSchedules.h"
#include "Scheduling/Planner.h"

namespace mlir::norm {

/// Even the least part of a GPU has two SMs that can be a cluster.
constexpr int64_t kSafeClusterBlocks = 2;

class ScheduleKind;
using ScheduleKindPtr = std::unique_ptr<ScheduleKind>;

/// One kind of `TiledScheduleAttr`, applied to one op. A method that takes a
/// schedule takes one of this kind.
class ScheduleKind : protected Planner {
public:
  explicit ScheduleKind(const Planner &planner) : Planner(planner) {}
  virtual ~ScheduleKind() = default;
  static ScheduleKindPtr of(Attribute schedule, const Planner &planner);

  /// Returns the best schedule of this kind, or null. `name` is one of
  /// `getScheduleNames`, or empty.
  virtual Attribute plan(StringRef name = {}) const = 0;
  /// Returns the op's default, or null to leave the op to the later kinds.
  virtual Attribute propose() const = 0;
  /// Likewise, where each group must be spread over threads as in `tiling`.
  /// Only the kinds that hold rows have anything left to choose then.
  virtual Attribute proposeFor(const Tiling &tiling) const { return {}; }

  /// Returns why `schedule` cannot run the op, beyond the reasons that all
  /// kinds share; or an empty string.
  virtual std::string findMisfit(Attribute schedule) const { return {}; }
  virtual bool takesCollective(Attribute schedule) const { return false; }
  /// Whether it takes an op that `ReductionAnalysis::hasSeveralRounds`.
  virtual bool takesRounds() const { return false; }
  /// Returns true if the kernels of `schedule`, which fits, can take `sums`.
  virtual bool canCarry(Attribute schedule, const ParamReduction &sums) const;
  /// Whether one tile of each block of a cluster must cover a whole group.
  virtual bool holdsGroups() const { return false; }
  /// Returns true if `schedule` does about as well on twice the estimate.
  virtual bool suitsTwiceTheSize(Attribute schedule) const {
    return !holdsGroups();
  }

  /// Decides the hints that `schedule` leaves out.
  virtual Attribute addHints(Attribute schedule) const { return schedule; }
  /// Sets the parameters that follow from those that the tuner has changed.
  virtual Attribute refit(Attribute schedule) const;
  /// Returns the schedule for a GPU that has no room for `schedule`, or null if
  /// every GPU has.
  virtual Attribute getFallback(Attribute schedule) const;

protected:
  /// Returns `schedule` if it fits the op, and else null.
  Attribute ifFits(Attribute schedule) const;
};

/// Each kind specializes this in its own file, under Schedules/.
template <typename Attr>
ScheduleKindPtr createKind(const Planner &planner);

/// Calls `visit` with a null attribute of each kind, in the order of
/// NormSchedules.td.
template <typename... Attrs, typename Visitor>
void forEachKindOf(Visitor visit) {
  auto visitIfTiled = [&](auto attr) {
    using Attr = decltype(attr);
    if constexpr (std::is_base_of_v<TiledScheduleAttr::Trait<Attr>, Attr>)
      visit(attr);
  };
  (visitIfTiled(Attrs()), ...);
}
template <typename Visitor>
void forEachKind(Visitor visit) {
  forEachKindOf<
#define GET_ATTRDEF_LIST
#include "NormDialect/Dialect/NormSchedules.cpp.inc"
      >(visit);
}

/// Returns the names that force a `TiledScheduleAttr` on an op with statistics.
/// `#norm.row` has four, by the threads that hold a row.
SmallVector<StringRef> getScheduleNames();
/// Returns one of those, "pointwise", or the mnemonic of another schedule.
StringRef getScheduleName(Attribute schedule);

/// Returns `schedule` with other values for the parameters that are named, or
/// null if that is invalid.
Attribute with(Attribute schedule,
               ArrayRef<std::pair<StringRef, int64_t>> changes);

/// Returns the schedule that should be fastest.
Attribute chooseSchedule(const Planner &planner);
/// Returns the same for a batch-invariant op.
Attribute chooseInvariantSchedule(const Planner &planner);
/// Returns true if two schedules that fit the op give each sample the same
/// bits.
bool haveSameOrder(const ReductionAnalysis &analysis, Attribute lhs,
                   Attribute rhs);
/// Returns the best schedule of one of `getScheduleNames`, or null if none
/// fits.
Attribute chooseSchedule(const Planner &planner, StringRef name);
/// Returns the latter if there is one, or else the default. That is a
/// `#norm.cases` or a `#norm.aligned` if what is fastest depends on a dynamic
/// extent.
Attribute chooseForAllSizes(const ReductionAnalysis &analysis, const Chip &chip,
                            StringRef name = {});

/// A schedule that some calls take, and the op as those calls have it.
struct Branch {
  ReductionAnalysis analysis;
  Attribute schedule;
  /// Which calls those are, to stand before a reason.
  std::string condition;
};

/// Returns the branches of a `#norm.cases`, a `#norm.aligned` or a
/// `#norm.passes`; or none if `schedule` does not apply to the op.
std::vector<Branch> getBranches(const ReductionAnalysis &analysis,
                                Attribute schedule);

/// These apply what the methods of `ScheduleKind` do, also to each branch.
std::string findMisfit(const ReductionAnalysis &analysis, Attribute schedule,
                       const Chip &chip);
bool canCarry(const ReductionAnalysis &analysis, Attribute schedule,
              const Chip &chip, const ParamReduction &sums);
Attribute addHints(const ReductionAnalysis &analysis, Attribute schedule,
                   const Chip &chip);

/// Reports at the op if `schedule` does not fit it, or cannot carry its sums.
LogicalResult verifyFit(const ReductionAnalysis &analysis, Attribute schedule,
                        const Chip &chip);

/// For the tuner: the best schedule of each kind that fits, and the schedules
/// that fit and differ from `schedule` in one respect.
SmallVector<Attribute> getScheduleOfEachKind(const Planner &planner);
SmallVector<Attribute> getNearbySchedules(const Planner &planner,
                                          Attribute schedule);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SCHEDULING_SCHEDULE_H
