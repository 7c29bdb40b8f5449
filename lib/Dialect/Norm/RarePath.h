//===- RarePath.h - What a body computes for few of its points ------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_DIALECT_NORM_RAREPATH_H
#define NORMDIALECT_LIB_DIALECT_NORM_RAREPATH_H

#include "Dialect/Norm/Domain.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::norm {

/// On an `arith.select`: its condition seldom holds. That is only a hint.
constexpr llvm::StringLiteral kUnlikelyAttrName = "norm.unlikely";

/// The part of a `norm.generic` with windows that only the true sides of its
/// unlikely selects need. A lowering leaves it out of its tables and vectors,
/// and computes it element by element where a condition holds.
///
/// It is empty if the op has statistics, or windows along different dimensions.
class RarePath {
public:
  explicit RarePath(GenericOp op);

  bool empty() const { return selects.empty(); }
  size_t size() const { return ops.size(); }
  bool contains(Operation *op) const { return ops.contains(op); }

  /// Returns the selects at which the path ends, in the body's order.
  ArrayRef<arith::SelectOp> getSelects() const { return selects; }

  /// Returns the one of those that defines `value`, or null.
  arith::SelectOp findSelect(Value value) const;

  /// Returns the operands of `op` that every point needs.
  SmallVector<Value> getUsualOperands(Operation *op) const;

  /// Like `findSources`, through those operands alone.
  SetVector<Value> findUsualSources(ValueRange roots,
                                    function_ref<bool(Value)> descend) const {
    return findSources(roots, descend,
                       [&](Operation *op) { return getUsualOperands(op); });
  }
  ArrayRef<int64_t> getWindowDims() const { return windowDims; }

private:
  SmallVector<arith::SelectOp> selects;
  DenseSet<Operation *> ops;
  ArrayRef<int64_t> windowDims;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_DIALECT_NORM_RAREPATH_H
