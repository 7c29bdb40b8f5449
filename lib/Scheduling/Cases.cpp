//===- Cases.cpp - Chooses schedules for a dynamic size -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The op gets the schedules that it would have if its dynamic extents
// multiplied to 1, 2, 4 and so on. A call takes the first that is large enough,
// so a batch that is a power of two runs much as a static one does.
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Schedule.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::norm;

/// Any schedule takes a smaller input in about the time of a launch.
static constexpr double kSmallestBytes = 1 << 19;
/// Smaller groups are rare, and do well enough with the threads of this one.
static constexpr int64_t kSmallestGroup = 64;
/// The choice does not change beyond this.
static constexpr double kLargestBytes = 1 << 29;
/// Each case adds to the time of compiling.
static constexpr size_t kMaxCases = 8, kMaxRaggedCases = 4;

/// Returns the case whose sizes the next one can take over with the least loss.
static size_t findLeastUseful(const Planner &planner, int64_t smallest,
                              ArrayRef<int64_t> limits,
                              ArrayRef<Attribute> schedules) {
  auto getLoss = [&](size_t index) {
    double below = index == 0 ? smallest / 2.0 : limits[index - 1];
    double above =
        index + 1 < limits.size() ? limits[index + 1] : 4.0 * limits.back();
    // Threads that hold too small a group idle, while a loop only ends sooner.
    double range = above / below;
    return ScheduleKind::of(schedules[index + 1], planner)->holdsGroups()
               ? range * range
               : range;
  };
  auto indices = llvm::to_vector(llvm::seq(limits.size()));
  return *llvm::min_element(indices, [&](size_t lhs, size_t rhs) {
    return getLoss(lhs) < getLoss(rhs);
  });
}

/// Returns true if no one schedule suits all the sizes that the op may have.
static bool needsCases(const ReductionAnalysis &analysis) {
  // Ranks wait for each other, and for the network, whatever the schedule.
  if (analysis.getExtent(analysis.getCaseDims()).isStatic() ||
      GenericOp(analysis.op).getAllReduce())
    return false;
  if (!analysis.statistics.empty())
    return true;
  // A pointwise tile ends with its row, so short rows idle a large team. A
  // window's threads lie across its columns instead.
  RowAxes axes = analysis.getRowAxes();
  return analysis.windows.empty() && !axes.groups.empty() &&
         !analysis.getExtent(axes.row).isStatic();
}

static Attribute chooseCases(const ReductionAnalysis &analysis,
                             const Chip &chip, size_t maxCases) {
  Planner planner(analysis, chip);
  Dims dims = analysis.getCaseDims();
  bool isBySize = dims == analysis.getRowAxes().row;
  SmallVector<int64_t> limits;
  SmallVector<Attribute> schedules;
  auto add = [&](Attribute schedule) {
    if (!schedules.empty() && schedules.back() == schedule)
      limits.pop_back();
    else
      schedules.push_back(schedule);
  };
  int64_t multiple = 1;
  for (; Estimate(analysis, multiple).getInputBytes() < kLargestBytes;
       multiple *= 2) {
    Estimate estimate(analysis, multiple);
    if (isBySize && (estimate.getInputBytes() < kSmallestBytes ||
                     estimate(dims) < kSmallestGroup))
      continue;
    ReductionAnalysis bounded = analysis.upTo(estimate(dims));
    Planner own(bounded, chip, estimate);
    Attribute schedule = chooseSchedule(own);
    if (ScheduleKind::of(schedule, own)->suitsTwiceTheSize(schedule))
      multiple *= 2;
    add(schedule);
    limits.push_back(Estimate(analysis, multiple)(dims));
  }
  add(chooseSchedule({analysis, chip, Estimate(analysis, multiple)}));
  if (limits.empty())
    return schedules.front();

  int64_t smallest = limits.front();
  while (schedules.size() > maxCases) {
    size_t index = findLeastUseful(planner, smallest, limits, schedules);
    limits.erase(limits.begin() + index);
    schedules.erase(schedules.begin() + index);
  }
  return CasesScheduleAttr::get(analysis.op->getContext(), limits, schedules);
}

Attribute norm::chooseForAllSizes(const ReductionAnalysis &analysis,
                                  const Chip &chip, StringRef name) {
  Planner planner(analysis, chip);
  if (Attribute named = chooseSchedule(planner, name))
    return named;
  if (!needsCases(analysis))
    return chooseSchedule(planner);

  int64_t width = planner.maxVectorWidth;
  std::optional<ReductionAnalysis> aligned = analysis.inMultiplesOf(width);
  if (!aligned || planner.prefersColumns() ||
      analysis.getExtent(analysis.getRunDims()).getAlignment(width) == width)
    return chooseCases(analysis, chip, kMaxCases);
  return AlignedScheduleAttr::get(planner.context, width,
                                  chooseCases(*aligned, chip, kMaxCases),
                                  chooseCases(analysis, chip, kMaxRaggedCases));
}

std::vector<Branch> norm::getBranches(const ReductionAnalysis &analysis,
                                      Attribute schedule) {
  std::vector<Branch> branches;
  if (auto cases = dyn_cast<CasesScheduleAttr>(schedule)) {
    for (auto [limit, each] :
         llvm::zip_first(cases.getLimits(), cases.getSchedules()))
      branches.push_back(
          {analysis.upTo(limit), each, llvm::formatv("up to {0}, ", limit)});
    branches.push_back({analysis, cases.getSchedules().back(), ""});
  } else if (auto aligned = dyn_cast<AlignedScheduleAttr>(schedule)) {
    int64_t multiple = aligned.getMultiple();
    if (auto whole = analysis.inMultiplesOf(multiple))
      return {{*whole, aligned.getSchedule(),
               llvm::formatv("for multiples of {0}, ", multiple)},
              {analysis, aligned.getOtherwise(), ""}};
  }
  return branches;
}
