//===- ChooseColumns.cpp - Lays threads across slabs ----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Norm/RarePath.h"
#include "NormDialect/Dialect/NormSchedules.h"
#include "Scheduling/Chooser.h"
#include "Scheduling/Sizes.h"

#include <numeric>

using namespace mlir;
using namespace mlir::norm;

/// A slab must hold whole groups; past this many threads, rows are better.
static constexpr int64_t kMaxThreadsPerGroupRun = 64;
/// On a smaller input, having many slabs counts for more than their alignment.
static constexpr int64_t kMinEvenSlabBytes = int64_t{2} << 20;

int64_t Chooser::getColumnVectorWidth() const {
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

/// Returns true if a slab's vectors straddle groups, and load their parameters
/// element by element. That is so across the small planes of a BatchNorm.
bool Chooser::gathersParameters() const {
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
int64_t Chooser::getThreadsPerGroupRun(int64_t vectorWidth) const {
  return columns->groupWidth / std::gcd(columns->groupWidth, vectorWidth);
}

bool Chooser::prefersColumns() const {
  return columns && !columns->pixels.empty() &&
         getThreadsPerGroupRun(getColumnVectorWidth()) <=
             kMaxThreadsPerGroupRun &&
         getColumnVectorWidth() >= getRowVectorWidth();
}

/// Returns a block whose slab is at least `runBytes` wide, and wider if the
/// pixels are too few to fill the block.
Tiling Chooser::getColumnTiling(int64_t runBytes, int64_t blockThreads) const {
  Tiling tiling;
  tiling.columns = true;
  tiling.vectorWidth = getColumnVectorWidth();
  // Fewer elements have fewer parameters, and leave room for more vectors.
  if (tiling.vectorWidth == maxVectorWidth && gathersParameters() &&
      (columns->groupWidth % 2 == 1 || getNumFullSizeInputs() > 1))
    tiling.vectorWidth /= 2;
  int64_t pixels = estimate(columns->pixels);
  int64_t all = divideUp(estimate(columns->channels), tiling.vectorWidth);
  int64_t run = getThreadsPerGroupRun(tiling.vectorWidth);
  // An odd number of vectors would share a sector with the next slab.
  if (run % 2 == 1 && !gathersParameters() && all % (2 * run) == 0 &&
      2 * run <= kMaxThreadsPerGroupRun && inputBytes >= kMinEvenSlabBytes)
    run *= 2;
  int64_t wanted =
      std::max(runBytes / kVectorBytes * maxVectorWidth / tiling.vectorWidth,
               kSmallBlock / divideUp(pixels, kVectors));
  // Prefer a width that leaves no ragged slab at the end.
  int64_t threads = llvm::alignTo(std::min({wanted, all, blockThreads}), run);
  for (int64_t even = threads; even <= std::min(2 * threads - 1, blockThreads);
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

int64_t Chooser::getNumWorkTiles(const Tiling &tiling) const {
  if (!tiling.columns)
    return divideUp(estimate(rows.groups), tiling.rows);
  return llvm::SaturatingMultiply<uint32_t>(
      std::min<int64_t>(estimate(columns->batch), INT32_MAX),
      std::min<int64_t>(divideUp(estimate(columns->channels),
                                 tiling.threads * tiling.vectorWidth),
                        INT32_MAX));
}

int64_t Chooser::getTiles(const Tiling &tiling) const {
  return tiling.columns
             ? divideUp(estimate(columns->pixels), tiling.vectors * tiling.rows)
             : divideUp(getRowVectors(), tiling.vectors * tiling.threads);
}

Attribute Chooser::holdSlab(int64_t runBytes, int64_t blockThreads,
                            int64_t blocks, int64_t maxLoads) const {
  Tiling tiling = getColumnTiling(runBytes, blockThreads);
  int64_t pixels = divideUp(estimate(columns->pixels), blocks);
  int64_t vectors = std::max(
      divideUp(pixels, std::max<int64_t>(blockThreads / tiling.threads, 1)),
      std::min(pixels, kLatencyVectors));
  // A large block has no registers left for parameter gradients.
  if (blockThreads > kMediumBlock && !analysis.paramReductions.empty())
    return {};
  if (vectors >
      std::min(getMaxVectors(tiling.vectorWidth, maxLoads),
               getMaxVectorsInBlock(tiling.vectorWidth, blockThreads)))
    return {};
  return ifFits(SlabScheduleAttr::get(context, tiling.vectorWidth, vectors,
                                      tiling.threads, divideUp(pixels, vectors),
                                      blocks, /*preload=*/vectors <= kVectors));
}

Attribute Chooser::chooseSlab() const {
  if (!columns || getThreadsPerGroupRun(getColumnVectorWidth()) > kMediumBlock)
    return {};

  // If one block per SM holds everything, all loads go out at once.
  int64_t slabs = getNumWorkTiles(getColumnTiling(kMinRunBytes, kMediumBlock));
  if (slabs <= chip.getNumSMs()) {
    int64_t blocks = std::min<int64_t>(
        {static_cast<int64_t>(
             llvm::bit_floor<uint64_t>(chip.getNumSMs() / slabs)),
         roundUpToPowerOf2(
             getTiles(getColumnTiling(kMinRunBytes, kSmallBlock))),
         getMaxClusterBlocks()});
    for (int64_t threads : {kMediumBlock, kLargeBlock})
      if (Attribute slab = holdSlab(kMinRunBytes, threads, blocks, kMaxLoads))
        return slab;
  }

  // Otherwise blocks take turns, and the lighter they are, the more overlap.
  for (auto [contiguous, loads] : {std::pair(kGoodRunBytes, kComfortableLoads),
                                   {kGoodRunBytes, kMaxLoads},
                                   {kMinRunBytes, kComfortableLoads}})
    for (int64_t blocks = 1; blocks <= getMaxClusterBlocks(); blocks *= 2)
      if (Attribute slab = holdSlab(contiguous, kMediumBlock, blocks, loads))
        return slab;
  return {};
}
