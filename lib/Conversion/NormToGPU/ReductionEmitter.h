//===- ReductionEmitter.h - The steps that kernels are made of ------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_REDUCTIONEMITTER_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_REDUCTIONEMITTER_H

#include "Conversion/NormToGPU/Mapping.h"
#include "Conversion/NormToGPU/ParamReductions.h"

#include <deque>

namespace mlir::norm {

/// A thread's vectors in one tile.
struct Tile {
  /// Returns `values` for each vector in turn.
  Exprs evaluate(ArrayRef<Value> values);
  /// Takes over what `evaluate` has returned, or nothing if `exprs` is empty.
  void bind(ArrayRef<Value> values, ArrayRef<Expr> exprs);

  Expr index;
  SmallVector<Evaluator *> vectors;
  std::deque<Evaluator> storage;
};

/// What a thread has taken in: every `step`-th tile from `first` on.
struct Share {
  Accumulators accumulators;
  Expr first;
  int64_t step;
  /// Whether it has read them with `evict`.
  bool evict = false;
};

/// A kernel under construction, with its threads laid over an op's domain. The
/// emitters are sequences of its phases. `evict` has the cache give up first
/// what a phase accesses of the full-size operands.
class ReductionEmitter {
  /// Null if the phases are a part of another kernel.
  std::unique_ptr<Kernel> ownKernel;

public:
  ReductionEmitter(KernelTarget &target, StringRef name, const BoundOp &op,
                   const Tiling &tiling);
  ReductionEmitter(Kernel &kernel, const BoundOp &op, const Tiling &tiling);

  /// Gives the block its work tile, and its rank in the cluster.
  void place(Expr workTile, Expr rank);

  /// Numbers the blocks by cluster, with a work tile for each. Returns the
  /// rank.
  Expr placeByCluster(bool reverse);

  /// Gives each block one tile, in the order of memory. Returns the tile.
  Expr placeByTile();

  /// Lets the blocks, which `block` numbers, take the work tiles in turn, round
  /// after round. Returns the round.
  Expr placeInRounds(Expr block);

  Tile getTile(Expr tile);

  /// Returns a bound on the tiles that each of `blocks` blocks takes of a work
  /// tile. It is a constant if there is one.
  Expr getMaxSteps(int64_t blocks);

  /// Loads now what the results will need.
  void preload(Tile &tile, bool evict = false);

  /// Has the cache fetch the small inputs that no statistic reads. They would
  /// otherwise add a second wait for the memory to the first blocks' time.
  void prefetchParameters();

  /// Loads now what the statistics need.
  void loadTerms(Tile &tile, bool evict = false);

  /// Returns empty accumulators, for `steps` tiles at most. That is a value of
  /// the kernel, and may be unknown.
  Accumulators startAccumulating(Expr steps);

  /// Adds `tile`, which is the thread's first if `isFirst` holds.
  void add(Accumulators &accumulators, Tile &tile, Expr isFirst);

  /// Returns the thread's share of the statistics over `tile`, its only one.
  Share accumulate(Tile &tile, bool evict = false);

  /// Returns its share over every `step`-th tile. In a single pass it also
  /// writes their results.
  Share accumulate(Expr first, int64_t step);

  /// Merges the shares of the block or the cluster. Tiles are read again if
  /// their squares are out of range, so no result may have overwritten them.
  std::vector<MergedGroup> merge(const Share &own);

  /// Merges them, and makes the statistics known to every thread. In the last
  /// round it writes the results that have one element per group.
  void reduce(const Share &own);

  /// The second half of `reduce`, for groups that are merged already. Their own
  /// results are written only if `ownsGroups` holds.
  void publish(ArrayRef<MergedGroup> groups, Expr ownsGroups);

  /// Turns the phases above to the next round of statistics. Returns false if
  /// there is none.
  bool startNextRound();

  /// Computes the part of the full-size results that all tiles share.
  void prepareResults();

  /// Makes `tile` hold no more than `ReductionAnalysis::getLiveValues`.
  void keepOnlyLive(Tile &tile);

  /// Starts the parameter gradients, to which at most `steps` tiles will add.
  void startParamReductions(Expr steps);

  /// Computes and writes the full-size results, and adds to the parameter
  /// gradients.
  void writeResults(Tile &tile, bool evict = false);

  /// Like `forEach`, for a `body` that calls `writeResults`.
  void forEachResult(Expr first, Expr end, Expr step, const Exprs &state,
                     function_ref<Exprs(Expr, const Exprs &)> body);

  /// Writes the results of every `step`-th tile, from the last tile but `first`
  /// down, and then the parameter gradients.
  void writeResultsInReverse(Expr first, int64_t step, bool evict);

  /// Writes the block's parameter gradients, as number `share` of the `shares`
  /// blocks that have the same columns. `shares` is a value of the host.
  void storeParamReductions(Expr share, Expr shares);

  /// Launches the kernel, and those that finish its parameter gradients.
  LogicalResult launch(Expr blocks);

  Kernel &kernel;
  std::unique_ptr<Mapping> mapping;
  /// Holds what is the same at all of the thread's coordinates.
  std::optional<Evaluator> outer;
  ParamReductionEmitter paramReductions;

private:
  ReductionEmitter(std::unique_ptr<Kernel> kernel, const BoundOp &op,
                   const Tiling &tiling);

  Accumulators accumulateAgain(const Share &own, const Exprs &factors);

  const BoundOp &op;
  Tiling tiling;
  DimSet stepped;
  size_t round = 0;
  /// For each merged group, the values of the rounds before this one.
  SmallVector<Exprs> earlier;
  /// `ReductionAnalysis::getTerms` and `ReductionAnalysis::getOutputs`.
  SmallVector<Value> terms, outputs;
};

/// Writes the results that have one element per group, given the group's
/// `statistics`, if the thread is active at `coords`.
void writeGroupResults(Kernel &kernel, const BoundOp &op,
                       const Coordinates &coords, const Exprs &statistics);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_REDUCTIONEMITTER_H
