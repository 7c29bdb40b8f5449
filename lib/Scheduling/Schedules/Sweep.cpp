//===- Sweep.cpp - Planning #norm.sweep -----------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A sweep fills the registers of each SM with rows and their parameter
// gradients, and has no more blocks than that.
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Schedule.h"
#include <cmath>

using namespace mlir;
using namespace mlir::norm;

using llvm::divideCeilSigned;

static constexpr int64_t kMaxRegisters = 255;
/// What a thread needs beside what it holds: at least this, or the second and
/// one more value for each element. Masks add the third.
static constexpr int64_t kLeastWorkingRegisters = 32, kWorkingRegisters = 8;
static constexpr int64_t kMaskRegisters = 12;
/// If nothing else fits, spilling this share still beats a second pass.
static constexpr double kMaxSpilledShare = 0.12;
static constexpr int64_t kMaxSweepVectors = 16;
/// More threads have more parameter gradients to add up, and gain nothing.
static constexpr int64_t kMaxResidentThreads = 768;
/// An SM draws its share of the bandwidth with this many loads of
/// each input in flight.
static constexpr double kSaturatingLoads = 1024;
/// If a sweep's blocks hold just one row, and take fewer steps than this, then
/// writing their parameter gradients costs more than a second pass.
static constexpr int64_t kFewestSweepSteps = 6;

/// The table of shorter samples costs about what a second read would.
static constexpr int64_t kMinSampleRows = 8;

// What each flaw of a plan costs, where having only idle elements would cost 1.
static constexpr double kLoadCost = 0.2, kUnusedThreadsCost = 0.7;
static constexpr double kNoPreloadCost = 0.4, kSingleRowCost = 1;

namespace {
struct Plan {
  Tiling tiling;
  /// On each SM.
  int64_t blocks;
  bool preload;
  bool compensate = false;
};

/// Compares the ways to lay threads over rows of up to some width.
struct SweepPlanner {
  std::optional<Plan> findBest() const;
  /// Returns how many of the plan's threads fit on an SM.
  int64_t getRoom(const Plan &plan) const;
  double getCost(const Plan &plan) const;

  const ReductionAnalysis &analysis;
  int64_t width, maxVectorWidth, minThreads, numInputs;
  bool isLong;
  /// Whether instructions bound it. It then needs threads more than loads.
  bool isCostly;
  /// The threads of a row, if they are not free.
  std::optional<int64_t> fixedThreads;
  double spilledShare = 0;
};

struct Sweep final : ScheduleKind {
  using ScheduleKind::ScheduleKind;
  Attribute plan(StringRef) const override { return planFor(std::nullopt); }
  Attribute propose() const override {
    return getLoopTiling().columns ? Attribute() : proposeWith(std::nullopt);
  }
  Attribute proposeFor(const Tiling &tiling) const override {
    return tiling.blocks > 1 ? Attribute() : proposeWith(tiling.threads);
  }
  bool holdsGroups() const override { return true; }
  bool takesRounds() const override { return true; }
  bool canCarry(Attribute schedule, const ParamReduction &sums) const override;
  Attribute planFor(std::optional<int64_t> threads) const;
  Attribute proposeWith(std::optional<int64_t> threads) const;
};
} // namespace

int64_t SweepPlanner::getRoom(const Plan &plan) const {
  const Tiling &tiling = plan.tiling;
  int64_t elements = tiling.vectorWidth * tiling.vectors;
  auto getRegisters = [&](Type type) {
    return divideCeilSigned(elements * type.getIntOrFloatBitWidth(), 32);
  };
  int64_t paramReductions = 0, loaded = 0;
  for (const ParamReduction &set : analysis.paramReductions)
    for (SumOp sum : set.sums)
      paramReductions +=
          getRegisters(sum.getType()) * (plan.compensate ? 2 : 1);
  for (const Access &input : analysis.inputs)
    if (analysis.isFullSize(input))
      loaded +=
          tiling.vectors *
          divideCeilSigned(tiling.vectorWidth * input.getElementBytes(), 4);

  // Each element holds two values across the reduction. Without a preload, they
  // take the place of most of what was loaded.
  int64_t values = getRegisters(analysis.getStatisticType());
  bool hasMasks =
      elements * tiling.threads > width || !analysis.getNumPoints().isStatic();
  int64_t working =
      std::max(kLeastWorkingRegisters,
               kWorkingRegisters + values + (hasMasks ? kMaskRegisters : 0));
  // A gate keeps its activation and the derivative of that.
  if (isCostly && numInputs > 2)
    working += 2 * values;
  int64_t live = plan.preload ? 2 * values + loaded
                              : std::max(2 * values + loaded / 4, loaded);
  // Compensation gains little, so it must not risk a spill.
  int64_t needed =
      working + live + paramReductions + (plan.compensate ? kMaskRegisters : 0);
  auto registers = static_cast<int64_t>(needed * (1 - spilledShare));
  if (registers > kMaxRegisters)
    return 0;
  // Each of an SM's four quarters has its own registers.
  return std::min<int64_t>(
      llvm::alignDown(kRegistersPerSM / llvm::alignTo(registers, 8),
                      4 * kWarpSize),
      kMaxResidentThreads);
}

double SweepPlanner::getCost(const Plan &plan) const {
  const Tiling &tiling = plan.tiling;
  auto elements = static_cast<double>(tiling.vectorWidth * tiling.vectors);
  double loads = elements / maxVectorWidth;
  auto threads =
      static_cast<double>(plan.blocks * tiling.rows * tiling.threads);
  double useful = std::min<double>(getRoom(plan), kSaturatingLoads / loads);
  // A block of one row writes parameter gradients for just that, and alone
  // overlaps nothing.
  bool isSingle = tiling.rows == 1 && (plan.blocks == 1 || !isLong);
  return elements * tiling.threads / width +
         kLoadCost * std::abs(loads - (isLong && !isCostly ? 2 : 1)) +
         kUnusedThreadsCost * std::max(1 - threads / useful, 0.0) +
         kNoPreloadCost * !plan.preload + kSingleRowCost * isSingle;
}

std::optional<Plan> SweepPlanner::findBest() const {
  int64_t vectorWidth = SymbolicSize(width).getAlignment(maxVectorWidth);
  std::optional<Plan> best;
  auto consider = [&](Plan plan) {
    plan.tiling.rows = std::min(getRoom(plan) / plan.blocks, kLargeBlock) /
                       plan.tiling.threads;
    if (plan.tiling.rows > 0 && (!best || getCost(plan) < getCost(*best)))
      best = plan;
  };
  for (int64_t vectors : llvm::seq_inclusive<int64_t>(1, kMaxSweepVectors)) {
    int64_t threads = getThreadsPerRow(
        std::max(divideCeilSigned(width, vectorWidth * vectors), minThreads));
    threads = fixedThreads.value_or(threads);
    Tiling tiling = {vectorWidth,
                     divideCeilSigned(width, vectorWidth * threads), threads};
    // One block has fewer parameter gradients, but two do not wait at each
    // other's barriers.
    int64_t preferred = isLong && threads > kWarpSize ? 2 : 1;
    if (isCostly && preferred > 1)
      consider({tiling, /*blocks=*/3, /*preload=*/true});
    for (int64_t blocks : {preferred, 3 - preferred})
      for (bool preload : {true, false})
        consider({tiling, blocks, preload});
  }
  return best;
}

bool Sweep::canCarry(Attribute schedule, const ParamReduction &sums) const {
  Tiling tiling = Tiling::of(schedule);
  ArrayRef<int64_t> own =
      ArrayRef(rows.groups).drop_front(analysis.getSampleDims().size());
  auto sumsAlong = [&](ArrayRef<int64_t> dims) {
    return sums.reduced == toDimSet(dims, analysis.extents.size());
  };
  bool hasShortSamples =
      own.size() < rows.groups.size() &&
      analysis.getExtent(own).getStatic().value_or(INT64_MAX) < kMinSampleRows;
  return (sumsAlong(rows.groups) || (sumsAlong(own) && !hasShortSamples)) &&
         !hasContiguousRuns(analysis, tiling) &&
         analysis.getExtent(rows.row).getAlignment(tiling.vectorWidth) ==
             tiling.vectorWidth;
}

Attribute Sweep::planFor(std::optional<int64_t> threads) const {
  int64_t vectorWidth = getRowVectorWidth();
  int64_t width = analysis.getMaxExtent(rows.row);
  if (width == 0 || mayTurnOutRagged() ||
      width > kLargeBlock * kMaxSweepVectors * vectorWidth)
    return {};
  SweepPlanner planner = {analysis,
                          width,
                          vectorWidth,
                          getThreadsPerPart(),
                          getNumFullSizeInputs(),
                          inputBytes >= chip.longSweepBytes,
                          hasCostlyElements(),
                          threads};
  std::optional<Plan> plan = planner.findBest();
  if (!plan) {
    planner.spilledShare = kMaxSpilledShare;
    plan = planner.findBest();
  }
  if (!plan)
    return {};

  // A second round of blocks costs less than compensating, if each block adds
  // up the parameter gradients of several rows.
  const Tiling &tiling = plan->tiling;
  int64_t numSplits = plan->blocks * chip.numSMs;
  int64_t rounds = divideCeilSigned(estimate(rows.groups),
                                    kMaxSweepSteps * numSplits * tiling.rows);
  plan->compensate = rounds > std::min<int64_t>(tiling.rows, 2);
  bool hasRoom =
      planner.getRoom(*plan) >= plan->blocks * tiling.getBlockThreads();
  return ifFits(SweepScheduleAttr::get(
      context, tiling.vectorWidth, tiling.vectors, tiling.threads, tiling.rows,
      numSplits, plan->preload, plan->compensate && hasRoom));
}

Attribute Sweep::proposeWith(std::optional<int64_t> threads) const {
  auto swept = cast_or_null<SweepScheduleAttr>(
      analysis.paramReductions.empty() ? Attribute() : planFor(threads));
  auto isCarried = [&](const ParamReduction &paramReductions) {
    return norm::canCarry(analysis, swept, chip, paramReductions);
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

template <>
ScheduleKindPtr norm::createKind<SweepScheduleAttr>(const Planner &planner) {
  return std::make_unique<Sweep>(planner);
}
