//===- GemmBlock.h - What the warps of a fused matmul share ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A block has two warpgroups of *consumers*, which multiply and normalize, and
// a third in which three threads drive TMA:
//
//   loader  --stages-->  consumers  <--slots-->  an epilogue warp for each
//   consumer
//
// The loader fills a ring of stages with the factors. An epilogue warp brings
// in the chunks of the staged inputs, and takes away those of the staged
// results.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_GEMM_GEMMBLOCK_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_GEMM_GEMMBLOCK_H

#include "Conversion/NormToGPU/BoundOp.h"
#include "Conversion/NormToGPU/Gemm/Hopper.h"
#include "Scheduling/Gemm/GemmTiling.h"

namespace mlir::norm {

/// One chunk of a staged operand on its way through a slot. Each tile has the
/// same sequence of moves, which take the slots in turn.
struct Move {
  Value map;
  int64_t chunk;
  bool isStore;
};

/// A tile, and how many a thread has had before it.
struct TilePosition {
  Expr index, round;
};

/// The kernel under construction. All positions are i32.
struct GemmBlock {
  GemmBlock(KernelTarget &target, const BoundOp &op, const GemmTiling &tiling);

  /// Works out where a thread is. Each role does so for itself, since a value
  /// that they shared would have to fit the producers' few registers.
  void place();

  Expr i32(int64_t number) { return hopper.i32(number); }

  /// Returns the barrier `index` of the array at `first`.
  Expr getBarrier(int64_t first, Expr index);

  /// Returns the first tile of `consumer`, and the distance to its next.
  Expr getFirstTile(Expr consumer);
  Expr getTileStep();
  Expr getFirstRow(Expr consumer, Expr tile);

  /// Returns the place of `move` in a consumer's slots, the barriers that guard
  /// it, and their phase in `round`.
  struct Slot {
    Expr buffer, ready, done, phase;
  };
  Slot getSlot(Expr consumer, int64_t move, Expr round);

  const BoundOp &op;
  const GemmTiling &tiling;
  const FusedGemm &fused;
  Kernel kernel;
  Hopper hopper;

  Value lhsMap, rhsMap;
  SmallVector<Move> moves;
  Expr warp;

  // Set by `place`.
  Expr thread, lane;
  /// The block's place in its cluster, and the cluster's in the grid.
  Expr rank, cluster, clusters;
  Expr tiles, firstColumn;
};

/// Runs `body` on every `step`-th tile from `first` up to `end`.
void forEachTile(Expr first, Expr end, Expr step,
                 function_ref<void(const TilePosition &)> body);

/// The code of one thread each.
void emitPrefetches(GemmBlock &block);
void emitLoader(GemmBlock &block);
void emitEpilogueWarp(GemmBlock &block, Expr consumer);

/// The code of a warpgroup.
void emitConsumer(GemmBlock &block, Expr consumer);

/// Multiplies one pass of a tile. Returns the sums, for `Hopper::getPair`.
Expr emitMainLoop(GemmBlock &block, Expr consumer, Expr round, int64_t pass);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_GEMM_GEMMBLOCK_H
