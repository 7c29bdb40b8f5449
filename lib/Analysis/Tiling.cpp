//===- Tiling.cpp - What a schedule makes of an op ------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Tiling.h"
#include "NormDialect/Dialect/NormSchedules.h"
#include "Support/GPULimits.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::norm;
using llvm::formatv;

Tiling Tiling::of(Attribute schedule) {
  auto read = [](auto attr, int64_t blocks, bool columns) {
    return Tiling{attr.getLanes(),
                  attr.getVectors(),
                  attr.getThreads(),
                  attr.getRows(),
                  blocks,
                  columns};
  };
  return TypeSwitch<Attribute, Tiling>(schedule)
      .Case([&](RowScheduleAttr a) { return read(a, a.getBlocks(), false); })
      .Case([&](SlabScheduleAttr a) { return read(a, a.getBlocks(), true); })
      .Case([&](StreamScheduleAttr a) {
        return read(a, a.getBlocks(), a.getColumns());
      })
      .Case<SplitScheduleAttr, PointwiseScheduleAttr>(
          [&](auto a) { return read(a, 1, a.getColumns()); });
}

int64_t Tiling::getBlockThreads() const {
  return llvm::alignTo(threads * rows, kWarpSize);
}

bool norm::hasWideWindow(const Structure &structure) {
  return llvm::any_of(structure.windows, [](WindowSumOp window) {
    return window.getBefore() >= kMaxUnrolledWindow - window.getAfter();
  });
}

int64_t norm::getMaxRowShift(const Structure &structure, int64_t lanes) {
  Dims row = structure.getRowAxes().row;
  const Access &lead = structure.getLead();
  if (structure.getExtent(row).getAlignment(lanes) == lanes ||
      lead.getStride(row) != Product(1))
    return 0;
  return lanes - lead.getAlignmentAcross(row, lanes);
}

int64_t norm::getColumnSharedBytes(const Structure &structure,
                                   const Tiling &tiling) {
  if (structure.statistics.empty())
    return 0;
  int64_t groupWidth = structure.getColumnAxes()->groupWidth;
  int64_t channels = tiling.threads * tiling.lanes;
  int64_t columns = channels / std::gcd(groupWidth, tiling.lanes);
  int64_t values = structure.getNumPartialValues();
  // Each thread's partial results and counts; then each group's, from every
  // block of the cluster and merged.
  int64_t words = (columns * values + 1) * (tiling.rows | 1) +
                  channels / groupWidth * (tiling.blocks + 1) * (values + 1);
  constexpr int64_t kInboxAndPaddingBytes = 4 * kVectorBytes;
  return words * structure.getStatisticType().getIntOrFloatBitWidth() / 8 +
         kInboxAndPaddingBytes;
}

static std::string findColumnMisfit(const Structure &structure,
                                    const Tiling &tiling, bool isResident) {
  std::optional<ColumnAxes> axes = structure.getColumnAxes();
  if (!axes)
    return "columns need groups of a static, positive number of channels";
  if (structure.getExtent(axes->channels).getAlignment(tiling.lanes) !=
      tiling.lanes)
    return formatv("the channels are not known to be a multiple of {0} lanes",
                   tiling.lanes);
  if (tiling.threads * tiling.lanes % axes->groupWidth != 0)
    return formatv("a slab of {0} channels does not hold whole groups of {1}",
                   tiling.threads * tiling.lanes, axes->groupWidth);
  if (tiling.lanes > 1 && hasWideWindow(structure) &&
      axes->channels == structure.windowDims)
    return "a wide window across the channels needs 1 lane";
  if (int64_t bytes = getColumnSharedBytes(structure, tiling);
      bytes > kMaxStaticSharedBytes)
    return formatv("it needs {0} bytes of shared memory, and {1} are available",
                   bytes, kMaxStaticSharedBytes);
  if (!isResident)
    return {};

  int64_t pixels = structure.getExtent(axes->pixels).getStatic().value_or(0);
  int64_t capacity = tiling.vectors * tiling.rows * tiling.blocks;
  if (pixels == 0)
    return "a slab needs a static, positive number of pixels";
  if (pixels > capacity)
    return formatv("it holds {0} pixels, but there are {1}", capacity, pixels);
  return {};
}

static std::string findRowMisfit(const Structure &structure,
                                 const Tiling &tiling, bool isResident) {
  if (!structure.windowDims.empty())
    return "a window needs 'columns = true'";
  if (!isResident)
    return {};
  int64_t width =
      structure.getExtent(structure.getRowAxes().row).getStatic().value_or(0);
  if (width == 0)
    return "registers can only hold a row of a static, positive width";
  int64_t needed = width + getMaxRowShift(structure, tiling.lanes);
  int64_t capacity =
      tiling.lanes * tiling.vectors * tiling.threads * tiling.blocks;
  if (needed > capacity)
    return formatv("it holds {0} elements, but a row needs {1}", capacity,
                   needed);
  return {};
}

std::string norm::findMisfit(const Structure &structure, Attribute schedule,
                             const Chip &chip) {
  if (isa<PointwiseScheduleAttr>(schedule) != structure.statistics.empty())
    return structure.statistics.empty() ? "the op has no statistics"
                                        : "the op has statistics";
  if (auto split = dyn_cast<SplitScheduleAttr>(schedule);
      GenericOp(structure.op).getAllReduce() && (!split || split.getRemerge()))
    return "a collective needs a split without 'remerge'";
  Tiling tiling = Tiling::of(schedule);
  if (tiling.blocks > chip.getMaxClusterBlocks())
    return formatv("sm_{0} has no clusters of {1} blocks", chip.version,
                   tiling.blocks);
  if (auto split = dyn_cast<SplitScheduleAttr>(schedule);
      split && split.getRemerge() &&
      structure.getExtent(toDims(structure.reduced)).getStatic().value_or(0) ==
          0)
    return "'remerge' needs groups of a static, positive size";
  bool isResident = isa<RowScheduleAttr, SlabScheduleAttr>(schedule);
  return tiling.columns ? findColumnMisfit(structure, tiling, isResident)
                        : findRowMisfit(structure, tiling, isResident);
}

LogicalResult norm::verifyFit(const Structure &structure, Attribute schedule,
                              const Chip &chip) {
  std::string misfit = findMisfit(structure, schedule, chip);
  if (misfit.empty())
    return success();
  return emitError(structure.op->getLoc())
         << schedule << " does not fit this op: " << misfit;
}
