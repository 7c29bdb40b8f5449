//===- RowMapping.cpp - Threads along rows --------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A team of `threads` threads takes a row, and a block takes `rows` rows. In
// each slot the team covers one contiguous stretch, so its accesses coalesce.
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
  RowMapping(Kernel &kernel, const Structure &structure, const Tiling &tiling);

  void place(Expr unit, Expr rank) override;
  Site getSite(Expr tile, Expr slot) override;
  Site getOuterSite() override;
  Site getGroupSite(Expr index) override;
  std::vector<MergedGroup> merge(ArrayRef<Partial> own) override;
  Exprs share(ArrayRef<Exprs> results) override { return results.front(); }
  std::vector<MergedGroup> collect(GroupMerger mergeGroup) override;

private:
  Site getRaggedSite(Expr position, bool mayStartOutside,
                     std::optional<int64_t> bound);
  Expr findLargestShift(ArrayRef<int64_t> dims);
  Site getSiteInStretch(Expr vector);
  Partial mergeWarps(const Partial &warp);

  RowAxes axes;
  Product width;
  int64_t maxShift;
  std::optional<Stretches> stretches;
  /// A value of the host.
  Expr vectorsPerStretch;
  Coordinate group;
  Expr firstGroup, rank;
  /// How far before the row's first element its first vector starts.
  Expr shift;
};
} // namespace

RowMapping::RowMapping(Kernel &kernel, const Structure &structure,
                       const Tiling &tiling)
    : Mapping(kernel, structure, tiling), axes(structure.getRowAxes()),
      width(structure.getExtent(axes.row)),
      maxShift(getMaxRowShift(structure, tiling.lanes)),
      stretches(Stretches::of(structure, tiling.lanes)) {
  steppedDims = axes.row;
  fold = tiling.lanes;
  groupsPerUnit = tiling.rows;
  mergesByGroup =
      tiling.blocks == 1 && (tiling.rows == 1 || tiling.threads <= kWarpSize);
  hasGaps = stretches.has_value();

  Host &host = kernel.getHost();
  units = ceilDiv(host.evaluate(structure.getExtent(axes.groups)), tiling.rows);
  unitsAbreast = host.constant(1);
  Expr elements = host.evaluate(width);
  Expr padded = elements + maxShift;
  if (stretches) {
    Expr largest = findLargestShift(stretches->inner);
    vectorsPerStretch =
        ceilDiv(host.evaluate(stretches->length) + largest, tiling.lanes);
    padded = host.evaluate(structure.getExtent(stretches->outer)) *
             vectorsPerStretch * tiling.lanes;
  } else if (maxShift > 0 && !width.isStatic()) {
    padded = elements + findLargestShift(axes.row);
  }
  Expr tiles = ceilDiv(padded, tiling.lanes * tiling.vectors * tiling.threads);
  tilesPerUnit = zeroUnless(elements > 0, tiles);
}

/// Returns how far into a vector a run along `dims` can start in this call. A
/// dynamic length may turn out to be aligned, and then needs no padding.
Expr RowMapping::findLargestShift(ArrayRef<int64_t> dims) {
  Host &host = kernel.getHost();
  const Access &lead = structure.getLead();
  Expr bits = host.constant(tiling.lanes);
  for (const Product &term : lead.offset)
    bits = bits | host.evaluate(term);
  for (int64_t dim : getOtherDims(dims, lead.strides.size()))
    bits = bits | host.evaluate(lead.strides[dim]);
  return tiling.lanes - (bits & (0 - bits));
}

void RowMapping::place(Expr unit, Expr blockRank) {
  rank = blockRank;
  firstGroup = unit * tiling.rows;
  if (tiling.rows == 1) {
    group = {axes.groups, unit, unit};
  } else {
    std::optional<int64_t> bound = units.getConstant();
    if (bound)
      bound = *bound * tiling.rows - 1;
    group = locate(axes.groups, firstGroup + row, bound);
  }
  shift = maxShift == 0
              ? kernel.constant(0)
              : getOffsets(kernel, structure.getLead(), getOuterSite()) &
                    (tiling.lanes - 1);
}

Site RowMapping::getOuterSite() {
  return {{group}, /*lanes=*/1, kernel.truth(), group.isInside()};
}

Site RowMapping::getGroupSite(Expr index) {
  Coordinate at = locate(axes.groups, firstGroup + index, {});
  return {{at}, /*lanes=*/1, kernel.truth(), at.isInside()};
}

Site RowMapping::getSite(Expr tile, Expr slot) {
  Expr vector = (tile * tiling.vectors + slot) * tiling.threads + column;
  if (stretches)
    return getSiteInStretch(vector);

  Expr position = vector * tiling.lanes;
  std::optional<int64_t> bound = getLastTile();
  if (bound)
    bound = (*bound * tiling.vectors + getLastSlot(slot) + 1) * tiling.threads *
                tiling.lanes -
            1;
  if (width.getAlignment(tiling.lanes) != tiling.lanes)
    return getRaggedSite(position - shift,
                         slot.getConstant().value_or(0) == 0 && maxShift > 0,
                         bound);

  Coordinate along = locate(axes.row, position, bound, tiling.lanes);
  Expr inside = along.isInside();
  return {{group, along}, tiling.lanes, inside, group.isInside() & inside};
}

Site RowMapping::getRaggedSite(Expr position, bool mayStartOutside,
                               std::optional<int64_t> bound) {
  Type i32 = kernel.builder.getI32Type();
  Expr zero = kernel.constant(0);
  Expr first = mayStartOutside ? max(zero - position, 0) : zero;
  Expr end = kernel.constant(tiling.lanes), index = position;
  if (!bound || *bound >= width.getStatic().value_or(0)) {
    Expr elements = kernel.evaluate(width);
    end = max(min(elements - position, end), 0);
    Expr lastVector = ((elements + shift - 1) & -tiling.lanes) - shift;
    index = min(position, lastVector);
  }
  Overhang overhang = {first.to(i32), end.to(i32), tiling.lanes - maxShift,
                       maxShift > 0 ? &structure.getLead() : nullptr};
  Expr inside = overhang.end > 0;
  return {{group, {axes.row, position, index}},
          tiling.lanes,
          inside,
          group.isInside() & inside,
          overhang};
}

Site RowMapping::getSiteInStretch(Expr vector) {
  // Positions in a row may fit 32 bits where those in the domain do not.
  Type i32 = kernel.builder.getI32Type(), index = vector.getType();
  int64_t most = structure.getMaxExtent(axes.row);
  bool isNarrow = most > 0 && getPaddedWidth(structure, tiling.lanes, most) <=
                                  kMaxNarrowIndex;
  Type type = isNarrow ? i32 : index;
  Expr count = kernel.evaluate(structure.getExtent(stretches->outer)).to(type);
  Expr length = kernel.evaluate(stretches->length).to(type);
  Expr vectors = kernel.capture(vectorsPerStretch).to(type);
  vector = vector.to(type);

  Expr number = vector / vectors;
  Expr isInRow = number < count;
  Expr nearest = min(number, count - 1).to(index);
  Coordinate stretch = {stretches->outer, number.to(index), nearest};
  const Access &lead = structure.getLead();
  Site start = {{group, stretch}, /*lanes=*/1, kernel.truth(), kernel.truth()};
  Expr before = getOffsets(kernel, lead, start).to(type) & (tiling.lanes - 1);
  Expr position = vector % vectors * tiling.lanes - before;
  Expr lastVector = ((before + (length - 1)) & -tiling.lanes) - before;
  Coordinate along = {stretches->inner, position.to(index),
                      min(position, lastVector).to(index)};

  Expr first = max(0 - position, 0).to(i32);
  Expr end = max(min(length - position, tiling.lanes), 0).to(i32);
  end = zeroUnless(isInRow, end);
  Expr inside = end > 0;
  return {{group, stretch, along},
          tiling.lanes,
          inside,
          group.isInside() & inside,
          Overhang{first, end, tiling.lanes - stretches->maxShift, &lead}};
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
    Value inbox = table.openInbox(warps);
    table.send(own, warp, kernel.truth(), inbox, tiling.blocks, kWarpSize);
    kernel::InboxWaitOp::create(kernel.builder, inbox);
  }
  int64_t team = std::min<int64_t>(llvm::PowerOf2Ceil(warps), kWarpSize);
  return table.merge(structure, warps, team,
                     [&](Expr entry) { return first + entry; });
}

std::vector<MergedGroup> RowMapping::merge(ArrayRef<Partial> own) {
  Partial partial =
      norm::merge(kernel, structure, own, std::min(tiling.threads, kWarpSize));
  if (tiling.threads > kWarpSize || tiling.blocks > 1)
    partial = mergeWarps(partial);
  return collect([&](const Site &, int64_t) { return partial; });
}

std::vector<MergedGroup> RowMapping::collect(GroupMerger mergeGroup) {
  Site site = getOuterSite();
  site.active = site.active & eq(column + rank, 0);
  return {{site, mergeGroup(site, std::min(tiling.threads, kWarpSize))}};
}

std::unique_ptr<Mapping> norm::createRowMapping(Kernel &kernel,
                                                const Structure &structure,
                                                const Tiling &tiling) {
  return std::make_unique<RowMapping>(kernel, structure, tiling);
}
