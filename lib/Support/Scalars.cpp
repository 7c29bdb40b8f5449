//===- Scalars.cpp - Scalars that are wrapped in tensors ------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Scalars.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::norm;

static Value getWrapped(Value tensor) {
  auto list = tensor.getDefiningOp<tensor::FromElementsOp>();
  return list && list.getType().getRank() == 0 ? list.getElements().front()
                                               : Value();
}

Value norm::unwrap(Value value) {
  while (auto extract = value.getDefiningOp<tensor::ExtractOp>()) {
    Value scalar = getWrapped(extract.getTensor());
    // Only a graph region has a value that is defined after its use.
    Operation *source = scalar ? scalar.getDefiningOp() : nullptr;
    if (!scalar || (source && source->getBlock() == extract->getBlock() &&
                    !source->isBeforeInBlock(extract)))
      break;
    value = scalar;
  }
  return value;
}

bool norm::isWrapping(Operation *op) {
  return op->getNumResults() == 1 &&
         (getWrapped(op->getResult(0)) ||
          unwrap(op->getResult(0)) != op->getResult(0));
}

std::pair<Operation *, Value> norm::matchCombiner(Value result, Value partial) {
  Operation *op = unwrap(result).getDefiningOp();
  if (!op || op->getNumOperands() != 2)
    return {};
  Value lhs = unwrap(op->getOperand(0)), rhs = unwrap(op->getOperand(1));
  if (lhs != partial && rhs != partial)
    return {};
  return {op, lhs == partial ? rhs : lhs};
}
