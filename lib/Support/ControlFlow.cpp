//===- ControlFlow.cpp - Structured control flow on expressions -----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/ControlFlow.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::norm;

static SmallVector<Value> getPresentValues(const Exprs &exprs) {
  SmallVector<Value> values;
  for (Expr expr : exprs)
    if (expr)
      values.push_back(expr);
  return values;
}

/// Returns `pattern` with its present entries replaced by `values`.
static Exprs replacePresent(Exprs pattern, ValueRange values) {
  auto next = values.begin();
  for (Expr &expr : pattern)
    if (expr)
      expr = expr.wrap(*next++);
  return pattern;
}

void norm::when(Expr condition, function_ref<void()> body) {
  if (condition.isTrue())
    body();
  if (condition.isConstant())
    return;
  ImplicitLocOpBuilder &builder = condition.getBuilder();
  auto branch = scf::IfOp::create(builder, condition, /*withElseRegion=*/false);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  body();
}

void norm::when(Expr condition, function_ref<void()> body,
                function_ref<void()> otherwise) {
  auto yieldNothing = [](function_ref<void()> side) {
    return [side] {
      side();
      return Exprs();
    };
  };
  choose(condition, yieldNothing(body), yieldNothing(otherwise));
}

Exprs norm::choose(Expr condition, function_ref<Exprs()> ifTrue,
                   function_ref<Exprs()> ifFalse) {
  if (condition.isConstant())
    return condition.isTrue() ? ifTrue() : ifFalse();
  ImplicitLocOpBuilder &builder = condition.getBuilder();
  Exprs yielded;
  auto build = [&](function_ref<Exprs()> side) {
    return [&, side](OpBuilder &, Location) {
      yielded = side();
      scf::YieldOp::create(builder, getPresentValues(yielded));
    };
  };
  auto branch =
      scf::IfOp::create(builder, condition, build(ifTrue), build(ifFalse));
  return replacePresent(yielded, branch.getResults());
}

Exprs norm::forEach(Expr first, Expr end, Expr step, const Exprs &state,
                    function_ref<Exprs(Expr, const Exprs &)> body) {
  ImplicitLocOpBuilder &builder = first.getBuilder();
  auto loop = scf::ForOp::create(
      builder, first, end, step, getPresentValues(state),
      [&](OpBuilder &, Location, Value index, ValueRange carried) {
        Exprs next = body(first.wrap(index), replacePresent(state, carried));
        scf::YieldOp::create(builder, getPresentValues(next));
      });
  return replacePresent(state, loop.getResults());
}

void norm::repeat(Expr first, Expr end, int64_t step,
                  function_ref<void(Expr)> body) {
  forEach(first, end, first.like(step), {}, [&](Expr index, const Exprs &) {
    body(index);
    return Exprs();
  });
}
