//===- CostModel.cpp - One kernel or two for a matmul and a norm ----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Both paths get an estimate in microseconds. The constants are fitted to an
// H100, by the method of `python3 -m bench.products`, which checks the choice.
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Gemm/GemmTiling.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <limits>

using namespace mlir;
using namespace mlir::norm;

//===----------------------------------------------------------------------===//
// Estimates
//===----------------------------------------------------------------------===//

namespace {
/// The size of one call. Bytes count in millions, so that they give
/// microseconds over TB/s.
struct Problem {
  Problem(const FusedGemm &fused, const Chip &chip, int64_t rows);
  Problem withRows(int64_t rows) const;

  double numSMs;
  /// The memory's peak bandwidth in TB/s. Kernels reach a share of it.
  double bandwidth;
  double m, n, k;
  double lhs, rhs, matmul;
  /// The other full-size operands.
  double others = 0;
  /// The body's work on an element, relative to a bias, a residual and a
  /// LayerNorm.
  double work;
};
} // namespace

/// Returns about how many instructions `op` takes for each element.
static double countInstructions(Operation *op) {
  // The factor of moments joins the subtraction of their mean.
  if (llvm::any_of(op->getOperands(), [](Value operand) {
        auto moments = operand.getDefiningOp<ScaledMomentsOp>();
        return moments && operand == moments.getFactor();
      }))
    return 0;
  if (isa<ScaledSquaresOp>(op))
    return 2;
  return op->getName().getDialectNamespace() == "math" ? 12 : 1;
}

static double countWork(const FusedGemm &fused) {
  constexpr double kUsual = 9;
  const ReductionAnalysis &analysis = fused.analysis;
  SetVector<Value> columnValues = fused.getColumnValues();
  double work = 0;
  for (Operation &op : analysis.op->getRegion(0).front().without_terminator()) {
    bool isPerElement = llvm::any_of(op.getOperands(), [&](Value operand) {
      return analysis.variation[operand].anyCommon(analysis.reduced);
    });
    if (isPerElement && !columnValues.contains(op.getResult(0)))
      work += countInstructions(&op);
  }
  return work / kUsual;
}

Problem::Problem(const FusedGemm &fused, const Chip &chip, int64_t rows)
    : numSMs(static_cast<double>(chip.numSMs)),
      bandwidth(static_cast<double>(chip.bandwidth) / 1000),
      m(static_cast<double>(rows)), n(static_cast<double>(fused.n)),
      k(static_cast<double>(fused.k)), work(countWork(fused)) {
  auto getSize = [](const Access &access, double elements) {
    return elements * static_cast<double>(access.getElementBytes()) / 1e6;
  };
  const Access *own = &fused.analysis.inputs[fused.products.front().input];
  lhs = getSize(fused.getForm().operands[0], m * k);
  rhs = getSize(fused.getForm().operands[1], n * k);
  matmul = getSize(*own, m * n);
  for (const Access *access : fused.analysis.getFullSizeOperands())
    others += access == own ? 0 : getSize(*access, m * n);
}

Problem Problem::withRows(int64_t rows) const {
  Problem scaled = *this;
  for (double *size : {&scaled.lhs, &scaled.matmul, &scaled.others})
    *size *= static_cast<double>(rows) / m;
  scaled.m = static_cast<double>(rows);
  return scaled;
}

/// The time of two activities that overlap; the better, the higher `power` is.
static double overlap(double first, double second, double power) {
  return std::pow(std::pow(first, power) + std::pow(second, power), 1 / power);
}

/// The share of the SMs that clusters of 1 to 4 blocks can occupy. A cluster
/// lies within one GPC, so some SMs are left over.
static constexpr double kClusteredShare[] = {1, 1, 0.89, 0.91};

/// Returns how much of the memory's latency a call feels. The operands of a
/// small one tend to stay in the cache from one call to the next.
static double getColdness(const Problem &p) {
  constexpr double kWarmBytes = 0.6, kColdBytes = 1.5;
  double bytes = p.lhs + p.rhs + p.others;
  return std::clamp((bytes - kWarmBytes) / (kColdBytes - kWarmBytes), 0.0, 1.0);
}

/// Returns how long the SMs take over cuBLASLt's matmul, with
/// tiles of `rows` by `columns`. Each tile walks along K in steps of 64, which
/// take a while however small it is.
static double estimateLibraryTiles(const Problem &p, double rows,
                                   double columns) {
  constexpr double kTeraflopsPerSM = 829.0 / 132;
  constexpr double kShortestStep = 0.017, kPerLine = 0.255 / 320;
  constexpr double kIfCold = 0.225, kPerStoredSum = 0.675 / (128 * 256);
  // Splitting K over idle SMs needs a kernel that adds the parts.
  constexpr double kSplit = 3.03;

  double tiles = std::ceil(p.m / rows) * std::ceil(p.n / columns);
  double steps = std::ceil(p.k / 64);
  double step = std::max(2 * rows * columns * 64 / 1e6 / kTeraflopsPerSM,
                         (kShortestStep + kPerLine * (rows + columns)) *
                             (1 + kIfCold * getColdness(p)));
  double time = std::ceil(tiles / p.numSMs) * steps * step;
  if (double parts = std::min(std::floor(p.numSMs / tiles), steps); parts > 1)
    time = std::min(time, kSplit + steps / parts * step);
  return time + kPerStoredSum * rows * columns;
}

static double estimateTwoKernels(const Problem &p) {
  constexpr double kLaunches = 3.48, kLatency = 0.947, kMatmulShare = 0.832;
  // The latency of the norm of a wide row.
  constexpr double kPerColumn = 0.0891 / 1024;
  // The norm runs faster on what the matmul has left in the cache.
  constexpr double kCachedBytes = 10.3, kCachedTBs = 5.08, kNormShare = 0.886;

  // cuBLASLt has tiles of about any size that the registers hold.
  double compute = std::numeric_limits<double>::infinity();
  for (int columns = 64; columns <= 256; columns += 64)
    for (int rows = 16; rows <= 256 && rows * columns <= 128 * 256; rows += 16)
      compute = std::min(compute, estimateLibraryTiles(p, rows, columns));
  double matmul = overlap(
      compute, (p.lhs + p.rhs + p.matmul) / (kMatmulShare * p.bandwidth), 4);
  double cached = std::min(kCachedBytes / p.matmul, 1.0);
  double norm =
      (p.matmul + p.others) *
      (cached / kCachedTBs + (1 - cached) / (kNormShare * p.bandwidth));
  return kLaunches + kLatency * getColdness(p) + kPerColumn * p.n + matmul +
         norm;
}

/// Returns the time of the loops over K for a tile, while a share `busy` of the
/// GPU is at work for `rounds` rounds.
static double estimateLoops(const GemmTiling &tiling, double busy,
                            double rounds) {
  // For 128 x 256 sums, 64 deep.
  constexpr double kFullStep = 0.578, kShortestStep = 0.0909;
  // For each line of 64 elements that comes from the cache, and for each that
  // lies beyond the weight and is filled with zeros.
  constexpr double kPerLine = 0.344 / 320, kPerAbsentLine = 0.0957 / 64;
  // Without a pause between tiles, a large cluster overloads the cache.
  constexpr double kWithoutPause = 0.0828;

  bool loadsRhs = !tiling.schedule.getResident();
  auto sums = static_cast<double>(tiling.rows * tiling.columns);
  auto lines =
      static_cast<double>(tiling.rows + (loadsRhs ? tiling.columns : 0));
  auto absent = static_cast<double>(
      loadsRhs ? tiling.blocks * tiling.getBlockColumns() - tiling.fused.n : 0);
  double multiply = std::max(kFullStep * sums / (128 * 256), kShortestStep);
  double fetch = kPerLine * lines * std::sqrt(busy);
  if (tiling.takesTurns() && tiling.blocks > 2)
    fetch *= 1 + kWithoutPause * (1 - 1 / rounds);
  return (overlap(multiply, fetch, 4) * static_cast<double>(tiling.passes - 1) +
          overlap(multiply, fetch + kPerAbsentLine * absent, 4)) *
         static_cast<double>(tiling.steps);
}

/// Returns the time of the two passes over a tile.
static double estimatePasses(const Problem &p, const GemmTiling &tiling) {
  // For 256 columns, by one consumer and by both at once.
  constexpr double kAlone = 1.49, kTogether = 2.06, kExchange = 0.335;
  // With a single slot, a consumer waits for each chunk.
  constexpr double kChunkWait = 0.186;

  return static_cast<double>(tiling.getBlockColumns()) / 256 * p.work *
             (tiling.takesTurns() ? kAlone : kTogether) +
         (tiling.blocks > 1 ? kExchange : 0) +
         (tiling.schedule.getSlots() == 1
              ? kChunkWait * static_cast<double>(tiling.getChunks())
              : 0);
}

static double estimateOneKernel(const Problem &p, const GemmTiling &tiling) {
  constexpr double kLaunch = 1.35, kLatency = 0.788;
  constexpr double kShare = 0.901, kInLargeClusters = 1.14;
  // The cache fetches 128 elements at a time, which two blocks may split.
  constexpr double kIfSplit = 1.08;
  // How much of the left factor a second pass finds in the cache.
  constexpr double kCacheBytes = 7.57;
  // Nothing overlaps the stores of the last round.
  constexpr double kPerLastByte = 0.121;

  auto rows = static_cast<double>(tiling.rows);
  auto passes = static_cast<double>(tiling.passes);
  double tiles = std::ceil(p.m / rows);
  double room = std::floor(p.numSMs * kClusteredShare[tiling.blocks - 1] /
                           static_cast<double>(tiling.blocks));
  double clusters = std::min(tiles, std::max(room, 1.0));
  double rounds = std::ceil(tiles / clusters);
  double busy = clusters * static_cast<double>(tiling.blocks) / p.numSMs;

  double loop = estimateLoops(tiling, busy, rounds);
  double tile = loop + estimatePasses(p, tiling);
  double period = tiling.takesTurns() ? overlap(loop, tile / 2, 4) : tile;
  double compute = tile + (rounds - 1) * period;

  double missed =
      std::max(1 - kCacheBytes / (p.lhs / p.m * rows * clusters), 0.0);
  double bytes = p.lhs * (1 + (passes - 1) * missed) + p.rhs + p.others;
  double memory = bytes / (kShare * p.bandwidth) *
                  (tiling.blocks > 2 ? kInLargeClusters : 1);
  if (tiling.blocks > 1 && tiling.getBlockColumns() % 128 != 0)
    memory *= kIfSplit;
  return kLaunch + kLatency * getColdness(p) + overlap(compute, memory, 3) +
         kPerLastByte * p.matmul / rounds;
}

//===----------------------------------------------------------------------===//
// Candidates
//===----------------------------------------------------------------------===//

static constexpr int64_t kMaxPassColumns = 256;
static constexpr int64_t kMaxBlocks = 4;
/// Fewer stages leave the tensor cores waiting, and more gain nothing.
static constexpr int64_t kEnoughStages = 4, kMostStages = 8;

/// Shares out the shared memory: first to a resident weight, then to enough
/// stages, then to slots. Returns null if the tile does not fit.
static ProductScheduleAttr addBuffers(const FusedGemm &fused, int64_t rows,
                                      int64_t columns, int64_t passes,
                                      int64_t blocks) {
  constexpr std::pair<bool, int64_t> kResidencyAndSlots[] = {
      {true, 2}, {false, 3}, {false, 2}, {false, 1}};
  for (int64_t fewest : {kEnoughStages, kEnoughStages - 1}) {
    for (auto [resident, slots] : kResidencyAndSlots) {
      for (int64_t stages = kMostStages; stages >= fewest; --stages) {
        auto schedule = ProductScheduleAttr::get(
            fused.analysis.op->getContext(), rows, columns, passes, blocks,
            stages, slots, resident, /*depth=*/64, /*turns=*/false,
            /*multicast=*/false, /*from_rows=*/0, /*otherwise=*/{},
            /*except=*/{});
        if (!GemmTiling(fused, schedule).findObstacle())
          return schedule;
      }
    }
  }
  return {};
}

static std::vector<GemmTiling> listCandidates(const FusedGemm &fused) {
  std::vector<GemmTiling> candidates;
  auto add = [&](int64_t rows, int64_t passes, int64_t blocks) {
    int64_t columns = llvm::alignTo(llvm::divideCeil(fused.n, blocks * passes),
                                    GemmTiling::kChunkColumns);
    bool hasIdlePass = (blocks * passes - 1) * columns >= fused.n;
    if (columns > kMaxPassColumns || hasIdlePass)
      return;
    if (auto schedule = addBuffers(fused, rows, columns, passes, blocks))
      candidates.emplace_back(fused, schedule);
  };
  for (int64_t blocks = kMaxBlocks; blocks > 0; --blocks) {
    add(/*rows=*/64, /*passes=*/1, blocks);
    add(/*rows=*/128, /*passes=*/1, blocks);
    // A second pass only serves to keep the cluster small.
    if (blocks <= 2 && fused.n > blocks * kMaxPassColumns)
      add(/*rows=*/128, /*passes=*/2, blocks);
  }
  return candidates;
}

/// Keeps the candidates that share a row out among the fewest blocks in one
/// pass. They differ in their rows alone, and so add in the same order.
static std::vector<GemmTiling> keepOneOrder(ArrayRef<GemmTiling> candidates) {
  auto getRank = [](const GemmTiling &tiling) {
    return std::pair(tiling.passes, tiling.blocks);
  };
  auto best = *llvm::min_element(llvm::map_range(candidates, getRank));
  std::vector<GemmTiling> kept;
  for (const GemmTiling &tiling : candidates)
    if (getRank(tiling) == best)
      kept.push_back(tiling);
  return kept;
}

//===----------------------------------------------------------------------===//
// The choice
//===----------------------------------------------------------------------===//

static GemmChoice chooseForStaticRows(const Problem &problem,
                                      ArrayRef<GemmTiling> candidates,
                                      bool force) {
  auto times = llvm::map_to_vector(candidates, [&](const GemmTiling &tiling) {
    return estimateOneKernel(problem, tiling);
  });
  // Of tiles that are about as fast, the first is the narrowest, and so leaves
  // the least to do after the last load.
  constexpr double kTie = 1.01;
  double least = *llvm::min_element(times);
  const double *one =
      llvm::find_if(times, [&](double time) { return time <= kTie * least; });
  double two = estimateTwoKernels(problem);
  return {force || *one < two ? candidates[one - times.begin()].schedule
                              : nullptr,
          llvm::formatv("one kernel should take {0:f1} us, and two {1:f1} us",
                        *one, two)};
}

namespace {
/// The calls with `first` to `last` rows. A *path* is the index of a candidate,
/// or one more than the last of those for cuBLASLt.
struct RowRange {
  int64_t first, last;
  /// The logarithm of the time of each path.
  SmallVector<double, 12> costs;
  size_t path = 0;
};
using Paths = SmallVector<size_t, 8>;
} // namespace

/// Divides all numbers of rows finely enough to see where a round begins.
static std::vector<RowRange> sampleRows(const FusedGemm &fused,
                                        const Chip &chip,
                                        ArrayRef<GemmTiling> candidates) {
  constexpr int64_t kTile = GemmTiling::kBandRows, kMostRows = 1 << 18;
  constexpr int64_t kResolution = 64;
  Problem unit(fused, chip, kTile);
  std::vector<RowRange> ranges;
  for (int64_t tiles = 1; tiles * kTile <= kMostRows;
       tiles += tiles / kResolution + 1) {
    RowRange range = {
        ranges.empty() ? 1 : ranges.back().last + 1, tiles * kTile, {}};
    Problem problem = unit.withRows(range.last);
    for (const GemmTiling &tiling : candidates)
      range.costs.push_back(std::log(estimateOneKernel(problem, tiling)));
    range.costs.push_back(std::log(estimateTwoKernels(problem)));
    ranges.push_back(range);
  }
  return ranges;
}

static size_t findFastest(const RowRange &range, const Paths &paths) {
  return *llvm::min_element(paths, [&](size_t lhs, size_t rhs) {
    return range.costs[lhs] < range.costs[rhs];
  });
}

/// Returns the paths that are worth compiling. The loss integrates log(time)
/// over log(rows), so that a percent counts the same at any size.
static Paths choosePaths(ArrayRef<RowRange> ranges, size_t library,
                         bool force) {
  constexpr double kLossPerPath = 0.015;
  constexpr size_t kMostKernels = 4;
  // Calls with fewer rows weigh nothing.
  constexpr int64_t kFewestRows = 8;
  auto weights = llvm::map_to_vector(ranges, [&](const RowRange &range) {
    return std::log(
        static_cast<double>(range.last) /
        static_cast<double>(std::max(range.first - 1, kFewestRows)));
  });

  Paths best;
  double bestLoss = std::numeric_limits<double>::infinity();
  for (unsigned set = 1; set < 1U << (library + !force); ++set) {
    Paths paths;
    for (size_t path : llvm::seq(library + 1))
      if (set >> path & 1)
        paths.push_back(path);
    if (paths.size() - (paths.back() == library) > kMostKernels)
      continue;
    double loss = kLossPerPath * static_cast<double>(paths.size());
    for (auto [range, weight] : llvm::zip_equal(ranges, weights))
      loss += weight * range.costs[findFastest(range, paths)];
    if (loss < bestLoss)
      std::tie(best, bestLoss) = {paths, loss};
  }
  return best;
}

/// Gives each range one of `paths`, and joins neighbours that get the same.
static std::vector<RowRange> assignPaths(ArrayRef<RowRange> ranges,
                                         const Paths &paths) {
  // The estimates cannot tell less apart.
  constexpr double kLeastGain = 0.02;
  std::vector<RowRange> joined;
  for (const RowRange &range : ranges) {
    size_t path = findFastest(range, paths);
    if (joined.empty() ||
        range.costs[path] + kLeastGain < range.costs[joined.back().path])
      joined.push_back({range.first, range.last, /*costs=*/{}, path});
    joined.back().last = range.last;
  }
  joined.back().last = std::numeric_limits<int64_t>::max();
  return joined;
}

/// Returns `own` for the ranges of `path`, and `rest` for those of `restPaths`.
static ProductScheduleAttr chain(ProductScheduleAttr own, size_t path,
                                 Attribute rest, const Paths &restPaths,
                                 ArrayRef<RowRange> ranges) {
  ranges = ranges.drop_until(
      [&](const RowRange &range) { return range.path == path; });
  SmallVector<int64_t> except;
  for (const RowRange &range : ranges) {
    if (!llvm::is_contained(restPaths, range.path))
      continue;
    if (!except.empty() && except.back() + 1 == range.first)
      except.back() = range.last;
    else
      except.append({range.first, range.last});
  }
  MLIRContext *context = own.getContext();
  return ProductScheduleAttr::get(
      context, own.getRows(), own.getColumns(), own.getPasses(),
      own.getBlocks(), own.getStages(), own.getSlots(), own.getResident(),
      own.getDepth(), own.getTurns(), own.getMulticast(),
      rest ? ranges.front().first : 0, rest,
      except.empty() ? nullptr : DenseI64ArrayAttr::get(context, except));
}

/// No path suits all sizes. Few rows need narrow tiles to fill the GPU, and
/// many rows wide ones to load less; and cuBLASLt, with its many tiles, wins
/// wherever ours would leave the last round nearly empty.
static GemmChoice chooseForDynamicRows(const FusedGemm &fused, const Chip &chip,
                                       ArrayRef<GemmTiling> candidates,
                                       Attribute otherwise, bool force) {
  size_t library = candidates.size();
  std::vector<RowRange> ranges = sampleRows(fused, chip, candidates);
  ranges = assignPaths(ranges, choosePaths(ranges, library, force));
  auto libraryRanges = llvm::count_if(
      ranges, [&](const RowRange &range) { return range.path == library; });

  Attribute schedule = libraryRanges ? otherwise : Attribute();
  Paths chained = {library};
  for (const RowRange &range : ranges) {
    if (llvm::is_contained(chained, range.path))
      continue;
    schedule = chain(candidates[range.path].schedule, range.path, schedule,
                     chained, ranges);
    chained.push_back(range.path);
  }

  auto matmul = dyn_cast<ProductScheduleAttr>(schedule);
  if (!matmul)
    return {{}, "two kernels should be faster over a wide range of rows"};
  if (!libraryRanges)
    return {matmul,
            force ? "" : "that should be faster for any number of rows"};
  if (libraryRanges > 1 || ranges.front().path != library)
    return {matmul, "that should be faster for some numbers of rows, and the "
                    "other calls use cuBLASLt"};
  return {matmul,
          llvm::formatv("that should be faster from {0} rows on, and calls "
                        "with fewer use cuBLASLt",
                        ranges[1].first)};
}

GemmChoice norm::chooseGemmSchedule(const ReductionAnalysis &analysis,
                                    const Chip &chip, Attribute otherwise,
                                    bool force) {
  if (!hasFusedGemm(chip))
    return {{}, "only sm_90a has a kernel that includes the norm"};
  llvm::Expected<FusedGemm> fused = FusedGemm::match(analysis);
  if (!fused)
    return {{}, llvm::toString(fused.takeError())};
  if (fused->n > kMaxBlocks * kMaxPassColumns)
    return {{},
            llvm::formatv("its rows are wider than {0}",
                          kMaxBlocks * kMaxPassColumns)};
  if (fused->hasDirectOperands && !force)
    return {{},
            "the norm has a full-size operand that is not in f16 or bf16 "
            "with contiguous, 16-byte aligned rows"};
  std::vector<GemmTiling> candidates = listCandidates(*fused);
  if (candidates.empty())
    return {{}, "no tile fits the registers and the shared memory"};
  if (analysis.isBatchInvariant)
    candidates = keepOneOrder(candidates);
  if (std::optional<int64_t> rows = fused->m.getStatic())
    return chooseForStaticRows(Problem(*fused, chip, *rows), candidates, force);
  return chooseForDynamicRows(*fused, chip, candidates, otherwise, force);
}
