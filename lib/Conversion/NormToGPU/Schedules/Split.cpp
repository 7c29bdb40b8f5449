//===- Split.cpp - Partial statistics, merge and apply --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Emitters.h"
#include "Conversion/NormToGPU/Exchange.h"
#include "Conversion/NormToGPU/SplitPartials.h"

using namespace mlir;
using namespace mlir::norm;

/// Small blocks spread the few groups of a merge over many SMs.
static constexpr int64_t kMergeBlockThreads = 64;

namespace {
/// Emits the kernels of a split, in the order of its methods.
class SplitEmitter {
public:
  SplitEmitter(KernelTarget &target, const BoundOp &op,
               SplitScheduleAttr schedule);

  LogicalResult emit();

private:
  LogicalResult emitPartials();
  LogicalResult emitMerge();
  LogicalResult emitApply();
  LogicalResult emitApplyAcrossRanks();

  void keepStatistics(Kernel &kernel, const Coordinates &group,
                      const Exprs &results);
  LogicalResult applySplit(ReductionEmitter &emitter, Expr splitIndex);

  /// A single part is already what this rank sends.
  bool sendsPartials() const { return exchange && numSplits == 1; }

  KernelTarget &target;
  const BoundOp &op;
  const ReductionAnalysis &analysis;
  SplitScheduleAttr schedule;
  Tiling tiling;
  int64_t numSplits;
  bool hasApply;

  SplitPartials table;
  /// Present if the op is a collective.
  std::optional<Exchange> exchange;
};
} // namespace

SplitEmitter::SplitEmitter(KernelTarget &target, const BoundOp &op,
                           SplitScheduleAttr schedule)
    : target(target), op(op), analysis(op.analysis), schedule(schedule),
      tiling(Tiling::of(schedule)), numSplits(schedule.getParts()),
      hasApply(!analysis.elementResults.empty() && !analysis.isSinglePass()),
      table(target.host, op, numSplits) {
  if (AllReduceOp collective = GenericOp(analysis.op).getAllReduce())
    exchange.emplace(target.host, analysis, collective);
}

/// Leaves the statistics of one group, over this rank, for the last kernel.
void SplitEmitter::keepStatistics(Kernel &kernel, const Coordinates &group,
                                  const Exprs &results) {
  if (exchange || hasApply)
    table.storeStatistics(kernel, group, results);
  if (exchange)
    exchange->post(kernel, group, results);
}

/// Split p takes the tiles p, p + splits, and so on. The grid thus sweeps each
/// work tile once from front to back, and leaves its end in the cache.
LogicalResult SplitEmitter::emitPartials() {
  ReductionEmitter emitter(target, "partials", op, tiling);
  Kernel &kernel = emitter.kernel;
  emitter.prefetchParameters();
  kernel.launchDependents();
  Expr splitIndex = emitter.placeInRounds(kernel.getBlockId());
  std::vector<MergedGroup> merged =
      emitter.merge(emitter.accumulate(splitIndex, numSplits));
  if (sendsPartials())
    for (const MergedGroup &group : merged)
      keepStatistics(kernel, group.coords, finish(group.partial));
  else
    table.store(kernel, merged, splitIndex);
  return kernel.launch(emitter.mapping->workTiles * numSplits);
}

/// A warp, or a part of one, merges each group.
LogicalResult SplitEmitter::emitMerge() {
  if (sendsPartials() || (hasApply && schedule.getRemerge()))
    return success();

  Kernel kernel(target, "merge", kMergeBlockThreads);
  kernel.launchDependents();
  kernel.waitForDependenciesHere();
  int64_t numLanes =
      std::min<int64_t>(llvm::PowerOf2Ceil(numSplits), kWarpSize);
  int64_t groupsPerBlock = kMergeBlockThreads / numLanes;
  Expr count = target.host.evaluate(analysis.getExtent(table.groups.indexing));

  Expr position = kernel.getBlockId() * groupsPerBlock;
  position = position + kernel.getThreadId() / numLanes;
  Coordinate group = {table.groups.indexing, position,
                      min(position, kernel.capture(count) - 1)};
  Expr isLeader = eq(kernel.getThreadId() % numLanes, 0);
  Coordinates coords = {
      {group}, /*vectorWidth=*/1, kernel.truth(), isLeader & group.isInside()};

  Exprs results = finish(table.merge(kernel, coords, numLanes));
  keepStatistics(kernel, coords, results);
  if (!exchange)
    writeGroupResults(kernel, op, coords, results);
  return kernel.launch(ceilDiv(count, groupsPerBlock));
}

/// Writes the results of one split's tiles, from the last to the first.
LogicalResult SplitEmitter::applySplit(ReductionEmitter &emitter,
                                       Expr splitIndex) {
  emitter.writeResultsInReverse(splitIndex, numSplits, schedule.getEvict());
  return emitter.launch(emitter.mapping->workTiles * numSplits);
}

/// One block per tile, from the last tile to the first. With parameter
/// gradients down the columns a block takes a split instead, so that it has
/// fewer of them to write.
LogicalResult SplitEmitter::emitApply() {
  if (!hasApply)
    return success();

  ReductionEmitter emitter(target, "apply", op, tiling);
  Kernel &kernel = emitter.kernel;
  // A merge takes longer than a tile, so its loads go first.
  auto getStatistics = [&](Expr round, function_ref<void()> meanwhile) {
    if (schedule.getRemerge())
      return table.remerge(emitter, /*ownsGroups=*/eq(round, 0), meanwhile);
    meanwhile();
    table.share(emitter);
  };
  if (!analysis.paramReductions.empty() && tiling.columns) {
    Expr splitIndex = emitter.placeInRounds(kernel.getBlockId());
    getStatistics(splitIndex, [] {});
    return applySplit(emitter, splitIndex);
  }

  Expr blocks = emitter.mapping->workTiles * emitter.mapping->stepsPerWorkTile;
  Expr index =
      emitter.placeInRounds(kernel.capture(blocks) - 1 - kernel.getBlockId());
  Tile tile = emitter.getTile(index);
  kernel.waitForDependenciesHere();
  getStatistics(index, [&] {
    emitter.preload(tile, schedule.getEvict());
    kernel.keepOrder();
  });
  emitter.prepareResults();
  emitter.writeResults(tile, schedule.getEvict());
  return emitter.launch(blocks);
}

/// Every block merges the ranks for itself, so it takes many tiles: those of
/// one split, from the last to the first. An empty rank has these blocks too,
/// and they write its results per group. The wait stays at the start, because a
/// provider's kernel may release this one while earlier kernels still run.
LogicalResult SplitEmitter::emitApplyAcrossRanks() {
  ReductionEmitter emitter(target, "apply", op, tiling);
  Kernel &kernel = emitter.kernel;
  Expr splitIndex = emitter.placeInRounds(kernel.getBlockId());
  SmallVector<Exprs> results;
  std::vector<MergedGroup> merged =
      emitter.mapping->collect([&](const Coordinates &group, int64_t) {
        Exprs &values =
            results.emplace_back(table.loadStatistics(kernel, group));
        values.append(exchange->merge(kernel, group));
        return Partial();
      });
  when(eq(splitIndex, 0), [&] {
    for (auto [group, values] : llvm::zip_equal(merged, results))
      writeGroupResults(kernel, op, group.coords, values);
  });
  if (!hasApply)
    return kernel.launch(emitter.mapping->workTiles);

  bindStatistics(*emitter.outer, analysis.statistics,
                 emitter.mapping->share(results));
  return applySplit(emitter, splitIndex);
}

LogicalResult SplitEmitter::emit() {
  // Only a collective gets here without groups. It still takes its turn.
  bool hasGroups = analysis.getExtent(table.groups.indexing) != 0;
  if (hasGroups && (failed(emitPartials()) || failed(emitMerge())))
    return failure();
  if (!exchange)
    return emitApply();
  exchange->gather();
  return hasGroups ? emitApplyAcrossRanks() : success();
}

template <>
LogicalResult norm::emit(KernelTarget &target, const BoundOp &op,
                         SplitScheduleAttr schedule) {
  return SplitEmitter(target, op, schedule).emit();
}
