//===- Persistent.cpp - Choose the schedules whose blocks stay ------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// These run as many blocks as fit on the GPU, and no more, so their sizes
// follow from its registers and shared memory. The constants were measured on
// an H100.
//
//===----------------------------------------------------------------------===//

#include "Transforms/Scheduling/Persistent.h"
#include "NormDialect/Dialect/NormSchedules.h"
#include "Transforms/Scheduling/Sizes.h"

using namespace mlir;
using namespace mlir::norm;
using llvm::divideCeilSigned;

static constexpr int64_t kMaxRegisters = 255;

//===----------------------------------------------------------------------===//
// Sweeps
//===----------------------------------------------------------------------===//

/// The loads of 16 bytes that a thread takes of each input's row. One spends
/// too much on the reduction, and more take the registers of the preload.
static constexpr int64_t kSweepLoads = 2;
static constexpr int64_t kMaxSweepVectors = 8;
/// More blocks have more rows of totals to write, and gain nothing.
static constexpr int64_t kMaxSweepBlocks = 2;
/// What a thread needs beside its vectors.
static constexpr int64_t kSweepRegisters = 36;

/// Returns a team with about `wanted` vectors per thread, and few idle threads.
static Tiling getSweepTiling(int64_t width, int64_t lanes, int64_t wanted) {
  Tiling best;
  for (int64_t vectors : {wanted, wanted + wanted / 2, wanted / 2}) {
    int64_t threads = divideCeilSigned(width, lanes * vectors);
    threads = threads < kWarpSize ? llvm::PowerOf2Ceil(threads)
                                  : llvm::alignTo(threads, kWarpSize);
    threads = std::min(threads, kLargeBlock);
    Tiling tiling = {lanes, divideCeilSigned(width, lanes * threads), threads};
    if (vectors == wanted || tiling.getElements() < best.getElements())
      best = tiling;
  }
  best.rows = std::max<int64_t>(kMediumBlock / best.threads, 1);
  return best;
}

Attribute norm::chooseSweep(const Structure &structure, const Chip &chip,
                            int64_t maxLanes) {
  RowAxes axes = structure.getRowAxes();
  Product row = structure.getExtent(axes.row);
  int64_t width = row.getStatic().value_or(0);
  if (width == 0 || width > kLargeBlock * kMaxSweepVectors * maxLanes)
    return {};
  int64_t lanes = row.getAlignment(maxLanes);
  Tiling tiling = getSweepTiling(
      width, lanes, std::min(kSweepLoads * maxLanes / lanes, kMaxSweepVectors));

  // A thread holds its part of the row, of a parameter and of each total.
  int64_t elements = tiling.lanes * tiling.vectors, sums = 0;
  for (const Totals &totals : structure.totals)
    for (SumOp sum : totals.sums)
      sums += elements * sum.getType().getIntOrFloatBitWidth() / 32;
  int64_t data =
      tiling.vectors * divideCeilSigned(lanes * structure.getInputBytes(), 4);
  int64_t registers = kSweepRegisters + elements + data + sums;
  auto getResidentBlocks = [&](int64_t needed) {
    return needed > kMaxRegisters
               ? 0
               : std::min(kRegistersPerMultiprocessor /
                              tiling.getBlockThreads() / needed,
                          kMaxSweepBlocks);
  };
  bool preload = getResidentBlocks(registers + data) > 0;
  registers += preload ? data : 0;
  int64_t blocks = getResidentBlocks(registers);
  if (blocks == 0 || tiling.vectors > kMaxVectorsPerThread)
    return {};

  int64_t parts = blocks * chip.getMultiprocessors();
  int64_t rows =
      structure.getExtent(axes.groups).getStatic().value_or(INT64_MAX);
  bool compensate = rows > parts * tiling.rows * kMaxSweepSteps &&
                    getResidentBlocks(registers + sums) == blocks;
  Attribute sweep = SweepScheduleAttr::get(
      structure.op->getContext(), lanes, tiling.vectors, tiling.threads,
      tiling.rows, parts, preload, compensate);
  return findMisfit(structure, sweep, chip).empty() ? sweep : Attribute();
}

Attribute norm::chooseForwardSweep(const Structure &structure, const Chip &chip,
                                   const Estimate &estimate, int64_t lanes) {
  constexpr int64_t kFewestVectors = 3, kFewestThreads = 4;
  // A thread holds two rows and its parameters. These are what fits the
  // registers that four small blocks leave it.
  constexpr int64_t kMostBlocks = 4, kMostParameters = 2;
  constexpr int64_t kMostVectors = 6, kMostElements = 40;

  RowAxes axes = structure.getRowAxes();
  int64_t width = structure.getExtent(axes.row).getStatic().value_or(0);
  int64_t parameters =
      llvm::count_if(structure.inputs, [&](const Access &input) {
        return !structure.isFullSize(input) &&
               input.getStride(axes.row) == Product(1);
      });
  if (parameters == 0 || parameters > kMostParameters || width % lanes != 0)
    return {};

  // Of the teams with the fewest idle lanes, the widest. In a single round
  // there would be nothing to overlap.
  int64_t places = kMostBlocks * chip.getMultiprocessors();
  auto getUnits = [&](const Tiling &tiling) {
    return divideCeilSigned(estimate(axes.groups), tiling.rows);
  };
  std::optional<Tiling> best;
  for (int64_t threads = kWarpSize; threads >= kFewestThreads; threads /= 2) {
    Tiling tiling = {lanes, divideCeilSigned(width, lanes * threads), threads,
                     kSmallBlock / threads};
    // The narrowest team's accesses are scattered, unless they are few.
    int64_t most = threads == kFewestThreads ? kFewestVectors : kMostVectors;
    if (tiling.vectors >= kFewestVectors && tiling.vectors <= most &&
        lanes * tiling.vectors <= kMostElements && getUnits(tiling) > places &&
        (!best || tiling.vectors * threads < best->vectors * best->threads))
      best = tiling;
  }
  if (!best)
    return {};

  // The last round should be nearly full too.
  int64_t rounds = divideCeilSigned(getUnits(*best), places);
  int64_t parts = llvm::alignTo(divideCeilSigned(getUnits(*best), rounds),
                                chip.getMultiprocessors());
  Attribute sweep = SweepScheduleAttr::get(
      structure.op->getContext(), lanes, best->vectors, best->threads,
      best->rows, parts, /*preload=*/true, /*compensate=*/false);
  return findMisfit(structure, sweep, chip).empty() ? sweep : Attribute();
}

//===----------------------------------------------------------------------===//
// Grids
//===----------------------------------------------------------------------===//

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
    if (all % threads != 0 || channels % axes.groupWidth != 0)
      continue;
    tiling.threads = threads;
    tiling.rows = kLargeBlock / threads;
    planner.consider(tiling, estimate(axes.batch) * (all / threads),
                     channels / axes.groupWidth);
  }
  return planner.getBest();
}
