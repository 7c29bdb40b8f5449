//===- Heuristics.cpp - Chooses schedules from shapes ---------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The aims, in order: read the input once, with 16-byte accesses; give every
// SM work; and keep blocks small enough that several share one, so
// that one block's reduction overlaps another's loads. The constants were
// measured on an H100.
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Heuristics.h"
#include "NormDialect/Dialect/NormSchedules.h"
#include "Scheduling/Chooser.h"
#include "Scheduling/Persistent.h"
#include "Scheduling/Sizes.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::norm;

/// A large block has fewer registers per thread, and so holds fewer loads.
static constexpr int64_t kMaxLoadsInLargeBlock = 13;

/// Medium blocks per SM that saturate the memory in a loop.
static constexpr int64_t kBlocksPerSM = 4;
/// A block that would loop no more often than this saves the launches of a
/// split.
static constexpr int64_t kMaxUnsplitSteps = 4;
/// Up to this size a second pass finds its input in the cache, if the results
/// do not displace it.
static constexpr int64_t kCacheBytes = int64_t{48} << 20;

/// Up to this size, a cluster that walks a work tile twice beats a split.
static constexpr double kMaxClusterWorkTileBytes = 2 << 20;
/// The masks of more elements per step take the registers of another block.
static constexpr int64_t kMaskedElements = 16;

/// A block that reads more than this alone takes longer than a launch does.
static constexpr double kMaxSplitBytes = 64 << 10;
/// A thread with this many elements leaves an SM too few others to
/// load while it computes.
static constexpr int64_t kHeavyElements = 64;
static constexpr int64_t kHeavySlabElements = 48;

/// A smaller input has too few runs along a window to fill the GPU, unless they
/// are short.
static constexpr int64_t kMinLongRunBytes = int64_t{2} << 20;

/// From this size on, holding the input on the chip pays for a grid's barriers.
static constexpr int64_t kMinGridBytes = int64_t{13} << 20;
/// Below this size, merging the splits takes much of a split's time, and
/// reading the input again takes little.
static constexpr int64_t kSmallSplitBytes = int64_t{20} << 20;

/// If a sweep's blocks hold just one row, and take fewer steps than this, then
/// writing their parameter gradients costs more than a second pass.
static constexpr int64_t kFewestSweepSteps = 6;

Chooser::Chooser(const ReductionAnalysis &analysis, const Chip &chip,
                 const Estimate &estimate)
    : analysis(analysis), chip(chip), estimate(estimate),
      context(analysis.op->getContext()), rows(analysis.getRowAxes()),
      columns(analysis.getColumnAxes()), pointBytes(estimate.getPointBytes()),
      inputBytes(estimate.getInputBytes()) {
  // Bytes are taken 8 at a time, since 16 elements of floats are too many.
  maxVectorWidth =
      kVectorBytes / std::max<int64_t>(analysis.getNarrowestBytes(), 2);
}

/// Returns true if each element takes a function such as `exp`.
bool Chooser::hasCostlyElements() const {
  return llvm::any_of(*GenericOp(analysis.op).getBody(), [&](Operation &op) {
    return isa_and_present<math::MathDialect>(op.getDialect()) &&
           analysis.variation[op.getResult(0)].anyCommon(analysis.reduced);
  });
}

int64_t Chooser::getNumFullSizeInputs() const {
  return llvm::count_if(analysis.inputs, [&](const Access &input) {
    return analysis.isFullSize(input);
  });
}

/// Returns true if a kernel of the same function has just written an input.
bool Chooser::readsFreshInput() const {
  return llvm::any_of(analysis.inputs, [&](const Access &input) {
    return analysis.isFullSize(input) && input.root &&
           input.root.getDefiningOp<GenericOp>();
  });
}

Attribute Chooser::ifFits(Attribute schedule) const {
  return findMisfit(analysis, schedule, chip).empty() ? schedule : Attribute();
}

/// Returns how many vectors take the registers of `loads` loads of 16 bytes.
int64_t Chooser::getMaxVectors(int64_t vectorWidth, int64_t loads) const {
  // Each vector also needs a mask and an address, however narrow it is.
  int64_t vectorBytes = std::max(vectorWidth * pointBytes, kVectorBytes / 2);
  return std::clamp<int64_t>(loads * kVectorBytes / vectorBytes, 1,
                             kMaxVectorsPerThread);
}

int64_t Chooser::getMaxVectorsInBlock(int64_t vectorWidth,
                                      int64_t threads) const {
  return getMaxVectors(
      vectorWidth, threads > kMediumBlock ? kMaxLoadsInLargeBlock : kMaxLoads);
}

/// Larger clusters leave SMs idle, and a partition of a GPU may not
/// have room for one.
int64_t Chooser::getMaxClusterBlocks() const {
  return std::min(chip.getMaxClusterBlocks(), kPortableClusterBlocks);
}

//===----------------------------------------------------------------------===//
// Two passes, or none
//===----------------------------------------------------------------------===//

Tiling Chooser::getLoopTiling() const {
  if (prefersColumns()) {
    // A narrow slab has fewer partial results to merge, and on a small input
    // that counts for more than long contiguous runs.
    Tiling tiling = getColumnTiling(
        (inputBytes < kSmallSplitBytes ? 1 : 2) * kGoodRunBytes, kMediumBlock);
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

/// Returns true if the op walks the planes of images, for which there is no
/// grid, and a cluster for each work tile fills the GPU.
bool Chooser::isBetterInClusters(const Tiling &tiling) const {
  int64_t workTiles = getNumWorkTiles(tiling);
  bool hasSmallPlanes =
      tiling.columns && columns->batch.empty() && columns->groupWidth > 1 &&
      workTiles >= chip.getNumSMs() && !analysis.isSinglePass();
  bool hasPlanes = hasSmallPlanes || hasContiguousRuns(analysis, tiling);
  return hasPlanes && inputBytes <= kMaxClusterWorkTileBytes * workTiles &&
         2 * workTiles * getMaxClusterBlocks() >= 3 * chip.getNumSMs();
}

int64_t Chooser::getNumSplits(const Tiling &tiling) const {
  // A collective with one split needs no merge kernel.
  if (isCollective() && getTiles(tiling) <= kMaxUnsplitSteps)
    return 1;
  int64_t blocks = chip.getNumSMs() * kBlocksPerSM;
  int64_t most = std::clamp<int64_t>(blocks / getNumWorkTiles(tiling), 1,
                                     getTiles(tiling));
  // No split takes more steps with fewer splits than this.
  return divideUp(getTiles(tiling), divideUp(getTiles(tiling), most));
}

Attribute Chooser::stream(Tiling tiling) const {
  // A cluster finishes a long row before the cache forgets its start.
  bool isMasked = hasContiguousRuns(analysis, tiling);
  int64_t steps = tiling.columns ? kMaxUnsplitSteps / 2
                                 : kMaxUnsplitSteps + (isMasked ? 1 : 0);
  int64_t blocks = 1;
  if (tiling.columns ? getNumSplits(tiling) > 1 && isBetterInClusters(tiling)
                     : tiling.rows == 1 && tiling.threads >= kWarpSize)
    blocks = std::min(roundUpToPowerOf2(divideUp(getTiles(tiling), steps)),
                      getMaxClusterBlocks());
  // Masked steps are short, so where the cluster cannot grow, its blocks do.
  if (isMasked && getTiles(tiling) > 2 * kMaxUnsplitSteps * blocks)
    tiling.threads *= 2;
  return StreamScheduleAttr::get(
      context, tiling.vectorWidth, tiling.vectors, tiling.threads, tiling.rows,
      blocks, tiling.columns, /*evict=*/inputBytes > kCacheBytes);
}

Attribute Chooser::split(const Tiling &tiling) const {
  bool evict = 2 * inputBytes > kCacheBytes && inputBytes <= kCacheBytes;
  auto get = [&](bool remerge) {
    return SplitScheduleAttr::get(
        context, tiling.vectorWidth, tiling.vectors, tiling.threads,
        tiling.rows, getNumSplits(tiling), tiling.columns, evict, remerge);
  };
  int64_t groups =
      tiling.columns ? tiling.threads * tiling.vectorWidth / columns->groupWidth
                     : tiling.rows;
  bool remerge = inputBytes <= kCacheBytes &&
                 groups * getNumSplits(tiling) <= kMaxRemergedEntries;
  return get(remerge && ifFits(get(true)));
}

/// Returns a split of two kernels rather than three, by narrowing the slabs
/// until each block can merge their splits; or null if the blocks would be few.
Attribute Chooser::splitInTwo() const {
  for (int64_t contiguous : {kGoodRunBytes, kMinRunBytes}) {
    Tiling tiling = getColumnTiling(contiguous, kMediumBlock);
    tiling.vectors = std::max(
        tiling.vectors, getMaxVectors(tiling.vectorWidth, kComfortableLoads));
    int64_t groups = tiling.threads * tiling.vectorWidth / columns->groupWidth;
    int64_t numSplits =
        std::min(getNumSplits(tiling), kMaxRemergedEntries / groups);
    // A single pass has no kernel to save.
    int64_t blocks = numSplits * getNumWorkTiles(tiling);
    if (inputBytes > kMaxSplitBytes * blocks ||
        (analysis.isSinglePass() && blocks < chip.getNumSMs()))
      continue;
    if (Attribute split = ifFits(SplitScheduleAttr::get(
            context, tiling.vectorWidth, tiling.vectors, tiling.threads,
            tiling.rows, numSplits, /*columns=*/true, /*evict=*/false,
            /*remerge=*/true)))
      return split;
  }
  return {};
}

Attribute Chooser::sweep() const {
  return chooseSweep(analysis, chip, estimate, getRowVectorWidth());
}

Attribute Chooser::sweepIfBest() const {
  auto swept = cast_or_null<SweepScheduleAttr>(
      analysis.paramReductions.empty() ? Attribute() : sweep());
  auto isCarried = [&](const ParamReduction &paramReductions) {
    return canCarry(analysis, swept, paramReductions);
  };
  if (!swept || llvm::none_of(analysis.paramReductions, isCarried))
    return {};
  // The cases of a dynamic size must agree on who takes the parameter
  // gradients.
  int64_t count =
      analysis.getExtent(rows.groups).getStatic().value_or(INT64_MAX);
  bool isShort = count < kFewestSweepSteps * swept.getParts();
  return isShort && swept.getRows() == 1 && !swept.getPreload() ? Attribute()
                                                                : swept;
}

Attribute Chooser::gridIfUseful(const Tiling &loop) const {
  if (inputBytes < kMinGridBytes || analysis.isSinglePass())
    return {};
  // Narrow accesses need more loads in flight than a grid's few blocks have,
  // and masks on every vector more registers.
  if (loop.vectorWidth * 2 < maxVectorWidth ||
      hasContiguousRuns(analysis, loop) ||
      (!loop.columns && mayTurnOutRagged()))
    return {};
  return chooseGrid(analysis, chip, estimate, loop);
}

Attribute Chooser::pointwise() const {
  Tiling tiling;
  if (!analysis.windowDims.empty() && columns->pixels == analysis.windowDims) {
    // Each vector of a thread's run spreads the cost of the halo further.
    // Narrow accesses need more threads and more loads for the same traffic.
    bool isNarrow = getColumnVectorWidth() * 2 < maxVectorWidth;
    // Where instructions are the bound, small blocks even out.
    int64_t threads = 2 * kWarpSize;
    if (isNarrow)
      threads = 3 * (analysis.getLead().getElementBytes() > 2 ? kSmallBlock
                                                              : kWarpSize);
    tiling = getColumnTiling(threads * kVectorBytes, threads);
    int64_t run = kComfortableLoads + (isNarrow ? kVectors : 0);
    if (isNarrow && inputBytes < kMinLongRunBytes)
      run = kVectors;
    tiling.vectors = std::min(estimate(columns->pixels), run);
  } else if (analysis.hasShortPlanes() && prefersColumns()) {
    // Each element gathers its own parameters, which several samples then
    // share.
    tiling = getColumnTiling(kSmallBlock * kVectorBytes, kSmallBlock);
  } else if (!analysis.windowDims.empty() ||
             (analysis.hasParameterAlong(columns->channels) &&
              prefersColumns())) {
    tiling = getColumnTiling(kWarpSize * kVectorBytes, kSmallBlock);
    if (tiling.vectorWidth == maxVectorWidth)
      tiling.vectors = std::min(tiling.vectors, kLatencyVectors);
  } else {
    tiling = getRowTiling(std::min(getRowThreads(/*blocks=*/1), kSmallBlock));
  }
  return PointwiseScheduleAttr::get(context, tiling.vectorWidth, tiling.vectors,
                                    tiling.threads, tiling.rows,
                                    tiling.columns);
}

//===----------------------------------------------------------------------===//
// The choice
//===----------------------------------------------------------------------===//

/// Returns true if a block that loops over its work tile beats holding that
/// with `tiling`. That takes enough work tiles to fill the GPU, and a costly
/// set-up.
bool Chooser::prefersTwoPasses(const Tiling &tiling) const {
  if (getNumWorkTiles(tiling) < chip.getNumSMs() ||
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
bool Chooser::isOutdone(const Tiling &tiling, bool hasGrid,
                        bool isWorthSplitting) const {
  // Large clusters do not spread evenly. A few of them cannot draw the
  // bandwidth of the whole GPU, and a grid holds as much with none idle.
  bool isLarge = tiling.blocks == getMaxClusterBlocks();
  int64_t blocks = getNumWorkTiles(tiling) * tiling.blocks;
  if (isLarge && isWorthSplitting && tiling.vectors > kComfortableLoads &&
      blocks <= chip.getNumSMs())
    return true;
  bool isSmall = inputBytes < kSmallSplitBytes;
  if (tiling.columns && hasGrid && (isLarge || !isSmall))
    return isLarge && inputBytes <= kOnChipBytes;

  // Heavy blocks overlap each other only after many waves. A large block has a
  // SM to itself, and only pairs of those fill the GPU in one wave.
  bool isWide = tiling.getBlockThreads() > kMediumBlock && tiling.blocks > 2;
  int64_t heavy = tiling.columns ? kHeavySlabElements : kHeavyElements;
  if (tiling.blocks == 1 ||
      (!isWide && tiling.vectorWidth * tiling.vectors < heavy))
    return false;
  if (hasGrid && !isSmall)
    return isLarge && inputBytes <= kMaxReadOnceBytes;
  // A split of slabs with many groups would take three kernels.
  if (tiling.columns &&
      !cast<SplitScheduleAttr>(split(getLoopTiling())).getRemerge())
    return false;
  bool isUneven = tiling.blocks > 2 && blocks <= 2 * chip.getNumSMs();
  return isWorthSplitting && isSmall &&
         (isWide || isUneven || hasCostlyElements());
}

Attribute Chooser::choose() const {
  if (analysis.statistics.empty())
    return pointwise();

  Tiling loop = getLoopTiling();
  if (isCollective())
    return split(loop);
  if (Attribute swept = loop.columns ? Attribute() : sweepIfBest())
    return swept;

  bool isWorthSplitting =
      getNumSplits(loop) > 1 && getTiles(loop) > kMaxUnsplitSteps;
  Attribute resident = loop.columns ? chooseSlab() : chooseRow();
  if (resident && prefersTwoPasses(Tiling::of(resident)))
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

  auto inSplits = cast<SplitScheduleAttr>(split(loop));
  if (loop.columns && !inSplits.getRemerge() &&
      2 * inputBytes <= kFewWavesBytes)
    if (Attribute inTwo = splitInTwo())
      return inTwo;
  return inSplits;
}

Attribute Chooser::choose(StringRef name) const {
  if (name == "subwarp")
    return holdRowsInThreads(1, kWarpSize / 2, /*blocks=*/1);
  if (name == "warp")
    return holdRows(kWarpSize, /*blocks=*/1);
  if (name == "block")
    return holdRowsInThreads(2 * kWarpSize, kLargeBlock, /*blocks=*/1);
  if (name == "cluster")
    return holdRowsInThreads(kWarpSize, kLargeBlock,
                             std::max<int64_t>(getRowBlocks(), 2));
  if (name == "slab")
    return chooseSlab();
  if (name == "sweep")
    return sweep();
  if (name == "grid")
    return chooseGrid(analysis, chip, estimate, getLoopTiling());
  return ifFits(name == "split" ? split(getLoopTiling())
                                : stream(getLoopTiling()));
}

Attribute norm::chooseSchedule(const ReductionAnalysis &analysis,
                               const Chip &chip, const Estimate &estimate) {
  return Chooser(analysis, chip, estimate).choose();
}

Attribute norm::chooseSchedule(const ReductionAnalysis &analysis,
                               const Chip &chip, StringRef name) {
  return Chooser(analysis, chip, Estimate(analysis)).choose(name);
}
