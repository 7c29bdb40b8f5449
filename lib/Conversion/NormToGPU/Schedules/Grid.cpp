//===- Grid.cpp - The kernel of #norm.grid --------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Split p of a work tile takes the tiles p, p + splits, and so on. It holds the
// first of them on the chip. The others it reads again in reverse, so that the
// cache serves as many as it can.
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Emitters.h"
#include "Conversion/NormToGPU/SplitPartials.h"
#include "Support/ControlFlow.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::norm;

namespace {
class GridEmitter {
public:
  GridEmitter(KernelTarget &target, const BoundOp &op,
              GridScheduleAttr schedule);

  LogicalResult emit();
  /// Emits the kernel for the tiles that are neither held nor cached.
  LogicalResult emitSequel(KernelTarget &target);

private:
  void emitWorkTile(Expr workTile);
  Share accumulate();
  void merge(const Share &own);
  void finishGroups();
  void writeTile(Expr step);
  void writeResults();

  Tile getTile(Expr step) {
    return emitter.getTile(step * numSplits + splitIndex);
  }
  Tile loadTile(Expr step);
  Expr isInL2(Expr step) const;
  Expr isInShared(Expr step) const;
  Expr getSharedOffset(Expr step, int64_t slot);
  Exprs evaluateLive(Tile &tile);
  void storeShared(Expr step, const Exprs &values);
  Exprs loadShared(Expr step);

  const BoundOp &op;
  GridScheduleAttr schedule;
  Tiling tiling;
  int64_t numSplits;
  /// The tiles of a work tile from this one on are read again from the cache.
  int64_t firstInL2 = 0;
  ReductionEmitter emitter;
  Kernel &kernel;
  SplitPartials partials;
  SmallVector<Value> live;
  /// For each live value, its array in shared memory.
  SmallVector<Value> sharedArrays;
  /// The block's split, the number of its tiles, and a bound on that.
  Expr splitIndex, steps, maxSteps;
  std::deque<Tile> inRegisters;
};
} // namespace

GridEmitter::GridEmitter(KernelTarget &target, const BoundOp &op,
                         GridScheduleAttr schedule)
    : op(op), schedule(schedule), tiling(Tiling::of(schedule)),
      numSplits(schedule.getParts()), emitter(target, "grid", op, tiling),
      kernel(emitter.kernel), partials(target.host, op, numSplits),
      live(op.analysis.getLiveValues()) {
  int64_t size = schedule.getStashed() * tiling.vectors *
                 kernel.getBlockThreads() * tiling.vectorWidth;
  for (Value value : live)
    if (size > 0)
      sharedArrays.push_back(
          kernel.allocateDynamicShared(value.getType(), size));

  Expr tiles = kernel.capture(emitter.mapping->stepsPerWorkTile);
  if (schedule.getCached() > 0)
    firstInL2 = *tiles.getConstant() - schedule.getCached() * numSplits;
  splitIndex = kernel.getBlockId() / schedule.getUnits();
  steps = (tiles + (numSplits - 1) - splitIndex) / numSplits;
  maxSteps = emitter.getMaxSteps(numSplits);
}

//===----------------------------------------------------------------------===//
// The stash
//===----------------------------------------------------------------------===//

Expr GridEmitter::isInShared(Expr step) const {
  int64_t end = schedule.getKept() + schedule.getStashed();
  if (sharedArrays.empty())
    return Expr::boolean(kernel.builder, false);
  return (maxSteps <= end).isTrue() ? kernel.truth() : step < end;
}

/// A thread reads only what it has written, so the stash needs no barrier.
Expr GridEmitter::getSharedOffset(Expr step, int64_t slot) {
  Expr vector = (step - schedule.getKept()) * tiling.vectors + slot;
  return (vector * kernel.getBlockThreads() + kernel.getThreadId()) *
         tiling.vectorWidth;
}

/// Returns the live values of each vector in turn.
Exprs GridEmitter::evaluateLive(Tile &tile) {
  Exprs values = tile.evaluate(live);
  for (Expr &value : values)
    value =
        tiling.vectorWidth > 1 ? value.broadcast(tiling.vectorWidth) : value;
  return values;
}

static uint64_t getAlignment(VectorType type) {
  return std::min(type.getNumElements() * type.getElementTypeBitWidth() / 8,
                  kVectorBytes);
}

void GridEmitter::storeShared(Expr step, const Exprs &values) {
  for (auto [index, value] : llvm::enumerate(values)) {
    Value buffer = sharedArrays[index % live.size()];
    Expr offset = getSharedOffset(step, index / live.size());
    if (value.isVector())
      vector::StoreOp::create(kernel.builder, value, buffer, Value(offset))
          .setAlignment(getAlignment(cast<VectorType>(value.getType())));
    else
      storeScalar(buffer, offset, value);
  }
}

Exprs GridEmitter::loadShared(Expr step) {
  Exprs values;
  for (int64_t slot : llvm::seq(tiling.vectors)) {
    Expr offset = getSharedOffset(step, slot);
    for (auto [value, buffer] : llvm::zip_equal(live, sharedArrays)) {
      if (tiling.vectorWidth == 1) {
        values.push_back(loadScalar(buffer, offset));
        continue;
      }
      auto type = VectorType::get(tiling.vectorWidth, value.getType());
      auto load =
          vector::LoadOp::create(kernel.builder, type, buffer, Value(offset));
      load.setAlignment(getAlignment(type));
      values.push_back(offset.wrap(load));
    }
  }
  return values;
}

//===----------------------------------------------------------------------===//
// The phases
//===----------------------------------------------------------------------===//

Expr GridEmitter::isInL2(Expr step) const {
  return firstInL2 == 0 ? kernel.truth()
                        : step * numSplits + splitIndex >= firstInL2;
}

/// The cache gives up first the tiles that it need not serve again.
Tile GridEmitter::loadTile(Expr step) {
  auto load = [&](bool evict) {
    Tile tile = getTile(step);
    emitter.loadTerms(tile, evict);
    return tile.evaluate(live);
  };
  Tile tile = getTile(step);
  if (firstInL2 > 0)
    tile.bind(live, choose(
                        isInL2(step), [&] { return load(false); },
                        [&] { return load(true); }));
  return tile;
}

Share GridEmitter::accumulate() {
  for (int64_t step : llvm::seq(schedule.getKept()))
    emitter.loadTerms(inRegisters.emplace_back(getTile(kernel.constant(step))),
                      /*evict=*/firstInL2 > 0);
  Accumulators accumulators = emitter.startAccumulating(maxSteps);
  for (auto [step, tile] : llvm::enumerate(inRegisters)) {
    emitter.add(accumulators, tile, Expr::boolean(kernel.builder, step == 0));
    emitter.keepOnlyLive(tile);
  }

  auto addTile = [&](Expr step, const Exprs &state) {
    accumulators.setState(state);
    Tile tile = loadTile(step);
    emitter.loadTerms(tile, /*evict=*/firstInL2 > 0);
    // Without a branch here, the assembler may spill the kept tiles.
    if (firstInL2 == 0)
      kernel.keepOrder();
    emitter.add(accumulators, tile,
                inRegisters.empty() ? eq(step, 0)
                                    : Expr::boolean(kernel.builder, false));
    Exprs values = evaluateLive(tile);
    when(isInShared(step), [&] { storeShared(step, values); });
    return accumulators.getState();
  };
  Expr first = kernel.constant(schedule.getKept());
  if (!(maxSteps <= first).isTrue())
    accumulators.setState(forEach(first, steps, kernel.constant(1),
                                  accumulators.getState(), addTile));
  return {accumulators, splitIndex, numSplits, /*evict=*/firstInL2 > 0};
}

/// The work tile's groups are dealt out to its blocks, and then to their warps.
void GridEmitter::finishGroups() {
  int64_t groups = emitter.mapping->groupsPerWorkTile;
  int64_t warps = numSplits * kernel.getBlockThreads() / kWarpSize;
  Expr first = kernel.getThreadId() / kWarpSize * numSplits + splitIndex;
  Expr end = kernel.constant(groups);
  repeat(first, end, warps, [&](Expr index) {
    Coordinates coords = emitter.mapping->getGroupCoordinates(index);
    coords.active = coords.active & eq(kernel.getThreadId() % kWarpSize, 0);
    Exprs results = finish(partials.merge(kernel, coords, kWarpSize));
    partials.storeStatistics(kernel, coords, results);
    writeGroupResults(kernel, op, coords, results);
  });
}

void GridEmitter::merge(const Share &own) {
  partials.store(kernel, emitter.merge(own), splitIndex);
  kernel.gridBarrier();
  if (schedule.getRemerge())
    return partials.remerge(emitter, /*ownsGroups=*/eq(splitIndex, 0));
  finishGroups();
  kernel.gridBarrier();
  partials.share(emitter);
}

void GridEmitter::writeTile(Expr step) {
  auto readAgain = [&] {
    Tile tile = getTile(step);
    emitter.loadTerms(tile, schedule.getEvict());
    return evaluateLive(tile);
  };
  Exprs values =
      choose(isInShared(step), [&] { return loadShared(step); }, readAgain);
  Tile tile = getTile(step);
  tile.bind(live, values);
  emitter.writeResults(tile, schedule.getEvict());
}

void GridEmitter::writeResults() {
  emitter.prepareResults();
  emitter.startParamReductions(maxSteps);
  for (Tile &tile : inRegisters) {
    // One tile at a time takes the fewest registers, but overlaps no loads.
    if (!op.analysis.hasLateData())
      kernel.keepOrder();
    emitter.writeResults(tile, schedule.getEvict());
  }

  // The last tiles come first. Between them and the stash lie the sequel's.
  Expr first = kernel.constant(schedule.getKept());
  auto visit = [&](Expr index, const Exprs &) {
    Expr step = steps + (schedule.getKept() - 1) - index;
    if (firstInL2 == 0) {
      writeTile(step);
    } else {
      Expr isOwn = isInL2(step);
      when(isOwn | isInShared(step), [&] { writeTile(step); });
    }
    return Exprs();
  };
  if (!(maxSteps <= first).isTrue())
    emitter.forEachResult(first, steps, kernel.constant(1), {}, visit);
  emitter.storeParamReductions(splitIndex,
                               kernel.getHost().constant(numSplits));
}

void GridEmitter::emitWorkTile(Expr workTile) {
  emitter.place(workTile, kernel.constant(0));
  merge(accumulate());
  writeResults();
}

LogicalResult GridEmitter::emit() {
  int64_t abreast = schedule.getUnits(), blocks = abreast * numSplits;
  kernel.setResidentGrid(blocks);

  Expr workTiles = kernel.capture(emitter.mapping->workTiles);
  auto emitRound = [&](Expr first) {
    Expr workTile = first + kernel.getBlockId() % abreast;
    auto idle = [&] {
      kernel.gridBarrier();
      if (!schedule.getRemerge())
        kernel.gridBarrier();
    };
    when(
        eq(workTiles % abreast, 0).isTrue() ? kernel.truth()
                                            : workTile < workTiles,
        [&] { emitWorkTile(workTile); }, idle);
  };
  Expr zero = kernel.constant(0);
  repeat(zero, workTiles, abreast, emitRound);
  return emitter.launch(kernel.getHost().constant(blocks));
}

LogicalResult GridEmitter::emitSequel(KernelTarget &target) {
  if (firstInL2 == 0 || op.analysis.elementResults.empty())
    return success();
  Tiling light = tiling.getLight();
  int64_t ratio = tiling.getElements() / light.getElements();
  int64_t numOnChip =
      schedule.getKept() + (sharedArrays.empty() ? 0 : schedule.getStashed());
  int64_t first = numOnChip * numSplits * ratio, end = firstInL2 * ratio;

  ReductionEmitter sequel(target, "sequel", op, light);
  Tile tile =
      sequel.getTile(sequel.placeInRounds(sequel.kernel.getBlockId()) + first);
  sequel.preload(tile);
  sequel.kernel.keepOrder();
  partials.share(sequel);
  sequel.prepareResults();
  sequel.writeResults(tile);
  return sequel.launch(sequel.mapping->workTiles * (end - first));
}

template <>
LogicalResult norm::emit(KernelTarget &target, const BoundOp &op,
                         GridScheduleAttr schedule) {
  GridEmitter emitter(target, op, schedule);
  return failure(failed(emitter.emit()) || failed(emitter.emitSequel(target)));
}
