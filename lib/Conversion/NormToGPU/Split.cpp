//===- Split.cpp - Partial statistics, merge and apply --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Emitters.h"
#include "Conversion/NormToGPU/Exchange.h"
#include "Conversion/NormToGPU/PartialTable.h"
#include "Conversion/NormToGPU/Phases.h"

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
  Exprs loadStatistics(Kernel &kernel, const Site &site);
  PartialTable getTable(Kernel &kernel);
  Expr getFirstEntry(Kernel &kernel, const Site &group);
  Partial mergeParts(Kernel &kernel, const Site &group, int64_t team);

  bool hasCounts() const {
    return llvm::any_of(structure.statistics, llvm::IsaPred<MomentsOp>);
  }

  /// A single part is already what this rank sends.
  bool sendsPartials() const { return exchange && parts == 1; }

  KernelTarget &target;
  BoundOp &op;
  const Structure &structure;
  SplitScheduleAttr schedule;
  Tiling tiling;
  int64_t parts;
  bool hasApply;

  /// Numbers the groups.
  Access groups;
  /// A `PartialTable` in which the parts of a group are adjacent.
  Operand partials;
  /// After a merge kernel: each result of the statistics' ops, by group.
  std::vector<Operand> statistics;
  /// Present if the op is a collective.
  std::optional<Exchange> exchange;
};
} // namespace

SplitEmitter::SplitEmitter(KernelTarget &target, BoundOp &op,
                           SplitScheduleAttr schedule)
    : target(target), op(op), structure(op.structure), schedule(schedule),
      tiling(Tiling::of(schedule)), parts(schedule.getParts()),
      hasApply(llvm::any_of(
          structure.results,
          [&](const Access &result) { return structure.isFullSize(result); })),
      groups(Access::dense(structure.getStatisticType(),
                           structure.getRowAxes().groups, structure.extents)) {
  Product words = structure.getExtent(groups.indexing) * parts *
                  (structure.getNumPartialValues() + hasCounts());
  partials = target.host.allocate(Access::dense(groups.element, 0, words));
  if (AllReduceOp collective = GenericOp(structure.op).getAllReduce())
    exchange.emplace(target.host, structure, collective);
}

/// Leaves the statistics of one group, over this rank, for the last kernel.
void SplitEmitter::keepStatistics(Kernel &kernel, const Site &group,
                                  const Exprs &results) {
  bool isRead = exchange ? !op.results.empty() : hasApply;
  while (isRead && statistics.size() < results.size())
    statistics.push_back(target.host.allocate(groups));
  for (auto [buffer, result] : llvm::zip(statistics, results))
    store(kernel, buffer, group, result);
  if (exchange)
    exchange->post(kernel, group, results);
}

Exprs SplitEmitter::loadStatistics(Kernel &kernel, const Site &site) {
  return llvm::map_to_vector(statistics, [&](Operand &buffer) {
    buffer.isInput = true;
    return load(kernel, buffer, site);
  });
}

PartialTable SplitEmitter::getTable(Kernel &kernel) {
  Value buffer = kernel.getBuffer(partials);
  return {kernel, buffer,
          kernel.evaluate(structure.getExtent(groups.indexing) * parts),
          structure.getNumPartialValues(), hasCounts()};
}

Expr SplitEmitter::getFirstEntry(Kernel &kernel, const Site &group) {
  return getOffsets(kernel, groups, group) * parts;
}

Partial SplitEmitter::mergeParts(Kernel &kernel, const Site &group,
                                 int64_t team) {
  Expr first = getFirstEntry(kernel, group);
  return getTable(kernel).merge(
      structure, parts, std::min<int64_t>(llvm::PowerOf2Ceil(parts), team),
      [&](Expr part) { return first + part; });
}

/// Blocks take the units in turn, round after round. Returns the round.
static Expr placeInRounds(Phases &phases, Expr block) {
  Expr units = phases.kernel.capture(phases.mapping->units);
  Expr unit = block % units;
  phases.place(unit, phases.kernel.constant(0));
  return block / units;
}

/// Part p takes the tiles p, p + parts, and so on. The grid thus sweeps each
/// unit once from front to back, and leaves its end in the cache.
LogicalResult SplitEmitter::emitPartials() {
  Phases phases(target, "partials", op, tiling);
  Kernel &kernel = phases.kernel;
  // This comes after the wait, so the later kernels find the op's inputs ready.
  kernel.releaseSuccessor();
  Expr part = placeInRounds(phases, kernel.getBlockId());
  for (const MergedGroup &group :
       phases.mapping->merge(phases.accumulate(part, parts))) {
    if (sendsPartials()) {
      keepStatistics(kernel, group.site, finish(structure, group.partial));
      continue;
    }
    PartialTable table = getTable(kernel);
    when(group.site.active, [&] {
      table.store(getFirstEntry(kernel, group.site) + part, group.partial);
    });
  }
  partials.isInput = true;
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
  Expr count = target.host.evaluate(structure.getExtent(groups.indexing));

  Expr position = kernel.getBlockId() * groupsPerBlock;
  position = position + kernel.getThreadId() / team;
  Coordinate group = {groups.indexing, position,
                      min(position, kernel.capture(count) - 1)};
  Expr isLeader = eq(kernel.getThreadId() % team, 0);
  Site site = {
      {group}, /*lanes=*/1, kernel.truth(), isLeader & group.isInside()};

  Exprs results = finish(structure, mergeParts(kernel, site, team));
  keepStatistics(kernel, site, results);
  if (!exchange)
    writeGroupResults(kernel, op, site, results);
  return kernel.launch(ceilDiv(count, groupsPerBlock));
}

/// One block per tile, from the last tile to the first.
LogicalResult SplitEmitter::emitApply() {
  if (!hasApply)
    return success();

  op.setLastUse(schedule.getEvict());
  Phases phases(target, "apply", op, tiling);
  Kernel &kernel = phases.kernel;
  Expr blocks = phases.mapping->units * phases.mapping->tilesPerUnit;
  Expr index =
      placeInRounds(phases, kernel.capture(blocks) - 1 - kernel.getBlockId());
  Tile tile = phases.getTile(index);
  phases.preload(tile);
  kernel.awaitPredecessorHere();
  if (schedule.getRemerge()) {
    std::vector<MergedGroup> merged =
        phases.mapping->collect([&](const Site &group, int64_t team) {
          return mergeParts(kernel, group, team);
        });
    phases.publish(merged, /*ownsGroups=*/eq(index, 0));
  } else {
    bindStatistics(*phases.outer, structure,
                   loadStatistics(kernel, phases.outer->getSite()));
  }
  phases.prepareResults();
  phases.writeResults(tile);
  return kernel.launch(blocks);
}

/// Every block merges the ranks for itself, so it takes many tiles: those of
/// one part, from the last to the first. An empty rank has these blocks too,
/// and they write its results per group. The wait stays at the start, because a
/// provider's kernel may release this one while earlier kernels still run.
LogicalResult SplitEmitter::emitApplyAcrossRanks() {
  if (op.results.empty())
    return success();

  op.setLastUse(schedule.getEvict());
  Phases phases(target, "apply", op, tiling);
  Kernel &kernel = phases.kernel;
  Expr part = placeInRounds(phases, kernel.getBlockId());
  SmallVector<Exprs> results;
  std::vector<MergedGroup> merged =
      phases.mapping->collect([&](const Site &group, int64_t) {
        Exprs &values = results.emplace_back(loadStatistics(kernel, group));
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
  phases.prepareResults();
  Expr tiles = kernel.capture(phases.mapping->tilesPerUnit);
  forEach(part, tiles, kernel.constant(parts), {},
          [&](Expr index, const Exprs &) {
            Tile tile = phases.getTile(tiles - 1 - index);
            phases.writeResults(tile);
            return Exprs();
          });
  return kernel.launch(phases.mapping->units * parts);
}

LogicalResult SplitEmitter::emit() {
  // Only a collective gets here without groups. It still takes its turn.
  bool hasGroups = structure.getExtent(groups.indexing) != 0;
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
