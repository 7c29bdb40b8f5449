//===- RareValues.cpp - Tiles that need an op's rare path -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Evaluator.h"
#include "Conversion/Windows/WindowLoops.h"
#include "Dialect/Norm/RarePath.h"

using namespace mlir;
using namespace mlir::norm;

/// Returns whether `condition` holds in any element of `vector`. Comparisons
/// are made element by element, since LLVM would pack a vector of truths into
/// an integer.
static Expr holdsAnywhere(Evaluator &vector, Value condition) {
  if (auto either = condition.getDefiningOp<arith::OrIOp>()) {
    Expr first = holdsAnywhere(vector, either.getLhs());
    return first | holdsAnywhere(vector, either.getRhs());
  }
  auto compare = condition.getDefiningOp<arith::CmpFOp>();
  ImplicitLocOpBuilder &builder = vector.getCoordinates().active.getBuilder();
  Expr any = Expr::boolean(builder, false);
  for (int64_t elem : llvm::seq(vector.getCoordinates().vectorWidth)) {
    if (!compare) {
      any = any | vector.evaluate(condition)[elem];
      continue;
    }
    Value lhs = vector.evaluate(compare.getLhs())[elem];
    Value rhs = vector.evaluate(compare.getRhs())[elem];
    any = any | any.wrap(arith::CmpFOp::create(builder, compare.getPredicate(),
                                               lhs, rhs));
  }
  return any;
}

Expr norm::skipRarePath(Kernel &kernel, const BoundOp &op,
                        ArrayRef<Evaluator *> vectors) {
  Expr isNeeded = Expr::boolean(kernel.builder, false);
  // Along an axis of one point, the path is only a few ops.
  if (op.analysis.windowDims.empty())
    return isNeeded;
  RarePath rare(op.analysis.op);
  for (Evaluator *vector : vectors) {
    for (arith::SelectOp select : rare.getSelects()) {
      vector->bind(select, vector->evaluate(select.getFalseValue()));
      isNeeded = isNeeded | holdsAnywhere(*vector, select.getCondition());
    }
  }
  return isNeeded;
}

/// Returns the one point that lies `distance` from the first of `coords`.
static Coordinates movePoint(Kernel &kernel, const ReductionAnalysis &analysis,
                             Coordinates coords, size_t coordinate,
                             Expr distance) {
  coords.vectorWidth = 1;
  Expr extent =
      kernel.evaluate(analysis.getExtent(coords.axes[coordinate].dims));
  return coords.moved(coordinate, distance, extent);
}

static void rewritePoint(Kernel &kernel, const BoundOp &op, Coordinates point) {
  const ReductionAnalysis &analysis = op.analysis;
  point.active = kernel.truth();
  size_t along = point.axes.size() - 1;
  if (point.axes[along].dims != analysis.windowDims)
    --along;
  auto evaluate = [&](ValueRange roots, Expr position, WindowSums sums) {
    Coordinates coords = point;
    coords.axes[along] = {analysis.windowDims, position, position};
    Evaluator evaluator(kernel, op, coords);
    for (auto [window, sum] : sums)
      evaluator.bind(window, sum);
    return llvm::map_to_vector(
        roots, [&](Value root) { return evaluator.evaluate(root); });
  };
  Expr extent = kernel.evaluate(analysis.getExtent(analysis.windowDims));
  Exprs elements = evaluateInLoops(analysis.getOutputs(),
                                   point.axes[along].index, extent, evaluate);
  for (auto [index, element] :
       llvm::zip_equal(analysis.elementResults, elements))
    store(kernel, op.results[index], point, element);
}

void norm::rewriteWithRarePath(Kernel &kernel, const BoundOp &op,
                               ArrayRef<Evaluator *> vectors) {
  // An op with windows has columns, whose vectors are evenly spaced pixels.
  const Coordinates &first = vectors.front()->getCoordinates();
  size_t channel = first.axes.size() - 1, pixel = channel - 1;
  const Coordinates &second = vectors[vectors.size() > 1]->getCoordinates();
  Expr spacing = second.axes[pixel].position - first.axes[pixel].position;

  auto rewrite = [&](Expr number) {
    Expr elem = number % first.vectorWidth, slot = number / first.vectorWidth;
    Coordinates point = movePoint(kernel, op.analysis, first, channel, elem);
    point = movePoint(kernel, op.analysis, point, pixel, slot * spacing);
    when(point.active, [&] { rewritePoint(kernel, op, point); });
  };
  Expr zero = kernel.constant(0);
  Expr count = zero.like(vectors.size() * first.vectorWidth);
  repeat(zero, count, 1, rewrite);
  kernel.keepRolled();
}
