//===- Producers.cpp - The threads that drive TMA -------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Gemm/GemmBlock.h"

using namespace mlir;
using namespace mlir::norm;

static constexpr int64_t kDepth = GemmTiling::kDepth;

//===----------------------------------------------------------------------===//
// The loader
//===----------------------------------------------------------------------===//

/// Runs `body` on each box of the weight that `pass` needs at `k`, and on its
/// offset in a stage.
static void forEachRhsBox(GemmBlock &block, Expr pass, Expr k,
                          function_ref<void(const Box &, int64_t)> body) {
  const GemmTiling &tiling = block.tiling;
  Expr first = block.firstColumn + pass * tiling.columns;
  if (block.fused.isWeightAlongK)
    return body({block.rhsMap, first, k}, 0);
  for (int64_t column = 0; column < tiling.columns;
       column += GemmTiling::kChunkColumns)
    body({block.rhsMap, k, first + column},
         column * kDepth * GemmTiling::kElementBytes);
}

static void loadRhs(GemmBlock &block, Expr pass, Expr k, Expr place,
                    Expr full) {
  Expr target = place * block.tiling.rhsBytes + block.tiling.shared.rhs;
  forEachRhsBox(block, pass, k, [&](const Box &box, int64_t offset) {
    block.hopper.load(box, target + offset, full);
  });
}

void norm::emitPrefetches(GemmBlock &block) {
  // More would still be on their way when the loads start, and delay those.
  constexpr int64_t kPrefetchedSteps = 4;
  const GemmTiling &tiling = block.tiling;
  for (int64_t step : llvm::seq(std::min(kPrefetchedSteps, tiling.steps)))
    when(eq(block.rank, step % tiling.blocks), [&] {
      block.hopper.prefetch({block.lhsMap, block.cluster * tiling.rows,
                             block.i32(step * kDepth)});
    });

  // All clusters read the same weight, so each asks for another step of it.
  when(block.cluster < tiling.passes * tiling.steps, [&] {
    Expr pass = block.cluster / tiling.steps;
    Expr k = block.cluster % tiling.steps * kDepth;
    forEachRhsBox(block, pass, k,
                  [&](const Box &box, int64_t) { block.hopper.prefetch(box); });
  });
}

/// Loads step `serial` of a tile, where the steps of all passes count as one.
static void loadStep(GemmBlock &block, const TilePosition &tile, Expr serial) {
  const GemmTiling &tiling = block.tiling;
  Hopper &hopper = block.hopper;
  Expr position = tile.round * (tiling.passes * tiling.steps) + serial;
  Expr stage = position % tiling.stages;
  Expr free = block.getBarrier(tiling.shared.stageFree, stage);
  Expr full = block.getBarrier(tiling.shared.stageFull, stage);
  hopper.wait(free, position / tiling.stages - 1);

  // Every other pass runs backwards, and so starts with what is still cached.
  Expr pass = serial / tiling.steps, step = serial % tiling.steps;
  Expr isForwards = eq(pass % 2, 0);
  Expr k = select(isForwards, step, (tiling.steps - 1) - step) * kDepth;

  // A resident weight comes in with the first tile.
  bool isResident = tiling.schedule.getResident();
  Expr isFirstTile = eq(tile.round, 0);
  Expr needsRhs = isResident ? isFirstTile : block.kernel.truth();
  hopper.arriveAndExpect(
      full, zeroUnless(needsRhs, block.i32(tiling.rhsBytes)) + tiling.lhsBytes);
  Box lhs = {block.lhsMap, tile.index * tiling.rows, k};
  hopper.load(lhs, stage * tiling.lhsBytes + tiling.shared.lhs, full);
  when(needsRhs,
       [&] { loadRhs(block, pass, k, isResident ? serial : stage, full); });

  // The factors are needed first, so they queue for the memory first.
  Expr mayMove =
      tiling.defersInputs()
          ? eq(serial, tiling.steps - 1)
          : isFirstTile & eq(serial, std::min(tiling.stages, tiling.steps) - 1);
  hopper.arrive(block.i32(tiling.shared.started), mayMove);
}

void norm::emitLoader(GemmBlock &block) {
  Expr first = block.i32(0), step = block.i32(1);
  Expr end = block.i32(block.tiling.passes * block.tiling.steps);
  forEachTile(block.cluster, block.tiles, block.clusters,
              [&](const TilePosition &tile) {
                forEach(first, end, step, {}, [&](Expr serial, const Exprs &) {
                  loadStep(block, tile, serial);
                  return Exprs();
                });
              });
}

//===----------------------------------------------------------------------===//
// The epilogue warps
//===----------------------------------------------------------------------===//

namespace {
/// Hands each slot to its consumer for one move after another. A slot is
/// *ready* once it holds the chunk to read, or is free for the one to write.
class EpilogueWarp {
public:
  EpilogueWarp(GemmBlock &block, Expr consumer)
      : block(block), hopper(block.hopper), consumer(consumer),
        step(block.getTileStep()), slots(block.tiling.slots),
        count(static_cast<int64_t>(block.moves.size())) {}

  void emit();

private:
  Box locate(int64_t move, Expr tile);
  void prepare(int64_t move, Expr tile);
  /// Prepares the first move in each slot, once the loader allows it.
  void start(const TilePosition &tile);
  /// Prepares the move that takes the slot of `move` next.
  void reuseSlot(int64_t move, Expr tile);
  void serve(const TilePosition &tile);

  GemmBlock &block;
  Hopper &hopper;
  Expr consumer, step;
  int64_t slots, count;
};
} // namespace

Box EpilogueWarp::locate(int64_t move, Expr tile) {
  const Move &what = block.moves[move];
  return {what.map, block.getFirstRow(consumer, tile),
          hopper.pin(block.firstColumn) +
              what.chunk * GemmTiling::kChunkColumns};
}

void EpilogueWarp::prepare(int64_t move, Expr tile) {
  GemmBlock::Slot slot = block.getSlot(consumer, move, block.i32(0));
  if (block.moves[move].isStore)
    return hopper.arrive(slot.ready, block.kernel.truth());
  hopper.arriveAndExpect(slot.ready, block.i32(GemmTiling::kSlotBytes));
  hopper.load(locate(move, tile), slot.buffer, slot.ready);
}

void EpilogueWarp::start(const TilePosition &tile) {
  hopper.wait(block.i32(block.tiling.shared.started), tile.round);
  for (int64_t move : llvm::seq(slots))
    prepare(move, tile.index);
}

void EpilogueWarp::reuseSlot(int64_t move, Expr tile) {
  if (move + slots < count)
    return prepare(move + slots, tile);
  if (block.tiling.defersInputs())
    return;
  Expr next = tile + step;
  when(next < block.tiles, [&] { prepare(move % slots, next); });
}

void EpilogueWarp::serve(const TilePosition &tile) {
  bool isPreviousInFlight = false;
  for (int64_t move : llvm::seq(count)) {
    GemmBlock::Slot slot = block.getSlot(consumer, move, tile.round);
    hopper.wait(slot.done, slot.phase);
    if (!block.moves[move].isStore) {
      reuseSlot(move, tile.index);
      continue;
    }
    hopper.store(locate(move, tile.index), slot.buffer);
    if (isPreviousInFlight) {
      hopper.awaitStores(1);
      reuseSlot(move - 1, tile.index);
    }
    // Two stores overlap, if that leaves the consumer a slot to write.
    isPreviousInFlight =
        slots > 2 && move + 1 < count && block.moves[move + 1].isStore;
    if (!isPreviousInFlight) {
      hopper.awaitStores(0);
      reuseSlot(move, tile.index);
    }
  }
}

void EpilogueWarp::emit() {
  Expr first = block.getFirstTile(consumer);
  // With more steps than stages, the loader cannot get two phases ahead.
  bool startsEachTile = block.tiling.defersInputs();
  if (!startsEachTile)
    when(first < block.tiles, [&] { start({first, block.i32(0)}); });
  forEachTile(first, block.tiles, step, [&](const TilePosition &tile) {
    if (startsEachTile)
      start(tile);
    serve(tile);
  });
}

void norm::emitEpilogueWarp(GemmBlock &block, Expr consumer) {
  EpilogueWarp(block, consumer).emit();
}
