//===- RowMapping.cpp - Threads along rows --------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A team of `threads` threads takes a row, and a block takes `rows` rows. In
// each slot the team covers one contiguous run, so its accesses coalesce.
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Mapping.h"
#include "Conversion/NormToGPU/PartialTable.h"
#include "Dialect/Kernel/KernelOps.h"

using namespace mlir;
using namespace mlir::norm;

namespace {
class RowMapping final : public Mapping {
public:
  RowMapping(Kernel &kernel, const ReductionAnalysis &analysis,
             const Tiling &tiling);

  void place(Expr workTile, Expr rank) override;
  Coordinates getCoordinates(Expr tile, Expr slot) override;
  Coordinates getOuterCoordinates() override;
  Coordinates getGroupCoordinates(Expr index) override;
  std::vector<MergedGroup> merge(ArrayRef<Partial> own) override;
  Exprs share(ArrayRef<Exprs> results) override { return results.front(); }
  std::vector<MergedGroup> collect(GroupMerger mergeGroup) override;

private:
  Coordinates getRaggedCoordinates(Expr position, bool mayStartOutside,
                                   std::optional<int64_t> bound);
  Expr findLargestShift(ArrayRef<int64_t> dims);
  Coordinates getCoordinatesInRun(Expr vector);
  Partial mergeWarps(const Partial &warp);

  RowAxes axes;
  SymbolicSize width, groupsPerSample;
  int64_t maxShift;
  std::optional<ContiguousRuns> runs;
  /// A value of the host.
  Expr vectorsPerRun;
  Coordinate group;
  Expr firstGroup, rank;
  /// How far before the row's first element its first vector starts.
  Expr shift;
};
} // namespace

RowMapping::RowMapping(Kernel &kernel, const ReductionAnalysis &analysis,
                       const Tiling &tiling)
    : Mapping(kernel, analysis, tiling), axes(analysis.getRowAxes()),
      width(analysis.getExtent(axes.row)),
      maxShift(getMaxRowShift(analysis, tiling.vectorWidth)),
      runs(ContiguousRuns::of(analysis, tiling.vectorWidth)) {
  steppedDims = axes.row;
  fold = tiling.vectorWidth;
  groupsPerWorkTile = tiling.rows;
  mergesByGroup =
      tiling.blocks == 1 && (tiling.rows == 1 || tiling.threads <= kWarpSize);
  hasGaps = runs.has_value();

  HostBuilder &host = kernel.getHost();
  Dims samples = analysis.getSampleDims();
  groupsPerSample =
      analysis.getExtent(ArrayRef(axes.groups).drop_front(samples.size()));
  workTilesPerSample = ceilDiv(host.evaluate(groupsPerSample), tiling.rows);
  workTiles = host.evaluate(analysis.getExtent(samples)) * workTilesPerSample;
  workTilesAbreast = host.constant(1);
  Expr elements = host.evaluate(width);
  Expr padded = elements + maxShift;
  if (runs) {
    // A table of segments has room for any shift.
    Expr largest = runs->teamLanes > 1 ? host.constant(runs->maxShift)
                                       : findLargestShift(runs->inner);
    vectorsPerRun = ceilDiv(host.evaluate(runs->length) + largest,
                            tiling.vectorWidth * runs->teamLanes) *
                    runs->teamLanes;
    padded = host.evaluate(analysis.getExtent(runs->outer)) * vectorsPerRun *
             tiling.vectorWidth;
  } else if (maxShift > 0 && !width.isStatic()) {
    padded = elements + findLargestShift(axes.row);
  }
  Expr tiles =
      ceilDiv(padded, tiling.vectorWidth * tiling.vectors * tiling.threads);
  stepsPerWorkTile = zeroUnless(elements > 0, tiles);
}

/// Returns how far into a vector a run along `dims` can start in this call. A
/// dynamic length may turn out to be aligned, and then needs no padding.
Expr RowMapping::findLargestShift(ArrayRef<int64_t> dims) {
  HostBuilder &host = kernel.getHost();
  const Access &lead = analysis.getLead();
  Expr bits = host.constant(tiling.vectorWidth);
  for (const SymbolicSize &term : lead.offset)
    bits = bits | host.evaluate(term);
  for (int64_t dim : getOtherDims(dims, lead.strides.size()))
    bits = bits | host.evaluate(lead.strides[dim]);
  return tiling.vectorWidth - (bits & (0 - bits));
}

void RowMapping::place(Expr workTile, Expr blockRank) {
  rank = blockRank;
  firstGroup = workTile * tiling.rows;
  if (tiling.rows == 1) {
    group = {axes.groups, workTile, workTile};
  } else if (!analysis.getSampleDims().empty()) {
    Expr tiles = kernel.capture(workTilesPerSample);
    Expr count = kernel.evaluate(groupsPerSample);
    Expr first = workTile / tiles * count;
    Expr own = workTile % tiles * tiling.rows + row;
    group = {axes.groups, first + own, first + min(own, count - 1)};
  } else {
    std::optional<int64_t> bound = workTiles.getConstant();
    if (bound)
      bound = *bound * tiling.rows - 1;
    group = locate(axes.groups, firstGroup + row, bound);
  }
  shift = maxShift == 0
              ? kernel.constant(0)
              : getOffsets(kernel, analysis.getLead(), getOuterCoordinates()) &
                    (tiling.vectorWidth - 1);
}

Coordinates RowMapping::getOuterCoordinates() {
  return {{group}, /*vectorWidth=*/1, kernel.truth(), group.isInside()};
}

Coordinates RowMapping::getGroupCoordinates(Expr index) {
  Coordinate at = locate(axes.groups, firstGroup + index, {});
  return {{at}, /*vectorWidth=*/1, kernel.truth(), at.isInside()};
}

Coordinates RowMapping::getCoordinates(Expr tile, Expr slot) {
  Expr vector = (tile * tiling.vectors + slot) * tiling.threads + column;
  if (runs)
    return getCoordinatesInRun(vector);

  Expr position = vector * tiling.vectorWidth;
  std::optional<int64_t> bound = getLastTile();
  if (bound)
    bound = (*bound * tiling.vectors + getLastSlot(slot) + 1) * tiling.threads *
                tiling.vectorWidth -
            1;
  if (width.getAlignment(tiling.vectorWidth) != tiling.vectorWidth)
    return getRaggedCoordinates(
        position - shift, slot.getConstant().value_or(0) == 0 && maxShift > 0,
        bound);

  Coordinate along = locate(axes.row, position, bound, tiling.vectorWidth);
  Expr inside = along.isInside();
  return {
      {group, along}, tiling.vectorWidth, inside, group.isInside() & inside};
}

Coordinates RowMapping::getRaggedCoordinates(Expr position,
                                             bool mayStartOutside,
                                             std::optional<int64_t> bound) {
  Type i32 = kernel.builder.getI32Type();
  Expr zero = kernel.constant(0);
  Expr first = mayStartOutside ? max(zero - position, 0) : zero;
  Expr end = kernel.constant(tiling.vectorWidth), index = position;
  if (!bound || *bound >= width.getStatic().value_or(0)) {
    Expr elements = kernel.evaluate(width);
    end = max(min(elements - position, end), 0);
    Expr lastVector = ((elements + shift - 1) & -tiling.vectorWidth) - shift;
    index = min(position, lastVector);
  }
  Overhang overhang = {first.to(i32), end.to(i32),
                       tiling.vectorWidth - maxShift,
                       maxShift > 0 ? &analysis.getLead() : nullptr};
  Expr inside = overhang.end > 0;
  return {{group, {axes.row, position, index}},
          tiling.vectorWidth,
          inside,
          group.isInside() & inside,
          overhang};
}

Coordinates RowMapping::getCoordinatesInRun(Expr vector) {
  // Positions in a row may fit 32 bits where those in the domain do not.
  Type i32 = kernel.builder.getI32Type(), index = vector.getType();
  int64_t most = analysis.getMaxExtent(axes.row);
  bool isNarrow = most > 0 && getPaddedWidth(analysis, tiling.vectorWidth,
                                             most) <= kMaxNarrowIndex;
  Type type = isNarrow ? i32 : index;
  Expr count = kernel.evaluate(analysis.getExtent(runs->outer)).to(type);
  Expr length = kernel.evaluate(runs->length).to(type);
  Expr vectors = kernel.capture(vectorsPerRun).to(type);
  vector = vector.to(type);

  Expr number = vector / vectors;
  Expr isInRow = number < count;
  Expr nearest = min(number, count - 1).to(index);
  Coordinate contiguous = {runs->outer, number.to(index), nearest};
  const Access &lead = analysis.getLead();
  Coordinates start = {
      {group, contiguous}, /*vectorWidth=*/1, kernel.truth(), kernel.truth()};
  Expr before =
      getOffsets(kernel, lead, start).to(type) & (tiling.vectorWidth - 1);
  Expr position = vector % vectors * tiling.vectorWidth - before;
  Expr lastVector = ((before + (length - 1)) & -tiling.vectorWidth) - before;
  Coordinate along = {runs->inner, position.to(index),
                      min(position, lastVector).to(index)};

  Expr first = max(0 - position, 0).to(i32);
  Expr end = max(min(length - position, tiling.vectorWidth), 0).to(i32);
  end = zeroUnless(isInRow, end);
  Expr inside = end > 0;
  return {{group, contiguous, along},
          tiling.vectorWidth,
          inside,
          group.isInside() & inside,
          Overhang{first, end, tiling.vectorWidth - runs->maxShift, &lead}};
}

/// Every warp publishes its result to the block, or to each block of the
/// cluster, and then merges them all. That takes one wait, and no broadcast.
Partial RowMapping::mergeWarps(const Partial &warp) {
  int64_t warpsPerBlock = tiling.threads / kWarpSize;
  int64_t warps = warpsPerBlock * tiling.blocks;
  auto table = PartialTable::inShared(kernel, warp, tiling.rows * warps);
  Expr first = row * warps;
  Expr own = first + rank * warpsPerBlock;
  own = own + column / kWarpSize;

  if (tiling.blocks == 1) {
    when(eq(column % kWarpSize, 0), [&] { table.store(own, warp); });
    kernel.barrier();
  } else {
    Value mbarrier = table.initMbarrier(warps);
    table.send(own, warp, kernel.truth(), mbarrier, tiling.blocks, kWarpSize);
    kernel::MBarrierWaitOp::create(kernel.builder, mbarrier);
  }
  int64_t numLanes = std::min<int64_t>(llvm::PowerOf2Ceil(warps), kWarpSize);
  return table.merge(warps, numLanes,
                     [&](Expr entry) { return first + entry; });
}

std::vector<MergedGroup> RowMapping::merge(ArrayRef<Partial> own) {
  Partial partial =
      norm::merge(kernel, own, std::min(tiling.threads, kWarpSize));
  if (tiling.threads > kWarpSize || tiling.blocks > 1)
    partial = mergeWarps(partial);
  return collect([&](const Coordinates &, int64_t) { return partial; });
}

std::vector<MergedGroup> RowMapping::collect(GroupMerger mergeGroup) {
  Coordinates coords = getOuterCoordinates();
  coords.active = coords.active & eq(column + rank, 0);
  return {{coords, mergeGroup(coords, std::min(tiling.threads, kWarpSize))}};
}

std::unique_ptr<Mapping>
norm::createRowMapping(Kernel &kernel, const ReductionAnalysis &analysis,
                       const Tiling &tiling) {
  return std::make_unique<RowMapping>(kernel, analysis, tiling);
}
