//===- RarePath.cpp - What a body computes for few of its points ----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Norm/RarePath.h"

using namespace mlir;
using namespace mlir::norm;

RarePath::RarePath(GenericOp op) {
  auto dims =
      llvm::map_to_vector(op.getOps<WindowSumOp>(),
                          [](WindowSumOp window) { return window.getDims(); });
  if (dims.empty() || dims.front().empty() || !llvm::all_equal(dims) ||
      op.getAllReduce() || !op.getOps<TakeOp>().empty() ||
      llvm::any_of(llvm::make_pointer_range(*op.getBody()), isStatistic))
    return;
  windowDims = dims.front();

  DenseSet<Value> usual(llvm::from_range, op.getYieldedValues());
  // Other points read these, so no one point can decide on them.
  DenseSet<Value> shared;
  for (Operation &nested : llvm::reverse(op.getBody()->without_terminator())) {
    auto hasResultIn = [&](const DenseSet<Value> &values) {
      return llvm::any_of(nested.getResults(),
                          [&](Value value) { return values.contains(value); });
    };
    if (isa<WindowSumOp>(nested) || hasResultIn(shared))
      shared.insert_range(getBodyOperands(&nested));
    if (!hasResultIn(usual)) {
      ops.insert(&nested);
      continue;
    }
    if (auto select = dyn_cast<arith::SelectOp>(nested);
        select && select->hasAttr(kUnlikelyAttrName) && !hasResultIn(shared))
      selects.insert(selects.begin(), select);
    usual.insert_range(getUsualOperands(&nested));
  }
}

arith::SelectOp RarePath::findSelect(Value value) const {
  auto select = value.getDefiningOp<arith::SelectOp>();
  return llvm::is_contained(selects, select) ? select : nullptr;
}

SmallVector<Value> RarePath::getUsualOperands(Operation *op) const {
  if (arith::SelectOp select = findSelect(op->getResult(0)))
    return {select.getCondition(), select.getFalseValue()};
  return getBodyOperands(op);
}
