//===- Tiling.cpp - What a schedule makes of an op ------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Tiling.h"
#include "NormDialect/Dialect/NormSchedules.h"
#include "Target/GPULimits.h"

#include <numeric>

using namespace mlir;
using namespace mlir::norm;

Tiling Tiling::of(Attribute schedule) {
  auto tiled = cast<TiledScheduleAttr>(schedule);
  ScheduleParameters all = tiled.getParameters();
  return {*all[0].value, *all[1].value,     *all[2].value,
          *all[3].value, tiled.getBlocks(), tiled.getColumns()};
}

Tiling Tiling::getLight() const {
  Tiling light = *this;
  if (columns && rows % 2 == 0)
    light.rows /= 2;
  else if (!columns && threads % (2 * kWarpSize) == 0)
    light.threads /= 2;
  return light;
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
  auto endsWithSum = [&](size_t count) {
    return count > 0 &&
           llvm::any_of(analysis.paramReductions,
                        [&](const ParamReduction &sums) {
                          return sums.reduced[row.back()] &&
                                 !sums.reduced[row.rbegin()[count]];
                        });
  };
  size_t count = 0;
  while (count < row.size() && isContiguous(row.take_back(count + 1)) &&
         !endsWithParameter(count) && !endsWithSum(count))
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
  // The order of the sums would depend on where each run starts.
  if (analysis.isBatchInvariant || runs.outer.empty() ||
      runs.length.getAlignment(vectorWidth) == vectorWidth ||
      runs.length.getStatic().value_or(INT64_MAX) <
          kMinRaggedVectors * vectorWidth)
    return std::nullopt;
  runs.maxShift = vectorWidth - analysis.getLead().getAlignmentAcross(
                                    runs.inner, vectorWidth);
  if (!analysis.paramReductions.empty() && runs.length.isStatic()) {
    // Wider teams leave smaller tables, and more padding.
    constexpr int64_t kMinTeams = 8, kMinLanes = 4;
    runs.teamLanes =
        std::clamp<int64_t>(llvm::bit_floor<uint64_t>(runs.length.getFactor() /
                                                      vectorWidth / kMinTeams),
                            kMinLanes, kWarpSize);
  }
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
  return width / length *
         llvm::alignTo(length + runs->maxShift, vectorWidth * runs->teamLanes);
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
  int64_t bytes = getParamSharedBytes(analysis, tiling);
  for (ArrayRef<Statistic> round : analysis.rounds) {
    int64_t values = countValues(round);
    // Each thread's partial results and counts; then each group's, from every
    // block of the cluster and merged.
    int64_t words = (columns * values + 1) * (tiling.rows | 1) +
                    channels / groupWidth * (tiling.blocks + 1) * (values + 1);
    constexpr int64_t kMbarrierAndPaddingBytes = 4 * kVectorBytes;
    bytes += words * getElementBytes(round.front().getType()) +
             kMbarrierAndPaddingBytes;
  }
  return bytes;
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

/// A shorter segment's entries cost about what a second read would.
static constexpr int64_t kMinSegmentElements = 16;

/// The sums run across the columns, and keep the pixels.
static std::optional<Segments>
findSegmentsOfColumns(const ReductionAnalysis &analysis, const Tiling &tiling,
                      const ParamReduction &sums) {
  ColumnAxes axes = *analysis.getColumnAxes();
  DimSet others = toDimSet(axes.batch, sums.reduced.size()) |
                  toDimSet(axes.channels, sums.reduced.size());
  int64_t channels = analysis.getExtent(axes.channels).getStatic().value_or(0);
  Segments segments = {axes.batch, axes.pixels,
                       std::gcd(tiling.threads, kWarpSize), /*vectors=*/1};
  int64_t elements = segments.numLanes * tiling.vectorWidth;
  if (sums.reduced != others || channels == 0 || elements < kMinSegmentElements)
    return std::nullopt;
  segments.entriesPerRun = llvm::divideCeil(channels, elements);
  return segments;
}

std::optional<Segments> Segments::of(const ReductionAnalysis &analysis,
                                     const Tiling &tiling,
                                     const ParamReduction &paramReductions) {
  if (tiling.columns)
    return findSegmentsOfColumns(analysis, tiling, paramReductions);
  RowAxes axes = analysis.getRowAxes();
  auto isSummed = [&](int64_t dim) { return paramReductions.reduced[dim]; };
  Segments segments;
  segments.samples = Dims(ArrayRef(axes.groups).take_while(isSummed));
  segments.kept = Dims(ArrayRef(axes.groups).drop_while(isSummed));
  Dims channels(ArrayRef(axes.row).take_until(isSummed));
  Dims pixels(ArrayRef(axes.row).drop_until(isSummed));
  llvm::append_range(segments.kept, channels);
  int64_t contiguous = analysis.getExtent(pixels).getStatic().value_or(0);
  if (llvm::any_of(segments.kept, isSummed) ||
      !llvm::all_of(pixels, isSummed) || contiguous == 0)
    return std::nullopt;

  if (auto runs = ContiguousRuns::of(analysis, tiling.vectorWidth)) {
    segments.numLanes = std::gcd(runs->teamLanes, tiling.threads);
    int64_t elements = segments.numLanes * tiling.vectorWidth;
    if (runs->inner != pixels || elements < kMinSegmentElements)
      return std::nullopt;
    segments.entriesPerRun =
        llvm::divideCeil(contiguous + runs->maxShift, elements);
    return segments;
  }
  if (contiguous % tiling.vectorWidth != 0)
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
  return elements < kMinSegmentElements ? std::nullopt
                                        : std::optional(segments);
}
