//===- Split.cpp - Planning #norm.split -----------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Schedule.h"

using namespace mlir;
using namespace mlir::norm;

/// A block that reads more than this alone takes longer than a launch does.
static constexpr double kMaxSplitBytes = 64 << 10;

namespace {
struct Split final : ScheduleKind {
  using ScheduleKind::ScheduleKind;
  Attribute plan(StringRef) const override;
  Attribute propose() const override;
  std::string findMisfit(Attribute schedule) const override {
    if (cast<SplitScheduleAttr>(schedule).getRemerge() &&
        analysis.getMaxExtent(toDims(analysis.reduced)) == 0)
      return "'remerge' needs groups of a static, positive size";
    return {};
  }
  bool takesCollective(Attribute schedule) const override {
    return !cast<SplitScheduleAttr>(schedule).getRemerge();
  }
  Attribute splitInTwo() const;
};
} // namespace

Attribute Split::plan(StringRef) const {
  Tiling tiling = getLoopTiling();
  bool evict =
      2 * inputBytes > chip.cacheBytes && inputBytes <= chip.cacheBytes;
  auto get = [&](bool remerge) {
    return SplitScheduleAttr::get(
        context, tiling.vectorWidth, tiling.vectors, tiling.threads,
        tiling.rows, getNumSplits(tiling), tiling.columns, evict, remerge);
  };
  int64_t groups =
      tiling.columns ? tiling.threads * tiling.vectorWidth / columns->groupWidth
                     : tiling.rows;
  bool remerge = inputBytes <= chip.cacheBytes &&
                 groups * getNumSplits(tiling) <= kMaxRemergedEntries;
  return get(remerge && ifFits(get(true)));
}

/// Returns a split of two kernels rather than three, by narrowing the slabs
/// until each block can merge their splits; or null if the blocks would be few.
Attribute Split::splitInTwo() const {
  for (int64_t contiguous : {kGoodRunBytes, kMinRunBytes}) {
    Tiling tiling = getColumnTiling(contiguous, kMediumBlock);
    tiling.vectors = std::max(
        tiling.vectors, getMaxVectors(tiling.vectorWidth, kComfortableLoads));
    int64_t groups = tiling.threads * tiling.vectorWidth / columns->groupWidth;
    int64_t numSplits =
        std::min(getNumSplits(tiling), kMaxRemergedEntries / groups);
    // A single pass has no kernel to save.
    int64_t blocks = numSplits * getNumWorkTiles(tiling);
    if (inputBytes > kMaxSplitBytes * blocks ||
        (analysis.isSinglePass() && blocks < chip.numSMs))
      continue;
    if (Attribute split = ifFits(SplitScheduleAttr::get(
            context, tiling.vectorWidth, tiling.vectors, tiling.threads,
            tiling.rows, numSplits, /*columns=*/true, /*evict=*/false,
            /*remerge=*/true)))
      return split;
  }
  return {};
}

Attribute Split::propose() const {
  auto split = cast<SplitScheduleAttr>(plan({}));
  if (split.getColumns() && !split.getRemerge() &&
      2 * inputBytes <= chip.latencyBytes)
    if (Attribute inTwo = splitInTwo())
      return inTwo;
  return split;
}

template <>
ScheduleKindPtr norm::createKind<SplitScheduleAttr>(const Planner &planner) {
  return std::make_unique<Split>(planner);
}
