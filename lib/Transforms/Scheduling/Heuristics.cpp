//===- Heuristics.cpp - Chooses schedules from shapes ---------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The aims, in order: read the input once, with 16-byte accesses; give every
// multiprocessor work; and keep blocks small enough that several share one, so
// that one block's reduction overlaps another's loads. The constants were
// measured on an H100.
//
//===----------------------------------------------------------------------===//

#include "Transforms/Scheduling/Heuristics.h"
#include "NormDialect/Dialect/NormSchedules.h"
#include "Transforms/Scheduling/Chooser.h"
#include "Transforms/Scheduling/Persistent.h"
#include "Transforms/Scheduling/Sizes.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::norm;

/// A large block has fewer registers per thread, and so holds fewer loads.
static constexpr int64_t kMaxLoadsInLargeBlock = 13;

/// Medium blocks per multiprocessor that saturate the memory in a loop.
static constexpr int64_t kBlocksPerMultiprocessor = 4;
/// A block that would loop no more often than this saves the launches of a
/// split.
static constexpr int64_t kMaxUnsplitSteps = 4;
/// Up to this size a second walk finds its input in the cache, if the results
/// do not displace it.
static constexpr int64_t kCacheBytes = int64_t{48} << 20;

/// Up to this size, a cluster that walks a unit twice beats a split.
static constexpr double kMaxClusterUnitBytes = 2 << 20;
/// The masks of more elements per step take the registers of another block.
static constexpr int64_t kMaskedElements = 16;

/// A block that reads more than this alone takes longer than a launch does.
static constexpr double kMaxPartBytes = 64 << 10;
/// A thread with this many elements leaves a multiprocessor too few others to
/// load while it computes.
static constexpr int64_t kHeavyElements = 64;
static constexpr int64_t kHeavySlabElements = 48;

/// A smaller input has too few runs along a window to fill the GPU, unless they
/// are short.
static constexpr int64_t kMinLongRunBytes = int64_t{2} << 20;

/// From this size on, holding the input on the chip pays for a grid's barriers.
static constexpr int64_t kMinGridBytes = int64_t{13} << 20;
/// Below this size, merging the parts takes much of a split's time, and reading
/// the input again takes little.
static constexpr int64_t kSmallSplitBytes = int64_t{20} << 20;

/// If a sweep's blocks hold just one row, and take fewer steps than this, then
/// writing their totals costs more than a second pass.
static constexpr int64_t kFewestSweepSteps = 6;

Chooser::Chooser(const Structure &structure, const Chip &chip,
                 const Estimate &estimate)
    : structure(structure), chip(chip), estimate(estimate),
      context(structure.op->getContext()), rows(structure.getRowAxes()),
      columns(structure.getColumnAxes()), pointBytes(estimate.getPointBytes()),
      inputBytes(estimate.getInputBytes()) {
  // Bytes are taken 8 at a time, since 16 lanes of floats are too many.
  widestLanes =
      kVectorBytes / std::max<int64_t>(structure.getNarrowestBytes(), 2);
}

/// Returns true if each element takes a function such as `exp`.
bool Chooser::hasCostlyElements() const {
  return llvm::any_of(*GenericOp(structure.op).getBody(), [&](Operation &op) {
    return isa_and_present<math::MathDialect>(op.getDialect()) &&
           structure.variation[op.getResult(0)].anyCommon(structure.reduced);
  });
}

int64_t Chooser::getNumFullSizeInputs() const {
  return llvm::count_if(structure.inputs, [&](const Access &input) {
    return structure.isFullSize(input);
  });
}

/// Returns true if a kernel of the same function has just written an input.
bool Chooser::readsFreshInput() const {
  return llvm::any_of(structure.inputs, [&](const Access &input) {
    return structure.isFullSize(input) && input.root &&
           input.root.getDefiningOp<GenericOp>();
  });
}

Attribute Chooser::ifFits(Attribute schedule) const {
  return findMisfit(structure, schedule, chip).empty() ? schedule : Attribute();
}

/// Returns how many vectors take the registers of `loads` loads of 16 bytes.
int64_t Chooser::getMaxVectors(int64_t lanes, int64_t loads) const {
  // Each vector also needs a mask and an address, however narrow it is.
  int64_t vectorBytes = std::max(lanes * pointBytes, kVectorBytes / 2);
  return std::clamp<int64_t>(loads * kVectorBytes / vectorBytes, 1,
                             kMaxVectorsPerThread);
}

int64_t Chooser::getMaxVectorsInBlock(int64_t lanes, int64_t threads) const {
  return getMaxVectors(lanes, threads > kMediumBlock ? kMaxLoadsInLargeBlock
                                                     : kMaxLoads);
}

/// Larger clusters leave multiprocessors idle, and a partition of a GPU may not
/// have room for one.
int64_t Chooser::getMaxClusterBlocks() const {
  return std::min(chip.getMaxClusterBlocks(), kPortableClusterBlocks);
}

//===----------------------------------------------------------------------===//
// Two walks, or none
//===----------------------------------------------------------------------===//

Tiling Chooser::getLoopTiling() const {
  if (prefersColumns()) {
    // A narrow slab has fewer partial results to merge, and on a small input
    // that counts for more than long stretches of memory.
    Tiling tiling = getColumnTiling((inputBytes < kSmallSplitBytes ? 1 : 2) *
                                        kGoodStretchBytes,
                                    kMediumBlock);
    // Gathered parameters take the registers of the other vectors.
    if (structure.isSinglePass() && gathersParameters())
      tiling.vectors = std::min(tiling.vectors, kLatencyVectors);
    // Pixels often come in powers of two, and whole tiles need no masks.
    int64_t rounded = roundUpToPowerOf2(tiling.rows);
    if (rounded * tiling.threads <= kMediumBlock + kSmallBlock)
      tiling.rows = rounded;
    if (getColumnSharedBytes(structure, tiling) <= kMaxStaticSharedBytes)
      return tiling;
  }
  Tiling tiling =
      getRowTiling(std::min(getRowThreads(/*blocks=*/1), kMediumBlock));
  // Narrow accesses need more loads for the same traffic.
  if (tiling.lanes * 2 < widestLanes)
    tiling.vectors =
        std::min(divideUp(getRowVectors(), tiling.threads), kMaxLoads);
  if (hasStretches(structure, tiling) ||
      (mayTurnOutRagged() && getNumFullSizeInputs() > 1))
    tiling.vectors = std::min(tiling.vectors, kMaskedElements / tiling.lanes);
  return tiling;
}

/// Returns true if the op walks the planes of images, for which there is no
/// grid, and a cluster for each unit fills the GPU.
bool Chooser::isBetterInClusters(const Tiling &tiling) const {
  int64_t units = getUnits(tiling);
  bool hasSmallPlanes =
      tiling.columns && columns->batch.empty() && columns->groupWidth > 1 &&
      units >= chip.getMultiprocessors() && !structure.isSinglePass();
  bool hasPlanes = hasSmallPlanes || hasStretches(structure, tiling);
  return hasPlanes && inputBytes <= kMaxClusterUnitBytes * units &&
         2 * units * getMaxClusterBlocks() >= 3 * chip.getMultiprocessors();
}

int64_t Chooser::getParts(const Tiling &tiling) const {
  // A collective with one part needs no merge kernel.
  if (isCollective() && getTiles(tiling) <= kMaxUnsplitSteps)
    return 1;
  int64_t blocks = chip.getMultiprocessors() * kBlocksPerMultiprocessor;
  int64_t most =
      std::clamp<int64_t>(blocks / getUnits(tiling), 1, getTiles(tiling));
  // No part takes more steps with fewer parts than this.
  return divideUp(getTiles(tiling), divideUp(getTiles(tiling), most));
}

Attribute Chooser::stream(Tiling tiling) const {
  // A cluster finishes a long row before the cache forgets its start.
  bool isMasked = hasStretches(structure, tiling);
  int64_t steps = tiling.columns ? kMaxUnsplitSteps / 2
                                 : kMaxUnsplitSteps + (isMasked ? 1 : 0);
  int64_t blocks = 1;
  if (tiling.columns ? getParts(tiling) > 1 && isBetterInClusters(tiling)
                     : tiling.rows == 1 && tiling.threads >= kWarpSize)
    blocks = std::min(roundUpToPowerOf2(divideUp(getTiles(tiling), steps)),
                      getMaxClusterBlocks());
  // Masked steps are short, so where the cluster cannot grow, its blocks do.
  if (isMasked && getTiles(tiling) > 2 * kMaxUnsplitSteps * blocks)
    tiling.threads *= 2;
  return StreamScheduleAttr::get(
      context, tiling.lanes, tiling.vectors, tiling.threads, tiling.rows,
      blocks, tiling.columns, /*evict=*/inputBytes > kCacheBytes);
}

Attribute Chooser::split(const Tiling &tiling) const {
  bool evict = 2 * inputBytes > kCacheBytes && inputBytes <= kCacheBytes;
  auto get = [&](bool remerge) {
    return SplitScheduleAttr::get(context, tiling.lanes, tiling.vectors,
                                  tiling.threads, tiling.rows, getParts(tiling),
                                  tiling.columns, evict, remerge);
  };
  int64_t groups = tiling.columns
                       ? tiling.threads * tiling.lanes / columns->groupWidth
                       : tiling.rows;
  bool remerge = inputBytes <= kCacheBytes &&
                 groups * getParts(tiling) <= kMaxRemergedEntries;
  return get(remerge && ifFits(get(true)));
}

/// Returns a split of two kernels rather than three, by narrowing the slabs
/// until each block can merge their parts; or null if the blocks would be few.
Attribute Chooser::splitInTwo() const {
  for (int64_t stretch : {kGoodStretchBytes, kMinStretchBytes}) {
    Tiling tiling = getColumnTiling(stretch, kMediumBlock);
    tiling.vectors = std::max(tiling.vectors,
                              getMaxVectors(tiling.lanes, kComfortableLoads));
    int64_t groups = tiling.threads * tiling.lanes / columns->groupWidth;
    int64_t parts = std::min(getParts(tiling), kMaxRemergedEntries / groups);
    // A single pass has no kernel to save.
    int64_t blocks = parts * getUnits(tiling);
    if (inputBytes > kMaxPartBytes * blocks ||
        (structure.isSinglePass() && blocks < chip.getMultiprocessors()))
      continue;
    if (Attribute split = ifFits(SplitScheduleAttr::get(
            context, tiling.lanes, tiling.vectors, tiling.threads, tiling.rows,
            parts, /*columns=*/true, /*evict=*/false, /*remerge=*/true)))
      return split;
  }
  return {};
}

Attribute Chooser::sweep() const {
  return chooseSweep(structure, chip, estimate, getRowLanes());
}

Attribute Chooser::sweepIfBest() const {
  auto swept = cast_or_null<SweepScheduleAttr>(
      structure.totals.empty() ? Attribute() : sweep());
  auto isCarried = [&](const Totals &totals) {
    return canCarry(structure, swept, totals);
  };
  if (!swept || llvm::none_of(structure.totals, isCarried))
    return {};
  // The cases of a dynamic size must agree on who takes the totals.
  int64_t count =
      structure.getExtent(rows.groups).getStatic().value_or(INT64_MAX);
  bool isShort = count < kFewestSweepSteps * swept.getParts();
  return isShort && swept.getRows() == 1 && !swept.getPreload() ? Attribute()
                                                                : swept;
}

Attribute Chooser::gridIfUseful(const Tiling &loop) const {
  if (inputBytes < kMinGridBytes || structure.isSinglePass())
    return {};
  // Narrow accesses need more loads in flight than a grid's few blocks have,
  // and masks on every vector more registers.
  if (loop.lanes * 2 < widestLanes || hasStretches(structure, loop) ||
      (!loop.columns && mayTurnOutRagged()))
    return {};
  return chooseGrid(structure, chip, estimate, loop);
}

Attribute Chooser::pointwise() const {
  Tiling tiling;
  if (!structure.windowDims.empty() &&
      columns->pixels == structure.windowDims) {
    // Each vector of a thread's run spreads the cost of the halo further.
    // Narrow accesses need more threads and more loads for the same traffic.
    bool isNarrow = getColumnLanes() * 2 < widestLanes;
    // Where instructions are the bound, small blocks even out.
    int64_t threads = 2 * kWarpSize;
    if (isNarrow)
      threads = 3 * (structure.getLead().getElementBytes() > 2 ? kSmallBlock
                                                               : kWarpSize);
    tiling = getColumnTiling(threads * kVectorBytes, threads);
    int64_t run = kComfortableLoads + (isNarrow ? kVectors : 0);
    if (isNarrow && inputBytes < kMinLongRunBytes)
      run = kVectors;
    tiling.vectors = std::min(estimate(columns->pixels), run);
  } else if (structure.hasShortPlanes() && prefersColumns()) {
    // Each lane gathers its own parameters, which several samples then share.
    tiling = getColumnTiling(kSmallBlock * kVectorBytes, kSmallBlock);
  } else if (!structure.windowDims.empty() ||
             (structure.hasParameterAlong(columns->channels) &&
              prefersColumns())) {
    tiling = getColumnTiling(kWarpSize * kVectorBytes, kSmallBlock);
    if (tiling.lanes == widestLanes)
      tiling.vectors = std::min(tiling.vectors, kLatencyVectors);
  } else {
    tiling = getRowTiling(std::min(getRowThreads(/*blocks=*/1), kSmallBlock));
  }
  return PointwiseScheduleAttr::get(context, tiling.lanes, tiling.vectors,
                                    tiling.threads, tiling.rows,
                                    tiling.columns);
}

//===----------------------------------------------------------------------===//
// The choice
//===----------------------------------------------------------------------===//

/// Returns true if a block that loops over its unit beats holding that with
/// `tiling`. That takes enough units to fill the GPU, and a costly set-up.
bool Chooser::isBetterWalked(const Tiling &tiling) const {
  if (getUnits(tiling) < chip.getMultiprocessors() ||
      !(hasStretches(structure, tiling) || gathersParameters()))
    return false;
  // A single pass has no use for what it holds, and masks take registers.
  if (structure.isSinglePass())
    return tiling.blocks > 1;
  return hasStretches(structure, tiling) && tiling.blocks == 1 &&
         tiling.lanes * tiling.vectors >= kHeavyElements;
}

/// Returns true if holding the groups with `tiling` is slower than a grid, if
/// there is one, or else than a split.
bool Chooser::isOutdone(const Tiling &tiling, bool hasGrid,
                        bool isWorthSplitting) const {
  // Large clusters do not spread evenly. A few of them cannot draw the
  // bandwidth of the whole GPU, and a grid holds as much with none idle.
  bool isLarge = tiling.blocks == getMaxClusterBlocks();
  int64_t blocks = getUnits(tiling) * tiling.blocks;
  if (isLarge && isWorthSplitting && tiling.vectors > kComfortableLoads &&
      blocks <= chip.getMultiprocessors())
    return true;
  bool isSmall = inputBytes < kSmallSplitBytes;
  if (tiling.columns && hasGrid && (isLarge || !isSmall))
    return isLarge && inputBytes <= kOnChipBytes;

  // Heavy blocks overlap each other only after many waves. A large block has a
  // multiprocessor to itself, and only pairs of those fill the GPU in one wave.
  bool isWide = tiling.getBlockThreads() > kMediumBlock && tiling.blocks > 2;
  int64_t heavy = tiling.columns ? kHeavySlabElements : kHeavyElements;
  if (tiling.blocks == 1 || (!isWide && tiling.lanes * tiling.vectors < heavy))
    return false;
  if (hasGrid && !isSmall)
    return isLarge && inputBytes <= kMaxHeldBytes;
  // A split of slabs with many groups would take three kernels.
  if (tiling.columns &&
      !cast<SplitScheduleAttr>(split(getLoopTiling())).getRemerge())
    return false;
  bool isUneven = tiling.blocks > 2 && blocks <= 2 * chip.getMultiprocessors();
  return isWorthSplitting && isSmall &&
         (isWide || isUneven || hasCostlyElements());
}

Attribute Chooser::choose() const {
  if (structure.statistics.empty())
    return pointwise();

  Tiling loop = getLoopTiling();
  if (isCollective())
    return split(loop);
  if (Attribute swept = loop.columns ? Attribute() : sweepIfBest())
    return swept;

  bool isWorthSplitting =
      getParts(loop) > 1 && getTiles(loop) > kMaxUnsplitSteps;
  Attribute resident = loop.columns ? chooseSlab() : chooseRow();
  if (resident && isBetterWalked(Tiling::of(resident)))
    resident = {};
  Attribute cooperative = gridIfUseful(loop);
  if (resident && !isOutdone(Tiling::of(resident),
                             static_cast<bool>(cooperative), isWorthSplitting))
    return resident;
  if (!resident && !isWorthSplitting)
    return stream(loop);
  if (cooperative)
    return cooperative;
  if (isBetterInClusters(loop))
    return stream(loop);

  auto inParts = cast<SplitScheduleAttr>(split(loop));
  if (loop.columns && !inParts.getRemerge() && 2 * inputBytes <= kFewWavesBytes)
    if (Attribute inTwo = splitInTwo())
      return inTwo;
  return inParts;
}

Attribute Chooser::choose(StringRef name) const {
  if (name == "subwarp")
    return holdRowsInTeam(1, kWarpSize / 2, /*blocks=*/1);
  if (name == "warp")
    return holdRows(kWarpSize, /*blocks=*/1);
  if (name == "block")
    return holdRowsInTeam(2 * kWarpSize, kLargeBlock, /*blocks=*/1);
  if (name == "cluster")
    return holdRowsInTeam(kWarpSize, kLargeBlock,
                          std::max<int64_t>(getRowBlocks(), 2));
  if (name == "slab")
    return chooseSlab();
  if (name == "sweep")
    return sweep();
  if (name == "grid")
    return chooseGrid(structure, chip, estimate, getLoopTiling());
  return ifFits(name == "split" ? split(getLoopTiling())
                                : stream(getLoopTiling()));
}

Attribute norm::chooseSchedule(const Structure &structure, const Chip &chip,
                               const Estimate &estimate) {
  return Chooser(structure, chip, estimate).choose();
}

Attribute norm::chooseSchedule(const Structure &structure, const Chip &chip,
                               StringRef name) {
  return Chooser(structure, chip, Estimate(structure)).choose(name);
}
