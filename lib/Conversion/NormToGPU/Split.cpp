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
class SplitEmitter {
public:
  SplitEmitter(KernelTarget &target, const BoundOp &op, const Tiling &tiling,
               int64_t parts)
      : target(target), op(op), structure(op.structure), tiling(tiling),
        parts(parts) {}

  LogicalResult emitPartials();
  LogicalResult emitMerge();
  LogicalResult emitApply();

private:
  void allocateTemporaries();
  PartialTable getTable(Kernel &kernel);

  bool hasCounts() const {
    return llvm::any_of(structure.statistics, llvm::IsaPred<MomentsOp>);
  }

  KernelTarget &target;
  const BoundOp &op;
  const Structure &structure;
  Tiling tiling;
  int64_t parts;

  Dims groupDims;
  /// A `PartialTable` in which the parts of a group are adjacent.
  Operand partials;
  /// For each result of the statistics' ops, its value in each group.
  std::vector<Operand> statistics;
};
} // namespace

void SplitEmitter::allocateTemporaries() {
  Type type = structure.getStatisticType();
  int64_t numValues = structure.getNumPartialValues();
  Product words =
      structure.getExtent(groupDims) * parts * (numValues + hasCounts());
  partials = target.host.allocate(Access::dense(type, 0, words));
  while (static_cast<int64_t>(statistics.size()) < numValues)
    statistics.push_back(target.host.allocate(
        Access::dense(type, groupDims, structure.extents)));
}

PartialTable SplitEmitter::getTable(Kernel &kernel) {
  Value buffer = kernel.getBuffer(partials);
  return {kernel, buffer,
          kernel.evaluate(structure.getExtent(groupDims) * parts),
          structure.getNumPartialValues(), hasCounts()};
}

/// Part p takes the tiles p, p + parts, and so on. The grid thus sweeps memory
/// once from front to back, and leaves its end in the cache.
LogicalResult SplitEmitter::emitPartials() {
  Phases phases(target, "partials", op, tiling);
  Kernel &kernel = phases.kernel;
  groupDims = phases.mapping->groupDims;
  allocateTemporaries();

  Expr part = phases.placeInRounds(kernel.getBlockId());
  PartialTable table = getTable(kernel);
  for (const MergedGroup &group :
       phases.mapping->merge(phases.accumulate(part, parts)))
    when(group.site.active, [&] {
      Expr number = getOffsets(kernel, statistics.front().access, group.site);
      table.store(number * parts + part, group.partial);
    });
  partials.isInput = true;
  return kernel.launch(phases.mapping->units * parts);
}

/// A warp, or a part of one, merges each group.
LogicalResult SplitEmitter::emitMerge() {
  Kernel kernel(target, "merge", kMergeBlockThreads);
  int64_t team = std::min<int64_t>(llvm::PowerOf2Ceil(parts), kWarpSize);
  int64_t groupsPerBlock = kMergeBlockThreads / team;
  Expr groups = target.host.evaluate(structure.getExtent(groupDims));

  Expr position = kernel.getBlockId() * groupsPerBlock;
  position = position + kernel.getThreadId() / team;
  Coordinate group = {groupDims, position,
                      min(position, kernel.capture(groups) - 1)};
  Expr isLeader = eq(kernel.getThreadId() % team, 0);
  Site site = {
      {group}, /*lanes=*/1, kernel.truth(), isLeader & group.isInside()};

  Expr first = group.index * parts;
  Exprs results =
      finish(structure,
             getTable(kernel).merge(structure, parts, team,
                                    [&](Expr part) { return first + part; }));
  for (auto [buffer, result] : llvm::zip_equal(statistics, results)) {
    store(kernel, buffer, site, result);
    buffer.isInput = true;
  }
  writeGroupResults(kernel, op, site, results);
  return kernel.launch(ceilDiv(groups, groupsPerBlock));
}

/// One block per tile, from the last tile to the first.
LogicalResult SplitEmitter::emitApply() {
  if (llvm::none_of(structure.results, [&](const Access &result) {
        return structure.isFullSize(result);
      }))
    return success();

  Phases phases(target, "apply", op, tiling);
  Kernel &kernel = phases.kernel;
  Expr blocks = phases.mapping->units * phases.mapping->tilesPerUnit;
  Tile tile = phases.getTile(
      phases.placeInRounds(kernel.capture(blocks) - 1 - kernel.getBlockId()));
  bindStatistics(*phases.outer, structure,
                 llvm::map_to_vector(statistics, [&](const Operand &buffer) {
                   return load(kernel, buffer, phases.outer->getSite());
                 }));
  phases.preload(tile);
  phases.prepareResults();
  phases.writeResults(tile);
  return kernel.launch(blocks);
}

LogicalResult norm::emitSplit(KernelTarget &target, const BoundOp &op,
                              const Tiling &tiling, int64_t parts) {
  SplitEmitter emitter(target, op, tiling, parts);
  return failure(failed(emitter.emitPartials()) ||
                 failed(emitter.emitMerge()) || failed(emitter.emitApply()));
}
