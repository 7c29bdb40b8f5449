//===- ProductModel.cpp - One kernel or two for a product and a norm ------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Both paths get an estimate in microseconds. The constants are fitted to an
// H100 over the shapes of `python3 -m bench.products`, which also checks the
// choice.
//
//===----------------------------------------------------------------------===//

#include "Transforms/Scheduling/ProductModel.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace mlir;
using namespace mlir::norm;

//===----------------------------------------------------------------------===//
// Estimates
//===----------------------------------------------------------------------===//

namespace {
/// The size of one call. Bytes count in millions, so that they give
/// microseconds over TB/s.
struct Problem {
  Problem(const FusedProduct &fused, int64_t rows);

  double m, n, k;
  double lhs, rhs, product;
  /// The other full-size operands.
  double others = 0;
  /// The body's work on an element, relative to a bias, a residual and a
  /// LayerNorm.
  double work;
};
} // namespace

static double countWork(const FusedProduct &fused) {
  // A function such as erf takes about this many instructions.
  constexpr double kFunction = 12, kUsual = 9;
  const Structure &structure = fused.structure;
  SetVector<Value> columnValues = fused.getColumnValues();
  double work = 0;
  for (Operation &op :
       structure.op->getRegion(0).front().without_terminator()) {
    bool isPerElement = llvm::any_of(op.getOperands(), [&](Value operand) {
      return structure.variation[operand].anyCommon(structure.reduced);
    });
    if (isPerElement && !columnValues.contains(op.getResult(0)))
      work += op.getName().getDialectNamespace() == "math" ? kFunction : 1;
  }
  return work / kUsual;
}

Problem::Problem(const FusedProduct &fused, int64_t rows)
    : m(static_cast<double>(rows)), n(static_cast<double>(fused.n)),
      k(static_cast<double>(fused.k)), work(countWork(fused)) {
  auto getSize = [](const Access &access, double elements) {
    return elements * static_cast<double>(access.getElementBytes()) / 1e6;
  };
  const Access *own = &fused.structure.inputs[fused.input];
  lhs = getSize(fused.form.operands[0], m * k);
  rhs = getSize(fused.form.operands[1], n * k);
  product = getSize(*own, m * n);
  for (const Access *access : fused.structure.getFullSizeOperands())
    others += access == own ? 0 : getSize(*access, m * n);
}

/// The time of two activities that overlap; the better, the higher `power` is.
static double overlap(double first, double second, double power) {
  return std::pow(std::pow(first, power) + std::pow(second, power), 1 / power);
}

/// Returns how much of the memory's latency a call of `bytes` feels.
static double getColdness(double bytes) { return std::min(bytes / 4, 1.0); }

static double estimateTwoKernels(const Problem &p) {
  constexpr double kLaunches = 3.05, kLatency = 0.4;
  constexpr double kTeraflops = 833, kProductTBs = 2.96;
  // Latencies: of a sum that is split along K, and of the norm of a wide row.
  constexpr double kPerRootOfK = 0.0515, kPerColumn = 0.32 / 1024;
  // The norm runs faster on what the product has left in the cache.
  constexpr double kCachedBytes = 17, kCachedTBs = 3.94, kNormTBs = 3.05;

  double product = overlap(2 * p.m * p.n * p.k / 1e6 / kTeraflops,
                           (p.lhs + p.rhs + p.product) / kProductTBs, 4);
  double cached = std::min(kCachedBytes / p.product, 1.0);
  double norm =
      (p.product + p.others) * (cached / kCachedTBs + (1 - cached) / kNormTBs);
  return kLaunches + kLatency * getColdness(p.lhs + p.rhs + p.others) +
         kPerRootOfK * std::sqrt(p.k) + kPerColumn * p.n + product + norm;
}

/// Returns the time of one stage, while a share `busy` of the GPU is at work.
static double estimateStep(const ProductTiling &tiling, double busy) {
  // For 128 x 256 sums, 64 deep; a full GPU is slower, being short of power.
  constexpr double kFullStep = 0.531, kThrottling = 0.344;
  constexpr double kShortestStep = 0.0987;
  // For each line of 64 elements that all multiprocessors fetch from the cache.
  constexpr double kPerLine = 0.43 / 320, kInLargeClusters = 1.11;

  auto sums = static_cast<double>(tiling.rows * tiling.columns);
  auto lines = static_cast<double>(
      tiling.rows + (tiling.schedule.getResident() ? 0 : tiling.columns));
  return std::max(std::max(kFullStep * sums / (128 * 256), kShortestStep) *
                      (1 + kThrottling * busy),
                  kPerLine * lines * busy *
                      (tiling.blocks > 2 ? kInLargeClusters : 1));
}

static double estimateOneKernel(const Problem &p, const ProductTiling &tiling) {
  constexpr double kLaunch = 0.912, kLatency = 1.71, kTBs = 2.94;
  // A cluster lies within one group of multiprocessors, so some are left over.
  constexpr double kResidentClusters[] = {132, 66, 39, 30};
  // The two walks over 256 columns, by one consumer and by both at once.
  constexpr double kWalksAlone = 2.01, kWalksTogether = 3.2, kExchange = 0.471;
  // How much of the left factor a second pass finds in the cache.
  constexpr double kCacheBytes = 7.88;
  // The part of a round in which loads and arithmetic cannot overlap.
  constexpr double kFill = 0.04;

  auto rows = static_cast<double>(tiling.rows);
  auto passes = static_cast<double>(tiling.passes);
  double tiles = std::ceil(p.m / rows);
  double clusters = std::min(tiles, kResidentClusters[tiling.blocks - 1]);
  double rounds = std::ceil(tiles / clusters);
  double busy =
      clusters * static_cast<double>(tiling.blocks) / kResidentClusters[0];

  double loop =
      estimateStep(tiling, busy) * passes * static_cast<double>(tiling.steps);
  double walks = static_cast<double>(tiling.getBlockColumns()) / 256 * p.work *
                 (tiling.takesTurns() ? kWalksAlone : kWalksTogether);
  double tile = loop + walks + (tiling.blocks > 1 ? kExchange : 0);
  double period = tiling.takesTurns() ? overlap(loop, tile / 2, 4) : tile;
  double compute = tile + (rounds - 1) * period;

  double missed =
      std::max(1 - kCacheBytes / (p.lhs / p.m * rows * clusters), 0.0);
  double bytes = p.lhs * (1 + (passes - 1) * missed) + p.rhs + p.others;
  double memory = bytes / kTBs;
  return kLaunch + kLatency * getColdness(bytes) + overlap(compute, memory, 8) +
         kFill * std::min(compute, memory) / rounds;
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
static ProductScheduleAttr addBuffers(const FusedProduct &fused, int64_t rows,
                                      int64_t columns, int64_t passes,
                                      int64_t blocks) {
  constexpr std::pair<bool, int64_t> kResidencyAndSlots[] = {
      {true, 2}, {false, 3}, {false, 2}, {false, 1}};
  for (int64_t fewest : {kEnoughStages, kEnoughStages - 1}) {
    for (auto [resident, slots] : kResidencyAndSlots) {
      for (int64_t stages = kMostStages; stages >= fewest; --stages) {
        auto schedule = ProductScheduleAttr::get(
            fused.structure.op->getContext(), rows, columns, passes, blocks,
            stages, slots, resident, /*from_rows=*/0, /*otherwise=*/{});
        if (!ProductTiling(fused, schedule).findObstacle())
          return schedule;
      }
    }
  }
  return {};
}

static std::vector<ProductTiling> listCandidates(const FusedProduct &fused) {
  std::vector<ProductTiling> candidates;
  auto add = [&](int64_t rows, int64_t passes, int64_t blocks) {
    int64_t columns = llvm::alignTo(llvm::divideCeil(fused.n, blocks * passes),
                                    ProductTiling::kChunkColumns);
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

//===----------------------------------------------------------------------===//
// The choice
//===----------------------------------------------------------------------===//

static ProductChoice chooseForStaticRows(const Problem &problem,
                                         ArrayRef<ProductTiling> candidates,
                                         bool force) {
  auto times =
      llvm::map_to_vector(candidates, [&](const ProductTiling &tiling) {
        return estimateOneKernel(problem, tiling);
      });
  const double *one = llvm::min_element(times);
  double two = estimateTwoKernels(problem);
  return {force || *one < two ? candidates[one - times.begin()].schedule
                              : nullptr,
          llvm::formatv("one kernel should take {0:f1} us, and two {1:f1} us",
                        *one, two)};
}

/// Chooses a candidate and the rows from which on it runs, for the least
/// geometric mean of the times over a wide range of rows. Longer calls weigh
/// more.
static ProductChoice chooseForDynamicRows(const FusedProduct &fused,
                                          ArrayRef<ProductTiling> candidates,
                                          Attribute otherwise, bool force) {
  constexpr int64_t kFewestRows = 64, kMostRows = 1 << 17;
  SmallVector<int64_t> samples;
  for (int64_t rows = kFewestRows; rows <= kMostRows; rows *= 2)
    samples.append({rows, rows * 3 / 2});

  ProductScheduleAttr best;
  int64_t fromRows = 0;
  double bestLoss = force ? std::numeric_limits<double>::infinity() : 0;
  for (const ProductTiling &tiling : candidates) {
    double loss = 0;
    for (int64_t rows : llvm::reverse(samples)) {
      Problem problem(fused, rows);
      double two = estimateTwoKernels(problem);
      loss +=
          std::sqrt(two) * std::log(estimateOneKernel(problem, tiling) / two);
      if (loss < bestLoss && (!force || rows == kFewestRows)) {
        best = tiling.schedule;
        bestLoss = loss;
        fromRows = rows;
      }
    }
  }
  if (!best)
    return {{}, "two kernels should be faster over a wide range of rows"};
  if (fromRows == kFewestRows)
    return {best, force ? "" : "that should be faster for any number of rows"};
  return {ProductScheduleAttr::get(
              best.getContext(), best.getRows(), best.getColumns(),
              best.getPasses(), best.getBlocks(), best.getStages(),
              best.getSlots(), best.getResident(), fromRows, otherwise),
          llvm::formatv("that should be faster from {0} rows on, and calls "
                        "with fewer use cuBLASLt",
                        fromRows)};
}

ProductChoice norm::chooseProductSchedule(const Structure &structure,
                                          const Chip &chip, Attribute otherwise,
                                          bool force) {
  if (!hasFusedProducts(chip))
    return {{}, "only sm_90a has a kernel that includes the norm"};
  llvm::Expected<FusedProduct> fused = FusedProduct::match(structure);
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
  std::vector<ProductTiling> candidates = listCandidates(*fused);
  if (candidates.empty())
    return {{}, "no tile fits the registers and the shared memory"};
  if (std::optional<int64_t> rows = fused->m.getStatic())
    return chooseForStaticRows(Problem(*fused, *rows), candidates, force);
  return chooseForDynamicRows(*fused, candidates, otherwise, force);
}
