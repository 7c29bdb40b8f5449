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
      .Case([&](SweepScheduleAttr a) { return read(a, 1, false); })
      .Case<SplitScheduleAttr, GridScheduleAttr, PointwiseScheduleAttr>(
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

/// Returns how many of the innermost dimensions of `row` make one stretch.
static size_t getNumStretchDims(const Structure &structure,
                                ArrayRef<int64_t> row) {
  auto isStretch = [&](ArrayRef<int64_t> dims) {
    return structure.getLead().getStride(dims) == Product(1);
  };
  // Otherwise each lane would divide by a dynamic size to find its parameters.
  auto endsWithParameter = [&](size_t count) {
    return !structure.getExtent(row.take_back(count)).isStatic() &&
           llvm::any_of(structure.inputs, [&](const Access &input) {
             return !structure.isFullSize(input) &&
                    !input.getStride(row.take_back(count + 1));
           });
  };
  size_t count = 0;
  while (count < row.size() && isStretch(row.take_back(count + 1)) &&
         !endsWithParameter(count))
    ++count;
  return count;
}

std::optional<Stretches> Stretches::of(const Structure &structure,
                                       int64_t lanes) {
  Dims row = structure.getRowAxes().row;
  size_t count = getNumStretchDims(structure, row);
  Stretches stretches;
  stretches.outer = Dims(ArrayRef(row).drop_back(count));
  stretches.inner = Dims(ArrayRef(row).take_back(count));
  stretches.length = structure.getExtent(stretches.inner);
  if (stretches.outer.empty() ||
      stretches.length.getAlignment(lanes) == lanes ||
      stretches.length.getStatic().value_or(INT64_MAX) <
          kMinRaggedVectors * lanes)
    return std::nullopt;
  stretches.maxShift =
      lanes - structure.getLead().getAlignmentAcross(stretches.inner, lanes);
  return stretches;
}

bool norm::hasStretches(const Structure &structure, const Tiling &tiling) {
  return !tiling.columns && Stretches::of(structure, tiling.lanes);
}

int64_t norm::getPaddedWidth(const Structure &structure, int64_t lanes,
                             int64_t width) {
  std::optional<Stretches> stretches = Stretches::of(structure, lanes);
  if (!stretches)
    return width + getMaxRowShift(structure, lanes);
  // If neither their number nor their length is known, the worst case is that
  // of the shortest stretches.
  Product count = structure.getExtent(stretches->outer);
  int64_t length = count.isStatic() && count != 0
                       ? width / count.getFactor()
                       : stretches->length.getFactor();
  length = std::max<int64_t>(length, 1);
  return width / length * llvm::alignTo(length + stretches->maxShift, lanes);
}

int64_t Tiling::getElements() const { return lanes * vectors * threads * rows; }

int64_t norm::getTotalsLanePitch(const Tiling &tiling) {
  // Without padding, all the lanes of a thread would lie in one or two banks.
  return tiling.threads +
         (tiling.threads % (kWarpSize / 2) == 0 ? kWarpSize / tiling.lanes : 0);
}

/// Returns the shared memory in which a block adds up its rows' totals.
static int64_t getTotalsSharedBytes(const Structure &structure,
                                    const Tiling &tiling) {
  llvm::SmallSetVector<Type, 2> types;
  for (const Totals &set : structure.totals)
    for (SumOp sum : set.sums)
      types.insert(sum.getType());
  int64_t bytes = 0;
  for (Type type : types)
    bytes += type.getIntOrFloatBitWidth() / 8;
  return tiling.rows == 1
             ? 0
             : bytes * tiling.lanes * getTotalsLanePitch(tiling) * tiling.rows;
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
         kInboxAndPaddingBytes + getTotalsSharedBytes(structure, tiling);
}

static int64_t getStaticSharedBytes(const Structure &structure,
                                    const Tiling &tiling) {
  if (tiling.columns)
    return getColumnSharedBytes(structure, tiling);
  // A partial result and a count for each warp, in f64 at most.
  return tiling.getBlockThreads() / kWarpSize *
             (structure.getNumPartialValues() + 1) * sizeof(double) +
         kVectorBytes;
}

int64_t norm::getTilesPerUnit(const Structure &structure,
                              const Tiling &tiling) {
  Dims stepped = tiling.columns ? structure.getColumnAxes()->pixels
                                : structure.getRowAxes().row;
  int64_t extent = structure.getMaxExtent(stepped);
  if (tiling.columns || extent == 0)
    return llvm::divideCeil(extent, tiling.rows * tiling.vectors);
  return llvm::divideCeil(getPaddedWidth(structure, tiling.lanes, extent),
                          tiling.getElements() / tiling.rows);
}

static int64_t getStashBytesPerTile(const Structure &structure,
                                    const Tiling &tiling) {
  return structure.getHeldBytes() * tiling.lanes * tiling.vectors *
         tiling.getBlockThreads();
}

int64_t norm::getMaxStashed(const Structure &structure, const Tiling &tiling,
                            const Chip &chip) {
  int64_t room =
      chip.getSharedBytes() - getStaticSharedBytes(structure, tiling);
  int64_t bytes = getStashBytesPerTile(structure, tiling);
  return bytes > 0 && room > 0 ? room / bytes : 0;
}

static std::string findGridMisfit(const Structure &structure,
                                  GridScheduleAttr grid) {
  Tiling tiling = Tiling::of(grid);
  int64_t tiles = getTilesPerUnit(structure, tiling);
  if (tiles == 0)
    return "a grid needs groups of a static, positive size";
  if (grid.getKept() * grid.getParts() > tiles)
    return formatv("its blocks keep {0} tiles, but there are {1}",
                   grid.getKept() * grid.getParts(), tiles);
  if (grid.getCached() > 0 && !structure.getGroupSize().isStatic())
    return "'cached' needs groups of a static size";
  int64_t own = grid.getKept() + grid.getStashed() + grid.getCached();
  if (grid.getCached() > 0 && own * grid.getParts() >= tiles)
    return "'cached' leaves no tile to the second kernel";
  int64_t bytes = getStaticSharedBytes(structure, tiling) +
                  grid.getStashed() * getStashBytesPerTile(structure, tiling);
  if (bytes > kMaxSharedBytes)
    return formatv("it needs {0} bytes of shared memory, and {1} are available",
                   bytes, kMaxSharedBytes);
  return {};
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

  int64_t pixels = structure.getMaxExtent(axes->pixels);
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
  int64_t width = structure.getMaxExtent(structure.getRowAxes().row);
  if (width == 0)
    return "registers can only hold a row of a static, positive width";
  int64_t needed = getPaddedWidth(structure, tiling.lanes, width);
  int64_t capacity =
      tiling.lanes * tiling.vectors * tiling.threads * tiling.blocks;
  if (needed > capacity)
    return formatv("it holds {0} elements, but a row needs {1}", capacity,
                   needed);
  return {};
}

static std::string findCasesMisfit(const Structure &structure,
                                   CasesScheduleAttr cases, const Chip &chip) {
  if (GenericOp(structure.op).getAllReduce())
    return "a collective needs a split without 'remerge'";
  for (auto [limit, schedule] :
       llvm::zip_first(cases.getLimits(), cases.getSchedules()))
    if (std::string misfit = findMisfit(structure.upTo(limit), schedule, chip);
        !misfit.empty())
      return formatv("up to {0}, {1}", limit, misfit);
  return findMisfit(structure, cases.getSchedules().back(), chip);
}

std::string norm::findMisfit(const Structure &structure, Attribute schedule,
                             const Chip &chip) {
  if (auto cases = dyn_cast<CasesScheduleAttr>(schedule))
    return findCasesMisfit(structure, cases, chip);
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
      structure.getMaxExtent(toDims(structure.reduced)) == 0)
    return "'remerge' needs groups of a static, positive size";
  bool isResident =
      isa<RowScheduleAttr, SlabScheduleAttr, SweepScheduleAttr>(schedule);
  std::string misfit = tiling.columns
                           ? findColumnMisfit(structure, tiling, isResident)
                           : findRowMisfit(structure, tiling, isResident);
  auto grid = dyn_cast<GridScheduleAttr>(schedule);
  return grid && misfit.empty() ? findGridMisfit(structure, grid) : misfit;
}

std::optional<Segments> Segments::of(const Structure &structure,
                                     const Tiling &tiling,
                                     const Totals &totals) {
  // A shorter segment's entries cost about what a second read would.
  constexpr int64_t kMinElements = 16;

  RowAxes axes = structure.getRowAxes();
  auto isSummed = [&](int64_t dim) { return totals.reduced[dim]; };
  Segments segments;
  segments.samples = Dims(ArrayRef(axes.groups).take_while(isSummed));
  segments.kept = Dims(ArrayRef(axes.groups).drop_while(isSummed));
  Dims channels(ArrayRef(axes.row).take_until(isSummed));
  Dims pixels(ArrayRef(axes.row).drop_until(isSummed));
  llvm::append_range(segments.kept, channels);
  int64_t stretch = structure.getExtent(pixels).getStatic().value_or(0);
  if (tiling.columns || llvm::any_of(segments.kept, isSummed) ||
      !llvm::all_of(pixels, isSummed) || stretch == 0 ||
      stretch % tiling.lanes != 0)
    return std::nullopt;

  int64_t slot = tiling.threads * tiling.lanes;
  segments.team =
      std::gcd(stretch / tiling.lanes, std::min(tiling.threads, kWarpSize));
  segments.vectors =
      stretch % slot == 0 ? std::gcd(stretch / slot, tiling.vectors) : 1;
  segments.entriesPerSpan =
      segments.vectors > 1 ? tiling.threads / segments.team : 1;
  int64_t elements = segments.team * segments.vectors * tiling.lanes;
  segments.span = elements * segments.entriesPerSpan;
  segments.entriesPerStretch = stretch / elements;
  return elements < kMinElements ? std::nullopt : std::optional(segments);
}

bool norm::canCarry(const Structure &structure, Attribute schedule,
                    const Totals &totals) {
  if (auto cases = dyn_cast<CasesScheduleAttr>(schedule))
    return llvm::all_of(cases.getSchedules(), [&](Attribute each) {
      return canCarry(structure, each, totals);
    });
  auto reduces = [&](const Dims &dims) {
    return totals.reduced == toDimSet(dims, structure.extents.size());
  };
  if (structure.elementResults.empty() ||
      llvm::is_contained(structure.extents, Product(0)))
    return false;

  // A thread keeps to its columns from one step to the next, or takes segments.
  Tiling tiling = Tiling::of(schedule);
  if (hasStretches(structure, tiling))
    return false;
  if (isa<SweepScheduleAttr>(schedule)) {
    RowAxes axes = structure.getRowAxes();
    return reduces(axes.groups) && structure.getExtent(axes.row).getAlignment(
                                       tiling.lanes) == tiling.lanes;
  }
  auto grid = dyn_cast<GridScheduleAttr>(schedule);
  if (grid && grid.getCached() > 0)
    return false;
  if (!tiling.columns)
    return Segments::of(structure, tiling, totals).has_value();
  ColumnAxes axes = *structure.getColumnAxes();
  llvm::append_range(axes.batch, axes.pixels);
  return reduces(axes.pixels) || reduces(axes.batch);
}

LogicalResult norm::verifyFit(const Structure &structure, Attribute schedule,
                              const Chip &chip) {
  std::string misfit = findMisfit(structure, schedule, chip);
  if (misfit.empty() && !llvm::all_of(structure.totals, [&](const Totals &set) {
        return canCarry(structure, schedule, set);
      }))
    misfit = "it has sums along other axes; run --norm-split-sums first";
  if (misfit.empty())
    return success();
  return emitError(structure.op->getLoc())
         << schedule << " does not fit this op: " << misfit;
}
