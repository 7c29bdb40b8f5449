//===- Phases.cpp - The steps that kernels are made of --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Phases.h"

using namespace mlir;
using namespace mlir::norm;

/// Up to this many steps, the error of plain running sums stays within a
/// quarter of the accuracy bound, and compensating only costs registers.
static constexpr int64_t kMaxUncompensatedSteps = 16;

/// Returns the results that are full-size, or those that are not.
static SmallVector<unsigned> selectResults(const Structure &structure,
                                           bool fullSize) {
  return llvm::filter_to_vector(
      llvm::seq<unsigned>(structure.results.size()), [&](unsigned index) {
        return structure.isFullSize(structure.results[index]) == fullSize;
      });
}

static Value getYielded(const Structure &structure, unsigned index) {
  return GenericOp(structure.op).getYieldedValues()[index];
}

Phases::Phases(KernelTarget &target, StringRef name, const BoundOp &op,
               const Tiling &tiling)
    : kernel(target, name, tiling.getBlockThreads(), tiling.blocks),
      mapping(Mapping::create(kernel, op.structure, tiling)), op(op),
      tiling(tiling),
      stepped(toDimSet(mapping->steppedDims, op.structure.extents.size())) {
  for (Operation *statistic : op.structure.statistics)
    terms.push_back(statistic->getOperand(0));
  for (unsigned index : selectResults(op.structure, /*fullSize=*/true))
    elements.push_back(getYielded(op.structure, index));
}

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

Tile Phases::getTile(Expr index) {
  const Dims &window = op.structure.windowDims;
  bool isOneLine = !window.empty() && window == mapping->steppedDims;
  Tile tile;
  for (int64_t slot : llvm::seq(tiling.vectors))
    tile.vectors.push_back(
        isOneLine && slot > 0
            ? &tile.vectors.front()->getNeighbour(slot)
            : &tile.storage.emplace_back(
                  kernel, op, mapping->getSite(index, slot), &*outer));
  return tile;
}

/// Loads all the inputs of `roots` before any arithmetic, to keep as many loads
/// in flight as can be.
static void loadInputs(Tile &tile, ValueRange roots) {
  for (Evaluator *vector : tile.vectors)
    vector->loadInputs(roots, DimSet());
}

void Phases::preload(Tile &tile) {
  outer->loadInputs(terms, stepped);
  loadInputs(tile, terms);
  outer->loadInputs(elements, stepped);
  loadInputs(tile, elements);
  for (Evaluator *vector : tile.vectors)
    vector->pinInputs();
  outer->pinInputs();
  kernel.setResidentBlocks(1);
}

void Phases::add(Accumulators &accumulators, Tile &tile, Expr isFirst) {
  loadInputs(tile, terms);
  accumulators.add(tile.vectors, isFirst);
}

SmallVector<Partial> Phases::accumulate(Tile &tile) {
  Accumulators accumulators(kernel, op.structure, tiling.lanes, mapping->fold,
                            /*compensate=*/false);
  outer->hoist(terms, stepped);
  add(accumulators, tile, kernel.truth());
  return accumulators.getPartials();
}

SmallVector<Partial> Phases::accumulate(Expr first, int64_t step) {
  Expr tiles = kernel.capture(mapping->tilesPerUnit);
  bool isShort = (tiles <= kMaxUncompensatedSteps * step).isTrue();
  Accumulators accumulators(kernel, op.structure, tiling.lanes, mapping->fold,
                            /*compensate=*/!isShort);
  outer->hoist(terms, stepped);
  auto addTile = [&](Expr index, const Exprs &state) {
    accumulators.setState(state);
    Tile tile = getTile(index);
    add(accumulators, tile, eq(index, first));
    return accumulators.getState();
  };
  accumulators.setState(forEach(first, tiles, kernel.constant(step),
                                accumulators.getState(), addTile));
  return accumulators.getPartials();
}

void Phases::reduce(ArrayRef<Partial> own) {
  publish(mapping->merge(own), kernel.truth());
}

void Phases::publish(ArrayRef<MergedGroup> groups, Expr ownsGroups) {
  auto results = llvm::map_to_vector(groups, [&](const MergedGroup &group) {
    return finish(op.structure, group.partial);
  });
  if (!elements.empty())
    bindStatistics(*outer, op.structure, mapping->share(results));
  when(ownsGroups, [&] {
    for (auto [group, statistics] : llvm::zip_equal(groups, results))
      writeGroupResults(kernel, op, group.site, statistics);
  });
}

void Phases::prepareResults() { outer->hoist(elements, stepped); }

void Phases::writeResults(Tile &tile) {
  // The hardware cannot move a load above a store, so the stores come last.
  loadInputs(tile, elements);
  for (Evaluator *vector : tile.vectors)
    for (Value element : elements)
      vector->evaluate(element);
  for (Evaluator *vector : tile.vectors)
    for (auto [index, element] : llvm::zip_equal(
             selectResults(op.structure, /*fullSize=*/true), elements))
      store(kernel, op.results[index], vector->getSite(),
            vector->evaluate(element));
}

void norm::writeGroupResults(Kernel &kernel, const BoundOp &op,
                             const Site &site, const Exprs &statistics) {
  SmallVector<unsigned> indices =
      selectResults(op.structure, /*fullSize=*/false);
  if (indices.empty())
    return;
  when(site.active, [&] {
    Site own = site;
    own.active = kernel.truth();
    Evaluator evaluator(kernel, op, own);
    bindStatistics(evaluator, op.structure, statistics);
    // A result may overwrite an input that a later result reads.
    auto values = llvm::map_to_vector(indices, [&](unsigned index) {
      return evaluator.evaluate(getYielded(op.structure, index));
    });
    for (auto [index, value] : llvm::zip_equal(indices, values))
      store(kernel, op.results[index], own, value);
  });
}
