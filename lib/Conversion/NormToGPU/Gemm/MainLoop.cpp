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

/// Returns the part of the weight at `offset` that starts at `k`.
static SharedMatrix viewRhs(const FusedGemm &fused, Expr offset, int64_t k) {
  if (fused.isWeightAlongK)
    return {offset + k * kElementBytes};
  return {offset + k * SharedMatrix::kLineBytes,
          GemmTiling::kDepth * SharedMatrix::kLineBytes};
}

/// Starts the matmuls of the stage at ring position `position`, which has step
/// `serial` of its tile.
static Expr multiplyStage(GemmBlock &block, Expr consumer, Expr position,
                          Expr serial, Expr sums) {
  const GemmTiling &tiling = block.tiling;
  Hopper &hopper = block.hopper;
  Expr stage = position % tiling.stages;
  Expr full = block.getBarrier(tiling.shared.stageFull, stage);
  hopper.wait(full, position / tiling.stages);

  Expr lhs = stage * tiling.lhsBytes + tiling.shared.lhs;
  if (!tiling.takesTurns())
    lhs = lhs + consumer * (tiling.lhsBytes / GemmTiling::kConsumers);
  Expr rhs =
      (tiling.schedule.getResident() ? serial : stage) * tiling.rhsBytes +
      tiling.shared.rhs;
  hopper.fenceWgmma();
  for (int64_t k = 0; k < GemmTiling::kDepth; k += Hopper::kStepDepth) {
    SharedMatrix left = {lhs + k * kElementBytes};
    sums =
        hopper.multiply(sums, left, viewRhs(block.fused, rhs, k),
                        block.fused.form.operands[0].element, tiling.columns);
  }
  hopper.commitWgmma();
  return sums;
}

/// Tells the loader that this warp has read a stage.
static void releaseStage(GemmBlock &block, Expr position) {
  const GemmTiling &tiling = block.tiling;
  Expr free =
      block.getBarrier(tiling.shared.stageFree, position % tiling.stages);
  block.hopper.arrive(free, eq(block.lane, 0));
}

Expr norm::emitMainLoop(GemmBlock &block, Expr consumer, Expr round,
                        int64_t pass) {
  const GemmTiling &tiling = block.tiling;
  Hopper &hopper = block.hopper;
  if (tiling.takesTurns()) {
    // A barrier tells only its last two phases apart, so a consumer must not
    // look at the ring until the other has seen its own stages come in.
    Expr turn = block.getBarrier(tiling.shared.turn, consumer);
    if (pass == 0)
      hopper.wait(turn, round + consumer - 1);
    round = round * GemmTiling::kConsumers + consumer;
  }
  Expr origin = round * (tiling.passes * tiling.steps);
  Expr first = block.i32(pass * tiling.steps), end = first + tiling.steps;
  Expr sums = multiplyStage(block, consumer, origin + first, first, Expr());

  // A stage is released while the matmuls of the next one run.
  auto takeStep = [&](Expr serial, const Exprs &before) {
    Expr position = origin + serial;
    Expr after = multiplyStage(block, consumer, position, serial, before[0]);
    hopper.waitForWgmma(1);
    releaseStage(block, position - 1);
    return Exprs{after};
  };
  Expr one = block.i32(1);
  sums = forEach(first + one, end, one, {sums}, takeStep).front();
  block.kernel.keepRolled();

  if (tiling.takesTurns() && pass + 1 == tiling.passes) {
    Expr turn = block.getBarrier(tiling.shared.turn, 1 - consumer);
    hopper.arrive(turn, eq(block.lane, 0));
  }
  hopper.waitForWgmma(0);
  releaseStage(block, origin + (end - 1));
  return sums;
}
