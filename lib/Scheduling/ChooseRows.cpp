//===- ChooseRows.cpp - Lays threads along rows ---------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NormDialect/Dialect/NormSchedules.h"
#include "Scheduling/Chooser.h"
#include "Scheduling/Sizes.h"

using namespace mlir;
using namespace mlir::norm;

/// Up to this size, all the blocks run at once however many registers they
/// take. From here to `kManyWavesBytes`, a few more for each make two waves of
/// one.
static constexpr int64_t kOneWaveBytes = int64_t{3} << 20;

int64_t Chooser::getRowVectorWidth() const {
  SmallVector<Run> runs = analysis.getLead().getRuns(rows.row);
  if (runs.empty() || runs.back().stride != 1)
    return 1;
  bool mayBeRagged = runs.size() == 1 &&
                     estimate(rows.row) >= kMinRaggedVectors * maxVectorWidth;
  int64_t aligned = runs.back().extent.getAlignment(maxVectorWidth);
  // Two elements do better than a whole vector with masks, unless each access
  // divides by a dynamic size.
  bool isMasked = (aligned == 1 || !runs.back().extent.isStatic()) &&
                  ContiguousRuns::of(analysis, maxVectorWidth);
  return mayBeRagged || isMasked ? maxVectorWidth : aligned;
}

/// Such a row takes so much code for each vector that no registers are left to
/// hold it.
bool Chooser::mayTurnOutRagged() const {
  if (auto runs = ContiguousRuns::of(analysis, getRowVectorWidth()))
    return !runs->length.isStatic();
  return !analysis.getExtent(rows.row).isStatic() &&
         getMaxRowShift(analysis, getRowVectorWidth()) > 0;
}

int64_t Chooser::getRowVectors() const {
  int64_t vectorWidth = getRowVectorWidth();
  int64_t width = estimate(rows.row);
  return divideUp(
      mayTurnOutRagged() ? width : getPaddedWidth(analysis, vectorWidth, width),
      vectorWidth);
}

/// Returns a small block of teams of `threads`, or a warp where small blocks
/// would be too few.
Tiling Chooser::getRowTiling(int64_t threads) const {
  Tiling tiling;
  tiling.vectorWidth = getRowVectorWidth();
  tiling.vectors = std::min(divideUp(getRowVectors(), threads), kVectors);
  tiling.threads = threads;
  bool isPlenty =
      estimate(rows.groups) >= chip.getNumSMs() * kSmallBlock / threads;
  // Independent warps finish unevenly, and a block leaves only with its last.
  int64_t blockThreads = threads == kWarpSize ? 2 * kWarpSize : kSmallBlock;
  tiling.rows = divideUp(isPlenty ? blockThreads : kWarpSize, threads);
  return tiling;
}

/// Returns the threads that a row wants in each of `blocks` blocks.
int64_t Chooser::getRowThreads(int64_t blocks) const {
  int64_t vectors = divideUp(getRowVectors(), blocks);
  bool isScarce =
      inputBytes < static_cast<double>(chip.getNumSMs() * kMediumBlock *
                                       kVectors * kVectorBytes);
  int64_t threads = roundUpToPowerOf2(
      std::max(divideUp(vectors, isScarce ? kLatencyVectors : kVectors),
               std::min(vectors, kMinRunBytes / kVectorBytes)));
  bool fillsGPU = estimate(rows.groups) * blocks * threads >=
                  chip.getNumSMs() * kThreadsPerSM / 2;
  // Threads are free here too, unless they would idle or outgrow a warp.
  if (!isScarce && !fillsGPU && threads != kWarpSize && threads < kSmallBlock &&
      vectors % (2 * threads) == 0 && vectors > kLatencyVectors * threads)
    return 2 * threads;
  bool needsLargeBlock =
      divideUp(vectors, kMediumBlock) >
      getMaxVectorsInBlock(getRowVectorWidth(), kMediumBlock);
  return std::min(threads, needsLargeBlock ? kLargeBlock : kMediumBlock);
}

/// Returns the team that holds a row in a few vectors per thread with the
/// fewest idle elements, or nothing if that would take more than a medium
/// block.
std::optional<int64_t> Chooser::getLightThreadsPerRow() const {
  // In the order of preference, which outweighs this many more elements.
  constexpr std::array<int64_t, 3> kChoices = {3, 2, kVectors};
  constexpr double kSlack = 1.05;
  int64_t all = getRowVectors();
  // Merging moments across warps takes many instructions.
  int64_t most = analysis.hasMoments() && all <= kVectors * kWarpSize
                     ? kWarpSize
                     : kMediumBlock;
  std::optional<int64_t> best;
  double bestCovered = 0;
  for (int64_t vectors : kChoices) {
    int64_t threads = getThreadsPerRow(std::max(
        divideUp(all, vectors), std::min(all, kMinRunBytes / kVectorBytes)));
    auto covered = static_cast<double>(threads * divideUp(all, threads));
    if (threads <= most && (!best || covered * kSlack < bestCovered)) {
      best = threads;
      bestCovered = covered;
    }
  }
  return best;
}

/// Returns the blocks that a row wants: enough to hold it in comfort, and more
/// while SMs would be idle.
int64_t Chooser::getRowBlocks() const {
  int64_t blocks = 1;
  for (; blocks < getMaxClusterBlocks(); blocks *= 2) {
    int64_t vectors = divideUp(getRowVectors(), blocks * kMediumBlock);
    int64_t most = getMaxVectors(getRowVectorWidth(), kComfortableLoads);
    // One more vector costs less than a cluster's exchange.
    if (blocks == 1 && most == kVectors)
      ++most;
    if (estimate(rows.groups) * blocks * 2 <= chip.getNumSMs())
      most = kLatencyVectors;
    if (vectors <= most)
      break;
  }
  return blocks;
}

bool Chooser::shouldPreload(int64_t threads, int64_t vectors) const {
  // Data that would be read after the reduction gains the most.
  bool hasLateData = analysis.hasLateData();
  int64_t loads =
      vectors * (hasLateData ? getNumFullSizeInputs()
                             : static_cast<int64_t>(analysis.inputs.size()));
  // An input that comes from the cache needs fewer blocks in flight.
  bool isCached = readsFreshInput() && inputBytes > kFewWavesBytes;
  if (vectors > kVectors || loads > kMaxLoads + (isCached ? kVectors : 0))
    return false;
  if (hasLateData)
    return true;
  // Narrow rows share their parameters within a warp, and have them cached.
  bool hasSeveral = getNumFullSizeInputs() > 1;
  if (inputBytes < kOneWaveBytes * (hasSeveral ? 1.5 : 1))
    return threads >= kWarpSize || hasSeveral;
  // In half precision, moments that span warps need many blocks to hide behind.
  return inputBytes > kManyWavesBytes &&
         (threads <= kWarpSize || pointBytes > 2 || !analysis.hasMoments());
}

Attribute Chooser::holdRows(int64_t threads, int64_t blocks) const {
  Tiling tiling = getRowTiling(threads);
  int64_t vectors = divideUp(getRowVectors(), threads * blocks);
  if (mayTurnOutRagged() ||
      vectors > getMaxVectorsInBlock(tiling.vectorWidth, threads))
    return {};
  // Masks leave few registers, and parameters that are shifted into place none.
  bool isMasked = getMaxRowShift(analysis, tiling.vectorWidth) > 0 ||
                  hasContiguousRuns(analysis, tiling);
  bool hasRoom =
      !isMasked || (analysis.hasLateData() && inputBytes <= kFewWavesBytes &&
                    !analysis.hasParameterAlong(rows.row));
  bool preload = hasRoom && shouldPreload(threads, vectors);
  // Teams finish unevenly, and a block leaves only with its last.
  int64_t groupsAtOnce =
      blocks > 1 ? 1 : std::min(tiling.rows, divideUp(2 * kWarpSize, threads));
  return ifFits(RowScheduleAttr::get(context, tiling.vectorWidth, vectors,
                                     threads, groupsAtOnce, blocks, preload,
                                     readsFreshInput()));
}

Attribute Chooser::chooseRow() const {
  int64_t blocks = getRowBlocks();
  int64_t threads = getRowThreads(blocks);
  if (blocks == 1 && analysis.paramReductions.empty())
    return holdRows(getLightThreadsPerRow().value_or(threads), blocks);
  // A cluster of this size spreads more evenly as twice as many small blocks.
  if (threads == kMediumBlock && 2 * blocks == getMaxClusterBlocks() &&
      !analysis.hasLateData())
    return holdRows(kSmallBlock, 2 * blocks);
  return holdRows(threads, blocks);
}

Attribute Chooser::holdRowsInThreads(int64_t least, int64_t most,
                                     int64_t blocks) const {
  return holdRows(std::clamp(getRowThreads(blocks), least, most), blocks);
}
