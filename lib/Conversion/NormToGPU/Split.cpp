//===- Split.cpp - Partial statistics, merge and apply --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Emitters.h"
#include "Conversion/NormToGPU/Exchange.h"
#include "Conversion/NormToGPU/Parts.h"

using namespace mlir;
using namespace mlir::norm;

/// Small blocks spread the few groups of a merge over many multiprocessors.
static constexpr int64_t kMergeBlockThreads = 64;

namespace {
/// Emits the kernels of a split, in the order of its methods.
class SplitEmitter {
public:
  SplitEmitter(KernelTarget &target, BoundOp &op, SplitScheduleAttr schedule);

  LogicalResult emit();

private:
  LogicalResult emitPartials();
  LogicalResult emitMerge();
  LogicalResult emitApply();
  LogicalResult emitApplyAcrossRanks();

  void keepStatistics(Kernel &kernel, const Site &group, const Exprs &results);
  LogicalResult applyPart(Phases &phases, Expr part);

  /// A single part is already what this rank sends.
  bool sendsPartials() const { return exchange && parts == 1; }

  KernelTarget &target;
  BoundOp &op;
  const Structure &structure;
  SplitScheduleAttr schedule;
  Tiling tiling;
  int64_t parts;
  bool hasApply;

  Parts table;
  /// Present if the op is a collective.
  std::optional<Exchange> exchange;
};
} // namespace

SplitEmitter::SplitEmitter(KernelTarget &target, BoundOp &op,
                           SplitScheduleAttr schedule)
    : target(target), op(op), structure(op.structure), schedule(schedule),
      tiling(Tiling::of(schedule)), parts(schedule.getParts()),
      hasApply(!structure.elementResults.empty() && !structure.isSinglePass()),
      table(target.host, op, parts) {
  if (AllReduceOp collective = GenericOp(structure.op).getAllReduce())
    exchange.emplace(target.host, structure, collective);
}

/// Leaves the statistics of one group, over this rank, for the last kernel.
void SplitEmitter::keepStatistics(Kernel &kernel, const Site &group,
                                  const Exprs &results) {
  if (exchange || hasApply)
    table.storeStatistics(kernel, group, results);
  if (exchange)
    exchange->post(kernel, group, results);
}

/// Part p takes the tiles p, p + parts, and so on. The grid thus sweeps each
/// unit once from front to back, and leaves its end in the cache.
LogicalResult SplitEmitter::emitPartials() {
  Phases phases(target, "partials", op, tiling);
  Kernel &kernel = phases.kernel;
  phases.prefetchParameters();
  kernel.releaseSuccessor();
  Expr part = phases.placeInRounds(kernel.getBlockId());
  std::vector<MergedGroup> merged =
      phases.merge(phases.accumulate(part, parts));
  if (sendsPartials())
    for (const MergedGroup &group : merged)
      keepStatistics(kernel, group.site, finish(structure, group.partial));
  else
    table.store(kernel, merged, part);
  return kernel.launch(phases.mapping->units * parts);
}

/// A warp, or a part of one, merges each group.
LogicalResult SplitEmitter::emitMerge() {
  if (sendsPartials() || (hasApply && schedule.getRemerge()))
    return success();

  Kernel kernel(target, "merge", kMergeBlockThreads);
  kernel.releaseSuccessor();
  kernel.awaitPredecessorHere();
  int64_t team = std::min<int64_t>(llvm::PowerOf2Ceil(parts), kWarpSize);
  int64_t groupsPerBlock = kMergeBlockThreads / team;
  Expr count = target.host.evaluate(structure.getExtent(table.groups.indexing));

  Expr position = kernel.getBlockId() * groupsPerBlock;
  position = position + kernel.getThreadId() / team;
  Coordinate group = {table.groups.indexing, position,
                      min(position, kernel.capture(count) - 1)};
  Expr isLeader = eq(kernel.getThreadId() % team, 0);
  Site site = {
      {group}, /*lanes=*/1, kernel.truth(), isLeader & group.isInside()};

  Exprs results = finish(structure, table.merge(kernel, site, team));
  keepStatistics(kernel, site, results);
  if (!exchange)
    writeGroupResults(kernel, op, site, results);
  return kernel.launch(ceilDiv(count, groupsPerBlock));
}

/// Writes the results of one part's tiles, from the last to the first.
LogicalResult SplitEmitter::applyPart(Phases &phases, Expr part) {
  phases.walkBack(part, parts);
  return phases.launch(phases.mapping->units * parts);
}

/// One block per tile, from the last tile to the first. With totals down the
/// columns a block takes a part instead, so that it has fewer of them to write.
LogicalResult SplitEmitter::emitApply() {
  if (!hasApply)
    return success();

  op.setLastUse(schedule.getEvict());
  Phases phases(target, "apply", op, tiling);
  Kernel &kernel = phases.kernel;
  // A merge takes longer than a tile, so its loads go first.
  auto getStatistics = [&](Expr round, function_ref<void()> meanwhile) {
    if (schedule.getRemerge())
      return table.remerge(phases, /*ownsGroups=*/eq(round, 0), meanwhile);
    meanwhile();
    table.share(phases);
  };
  if (!structure.totals.empty() && tiling.columns) {
    Expr part = phases.placeInRounds(kernel.getBlockId());
    getStatistics(part, [] {});
    return applyPart(phases, part);
  }

  Expr blocks = phases.mapping->units * phases.mapping->tilesPerUnit;
  Expr index =
      phases.placeInRounds(kernel.capture(blocks) - 1 - kernel.getBlockId());
  Tile tile = phases.getTile(index);
  kernel.awaitPredecessorHere();
  getStatistics(index, [&] {
    phases.preload(tile);
    kernel.keepOrder();
  });
  phases.prepareResults();
  phases.writeResults(tile);
  return phases.launch(blocks);
}

/// Every block merges the ranks for itself, so it takes many tiles: those of
/// one part, from the last to the first. An empty rank has these blocks too,
/// and they write its results per group. The wait stays at the start, because a
/// provider's kernel may release this one while earlier kernels still run.
LogicalResult SplitEmitter::emitApplyAcrossRanks() {
  op.setLastUse(schedule.getEvict());
  Phases phases(target, "apply", op, tiling);
  Kernel &kernel = phases.kernel;
  Expr part = phases.placeInRounds(kernel.getBlockId());
  SmallVector<Exprs> results;
  std::vector<MergedGroup> merged =
      phases.mapping->collect([&](const Site &group, int64_t) {
        Exprs &values =
            results.emplace_back(table.loadStatistics(kernel, group));
        values.append(exchange->merge(kernel, group));
        return Partial();
      });
  when(eq(part, 0), [&] {
    for (auto [group, values] : llvm::zip_equal(merged, results))
      writeGroupResults(kernel, op, group.site, values);
  });
  if (!hasApply)
    return kernel.launch(phases.mapping->units);

  bindStatistics(*phases.outer, structure, phases.mapping->share(results));
  return applyPart(phases, part);
}

LogicalResult SplitEmitter::emit() {
  // Only a collective gets here without groups. It still takes its turn.
  bool hasGroups = structure.getExtent(table.groups.indexing) != 0;
  if (hasGroups && (failed(emitPartials()) || failed(emitMerge())))
    return failure();
  if (!exchange)
    return emitApply();
  exchange->gather();
  return hasGroups ? emitApplyAcrossRanks() : success();
}

LogicalResult norm::emitSplit(KernelTarget &target, BoundOp &op,
                              SplitScheduleAttr schedule) {
  return SplitEmitter(target, op, schedule).emit();
}
