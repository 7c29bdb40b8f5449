//===- Panels.cpp - Normalizes the left factor into shared memory ---------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Gemm/GemmBlock.h"
#include "Conversion/NormToGPU/ReductionEmitter.h"

using namespace mlir;
using namespace mlir::norm;

/// The consumers' teams come before it.
static constexpr int64_t kTeam = 2;

/// Writes a vector of the factor where TMA would have. Beyond K it is 0, as the
/// weight is.
static void writeVector(GemmBlock &block, Expr panel, const TilePosition &tile,
                        Evaluator &vector, Value factor) {
  constexpr int64_t kSlabDepth = GemmTiling::kSlabDepth,
                    kLineBytes = GemmTiling::kLineBytes;
  constexpr int64_t kLineUnits = kLineBytes / kVectorBytes;
  const GemmTiling &tiling = block.tiling;
  const Coordinates &coords = vector.getCoordinates();
  Type i32 = panel.getType();
  Expr row = coords.axes.front().position.to(i32) - tile.row;
  Expr k = coords.axes.back().position.to(i32);
  Expr line = k / kSlabDepth * tiling.rows + row;
  Expr unit = k / coords.vectorWidth % kLineUnits;
  unit = flipBits(unit, row % kLineUnits);
  Expr offset = panel + line * kLineBytes;
  offset = offset + unit * kVectorBytes;
  Expr elements = zeroUnless(
      coords.inside, vector.evaluate(factor).broadcast(coords.vectorWidth));
  when(k < tiling.steps * tiling.depth,
       [&] { block.hopper.write(offset, elements); });
}

/// Normalizes the rows of work tile `index`.
static void normalizeRows(GemmBlock &block, ReductionEmitter &emitter,
                          const BoundPrologue &prologue,
                          const TilePosition &tile, Expr index) {
  const ReductionAnalysis &analysis = prologue.op.analysis;
  Kernel &kernel = block.kernel;
  // All blocks with these rows compute the other results, and one writes them.
  Expr ownsRows = eq(tile.column, 0);
  emitter.place(index, kernel.constant(0));
  Tile rows = emitter.getTile(kernel.constant(0));
  if (block.tiling.isDirect())
    emitter.preload(rows);
  do
    emitter.publish(emitter.merge(emitter.accumulate(rows)), ownsRows);
  while (emitter.startNextRound());
  emitter.prepareResults();

  Value factor = GenericOp(analysis.op).getYieldedValues()[prologue.result];
  Expr panel = block.getPanel(tile).buffer;
  for (Evaluator *vector : rows.vectors)
    writeVector(block, panel, tile, *vector, factor);
  auto others =
      llvm::filter_to_vector(analysis.elementResults, [&](unsigned result) {
        return result != prologue.result;
      });
  when(ownsRows, [&] {
    for (Evaluator *vector : rows.vectors)
      vector->storeResults(others);
  });
}

void norm::emitPrologue(GemmBlock &block, const BoundPrologue &prologue) {
  Kernel &kernel = block.kernel;
  Hopper &hopper = block.hopper;
  Tiling tiling = block.tiling.getPrologueTiling();
  kernel.narrowToTeam(kTeam, GemmTiling::kGroupThreads);
  ReductionEmitter emitter(kernel, prologue.op, tiling);
  block.scheduler->forEachRun([&](const TilePosition &tile) {
    GemmBlock::Panel panel = block.getPanel(tile);
    hopper.wait(panel.free, panel.phase - 1);
    Expr first = tile.row.to(kernel.builder.getIndexType()) / tiling.rows;
    Expr end = first + block.tiling.rows / tiling.rows;
    end = min(end, kernel.capture(emitter.mapping->workTiles));
    repeat(first, end, 1, [&](Expr index) {
      normalizeRows(block, emitter, prologue, tile, index);
      // The next rows merge their statistics in the same place.
      if (tiling.threads > kWarpSize)
        kernel.barrier();
    });
    kernel.keepRolled();
    hopper.fenceAsyncProxy();
    hopper.syncWarp();
    hopper.arrive(panel.full, eq(block.lane, 0));
  });
}
