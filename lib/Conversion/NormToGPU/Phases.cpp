//===- Phases.cpp - The steps that kernels are made of --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Phases.h"
#include "Conversion/NormToGPU/RareValues.h"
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

Phases::Phases(KernelTarget &target, StringRef name, const BoundOp &op,
               const Tiling &tiling)
    : kernel(target, name, tiling.getBlockThreads(), tiling.blocks),
      mapping(Mapping::create(kernel, op.structure, tiling)),
      totals(kernel, op, tiling), op(op), tiling(tiling),
      stepped(toDimSet(mapping->steppedDims, op.structure.extents.size())),
      terms(op.structure.getTerms()), outputs(op.structure.getOutputs()) {}

void Phases::place(Expr unit, Expr rank) {
  mapping->place(unit, rank);
  outer.emplace(kernel, op, mapping->getOuterSite());
}

Expr Phases::placeByCluster(bool reverse) {
  Expr unit = kernel.getBlockId() / tiling.blocks;
  Expr rank = kernel.getBlockId() % tiling.blocks;
  place(reverse ? kernel.capture(mapping->units) - 1 - unit : unit, rank);
  return rank;
}

Expr Phases::placeByTile() {
  Expr abreast = kernel.capture(mapping->unitsAbreast);
  Expr tiles = kernel.capture(mapping->tilesPerUnit);
  Expr line = kernel.getBlockId() / abreast;
  Expr firstUnit = line / tiles * abreast;
  Expr unit = firstUnit + kernel.getBlockId() % abreast;
  place(unit, kernel.constant(0));
  return line % tiles;
}

Expr Phases::placeInRounds(Expr block) {
  Expr units = kernel.capture(mapping->units);
  Expr unit = block % units;
  place(unit, kernel.constant(0));
  return block / units;
}

Tile Phases::getTile(Expr index) {
  const Dims &window = op.structure.windowDims;
  bool isOneLine = !window.empty() && window == mapping->steppedDims;
  Tile tile;
  tile.index = index;
  for (int64_t slot : llvm::seq(tiling.vectors))
    tile.vectors.push_back(
        isOneLine && slot > 0
            ? &tile.vectors.front()->getNeighbour(slot)
            : &tile.storage.emplace_back(
                  kernel, op, mapping->getSite(index, kernel.constant(slot)),
                  &*outer));
  return tile;
}

Expr Phases::getMaxSteps(int64_t blocks) {
  int64_t bound = getTilesPerUnit(op.structure, tiling);
  return ceilDiv(bound > 0 ? kernel.constant(bound)
                           : kernel.capture(mapping->tilesPerUnit),
                 blocks);
}

/// Loads all the inputs of `roots` before any arithmetic, to keep as many loads
/// in flight as can be.
static void loadInputs(Tile &tile, ValueRange roots) {
  for (Evaluator *vector : tile.vectors)
    vector->loadInputs(roots, DimSet());
}

void Phases::prefetchParameters() {
  SmallVector<const Operand *> parameters;
  for (auto [index, input] : llvm::enumerate(op.inputs))
    if (!input.isScalar() && !op.structure.isFullSize(input.access) &&
        op.structure.isLateInput(index))
      parameters.push_back(&input);
  kernel.prefetch(parameters);
}

void Phases::preload(Tile &tile) {
  outer->loadInputs(terms, stepped);
  loadInputs(tile, terms);
  outer->loadInputs(outputs, stepped);
  loadInputs(tile, outputs);
  for (Evaluator *vector : tile.vectors)
    vector->pinInputs();
  outer->pinInputs();
  kernel.setResidentBlocks(1);
}

void Phases::loadTerms(Tile &tile) { loadInputs(tile, terms); }

Accumulators Phases::startAccumulating(Expr steps) {
  outer->hoist(terms, stepped);
  return {kernel, op.structure, tiling.lanes, mapping->fold,
          needsCompensation(steps)};
}

void Phases::add(Accumulators &accumulators, Tile &tile, Expr isFirst) {
  loadTerms(tile);
  accumulators.add(tile.vectors,
                   mapping->hasGaps ? accumulators.isEmpty() : isFirst);
}

Share Phases::accumulate(Tile &tile) {
  Accumulators accumulators = startAccumulating(kernel.constant(1));
  add(accumulators, tile, kernel.truth());
  return {accumulators, tile.index, tiling.blocks};
}

Share Phases::accumulate(Expr first, int64_t step) {
  Expr tiles = kernel.capture(mapping->tilesPerUnit);
  Accumulators accumulators = startAccumulating(getMaxSteps(step));
  bool isSinglePass = op.structure.isSinglePass();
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
Accumulators Phases::accumulateAgain(const Share &own, const Exprs &factors) {
  Expr most = getMaxSteps(own.step) * tiling.vectors;
  Accumulators again(kernel, op.structure, tiling.lanes, mapping->fold,
                     needsCompensation(most), factors);
  auto addVector = [&](Expr number, const Exprs &state) {
    again.setState(state);
    Expr tile = number / tiling.vectors * own.step + own.first;
    Evaluator vector(kernel, op,
                     mapping->getSite(tile, number % tiling.vectors), &*outer);
    again.add(&vector, again.isEmpty());
    return again.getState();
  };
  Expr tiles = kernel.capture(mapping->tilesPerUnit);
  Expr end = (tiles + (own.step - 1) - own.first) / own.step * tiling.vectors;
  Expr zero = kernel.constant(0);
  again.setState(
      forEach(zero, end, kernel.constant(1), again.getState(), addVector));
  kernel.keepRolled();
  return again;
}

std::vector<MergedGroup> Phases::merge(const Share &own) {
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
  whole = {whole.count,
           keepInRange(op.structure.statistics, whole.values, attempt, agree)};
  return merged;
}

void Phases::reduce(const Share &own) { publish(merge(own), kernel.truth()); }

void Phases::publish(ArrayRef<MergedGroup> groups, Expr ownsGroups) {
  auto results = llvm::map_to_vector(groups, [&](const MergedGroup &group) {
    return finish(op.structure, group.partial);
  });
  if (!outputs.empty())
    bindStatistics(*outer, op.structure, mapping->share(results));
  when(ownsGroups, [&] {
    for (auto [group, statistics] : llvm::zip_equal(groups, results))
      writeGroupResults(kernel, op, group.site, statistics);
  });
}

void Phases::prepareResults() {
  // Without steps this would compute the outputs themselves, rare path and all.
  if (stepped.any() || op.structure.windows.empty())
    outer->hoist(outputs, stepped);
}

void Phases::hold(Tile &tile) {
  SmallVector<Value> held = op.structure.getHeldValues();
  for (Evaluator *vector : tile.vectors)
    vector->keepOnly(held);
}

void Phases::startTotals(Expr steps) { totals.start(needsCompensation(steps)); }

void Phases::writeResults(Tile &tile) {
  // The hardware cannot move a load above a store, so the stores come last.
  loadInputs(tile, outputs);
  Expr isRare = skipRarePath(kernel, op, tile.vectors);
  tile.evaluate(outputs);
  totals.add(tile.vectors);
  for (Evaluator *vector : tile.vectors)
    vector->storeResults(op.structure.elementResults);
  when(isRare, [&] { rewriteWithRarePath(kernel, op, tile.vectors); });
}

void Phases::forEachResult(Expr first, Expr end, Expr step, const Exprs &state,
                           function_ref<Exprs(Expr, const Exprs &)> body) {
  auto join = [&](Exprs own) {
    llvm::append_range(own, totals.getState());
    return own;
  };
  auto separate = [&](ArrayRef<Expr> all) {
    totals.setState(all.drop_front(state.size()));
    return Exprs(all.take_front(state.size()));
  };
  separate(
      forEach(first, end, step, join(state), [&](Expr index, const Exprs &all) {
        return join(body(index, separate(all)));
      }));
}

void Phases::walkBack(Expr first, int64_t step) {
  prepareResults();
  Expr tiles = kernel.capture(mapping->tilesPerUnit);
  startTotals(getMaxSteps(step));
  forEachResult(first, tiles, kernel.constant(step), {},
                [&](Expr index, const Exprs &) {
                  Tile tile = getTile(tiles - 1 - index);
                  writeResults(tile);
                  return Exprs();
                });
  storeTotals(first, kernel.getHost().constant(step));
}

void Phases::storeTotals(Expr share, Expr shares) {
  totals.store(*mapping, share, shares);
}

LogicalResult Phases::launch(Expr blocks) {
  return failure(failed(kernel.launch(blocks)) || failed(totals.emitMerges()));
}

void norm::writeGroupResults(Kernel &kernel, const BoundOp &op,
                             const Site &site, const Exprs &statistics) {
  ArrayRef<unsigned> indices = op.structure.groupResults;
  if (indices.empty())
    return;
  when(site.active, [&] {
    Site own = site;
    own.active = kernel.truth();
    Evaluator evaluator(kernel, op, own);
    bindStatistics(evaluator, op.structure, statistics);
    evaluator.storeResults(indices);
  });
}
