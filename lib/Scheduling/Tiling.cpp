//===- Tiling.cpp - What a schedule makes of an op ------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Tiling.h"
#include "NormDialect/Dialect/NormSchedules.h"
#include "Target/GPULimits.h"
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

bool norm::hasWideWindow(const ReductionAnalysis &analysis) {
  return llvm::any_of(analysis.windows, [](WindowSumOp window) {
    return window.getBefore() >= kMaxUnrolledWindow - window.getAfter();
  });
}

int64_t norm::getMaxRowShift(const ReductionAnalysis &analysis,
                             int64_t vectorWidth) {
  Dims row = analysis.getRowAxes().row;
  const Access &lead = analysis.getLead();
  if (analysis.getExtent(row).getAlignment(vectorWidth) == vectorWidth ||
      lead.getStride(row) != SymbolicSize(1))
    return 0;
  return vectorWidth - lead.getAlignmentAcross(row, vectorWidth);
}

/// Returns how many of the innermost dimensions of `row` make one contiguous
/// run.
static size_t getNumRunDims(const ReductionAnalysis &analysis,
                            ArrayRef<int64_t> row) {
  auto isContiguous = [&](ArrayRef<int64_t> dims) {
    return analysis.getLead().getStride(dims) == SymbolicSize(1);
  };
  // Otherwise each element would divide by a dynamic size to find its
  // parameters.
  auto endsWithParameter = [&](size_t count) {
    return !analysis.getExtent(row.take_back(count)).isStatic() &&
           llvm::any_of(analysis.inputs, [&](const Access &input) {
             return !analysis.isFullSize(input) &&
                    !input.getStride(row.take_back(count + 1));
           });
  };
  size_t count = 0;
  while (count < row.size() && isContiguous(row.take_back(count + 1)) &&
         !endsWithParameter(count))
    ++count;
  return count;
}

std::optional<ContiguousRuns>
ContiguousRuns::of(const ReductionAnalysis &analysis, int64_t vectorWidth) {
  Dims row = analysis.getRowAxes().row;
  size_t count = getNumRunDims(analysis, row);
  ContiguousRuns runs;
  runs.outer = Dims(ArrayRef(row).drop_back(count));
  runs.inner = Dims(ArrayRef(row).take_back(count));
  runs.length = analysis.getExtent(runs.inner);
  if (runs.outer.empty() ||
      runs.length.getAlignment(vectorWidth) == vectorWidth ||
      runs.length.getStatic().value_or(INT64_MAX) <
          kMinRaggedVectors * vectorWidth)
    return std::nullopt;
  runs.maxShift = vectorWidth - analysis.getLead().getAlignmentAcross(
                                    runs.inner, vectorWidth);
  return runs;
}

bool norm::hasContiguousRuns(const ReductionAnalysis &analysis,
                             const Tiling &tiling) {
  return !tiling.columns && ContiguousRuns::of(analysis, tiling.vectorWidth);
}

int64_t norm::getPaddedWidth(const ReductionAnalysis &analysis,
                             int64_t vectorWidth, int64_t width) {
  std::optional<ContiguousRuns> runs =
      ContiguousRuns::of(analysis, vectorWidth);
  if (!runs)
    return width + getMaxRowShift(analysis, vectorWidth);
  // If neither their number nor their length is known, the worst case is that
  // of the shortest contiguous runs.
  SymbolicSize count = analysis.getExtent(runs->outer);
  int64_t length = count.isStatic() && count != 0 ? width / count.getFactor()
                                                  : runs->length.getFactor();
  length = std::max<int64_t>(length, 1);
  return width / length * llvm::alignTo(length + runs->maxShift, vectorWidth);
}

int64_t Tiling::getElements() const {
  return vectorWidth * vectors * threads * rows;
}

int64_t norm::getParamPitch(const Tiling &tiling) {
  // Without padding, all the elements of a thread would lie in one or two
  // banks.
  return tiling.threads + (tiling.threads % (kWarpSize / 2) == 0
                               ? kWarpSize / tiling.vectorWidth
                               : 0);
}

/// Returns the shared memory in which a block adds up its rows' parameter
/// gradients.
static int64_t getParamSharedBytes(const ReductionAnalysis &analysis,
                                   const Tiling &tiling) {
  llvm::SmallSetVector<Type, 2> types;
  for (const ParamReduction &set : analysis.paramReductions)
    for (SumOp sum : set.sums)
      types.insert(sum.getType());
  int64_t bytes = 0;
  for (Type type : types)
    bytes += type.getIntOrFloatBitWidth() / 8;
  return tiling.rows == 1
             ? 0
             : bytes * tiling.vectorWidth * getParamPitch(tiling) * tiling.rows;
}

int64_t norm::getColumnSharedBytes(const ReductionAnalysis &analysis,
                                   const Tiling &tiling) {
  if (analysis.statistics.empty())
    return 0;
  int64_t groupWidth = analysis.getColumnAxes()->groupWidth;
  int64_t channels = tiling.threads * tiling.vectorWidth;
  int64_t columns = channels / std::gcd(groupWidth, tiling.vectorWidth);
  int64_t values = analysis.getNumPartialValues();
  // Each thread's partial results and counts; then each group's, from every
  // block of the cluster and merged.
  int64_t words = (columns * values + 1) * (tiling.rows | 1) +
                  channels / groupWidth * (tiling.blocks + 1) * (values + 1);
  constexpr int64_t kMbarrierAndPaddingBytes = 4 * kVectorBytes;
  return words * analysis.getStatisticType().getIntOrFloatBitWidth() / 8 +
         kMbarrierAndPaddingBytes + getParamSharedBytes(analysis, tiling);
}

static int64_t getStaticSharedBytes(const ReductionAnalysis &analysis,
                                    const Tiling &tiling) {
  if (tiling.columns)
    return getColumnSharedBytes(analysis, tiling);
  // A partial result and a count for each warp, in f64 at most.
  return tiling.getBlockThreads() / kWarpSize *
             (analysis.getNumPartialValues() + 1) * sizeof(double) +
         kVectorBytes;
}

int64_t norm::getStepsPerWorkTile(const ReductionAnalysis &analysis,
                                  const Tiling &tiling) {
  Dims stepped = tiling.columns ? analysis.getColumnAxes()->pixels
                                : analysis.getRowAxes().row;
  int64_t extent = analysis.getMaxExtent(stepped);
  if (tiling.columns || extent == 0)
    return llvm::divideCeil(extent, tiling.rows * tiling.vectors);
  return llvm::divideCeil(getPaddedWidth(analysis, tiling.vectorWidth, extent),
                          tiling.getElements() / tiling.rows);
}

static int64_t getSharedBytesPerTile(const ReductionAnalysis &analysis,
                                     const Tiling &tiling) {
  return analysis.getLiveBytes() * tiling.vectorWidth * tiling.vectors *
         tiling.getBlockThreads();
}

int64_t norm::getMaxTilesInShared(const ReductionAnalysis &analysis,
                                  const Tiling &tiling, const Chip &chip) {
  int64_t room = chip.getSharedBytes() - getStaticSharedBytes(analysis, tiling);
  int64_t bytes = getSharedBytesPerTile(analysis, tiling);
  return bytes > 0 && room > 0 ? room / bytes : 0;
}

static std::string findGridMisfit(const ReductionAnalysis &analysis,
                                  GridScheduleAttr grid) {
  Tiling tiling = Tiling::of(grid);
  int64_t tiles = getStepsPerWorkTile(analysis, tiling);
  if (tiles == 0)
    return "a grid needs groups of a static, positive size";
  if (grid.getKept() * grid.getParts() > tiles)
    return formatv("its blocks keep {0} tiles, but there are {1}",
                   grid.getKept() * grid.getParts(), tiles);
  if (grid.getCached() > 0 && !analysis.getGroupSize().isStatic())
    return "'cached' needs groups of a static size";
  int64_t own = grid.getKept() + grid.getStashed() + grid.getCached();
  if (grid.getCached() > 0 && own * grid.getParts() >= tiles)
    return "'cached' leaves no tile to the second kernel";
  int64_t bytes = getStaticSharedBytes(analysis, tiling) +
                  grid.getStashed() * getSharedBytesPerTile(analysis, tiling);
  if (bytes > kMaxSharedBytes)
    return formatv("it needs {0} bytes of shared memory, and {1} are available",
                   bytes, kMaxSharedBytes);
  return {};
}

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

static std::string findCasesMisfit(const ReductionAnalysis &analysis,
                                   CasesScheduleAttr cases, const Chip &chip) {
  if (GenericOp(analysis.op).getAllReduce())
    return "a collective needs a split without 'remerge'";
  for (auto [limit, schedule] :
       llvm::zip_first(cases.getLimits(), cases.getSchedules()))
    if (std::string misfit = findMisfit(analysis.upTo(limit), schedule, chip);
        !misfit.empty())
      return formatv("up to {0}, {1}", limit, misfit);
  return findMisfit(analysis, cases.getSchedules().back(), chip);
}

std::string norm::findMisfit(const ReductionAnalysis &analysis,
                             Attribute schedule, const Chip &chip) {
  if (auto cases = dyn_cast<CasesScheduleAttr>(schedule))
    return findCasesMisfit(analysis, cases, chip);
  if (isa<PointwiseScheduleAttr>(schedule) != analysis.statistics.empty())
    return analysis.statistics.empty() ? "the op has no statistics"
                                       : "the op has statistics";
  if (auto split = dyn_cast<SplitScheduleAttr>(schedule);
      GenericOp(analysis.op).getAllReduce() && (!split || split.getRemerge()))
    return "a collective needs a split without 'remerge'";
  Tiling tiling = Tiling::of(schedule);
  if (tiling.blocks > chip.getMaxClusterBlocks())
    return formatv("sm_{0} has no clusters of {1} blocks", chip.version,
                   tiling.blocks);
  if (auto split = dyn_cast<SplitScheduleAttr>(schedule);
      split && split.getRemerge() &&
      analysis.getMaxExtent(toDims(analysis.reduced)) == 0)
    return "'remerge' needs groups of a static, positive size";
  bool isResident =
      isa<RowScheduleAttr, SlabScheduleAttr, SweepScheduleAttr>(schedule);
  std::string misfit = tiling.columns
                           ? findColumnMisfit(analysis, tiling, isResident)
                           : findRowMisfit(analysis, tiling, isResident);
  auto grid = dyn_cast<GridScheduleAttr>(schedule);
  return grid && misfit.empty() ? findGridMisfit(analysis, grid) : misfit;
}

std::optional<Segments> Segments::of(const ReductionAnalysis &analysis,
                                     const Tiling &tiling,
                                     const ParamReduction &paramReductions) {
  // A shorter segment's entries cost about what a second read would.
  constexpr int64_t kMinElements = 16;

  RowAxes axes = analysis.getRowAxes();
  auto isSummed = [&](int64_t dim) { return paramReductions.reduced[dim]; };
  Segments segments;
  segments.samples = Dims(ArrayRef(axes.groups).take_while(isSummed));
  segments.kept = Dims(ArrayRef(axes.groups).drop_while(isSummed));
  Dims channels(ArrayRef(axes.row).take_until(isSummed));
  Dims pixels(ArrayRef(axes.row).drop_until(isSummed));
  llvm::append_range(segments.kept, channels);
  int64_t contiguous = analysis.getExtent(pixels).getStatic().value_or(0);
  if (tiling.columns || llvm::any_of(segments.kept, isSummed) ||
      !llvm::all_of(pixels, isSummed) || contiguous == 0 ||
      contiguous % tiling.vectorWidth != 0)
    return std::nullopt;

  int64_t slot = tiling.threads * tiling.vectorWidth;
  segments.numLanes = std::gcd(contiguous / tiling.vectorWidth,
                               std::min(tiling.threads, kWarpSize));
  segments.vectors =
      contiguous % slot == 0 ? std::gcd(contiguous / slot, tiling.vectors) : 1;
  segments.entriesPerSpan =
      segments.vectors > 1 ? tiling.threads / segments.numLanes : 1;
  int64_t elements = segments.numLanes * segments.vectors * tiling.vectorWidth;
  segments.span = elements * segments.entriesPerSpan;
  segments.entriesPerRun = contiguous / elements;
  return elements < kMinElements ? std::nullopt : std::optional(segments);
}

bool norm::canCarry(const ReductionAnalysis &analysis, Attribute schedule,
                    const ParamReduction &paramReductions) {
  if (auto cases = dyn_cast<CasesScheduleAttr>(schedule))
    return llvm::all_of(cases.getSchedules(), [&](Attribute each) {
      return canCarry(analysis, each, paramReductions);
    });
  auto reduces = [&](const Dims &dims) {
    return paramReductions.reduced == toDimSet(dims, analysis.extents.size());
  };
  if (analysis.elementResults.empty() ||
      llvm::is_contained(analysis.extents, SymbolicSize(0)))
    return false;

  // A thread keeps to its columns from one step to the next, or takes segments.
  Tiling tiling = Tiling::of(schedule);
  if (hasContiguousRuns(analysis, tiling))
    return false;
  if (isa<SweepScheduleAttr>(schedule)) {
    RowAxes axes = analysis.getRowAxes();
    return reduces(axes.groups) &&
           analysis.getExtent(axes.row).getAlignment(tiling.vectorWidth) ==
               tiling.vectorWidth;
  }
  auto grid = dyn_cast<GridScheduleAttr>(schedule);
  if (grid && grid.getCached() > 0)
    return false;
  if (!tiling.columns)
    return Segments::of(analysis, tiling, paramReductions).has_value();
  ColumnAxes axes = *analysis.getColumnAxes();
  llvm::append_range(axes.batch, axes.pixels);
  return reduces(axes.pixels) || reduces(axes.batch);
}

LogicalResult norm::verifyFit(const ReductionAnalysis &analysis,
                              Attribute schedule, const Chip &chip) {
  std::string misfit = findMisfit(analysis, schedule, chip);
  if (misfit.empty() &&
      !llvm::all_of(analysis.paramReductions, [&](const ParamReduction &set) {
        return canCarry(analysis, schedule, set);
      }))
    misfit = "it has sums along other axes; run --norm-split-sums first";
  if (misfit.empty())
    return success();
  return emitError(analysis.op->getLoc())
         << schedule << " does not fit this op: " << misfit;
}
