//===- Expr.h - Arithmetic on IR values, with operators -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SUPPORT_EXPR_H
#define NORMDIALECT_LIB_SUPPORT_EXPR_H

#include "mlir/IR/Builders.h"

namespace mlir::norm {

/// A scalar or 1-D vector `Value` together with the builder that extends it, so
/// that a formula reads as one:
///
///     Expr rstd = rsqrt(variance + epsilon);
///
/// Operators follow the element type, and treat integers as signed. A scalar
/// beside a vector is broadcast, and a C++ number takes the other side's type.
/// Arithmetic on integers and on constants is folded as it is built.
///
/// C++ leaves the order of operands open, so at most one side of an operator
/// may create ops. Name the other side first.
class Expr {
public:
  Expr() = default;
  Expr(ImplicitLocOpBuilder &builder, Value value)
      : builder(&builder), value(value) {}

  /// Returns `number` as a constant of `type`, which may be a vector.
  static Expr constant(ImplicitLocOpBuilder &builder, Type type, double number);
  static Expr index(ImplicitLocOpBuilder &builder, int64_t number);
  static Expr boolean(ImplicitLocOpBuilder &builder, bool truth);

  operator Value() const { return value; }
  explicit operator bool() const { return static_cast<bool>(value); }

  ImplicitLocOpBuilder &getBuilder() const { return *builder; }
  Type getType() const { return value.getType(); }
  Type getElementType() const;
  bool isVector() const { return isa<VectorType>(getType()); }
  /// Returns the number of elements, which is 1 for a scalar.
  int64_t getVectorWidth() const;

  bool isConstant() const;
  /// Returns the value of a constant integer; a true `i1` gives 1.
  std::optional<int64_t> getConstant() const;
  bool isTrue() const { return getConstant() == 1; }
  bool isFalse() const { return getConstant() == 0; }

  /// Returns `other` with this expression's builder.
  Expr wrap(Value other) const { return {*builder, other}; }

  /// Returns `number` as a scalar constant of this element type.
  template <typename Number>
  Expr like(Number number) const {
    if constexpr (std::is_integral_v<Number>)
      return likeInteger(number);
    else
      return constant(*builder, getElementType(), number);
  }

  /// Converts between floats, from a float to itself, or from an integer.
  Expr to(Type elementType) const;

  /// Returns a vector of `vectorWidth` elements; a scalar is repeated.
  Expr broadcast(int64_t vectorWidth) const;

  /// Returns one element; a scalar is every element.
  Expr operator[](int64_t elem) const;

  /// Returns `count` elements from `first` on.
  Expr slice(int64_t first, int64_t count) const;

private:
  Expr likeInteger(int64_t number) const;

  ImplicitLocOpBuilder *builder = nullptr;
  Value value;
};

#define NORM_DECLARE_BINARY(NAME)                                              \
  Expr NAME(Expr lhs, Expr rhs);                                               \
  template <typename Number,                                                   \
            typename = std::enable_if_t<std::is_arithmetic_v<Number>>>         \
  Expr NAME(Expr lhs, Number rhs) {                                            \
    return NAME(lhs, lhs.like(rhs));                                           \
  }                                                                            \
  template <typename Number,                                                   \
            typename = std::enable_if_t<std::is_arithmetic_v<Number>>>         \
  Expr NAME(Number lhs, Expr rhs) {                                            \
    return NAME(rhs.like(lhs), rhs);                                           \
  }

NORM_DECLARE_BINARY(operator+)
NORM_DECLARE_BINARY(operator-)
NORM_DECLARE_BINARY(operator*)
/// Integer division and remainder need operands that are not negative.
NORM_DECLARE_BINARY(operator/)
NORM_DECLARE_BINARY(operator%)
NORM_DECLARE_BINARY(ceilDiv)
NORM_DECLARE_BINARY(operator&)
NORM_DECLARE_BINARY(operator|)
NORM_DECLARE_BINARY(operator<<)
NORM_DECLARE_BINARY(operator<)
NORM_DECLARE_BINARY(operator<=)
NORM_DECLARE_BINARY(operator>)
NORM_DECLARE_BINARY(operator>=)
NORM_DECLARE_BINARY(eq)
NORM_DECLARE_BINARY(ne)
/// On floats these propagate NaN.
NORM_DECLARE_BINARY(min)
NORM_DECLARE_BINARY(max)

#undef NORM_DECLARE_BINARY

Expr select(Expr condition, Expr ifTrue, Expr ifFalse);

/// Returns `value` where `condition` holds, and 0 elsewhere.
Expr zeroUnless(Expr condition, Expr value);

/// A product and a sum that may be rounded together, as one FMA. The plain
/// operators never are, so that `x - x` is 0 whatever `x` was computed from.
Expr fusableMul(Expr lhs, Expr rhs);
Expr fusableAdd(Expr lhs, Expr rhs);
Expr mulAdd(Expr lhs, Expr rhs, Expr addend);
Expr mulSub(Expr lhs, Expr rhs, Expr subtrahend);

/// A quotient that may be off by two units in the last place, and needs a
/// divisor whose reciprocal is a normal number.
Expr fastDiv(Expr lhs, Expr rhs);

Expr rsqrt(Expr operand);

/// Returns the same bits as `element`s, or as integers.
Expr bitcast(Expr value, Type element);
Expr getBits(Expr value);

/// Returns the vector of `pieces`, which are scalars or vectors, in order.
Expr concat(ArrayRef<Expr> pieces);

/// Sums `terms` pairwise, which keeps the rounding error logarithmic.
Expr sum(ArrayRef<Expr> terms);

/// Returns whether `condition` holds in any element.
Expr anyElement(Expr condition);

/// Sums the elements of `vector` pairwise.
Expr sumElements(Expr vector);

/// Returns the difference of two sums of squares, or 0 where it is within their
/// rounding error. So a variance is never negative, and a constant's is 0.
Expr subtractSquares(Expr lhs, Expr rhs);

/// A running sum that carries its rounding error along, after Kahan.
struct CompensatedSum {
  Expr total;
  /// By how much `total` is too large. Null gives a plain sum.
  Expr excess;

  CompensatedSum operator+(Expr term) const;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SUPPORT_EXPR_H
