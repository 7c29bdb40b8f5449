//===- Stream.cpp - Planning #norm.stream ---------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Schedule.h"

using namespace mlir;
using namespace mlir::norm;

/// Up to this size, a cluster that walks a work tile twice beats a split.
static constexpr double kMaxClusterWorkTileBytes = 2 << 20;

namespace {
struct Stream final : ScheduleKind {
  using ScheduleKind::ScheduleKind;
  Attribute plan(StringRef) const override;
  Attribute propose() const override {
    return !isWorthSplitting() || isBetterInClusters(getLoopTiling())
               ? plan({})
               : Attribute();
  }
  bool takesRounds() const override { return true; }
  /// The time of long, masked rows depends much on the blocks that share one.
  bool suitsTwiceTheSize(Attribute schedule) const override {
    Tiling tiling = Tiling::of(schedule);
    return tiling.threads < kMediumBlock ||
           !hasContiguousRuns(analysis, tiling);
  }
  bool isBetterInClusters(const Tiling &tiling) const;
};
} // namespace

/// Returns true if the op walks the planes of images, for which there is no
/// grid, and a cluster for each work tile fills the GPU.
bool Stream::isBetterInClusters(const Tiling &tiling) const {
  int64_t workTiles = getNumWorkTiles(tiling);
  bool hasSmallPlanes = tiling.columns && columns->batch.empty() &&
                        columns->groupWidth > 1 && workTiles >= chip.numSMs &&
                        !analysis.isSinglePass();
  bool hasPlanes = hasSmallPlanes || hasContiguousRuns(analysis, tiling);
  return hasPlanes && inputBytes <= kMaxClusterWorkTileBytes * workTiles &&
         2 * workTiles * getMaxClusterBlocks() >= 3 * chip.numSMs;
}

Attribute Stream::plan(StringRef) const {
  Tiling tiling = getLoopTiling();
  // A cluster finishes a long row before the cache forgets its start.
  bool isMasked = hasContiguousRuns(analysis, tiling);
  int64_t steps = tiling.columns ? kMaxUnsplitSteps / 2
                                 : kMaxUnsplitSteps + (isMasked ? 1 : 0);
  int64_t blocks = 1;
  if (tiling.columns ? getNumSplits(tiling) > 1 && isBetterInClusters(tiling)
                     : tiling.rows == 1 && tiling.threads >= kWarpSize)
    blocks = std::min(roundUpToPowerOf2(divideUp(getTiles(tiling), steps)),
                      getMaxClusterBlocks());
  // Masked steps are short, so where the cluster cannot grow, its blocks do.
  if (isMasked && getTiles(tiling) > 2 * kMaxUnsplitSteps * blocks)
    tiling.threads *= 2;
  return StreamScheduleAttr::get(
      context, tiling.vectorWidth, tiling.vectors, tiling.threads, tiling.rows,
      blocks, tiling.columns, /*evict=*/inputBytes > chip.cacheBytes);
}

template <>
ScheduleKindPtr norm::createKind<StreamScheduleAttr>(const Planner &planner) {
  return std::make_unique<Stream>(planner);
}
