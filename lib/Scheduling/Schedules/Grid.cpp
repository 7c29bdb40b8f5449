//===- Grid.cpp - Planning #norm.grid -------------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A grid runs as many blocks as fit on the GPU, and no more, so its sizes
// follow from the registers and the shared memory.
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Schedule.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::norm;

using llvm::divideCeilSigned;
using llvm::formatv;

/// The loads of 16 bytes in one step, and in one of a long run through memory.
static constexpr int64_t kGridLoads = 4;
static constexpr int64_t kStreamingLoads = 6;
/// Of a large block's 128 registers per thread, these can hold tiles and the
/// values of the thread's channels. More tiles than the second would spill.
static constexpr int64_t kGridRegisters = 112;
static constexpr int64_t kMaxDataRegisters = 48;

/// This share of the SMs can draw all the bandwidth.
static constexpr double kSaturatingShare = 0.9;
/// A slab is at least this wide, unless it has all the channels.
static constexpr int64_t kMinSlabBytes = 256;
/// The memory moves this much at a time, so slabs must not share such a piece.
static constexpr int64_t kMemoryAtomBytes = 64;
/// Wider slabs have so many groups that merging them shows.
static constexpr int64_t kMaxSlabThreads = 128;

static int64_t getStaticSharedBytes(const ReductionAnalysis &analysis,
                                    const Tiling &tiling) {
  if (tiling.columns)
    return getColumnSharedBytes(analysis, tiling);
  // A partial result and a count for each warp, in f64 at most.
  return tiling.getBlockThreads() / kWarpSize *
             (analysis.getNumPartialValues() + 1) * sizeof(double) +
         kVectorBytes;
}

static int64_t getSharedBytesPerTile(const ReductionAnalysis &analysis,
                                     const Tiling &tiling) {
  return analysis.getLiveBytes() * tiling.vectorWidth * tiling.vectors *
         tiling.getBlockThreads();
}

/// Returns how many tiles' live values fit into a block's shared memory.
static int64_t getMaxTilesInShared(const ReductionAnalysis &analysis,
                                   const Tiling &tiling, const Chip &chip) {
  int64_t room = chip.sharedBytes - getStaticSharedBytes(analysis, tiling);
  int64_t bytes = getSharedBytesPerTile(analysis, tiling);
  return bytes > 0 && room > 0 ? room / bytes : 0;
}

namespace {
/// Compares the ways to deal an op's work tiles out to the SMs, by the
/// bytes that each would move in its time.
class GridPlanner {
public:
  GridPlanner(const ReductionAnalysis &analysis, const Chip &chip,
              int64_t points)
      : analysis(analysis), chip(chip), points(points),
        liveBytes(analysis.getLiveBytes()),
        hasStaticGroups(analysis.getGroupSize().isStatic()) {}

  /// Considers `workTiles` work tiles with the vector width and the threads of
  /// `tiling`.
  void consider(Tiling tiling, int64_t workTiles, int64_t groupsPerWorkTile);

  Attribute getBest() const { return best; }

private:
  struct Plan {
    Tiling tiling;
    int64_t abreast, numSplits, inRegisters, inShared;
    /// The bytes of a round that are read twice, and those of one step.
    int64_t overflow, stepBytes;
  };

  int64_t getDataRegisters(const Tiling &tiling) const;
  Plan plan(Tiling tiling, int64_t loads, int64_t abreast) const;
  double getCost(const Plan &plan, int64_t workTiles) const;

  const ReductionAnalysis &analysis;
  const Chip &chip;
  int64_t points, liveBytes;
  bool hasStaticGroups;
  Attribute best;
  double bestCost = 0;
};

struct Grid final : ScheduleKind {
  using ScheduleKind::ScheduleKind;
  Attribute plan(StringRef) const override;
  Attribute propose() const override {
    return isWorthSplitting() && suitsGrid() ? plan({}) : Attribute();
  }
  std::string findMisfit(Attribute schedule) const override;
  bool canCarry(Attribute schedule, const ParamReduction &sums) const override {
    return cast<GridScheduleAttr>(schedule).getCached() == 0 &&
           ScheduleKind::canCarry(schedule, sums);
  }
  bool suitsTwiceTheSize(Attribute) const override {
    return inputBytes > chip.onChipBytes + chip.retainedBytes;
  }
  Attribute refit(Attribute schedule) const override;
  Attribute getFallback(Attribute schedule) const override;
};
} // namespace

int64_t GridPlanner::getDataRegisters(const Tiling &tiling) const {
  return std::clamp<int64_t>(
      kGridRegisters - analysis.getChannelRegisters(tiling.vectorWidth), 0,
      kMaxDataRegisters);
}

GridPlanner::Plan GridPlanner::plan(Tiling tiling, int64_t loads,
                                    int64_t abreast) const {
  int64_t vectorBytes =
      std::max(tiling.vectorWidth * liveBytes, kVectorBytes / 2);
  tiling.vectors = std::max<int64_t>(loads * kVectorBytes / vectorBytes, 1);
  int64_t tiles = getStepsPerWorkTile(analysis, tiling);
  int64_t steps = divideCeilSigned(tiles, chip.numSMs / abreast);
  // No split takes more steps with fewer splits than this.
  int64_t numSplits = divideCeilSigned(tiles, steps);

  int64_t inRegisters =
      std::min(getDataRegisters(tiling) * 4 / (tiling.vectors * vectorBytes),
               tiles / numSplits);
  int64_t inShared = std::min(getMaxTilesInShared(analysis, tiling, chip),
                              steps - inRegisters);
  int64_t stepBytes = abreast * numSplits * tiling.getElements() * liveBytes;
  return {tiling,      abreast,  numSplits,
          inRegisters, inShared, (steps - inRegisters - inShared) * stepBytes,
          stepBytes};
}

double GridPlanner::getCost(const Plan &plan, int64_t workTiles) const {
  double pointBytes = 0;
  for (const Access *access : analysis.getFullSizeOperands())
    pointBytes += access->getElementBytes();
  double steps = plan.inRegisters + plan.inShared +
                 static_cast<double>(plan.overflow) / plan.stepBytes;
  double bytes = steps * plan.stepBytes * pointBytes / liveBytes +
                 std::max<int64_t>(plan.overflow - chip.retainedBytes, 0);
  double share =
      static_cast<double>(plan.abreast * plan.numSplits) / chip.numSMs;
  int64_t rounds = divideCeilSigned(workTiles, plan.abreast);
  return rounds *
         (bytes * std::max(kSaturatingShare / share, 1.0) + chip.barrierBytes);
}

void GridPlanner::consider(Tiling tiling, int64_t workTiles,
                           int64_t groupsPerWorkTile) {
  if (getStepsPerWorkTile(analysis, tiling) == 0)
    return;
  int64_t workTileBytes = points / workTiles * liveBytes;
  for (int64_t abreast : llvm::reverse(
           llvm::seq_inclusive<int64_t>(1, std::min(workTiles, chip.numSMs)))) {
    // Many small groups would spend their time at the barriers.
    if (workTiles > 2 * abreast &&
        workTileBytes * abreast < chip.barrierBytes / 3)
      break;
    Plan chosen = plan(tiling, kGridLoads, abreast);
    double cost = getCost(chosen, workTiles);
    if (best && cost >= bestCost)
      continue;
    int64_t inL2 = 0;
    // A dynamic size may have more tiles than were planned for.
    if (!hasStaticGroups)
      chosen.inShared = getMaxTilesInShared(analysis, chosen.tiling, chip);
    if (workTiles == abreast && analysis.paramReductions.empty() &&
        hasStaticGroups &&
        chosen.overflow > chip.retainedBytes + chip.sequelBytes) {
      chosen = plan(tiling, kStreamingLoads, abreast);
      inL2 = divideCeilSigned(chip.retainedBytes, chosen.stepBytes);
    }
    Attribute grid = GridScheduleAttr::get(
        analysis.op->getContext(), tiling.vectorWidth, chosen.tiling.vectors,
        tiling.threads, tiling.rows, chosen.numSplits, abreast,
        chosen.inRegisters, chosen.inShared, inL2, tiling.columns,
        /*evict=*/true,
        /*remerge=*/inL2 == 0 &&
            groupsPerWorkTile * chosen.numSplits <= kMaxRemergedEntries);
    if (findMisfit(analysis, grid, chip).empty()) {
      best = grid;
      bestCost = cost;
    }
  }
}

Attribute Grid::plan(StringRef) const {
  constexpr int64_t kMaxPoints = int64_t{1} << 40;
  int64_t points = estimate(getOtherDims({}, analysis.extents.size()));
  // Where nothing is read twice, there is nothing to hold.
  if (points >= kMaxPoints || analysis.getLiveBytes() == 0 ||
      llvm::is_contained(analysis.extents, SymbolicSize(0)))
    return {};

  GridPlanner planner(analysis, chip, points);
  Tiling loop = getLoopTiling(), tiling = loop;
  if (!loop.columns) {
    tiling.threads = kLargeBlock;
    tiling.rows = 1;
    planner.consider(tiling, estimate(rows.groups),
                     /*groupsPerWorkTile=*/1);
    return planner.getBest();
  }

  int64_t all = estimate(columns->channels) / loop.vectorWidth;
  int64_t vectorBytes = loop.vectorWidth * analysis.getLead().getElementBytes();
  for (int64_t threads = std::min(all, kMaxSlabThreads);
       threads == all || threads * vectorBytes >= kMinSlabBytes; --threads) {
    int64_t channels = threads * loop.vectorWidth;
    if (all % threads != 0 || channels % columns->groupWidth != 0 ||
        (threads != all && threads * vectorBytes % kMemoryAtomBytes != 0))
      continue;
    tiling.threads = threads;
    tiling.rows = kLargeBlock / threads;
    planner.consider(tiling, estimate(columns->batch) * (all / threads),
                     channels / columns->groupWidth);
  }
  return planner.getBest();
}

std::string Grid::findMisfit(Attribute schedule) const {
  auto grid = cast<GridScheduleAttr>(schedule);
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

/// Fills the shared memory.
Attribute Grid::refit(Attribute schedule) const {
  auto grid =
      cast_or_null<GridScheduleAttr>(ifFits(with(schedule, {{"stashed", 0}})));
  if (!grid)
    return {};
  Tiling tiling = Tiling::of(grid);
  int64_t steps =
      divideUp(getStepsPerWorkTile(analysis, tiling), grid.getParts());
  int64_t room = getMaxTilesInShared(analysis, tiling, chip);
  return ifFits(
      with(grid, {{"stashed", std::min(room, steps - grid.getKept())}}));
}

/// A split takes all the work tiles at once, in lighter blocks.
Attribute Grid::getFallback(Attribute schedule) const {
  constexpr int64_t kBlocksPerSplit = 4;
  Tiling light = Tiling::of(schedule).getLight();
  int64_t parts = cast<GridScheduleAttr>(schedule).getParts() * kBlocksPerSplit;
  return SplitScheduleAttr::get(context, light.vectorWidth, light.vectors,
                                light.threads, light.rows,
                                std::min(parts, kMaxSplits), light.columns,
                                /*evict=*/false, /*remerge=*/false);
}

template <>
ScheduleKindPtr norm::createKind<GridScheduleAttr>(const Planner &planner) {
  return std::make_unique<Grid>(planner);
}
