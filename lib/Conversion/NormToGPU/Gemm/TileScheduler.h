//===- TileScheduler.h - Which block takes which tile ---------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_GEMM_TILESCHEDULER_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_GEMM_TILESCHEDULER_H

#include "Conversion/NormToGPU/Gemm/Hopper.h"
#include "Scheduling/Gemm/GemmTiling.h"

namespace mlir::norm {

/// A tile, by its number and its first element in this block, and how many a
/// thread has had before it. All are i32.
struct TilePosition {
  Expr index, round, row, column;
  /// How many runs of tiles the block has had before this one's.
  Expr run;
};

/// Deals the tiles out to the clusters of a persistent grid. Each role makes
/// one for itself, since a value that they shared would have to fit the
/// producers' few registers.
class TileScheduler {
public:
  TileScheduler(Kernel &kernel, Hopper &hopper, const GemmTiling &tiling);

  /// Returns the number of runs of tiles in `rows` rows, which may be a value
  /// of the host.
  static Expr countRuns(const GemmTiling &tiling, Expr rows);

  TilePosition locate(Expr index, Expr round) const;

  /// Returns the first tile of `consumer`, and the distance to its next.
  Expr getFirstTile(Expr consumer) const;
  Expr getTileStep() const;

  /// Run `body` on each tile of the block or of `consumer`, and return how many
  /// those were.
  using Body = function_ref<void(const TilePosition &)>;
  Expr forEachTile(Body body) const { return walk(cluster, clusters, body); }
  Expr forEachTile(Expr consumer, Body body) const;
  /// Likewise on the first tile of each run.
  Expr forEachRun(Body body) const {
    return walk(cluster, clusters * tiling.getRunTiles(), body);
  }

  /// The block's place in its cluster, and the cluster's in the grid.
  Expr rank, cluster, clusters;
  /// A cluster has every `clusters`-th number below this.
  Expr tiles;

private:
  Expr walk(Expr first, Expr step, Body body) const;

  const GemmTiling &tiling;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_GEMM_TILESCHEDULER_H
