//===- ScaledFloat.h - Floats whose exponent cannot overflow --------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_SCALEDFLOAT_H
#define NORMDIALECT_LIB_TRANSFORMS_SCALEDFLOAT_H

#include "Support/Expr.h"

namespace mlir::norm {

/// The scalar `mantissa` * 2^`exponent`, as an f64 and an i64 that is a
/// multiple of 4. The mantissa also holds 0, the infinities and NaN.
///
/// Products are not normalized, so they may have only a few factors.
struct ScaledFloat {
  /// Returns `value` * 2^`exponent`, where `value` is an f64. The mantissa is
  /// `value` itself from 1/4 to 4, and otherwise from 2^-54 to 16.
  static ScaledFloat of(Expr value, Expr exponent = {});

  /// Returns a number of C++, with the same mantissas.
  ScaledFloat like(double number) const;

  /// Returns 2^`power`. That is 0 or infinite only if `power` is infinite.
  static ScaledFloat exp2(Expr power);

  /// Returns the nearest f64.
  Expr round() const;

  Expr mantissa, exponent;
};

/// Returns the mantissa and the exponent that `ScaledFloat::like` gives.
std::pair<double, int> splitExponent(double number);

ScaledFloat operator*(const ScaledFloat &lhs, const ScaledFloat &rhs);

/// The result is normalized, as by `ScaledFloat::of`.
ScaledFloat operator+(const ScaledFloat &lhs, const ScaledFloat &rhs);

/// Returns the sum of `term`, given what `sum` gives for an f64: three of
/// those, at fixed scales. It is accurate from 2^-2500 to 2^2500, and overflows
/// there.
ScaledFloat sumScaled(const ScaledFloat &term, function_ref<Expr(Expr)> sum);

/// Returns whether the float `value` is infinite or NaN.
Expr isNotFinite(Expr value);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_TRANSFORMS_SCALEDFLOAT_H
