//===- Emitters.cpp - The schedules of one kernel -------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Emitters.h"
#include "Conversion/NormToGPU/Dispatch.h"
#include "Conversion/NormToGPU/ReductionEmitter.h"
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

/// Returns how many blocks that each hold a tile fit on an SM. Left
/// to itself, the assembler may spend one block's place on a few registers.
static int64_t getResidentBlocks(const ReductionAnalysis &analysis,
                                 const Tiling &tiling) {
  int64_t bytes =
      analysis.getInputBytes() * tiling.vectorWidth * tiling.vectors;
  int64_t channels =
      tiling.columns ? analysis.getChannelRegisters(tiling.vectorWidth) : 0;
  int64_t working =
      std::max(kWorkingRegisters, channels - kSharedChannelRegisters);
  int64_t registers = llvm::alignTo(bytes / 4 + working, 8);
  return std::max<int64_t>(
      kRegistersPerSM / (registers * tiling.getBlockThreads()), 1);
}

bool norm::hasNarrowDomain(const HostBuilder &host,
                           const ReductionAnalysis &analysis) {
  SymbolicSize points = analysis.getNumPoints();
  auto findIndex = [](Operation *op) {
    return llvm::any_of(op->getResultTypes(), llvm::IsaPred<IndexType>) ||
                   llvm::any_of(op->getOperandTypes(), llvm::IsaPred<IndexType>)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return points.getFactor() > 0 && host.getBound(points) <= kMaxNarrowIndex &&
         !hasWideWindow(analysis) &&
         !analysis.op->getRegion(0).walk(findIndex).wasInterrupted();
}

/// Returns a bound on the size of the full-size inputs, which may be infinite.
static double getMaxInputBytes(const HostBuilder &host,
                               const ReductionAnalysis &analysis) {
  int64_t bytes = std::max<int64_t>(analysis.getInputBytes(), 1);
  return host.getBound(analysis.getNumPoints()) * bytes;
}

/// One block per tile, and no exchange.
static LogicalResult emitPointwise(KernelTarget &target, const BoundOp &op,
                                   const Tiling &tiling) {
  ReductionEmitter emitter(target, "pointwise", op, tiling);
  emitter.prefetchParameters();
  Tile tile = emitter.getTile(emitter.placeByTile());
  emitter.preload(tile);
  emitter.prepareResults();
  emitter.writeResults(tile);
  return emitter.kernel.launch(emitter.mapping->workTiles *
                               emitter.mapping->stepsPerWorkTile);
}

/// Each block of a cluster holds one tile, so the input is read once.
static LogicalResult emitResident(KernelTarget &target, StringRef name,
                                  const BoundOp &op, const Tiling &tiling,
                                  bool preload, bool reverse) {
  ReductionEmitter emitter(target, name, op, tiling);
  emitter.prefetchParameters();
  Expr rank = emitter.placeByCluster(reverse);
  Tile tile = emitter.getTile(rank);
  if (preload)
    emitter.preload(tile);
  // The assembler would delay the parameters' loads to save registers. Those
  // decide only in a single wave, or if there is much more to hold.
  if (preload && !tiling.columns && !op.analysis.hasLateData() &&
      getMaxInputBytes(target.host, op.analysis) > kManyWavesBytes)
    emitter.kernel.keepOrder();
  emitter.reduce(emitter.accumulate(tile));
  if (tiling.vectorWidth * tiling.vectors > kMaxWidenedElements) {
    emitter.keepOnlyLive(tile);
    // A small grid has no use for a place on each SM.
    int64_t workTiles =
        emitter.mapping->workTiles.getConstant().value_or(kMaxGridBlocks);
    int64_t wanted = llvm::divideCeil(
        std::clamp<int64_t>(workTiles, 1, kMaxGridBlocks) * tiling.blocks,
        target.chip.getNumSMs());
    // Along rows the assembler does well, until it leaves one block alone.
    int64_t resident = getResidentBlocks(op.analysis, tiling);
    if (!preload && (tiling.columns || resident == 2))
      emitter.kernel.setResidentBlocks(std::min(resident, wanted));
  }
  emitter.prepareResults();
  emitter.writeResults(tile);
  emitter.storeParamReductions(rank, target.host.constant(tiling.blocks));
  return emitter.launch(emitter.mapping->workTiles * tiling.blocks);
}

static LogicalResult emitRow(KernelTarget &target, BoundOp &op,
                             const Tiling &tiling, RowScheduleAttr row) {
  // The rows that are done must not displace those that wait in the cache.
  op.setLastUse(row.getReverse() &&
                getMaxInputBytes(target.host, op.analysis) > kUsableCacheBytes);
  LogicalResult result = emitResident(target, "row", op, tiling,
                                      row.getPreload(), row.getReverse());
  op.setLastUse(false);
  return result;
}

/// The blocks of a cluster walk their work tile twice. The second pass starts
/// with what the first read last, which is still in the cache.
static LogicalResult emitStream(KernelTarget &target, BoundOp &op,
                                const Tiling &tiling, bool evict) {
  ReductionEmitter emitter(target, "stream", op, tiling);
  emitter.prefetchParameters();
  Expr rank = emitter.placeByCluster(/*reverse=*/false);
  emitter.reduce(emitter.accumulate(rank, tiling.blocks));
  op.setLastUse(evict);
  if (!op.analysis.isSinglePass())
    emitter.writeResultsInReverse(rank, tiling.blocks);
  return emitter.launch(emitter.mapping->workTiles * tiling.blocks);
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
static Attribute findFallback(const ReductionAnalysis &analysis,
                              Attribute schedule) {
  if (auto grid = dyn_cast<GridScheduleAttr>(schedule))
    return getFallback(grid);
  Tiling tiling = Tiling::of(schedule);
  if (tiling.blocks <= kSafeClusterBlocks)
    return {};

  auto getStream = [&](int64_t vectors) {
    return StreamScheduleAttr::get(
        schedule.getContext(), tiling.vectorWidth, vectors, tiling.threads,
        tiling.rows, /*blocks=*/1, tiling.columns, /*evict=*/false);
  };
  // This kernel seldom runs, and one with few vectors compiles quickly.
  Attribute light = getStream(std::min<int64_t>(tiling.vectors, 2));
  bool carriesAll =
      llvm::all_of(analysis.paramReductions, [&](const ParamReduction &set) {
        return canCarry(analysis, light, set);
      });
  return carriesAll ? light : getStream(tiling.vectors);
}

LogicalResult norm::emitKernels(KernelTarget &target, BoundOp &op,
                                Attribute schedule, WorkEmitter emitFallback) {
  if (auto cases = dyn_cast<CasesScheduleAttr>(schedule))
    return emitCases(target, op, cases);
  Attribute fallback = findFallback(op.analysis, schedule);
  if (!fallback)
    return emitSchedule(target, op, schedule);
  return launchOrElse(
      target.host.builder, [&] { return emitSchedule(target, op, schedule); },
      [&] {
        op.setLastUse(false);
        return emitFallback ? emitFallback()
                            : emitSchedule(target, op, fallback);
      });
}
