//===- Split.cpp - Partial statistics, merge and apply --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Emitters.h"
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

  LogicalResult emitPartials();
  LogicalResult emitMerge();
  LogicalResult emitApply();

private:
  PartialTable getTable(Kernel &kernel);
  Expr getFirstEntry(Kernel &kernel, const Site &group);
  Partial mergeParts(Kernel &kernel, const Site &group, int64_t team);

  bool hasCounts() const {
    return llvm::any_of(structure.statistics, llvm::IsaPred<MomentsOp>);
  }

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
  PartialTable table = getTable(kernel);
  for (const MergedGroup &group :
       phases.mapping->merge(phases.accumulate(part, parts)))
    when(group.site.active, [&] {
      table.store(getFirstEntry(kernel, group.site) + part, group.partial);
    });
  partials.isInput = true;
  return kernel.launch(phases.mapping->units * parts);
}

/// A warp, or a part of one, merges each group.
LogicalResult SplitEmitter::emitMerge() {
  if (hasApply && schedule.getRemerge())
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
  for (size_t index = 0; hasApply && index < results.size(); ++index)
    statistics.push_back(target.host.allocate(groups));
  for (auto [buffer, result] : llvm::zip(statistics, results)) {
    store(kernel, buffer, site, result);
    buffer.isInput = true;
  }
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
                   llvm::map_to_vector(statistics, [&](const Operand &buffer) {
                     return load(kernel, buffer, phases.outer->getSite());
                   }));
  }
  phases.prepareResults();
  phases.writeResults(tile);
  return kernel.launch(blocks);
}

LogicalResult norm::emitSplit(KernelTarget &target, BoundOp &op,
                              SplitScheduleAttr schedule) {
  SplitEmitter emitter(target, op, schedule);
  return failure(failed(emitter.emitPartials()) ||
                 failed(emitter.emitMerge()) || failed(emitter.emitApply()));
}
