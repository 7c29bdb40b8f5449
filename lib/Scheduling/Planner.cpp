//===- Planner.cpp - Layouts of threads that suit an op -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The aims, in order: read the input once, with 16-byte accesses; give every SM
// work; and keep blocks small enough that several share an SM, so that one
// block's reduction overlaps another's loads.
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Planner.h"
#include "Dialect/Norm/RarePath.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include <numeric>

using namespace mlir;
using namespace mlir::norm;

/// A large block has fewer registers per thread, and so holds fewer loads.
static constexpr int64_t kMaxLoadsInLargeBlock = 13;
/// Medium blocks per SM that saturate the memory in a loop.
static constexpr int64_t kBlocksPerSM = 4;
/// The masks of more elements per step take the registers of another block.
static constexpr int64_t kMaskedElements = 16;
/// A slab must hold whole groups; past this many threads, rows are better.
static constexpr int64_t kMaxThreadsPerGroupRun = 64;

std::optional<int64_t> norm::findTightestTeam(int64_t vectors,
                                              ArrayRef<int64_t> shares,
                                              int64_t least, int64_t most) {
  // A preference outweighs this many more elements.
  constexpr double kSlack = 1.05;
  std::optional<int64_t> best;
  double bestCovered = 0;
  for (int64_t share : shares) {
    int64_t threads =
        getThreadsPerRow(std::max(divideUp(vectors, share), least));
    auto covered = static_cast<double>(threads * divideUp(vectors, threads));
    if (threads <= most && (!best || covered * kSlack < bestCovered)) {
      best = threads;
      bestCovered = covered;
    }
  }
  return best;
}

/// Returns the size of the elements that a vector is made for.
static int64_t getVectorElementBytes(const ReductionAnalysis &analysis) {
  Dims summed = analysis.statistics.empty() ? analysis.windowDims
                                            : toDims(analysis.reduced);
  if (!analysis.isBatchInvariant || summed.empty())
    return analysis.getNarrowestBytes();
  // A batch of one does not tell parameters from data, so both count.
  int64_t narrowest = analysis.getLead().getElementBytes();
  for (const Access &access :
       llvm::concat<const Access>(analysis.inputs, analysis.results))
    if (llvm::all_of(summed, [&](int64_t dim) {
          return llvm::is_contained(access.indexing, dim);
        }))
      narrowest = std::min(narrowest, access.getElementBytes());
  return narrowest;
}

Planner::Planner(const ReductionAnalysis &analysis, const Chip &chip,
                 const Estimate &estimate)
    : analysis(analysis), chip(chip), estimate(estimate),
      context(analysis.op->getContext()), rows(analysis.getRowAxes()),
      columns(analysis.getColumnAxes()), pointBytes(estimate.getPointBytes()),
      inputBytes(estimate.getInputBytes()) {
  // Bytes are taken 8 at a time, since 16 elements of floats are too many.
  maxVectorWidth =
      kVectorBytes / std::max<int64_t>(getVectorElementBytes(analysis), 2);
  for (auto [op, size] : analysis.parts)
    if (isStatistic(op))
      maxVectorWidth = std::min(maxVectorWidth, size);
}

int64_t Planner::getNumFullSizeInputs() const {
  return llvm::count_if(analysis.inputs, [&](const Access &input) {
    return analysis.isFullSize(input);
  });
}

/// Returns true if each element takes a function such as `exp`, or the wide
/// products of a random number generator.
bool Planner::hasCostlyElements() const {
  return llvm::any_of(*GenericOp(analysis.op).getBody(), [&](Operation &op) {
    return (isa_and_present<math::MathDialect>(op.getDialect()) ||
            isa<arith::MulUIExtendedOp>(op)) &&
           analysis.variation[op.getResult(0)].anyCommon(analysis.reduced);
  });
}

/// Returns how many vectors take the registers of `loads` loads of 16 bytes.
int64_t Planner::getMaxVectors(int64_t vectorWidth, int64_t loads) const {
  // Each vector also needs a mask and an address, however narrow it is.
  int64_t vectorBytes = std::max(vectorWidth * pointBytes, kVectorBytes / 2);
  return std::clamp<int64_t>(loads * kVectorBytes / vectorBytes, 1,
                             kMaxVectorsPerThread);
}

int64_t Planner::getMaxVectorsInBlock(int64_t vectorWidth,
                                      int64_t threads) const {
  return getMaxVectors(
      vectorWidth, threads > kMediumBlock ? kMaxLoadsInLargeBlock : kMaxLoads);
}

/// Larger clusters leave SMs idle, and a partition of a GPU may not
/// have room for one.
int64_t Planner::getMaxClusterBlocks() const {
  return std::min(chip.maxClusterBlocks, kPortableClusterBlocks);
}

//===----------------------------------------------------------------------===//
// Rows
//===----------------------------------------------------------------------===//

int64_t Planner::getRowVectorWidth() const {
  SmallVector<Run> runs = analysis.getLead().getRuns(rows.row);
  if (runs.empty() || runs.back().stride != 1)
    return 1;
  int64_t aligned = runs.back().extent.getAlignment(maxVectorWidth);
  // Vectors that stick out of a row would group its elements by its address.
  if (analysis.isBatchInvariant && !analysis.statistics.empty())
    return runs.back().extent.isStatic()
               ? aligned
               : analysis.getExtent(analysis.getRunDims())
                     .getAlignment(aligned);
  bool mayBeRagged = runs.size() == 1 &&
                     estimate(rows.row) >= kMinRaggedVectors * maxVectorWidth;
  // Two elements do better than a whole vector with masks, unless each access
  // divides by a dynamic size.
  bool isMasked = (aligned == 1 || !runs.back().extent.isStatic()) &&
                  ContiguousRuns::of(analysis, maxVectorWidth);
  return mayBeRagged || isMasked ? maxVectorWidth : aligned;
}

/// Such a row takes so much code for each vector that no registers are left to
/// hold it.
bool Planner::mayTurnOutRagged() const {
  if (auto runs = ContiguousRuns::of(analysis, getRowVectorWidth()))
    return !runs->length.isStatic();
  return !analysis.getExtent(rows.row).isStatic() &&
         getMaxRowShift(analysis, getRowVectorWidth()) > 0;
}

int64_t Planner::getRowVectors() const {
  int64_t vectorWidth = getRowVectorWidth();
  int64_t width = estimate(rows.row);
  return divideUp(
      mayTurnOutRagged() ? width : getPaddedWidth(analysis, vectorWidth, width),
      vectorWidth);
}

/// Returns a small block of teams of `threads`, or a warp where small blocks
/// would be too few.
Tiling Planner::getRowTiling(int64_t threads) const {
  Tiling tiling;
  tiling.vectorWidth = getRowVectorWidth();
  tiling.vectors = std::min(divideUp(getRowVectors(), threads), kVectors);
  tiling.threads = threads;
  bool isPlenty = estimate(rows.groups) >= chip.numSMs * kSmallBlock / threads;
  // Independent warps finish unevenly, and a block leaves only with its last.
  int64_t blockThreads = threads == kWarpSize ? 2 * kWarpSize : kSmallBlock;
  tiling.rows = divideUp(isPlenty ? blockThreads : kWarpSize, threads);
  return tiling;
}

int64_t Planner::getThreadsPerPart() const {
  int64_t threads = 0;
  for (int64_t size : llvm::make_second_range(analysis.parts))
    threads = std::max(threads, size / getRowVectorWidth());
  return threads;
}

/// Returns the fewest threads that read `vectors` vectors in long enough runs,
/// and cover a part.
int64_t Planner::getMinRowThreads(int64_t vectors) const {
  return std::max(std::min(vectors, kMinRunBytes / kVectorBytes),
                  getThreadsPerPart());
}

/// Returns the threads that a row wants in each of `blocks` blocks.
int64_t Planner::getRowThreads(int64_t blocks) const {
  int64_t vectors = divideUp(getRowVectors(), blocks);
  bool isScarce = inputBytes < static_cast<double>(chip.numSMs * kMediumBlock *
                                                   kVectors * kVectorBytes);
  int64_t threads = roundUpToPowerOf2(
      std::max(divideUp(vectors, isScarce ? kLatencyVectors : kVectors),
               getMinRowThreads(vectors)));
  bool fillsGPU = estimate(rows.groups) * blocks * threads >=
                  chip.numSMs * kThreadsPerSM / 2;
  // Threads are free here too, unless they would idle or outgrow a warp.
  if (!isScarce && !fillsGPU && threads != kWarpSize && threads < kSmallBlock &&
      vectors % (2 * threads) == 0 && vectors > kLatencyVectors * threads)
    return 2 * threads;
  bool needsLargeBlock =
      divideUp(vectors, kMediumBlock) >
      getMaxVectorsInBlock(getRowVectorWidth(), kMediumBlock);
  return std::min(threads, needsLargeBlock ? kLargeBlock : kMediumBlock);
}

//===----------------------------------------------------------------------===//
// Columns
//===----------------------------------------------------------------------===//

int64_t Planner::getColumnVectorWidth() const {
  if (hasWideWindow(analysis) && columns->channels == analysis.windowDims)
    return 1;
  // A thread holds a run of each window's terms for all its elements.
  RarePath rare(analysis.op);
  auto isUsual = [&](WindowSumOp window) { return !rare.contains(window); };
  bool isCrowded = llvm::count_if(analysis.windows, isUsual) > 1 &&
                   columns->pixels == analysis.windowDims;
  return analysis.getExtent(columns->channels)
      .getAlignment(isCrowded ? std::min(maxVectorWidth, kVectorBytes / 4)
                              : maxVectorWidth);
}

/// `estimate` shares the number of groups out between the batch and dynamic
/// channels.
int64_t Planner::getChannels() const {
  return analysis.isBatchInvariant ? Estimate(analysis)(columns->channels)
                                   : estimate(columns->channels);
}

/// Returns true if a slab's vectors straddle groups, and load their parameters
/// element by element. That is so across the small planes of a BatchNorm.
bool Planner::gathersParameters() const {
  return prefersColumns() &&
         columns->groupWidth % getColumnVectorWidth() != 0 &&
         columns->groupWidth > 1 &&
         analysis.hasParameterAlong(columns->channels) &&
         llvm::none_of(analysis.inputs, [&](const Access &input) {
           return !analysis.isFullSize(input) &&
                  input.getStride(columns->channels) == SymbolicSize(1);
         });
}

/// Returns the fewest threads that cover whole groups.
int64_t Planner::getThreadsPerGroupRun(int64_t vectorWidth) const {
  return columns->groupWidth / std::gcd(columns->groupWidth, vectorWidth);
}

bool Planner::prefersColumns() const {
  return columns && !columns->pixels.empty() &&
         getThreadsPerGroupRun(getColumnVectorWidth()) <=
             kMaxThreadsPerGroupRun &&
         getColumnVectorWidth() >= getRowVectorWidth();
}

/// Returns a block whose slab is at least `runBytes` wide, and wider if the
/// pixels are too few to fill the block.
Tiling Planner::getColumnTiling(int64_t runBytes, int64_t blockThreads) const {
  Tiling tiling;
  tiling.columns = true;
  tiling.vectorWidth = getColumnVectorWidth();
  // Fewer elements have fewer parameters, and leave room for more vectors.
  if (tiling.vectorWidth == maxVectorWidth && gathersParameters() &&
      (columns->groupWidth % 2 == 1 || getNumFullSizeInputs() > 1))
    tiling.vectorWidth /= 2;
  int64_t pixels = estimate(columns->pixels);
  int64_t all = divideUp(getChannels(), tiling.vectorWidth);
  int64_t run = getThreadsPerGroupRun(tiling.vectorWidth);
  // An odd number of vectors would share a sector with the next slab.
  if (run % 2 == 1 && !gathersParameters() && all % (2 * run) == 0 &&
      2 * run <= kMaxThreadsPerGroupRun && inputBytes >= chip.fillBytes)
    run *= 2;
  int64_t wanted =
      std::max(runBytes / kVectorBytes * maxVectorWidth / tiling.vectorWidth,
               kSmallBlock / divideUp(pixels, kVectors));
  // Prefer a width that leaves no ragged slab at the end, unless shuffles must
  // sum across it.
  bool hasSegments =
      llvm::any_of(analysis.paramReductions, [&](const ParamReduction &sums) {
        return !columns->channels.empty() &&
               sums.reduced[columns->channels.back()];
      });
  int64_t threads = llvm::alignTo(std::min({wanted, all, blockThreads}), run);
  if (hasSegments)
    threads = llvm::alignTo(llvm::bit_floor<uint64_t>(threads), run);
  for (int64_t even = threads;
       !hasSegments && even <= std::min(2 * threads - 1, blockThreads);
       even += run) {
    if (all % even == 0) {
      threads = even;
      break;
    }
  }
  tiling.threads = threads;
  tiling.vectors =
      std::min(pixels, getMaxVectors(tiling.vectorWidth, kVectors));
  tiling.vectors = std::max(tiling.vectors, std::min(pixels, kVectors));
  tiling.rows = std::clamp<int64_t>(blockThreads / threads, 1,
                                    divideUp(pixels, tiling.vectors));
  return tiling;
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

Tiling Planner::getLoopTiling() const {
  if (prefersColumns()) {
    // A narrow slab has fewer partial results to merge, and on a small input
    // that counts for more than long contiguous runs.
    Tiling tiling = getColumnTiling(
        (inputBytes < chip.smallSplitBytes ? 1 : 2) * kGoodRunBytes,
        kMediumBlock);
    // Gathered parameters take the registers of the other vectors.
    if (analysis.isSinglePass() && gathersParameters())
      tiling.vectors = std::min(tiling.vectors, kLatencyVectors);
    // Pixels often come in powers of two, and whole tiles need no masks.
    int64_t rounded = roundUpToPowerOf2(tiling.rows);
    if (rounded * tiling.threads <= kMediumBlock + kSmallBlock)
      tiling.rows = rounded;
    if (getColumnSharedBytes(analysis, tiling) <= kMaxStaticSharedBytes)
      return tiling;
  }
  Tiling tiling =
      getRowTiling(std::min(getRowThreads(/*blocks=*/1), kMediumBlock));
  // Narrow accesses need more loads for the same traffic.
  if (tiling.vectorWidth * 2 < maxVectorWidth)
    tiling.vectors =
        std::min(divideUp(getRowVectors(), tiling.threads), kMaxLoads);
  if (hasContiguousRuns(analysis, tiling) ||
      (mayTurnOutRagged() && getNumFullSizeInputs() > 1))
    tiling.vectors =
        std::min(tiling.vectors, kMaskedElements / tiling.vectorWidth);
  return tiling;
}

int64_t Planner::getNumWorkTiles(const Tiling &tiling) const {
  if (!tiling.columns)
    return divideUp(estimate(rows.groups), tiling.rows);
  return llvm::SaturatingMultiply<uint32_t>(
      std::min<int64_t>(estimate(columns->batch), INT32_MAX),
      std::min<int64_t>(divideUp(estimate(columns->channels),
                                 tiling.threads * tiling.vectorWidth),
                        INT32_MAX));
}

int64_t Planner::getTiles(const Tiling &tiling) const {
  return tiling.columns
             ? divideUp(estimate(columns->pixels), tiling.vectors * tiling.rows)
             : divideUp(getRowVectors(), tiling.vectors * tiling.threads);
}

int64_t Planner::getNumSplits(const Tiling &tiling) const {
  // A collective with one split needs no merge kernel.
  if (isCollective() && getTiles(tiling) <= kMaxUnsplitSteps)
    return 1;
  int64_t blocks = chip.numSMs * kBlocksPerSM;
  int64_t most = std::clamp<int64_t>(blocks / getNumWorkTiles(tiling), 1,
                                     getTiles(tiling));
  // No split takes more steps with fewer splits than this.
  return divideUp(getTiles(tiling), divideUp(getTiles(tiling), most));
}

bool Planner::isWorthSplitting() const {
  Tiling loop = getLoopTiling();
  return getNumSplits(loop) > 1 && getTiles(loop) > kMaxUnsplitSteps;
}

bool Planner::suitsGrid() const {
  // Narrow accesses need more loads in flight than a grid's few blocks have,
  // and masks on every vector more registers.
  Tiling loop = getLoopTiling();
  return inputBytes >= chip.minGridBytes && !analysis.isSinglePass() &&
         loop.vectorWidth * 2 >= maxVectorWidth &&
         !hasContiguousRuns(analysis, loop) &&
         (loop.columns || !mayTurnOutRagged());
}
