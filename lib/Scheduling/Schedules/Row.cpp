//===- Row.cpp - Planning #norm.row ---------------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Schedules/Resident.h"

using namespace mlir;
using namespace mlir::norm;

namespace {
struct Row final : Resident {
  using Resident::Resident;
  Attribute plan(StringRef name) const override;
  Attribute propose() const override {
    return getLoopTiling().columns ? Attribute() : unlessOutdone(plan({}));
  }
  Attribute proposeFor(const Tiling &tiling) const override;
  /// Masks and sums together leave registers for few vectors.
  bool hasMaskedSums() const {
    return !analysis.paramReductions.empty() &&
           ContiguousRuns::of(analysis, getRowVectorWidth());
  }
  bool readsFreshInput() const;
  std::optional<int64_t> getLightThreadsPerRow() const;
  int64_t getRowBlocks() const;
  bool shouldPreload(int64_t threads, int64_t vectors) const;
  Attribute holdRows(int64_t threads, int64_t blocks) const;
};
} // namespace

/// Returns true if a kernel of the same function has just written an input.
bool Row::readsFreshInput() const {
  return llvm::any_of(analysis.inputs, [&](const Access &input) {
    return analysis.isFullSize(input) && input.root &&
           input.root.getDefiningOp<GenericOp>();
  });
}

/// Returns the team that holds a row in a few vectors per thread with the
/// fewest idle elements, or nothing if that would take too large a block.
std::optional<int64_t> Row::getLightThreadsPerRow() const {
  std::array<int64_t, 4> choices = {chip.rowVectors, 3, 2, kVectors};
  int64_t all = getRowVectors();
  // Merging moments across warps takes many instructions.
  int64_t most = analysis.hasMoments() && all <= kVectors * kWarpSize
                     ? kWarpSize
                     : kMediumBlock;
  // Further rounds are further waits, which more warps hide.
  if (analysis.hasSeveralRounds() && all > kVectors * kWarpSize) {
    choices.front() = kLatencyVectors;
    most = kLargeBlock;
  }
  return findTightestTeam(all, choices, getMinRowThreads(all), most);
}

/// Returns the blocks that a row wants: enough to hold it in comfort, and more
/// while SMs would be idle.
int64_t Row::getRowBlocks() const {
  int64_t blocks = 1;
  for (; blocks < getMaxClusterBlocks(); blocks *= 2) {
    int64_t vectors = divideUp(getRowVectors(), blocks * kMediumBlock);
    int64_t most = getMaxVectors(getRowVectorWidth(), kComfortableLoads);
    if (hasMaskedSums())
      most = kLatencyVectors;
    // One more vector costs less than a cluster's exchange.
    if (blocks == 1 && most == kVectors)
      ++most;
    if (estimate(rows.groups) * blocks * 2 <= chip.numSMs)
      most = kLatencyVectors;
    if (vectors <= most)
      break;
  }
  return blocks;
}

bool Row::shouldPreload(int64_t threads, int64_t vectors) const {
  // Data that would be read after the reduction gains the most.
  bool hasLateData = analysis.hasLateData();
  int64_t loads =
      vectors * (hasLateData ? getNumFullSizeInputs()
                             : static_cast<int64_t>(analysis.inputs.size()));
  // Parameters that are wider than the data take more registers. Beyond 128 a
  // thread, an SM holds only one block of this size.
  constexpr int64_t kCrowdedThreads = 6 * kWarpSize;
  if (!hasLateData && threads > kCrowdedThreads)
    for (const Access &input : analysis.inputs)
      loads += vectors * (input.root && input.getElementBytes() >
                                            analysis.getNarrowestBytes());
  // An input that comes from the cache needs fewer blocks in flight.
  bool isCached = readsFreshInput() && inputBytes > chip.latencyBytes;
  if (vectors > kVectors || loads > kMaxLoads + (isCached ? kVectors : 0))
    return false;
  if (hasLateData)
    return true;
  // Narrow rows share their parameters within a warp, and have them cached.
  bool hasSeveral = getNumFullSizeInputs() > 1;
  if (inputBytes < chip.oneWaveBytes * (hasSeveral ? 1.5 : 1))
    return threads >= kWarpSize || hasSeveral;
  // In half precision, moments that span warps need many blocks to hide behind.
  return inputBytes > chip.manyWavesBytes &&
         (threads <= chip.preloadThreads || pointBytes > 2 ||
          !analysis.hasMoments());
}

Attribute Row::holdRows(int64_t threads, int64_t blocks) const {
  Tiling tiling = getRowTiling(threads);
  tiling.vectors = divideUp(getRowVectors(), threads * blocks);
  tiling.blocks = blocks;
  if (mayTurnOutRagged() ||
      tiling.vectors > getMaxVectorsInBlock(tiling.vectorWidth, threads))
    return {};
  return ifFits(proposeFor(tiling));
}

Attribute Row::proposeFor(const Tiling &tiling) const {
  int64_t threads = tiling.threads, teams = getRowTiling(threads).rows;
  // Masks leave few registers, and parameters that are shifted into place none.
  bool isMasked = getMaxRowShift(analysis, tiling.vectorWidth) > 0 ||
                  hasContiguousRuns(analysis, tiling);
  bool hasRoom =
      !isMasked || (analysis.hasLateData() && inputBytes <= chip.latencyBytes &&
                    !analysis.hasParameterAlong(rows.row));
  bool preload = hasRoom && shouldPreload(threads, tiling.vectors);
  // Teams finish unevenly, and a block leaves only with its last.
  int64_t groupsAtOnce = 1;
  if (tiling.blocks == 1 && teams * threads > kWarpSize)
    groupsAtOnce = divideUp(chip.rowWarps * kWarpSize, threads);
  else if (tiling.blocks == 1)
    groupsAtOnce = teams;
  return RowScheduleAttr::get(context, tiling.vectorWidth, tiling.vectors,
                              threads, groupsAtOnce, tiling.blocks, preload,
                              readsFreshInput());
}

Attribute Row::plan(StringRef name) const {
  auto holdWithin = [&](int64_t least, int64_t most, int64_t blocks) {
    return holdRows(std::clamp(getRowThreads(blocks), least, most), blocks);
  };
  if (name == "subwarp")
    return holdWithin(1, kWarpSize / 2, /*blocks=*/1);
  if (name == "warp")
    return holdRows(kWarpSize, /*blocks=*/1);
  if (name == "block")
    return holdWithin(2 * kWarpSize, kLargeBlock, /*blocks=*/1);
  if (name == "cluster")
    return holdWithin(kWarpSize, kLargeBlock,
                      std::max<int64_t>(getRowBlocks(), 2));

  int64_t blocks = getRowBlocks();
  int64_t threads = getRowThreads(blocks);
  if (hasMaskedSums())
    return holdRows(std::min(getThreadsPerRow(divideUp(
                                 getRowVectors(), blocks * kLatencyVectors)),
                             kMediumBlock),
                    blocks);
  if (blocks == 1 && analysis.paramReductions.empty())
    return holdRows(getLightThreadsPerRow().value_or(threads), blocks);
  // A cluster of this size spreads more evenly as twice as many small blocks.
  if (threads == kMediumBlock && 2 * blocks == getMaxClusterBlocks() &&
      !analysis.hasLateData())
    return holdRows(kSmallBlock, 2 * blocks);
  return holdRows(threads, blocks);
}

template <>
ScheduleKindPtr norm::createKind<RowScheduleAttr>(const Planner &planner) {
  return std::make_unique<Row>(planner);
}
