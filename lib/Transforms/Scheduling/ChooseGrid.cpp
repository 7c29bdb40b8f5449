//===- ChooseGrid.cpp - Plans a cooperative kernel ------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A grid runs as many blocks as fit on the GPU, and no more, so its sizes
// follow from the registers and the shared memory. The constants were measured
// on an H100.
//
//===----------------------------------------------------------------------===//

#include "NormDialect/Dialect/NormSchedules.h"
#include "Transforms/Scheduling/Persistent.h"
#include "Transforms/Scheduling/Sizes.h"

using namespace mlir;
using namespace mlir::norm;
using llvm::divideCeilSigned;

/// The loads of 16 bytes in one step, and in one of a long run through memory.
static constexpr int64_t kGridLoads = 4;
static constexpr int64_t kStreamingLoads = 6;
/// Of a large block's 128 registers per thread, these can hold tiles and the
/// values of the thread's channels. More tiles than the second would spill.
static constexpr int64_t kGridRegisters = 112;
static constexpr int64_t kMaxKeptRegisters = 48;

/// What the cache still has after a walk through more than it holds.
static constexpr int64_t kRetainedBytes = int64_t{22} << 20;
/// What the memory could have moved while the grid merges its statistics.
static constexpr int64_t kBarrierBytes = int64_t{12} << 20;
/// A round that holds less than this is mostly barrier.
static constexpr int64_t kMinRoundBytes = int64_t{4} << 20;
/// A second kernel wins back its launch on this much.
static constexpr int64_t kMinSequelBytes = int64_t{96} << 20;
/// This share of the multiprocessors can draw all the bandwidth.
static constexpr double kSaturatingShare = 0.9;
/// A slab is at least this wide, unless it has all the channels.
static constexpr int64_t kMinSlabBytes = 256;
/// The memory moves this much at a time, so slabs must not share such a piece.
static constexpr int64_t kMemoryAtomBytes = 64;
/// Wider slabs have so many groups that merging them shows.
static constexpr int64_t kMaxSlabThreads = 128;

namespace {
/// Compares the ways to deal an op's units out to the multiprocessors, by the
/// bytes that each would move in its time.
class GridPlanner {
public:
  GridPlanner(const Structure &structure, const Chip &chip, int64_t points)
      : structure(structure), chip(chip), points(points),
        heldBytes(structure.getHeldBytes()),
        hasStaticGroups(structure.getGroupSize().isStatic()) {}

  /// Considers `units` units with the lanes and the threads of `tiling`.
  void consider(Tiling tiling, int64_t units, int64_t groupsPerUnit);

  Attribute getBest() const { return best; }

private:
  struct Plan {
    Tiling tiling;
    int64_t abreast, parts, kept, stashed;
    /// The bytes of a round that are read twice, and those of one step.
    int64_t overflow, stepBytes;
  };

  int64_t getKeptRegisters(const Tiling &tiling) const;
  Plan plan(Tiling tiling, int64_t loads, int64_t abreast) const;
  double getCost(const Plan &plan, int64_t units) const;

  const Structure &structure;
  const Chip &chip;
  int64_t points, heldBytes;
  bool hasStaticGroups;
  Attribute best;
  double bestCost = 0;
};
} // namespace

int64_t GridPlanner::getKeptRegisters(const Tiling &tiling) const {
  return std::clamp<int64_t>(kGridRegisters -
                                 structure.getChannelRegisters(tiling.lanes),
                             0, kMaxKeptRegisters);
}

GridPlanner::Plan GridPlanner::plan(Tiling tiling, int64_t loads,
                                    int64_t abreast) const {
  int64_t vectorBytes = std::max(tiling.lanes * heldBytes, kVectorBytes / 2);
  tiling.vectors = std::max<int64_t>(loads * kVectorBytes / vectorBytes, 1);
  int64_t tiles = getTilesPerUnit(structure, tiling);
  int64_t steps = divideCeilSigned(tiles, chip.getMultiprocessors() / abreast);
  // No part takes more steps with fewer parts than this.
  int64_t parts = divideCeilSigned(tiles, steps);

  int64_t kept =
      std::min(getKeptRegisters(tiling) * 4 / (tiling.vectors * vectorBytes),
               tiles / parts);
  int64_t stashed =
      std::min(getMaxStashed(structure, tiling, chip), steps - kept);
  int64_t stepBytes = abreast * parts * tiling.getElements() * heldBytes;
  return {tiling,   abreast, parts,
          kept,     stashed, (steps - kept - stashed) * stepBytes,
          stepBytes};
}

double GridPlanner::getCost(const Plan &plan, int64_t units) const {
  double pointBytes = 0;
  for (const Access *access : structure.getFullSizeOperands())
    pointBytes += access->getElementBytes();
  double steps = plan.kept + plan.stashed +
                 static_cast<double>(plan.overflow) / plan.stepBytes;
  double bytes = steps * plan.stepBytes * pointBytes / heldBytes +
                 std::max<int64_t>(plan.overflow - kRetainedBytes, 0);
  double share = static_cast<double>(plan.abreast * plan.parts) /
                 chip.getMultiprocessors();
  int64_t rounds = divideCeilSigned(units, plan.abreast);
  return rounds *
         (bytes * std::max(kSaturatingShare / share, 1.0) + kBarrierBytes);
}

void GridPlanner::consider(Tiling tiling, int64_t units,
                           int64_t groupsPerUnit) {
  if (getTilesPerUnit(structure, tiling) == 0)
    return;
  int64_t unitBytes = points / units * heldBytes;
  for (int64_t abreast : llvm::reverse(llvm::seq_inclusive<int64_t>(
           1, std::min(units, chip.getMultiprocessors())))) {
    // Many small groups would spend their time at the barriers.
    if (units > 2 * abreast && unitBytes * abreast < kMinRoundBytes)
      break;
    Plan chosen = plan(tiling, kGridLoads, abreast);
    double cost = getCost(chosen, units);
    if (best && cost >= bestCost)
      continue;
    int64_t cached = 0;
    // A dynamic size may have more tiles than were planned for.
    if (!hasStaticGroups)
      chosen.stashed = getMaxStashed(structure, chosen.tiling, chip);
    if (units == abreast && structure.totals.empty() && hasStaticGroups &&
        chosen.overflow > kRetainedBytes + kMinSequelBytes) {
      chosen = plan(tiling, kStreamingLoads, abreast);
      cached = divideCeilSigned(kRetainedBytes, chosen.stepBytes);
    }
    Attribute grid = GridScheduleAttr::get(
        structure.op->getContext(), tiling.lanes, chosen.tiling.vectors,
        tiling.threads, tiling.rows, chosen.parts, abreast, chosen.kept,
        chosen.stashed, cached, tiling.columns, /*evict=*/true,
        /*remerge=*/cached == 0 &&
            groupsPerUnit * chosen.parts <= kMaxRemergedEntries);
    if (findMisfit(structure, grid, chip).empty()) {
      best = grid;
      bestCost = cost;
    }
  }
}

Attribute norm::chooseGrid(const Structure &structure, const Chip &chip,
                           const Estimate &estimate, const Tiling &loop) {
  constexpr int64_t kMaxPoints = int64_t{1} << 40;
  int64_t points = estimate(getOtherDims({}, structure.extents.size()));
  // Where nothing is read twice, there is nothing to hold.
  if (points >= kMaxPoints || structure.getHeldBytes() == 0 ||
      llvm::is_contained(structure.extents, Product(0)))
    return {};

  GridPlanner planner(structure, chip, points);
  Tiling tiling = loop;
  if (!loop.columns) {
    tiling.threads = kLargeBlock;
    tiling.rows = 1;
    planner.consider(tiling, estimate(structure.getRowAxes().groups),
                     /*groupsPerUnit=*/1);
    return planner.getBest();
  }

  ColumnAxes axes = *structure.getColumnAxes();
  int64_t all = estimate(axes.channels) / loop.lanes;
  int64_t vectorBytes = loop.lanes * structure.getLead().getElementBytes();
  for (int64_t threads = std::min(all, kMaxSlabThreads);
       threads == all || threads * vectorBytes >= kMinSlabBytes; --threads) {
    int64_t channels = threads * loop.lanes;
    if (all % threads != 0 || channels % axes.groupWidth != 0 ||
        (threads != all && threads * vectorBytes % kMemoryAtomBytes != 0))
      continue;
    tiling.threads = threads;
    tiling.rows = kLargeBlock / threads;
    planner.consider(tiling, estimate(axes.batch) * (all / threads),
                     channels / axes.groupWidth);
  }
  return planner.getBest();
}
