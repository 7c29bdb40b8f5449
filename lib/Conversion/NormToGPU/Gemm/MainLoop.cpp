//===- MainLoop.cpp - A consumer's loop along K ---------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Gemm/GemmBlock.h"

using namespace mlir;
using namespace mlir::norm;

static constexpr int64_t kElementBytes = GemmTiling::kElementBytes;
static constexpr int64_t kSlabDepth = GemmTiling::kSlabDepth;
static constexpr int64_t kLineBytes = GemmTiling::kLineBytes;

/// Returns the part from `k` on of the stage at `offset`, whose slabs have
/// `lines` lines along K.
static SharedMatrix viewAlongK(Expr offset, int64_t lines, int64_t k) {
  return {offset + (k / kSlabDepth * lines * kLineBytes +
                    k % kSlabDepth * kElementBytes)};
}

static SharedMatrix viewRhs(const GemmTiling &tiling, Expr offset, int64_t k) {
  int64_t columns = tiling.getWgmmaColumns();
  if (tiling.fused.isWeightAlongK)
    return viewAlongK(offset, columns, k);
  return {offset + (k / kSlabDepth * columns + k % kSlabDepth) * kLineBytes,
          kSlabDepth * kLineBytes};
}

/// Starts the matmuls of the stage at ring position `position`, which has step
/// `serial` of its tile. `panel` is null unless the left factor lies there.
static Exprs multiplyStage(GemmBlock &block, Expr consumer, Expr panel,
                           Expr position, Expr serial, Exprs sums) {
  const GemmTiling &tiling = block.tiling;
  Hopper &hopper = block.hopper;
  Expr stage = position % tiling.stages;
  Expr full = block.getBarrier(tiling.shared.stageFull, stage);
  hopper.wait(full, position / tiling.stages);

  Expr lhs = panel ? panel + serial * tiling.lhsBytes
                   : stage * tiling.lhsBytes + tiling.shared.lhs;
  lhs = lhs + block.getBandRow(consumer, 0) * kLineBytes;
  Expr rhs =
      (tiling.schedule.getResident() ? serial : stage) * tiling.rhsBytes +
      tiling.shared.rhs;
  hopper.fenceWgmma();
  for (int64_t k = 0; k < tiling.depth; k += Hopper::kStepDepth) {
    SharedMatrix right = viewRhs(tiling, rhs, k);
    for (auto [band, own] : llvm::enumerate(sums)) {
      Expr first = lhs + band * GemmTiling::kBandRows * kLineBytes;
      own = hopper.multiply(own, viewAlongK(first, tiling.rows, k), right,
                            block.fused.getForm().operands[0].element,
                            std::min(tiling.rows, GemmTiling::kBandRows),
                            tiling.getWgmmaColumns());
    }
  }
  hopper.commitWgmma();
  return sums;
}

/// Tells each loader that fills a stage that this warp has read it.
static void releaseStage(GemmBlock &block, Expr position) {
  const GemmTiling &tiling = block.tiling;
  Expr free =
      block.getBarrier(tiling.shared.stageFree, position % tiling.stages);
  int64_t sharers = tiling.getSharers();
  if (sharers == 1)
    return block.hopper.arrive(free, eq(block.lane, 0));
  Expr receiver = block.lane % sharers;
  block.hopper.arriveIn(receiver, free, block.lane < sharers);
}

Exprs norm::emitMainLoop(GemmBlock &block, Expr consumer,
                         const TilePosition &tile, int64_t pass) {
  const GemmTiling &tiling = block.tiling;
  Hopper &hopper = block.hopper;
  Expr round = tile.round;
  if (tiling.takesTurns()) {
    // A barrier tells only its last two phases apart, so a consumer must not
    // look at the ring until the other has seen its own stages come in.
    Expr turn = block.getBarrier(tiling.shared.turn, consumer);
    if (pass == 0)
      hopper.wait(turn, round + consumer - 1);
    round = round * tiling.getConsumers() + consumer;
  }
  GemmBlock::Panel panel;
  if (tiling.panels > 0) {
    panel = block.getPanel(tile);
    hopper.wait(panel.full, panel.phase);
  }
  Expr origin = round * (tiling.passes * tiling.steps);
  Expr first = block.i32(pass * tiling.steps), end = first + tiling.steps;
  Exprs sums = multiplyStage(block, consumer, panel.buffer, origin + first,
                             first, Exprs(tiling.getBands()));

  // A stage is released while the matmuls of the next one run.
  auto takeStep = [&](Expr serial, const Exprs &before) {
    Expr position = origin + serial;
    Exprs after =
        multiplyStage(block, consumer, panel.buffer, position, serial, before);
    hopper.waitForWgmma(1);
    releaseStage(block, position - 1);
    return after;
  };
  Expr one = block.i32(1);
  sums = forEach(first + one, end, one, sums, takeStep);
  block.kernel.keepRolled();

  if (tiling.takesTurns() && pass + 1 == tiling.passes) {
    Expr turn = block.getBarrier(tiling.shared.turn, 1 - consumer);
    hopper.arrive(turn, eq(block.lane, 0));
  }
  hopper.waitForWgmma(0);
  releaseStage(block, origin + (end - 1));
  if (tiling.panels > 0)
    hopper.arrive(panel.free, eq(block.lane, 0));
  return sums;
}
