//===- TileScheduler.cpp - Which block takes which tile -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Gemm/TileScheduler.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::norm;

/// Tiles are numbered down the columns of a *stripe* of this many rows. Those
/// that run at once then make about a square, whose factors the L2 cache holds.
static constexpr int64_t kStripeRows = 2048;

static int64_t getClusterRows(const GemmTiling &tiling) {
  return tiling.rows * tiling.getSharers();
}

TileScheduler::TileScheduler(Kernel &kernel, Hopper &hopper,
                             const GemmTiling &tiling)
    : tiling(tiling) {
  Type type = kernel.builder.getI32Type();
  int64_t size = tiling.getClusterBlocks();
  Expr block = hopper.pin(kernel.getBlockId().to(type));
  rank = block % size;
  cluster = block / size;
  Expr grid =
      block.wrap(gpu::GridDimOp::create(kernel.builder, gpu::Dimension::x));
  clusters = hopper.pin(grid.to(type)) / size;
  tiles = countRuns(tiling, kernel.evaluate(tiling.fused.m).to(type));
  if (tiling.getRunTiles() > 1)
    tiles =
        ceilDiv(tiles - cluster, clusters) * tiling.getRunTiles() * clusters;
}

Expr TileScheduler::countRuns(const GemmTiling &tiling, Expr rows) {
  return ceilDiv(rows, getClusterRows(tiling)) *
         (tiling.getTilesAcross() / tiling.getRunTiles());
}

TilePosition TileScheduler::locate(Expr index, Expr round) const {
  Expr down = index, across = index.like(0);
  Expr serial = index / clusters, run = serial / tiling.getRunTiles();
  if (tiling.getRunTiles() > 1) {
    down = cluster + run * clusters;
    across = serial % tiling.getRunTiles();
  } else if (int64_t width = tiling.getTilesAcross(); width > 1) {
    int64_t fullHeight = kStripeRows / getClusterRows(tiling);
    Expr top = index / (fullHeight * width) * fullHeight;
    Expr height = min(tiles / width - top, fullHeight);
    Expr inStripe = index - top * width;
    across = inStripe / height;
    down = top + (inStripe - across * height);
  }
  if (tiling.getSharers() > 1)
    down = down * tiling.getSharers() + rank;
  if (tiling.blocks > 1)
    across = rank;
  Expr row = down * tiling.rows;
  return {index, round, row, across * tiling.getBlockColumns(), run};
}

Expr TileScheduler::getFirstTile(Expr consumer) const {
  return tiling.takesTurns() ? cluster + consumer * clusters : cluster;
}

Expr TileScheduler::getTileStep() const {
  return clusters * (tiling.getConsumers() / tiling.getTeamSize());
}

Expr TileScheduler::forEachTile(Expr consumer, Body body) const {
  Expr first = getFirstTile(consumer);
  return walk(first, getTileStep(), body);
}

Expr TileScheduler::walk(Expr first, Expr step, Body body) const {
  auto takeTile = [&](Expr index, const Exprs &round) {
    body(locate(index, round[0]));
    return Exprs{round[0] + 1};
  };
  return forEach(first, tiles, step, {first.like(0)}, takeTile).front();
}
