//===- ColumnMapping.cpp - Threads down columns ---------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A work tile is a slab: `threads * vectorWidth` adjacent channels of one
// sample, by all its pixels. A thread keeps to its `vectorWidth` channels,
// which may belong to different groups, and channels are merged into groups
// only at the end. So any group width has full-width accesses.
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Mapping.h"
#include "Conversion/NormToGPU/PartialTable.h"
#include "Dialect/Kernel/KernelOps.h"

#include <numeric>

using namespace mlir;
using namespace mlir::norm;

namespace {
class ColumnMapping final : public Mapping {
public:
  ColumnMapping(Kernel &kernel, const ReductionAnalysis &analysis,
                const Tiling &tiling);

  void place(Expr workTile, Expr rank) override;
  Coordinates getCoordinates(Expr tile, Expr slot) override;
  Coordinates getOuterCoordinates() override;
  Coordinates getGroupCoordinates(Expr index) override;
  std::vector<MergedGroup> merge(ArrayRef<Partial> own) override;
  Exprs share(ArrayRef<Exprs> results) override;
  std::vector<MergedGroup> collect(GroupMerger mergeGroup) override;

private:
  /// A group of the slab that the thread's team merges.
  struct Assignment {
    Expr group;
    /// False where the teams outnumber the groups that are left.
    Expr isReal;
  };

  int64_t getSlabChannels() const {
    return tiling.threads * tiling.vectorWidth;
  }
  /// Returns the number of partial results that a row of threads has per group.
  int64_t getColumnsPerGroup() const { return axes.groupWidth / fold; }

  void assignGroups();
  Expr isLeader(const Assignment &assignment) const;
  SmallVector<Partial> mergeThreads(ArrayRef<Partial> own);
  SmallVector<Partial> mergeBlocks(ArrayRef<Partial> groups);

  ColumnAxes axes;
  /// The kept ones among the channels' dimensions.
  Dims channelGroupDims;
  Coordinate sample, channel;
  Expr slab, rank;
  /// False for the threads that only round the block up to whole warps.
  Expr hasRow;
  int64_t numLanes = 1;
  SmallVector<Assignment> assignments;
};
} // namespace

ColumnMapping::ColumnMapping(Kernel &kernel, const ReductionAnalysis &analysis,
                             const Tiling &tiling)
    : Mapping(kernel, analysis, tiling), axes(*analysis.getColumnAxes()) {
  channelGroupDims = llvm::filter_to_vector(
      axes.channels, [&](int64_t dim) { return !analysis.reduced[dim]; });
  steppedDims = axes.pixels;

  fold = std::gcd(axes.groupWidth, tiling.vectorWidth);
  groupsPerWorkTile = getSlabChannels() / axes.groupWidth;

  HostBuilder &host = kernel.getHost();
  auto getExtent = [&](const Dims &dims) {
    return host.evaluate(analysis.getExtent(dims));
  };
  workTilesAbreast = ceilDiv(getExtent(axes.channels), getSlabChannels());
  workTiles = workTilesAbreast * getExtent(axes.batch);
  stepsPerWorkTile =
      ceilDiv(getExtent(axes.pixels), tiling.rows * tiling.vectors);
}

void ColumnMapping::place(Expr workTile, Expr blockRank) {
  rank = blockRank;
  Expr slabs = kernel.capture(workTilesAbreast);
  Expr index = workTile / slabs;
  sample = {axes.batch, index, index};
  slab = workTile % slabs;

  std::optional<int64_t> bound = slabs.getConstant();
  if (bound)
    bound = *bound * getSlabChannels() - 1;
  channel = locate(axes.channels,
                   (slab * tiling.threads + column) * tiling.vectorWidth, bound,
                   tiling.vectorWidth);

  hasRow = kernel.truth();
  if (tiling.threads * tiling.rows != kernel.getBlockThreads()) {
    hasRow = row < tiling.rows;
    row = min(row, tiling.rows - 1);
  }
  if (!analysis.statistics.empty())
    assignGroups();
}

Coordinates ColumnMapping::getOuterCoordinates() {
  return {{sample, channel},
          tiling.vectorWidth,
          kernel.truth(),
          hasRow & channel.isInside()};
}

Coordinates ColumnMapping::getGroupCoordinates(Expr index) {
  Coordinate group =
      locate(channelGroupDims, slab * groupsPerWorkTile + index, {});
  return {{sample, group}, /*vectorWidth=*/1, kernel.truth(), group.isInside()};
}

Coordinates ColumnMapping::getCoordinates(Expr tile, Expr slot) {
  // A window down the pixels wants a thread's vectors adjacent. Otherwise they
  // are interleaved, so that a warp's accesses are.
  bool isAdjacent = !axes.pixels.empty() && axes.pixels == analysis.windowDims;
  int64_t rowStep = isAdjacent ? tiling.vectors : 1;
  int64_t slotStep = isAdjacent ? 1 : tiling.rows;
  int64_t tilePixels = tiling.rows * tiling.vectors;

  Expr position = tile * tilePixels;
  position = position + row * rowStep;
  position = position + slot * slotStep;
  std::optional<int64_t> bound = getLastTile();
  if (bound)
    bound = *bound * tilePixels + (tiling.rows - 1) * rowStep +
            getLastSlot(slot) * slotStep;
  Coordinate pixel = locate(axes.pixels, position, bound);

  Coordinates coords = getOuterCoordinates();
  coords.axes.insert(coords.axes.begin() + 1, pixel);
  coords.inside = pixel.isInside();
  coords.active = coords.active & coords.inside;
  return coords;
}

//===----------------------------------------------------------------------===//
// Merging
//===----------------------------------------------------------------------===//

/// Regroups the block's threads into teams, each of which merges some groups.
void ColumnMapping::assignGroups() {
  int64_t groups = groupsPerWorkTile;
  int64_t available = std::max<int64_t>(kernel.getBlockThreads() / groups, 1);
  int64_t useful = std::max(getColumnsPerGroup() * tiling.rows, tiling.blocks);
  numLanes = std::min<int64_t>(
      {kWarpSize, static_cast<int64_t>(llvm::bit_floor<uint64_t>(available)),
       static_cast<int64_t>(llvm::PowerOf2Ceil(useful))});

  int64_t groupsAtOnce = kernel.getBlockThreads() / numLanes;
  for (int64_t first = 0; first < groups; first += groupsAtOnce) {
    Expr group = kernel.getThreadId() / numLanes + first;
    Expr isReal =
        first + groupsAtOnce <= groups ? kernel.truth() : group < groups;
    assignments.push_back({zeroUnless(isReal, group), isReal});
  }
}

Expr ColumnMapping::isLeader(const Assignment &assignment) const {
  return assignment.isReal & eq(kernel.getThreadId() % numLanes, 0);
}

SmallVector<Partial> ColumnMapping::mergeThreads(ArrayRef<Partial> own) {
  // A column's entries are adjacent. The odd pitch spreads columns over banks.
  int64_t pitch = tiling.rows | 1;
  auto table = PartialTable::inShared(kernel, own.front(),
                                      tiling.threads * own.size() * pitch,
                                      /*countPeriod=*/pitch);
  when(hasRow, [&] {
    for (auto [set, partial] : llvm::enumerate(own))
      table.store((column * own.size() + set) * pitch + row, partial);
  });
  kernel.barrier();

  return llvm::map_to_vector(assignments, [&](const Assignment &assignment) {
    Expr firstColumn = assignment.group * getColumnsPerGroup();
    return table.merge(
        getColumnsPerGroup() * tiling.rows, numLanes, [&](Expr entry) {
          Expr start = (firstColumn + entry / tiling.rows) * pitch;
          return start + entry % tiling.rows;
        });
  });
}

SmallVector<Partial> ColumnMapping::mergeBlocks(ArrayRef<Partial> groups) {
  int64_t entries = groupsPerWorkTile * tiling.blocks;
  auto table = PartialTable::inShared(kernel, groups.front(), entries);
  Value mbarrier = table.initMbarrier(entries);
  for (auto [assignment, partial] : llvm::zip_equal(assignments, groups))
    table.send(assignment.group * tiling.blocks + rank, partial,
               assignment.isReal, mbarrier, tiling.blocks, numLanes);
  kernel::MBarrierWaitOp::create(kernel.builder, mbarrier);

  int64_t width =
      std::min<int64_t>(numLanes, llvm::PowerOf2Ceil(tiling.blocks));
  return llvm::map_to_vector(assignments, [&](const Assignment &assignment) {
    Expr first = assignment.group * tiling.blocks;
    return table.merge(tiling.blocks, width,
                       [&](Expr entry) { return first + entry; });
  });
}

std::vector<MergedGroup> ColumnMapping::merge(ArrayRef<Partial> own) {
  SmallVector<Partial> partials = mergeThreads(own);
  if (tiling.blocks > 1)
    partials = mergeBlocks(partials);

  const Partial *next = partials.begin();
  return collect([&](const Coordinates &, int64_t) { return *next++; });
}

std::vector<MergedGroup> ColumnMapping::collect(GroupMerger mergeGroup) {
  std::vector<MergedGroup> groups;
  for (const Assignment &assignment : assignments) {
    Coordinates coords = getGroupCoordinates(assignment.group);
    coords.active = coords.active & isLeader(assignment);
    coords.active = coords.active & eq(rank, 0);
    groups.push_back({coords, mergeGroup(coords, numLanes)});
  }
  return groups;
}

Exprs ColumnMapping::share(ArrayRef<Exprs> results) {
  auto table = PartialTable::inShared(kernel, {{}, {}, results.front()},
                                      groupsPerWorkTile);
  for (size_t index : llvm::seq(assignments.size()))
    when(isLeader(assignments[index]), [&] {
      table.store(assignments[index].group, {{}, {}, results[index]});
    });
  kernel.barrier();

  SmallVector<Exprs> pieces(results.front().size());
  for (int64_t elem = 0; elem < tiling.vectorWidth; elem += fold) {
    Expr group = (column * tiling.vectorWidth + elem) / axes.groupWidth;
    Partial shared = table.load(group);
    for (auto [result, value] : llvm::zip_equal(pieces, shared.values))
      result.append(fold, value);
  }
  return llvm::map_to_vector(pieces, [&](const Exprs &result) {
    return fold == tiling.vectorWidth ? result.front() : concat(result);
  });
}

std::unique_ptr<Mapping>
norm::createColumnMapping(Kernel &kernel, const ReductionAnalysis &analysis,
                          const Tiling &tiling) {
  return std::make_unique<ColumnMapping>(kernel, analysis, tiling);
}
