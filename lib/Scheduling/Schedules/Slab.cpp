//===- Slab.cpp - Planning #norm.slab -------------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Schedules/Resident.h"

using namespace mlir;
using namespace mlir::norm;

namespace {
struct Slab final : Resident {
  using Resident::Resident;
  Attribute plan(StringRef) const override;
  Attribute propose() const override {
    return getLoopTiling().columns ? unlessOutdone(plan({})) : Attribute();
  }
  Attribute holdShortColumns() const;
  Attribute holdSlab(int64_t runBytes, int64_t blockThreads, int64_t blocks,
                     int64_t maxLoads) const;
};
} // namespace

Attribute Slab::holdSlab(int64_t runBytes, int64_t blockThreads, int64_t blocks,
                         int64_t maxLoads) const {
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

/// For a norm over the channels of an image that has them first. Its columns
/// are short, and merging them costs most. So few threads share a column, and
/// each has few columns.
Attribute Slab::holdShortColumns() const {
  constexpr int64_t kMostVectors = 12, kMinThreads = 8;
  int64_t pixels = estimate(columns->pixels);
  int64_t teams = roundUpToPowerOf2(divideUp(pixels, kMostVectors));
  bool isLarge = inputBytes > chip.cacheBytes;
  int64_t threads =
      std::max((isLarge ? kMediumBlock : kSmallBlock) / teams, kMinThreads);
  int64_t vectorWidth = std::max<int64_t>(maxVectorWidth / 2, 1);
  if (columns->groupWidth > 1 ||
      analysis.hasParameterAlong(columns->channels) ||
      getNumFullSizeInputs() > 1 || threads * teams > kMediumBlock ||
      estimate(columns->channels) < threads * vectorWidth ||
      estimate(rows.groups) < chip.numSMs * threads * vectorWidth)
    return {};
  return ifFits(SlabScheduleAttr::get(context, vectorWidth,
                                      divideUp(pixels, teams), threads, teams,
                                      /*blocks=*/1, /*preload=*/!isLarge));
}

Attribute Slab::plan(StringRef) const {
  if (!columns || getThreadsPerGroupRun(getColumnVectorWidth()) > kMediumBlock)
    return {};

  if (Attribute slab = holdShortColumns())
    return slab;

  // If one block per SM holds everything, all loads go out at once.
  int64_t slabs = getNumWorkTiles(getColumnTiling(kMinRunBytes, kMediumBlock));
  if (slabs <= chip.numSMs) {
    int64_t blocks = std::min<int64_t>(
        {static_cast<int64_t>(llvm::bit_floor<uint64_t>(chip.numSMs / slabs)),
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

template <>
ScheduleKindPtr norm::createKind<SlabScheduleAttr>(const Planner &planner) {
  return std::make_unique<Slab>(planner);
}
