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
/// Each case adds to the time of compiling. A ragged width is seldom met, and
/// is read twice in any case.
static constexpr size_t kMaxCases = 8, kMaxRaggedCases = 4;
/// Idle elements cost as much as the others. So between these widths, which are
/// the usual ones, there is a case for each half step too.
static constexpr int64_t kFirstFineWidth = 128, kLastFineWidth = 16384;
static constexpr size_t kMaxFineCases = 21;

/// Returns the schedule that writes the elements.
static Attribute getMain(Attribute schedule) {
  auto passes = dyn_cast<PassesScheduleAttr>(schedule);
  return passes ? passes.getRest() : schedule;
}

/// Returns the default, with a pass for any sums that it cannot carry.
static Attribute choosePasses(const Planner &planner) {
  const auto &[analysis, chip] = std::tie(planner.analysis, planner.chip);
  Attribute schedule = chooseSchedule(planner);
  auto passes = analysis.getPasses();
  if (!passes ||
      canCarry(analysis, schedule, chip, analysis.paramReductions.front()))
    return schedule;
  return PassesScheduleAttr::get(
      planner.context, chooseSchedule({passes->first, chip, planner.estimate}),
      chooseSchedule({passes->second, chip, planner.estimate}));
}

/// Returns the case whose sizes the next one can take over with the least loss.
static size_t findLeastUseful(const Planner &planner, int64_t smallest,
                              ArrayRef<int64_t> limits,
                              ArrayRef<Attribute> schedules,
                              function_ref<bool(int64_t)> isFine) {
  auto getLoss = [&](size_t index) {
    double below = index == 0 ? smallest / 2.0 : limits[index - 1];
    double above =
        index + 1 < limits.size() ? limits[index + 1] : 4.0 * limits.back();
    // Threads that hold too small a group idle, while a loop only ends sooner.
    double range = above / below;
    if (!ScheduleKind::of(getMain(schedules[index + 1]), planner)
             ->holdsGroups())
      return range;
    return isFine(limits[index] - 1) ? HUGE_VAL : range * range;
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

using Chooser = Attribute (*)(const Planner &);

/// For a batch-invariant op whose groups have a dynamic size. Each case has an
/// order of its own, so nothing that the batch may change decides the limits.
static Attribute chooseInvariantCases(const ReductionAnalysis &analysis,
                                      const Chip &chip, Chooser choose,
                                      int64_t growth) {
  SmallVector<int64_t> limits;
  SmallVector<Attribute> schedules;
  for (int64_t multiple = 1;; multiple *= growth) {
    Estimate estimate(analysis, multiple);
    int64_t size = estimate(analysis.getCaseDims());
    if (size < kSmallestGroup)
      continue;
    ReductionAnalysis bounded = analysis.upTo(size);
    Attribute schedule = choose({bounded, chip, estimate});
    if (!isa<SplitScheduleAttr>(getMain(schedule))) {
      limits.push_back(size);
      schedules.push_back(schedule);
      continue;
    }
    schedules.push_back(choose({analysis, chip, estimate}));
    return limits.empty() ? schedules.front()
                          : CasesScheduleAttr::get(schedule.getContext(),
                                                   limits, schedules);
  }
}

static Attribute chooseCases(const ReductionAnalysis &analysis,
                             const Chip &chip, Chooser choose,
                             size_t maxCases) {
  Planner planner(analysis, chip);
  Dims dims = analysis.getCaseDims();
  bool isBySize = dims == planner.rows.row;
  if (isBySize && analysis.isBatchInvariant && !analysis.statistics.empty())
    return chooseInvariantCases(analysis, chip, choose,
                                maxCases == kMaxRaggedCases ? 4 : 2);
  bool hasFineCases = isBySize && maxCases == kMaxFineCases;
  auto isFine = [&](int64_t size) {
    return hasFineCases && size >= kFirstFineWidth && size < kLastFineWidth;
  };
  SmallVector<int64_t> limits;
  SmallVector<Attribute> schedules;
  auto add = [&](Attribute schedule) {
    if (!schedules.empty() && schedules.back() == schedule)
      limits.pop_back();
    else
      schedules.push_back(schedule);
  };
  auto grow = [&](int64_t multiple) {
    if (!llvm::isPowerOf2_64(multiple))
      return multiple / 3 * 4;
    bool isHalved = multiple > 1 && isFine(Estimate(analysis, multiple)(dims));
    return isHalved ? multiple / 2 * 3 : multiple * 2;
  };
  int64_t multiple = 1;
  for (; Estimate(analysis, multiple).getInputBytes() < kLargestBytes;
       multiple = grow(multiple)) {
    Estimate estimate(analysis, multiple);
    if (isBySize && (estimate.getInputBytes() < kSmallestBytes ||
                     estimate(dims) < kSmallestGroup))
      continue;
    ReductionAnalysis bounded = analysis.upTo(estimate(dims));
    Planner own(bounded, chip, estimate);
    Attribute schedule = choose(own), main = getMain(schedule);
    if (ScheduleKind::of(main, own)->suitsTwiceTheSize(main))
      multiple *= 2;
    add(schedule);
    limits.push_back(Estimate(analysis, multiple)(dims));
  }
  add(choose({analysis, chip, Estimate(analysis, multiple)}));
  if (limits.empty())
    return schedules.front();

  int64_t smallest = limits.front();
  while (schedules.size() > maxCases) {
    size_t index =
        findLeastUseful(planner, smallest, limits, schedules, isFine);
    limits.erase(limits.begin() + index);
    schedules.erase(schedules.begin() + index);
  }
  return CasesScheduleAttr::get(planner.context, limits, schedules);
}

static Attribute chooseBranches(const Planner &planner, Chooser choose) {
  const auto &[analysis, chip] = std::tie(planner.analysis, planner.chip);
  int64_t width = planner.maxVectorWidth;
  std::optional<ReductionAnalysis> aligned = analysis.inMultiplesOf(width);
  if (!aligned || planner.prefersColumns())
    return chooseCases(analysis, chip, choose, kMaxCases);
  bool isRow =
      !analysis.statistics.empty() && analysis.getRunDims() == planner.rows.row;
  size_t most = isRow ? kMaxFineCases : kMaxCases;
  if (analysis.getExtent(analysis.getRunDims()).getAlignment(width) == width)
    return chooseCases(analysis, chip, choose, most);
  return AlignedScheduleAttr::get(
      planner.context, width, chooseCases(*aligned, chip, choose, most),
      chooseCases(analysis, chip, choose, isRow ? kMaxRaggedCases : kMaxCases));
}

static bool hasOnlyPasses(const ReductionAnalysis &analysis,
                          Attribute schedule) {
  if (isa<TiledScheduleAttr, PassesScheduleAttr>(schedule))
    return isa<PassesScheduleAttr>(schedule);
  return llvm::all_of(getBranches(analysis, schedule), [](const Branch &each) {
    return hasOnlyPasses(each.analysis, each.schedule);
  });
}

Attribute norm::chooseForAllSizes(const ReductionAnalysis &analysis,
                                  const Chip &chip, StringRef name) {
  Planner planner(analysis, chip);
  if (Attribute named = chooseSchedule(planner, name))
    return named;
  if (!needsCases(analysis))
    return chooseSchedule(planner);
  // Sums that no case carries do better as an op with cases of its own.
  Attribute chosen = chooseBranches(planner, choosePasses);
  return hasOnlyPasses(analysis, chosen)
             ? chooseBranches(planner, chooseSchedule)
             : chosen;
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
  } else if (auto passes = dyn_cast<PassesScheduleAttr>(schedule)) {
    if (auto both = analysis.getPasses())
      return {{both->first, passes.getSums(), "for its sums, "},
              {both->second, passes.getRest(), ""}};
  }
  return branches;
}
