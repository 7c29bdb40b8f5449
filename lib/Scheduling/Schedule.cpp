//===- Schedule.cpp - What all kinds of schedule share --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Schedule.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::norm;

using llvm::formatv;

ScheduleKindPtr ScheduleKind::of(Attribute schedule, const Planner &planner) {
  ScheduleKindPtr kind;
  forEachKind([&](auto attr) {
    if (isa<decltype(attr)>(schedule))
      kind = createKind<decltype(attr)>(planner);
  });
  return kind;
}

template <typename Attr>
static SmallVector<StringRef> getNames(Attr) {
  return {Attr::getMnemonic()};
}
static SmallVector<StringRef> getNames(PointwiseScheduleAttr) { return {}; }
static SmallVector<StringRef> getNames(RowScheduleAttr) {
  return {"subwarp", "warp", "block", "cluster"};
}

SmallVector<StringRef> norm::getScheduleNames() {
  SmallVector<StringRef> names;
  forEachKind([&](auto attr) { names.append(getNames(attr)); });
  return names;
}

StringRef norm::getScheduleName(Attribute schedule) {
  auto row = dyn_cast<RowScheduleAttr>(schedule);
  if (!row)
    return schedule.getAbstractAttribute().getName().split('.').second;
  if (row.getBlocks() > 1)
    return "cluster";
  if (row.getThreads() == kWarpSize)
    return "warp";
  return row.getThreads() < kWarpSize ? "subwarp" : "block";
}

Attribute norm::with(Attribute schedule,
                     ArrayRef<std::pair<StringRef, int64_t>> changes) {
  auto tiled = cast<TiledScheduleAttr>(schedule);
  ScheduleParameters parameters = tiled.getParameters();
  for (ScheduleParameter &parameter : parameters)
    for (auto [name, value] : changes)
      if (parameter.name == name)
        parameter.value = value;
  return tiled.withParameters(parameters);
}

Attribute norm::chooseSchedule(const Planner &planner) {
  if (planner.analysis.isBatchInvariant)
    return chooseInvariantSchedule(planner);
  Attribute chosen;
  forEachKind([&](auto attr) {
    if (!chosen)
      chosen = createKind<decltype(attr)>(planner)->propose();
    if (chosen && planner.isCollective() &&
        !ScheduleKind::of(chosen, planner)->takesCollective(chosen))
      chosen = {};
  });
  return chosen;
}

Attribute norm::chooseSchedule(const Planner &planner, StringRef name) {
  Attribute chosen;
  forEachKind([&](auto attr) {
    if (!planner.analysis.statistics.empty() &&
        !planner.analysis.isBatchInvariant &&
        llvm::is_contained(getNames(attr), name))
      chosen = createKind<decltype(attr)>(planner)->plan(name);
  });
  return chosen && findMisfit(planner.analysis, chosen, planner.chip).empty()
             ? chosen
             : Attribute();
}

Attribute norm::addHints(const ReductionAnalysis &analysis, Attribute schedule,
                         const Chip &chip) {
  if (isa<TiledScheduleAttr>(schedule))
    return ScheduleKind::of(schedule, {analysis, chip})->addHints(schedule);
  auto all = llvm::map_to_vector(
      getBranches(analysis, schedule), [&](const Branch &branch) {
        return addHints(branch.analysis, branch.schedule, chip);
      });
  if (!all.empty())
    return schedule.replaceImmediateSubElements(all, {});
  Attribute rest = cast<ProductScheduleAttr>(schedule).getOtherwise();
  if (!rest)
    return schedule;
  return schedule.replace([&](Attribute nested) {
    return nested == rest
               ? std::pair(addHints(analysis, rest, chip), WalkResult::skip())
               : std::pair(nested, WalkResult::advance());
  });
}

//===----------------------------------------------------------------------===//
// Fit
//===----------------------------------------------------------------------===//

static std::string findColumnMisfit(const ReductionAnalysis &analysis,
                                    const Tiling &tiling, bool isResident) {
  std::optional<ColumnAxes> axes = analysis.getColumnAxes();
  if (!axes)
    return "columns need groups of a static, positive number of channels";
  if (analysis.getExtent(axes->channels).getAlignment(tiling.vectorWidth) !=
      tiling.vectorWidth)
    return formatv("the channels are not known to be a multiple of {0} lanes",
                   tiling.vectorWidth);
  if (tiling.threads * tiling.vectorWidth % axes->groupWidth != 0)
    return formatv("a slab of {0} channels does not hold whole groups of {1}",
                   tiling.threads * tiling.vectorWidth, axes->groupWidth);
  if (tiling.vectorWidth > 1 && hasWideWindow(analysis) &&
      axes->channels == analysis.windowDims)
    return "a wide window across the channels needs 1 lane";
  if (int64_t bytes = getColumnSharedBytes(analysis, tiling);
      bytes > kMaxStaticSharedBytes)
    return formatv("it needs {0} bytes of shared memory, and {1} are available",
                   bytes, kMaxStaticSharedBytes);
  if (!isResident)
    return {};

  int64_t pixels = analysis.getMaxExtent(axes->pixels);
  int64_t capacity = tiling.vectors * tiling.rows * tiling.blocks;
  if (pixels == 0)
    return "a slab needs a static, positive number of pixels";
  if (pixels > capacity)
    return formatv("it holds {0} pixels, but there are {1}", capacity, pixels);
  return {};
}

static std::string findRowMisfit(const ReductionAnalysis &analysis,
                                 const Tiling &tiling, bool isResident) {
  if (!analysis.windowDims.empty())
    return "a window needs 'columns = true'";
  if (!isResident)
    return {};
  int64_t width = analysis.getMaxExtent(analysis.getRowAxes().row);
  if (width == 0)
    return "registers can only hold a row of a static, positive width";
  int64_t needed = getPaddedWidth(analysis, tiling.vectorWidth, width);
  int64_t capacity =
      tiling.vectorWidth * tiling.vectors * tiling.threads * tiling.blocks;
  if (needed > capacity)
    return formatv("it holds {0} elements, but a row needs {1}", capacity,
                   needed);
  return {};
}

static std::string findPartMisfit(const ReductionAnalysis &analysis,
                                  const Tiling &tiling) {
  int64_t most = tiling.vectorWidth * std::min(tiling.threads, kWarpSize);
  for (auto [op, size] : analysis.parts) {
    if (tiling.columns || hasContiguousRuns(analysis, tiling) ||
        analysis.getGroupSize().getAlignment(tiling.vectorWidth) !=
            tiling.vectorWidth)
      return "the parts of a row need whole vectors along it";
    int64_t least = isStatistic(op) ? tiling.vectorWidth : 1;
    if (size < least || size > most)
      return formatv("it takes parts of {0} to {1} elements, but one has {2}",
                     least, most, size);
  }
  return {};
}

static std::string findBranchMisfit(const ReductionAnalysis &analysis,
                                    Attribute schedule, const Chip &chip) {
  if (GenericOp(analysis.op).getAllReduce())
    return "a collective needs a split without 'remerge'";
  std::vector<Branch> branches = getBranches(analysis, schedule);
  if (branches.empty())
    return isa<PassesScheduleAttr>(schedule)
               ? "the op has no sums that can take a pass of their own"
               : "the op has no row or plane of a dynamic size";
  for (const Branch &branch : branches)
    if (std::string misfit = findMisfit(branch.analysis, branch.schedule, chip);
        !misfit.empty())
      return branch.condition + misfit;
  return {};
}

std::string norm::findMisfit(const ReductionAnalysis &analysis,
                             Attribute schedule, const Chip &chip) {
  if (!isa<TiledScheduleAttr>(schedule))
    return findBranchMisfit(analysis, schedule, chip);
  if (isa<PointwiseScheduleAttr>(schedule) != analysis.statistics.empty())
    return analysis.statistics.empty() ? "the op has no statistics"
                                       : "the op has statistics";
  ScheduleKindPtr kind = ScheduleKind::of(schedule, {analysis, chip});
  if (GenericOp(analysis.op).getAllReduce() && !kind->takesCollective(schedule))
    return "a collective needs a split without 'remerge'";
  if (analysis.hasSeveralRounds() && !kind->takesRounds())
    return "it takes one round of statistics; run --norm-split-sums first";
  Tiling tiling = Tiling::of(schedule);
  if (tiling.blocks > chip.maxClusterBlocks)
    return formatv("sm_{0} has no clusters of {1} blocks", chip.version,
                   tiling.blocks);
  std::string misfit = (tiling.columns ? findColumnMisfit : findRowMisfit)(
      analysis, tiling, kind->holdsGroups());
  if (misfit.empty())
    misfit = findPartMisfit(analysis, tiling);
  return misfit.empty() ? kind->findMisfit(schedule) : misfit;
}

Attribute ScheduleKind::ifFits(Attribute schedule) const {
  return schedule && norm::findMisfit(analysis, schedule, chip).empty()
             ? schedule
             : Attribute();
}

/// A thread keeps to its columns from one step to the next, or takes segments.
bool ScheduleKind::canCarry(Attribute schedule,
                            const ParamReduction &sums) const {
  Tiling tiling = Tiling::of(schedule);
  bool hasSegments = Segments::of(analysis, tiling, sums).has_value();
  if (hasSegments || !tiling.columns)
    return hasSegments;
  DimSet dims = toDimSet(columns->pixels, analysis.extents.size());
  return sums.reduced == dims ||
         sums.reduced == (dims |= toDimSet(columns->batch, dims.size()));
}

bool norm::canCarry(const ReductionAnalysis &analysis, Attribute schedule,
                    const Chip &chip, const ParamReduction &sums) {
  if (analysis.needsOwnOrder(sums))
    return false;
  if (isa<PassesScheduleAttr>(schedule))
    return true;
  if (!isa<TiledScheduleAttr>(schedule))
    return llvm::all_of(
        getBranches(analysis, schedule), [&](const Branch &branch) {
          return canCarry(branch.analysis, branch.schedule, chip, sums);
        });
  return !analysis.elementResults.empty() &&
         !llvm::is_contained(analysis.extents, SymbolicSize(0)) &&
         ScheduleKind::of(schedule, {analysis, chip})->canCarry(schedule, sums);
}

LogicalResult norm::verifyFit(const ReductionAnalysis &analysis,
                              Attribute schedule, const Chip &chip) {
  std::string misfit = findMisfit(analysis, schedule, chip);
  if (misfit.empty() &&
      !llvm::all_of(analysis.paramReductions, [&](const ParamReduction &set) {
        return canCarry(analysis, schedule, chip, set);
      }))
    misfit = "it has sums along other axes; run --norm-split-sums first";
  if (misfit.empty())
    return success();
  return emitError(analysis.op->getLoc())
         << schedule << " does not fit this op: " << misfit;
}

Attribute ScheduleKind::getFallback(Attribute schedule) const {
  Tiling tiling = Tiling::of(schedule);
  if (tiling.blocks <= kSafeClusterBlocks)
    return {};
  auto getStream = [&](int64_t vectors) {
    return StreamScheduleAttr::get(context, tiling.vectorWidth, vectors,
                                   tiling.threads, tiling.rows, /*blocks=*/1,
                                   tiling.columns, /*evict=*/false);
  };
  // A batch of one may have no sums to carry.
  if (analysis.isBatchInvariant)
    return getStream(tiling.vectors);
  // This kernel seldom runs, and one with few vectors compiles quickly.
  Attribute light = getStream(std::min<int64_t>(tiling.vectors, 2));
  bool carriesAll =
      llvm::all_of(analysis.paramReductions, [&](const ParamReduction &set) {
        return norm::canCarry(analysis, light, chip, set);
      });
  return carriesAll ? light : getStream(tiling.vectors);
}
