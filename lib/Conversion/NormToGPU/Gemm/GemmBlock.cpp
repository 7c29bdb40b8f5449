//===- GemmBlock.cpp - What the warps of a fused matmul share -------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Gemm/GemmBlock.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::norm;

GemmBlock::GemmBlock(KernelTarget &target, const BoundOp &op,
                     const GemmTiling &tiling)
    : op(op), tiling(tiling), fused(tiling.fused),
      kernel(target, "product",
             (GemmTiling::kConsumers + 1) * GemmTiling::kGroupThreads,
             tiling.blocks),
      hopper(kernel, target.module), warp(hopper.getWarp()) {}

void GemmBlock::place() {
  Type type = warp.getType();
  thread = kernel.getThreadId().to(type);
  lane = thread % kWarpSize;
  Expr block = hopper.pin(kernel.getBlockId().to(type));
  rank = block % tiling.blocks;
  cluster = block / tiling.blocks;
  Expr grid =
      block.wrap(gpu::GridDimOp::create(kernel.builder, gpu::Dimension::x));
  clusters = hopper.pin(grid.to(type)) / tiling.blocks;
  tiles = ceilDiv(kernel.evaluate(fused.m).to(type), tiling.rows);
  firstColumn = rank * tiling.getBlockColumns();
}

Expr GemmBlock::getBarrier(int64_t first, Expr index) {
  return index * GemmTiling::kBarrierBytes + first;
}

void norm::forEachTile(Expr first, Expr end, Expr step,
                       function_ref<void(const TilePosition &)> body) {
  forEach(first, end, step, {first.like(0)},
          [&](Expr index, const Exprs &round) {
            body({index, round[0]});
            return Exprs{round[0] + 1};
          });
}

Expr GemmBlock::getFirstTile(Expr consumer) {
  return tiling.takesTurns() ? cluster + consumer * clusters : cluster;
}

Expr GemmBlock::getTileStep() {
  return clusters * (tiling.takesTurns() ? GemmTiling::kConsumers : 1);
}

Expr GemmBlock::getFirstRow(Expr consumer, Expr tile) {
  Expr first = tile * tiling.rows;
  return tiling.takesTurns() ? first
                             : first + consumer * GemmTiling::kGroupRows;
}

GemmBlock::Slot GemmBlock::getSlot(Expr consumer, int64_t move, Expr round) {
  int64_t slot = move % tiling.slots;
  int64_t usesPerTile = llvm::divideCeilSigned(
      static_cast<int64_t>(moves.size()) - slot, tiling.slots);
  Expr own = hopper.pin(consumer) * tiling.slots;
  auto locate = [&](int64_t first, int64_t bytes) {
    return own * bytes + (first + slot * bytes);
  };
  return {locate(tiling.shared.slots, GemmTiling::kSlotBytes),
          locate(tiling.shared.slotReady, GemmTiling::kBarrierBytes),
          locate(tiling.shared.slotDone, GemmTiling::kBarrierBytes),
          round * usesPerTile + move / tiling.slots};
}
