//===- Sizes.h - Extents as products of symbols ---------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_RAISING_SIZES_H
#define NORMDIALECT_LIB_TRANSFORMS_RAISING_SIZES_H

#include "mlir/IR/AffineExpr.h"
#include "mlir/IR/Builders.h"

namespace mlir::norm::raising {

/// A constant times some run-time sizes.
struct Size {
  int64_t factor = 1;
  /// Sorted, and repeated for a power.
  SmallVector<unsigned, 2> symbols = {};

  bool isStatic() const { return symbols.empty(); }
  bool isOne() const { return isStatic() && factor == 1; }
  bool operator==(const Size &other) const {
    return factor == other.factor && symbols == other.symbols;
  }
};

/// Returns nothing if the factor overflows.
std::optional<Size> multiply(const Size &lhs, const Size &rhs);

/// Returns nothing unless the division is known to be exact.
std::optional<Size> divide(const Size &lhs, const Size &rhs);

/// Traces extents back through the integer arithmetic that front ends wrap
/// them in. Equal sizes are equal at run time; unequal ones may be, too. What
/// was asked about must not be erased while this is in use.
class SizeAnalysis {
public:
  Size getExtent(Value tensor, int64_t axis);
  SmallVector<Size> getShape(Value tensor);

  /// Returns the value of an integer or an index.
  Size getNumber(Value number);

  /// Returns `size` as an attribute if it is static. The values that its
  /// symbols stand for dominate whatever it was asked of.
  OpFoldResult materialize(OpBuilder &builder, Location loc, const Size &size);

private:
  /// An axis of a tensor, or a number and `kNoAxis`.
  using Source = std::pair<Value, int64_t>;
  static constexpr int64_t kNoAxis = -1;

  Size get(Source source);
  Size getMixed(OpFoldResult number);
  std::optional<Size> deriveExtent(OpResult tensor, int64_t axis);
  std::optional<Size> deriveReshaped(OpResult tensor, int64_t axis);
  std::optional<Size> deriveNumber(Operation *op);
  std::optional<Size> evaluate(AffineExpr expr, ValueRange dims,
                               ValueRange symbols);
  bool isNeverNegative(Value number);

  DenseMap<Source, Size> known;
  SmallVector<Source> sources;
  unsigned depth = 0;
};

} // namespace mlir::norm::raising

#endif // NORMDIALECT_LIB_TRANSFORMS_RAISING_SIZES_H
