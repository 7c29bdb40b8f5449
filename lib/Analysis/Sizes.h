//===- Sizes.h - Extents as products of symbols ---------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_ANALYSIS_SIZES_H
#define NORMDIALECT_LIB_ANALYSIS_SIZES_H

#include "mlir/IR/AffineExpr.h"
#include "mlir/IR/Builders.h"

namespace mlir::norm {

/// A constant times some sizes that are known at run time. Extents and strides
/// have this form, which is enough to tell what is contiguous and what aligned.
class SymbolicSize {
public:
  /// An index value, or the extent of `axis` of a tensor. Without a value it is
  /// the quotient of `ReductionAnalysis::inMultiplesOf`.
  struct Symbol {
    Value value;
    std::optional<int64_t> axis;
    bool operator==(const Symbol &other) const {
      return value == other.value && axis == other.axis;
    }
  };

  SymbolicSize(int64_t factor = 0) : factor(factor) {}
  SymbolicSize(int64_t factor, ArrayRef<Symbol> symbols)
      : factor(factor), symbols(symbols) {}
  static SymbolicSize of(OpFoldResult size);
  static SymbolicSize ofAxis(Value tensor, int64_t axis);

  int64_t getFactor() const { return factor; }
  ArrayRef<Symbol> getSymbols() const { return symbols; }
  bool isStatic() const { return symbols.empty(); }
  bool isOne() const { return *this == 1; }
  std::optional<int64_t> getStatic() const {
    return isStatic() ? std::optional(factor) : std::nullopt;
  }

  /// Returns the largest divisor of `limit` that is known to divide this.
  int64_t getAlignment(int64_t limit) const;

  /// Saturates. No buffer is that large, so the call is refused first.
  SymbolicSize operator*(const SymbolicSize &other) const;
  bool operator==(const SymbolicSize &other) const;
  bool operator!=(const SymbolicSize &other) const { return !(*this == other); }

private:
  int64_t factor;
  SmallVector<Symbol, 2> symbols;
};

/// Returns nothing if the factor overflows.
std::optional<SymbolicSize> multiply(const SymbolicSize &lhs,
                                     const SymbolicSize &rhs);

/// Returns nothing unless the division is known to be exact.
std::optional<SymbolicSize> divide(const SymbolicSize &lhs,
                                   const SymbolicSize &rhs);

/// Traces extents back through the integer arithmetic that front ends wrap
/// them in. Equal sizes are equal at run time; unequal ones may be, too. What
/// was asked about must not be erased while this is in use.
class SizeAnalysis {
public:
  SymbolicSize getExtent(Value tensor, int64_t axis);
  SmallVector<SymbolicSize> getShape(Value tensor);

  /// Returns the value of an integer or an index.
  SymbolicSize getNumber(Value number);
  SymbolicSize getMixed(OpFoldResult number);

  /// Returns `size` as an attribute if it is static. The values that its
  /// symbols stand for dominate whatever it was asked of.
  OpFoldResult materialize(OpBuilder &builder, Location loc,
                           const SymbolicSize &size);

private:
  SymbolicSize get(Value value, std::optional<int64_t> axis);
  std::optional<SymbolicSize> deriveExtent(OpResult tensor, int64_t axis);
  std::optional<SymbolicSize> deriveReshaped(OpResult tensor, int64_t axis);
  std::optional<SymbolicSize> deriveNumber(Operation *op);
  std::optional<SymbolicSize> evaluate(AffineExpr expr, ValueRange dims,
                                       ValueRange symbols);
  bool isNeverNegative(Value number);

  /// By a tensor and its axis, or by a number and -1.
  DenseMap<std::pair<Value, int64_t>, SymbolicSize> known;
  unsigned depth = 0;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_ANALYSIS_SIZES_H
