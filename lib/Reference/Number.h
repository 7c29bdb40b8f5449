//===- Number.h - Values that carry an error bound ------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_REFERENCE_NUMBER_H
#define NORMDIALECT_LIB_REFERENCE_NUMBER_H

#include "Reference/HostTensor.h"
#include <cmath>

namespace mlir::norm::reference {

/// The ideal result of a computation, and how far from it a correct
/// implementation may be.
struct Number {
  Number() = default;

  /// A non-finite value has no error: it demands a non-finite result.
  Number(Real value, Real error = 0)
      : value(value), error(!std::isfinite(value) ? 0
                            : std::isnan(error)   ? INFINITY
                                                  : error) {}

  /// Any result is right, even NaN: that of poison, of uninitialized memory, or
  /// of an operand that may lie on either side of a pole or an overflow.
  static Number unconstrained(Real likely = 0) {
    Number number(likely);
    number.error = INFINITY;
    return number;
  }

  bool isUnconstrained() const { return std::isinf(error); }
  bool isExact() const { return error == 0; }

  /// The greatest magnitude that an implementation may hold.
  Real getReach() const { return std::abs(value) + error; }

  Real value = 0;
  /// The squares of f64 values have errors outside the range of a double.
  Real error = 0;

  /// The unit roundoff of a matrix product's result. That rounding may be
  /// applied after the next addition instead.
  float lateRounding = 0;
};

/// Arithmetic that propagates its operands' errors and does not round.
Number operator-(const Number &a);
Number operator+(const Number &a, const Number &b);
Number operator-(const Number &a, const Number &b);
Number operator*(const Number &a, const Number &b);
Number operator/(const Number &a, const Number &b);

/// Applies `function`, which is monotonic or convex within `a`'s error.
Number propagate(const Number &a, function_ref<Real(Real)> function);

/// Applies `function`, which is monotonic in each operand within their errors.
Number propagate(const Number &a, const Number &b,
                 function_ref<Real(Real, Real)> function);

/// Returns `a` with `error` added to its bound.
Number widen(const Number &a, Real error);

/// Returns `chosen`, with a bound that also admits `other`.
Number admitBoth(const Number &chosen, const Number &other);

/// Adds the error of rounding to the float `type`, and resolves overflow. The
/// value stays unrounded, so an implementation may keep more precision.
Number roundTo(const Number &a, NumberType type);

/// Half the relative spacing of the float `type`.
double getUnitRoundoff(NumberType type);

/// The magnitude below which a value of the float `type` may be lost.
double getTiny(NumberType type);

/// Returns the type in which `type` is computed with: f64, or else f32.
NumberType getComputeType(NumberType type);

/// The factor on the sensitivity S in the error E = 16 u S of a norm, a sum or
/// a matrix product that is computed in `computeType`.
double getTolerance(NumberType computeType);

/// Neumaier's compensated sum.
class Sum {
public:
  void operator+=(Real term) {
    Real next = sum + term;
    lost += std::abs(sum) >= std::abs(term) ? (sum - next) + term
                                            : (term - next) + sum;
    sum = next;
  }
  Real get() const { return std::isfinite(sum) ? sum + lost : sum; }

private:
  Real sum = 0;
  Real lost = 0;
};

} // namespace mlir::norm::reference

#endif // NORMDIALECT_LIB_REFERENCE_NUMBER_H
