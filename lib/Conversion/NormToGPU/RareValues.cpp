//===- RareValues.cpp - Tiles that need an op's rare path -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/RareValues.h"
#include "Conversion/Windows/WindowLoops.h"
#include "Dialect/Norm/RarePath.h"

using namespace mlir;
using namespace mlir::norm;

/// Returns whether `condition` holds in any lane of `vector`. Comparisons are
/// made lane by lane, since LLVM would pack a vector of truths into an integer.
static Expr holdsAnywhere(Evaluator &vector, Value condition) {
  if (auto either = condition.getDefiningOp<arith::OrIOp>()) {
    Expr first = holdsAnywhere(vector, either.getLhs());
    return first | holdsAnywhere(vector, either.getRhs());
  }
  auto compare = condition.getDefiningOp<arith::CmpFOp>();
  ImplicitLocOpBuilder &builder = vector.getSite().active.getBuilder();
  Expr any = Expr::boolean(builder, false);
  for (int64_t lane : llvm::seq(vector.getSite().lanes)) {
    if (!compare) {
      any = any | vector.evaluate(condition)[lane];
      continue;
    }
    Value lhs = vector.evaluate(compare.getLhs())[lane];
    Value rhs = vector.evaluate(compare.getRhs())[lane];
    any = any | any.wrap(arith::CmpFOp::create(builder, compare.getPredicate(),
                                               lhs, rhs));
  }
  return any;
}

Expr norm::skipRarePath(Kernel &kernel, const BoundOp &op,
                        ArrayRef<Evaluator *> vectors) {
  Expr isNeeded = Expr::boolean(kernel.builder, false);
  // Along an axis of one point, the path is only a few ops.
  if (op.structure.windowDims.empty())
    return isNeeded;
  RarePath rare(op.structure.op);
  for (Evaluator *vector : vectors) {
    for (arith::SelectOp select : rare.getSelects()) {
      vector->bind(select, vector->evaluate(select.getFalseValue()));
      isNeeded = isNeeded | holdsAnywhere(*vector, select.getCondition());
    }
  }
  return isNeeded;
}

/// Returns the one point that lies `distance` from the first of `site`.
static Site movePoint(Kernel &kernel, const Structure &structure, Site site,
                      size_t coordinate, Expr distance) {
  site.lanes = 1;
  Expr extent =
      kernel.evaluate(structure.getExtent(site.coordinates[coordinate].dims));
  return site.moved(coordinate, distance, extent);
}

static void rewritePoint(Kernel &kernel, const BoundOp &op, Site point) {
  const Structure &structure = op.structure;
  point.active = kernel.truth();
  size_t along = point.coordinates.size() - 1;
  if (point.coordinates[along].dims != structure.windowDims)
    --along;
  auto evaluate = [&](ValueRange roots, Expr position, WindowSums sums) {
    Site site = point;
    site.coordinates[along] = {structure.windowDims, position, position};
    Evaluator evaluator(kernel, op, site);
    for (auto [window, sum] : sums)
      evaluator.bind(window, sum);
    return llvm::map_to_vector(
        roots, [&](Value root) { return evaluator.evaluate(root); });
  };
  Expr extent = kernel.evaluate(structure.getExtent(structure.windowDims));
  Exprs elements = evaluateInLoops(
      structure.getOutputs(), point.coordinates[along].index, extent, evaluate);
  for (auto [index, element] :
       llvm::zip_equal(structure.elementResults, elements))
    store(kernel, op.results[index], point, element);
}

void norm::rewriteWithRarePath(Kernel &kernel, const BoundOp &op,
                               ArrayRef<Evaluator *> vectors) {
  // An op with windows has columns, whose vectors are evenly spaced pixels.
  const Site &first = vectors.front()->getSite();
  size_t channel = first.coordinates.size() - 1, pixel = channel - 1;
  const Site &second = vectors[vectors.size() > 1]->getSite();
  Expr spacing =
      second.coordinates[pixel].position - first.coordinates[pixel].position;

  auto rewrite = [&](Expr number, const Exprs &) {
    Expr lane = number % first.lanes, slot = number / first.lanes;
    Site point = movePoint(kernel, op.structure, first, channel, lane);
    point = movePoint(kernel, op.structure, point, pixel, slot * spacing);
    when(point.active, [&] { rewritePoint(kernel, op, point); });
    return Exprs();
  };
  Expr zero = kernel.constant(0);
  Expr count = zero.like(vectors.size() * first.lanes);
  forEach(zero, count, kernel.constant(1), {}, rewrite);
  kernel.keepRolled();
}
