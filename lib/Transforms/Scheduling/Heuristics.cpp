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
#include "Transforms/Scheduling/Persistent.h"
#include "Transforms/Scheduling/Sizes.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numeric>

using namespace mlir;
using namespace mlir::norm;

/// Fewer vectors per thread leave too few loads in flight, and too little work
/// to spread the reduction over. More cost occupancy.
static constexpr int64_t kVectors = 4;
/// Where the input cannot fill the GPU, latency counts, and threads are free.
static constexpr int64_t kLatencyVectors = 2;
/// What a thread holds before the work is spread over more blocks, and the most
/// that it can hold without spilling, in loads of 16 bytes.
static constexpr int64_t kComfortableLoads = 8;
static constexpr int64_t kMaxLoads = 16;

/// A large block has fewer registers per thread, and so holds fewer loads.
static constexpr int64_t kMaxLoadsInLargeBlock = 13;

/// Narrower stretches of memory waste bandwidth, and wider ones gain little.
static constexpr int64_t kMinStretchBytes = 64;
static constexpr int64_t kGoodStretchBytes = 128;
/// A slab must hold whole groups; past this many threads, rows are better.
static constexpr int64_t kMaxThreadsPerGroupRun = 64;

/// Medium blocks per multiprocessor that saturate the memory in a loop.
static constexpr int64_t kBlocksPerMultiprocessor = 4;
/// A block that would loop no more often than this saves the launches of a
/// split.
static constexpr int64_t kMaxUnsplitSteps = 4;
/// Up to this size a second walk finds its input in the cache, if the results
/// do not displace it.
static constexpr int64_t kCacheBytes = int64_t{48} << 20;

/// A block that reads more than this alone takes longer than a launch does.
static constexpr double kMaxPartBytes = 64 << 10;
/// Up to this size, the latency of a block shows in that of the kernel.
static constexpr int64_t kFewWavesBytes = int64_t{16} << 20;
/// Below this, one wave of short rows is as fast as can be.
static constexpr int64_t kMinSweptBytes = int64_t{2} << 20;
/// A thread with this many elements leaves a multiprocessor too few others to
/// load while it computes.
static constexpr int64_t kHeavyElements = 64;

/// From this size on, holding the input on the chip pays for a grid's barriers.
static constexpr int64_t kMinGridBytes = int64_t{20} << 20;

static int64_t divideUp(int64_t lhs, int64_t rhs) {
  return 1 + (lhs - 1) / rhs;
}
static int64_t roundUpToPowerOf2(int64_t value) {
  return llvm::PowerOf2Ceil(value);
}

namespace {
class Chooser {
public:
  Chooser(const Structure &structure, const Chip &chip,
          const Estimate &estimate);

  Attribute choose() const;
  Attribute choose(StringRef name) const;

private:
  bool isCollective() const { return GenericOp(structure.op).getAllReduce(); }
  bool hasMoments() const;
  bool hasCostlyElements() const;
  int64_t getNumFullSizeInputs() const;
  Attribute ifFits(Attribute schedule) const;
  int64_t getMaxVectors(int64_t lanes, int64_t loads) const;
  int64_t getMaxVectorsInBlock(int64_t lanes, int64_t threads) const;
  int64_t getMaxClusterBlocks() const;

  int64_t getRowLanes() const;
  bool mayTurnOutRagged() const;
  int64_t getRowVectors() const;
  Tiling getRowTiling(int64_t threads) const;
  bool shouldPreload(int64_t threads, int64_t vectors) const;
  Attribute holdRows(int64_t threads, int64_t blocks) const;
  int64_t getRowThreads(int64_t blocks) const;
  int64_t getRowBlocks() const;
  Attribute holdRowsInTeam(int64_t least, int64_t most, int64_t blocks) const;

  bool prefersColumns() const;
  int64_t getColumnLanes() const;
  int64_t getThreadsPerGroupRun() const;
  Tiling getColumnTiling(int64_t stretchBytes, int64_t blockThreads) const;
  int64_t getUnits(const Tiling &tiling) const;
  int64_t getTiles(const Tiling &tiling) const;
  Attribute holdSlab(int64_t stretchBytes, int64_t blockThreads, int64_t blocks,
                     int64_t maxLoads) const;
  Attribute chooseSlab() const;

  Tiling getLoopTiling() const;
  int64_t getParts(const Tiling &tiling) const;
  Attribute stream(const Tiling &tiling) const;
  Attribute split(const Tiling &tiling) const;
  Attribute splitInTwo() const;
  Attribute sweep() const;
  Attribute sweepFewRows() const;
  Attribute pointwise() const;

  bool isOutdone(const Tiling &tiling, Attribute grid,
                 bool isWorthSplitting) const;

  const Structure &structure;
  const Chip &chip;
  const Estimate &estimate;
  MLIRContext *context;
  RowAxes rows;
  std::optional<ColumnAxes> columns;
  int64_t pointBytes;
  double inputBytes;
  /// The lanes that make the narrowest full-size operand's accesses 16 bytes.
  int64_t widestLanes;
};
} // namespace

Chooser::Chooser(const Structure &structure, const Chip &chip,
                 const Estimate &estimate)
    : structure(structure), chip(chip), estimate(estimate),
      context(structure.op->getContext()), rows(structure.getRowAxes()),
      columns(structure.getColumnAxes()), pointBytes(estimate.getPointBytes()),
      inputBytes(estimate.getInputBytes()) {
  // Bytes are taken 8 at a time, since 16 lanes of floats are too many.
  int64_t narrowest = structure.getLead().getElementBytes();
  for (const Access *access : structure.getFullSizeOperands())
    narrowest = std::min(narrowest, access->getElementBytes());
  widestLanes = kVectorBytes / std::max<int64_t>(narrowest, 2);
}

bool Chooser::hasMoments() const {
  return llvm::any_of(structure.statistics, llvm::IsaPred<MomentsOp>);
}

/// Returns true if each element takes a function such as `exp`.
bool Chooser::hasCostlyElements() const {
  return llvm::any_of(*GenericOp(structure.op).getBody(), [&](Operation &op) {
    return isa<math::MathDialect>(op.getDialect()) &&
           structure.variation[op.getResult(0)].anyCommon(structure.reduced);
  });
}

int64_t Chooser::getNumFullSizeInputs() const {
  return llvm::count_if(structure.inputs, [&](const Access &input) {
    return structure.isFullSize(input);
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
// Rows
//===----------------------------------------------------------------------===//

int64_t Chooser::getRowLanes() const {
  SmallVector<Run> runs = structure.getLead().getRuns(rows.row);
  if (runs.empty() || runs.back().stride != 1)
    return 1;
  bool mayBeRagged =
      runs.size() == 1 && estimate(rows.row) >= kMinRaggedVectors * widestLanes;
  int64_t aligned = runs.back().extent.getAlignment(widestLanes);
  // Half a vector does as well as a whole one with masks.
  bool hasStretches =
      2 * aligned < widestLanes && Stretches::of(structure, widestLanes);
  return mayBeRagged || hasStretches ? widestLanes : aligned;
}

/// Such a row takes so much code for each vector that no registers are left to
/// hold it.
bool Chooser::mayTurnOutRagged() const {
  return !structure.getExtent(rows.row).isStatic() &&
         getMaxRowShift(structure, getRowLanes()) > 0;
}

int64_t Chooser::getRowVectors() const {
  int64_t lanes = getRowLanes();
  int64_t width = estimate(rows.row);
  return divideUp(mayTurnOutRagged() ? width
                                     : getPaddedWidth(structure, lanes, width),
                  lanes);
}

/// Returns a small block of teams of `threads`, or a warp where small blocks
/// would be too few.
Tiling Chooser::getRowTiling(int64_t threads) const {
  Tiling tiling;
  tiling.lanes = getRowLanes();
  tiling.vectors = std::min(divideUp(getRowVectors(), threads), kVectors);
  tiling.threads = threads;
  bool isPlenty = estimate(rows.groups) >=
                  chip.getMultiprocessors() * kSmallBlock / threads;
  // Independent warps finish unevenly, and a block leaves only with its last.
  int64_t blockThreads = threads == kWarpSize ? 2 * kWarpSize : kSmallBlock;
  tiling.rows = divideUp(isPlenty ? blockThreads : kWarpSize, threads);
  return tiling;
}

/// Returns the threads that a row wants in each of `blocks` blocks.
int64_t Chooser::getRowThreads(int64_t blocks) const {
  int64_t vectors = divideUp(getRowVectors(), blocks);
  bool isScarce =
      inputBytes < static_cast<double>(chip.getMultiprocessors() *
                                       kMediumBlock * kVectors * kVectorBytes);
  int64_t threads = roundUpToPowerOf2(
      std::max(divideUp(vectors, isScarce ? kLatencyVectors : kVectors),
               std::min(vectors, kMinStretchBytes / kVectorBytes)));
  bool fillsGPU = estimate(rows.groups) * blocks * threads >=
                  chip.getMultiprocessors() * kThreadsPerMultiprocessor / 2;
  // Threads are free here too, unless they would idle or outgrow a warp.
  if (!isScarce && !fillsGPU && threads != kWarpSize && threads < kSmallBlock &&
      vectors % (2 * threads) == 0 && vectors > kLatencyVectors * threads)
    return 2 * threads;
  // Merging moments across warps takes instructions that half precision lacks
  // the time for.
  if (fillsGPU && threads == 2 * kWarpSize && hasMoments() && pointBytes == 2 &&
      structure.getExtent(rows.row).getAlignment(widestLanes) == widestLanes)
    return kWarpSize;
  bool needsLargeBlock = divideUp(vectors, kMediumBlock) >
                         getMaxVectorsInBlock(getRowLanes(), kMediumBlock);
  return std::min(threads, needsLargeBlock ? kLargeBlock : kMediumBlock);
}

/// Returns the blocks that a row wants: enough to hold it in comfort, and more
/// while multiprocessors would be idle.
int64_t Chooser::getRowBlocks() const {
  int64_t blocks = 1;
  for (; blocks < getMaxClusterBlocks(); blocks *= 2) {
    int64_t vectors = divideUp(getRowVectors(), blocks * kMediumBlock);
    int64_t most = getMaxVectors(getRowLanes(), kComfortableLoads);
    // One more vector costs less than a cluster's exchange.
    if (blocks == 1 && most == kVectors)
      ++most;
    if (estimate(rows.groups) * blocks * 2 <= chip.getMultiprocessors())
      most = kLatencyVectors;
    if (vectors <= most)
      break;
  }
  return blocks;
}

/// Returns true if a kernel of the same function has just written an input.
static bool readsFreshInput(const Structure &structure) {
  return llvm::any_of(structure.inputs, [&](const Access &input) {
    return structure.isFullSize(input) && input.root &&
           input.root.getDefiningOp<GenericOp>();
  });
}

bool Chooser::shouldPreload(int64_t threads, int64_t vectors) const {
  if (threads == kWarpSize && pointBytes == 2)
    return vectors * structure.inputs.size() <= kMaxLoads + kComfortableLoads;
  if (vectors > kVectors || vectors * structure.inputs.size() > kMaxLoads)
    return false;
  // Narrow rows share their parameters within a warp, and have them cached.
  if (threads < kWarpSize)
    return getNumFullSizeInputs() > 1 && inputBytes <= kFewWavesBytes;
  // The deviations of so many elements need the registers.
  return !hasMoments() || pointBytes > 2 || vectors < kVectors ||
         inputBytes <= kFewWavesBytes;
}

Attribute Chooser::holdRows(int64_t threads, int64_t blocks) const {
  Tiling tiling = getRowTiling(threads);
  int64_t vectors = divideUp(getRowVectors(), threads * blocks);
  if (mayTurnOutRagged() ||
      vectors > getMaxVectorsInBlock(tiling.lanes, threads))
    return {};
  bool preload = getMaxRowShift(structure, tiling.lanes) == 0 &&
                 !Stretches::of(structure, tiling.lanes) &&
                 shouldPreload(threads, vectors);
  return ifFits(RowScheduleAttr::get(context, tiling.lanes, vectors, threads,
                                     blocks > 1 ? 1 : tiling.rows, blocks,
                                     preload, readsFreshInput(structure)));
}

Attribute Chooser::holdRowsInTeam(int64_t least, int64_t most,
                                  int64_t blocks) const {
  return holdRows(std::clamp(getRowThreads(blocks), least, most), blocks);
}

//===----------------------------------------------------------------------===//
// Columns
//===----------------------------------------------------------------------===//

int64_t Chooser::getColumnLanes() const {
  if (hasWideWindow(structure) && columns->channels == structure.windowDims)
    return 1;
  // A thread holds a run of each window's terms for all its lanes.
  bool isCrowded =
      structure.windows.size() > 1 && columns->pixels == structure.windowDims;
  return structure.getExtent(columns->channels)
      .getAlignment(isCrowded ? std::min(widestLanes, kVectorBytes / 4)
                              : widestLanes);
}

/// Returns the fewest threads that cover whole groups.
int64_t Chooser::getThreadsPerGroupRun() const {
  return columns->groupWidth / std::gcd(columns->groupWidth, getColumnLanes());
}

bool Chooser::prefersColumns() const {
  return columns && !columns->pixels.empty() &&
         getThreadsPerGroupRun() <= kMaxThreadsPerGroupRun &&
         getColumnLanes() >= getRowLanes();
}

/// Returns a block whose slab is at least `stretchBytes` wide, and wider if the
/// pixels are too few to fill the block.
Tiling Chooser::getColumnTiling(int64_t stretchBytes,
                                int64_t blockThreads) const {
  Tiling tiling;
  tiling.columns = true;
  tiling.lanes = getColumnLanes();
  int64_t pixels = estimate(columns->pixels);
  int64_t all = divideUp(estimate(columns->channels), tiling.lanes);
  int64_t run = getThreadsPerGroupRun();
  int64_t wanted =
      std::max(stretchBytes / kVectorBytes * widestLanes / tiling.lanes,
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
  tiling.vectors = std::min(pixels, getMaxVectors(tiling.lanes, kVectors));
  tiling.vectors = std::max(tiling.vectors, std::min(pixels, kVectors));
  tiling.rows = std::clamp<int64_t>(blockThreads / threads, 1,
                                    divideUp(pixels, tiling.vectors));
  return tiling;
}

int64_t Chooser::getUnits(const Tiling &tiling) const {
  if (!tiling.columns)
    return divideUp(estimate(rows.groups), tiling.rows);
  return llvm::SaturatingMultiply<uint32_t>(
      std::min<int64_t>(estimate(columns->batch), INT32_MAX),
      std::min<int64_t>(
          divideUp(estimate(columns->channels), tiling.threads * tiling.lanes),
          INT32_MAX));
}

int64_t Chooser::getTiles(const Tiling &tiling) const {
  return tiling.columns
             ? divideUp(estimate(columns->pixels), tiling.vectors * tiling.rows)
             : divideUp(getRowVectors(), tiling.vectors * tiling.threads);
}

Attribute Chooser::holdSlab(int64_t stretchBytes, int64_t blockThreads,
                            int64_t blocks, int64_t maxLoads) const {
  Tiling tiling = getColumnTiling(stretchBytes, blockThreads);
  int64_t pixels = divideUp(estimate(columns->pixels), blocks);
  int64_t vectors = std::max(
      divideUp(pixels, std::max<int64_t>(blockThreads / tiling.threads, 1)),
      std::min(pixels, kLatencyVectors));
  // A large block has no registers left for totals.
  if (blockThreads > kMediumBlock && !structure.totals.empty())
    return {};
  if (vectors > std::min(getMaxVectors(tiling.lanes, maxLoads),
                         getMaxVectorsInBlock(tiling.lanes, blockThreads)))
    return {};
  return ifFits(SlabScheduleAttr::get(context, tiling.lanes, vectors,
                                      tiling.threads, divideUp(pixels, vectors),
                                      blocks, /*preload=*/vectors <= kVectors));
}

Attribute Chooser::chooseSlab() const {
  if (!columns || getThreadsPerGroupRun() > kMediumBlock)
    return {};

  // If one block per multiprocessor holds everything, all loads go out at once.
  int64_t slabs = getUnits(getColumnTiling(kMinStretchBytes, kMediumBlock));
  if (slabs <= chip.getMultiprocessors()) {
    int64_t blocks = std::min<int64_t>(
        {static_cast<int64_t>(
             llvm::bit_floor<uint64_t>(chip.getMultiprocessors() / slabs)),
         roundUpToPowerOf2(
             getTiles(getColumnTiling(kMinStretchBytes, kSmallBlock))),
         getMaxClusterBlocks()});
    for (int64_t threads : {kMediumBlock, kLargeBlock})
      if (Attribute slab =
              holdSlab(kMinStretchBytes, threads, blocks, kMaxLoads))
        return slab;
  }

  // Otherwise blocks take turns, and the lighter they are, the more overlap.
  for (auto [stretch, loads] : {std::pair(kGoodStretchBytes, kComfortableLoads),
                                {kGoodStretchBytes, kMaxLoads},
                                {kMinStretchBytes, kComfortableLoads}})
    for (int64_t blocks = 1; blocks <= getMaxClusterBlocks(); blocks *= 2)
      if (Attribute slab = holdSlab(stretch, kMediumBlock, blocks, loads))
        return slab;
  return {};
}

//===----------------------------------------------------------------------===//
// Two walks, or none
//===----------------------------------------------------------------------===//

Tiling Chooser::getLoopTiling() const {
  if (prefersColumns()) {
    // A narrow slab has fewer partial results to merge, and on a small input
    // that counts for more than long stretches of memory.
    Tiling tiling = getColumnTiling(
        (inputBytes < kMinGridBytes ? 1 : 2) * kGoodStretchBytes, kMediumBlock);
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
  return tiling;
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

Attribute Chooser::stream(const Tiling &tiling) const {
  // A cluster finishes a long row before the cache forgets its start.
  int64_t blocks = 1;
  if (!tiling.columns && tiling.rows == 1 && tiling.threads >= kWarpSize)
    blocks = std::min(
        roundUpToPowerOf2(divideUp(getTiles(tiling), kMaxUnsplitSteps)),
        getMaxClusterBlocks());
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
    if (inputBytes > kMaxPartBytes * parts * getUnits(tiling))
      continue;
    if (Attribute split = ifFits(SplitScheduleAttr::get(
            context, tiling.lanes, tiling.vectors, tiling.threads, tiling.rows,
            parts, /*columns=*/true, /*evict=*/false, /*remerge=*/true)))
      return split;
  }
  return {};
}

/// In a few waves, the many instructions of moments and parameters do not hide
/// behind the loads. A sweep reads the parameters once, and loads a row while
/// it works on another.
Attribute Chooser::sweepFewRows() const {
  if (!hasMoments() || !structure.totals.empty() ||
      getNumFullSizeInputs() > 1 || readsFreshInput(structure) ||
      inputBytes < kMinSweptBytes || inputBytes > kFewWavesBytes)
    return {};
  return chooseForwardSweep(structure, chip, widestLanes);
}

Attribute Chooser::sweep() const {
  return chooseSweep(structure, chip, getRowLanes());
}

Attribute Chooser::pointwise() const {
  bool hasChannelParameters =
      llvm::any_of(structure.inputs, [&](const Access &input) {
        return !structure.isFullSize(input) &&
               input.getStride(columns->channels) != Product(0);
      });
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
    tiling.vectors = std::min(estimate(columns->pixels),
                              kComfortableLoads + (isNarrow ? kVectors : 0));
  } else if (!structure.windowDims.empty() ||
             (hasChannelParameters && prefersColumns())) {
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

/// Returns true if holding the groups with `tiling` is slower than a `grid`, if
/// there is one, or else than a split.
bool Chooser::isOutdone(const Tiling &tiling, Attribute grid,
                        bool isWorthSplitting) const {
  // Large clusters do not spread evenly. A few of them cannot draw the
  // bandwidth of the whole GPU, and a grid holds as much with none idle.
  bool isLarge = tiling.blocks == getMaxClusterBlocks();
  if (tiling.columns && isLarge && grid && inputBytes <= kOnChipBytes)
    return true;
  bool isHeavy = tiling.lanes * tiling.vectors >= kHeavyElements ||
                 tiling.threads > kMediumBlock;
  // Heavy blocks overlap each other only after many waves.
  if (!tiling.columns && tiling.blocks > 1 && isHeavy &&
      (grid ? isLarge && inputBytes <= kMaxHeldBytes
            : isWorthSplitting && inputBytes < kMinGridBytes &&
                  (hasCostlyElements() || tiling.threads > kMediumBlock)))
    return true;
  return isWorthSplitting && isLarge && tiling.vectors > kComfortableLoads &&
         getUnits(tiling) * tiling.blocks <= chip.getMultiprocessors();
}

Attribute Chooser::choose() const {
  if (structure.statistics.empty())
    return pointwise();

  Tiling loop = getLoopTiling();
  if (isCollective())
    return split(loop);
  bool isWorthSplitting =
      getParts(loop) > 1 && getTiles(loop) > kMaxUnsplitSteps;
  if (Attribute rows =
          loop.columns || structure.totals.empty() ? Attribute() : sweep();
      rows && llvm::any_of(structure.totals, [&](const Totals &totals) {
        return canCarry(structure, rows, totals);
      }))
    return rows;
  if (Attribute rows = loop.columns ? Attribute() : sweepFewRows())
    return rows;
  int64_t blocks = getRowBlocks();
  Attribute resident =
      loop.columns ? chooseSlab() : holdRows(getRowThreads(blocks), blocks);
  // Narrow accesses need more loads in flight than a grid's few blocks have.
  Attribute grid =
      loop.lanes * 2 < widestLanes || inputBytes < kMinGridBytes ||
              structure.isSinglePass() ||
              (!loop.columns &&
               (mayTurnOutRagged() || Stretches::of(structure, loop.lanes)))
          ? Attribute()
          : chooseGrid(structure, chip, estimate, loop);
  if (resident && !isOutdone(Tiling::of(resident), grid, isWorthSplitting))
    return resident;
  if (!resident && !isWorthSplitting)
    return stream(loop);

  auto parts = cast<SplitScheduleAttr>(split(loop));
  if (Attribute two = loop.columns && !parts.getRemerge() &&
                              inputBytes <= kFewWavesBytes / 2
                          ? splitInTwo()
                          : Attribute())
    return two;
  return grid ? grid : parts;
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
