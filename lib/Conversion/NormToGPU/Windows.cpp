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

#include "Conversion/NormToGPU/Evaluator.h"
#include "Scheduling/Tiling.h"

using namespace mlir;
using namespace mlir::norm;

size_t Evaluator::getWindowCoordinate() const {
  return llvm::find_if(coords.axes,
                       [&](const Coordinate &coordinate) {
                         return coordinate.dims == op.analysis.windowDims;
                       }) -
         coords.axes.begin();
}

bool Evaluator::hasWindowAlongVector() const {
  return getWindowCoordinate() + 1 == coords.axes.size();
}

Evaluator &Evaluator::getNeighbour(int64_t steps) {
  if (steps == 0)
    return *this;
  if (origin)
    return origin->getNeighbour(place + steps);

  std::unique_ptr<Evaluator> &neighbour = neighbours[steps];
  if (!neighbour) {
    bool alongVector = hasWindowAlongVector();
    Expr extent =
        kernel.evaluate(op.analysis.getExtent(op.analysis.windowDims));
    Expr distance =
        kernel.constant(alongVector ? steps * coords.vectorWidth : steps);
    // What `outer` knows is for this thread's own channels.
    neighbour = std::make_unique<Evaluator>(
        kernel, op, coords.moved(getWindowCoordinate(), distance, extent),
        alongVector ? nullptr : outer);
    neighbour->origin = this;
    neighbour->place = steps;
  }
  return *neighbour;
}

/// Returns the window's operand `distance` elements on, and 0 beyond the ends.
Expr Evaluator::getWindowTerm(WindowSumOp window, int64_t distance) {
  auto getVector = [&](int64_t steps) {
    Evaluator &neighbour = getNeighbour(steps);
    const Coordinate &at = neighbour.coords.axes[getWindowCoordinate()];
    Expr term = neighbour.evaluate(window.getValue());
    return zeroUnless(at.isInside(), term);
  };
  if (!hasWindowAlongVector() || coords.vectorWidth == 1)
    return getVector(distance);

  int64_t steps = llvm::divideFloorSigned(distance, coords.vectorWidth);
  int64_t first = distance - steps * coords.vectorWidth;
  Expr low = getVector(steps).broadcast(coords.vectorWidth);
  if (first == 0)
    return low;
  Expr high = getVector(steps + 1).broadcast(coords.vectorWidth);
  return concat({low, high}).slice(first, coords.vectorWidth);
}

Expr Evaluator::sumWindowInLoop(WindowSumOp window) {
  size_t coordinate = getWindowCoordinate();
  Expr extent = kernel.evaluate(op.analysis.getExtent(window.getDims()));
  Expr centre = coords.axes[coordinate].position;
  Expr first = centre - min(centre, window.getBefore());
  Expr end = centre + min(extent - centre - 1, window.getAfter()) + 1;

  Type type = window.getType();
  if (coords.vectorWidth > 1)
    type = VectorType::get(coords.vectorWidth, type);
  Expr zero = Expr::constant(kernel.builder, type, 0);
  auto addTerm = [&](Expr position, const Exprs &state) {
    Evaluator neighbour(kernel, op,
                        coords.moved(coordinate, position - centre, extent));
    CompensatedSum sum = CompensatedSum{state[0], state[1]} +
                         neighbour.evaluate(window.getValue());
    return Exprs{sum.total, sum.excess};
  };
  return forEach(first, end, kernel.constant(1), {zero, zero}, addTerm).front();
}

Expr Evaluator::evaluateWindow(WindowSumOp window) {
  if (op.analysis.windowDims.empty())
    return evaluate(window.getValue());
  if (hasWideWindow(op.analysis))
    return sumWindowInLoop(window);

  Exprs terms;
  for (int64_t distance :
       llvm::seq_inclusive(-window.getBefore(), window.getAfter()))
    terms.push_back(getWindowTerm(window, distance));
  return sum(terms);
}
