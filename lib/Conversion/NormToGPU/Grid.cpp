//===- Grid.cpp - The kernel of #norm.grid --------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Part p of a unit takes the tiles p, p + parts, and so on. It holds the first
// of them on the chip. The others it reads again in reverse, so that the cache
// serves as many as it can.
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Emitters.h"
#include "Conversion/NormToGPU/Parts.h"
#include "Support/ControlFlow.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::norm;

namespace {
class GridEmitter {
public:
  GridEmitter(KernelTarget &target, BoundOp &op, GridScheduleAttr schedule);

  LogicalResult emit();
  /// Emits the kernel for the tiles that are neither held nor cached.
  LogicalResult emitSequel(KernelTarget &target);

private:
  void emitUnit(Expr unit);
  Share accumulate();
  void merge(const Share &own);
  void finishGroups();
  void writeTile(Expr step);
  void writeResults();

  Tile getTile(Expr step) { return phases.getTile(step * numParts + part); }
  Tile loadTile(Expr step);
  Expr isCached(Expr step) const;
  Expr isStashed(Expr step) const;
  Expr getStashOffset(Expr step, int64_t slot);
  Exprs evaluateHeld(Tile &tile);
  void stash(Expr step, const Exprs &values);
  Exprs unstash(Expr step);

  BoundOp &op;
  GridScheduleAttr schedule;
  Tiling tiling;
  int64_t numParts;
  /// The tiles of a unit from this one on are read again from the cache.
  int64_t firstCached = 0;
  Phases phases;
  Kernel &kernel;
  Parts parts;
  SmallVector<Value> held;
  /// For each held value, its array in shared memory.
  SmallVector<Value> stashes;
  /// The block's part, the number of its tiles, and a bound on that.
  Expr part, steps, maxSteps;
  std::deque<Tile> kept;
};
} // namespace

GridEmitter::GridEmitter(KernelTarget &target, BoundOp &op,
                         GridScheduleAttr schedule)
    : op(op), schedule(schedule), tiling(Tiling::of(schedule)),
      numParts(schedule.getParts()), phases(target, "grid", op, tiling),
      kernel(phases.kernel), parts(target.host, op, numParts),
      held(op.structure.getHeldValues()) {
  int64_t size = schedule.getStashed() * tiling.vectors *
                 kernel.getBlockThreads() * tiling.lanes;
  for (Value value : held)
    if (size > 0)
      stashes.push_back(kernel.allocateDynamicShared(value.getType(), size));

  Expr tiles = kernel.capture(phases.mapping->tilesPerUnit);
  if (schedule.getCached() > 0)
    firstCached = *tiles.getConstant() - schedule.getCached() * numParts;
  part = kernel.getBlockId() / schedule.getUnits();
  steps = (tiles + (numParts - 1) - part) / numParts;
  maxSteps = phases.getMaxSteps(numParts);
}

//===----------------------------------------------------------------------===//
// The stash
//===----------------------------------------------------------------------===//

Expr GridEmitter::isStashed(Expr step) const {
  int64_t end = schedule.getKept() + schedule.getStashed();
  if (stashes.empty())
    return Expr::boolean(kernel.builder, false);
  return (maxSteps <= end).isTrue() ? kernel.truth() : step < end;
}

/// A thread reads only what it has written, so the stash needs no barrier.
Expr GridEmitter::getStashOffset(Expr step, int64_t slot) {
  Expr vector = (step - schedule.getKept()) * tiling.vectors + slot;
  return (vector * kernel.getBlockThreads() + kernel.getThreadId()) *
         tiling.lanes;
}

/// Returns the held values of each vector in turn.
Exprs GridEmitter::evaluateHeld(Tile &tile) {
  Exprs values = tile.evaluate(held);
  for (Expr &value : values)
    value = tiling.lanes > 1 ? value.broadcast(tiling.lanes) : value;
  return values;
}

static uint64_t getAlignment(VectorType type) {
  return std::min(type.getNumElements() * type.getElementTypeBitWidth() / 8,
                  kVectorBytes);
}

void GridEmitter::stash(Expr step, const Exprs &values) {
  for (auto [index, value] : llvm::enumerate(values)) {
    Value buffer = stashes[index % held.size()];
    Expr offset = getStashOffset(step, index / held.size());
    if (value.isVector())
      vector::StoreOp::create(kernel.builder, value, buffer, Value(offset))
          .setAlignment(getAlignment(cast<VectorType>(value.getType())));
    else
      storeScalar(buffer, offset, value);
  }
}

Exprs GridEmitter::unstash(Expr step) {
  Exprs values;
  for (int64_t slot : llvm::seq(tiling.vectors)) {
    Expr offset = getStashOffset(step, slot);
    for (auto [value, buffer] : llvm::zip_equal(held, stashes)) {
      if (tiling.lanes == 1) {
        values.push_back(loadScalar(buffer, offset));
        continue;
      }
      auto type = VectorType::get(tiling.lanes, value.getType());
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

Expr GridEmitter::isCached(Expr step) const {
  return firstCached == 0 ? kernel.truth()
                          : step * numParts + part >= firstCached;
}

/// The cache gives up first the tiles that it need not serve again.
Tile GridEmitter::loadTile(Expr step) {
  auto load = [&](bool isLastUse) {
    op.setLastUse(isLastUse);
    Tile tile = getTile(step);
    phases.loadTerms(tile);
    return tile.evaluate(held);
  };
  Tile tile = getTile(step);
  if (firstCached > 0)
    tile.bind(held, choose(
                        isCached(step), [&] { return load(false); },
                        [&] { return load(true); }));
  return tile;
}

Share GridEmitter::accumulate() {
  op.setLastUse(firstCached > 0);
  for (int64_t step : llvm::seq(schedule.getKept()))
    phases.loadTerms(kept.emplace_back(getTile(kernel.constant(step))));
  Accumulators accumulators = phases.startAccumulating(maxSteps);
  for (auto [step, tile] : llvm::enumerate(kept)) {
    phases.add(accumulators, tile, Expr::boolean(kernel.builder, step == 0));
    phases.hold(tile);
  }

  auto addTile = [&](Expr step, const Exprs &state) {
    accumulators.setState(state);
    Tile tile = loadTile(step);
    phases.loadTerms(tile);
    // Without a branch here, the assembler may spill the kept tiles.
    if (firstCached == 0)
      kernel.keepOrder();
    phases.add(accumulators, tile,
               kept.empty() ? eq(step, 0)
                            : Expr::boolean(kernel.builder, false));
    Exprs values = evaluateHeld(tile);
    when(isStashed(step), [&] { stash(step, values); });
    return accumulators.getState();
  };
  Expr first = kernel.constant(schedule.getKept());
  if (!(maxSteps <= first).isTrue())
    accumulators.setState(forEach(first, steps, kernel.constant(1),
                                  accumulators.getState(), addTile));
  return {accumulators, part, numParts};
}

/// The unit's groups are dealt out to its blocks, and then to their warps.
void GridEmitter::finishGroups() {
  int64_t groups = phases.mapping->groupsPerUnit;
  int64_t warps = numParts * kernel.getBlockThreads() / kWarpSize;
  Expr first = kernel.getThreadId() / kWarpSize * numParts + part;
  Expr end = kernel.constant(groups);
  forEach(first, end, kernel.constant(warps), {},
          [&](Expr index, const Exprs &) {
            Site site = phases.mapping->getGroupSite(index);
            site.active = site.active & eq(kernel.getThreadId() % kWarpSize, 0);
            Exprs results =
                finish(op.structure, parts.merge(kernel, site, kWarpSize));
            parts.storeStatistics(kernel, site, results);
            writeGroupResults(kernel, op, site, results);
            return Exprs();
          });
}

void GridEmitter::merge(const Share &own) {
  parts.store(kernel, phases.merge(own), part);
  kernel.gridBarrier();
  if (schedule.getRemerge())
    return parts.remerge(phases, /*ownsGroups=*/eq(part, 0));
  finishGroups();
  kernel.gridBarrier();
  parts.share(phases);
}

void GridEmitter::writeTile(Expr step) {
  auto readAgain = [&] {
    Tile tile = getTile(step);
    phases.loadTerms(tile);
    return evaluateHeld(tile);
  };
  Exprs values =
      choose(isStashed(step), [&] { return unstash(step); }, readAgain);
  Tile tile = getTile(step);
  tile.bind(held, values);
  phases.writeResults(tile);
}

void GridEmitter::writeResults() {
  op.setLastUse(schedule.getEvict());
  phases.prepareResults();
  phases.startTotals(maxSteps);
  for (Tile &tile : kept) {
    // One tile at a time takes the fewest registers, but overlaps no loads.
    if (!op.structure.hasLateData())
      kernel.keepOrder();
    phases.writeResults(tile);
  }

  // The last tiles come first. Between them and the stash lie the sequel's.
  Expr first = kernel.constant(schedule.getKept());
  auto visit = [&](Expr index, const Exprs &) {
    Expr step = steps + (schedule.getKept() - 1) - index;
    if (firstCached == 0) {
      writeTile(step);
    } else {
      Expr isOwn = isCached(step);
      when(isOwn | isStashed(step), [&] { writeTile(step); });
    }
    return Exprs();
  };
  if (!(maxSteps <= first).isTrue())
    phases.forEachResult(first, steps, kernel.constant(1), {}, visit);
  phases.storeTotals(part, kernel.getHost().constant(numParts));
}

void GridEmitter::emitUnit(Expr unit) {
  phases.place(unit, kernel.constant(0));
  merge(accumulate());
  writeResults();
}

LogicalResult GridEmitter::emit() {
  int64_t abreast = schedule.getUnits(), blocks = abreast * numParts;
  kernel.setResidentGrid(blocks);

  Expr units = kernel.capture(phases.mapping->units);
  auto emitRound = [&](Expr first, const Exprs &) {
    Expr unit = first + kernel.getBlockId() % abreast;
    auto idle = [&] {
      kernel.gridBarrier();
      if (!schedule.getRemerge())
        kernel.gridBarrier();
    };
    when(
        eq(units % abreast, 0).isTrue() ? kernel.truth() : unit < units,
        [&] { emitUnit(unit); }, idle);
    return Exprs();
  };
  Expr zero = kernel.constant(0);
  forEach(zero, units, kernel.constant(abreast), {}, emitRound);
  return phases.launch(kernel.getHost().constant(blocks));
}

/// Returns a tiling whose tiles evenly divide those of `tiling`, with blocks
/// that are small enough for several to share a multiprocessor.
static Tiling getLightTiling(Tiling tiling) {
  if (tiling.columns && tiling.rows % 2 == 0)
    tiling.rows /= 2;
  else if (!tiling.columns && tiling.threads % (2 * kWarpSize) == 0)
    tiling.threads /= 2;
  return tiling;
}

LogicalResult GridEmitter::emitSequel(KernelTarget &target) {
  if (firstCached == 0 || op.structure.elementResults.empty())
    return success();
  op.setLastUse(false);
  Tiling light = getLightTiling(tiling);
  int64_t ratio = tiling.getElements() / light.getElements();
  int64_t numHeld =
      schedule.getKept() + (stashes.empty() ? 0 : schedule.getStashed());
  int64_t first = numHeld * numParts * ratio, end = firstCached * ratio;

  Phases sequel(target, "sequel", op, light);
  Tile tile =
      sequel.getTile(sequel.placeInRounds(sequel.kernel.getBlockId()) + first);
  sequel.preload(tile);
  sequel.kernel.keepOrder();
  parts.share(sequel);
  sequel.prepareResults();
  sequel.writeResults(tile);
  return sequel.launch(sequel.mapping->units * (end - first));
}

SplitScheduleAttr norm::getFallback(GridScheduleAttr grid) {
  // A split takes all the units at once, in lighter blocks.
  constexpr int64_t kBlocksPerPart = 4;
  Tiling light = getLightTiling(Tiling::of(grid));
  return SplitScheduleAttr::get(
      grid.getContext(), light.lanes, light.vectors, light.threads, light.rows,
      std::min(grid.getParts() * kBlocksPerPart, kMaxSplitParts), light.columns,
      /*evict=*/false, /*remerge=*/false);
}

LogicalResult norm::emitGrid(KernelTarget &target, BoundOp &op,
                             GridScheduleAttr schedule) {
  GridEmitter emitter(target, op, schedule);
  return failure(failed(emitter.emit()) || failed(emitter.emitSequel(target)));
}
