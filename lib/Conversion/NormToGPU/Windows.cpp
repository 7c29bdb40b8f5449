//===- Windows.cpp - Sums over the neighbours along an axis ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A window's operand is evaluated at the neighbouring vectors, whose loads hit
// the cache. Down the pixels a thread's own vectors are adjacent, so it reads
// each once and only the halo twice.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Tiling.h"
#include "Conversion/NormToGPU/Evaluator.h"

using namespace mlir;
using namespace mlir::norm;

size_t Evaluator::getWindowCoordinate() const {
  return llvm::find_if(site.coordinates,
                       [&](const Coordinate &coordinate) {
                         return coordinate.dims == op.structure.windowDims;
                       }) -
         site.coordinates.begin();
}

bool Evaluator::hasWindowAcrossLanes() const {
  return getWindowCoordinate() + 1 == site.coordinates.size();
}

Evaluator &Evaluator::getNeighbour(int64_t steps) {
  if (steps == 0)
    return *this;
  if (origin)
    return origin->getNeighbour(place + steps);

  std::unique_ptr<Evaluator> &neighbour = neighbours[steps];
  if (!neighbour) {
    bool acrossLanes = hasWindowAcrossLanes();
    Expr extent =
        kernel.evaluate(op.structure.getExtent(op.structure.windowDims));
    Expr distance = kernel.constant(acrossLanes ? steps * site.lanes : steps);
    // What `outer` knows is for this thread's own channels.
    neighbour = std::make_unique<Evaluator>(
        kernel, op, site.moved(getWindowCoordinate(), distance, extent),
        acrossLanes ? nullptr : outer);
    neighbour->origin = this;
    neighbour->place = steps;
  }
  return *neighbour;
}

/// Returns the window's operand `distance` elements on, and 0 beyond the ends.
Expr Evaluator::getWindowTerm(WindowSumOp window, int64_t distance) {
  auto getVector = [&](int64_t steps) {
    Evaluator &neighbour = getNeighbour(steps);
    const Coordinate &at = neighbour.site.coordinates[getWindowCoordinate()];
    Expr term = neighbour.evaluate(window.getValue());
    return zeroUnless(at.isInside(), term);
  };
  if (!hasWindowAcrossLanes() || site.lanes == 1)
    return getVector(distance);

  int64_t steps = llvm::divideFloorSigned(distance, site.lanes);
  int64_t first = distance - steps * site.lanes;
  Expr low = getVector(steps).broadcast(site.lanes);
  if (first == 0)
    return low;
  Expr high = getVector(steps + 1).broadcast(site.lanes);
  return concat({low, high}).slice(first, site.lanes);
}

Expr Evaluator::sumWindowInLoop(WindowSumOp window) {
  size_t coordinate = getWindowCoordinate();
  Expr extent = kernel.evaluate(op.structure.getExtent(window.getDims()));
  Expr centre = site.coordinates[coordinate].position;
  Expr first = centre - min(centre, window.getBefore());
  Expr end = centre + min(extent - centre - 1, window.getAfter()) + 1;

  Type type = window.getType();
  if (site.lanes > 1)
    type = VectorType::get(site.lanes, type);
  Expr zero = Expr::constant(kernel.builder, type, 0);
  auto addTerm = [&](Expr position, const Exprs &state) {
    Evaluator neighbour(kernel, op,
                        site.moved(coordinate, position - centre, extent));
    CompensatedSum sum = CompensatedSum{state[0], state[1]} +
                         neighbour.evaluate(window.getValue());
    return Exprs{sum.total, sum.excess};
  };
  return forEach(first, end, kernel.constant(1), {zero, zero}, addTerm).front();
}

Expr Evaluator::evaluateWindow(WindowSumOp window) {
  if (op.structure.windowDims.empty())
    return evaluate(window.getValue());
  if (hasWideWindow(op.structure))
    return sumWindowInLoop(window);

  Exprs terms;
  for (int64_t distance :
       llvm::seq_inclusive(-window.getBefore(), window.getAfter()))
    terms.push_back(getWindowTerm(window, distance));
  return sum(terms);
}
