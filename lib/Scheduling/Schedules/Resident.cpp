//===- Resident.cpp - Schedules that hold groups in registers -------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Schedules/Resident.h"

using namespace mlir;
using namespace mlir::norm;

/// A thread with this many elements leaves an SM too few others to
/// load while it computes.
static constexpr int64_t kHeavyElements = 64;
static constexpr int64_t kHeavySlabElements = 48;
/// Above this many elements, a thread holds half-precision data as it is, and
/// widens it twice. Below, the registers are cheaper than the instructions.
static constexpr int64_t kMaxWidenedElements = 32;
/// What a thread needs beside the data that it holds, at least.
static constexpr int64_t kWorkingRegisters = 48;
/// Without a loop, this many of its channels' registers are never live at once.
static constexpr int64_t kSharedChannelRegisters = 16;

/// Returns true if a block that loops over its work tile beats holding that
/// with `tiling`. That takes enough work tiles to fill the GPU, and a costly
/// set-up.
bool Resident::prefersTwoPasses(const Tiling &tiling) const {
  if (getNumWorkTiles(tiling) < chip.numSMs ||
      !(hasContiguousRuns(analysis, tiling) || gathersParameters()))
    return false;
  // A single pass has no use for what it holds, and masks take registers.
  if (analysis.isSinglePass())
    return tiling.blocks > 1;
  return hasContiguousRuns(analysis, tiling) && tiling.blocks == 1 &&
         tiling.vectorWidth * tiling.vectors >= kHeavyElements;
}

/// Returns true if holding the groups with `tiling` is slower than a grid, if
/// there is one, or else than a split.
bool Resident::isOutdone(const Tiling &tiling, bool hasGrid) const {
  // Large clusters do not spread evenly. A few of them cannot draw the
  // bandwidth of the whole GPU, and a grid holds as much with none idle.
  bool isLarge = tiling.blocks == getMaxClusterBlocks();
  int64_t blocks = getNumWorkTiles(tiling) * tiling.blocks;
  if (isLarge && isWorthSplitting() && tiling.vectors > kComfortableLoads &&
      blocks <= chip.numSMs)
    return true;
  bool isSmall = inputBytes < chip.smallSplitBytes;
  if (tiling.columns && hasGrid && (isLarge || !isSmall))
    return isLarge && inputBytes <= chip.onChipBytes;

  // Heavy blocks overlap each other only after many waves. A large block has a
  // SM to itself, and only pairs of those fill the GPU in one wave.
  bool isWide = tiling.getBlockThreads() > kMediumBlock && tiling.blocks > 2;
  int64_t heavy = tiling.columns ? kHeavySlabElements : kHeavyElements;
  if (tiling.blocks == 1 ||
      (!isWide && tiling.vectorWidth * tiling.vectors < heavy))
    return false;
  if (hasGrid && !isSmall)
    return isLarge && inputBytes <= chip.onChipBytes + chip.retainedBytes;
  // A split of slabs with many groups would take three kernels.
  if (tiling.columns &&
      !cast<SplitScheduleAttr>(createKind<SplitScheduleAttr>(*this)->plan())
           .getRemerge())
    return false;
  bool isUneven = tiling.blocks > 2 && blocks <= 2 * chip.numSMs;
  return isWorthSplitting() && isSmall &&
         (isWide || isUneven || hasCostlyElements());
}

Attribute Resident::unlessOutdone(Attribute schedule) const {
  // Any other schedule would read the input again for each round.
  if (!schedule || analysis.hasSeveralRounds())
    return schedule;
  if (prefersTwoPasses(Tiling::of(schedule)))
    return {};
  Attribute grid =
      suitsGrid() ? createKind<GridScheduleAttr>(*this)->plan() : Attribute();
  return isOutdone(Tiling::of(schedule), static_cast<bool>(grid)) ? grid
                                                                  : schedule;
}

/// Returns how many blocks should share an SM, or 0 to leave that to ptxas,
/// which may spend one block's place on a few registers.
int64_t Resident::getOccupancy(const Tiling &tiling) const {
  int64_t bytes =
      analysis.getInputBytes() * tiling.vectorWidth * tiling.vectors;
  int64_t channels =
      tiling.columns ? analysis.getChannelRegisters(tiling.vectorWidth) : 0;
  int64_t working =
      std::max(kWorkingRegisters, channels - kSharedChannelRegisters);
  int64_t registers = llvm::alignTo(bytes / 4 + working, 8);
  int64_t room = std::max<int64_t>(
      kRegistersPerSM / (registers * tiling.getBlockThreads()), 1);
  // Along rows ptxas does well, until it leaves one block alone.
  if (!tiling.columns && room != 2)
    return 0;
  // A small grid has no use for a place on each SM.
  if (analysis.getExtent(rows.groups).isStatic())
    return std::min(
        room, divideUp(getNumWorkTiles(tiling) * tiling.blocks, chip.numSMs));
  return room;
}

Attribute Resident::addHints(Attribute schedule) const {
  auto tiled = cast<TiledScheduleAttr>(schedule);
  ScheduleParameters parameters = tiled.getParameters();
  llvm::StringMap<ScheduleParameter *> byName;
  for (ScheduleParameter &parameter : parameters)
    byName[parameter.name] = &parameter;
  auto isOn = [&](StringRef name) {
    return byName.contains(name) && byName[name]->as<bool>();
  };
  auto suggest = [&](StringRef name, int64_t value) {
    if (value != 0 && !byName[name]->value)
      byName[name]->value = value;
  };

  Tiling tiling = Tiling::of(schedule);
  double maxBytes =
      analysis.getMaxPoints() * std::max<int64_t>(analysis.getInputBytes(), 1);
  // The rows that are done must not displace those that wait in the cache.
  suggest("evict", isOn("reverse") && maxBytes > chip.usableCacheBytes);
  // ptxas would delay the parameters' loads to save registers. Those decide
  // only in a single wave, or if there is much more to hold.
  suggest("fence",
          isOn("preload") && !tiling.columns &&
              (!analysis.hasLateData() || analysis.rounds.size() > 1) &&
              maxBytes > chip.manyWavesBytes);
  suggest("compact", tiling.vectorWidth * tiling.vectors > kMaxWidenedElements);
  if (isOn("compact") && !isOn("preload"))
    suggest("occupancy", getOccupancy(tiling));
  return tiled.withParameters(parameters);
}
