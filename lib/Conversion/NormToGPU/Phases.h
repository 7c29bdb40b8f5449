//===- Phases.h - The steps that kernels are made of ----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_PHASES_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_PHASES_H

#include "Conversion/NormToGPU/Mapping.h"

#include <deque>

namespace mlir::norm {

/// A thread's vectors in one tile.
struct Tile {
  SmallVector<Evaluator *> vectors;
  std::deque<Evaluator> storage;
};

/// A kernel under construction, with its threads laid over an op's domain. The
/// emitters are sequences of its phases.
class Phases {
public:
  Phases(KernelTarget &target, StringRef name, const BoundOp &op,
         const Tiling &tiling);

  /// Gives the block its unit, and its rank in the cluster.
  void place(Expr unit, Expr rank);

  /// Numbers the blocks by cluster, with a unit for each. Returns the rank.
  Expr placeByCluster(bool reverse);

  /// Gives each block one tile, in the order of memory. Returns the tile.
  Expr placeByTile();

  Tile getTile(Expr tile);

  /// Loads now what the results will need.
  void preload(Tile &tile);

  /// Returns the thread's partial results over `tile`.
  SmallVector<Partial> accumulate(Tile &tile);

  /// Returns the thread's partial results over every `step`-th tile.
  SmallVector<Partial> accumulate(Expr first, int64_t step);

  /// Merges the threads' partial results, makes the statistics known to every
  /// thread, and writes the results that have one element per group.
  void reduce(ArrayRef<Partial> own);

  /// The second half of `reduce`, for groups that are merged already. Their own
  /// results are written only if `ownsGroups` holds.
  void publish(ArrayRef<MergedGroup> groups, Expr ownsGroups);

  /// Computes the part of the full-size results that all tiles share.
  void prepareResults();

  /// Computes and writes the full-size results.
  void writeResults(Tile &tile);

  Kernel kernel;
  std::unique_ptr<Mapping> mapping;
  /// Holds what is the same at all of the thread's sites.
  std::optional<Evaluator> outer;

private:
  void add(Accumulators &accumulators, Tile &tile, Expr isFirst);

  const BoundOp &op;
  Tiling tiling;
  DimSet stepped;
  /// The operands of the statistics, and the full-size results' values.
  SmallVector<Value> terms, elements;
};

/// Writes the results that have one element per group, given the group's
/// `statistics`, if the thread is active at `site`.
void writeGroupResults(Kernel &kernel, const BoundOp &op, const Site &site,
                       const Exprs &statistics);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_PHASES_H
