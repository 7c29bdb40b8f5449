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
/// Emits the three kernels in order, for one wave.
class SplitEmitter {
public:
  SplitEmitter(KernelTarget &target, BoundOp &op, SplitScheduleAttr schedule);

  LogicalResult emitWave(Expr wave) {
    return failure(failed(emitPartials(wave)) || failed(emitMerge()) ||
                   failed(emitApply()));
  }

private:
  LogicalResult emitPartials(Expr wave);
  LogicalResult emitMerge();
  LogicalResult emitApply();

  void selectShare(Mapping &mapping, Expr wave);
  Expr placeInRounds(Phases &phases, Expr block) const;
  PartialTable getTable(Kernel &kernel);

  bool hasCounts() const {
    return llvm::any_of(structure.statistics, llvm::IsaPred<MomentsOp>);
  }

  KernelTarget &target;
  BoundOp &op;
  const Structure &structure;
  SplitScheduleAttr schedule;
  Tiling tiling;
  int64_t parts;

  /// The kept dimensions, in the order in which both mappings number groups.
  Dims groupDims;
  /// A `PartialTable` in which the parts of a group are adjacent.
  Operand partials;
  /// For each result of the statistics' ops, its value in each group.
  std::vector<Operand> statistics;
  /// The wave's share, as values of the host.
  Expr firstUnit, numUnits, firstGroup, numGroups;
};
} // namespace

SplitEmitter::SplitEmitter(KernelTarget &target, BoundOp &op,
                           SplitScheduleAttr schedule)
    : target(target), op(op), structure(op.structure), schedule(schedule),
      tiling(Tiling::of(schedule)), parts(schedule.getParts()),
      groupDims(structure.getRowAxes().groups) {
  Type type = structure.getStatisticType();
  int64_t numValues = structure.getNumPartialValues();
  Product words =
      structure.getExtent(groupDims) * parts * (numValues + hasCounts());
  partials = target.host.allocate(Access::dense(type, 0, words));
  while (static_cast<int64_t>(statistics.size()) < numValues)
    statistics.push_back(target.host.allocate(
        Access::dense(type, groupDims, structure.extents)));
}

void SplitEmitter::selectShare(Mapping &mapping, Expr wave) {
  // Where the waves are equal, the kernels divide by a constant.
  numUnits = ceilDiv(mapping.units, schedule.getWaves());
  firstUnit = min(wave * numUnits, mapping.units);
  if (!eq(mapping.units % schedule.getWaves(), 0).isTrue())
    numUnits = min(numUnits, mapping.units - firstUnit);
  firstGroup = mapping.countGroupsBefore(firstUnit);
  numGroups = mapping.countGroupsBefore(firstUnit + numUnits) - firstGroup;
}

/// Blocks take the wave's units in turn, round after round. Returns the round.
Expr SplitEmitter::placeInRounds(Phases &phases, Expr block) const {
  Kernel &kernel = phases.kernel;
  Expr units = kernel.capture(numUnits);
  Expr unit = kernel.capture(firstUnit);
  unit = unit + block % units;
  phases.place(unit, kernel.constant(0));
  return block / units;
}

PartialTable SplitEmitter::getTable(Kernel &kernel) {
  Value buffer = kernel.getBuffer(partials);
  return {kernel, buffer,
          kernel.evaluate(structure.getExtent(groupDims) * parts),
          structure.getNumPartialValues(), hasCounts()};
}

/// Part p takes the tiles p, p + parts, and so on. The grid thus sweeps each
/// unit once from front to back, and leaves its end in the cache.
LogicalResult SplitEmitter::emitPartials(Expr wave) {
  Phases phases(target, "partials", op, tiling);
  Kernel &kernel = phases.kernel;
  selectShare(*phases.mapping, wave);
  Expr part = placeInRounds(phases, kernel.getBlockId());
  PartialTable table = getTable(kernel);
  for (const MergedGroup &group :
       phases.mapping->merge(phases.accumulate(part, parts)))
    when(group.site.active, [&] {
      Expr number = getOffsets(kernel, statistics.front().access, group.site);
      table.store(number * parts + part, group.partial);
    });
  partials.isInput = true;
  return kernel.launch(numUnits * parts);
}

/// A warp, or a part of one, merges each group.
LogicalResult SplitEmitter::emitMerge() {
  Kernel kernel(target, "merge", kMergeBlockThreads);
  int64_t team = std::min<int64_t>(llvm::PowerOf2Ceil(parts), kWarpSize);
  int64_t groupsPerBlock = kMergeBlockThreads / team;

  Expr position = kernel.capture(firstGroup);
  position = position + kernel.getBlockId() * groupsPerBlock;
  position = position + kernel.getThreadId() / team;
  Coordinate group = {
      groupDims, position,
      min(position, kernel.capture(firstGroup + numGroups - 1))};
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
  return kernel.launch(ceilDiv(numGroups, groupsPerBlock));
}

/// One block per tile, from the last tile to the first.
LogicalResult SplitEmitter::emitApply() {
  if (llvm::none_of(structure.results, [&](const Access &result) {
        return structure.isFullSize(result);
      }))
    return success();

  op.setLastUse(schedule.getEvict());
  Phases phases(target, "apply", op, tiling);
  Kernel &kernel = phases.kernel;
  Expr blocks = numUnits * phases.mapping->tilesPerUnit;
  Tile tile = phases.getTile(
      placeInRounds(phases, kernel.capture(blocks) - 1 - kernel.getBlockId()));
  bindStatistics(*phases.outer, structure,
                 llvm::map_to_vector(statistics, [&](const Operand &buffer) {
                   return load(kernel, buffer, phases.outer->getSite());
                 }));
  phases.preload(tile);
  phases.prepareResults();
  phases.writeResults(tile);
  return kernel.launch(blocks);
}

LogicalResult norm::emitSplit(KernelTarget &target, BoundOp &op,
                              SplitScheduleAttr schedule) {
  SplitEmitter emitter(target, op, schedule);
  Host &host = target.host;
  Expr zero = host.constant(0);
  if (schedule.getWaves() == 1)
    return emitter.emitWave(zero);

  target.hasPredecessor = true;
  LogicalResult result = success();
  Expr end = host.constant(schedule.getWaves());
  forEach(zero, end, host.constant(1), {}, [&](Expr wave, const Exprs &) {
    result = emitter.emitWave(wave);
    return Exprs();
  });
  return result;
}
