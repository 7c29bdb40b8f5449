//===- Emitters.cpp - The schedules of one kernel -------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Emitters.h"
#include "Conversion/NormToGPU/Phases.h"
#include "NormDialect/Dialect/NormSchedules.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::norm;

/// Above this many elements, a thread holds half-precision data as it is, and
/// widens it twice. Below, the registers are cheaper than the instructions.
static constexpr int64_t kMaxWidenedElements = 32;

/// Of an H100's 50 MB, since its two halves hold copies of each other's lines.
static constexpr int64_t kUsableCacheBytes = int64_t{24} << 20;

/// What a thread needs beside the data that it holds, at least.
static constexpr int64_t kWorkingRegisters = 48;
/// Without a loop, this many of its channels' registers are never live at once.
static constexpr int64_t kSharedChannelRegisters = 16;

/// Returns how many blocks that each hold a tile fit on a multiprocessor. Left
/// to itself, the assembler may spend one block's place on a few registers.
static int64_t getResidentBlocks(const Structure &structure,
                                 const Tiling &tiling) {
  int64_t bytes = structure.getInputBytes() * tiling.lanes * tiling.vectors;
  int64_t channels =
      tiling.columns ? structure.getChannelRegisters(tiling.lanes) : 0;
  int64_t working =
      std::max(kWorkingRegisters, channels - kSharedChannelRegisters);
  int64_t registers = llvm::alignTo(bytes / 4 + working, 8);
  return std::max<int64_t>(
      kRegistersPerMultiprocessor / (registers * tiling.getBlockThreads()), 1);
}

bool norm::hasNarrowDomain(const Host &host, const Structure &structure) {
  Product points = structure.getNumPoints();
  auto findIndex = [](Operation *op) {
    return llvm::any_of(op->getResultTypes(), llvm::IsaPred<IndexType>) ||
                   llvm::any_of(op->getOperandTypes(), llvm::IsaPred<IndexType>)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return points.getFactor() > 0 && host.getBound(points) <= kMaxNarrowIndex &&
         !hasWideWindow(structure) &&
         !structure.op->getRegion(0).walk(findIndex).wasInterrupted();
}

/// Returns a bound on the size of the full-size inputs, which may be infinite.
static double getMaxInputBytes(const Host &host, const Structure &structure) {
  int64_t bytes = std::max<int64_t>(structure.getInputBytes(), 1);
  return host.getBound(structure.getNumPoints()) * bytes;
}

/// One block per tile, and no exchange.
static LogicalResult emitPointwise(KernelTarget &target, const BoundOp &op,
                                   const Tiling &tiling) {
  Phases phases(target, "pointwise", op, tiling);
  phases.prefetchParameters();
  Tile tile = phases.getTile(phases.placeByTile());
  phases.preload(tile);
  phases.prepareResults();
  phases.writeResults(tile);
  return phases.kernel.launch(phases.mapping->units *
                              phases.mapping->tilesPerUnit);
}

/// Each block of a cluster holds one tile, so the input is read once.
static LogicalResult emitResident(KernelTarget &target, StringRef name,
                                  const BoundOp &op, const Tiling &tiling,
                                  bool preload, bool reverse) {
  Phases phases(target, name, op, tiling);
  phases.prefetchParameters();
  Expr rank = phases.placeByCluster(reverse);
  Tile tile = phases.getTile(rank);
  if (preload)
    phases.preload(tile);
  // The assembler would delay the parameters' loads to save registers. Those
  // decide only in a single wave, or if there is much more to hold.
  if (preload && !tiling.columns && !op.structure.hasLateData() &&
      getMaxInputBytes(target.host, op.structure) > kManyWavesBytes)
    phases.kernel.keepOrder();
  phases.reduce(phases.accumulate(tile));
  if (tiling.lanes * tiling.vectors > kMaxWidenedElements) {
    phases.hold(tile);
    // A small grid has no use for a place on each multiprocessor.
    int64_t units =
        phases.mapping->units.getConstant().value_or(kMaxGridBlocks);
    int64_t wanted = llvm::divideCeil(
        std::clamp<int64_t>(units, 1, kMaxGridBlocks) * tiling.blocks,
        target.chip.getMultiprocessors());
    // Along rows the assembler does well, until it leaves one block alone.
    int64_t resident = getResidentBlocks(op.structure, tiling);
    if (!preload && (tiling.columns || resident == 2))
      phases.kernel.setResidentBlocks(std::min(resident, wanted));
  }
  phases.prepareResults();
  phases.writeResults(tile);
  phases.storeTotals(rank, target.host.constant(tiling.blocks));
  return phases.launch(phases.mapping->units * tiling.blocks);
}

static LogicalResult emitRow(KernelTarget &target, BoundOp &op,
                             const Tiling &tiling, RowScheduleAttr row) {
  // The rows that are done must not displace those that wait in the cache.
  op.setLastUse(row.getReverse() &&
                getMaxInputBytes(target.host, op.structure) >
                    kUsableCacheBytes);
  LogicalResult result = emitResident(target, "row", op, tiling,
                                      row.getPreload(), row.getReverse());
  op.setLastUse(false);
  return result;
}

/// The blocks of a cluster walk their unit twice. The second walk starts with
/// what the first read last, which is still in the cache.
static LogicalResult emitStream(KernelTarget &target, BoundOp &op,
                                const Tiling &tiling, bool evict) {
  Phases phases(target, "stream", op, tiling);
  phases.prefetchParameters();
  Expr rank = phases.placeByCluster(/*reverse=*/false);
  phases.reduce(phases.accumulate(rank, tiling.blocks));
  op.setLastUse(evict);
  if (!op.structure.isSinglePass())
    phases.walkBack(rank, tiling.blocks);
  return phases.launch(phases.mapping->units * tiling.blocks);
}

static LogicalResult emitSchedule(KernelTarget &target, BoundOp &op,
                                  Attribute schedule) {
  Tiling tiling = Tiling::of(schedule);
  return TypeSwitch<Attribute, LogicalResult>(schedule)
      .Case([&](PointwiseScheduleAttr) {
        return emitPointwise(target, op, tiling);
      })
      .Case(
          [&](RowScheduleAttr row) { return emitRow(target, op, tiling, row); })
      .Case([&](SlabScheduleAttr slab) {
        return emitResident(target, "slab", op, tiling, slab.getPreload(),
                            /*reverse=*/false);
      })
      .Case([&](StreamScheduleAttr stream) {
        return emitStream(target, op, tiling, stream.getEvict());
      })
      .Case(
          [&](SweepScheduleAttr sweep) { return emitSweep(target, op, sweep); })
      .Case([&](GridScheduleAttr grid) { return emitGrid(target, op, grid); })
      .Case([&](SplitScheduleAttr split) {
        return emitSplit(target, op, split);
      });
}

/// Returns the schedule for a GPU that has no room for `schedule`, or null if
/// every GPU has.
static Attribute findFallback(const Structure &structure, Attribute schedule) {
  if (auto grid = dyn_cast<GridScheduleAttr>(schedule))
    return getFallback(grid);
  Tiling tiling = Tiling::of(schedule);
  if (tiling.blocks <= kSafeClusterBlocks)
    return {};

  auto getStream = [&](int64_t vectors) {
    return StreamScheduleAttr::get(schedule.getContext(), tiling.lanes, vectors,
                                   tiling.threads, tiling.rows, /*blocks=*/1,
                                   tiling.columns, /*evict=*/false);
  };
  // This kernel seldom runs, and one with few vectors compiles quickly.
  Attribute light = getStream(std::min<int64_t>(tiling.vectors, 2));
  bool carriesTotals = llvm::all_of(structure.totals, [&](const Totals &set) {
    return canCarry(structure, light, set);
  });
  return carriesTotals ? light : getStream(tiling.vectors);
}

LogicalResult norm::emitWithFallback(const KernelTarget &target,
                                     KernelEmitter emit,
                                     KernelEmitter emitFallback) {
  KernelTarget first = target, fallback = target;
  first.isDeclinable = true;
  fallback.ifDeclined = true;
  return failure(failed(emit(first)) || failed(emitFallback(fallback)));
}

LogicalResult norm::emitKernels(KernelTarget &target, BoundOp &op,
                                Attribute schedule,
                                KernelEmitter emitFallback) {
  if (auto cases = dyn_cast<CasesScheduleAttr>(schedule))
    return emitCases(target, op, cases);
  Attribute fallback = findFallback(op.structure, schedule);
  if (!fallback)
    return emitSchedule(target, op, schedule);
  return emitWithFallback(
      target,
      [&](KernelTarget &into) { return emitSchedule(into, op, schedule); },
      [&](KernelTarget &into) {
        op.setLastUse(false);
        return emitFallback ? emitFallback(into)
                            : emitSchedule(into, op, fallback);
      });
}
