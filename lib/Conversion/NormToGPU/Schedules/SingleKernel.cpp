//===- SingleKernel.cpp - Schedules whose blocks are independent ----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Emitters.h"
#include "Conversion/NormToGPU/ReductionEmitter.h"

using namespace mlir;
using namespace mlir::norm;

/// One block per tile, and no exchange.
template <>
LogicalResult norm::emit(KernelTarget &target, const BoundOp &op,
                         PointwiseScheduleAttr schedule) {
  ReductionEmitter emitter(target, "pointwise", op, Tiling::of(schedule));
  emitter.prefetchParameters();
  Tile tile = emitter.getTile(emitter.placeByTile());
  emitter.preload(tile);
  emitter.prepareResults();
  emitter.writeResults(tile);
  return emitter.kernel.launch(emitter.mapping->workTiles *
                               emitter.mapping->stepsPerWorkTile);
}

/// Each block of a cluster holds one tile, so the input is read once.
template <typename Attr>
static LogicalResult emitResident(KernelTarget &target, const BoundOp &op,
                                  Attr schedule, bool reverse) {
  Tiling tiling = Tiling::of(schedule);
  bool evict = schedule.getEvict().value_or(false);
  ReductionEmitter emitter(target, Attr::getMnemonic(), op, tiling);
  emitter.prefetchParameters();
  Expr rank = emitter.placeByCluster(reverse);
  Tile tile = emitter.getTile(rank);
  if (schedule.getPreload())
    emitter.preload(tile, evict);
  if (schedule.getFence().value_or(false))
    emitter.kernel.keepOrder();
  do {
    emitter.reduce(emitter.accumulate(tile, evict));
    if (schedule.getCompact().value_or(false))
      emitter.keepOnlyLive(tile);
  } while (emitter.startNextRound());
  if (int64_t blocks = schedule.getOccupancy().value_or(0))
    emitter.kernel.setResidentBlocks(blocks);
  emitter.prepareResults();
  emitter.writeResults(tile, evict);
  emitter.storeParamReductions(rank, target.host.constant(tiling.blocks));
  return emitter.launch(emitter.mapping->workTiles * tiling.blocks);
}

template <>
LogicalResult norm::emit(KernelTarget &target, const BoundOp &op,
                         RowScheduleAttr schedule) {
  return emitResident(target, op, schedule, schedule.getReverse());
}

template <>
LogicalResult norm::emit(KernelTarget &target, const BoundOp &op,
                         SlabScheduleAttr schedule) {
  return emitResident(target, op, schedule, /*reverse=*/false);
}

/// The blocks of a cluster walk their work tile once for each round, and once
/// for the results. That pass starts with what is still in the cache.
template <>
LogicalResult norm::emit(KernelTarget &target, const BoundOp &op,
                         StreamScheduleAttr schedule) {
  Tiling tiling = Tiling::of(schedule);
  ReductionEmitter emitter(target, "stream", op, tiling);
  emitter.prefetchParameters();
  Expr rank = emitter.placeByCluster(/*reverse=*/false);
  do {
    emitter.reduce(emitter.accumulate(rank, tiling.blocks));
  } while (emitter.startNextRound());
  if (!op.analysis.isSinglePass())
    emitter.writeResultsInReverse(rank, tiling.blocks, schedule.getEvict());
  return emitter.launch(emitter.mapping->workTiles * tiling.blocks);
}
