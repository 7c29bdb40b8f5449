//===- ReductionEmitter.cpp - The steps that kernels are made of ----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/ReductionEmitter.h"
#include "Conversion/NormToGPU/Evaluator.h"
#include "Conversion/Reductions/Range.h"

using namespace mlir;
using namespace mlir::norm;

/// Up to this many steps, the error of plain running sums stays within a
/// quarter of the accuracy bound, and compensating only costs registers.
static constexpr int64_t kMaxUncompensatedSteps = 16;

static bool needsCompensation(Expr steps) {
  return !(steps <= kMaxUncompensatedSteps).isTrue();
}

Exprs Tile::evaluate(ArrayRef<Value> values) {
  Exprs exprs;
  for (Evaluator *vector : vectors)
    for (Value value : values)
      exprs.push_back(vector->evaluate(value));
  return exprs;
}

void Tile::bind(ArrayRef<Value> values, ArrayRef<Expr> exprs) {
  for (auto [index, expr] : llvm::enumerate(exprs))
    vectors[index / values.size()]->bind(values[index % values.size()], expr);
}

ReductionEmitter::ReductionEmitter(KernelTarget &target, StringRef name,
                                   const BoundOp &op, const Tiling &tiling)
    : ReductionEmitter(std::make_unique<Kernel>(target, name,
                                                tiling.getBlockThreads(),
                                                tiling.blocks),
                       op, tiling) {}

ReductionEmitter::ReductionEmitter(std::unique_ptr<Kernel> kernel,
                                   const BoundOp &op, const Tiling &tiling)
    : ReductionEmitter(*kernel, op, tiling) {
  ownKernel = std::move(kernel);
}

ReductionEmitter::ReductionEmitter(Kernel &kernel, const BoundOp &op,
                                   const Tiling &tiling)
    : kernel(kernel), mapping(Mapping::create(kernel, op.analysis, tiling)),
      paramReductions(kernel, op, tiling), op(op), tiling(tiling),
      stepped(toDimSet(mapping->steppedDims, op.analysis.extents.size())),
      terms(op.analysis.getTerms()), outputs(op.analysis.getOutputs()) {}

void ReductionEmitter::place(Expr workTile, Expr rank) {
  mapping->place(workTile, rank);
  outer.emplace(kernel, op, mapping->getOuterCoordinates());
}

Expr ReductionEmitter::placeByCluster(bool reverse) {
  Expr workTile = kernel.getBlockId() / tiling.blocks;
  Expr rank = kernel.getBlockId() % tiling.blocks;
  place(reverse ? kernel.capture(mapping->workTiles) - 1 - workTile : workTile,
        rank);
  return rank;
}

Expr ReductionEmitter::placeByTile() {
  Expr abreast = kernel.capture(mapping->workTilesAbreast);
  Expr tiles = kernel.capture(mapping->stepsPerWorkTile);
  Expr line = kernel.getBlockId() / abreast;
  Expr firstWorkTile = line / tiles * abreast;
  Expr workTile = firstWorkTile + kernel.getBlockId() % abreast;
  place(workTile, kernel.constant(0));
  return line % tiles;
}

Expr ReductionEmitter::placeInRounds(Expr block) {
  Expr workTiles = kernel.capture(mapping->workTiles);
  Expr workTile = block % workTiles;
  place(workTile, kernel.constant(0));
  return block / workTiles;
}

Tile ReductionEmitter::getTile(Expr index) {
  const Dims &window = op.analysis.windowDims;
  bool isOneLine = !window.empty() && window == mapping->steppedDims;
  Tile tile;
  tile.index = index;
  for (int64_t slot : llvm::seq(tiling.vectors))
    tile.vectors.push_back(
        isOneLine && slot > 0
            ? &tile.vectors.front()->getNeighbour(slot)
            : &tile.storage.emplace_back(
                  kernel, op,
                  mapping->getCoordinates(index, kernel.constant(slot)),
                  &*outer));
  return tile;
}

Expr ReductionEmitter::getMaxSteps(int64_t blocks) {
  int64_t bound = getStepsPerWorkTile(op.analysis, tiling);
  return ceilDiv(bound > 0 ? kernel.constant(bound)
                           : kernel.capture(mapping->stepsPerWorkTile),
                 blocks);
}

/// Loads all the inputs of `roots` before any arithmetic, to keep as many loads
/// in flight as can be.
static void loadInputs(Tile &tile, ValueRange roots, bool evict) {
  for (Evaluator *vector : tile.vectors)
    vector->loadInputs(roots, DimSet(), evict);
}

void ReductionEmitter::prefetchParameters() {
  SmallVector<const Operand *> parameters;
  for (auto [index, input] : llvm::enumerate(op.inputs))
    if (!input.isScalar() && input.pieces.empty() &&
        !op.analysis.isFullSize(input.access) && op.analysis.isLateInput(index))
      parameters.push_back(&input);
  kernel.prefetch(parameters);
}

void ReductionEmitter::preload(Tile &tile, bool evict) {
  outer->loadInputs(terms, stepped);
  loadInputs(tile, terms, evict);
  SmallVector<Value> later = op.analysis.getValuesAfter(round);
  outer->loadInputs(later, stepped);
  loadInputs(tile, later, evict);
  for (Evaluator *vector : tile.vectors)
    vector->pinInputs();
  outer->pinInputs();
  kernel.setResidentBlocks(1);
}

void ReductionEmitter::loadTerms(Tile &tile, bool evict) {
  loadInputs(tile, terms, evict);
}

Accumulators ReductionEmitter::startAccumulating(Expr steps) {
  outer->hoist(terms, stepped);
  return {kernel, op.analysis.rounds[round], tiling.vectorWidth, mapping->fold,
          needsCompensation(steps)};
}

void ReductionEmitter::add(Accumulators &accumulators, Tile &tile,
                           Expr isFirst) {
  loadTerms(tile);
  accumulators.add(tile.vectors,
                   mapping->hasGaps ? accumulators.isEmpty() : isFirst);
}

Share ReductionEmitter::accumulate(Tile &tile, bool evict) {
  Accumulators accumulators = startAccumulating(kernel.constant(1));
  loadTerms(tile, evict);
  add(accumulators, tile, kernel.truth());
  return {accumulators, tile.index, tiling.blocks, evict};
}

Share ReductionEmitter::accumulate(Expr first, int64_t step) {
  Expr tiles = kernel.capture(mapping->stepsPerWorkTile);
  Accumulators accumulators = startAccumulating(getMaxSteps(step));
  bool isSinglePass = op.analysis.isSinglePass();
  if (isSinglePass)
    prepareResults();
  auto addTile = [&](Expr index, const Exprs &state) {
    accumulators.setState(state);
    Tile tile = getTile(index);
    add(accumulators, tile, eq(index, first));
    if (isSinglePass)
      writeResults(tile);
    return accumulators.getState();
  };
  accumulators.setState(forEach(first, tiles, kernel.constant(step),
                                accumulators.getState(), addTile));
  return {accumulators, first, step};
}

/// Takes one vector at a time, and so few registers beside those of the tiles
/// that the thread holds.
Accumulators ReductionEmitter::accumulateAgain(const Share &own,
                                               const Exprs &factors) {
  Expr most = getMaxSteps(own.step) * tiling.vectors;
  Accumulators again(kernel, op.analysis.rounds[round], tiling.vectorWidth,
                     mapping->fold, needsCompensation(most), factors);
  auto addVector = [&](Expr number, const Exprs &state) {
    again.setState(state);
    Expr tile = number / tiling.vectors * own.step + own.first;
    Evaluator vector(kernel, op,
                     mapping->getCoordinates(tile, number % tiling.vectors),
                     &*outer);
    if (own.evict)
      vector.loadInputs(terms, DimSet(), own.evict);
    again.add(&vector, again.isEmpty());
    return again.getState();
  };
  Expr tiles = kernel.capture(mapping->stepsPerWorkTile);
  Expr end = (tiles + (own.step - 1) - own.first) / own.step * tiling.vectors;
  Expr zero = kernel.constant(0);
  again.setState(
      forEach(zero, end, kernel.constant(1), again.getState(), addVector));
  kernel.keepRolled();
  return again;
}

std::vector<MergedGroup> ReductionEmitter::merge(const Share &own) {
  auto addAgain = [&](const Exprs &factors) {
    return accumulateAgain(own, factors);
  };
  if (!mapping->mergesByGroup)
    return mapping->merge(own.accumulators.getPartials(addAgain));

  // One check at the end then serves all the steps.
  std::vector<MergedGroup> merged =
      mapping->merge(own.accumulators.getUnguardedPartials());
  auto attempt = [&](const Exprs &factors) {
    SmallVector<Partial> again = addAgain(factors).getUnguardedPartials();
    return mapping->merge(again).front().partial.values;
  };
  auto agree = [&](Expr isNeeded) {
    return tiling.threads < kWarpSize ? kernel.anyInWarp(isNeeded) : isNeeded;
  };
  Partial &whole = merged.front().partial;
  whole.values = keepInRange(whole.statistics, whole.values, attempt, agree);
  whole.isGuarded = true;
  return merged;
}

void ReductionEmitter::reduce(const Share &own) {
  publish(merge(own), kernel.truth());
}

void ReductionEmitter::publish(ArrayRef<MergedGroup> groups, Expr ownsGroups) {
  auto results = llvm::map_to_vector(
      groups, [&](const MergedGroup &group) { return finish(group.partial); });
  bool isLast = round + 1 == op.analysis.rounds.size();
  if (!isLast || !outputs.empty())
    bindStatistics(*outer, op.analysis.rounds[round], mapping->share(results));
  for (auto [values, before] : llvm::zip(results, earlier))
    values.insert(values.begin(), before.begin(), before.end());
  if (!isLast) {
    earlier = results;
    return;
  }
  when(ownsGroups, [&] {
    for (auto [group, statistics] : llvm::zip_equal(groups, results))
      writeGroupResults(kernel, op, group.coords, statistics);
  });
}

bool ReductionEmitter::startNextRound() {
  if (round + 1 == op.analysis.rounds.size())
    return false;
  terms = op.analysis.getTerms(++round);
  return true;
}

void ReductionEmitter::prepareResults() {
  // Without steps this would compute the outputs themselves, rare path and all.
  if (stepped.any() || op.analysis.windows.empty())
    outer->hoist(outputs, stepped);
}

void ReductionEmitter::keepOnlyLive(Tile &tile) {
  SmallVector<Value> live = op.analysis.getLiveValues(round);
  for (Evaluator *vector : tile.vectors)
    vector->keepOnly(live);
}

void ReductionEmitter::startParamReductions(Expr steps) {
  paramReductions.start(needsCompensation(steps));
}

void ReductionEmitter::writeResults(Tile &tile, bool evict) {
  // The hardware cannot move a load above a store, so the stores come last.
  loadInputs(tile, outputs, evict);
  Expr isRare = skipRarePath(kernel, op, tile.vectors);
  tile.evaluate(outputs);
  paramReductions.add(tile.vectors);
  for (Evaluator *vector : tile.vectors)
    vector->storeResults(op.analysis.elementResults, evict);
  when(isRare, [&] { rewriteWithRarePath(kernel, op, tile.vectors); });
}

void ReductionEmitter::forEachResult(
    Expr first, Expr end, Expr step, const Exprs &state,
    function_ref<Exprs(Expr, const Exprs &)> body) {
  auto join = [&](Exprs own) {
    llvm::append_range(own, paramReductions.getState());
    return own;
  };
  auto separate = [&](ArrayRef<Expr> all) {
    paramReductions.setState(all.drop_front(state.size()));
    return Exprs(all.take_front(state.size()));
  };
  separate(
      forEach(first, end, step, join(state), [&](Expr index, const Exprs &all) {
        return join(body(index, separate(all)));
      }));
}

void ReductionEmitter::writeResultsInReverse(Expr first, int64_t step,
                                             bool evict) {
  prepareResults();
  Expr tiles = kernel.capture(mapping->stepsPerWorkTile);
  startParamReductions(getMaxSteps(step));
  forEachResult(first, tiles, kernel.constant(step), {},
                [&](Expr index, const Exprs &) {
                  Tile tile = getTile(tiles - 1 - index);
                  writeResults(tile, evict);
                  return Exprs();
                });
  storeParamReductions(first, kernel.getHost().constant(step));
}

void ReductionEmitter::storeParamReductions(Expr share, Expr shares) {
  paramReductions.store(*mapping, share, shares);
}

LogicalResult ReductionEmitter::launch(Expr blocks) {
  return failure(failed(kernel.launch(blocks)) ||
                 failed(paramReductions.emitMerges()));
}

void norm::writeGroupResults(Kernel &kernel, const BoundOp &op,
                             const Coordinates &coords,
                             const Exprs &statistics) {
  ArrayRef<unsigned> indices = op.analysis.groupResults;
  if (indices.empty())
    return;
  when(coords.active, [&] {
    Coordinates own = coords;
    own.active = kernel.truth();
    Evaluator evaluator(kernel, op, own);
    bindStatistics(evaluator, op.analysis.statistics, statistics);
    evaluator.storeResults(indices);
  });
}
