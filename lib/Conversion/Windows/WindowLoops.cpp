//===- WindowLoops.cpp - One point of a body with windows -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/Windows/WindowLoops.h"
#include "Dialect/Norm/Domain.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace mlir::norm;

/// How far a window reaches back and ahead.
using Reach = std::pair<int64_t, int64_t>;

/// Returns the windows that `roots` use, other than through another window.
static llvm::MapVector<Reach, SmallVector<WindowSumOp>>
findWindows(ValueRange roots) {
  llvm::MapVector<Reach, SmallVector<WindowSumOp>> windows;
  findSources(roots, [&](Value value) {
    auto window = value.getDefiningOp<WindowSumOp>();
    if (window)
      windows[{window.getBefore(), window.getAfter()}].push_back(window);
    return !window;
  });
  return windows;
}

Exprs norm::evaluateInLoops(ValueRange roots, Expr position, Expr extent,
                            PointEvaluator evaluate) {
  SmallVector<std::pair<Value, Expr>> sums;
  for (auto &[reach, windows] : findWindows(roots)) {
    SmallVector<Value> terms;
    Exprs zeros;
    for (WindowSumOp window : windows) {
      terms.push_back(window.getValue());
      zeros.append(2,
                   Expr::constant(position.getBuilder(), window.getType(), 0));
    }
    auto addTerms = [&](Expr neighbour, const Exprs &state) {
      Exprs next;
      for (auto [index, term] : llvm::enumerate(
               evaluateInLoops(terms, neighbour, extent, evaluate))) {
        CompensatedSum sum =
            CompensatedSum{state[2 * index], state[2 * index + 1]} + term;
        next.append({sum.total, sum.excess});
      }
      return next;
    };
    Expr first = position - min(position, reach.first);
    Expr end = position + min(extent - position - 1, reach.second) + 1;
    Exprs totals = forEach(first, end, position.like(1), zeros, addTerms);
    for (auto [index, window] : llvm::enumerate(windows))
      sums.emplace_back(window, totals[2 * index]);
  }
  return evaluate(roots, position, sums);
}

Expr norm::linearize(ArrayRef<Expr> indices, ArrayRef<int64_t> dims,
                     function_ref<Expr(int64_t dim)> getExtent) {
  Expr position = indices.front().like(0);
  for (int64_t dim : dims)
    position = position * getExtent(dim) + indices[dim];
  return position;
}

void norm::delinearize(Exprs &indices, ArrayRef<int64_t> dims, Expr position,
                       function_ref<Expr(int64_t dim)> getExtent) {
  if (dims.empty())
    return;
  for (int64_t dim : llvm::reverse(dims.drop_front())) {
    Expr extent = getExtent(dim);
    indices[dim] = position % extent;
    position = position / extent;
  }
  indices[dims.front()] = position;
}
