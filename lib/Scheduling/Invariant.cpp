//===- Invariant.cpp - Schedules whose order is the same in any batch -----===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The order of a group's sums follows from the kind of schedule, and from how
// it spreads the group over threads and blocks. Here both are chosen from the
// group's extents, the vector's width and the chip. The number of groups has no
// say, nor has which operands are full-size: in a batch of one, parameters are.
//
// What leaves the order alone is still chosen for the call's size: the rows of
// a block, `preload`, the hints, and a sweep in place of a row.
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Schedule.h"

using namespace mlir;
using namespace mlir::norm;

/// A block of a stream that takes more steps leaves a small batch too slow.
static constexpr int64_t kMaxStreamSteps = 16;
/// The blocks that share a row. Those of a few rows fill the GPU.
static constexpr int64_t kMaxRowSplits = 128;
/// More leave too few registers for the statistics of each channel.
static constexpr int64_t kMaxSlabLoads = 12;
/// For each SM, the blocks that one sample's columns are split over.
static constexpr int64_t kSplitBlocksPerSM = 4;

/// Returns true if the teams of a block would rescale their squares at each
/// step of a merge, where a team on its own does so once.
static bool rescalesEachStep(const ReductionAnalysis &analysis,
                             const Tiling &tiling) {
  return tiling.rows > 1 && tiling.threads > kWarpSize &&
         llvm::any_of(analysis.statistics,
                      std::mem_fn(&Statistic::mayOverflow));
}

namespace {
/// Plans for one sample. It takes an op without its parameter gradients, and
/// replaces each of the planner's sizes that the batch has a part in.
class SamplePlanner : Planner {
public:
  SamplePlanner(const ReductionAnalysis &bare, const Planner &actual);
  Attribute plan() const;

private:
  Attribute planWindows() const;
  Attribute planRows() const;
  std::optional<Tiling> holdRow(int64_t vectors, int64_t scale) const;
  Attribute planColumns() const;
  Attribute holdSlab(int64_t pixels) const;
  Attribute split(const Tiling &tiling, int64_t tiles, int64_t most) const;

  /// The op and the sizes of the call.
  const Planner &actual;
  /// Whether the first round has only plain sums. Those of a gradient read two
  /// tensors, and leave registers to the gradients of the parameters.
  bool isGradient;
};
} // namespace

SamplePlanner::SamplePlanner(const ReductionAnalysis &bare,
                             const Planner &actual)
    : Planner(bare, actual.chip, actual.estimate), actual(actual),
      isGradient(!bare.rounds.empty() &&
                 llvm::none_of(bare.rounds.front(),
                               std::mem_fn(&Statistic::hasSquares))) {
  pointBytes = kVectorBytes / maxVectorWidth * (isGradient ? 2 : 1);
  inputBytes = static_cast<double>(chip.latencyBytes);
}

/// A thread takes all its elements again if one of them needs the rare path,
/// and adds in another order there. So they must be of one sample.
Attribute SamplePlanner::planWindows() const {
  Attribute schedule = createKind<PointwiseScheduleAttr>(*this)->plan();
  return columns->pixels == analysis.windowDims
             ? schedule
             : with(schedule, {{"vectors", 1}});
}

/// Shares `tiles` evenly among at most `most` blocks. With 0 there is no bound.
Attribute SamplePlanner::split(const Tiling &tiling, int64_t tiles,
                               int64_t most) const {
  int64_t parts = tiles == 0 ? most : divideUp(tiles, divideUp(tiles, most));
  bool evict = 2 * actual.inputBytes > chip.cacheBytes &&
               actual.inputBytes <= chip.cacheBytes;
  // A block merges one entry per thread while it waits for its tile.
  int64_t groups =
      tiling.columns ? tiling.threads * tiling.vectorWidth / columns->groupWidth
                     : 1;
  bool remerge = tiles > 0 && groups * parts <= kMediumBlock &&
                 !analysis.elementResults.empty() && !analysis.isSinglePass();
  return SplitScheduleAttr::get(context, tiling.vectorWidth, tiling.vectors,
                                tiling.threads, tiling.rows, parts,
                                tiling.columns, evict, remerge);
}

//===----------------------------------------------------------------------===//
// Rows
//===----------------------------------------------------------------------===//

/// A thread takes `scale` times as many `vectors` as it would of full ones.
std::optional<Tiling> SamplePlanner::holdRow(int64_t vectors,
                                             int64_t scale) const {
  Tiling tiling;
  tiling.vectorWidth = getRowVectorWidth();
  std::array<int64_t, 4> shares = {chip.rowVectors, 3, 2, kVectors};
  if (isGradient)
    shares = {2, 3, 1, kVectors};
  for (int64_t &share : shares)
    share = std::min(share * scale, kMaxLoads);
  // Merging moments across warps takes many instructions.
  bool staysInWarp =
      vectors <= kVectors * scale * kWarpSize &&
      llvm::any_of(analysis.rounds.front(), std::mem_fn(&Statistic::hasMean));
  std::optional<int64_t> team = findTightestTeam(
      vectors, shares,
      std::max(getMinRowThreads(vectors),
               std::min(vectors, scale * kMinRunBytes / kVectorBytes)),
      staysInWarp  ? kWarpSize
      : isGradient ? kLargeBlock
                   : kMediumBlock);

  int64_t most = getMaxVectors(tiling.vectorWidth, kComfortableLoads);
  for (int64_t blocks = 1; !team && blocks <= getMaxClusterBlocks();
       blocks *= 2) {
    int64_t share = divideUp(vectors, blocks * kMediumBlock);
    tiling.blocks = blocks;
    if (share <= most)
      team = getThreadsPerRow(divideUp(vectors, blocks * share));
  }
  if (!team)
    return std::nullopt;
  tiling.threads = *team;
  tiling.vectors = divideUp(vectors, tiling.threads * tiling.blocks);
  return tiling;
}

Attribute SamplePlanner::planRows() const {
  Tiling loop;
  loop.vectorWidth = getRowVectorWidth();
  // Narrow accesses need more loads for the same traffic.
  int64_t scale = std::min(maxVectorWidth / loop.vectorWidth, kVectors);
  loop.vectors = std::min(kVectors * scale, kComfortableLoads);
  loop.threads = kMediumBlock;
  int64_t width = analysis.getMaxExtent(rows.row);
  if (width == 0)
    return split(loop, /*tiles=*/0, kMaxRowSplits);

  if (auto tiling = holdRow(divideUp(width, loop.vectorWidth), scale)) {
    Attribute held = createKind<SweepScheduleAttr>(actual)->proposeFor(*tiling);
    if (!held || rescalesEachStep(analysis, Tiling::of(held)))
      held = createKind<RowScheduleAttr>(actual)->proposeFor(*tiling);
    return rescalesEachStep(analysis, Tiling::of(held))
               ? with(held, {{"rows", 1}})
               : held;
  }

  int64_t tiles = getStepsPerWorkTile(analysis, loop);
  int64_t wanted = divideUp(tiles, kMaxUnsplitSteps);
  int64_t blocks = std::min(roundUpToPowerOf2(wanted), getMaxClusterBlocks());
  if (tiles > kMaxStreamSteps * blocks)
    return split(loop, tiles, std::min(wanted, kMaxRowSplits));
  return StreamScheduleAttr::get(
      context, loop.vectorWidth, loop.vectors, loop.threads, loop.rows, blocks,
      /*columns=*/false, /*evict=*/actual.inputBytes > chip.cacheBytes);
}

//===----------------------------------------------------------------------===//
// Columns
//===----------------------------------------------------------------------===//

/// Light blocks overlap each other in a large batch, and are many in a small
/// one.
Attribute SamplePlanner::holdSlab(int64_t pixels) const {
  for (auto [contiguous, loads] : {std::pair(kGoodRunBytes, kComfortableLoads),
                                   {kMinRunBytes, kComfortableLoads},
                                   {kMinRunBytes, kMaxSlabLoads}}) {
    Tiling tiling = getColumnTiling(contiguous, kMediumBlock);
    for (int64_t blocks = 1; blocks <= getMaxClusterBlocks(); blocks *= 2) {
      int64_t own = divideUp(pixels, blocks);
      int64_t vectors = std::max(divideUp(own, kMediumBlock / tiling.threads),
                                 std::min(own, kLatencyVectors));
      if (vectors > getMaxVectors(tiling.vectorWidth, loads))
        continue;
      Attribute slab = SlabScheduleAttr::get(
          context, tiling.vectorWidth, vectors, tiling.threads,
          divideUp(own, vectors), blocks, /*preload=*/vectors <= kVectors);
      if (getColumnSharedBytes(analysis, Tiling::of(slab)) <=
          kMaxStaticSharedBytes)
        return slab;
    }
  }
  return {};
}

/// Returns null if the merge does not fit the shared memory.
Attribute SamplePlanner::planColumns() const {
  int64_t pixels = analysis.getMaxExtent(columns->pixels);
  if (Attribute slab = pixels > 0 ? holdSlab(pixels) : Attribute())
    return slab;
  Tiling loop = getLoopTiling();
  if (!loop.columns)
    return {};
  int64_t slabs = divideUp(getChannels(), loop.threads * loop.vectorWidth);
  int64_t tiles = getStepsPerWorkTile(analysis, loop);
  int64_t most = std::max<int64_t>(kSplitBlocksPerSM * chip.numSMs / slabs, 1);
  // In a large batch, a block of a single step would do little but merge.
  if (tiles > 0)
    most = std::min(most, divideUp(tiles, 2));
  return split(loop, tiles, most);
}

Attribute SamplePlanner::plan() const {
  if (analysis.statistics.empty())
    return planWindows();
  Attribute schedule = prefersColumns() ? planColumns() : Attribute();
  return schedule ? schedule : planRows();
}

Attribute norm::chooseInvariantSchedule(const Planner &planner) {
  const ReductionAnalysis &analysis = planner.analysis;
  if (analysis.statistics.empty() && analysis.windowDims.empty())
    return createKind<PointwiseScheduleAttr>(planner)->plan();
  ReductionAnalysis bare = analysis;
  bare.paramReductions.clear();
  return SamplePlanner(bare, planner).plan();
}

//===----------------------------------------------------------------------===//
// Comparing orders
//===----------------------------------------------------------------------===//

/// The parameters that the bits of a sample depend on.
using Order = SmallVector<int64_t>;

static Order getTiledOrder(const ReductionAnalysis &analysis,
                           Attribute schedule) {
  Tiling tiling = Tiling::of(schedule);
  Order order = {tiling.columns, tiling.vectorWidth, tiling.vectors};
  if (analysis.statistics.empty())
    return order;
  order.append(
      {tiling.threads, tiling.blocks,
       tiling.columns ? tiling.rows : rescalesEachStep(analysis, tiling),
       isa<StreamScheduleAttr>(schedule), isa<GridScheduleAttr>(schedule)});
  if (auto split = dyn_cast<SplitScheduleAttr>(schedule))
    order.append({split.getParts(), split.getRemerge()});
  return order;
}

static Order getOrder(const ReductionAnalysis &analysis, Attribute schedule) {
  if (isa<TiledScheduleAttr>(schedule))
    return getTiledOrder(analysis, schedule);
  if (auto passes = dyn_cast<PassesScheduleAttr>(schedule))
    return getOrder(analysis, passes.getRest());

  Order choice;
  SmallVector<Order> branches;
  if (auto product = dyn_cast<ProductScheduleAttr>(schedule)) {
    branches.push_back(
        {product.getColumns(), product.getPasses(), product.getBlocks()});
    if (Attribute rest = product.getOtherwise())
      branches.push_back(getOrder(analysis, rest));
  } else if (auto cases = dyn_cast<CasesScheduleAttr>(schedule)) {
    llvm::append_range(choice, cases.getLimits());
  } else {
    choice.push_back(cast<AlignedScheduleAttr>(schedule).getMultiple());
  }
  for (const Branch &branch : getBranches(analysis, schedule))
    branches.push_back(getOrder(branch.analysis, branch.schedule));
  // The limit of a group's size also decides whether its sums are compensated.
  bool hasOneSize = analysis.getGroupSize().isStatic();
  if (hasOneSize && !branches.empty() && llvm::all_equal(branches))
    return branches.front();
  for (const Order &branch : branches) {
    choice.push_back(-1);
    choice.append(branch);
  }
  return choice;
}

bool norm::haveSameOrder(const ReductionAnalysis &analysis, Attribute lhs,
                         Attribute rhs) {
  return (analysis.statistics.empty() && analysis.windowDims.empty()) ||
         getOrder(analysis, lhs) == getOrder(analysis, rhs);
}
