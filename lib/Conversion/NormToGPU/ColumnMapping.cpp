//===- ColumnMapping.cpp - Threads down columns ---------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A unit is a slab: `threads * lanes` adjacent channels of one sample, by all
// its pixels. A thread keeps to its `lanes` channels, which may belong to
// different groups, and channels are merged into groups only at the end. So any
// group width has full-width accesses.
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
  ColumnMapping(Kernel &kernel, const Structure &structure,
                const Tiling &tiling);

  void place(Expr unit, Expr rank) override;
  Site getSite(Expr tile, Expr slot) override;
  Site getOuterSite() override;
  Site getGroupSite(Expr index) override;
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

  int64_t getSlabChannels() const { return tiling.threads * tiling.lanes; }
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
  int64_t team = 1;
  SmallVector<Assignment> assignments;
};
} // namespace

ColumnMapping::ColumnMapping(Kernel &kernel, const Structure &structure,
                             const Tiling &tiling)
    : Mapping(kernel, structure, tiling), axes(*structure.getColumnAxes()) {
  channelGroupDims = llvm::filter_to_vector(
      axes.channels, [&](int64_t dim) { return !structure.reduced[dim]; });
  steppedDims = axes.pixels;

  fold = std::gcd(axes.groupWidth, tiling.lanes);
  groupsPerUnit = getSlabChannels() / axes.groupWidth;

  Host &host = kernel.getHost();
  auto getExtent = [&](const Dims &dims) {
    return host.evaluate(structure.getExtent(dims));
  };
  unitsAbreast = ceilDiv(getExtent(axes.channels), getSlabChannels());
  units = unitsAbreast * getExtent(axes.batch);
  tilesPerUnit = ceilDiv(getExtent(axes.pixels), tiling.rows * tiling.vectors);
}

void ColumnMapping::place(Expr unit, Expr blockRank) {
  rank = blockRank;
  Expr slabs = kernel.capture(unitsAbreast);
  Expr index = unit / slabs;
  sample = {axes.batch, index, index};
  slab = unit % slabs;

  std::optional<int64_t> bound = slabs.getConstant();
  if (bound)
    bound = *bound * getSlabChannels() - 1;
  channel =
      locate(axes.channels, (slab * tiling.threads + column) * tiling.lanes,
             bound, tiling.lanes);

  hasRow = kernel.truth();
  if (tiling.threads * tiling.rows != kernel.getBlockThreads()) {
    hasRow = row < tiling.rows;
    row = min(row, tiling.rows - 1);
  }
  if (!structure.statistics.empty())
    assignGroups();
}

Site ColumnMapping::getOuterSite() {
  return {{sample, channel},
          tiling.lanes,
          kernel.truth(),
          hasRow & channel.isInside()};
}

Site ColumnMapping::getGroupSite(Expr index) {
  Coordinate group = locate(channelGroupDims, slab * groupsPerUnit + index, {});
  return {{sample, group}, /*lanes=*/1, kernel.truth(), group.isInside()};
}

Site ColumnMapping::getSite(Expr tile, Expr slot) {
  // A window down the pixels wants a thread's vectors adjacent. Otherwise they
  // are interleaved, so that a warp's accesses are.
  bool isAdjacent = !axes.pixels.empty() && axes.pixels == structure.windowDims;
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

  Site site = getOuterSite();
  site.coordinates.insert(site.coordinates.begin() + 1, pixel);
  site.inside = pixel.isInside();
  site.active = site.active & site.inside;
  return site;
}

//===----------------------------------------------------------------------===//
// Merging
//===----------------------------------------------------------------------===//

/// Regroups the block's threads into teams, each of which merges some groups.
void ColumnMapping::assignGroups() {
  int64_t groups = groupsPerUnit;
  int64_t available = std::max<int64_t>(kernel.getBlockThreads() / groups, 1);
  int64_t useful = std::max(getColumnsPerGroup() * tiling.rows, tiling.blocks);
  team = std::min<int64_t>(
      {kWarpSize, static_cast<int64_t>(llvm::bit_floor<uint64_t>(available)),
       static_cast<int64_t>(llvm::PowerOf2Ceil(useful))});

  int64_t teams = kernel.getBlockThreads() / team;
  for (int64_t first = 0; first < groups; first += teams) {
    Expr group = kernel.getThreadId() / team + first;
    Expr isReal = first + teams <= groups ? kernel.truth() : group < groups;
    assignments.push_back({zeroUnless(isReal, group), isReal});
  }
}

Expr ColumnMapping::isLeader(const Assignment &assignment) const {
  return assignment.isReal & eq(kernel.getThreadId() % team, 0);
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
        structure, getColumnsPerGroup() * tiling.rows, team, [&](Expr entry) {
          Expr start = (firstColumn + entry / tiling.rows) * pitch;
          return start + entry % tiling.rows;
        });
  });
}

SmallVector<Partial> ColumnMapping::mergeBlocks(ArrayRef<Partial> groups) {
  int64_t entries = groupsPerUnit * tiling.blocks;
  auto table = PartialTable::inShared(kernel, groups.front(), entries);
  Value inbox = table.openInbox(entries);
  for (auto [assignment, partial] : llvm::zip_equal(assignments, groups))
    table.send(assignment.group * tiling.blocks + rank, partial,
               assignment.isReal, inbox, tiling.blocks, team);
  kernel::InboxWaitOp::create(kernel.builder, inbox);

  int64_t width = std::min<int64_t>(team, llvm::PowerOf2Ceil(tiling.blocks));
  return llvm::map_to_vector(assignments, [&](const Assignment &assignment) {
    Expr first = assignment.group * tiling.blocks;
    return table.merge(structure, tiling.blocks, width,
                       [&](Expr entry) { return first + entry; });
  });
}

std::vector<MergedGroup> ColumnMapping::merge(ArrayRef<Partial> own) {
  SmallVector<Partial> partials = mergeThreads(own);
  if (tiling.blocks > 1)
    partials = mergeBlocks(partials);

  const Partial *next = partials.begin();
  return collect([&](const Site &, int64_t) { return *next++; });
}

std::vector<MergedGroup> ColumnMapping::collect(GroupMerger mergeGroup) {
  std::vector<MergedGroup> groups;
  for (const Assignment &assignment : assignments) {
    Site site = getGroupSite(assignment.group);
    site.active = site.active & isLeader(assignment);
    site.active = site.active & eq(rank, 0);
    groups.push_back({site, mergeGroup(site, team)});
  }
  return groups;
}

Exprs ColumnMapping::share(ArrayRef<Exprs> results) {
  auto table =
      PartialTable::inShared(kernel, {{}, results.front()}, groupsPerUnit);
  for (size_t index : llvm::seq(assignments.size()))
    when(isLeader(assignments[index]),
         [&] { table.store(assignments[index].group, {{}, results[index]}); });
  kernel.barrier();

  SmallVector<Exprs> lanes(results.front().size());
  for (int64_t lane = 0; lane < tiling.lanes; lane += fold) {
    Expr group = (column * tiling.lanes + lane) / axes.groupWidth;
    Partial shared = table.load(group, kernel.truth());
    for (auto [result, value] : llvm::zip_equal(lanes, shared.values))
      result.append(fold, value);
  }
  return llvm::map_to_vector(lanes, [&](const Exprs &result) {
    return fold == tiling.lanes ? result.front() : concat(result);
  });
}

std::unique_ptr<Mapping> norm::createColumnMapping(Kernel &kernel,
                                                   const Structure &structure,
                                                   const Tiling &tiling) {
  return std::make_unique<ColumnMapping>(kernel, structure, tiling);
}
