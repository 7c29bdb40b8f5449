//===- RareValues.cpp - Elements that need an op's rare path --------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToCPU/Point.h"
#include "Conversion/Windows/WindowLoops.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::cpu;

/// Computes `value` in one element. The loop nest's axes are laid out for what
/// the usual path reads, so this takes each dimension on its own.
Expr Point::evaluateRare(Value value, Expr elem) const {
  const Body &body = nest.body;
  auto getExtent = [&](ArrayRef<int64_t> dims) {
    return task.evaluate(body.getExtent(dims));
  };
  Exprs indices(body.extents.size(), task.constant(0));
  for (const auto &[axis, position] : coordinates)
    delinearize(indices, axis, axis == nest.vector ? position + elem : position,
                getExtent);

  ArrayRef<int64_t> along = body.rare.getWindowDims();
  auto evaluate = [&](ValueRange roots, Expr position, WindowSums sums) {
    Exprs moved = indices;
    delinearize(moved, along, position, getExtent);
    Point point(task, nest);
    for (int64_t dim : body.allDims.set_bits())
      point.fix(dim, moved[dim]);
    point.values.insert_range(sums);
    return llvm::map_to_vector(
        roots, [&](Value root) { return point.evaluate(root); });
  };
  Expr centre = linearize(indices, along, getExtent);
  return evaluateInLoops(value, centre, getExtent(along), evaluate).front();
}

/// Returns whether any element of `condition` holds, which LLVM is told to
/// doubt.
static Expr isAnySet(Expr condition) {
  ImplicitLocOpBuilder &builder = condition.getBuilder();
  Value any = condition;
  if (condition.isVector())
    any = vector::ReductionOp::create(builder, vector::CombiningKind::OR, any);
  Value expected = Expr::boolean(builder, false);
  return {builder, LLVM::ExpectOp::create(builder, any, expected)};
}

Expr Point::evaluateUnlikely(arith::SelectOp select) {
  Expr condition = evaluate(select.getCondition());
  Expr usual = evaluate(select.getFalseValue());
  Expr zero = task.constant(0);
  const Body &body = nest.body;
  if (vectorWidth == 1 ||
      !body.getDims(select).anyCommon(body.getDimSet(nest.vector)))
    return choose(
               isAnySet(condition),
               [&] { return Exprs{evaluateRare(select.getTrueValue(), zero)}; },
               [&] { return Exprs{usual}; })
        .front();

  usual = usual.broadcast(vectorWidth);
  auto mendElements = [&] {
    auto setElement = [&](Expr elem, const Exprs &state) {
      Value element = evaluateRare(select.getTrueValue(), elem);
      return Exprs{elem.wrap(vector::InsertOp::create(
          task.builder, element, state.front(), OpFoldResult(Value(elem))))};
    };
    Expr end = task.constant(vectorWidth);
    Expr rare =
        forEach(zero, end, task.constant(1), {usual}, setElement).front();
    return Exprs{norm::select(condition, rare, usual)};
  };
  return choose(isAnySet(condition), mendElements, [&] { return Exprs{usual}; })
      .front();
}
