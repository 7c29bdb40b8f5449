//===- Number.cpp - Values that carry an error bound ----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Reference/Number.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::reference;

namespace {
struct FloatFormat {
  double unitRoundoff;
  /// The least normal number, as subnormals may be flushed. The subnormals of
  /// f16 and of the 8-bit floats are normal in f32, so there it is the least of
  /// those.
  double tiny;
  /// The least magnitude that rounds to no finite number.
  Real overflow;
};
} // namespace

static FloatFormat getFormat(NumberType type) {
  switch (type.kind) {
  case NumberType::E4M3:
    // The tie between 448 and 480 goes to the even 448.
    return {0x1p-4, 0x1p-9, 464 * (1 + 0x1p-60L)};
  case NumberType::E5M2:
    return {0x1p-3, 0x1p-16, 0x1p16L * (1 - 0x1p-4L)};
  case NumberType::E8M0:
    return {0x1p-1, 0x1p-126, 0x1.8p127L};
  case NumberType::F16:
    return {0x1p-11, 0x1p-24, 0x1p16L * (1 - 0x1p-12L)};
  case NumberType::BF16:
    return {0x1p-8, 0x1p-126, 0x1p128L * (1 - 0x1p-9L)};
  case NumberType::F32:
    return {0x1p-24, 0x1p-126, 0x1p128L * (1 - 0x1p-25L)};
  case NumberType::F64:
    return {0x1p-53, 0x1p-1022, 0x1p1024L * (1 - 0x1p-54L)};
  case NumberType::Integer:
    break;
  }
  llvm_unreachable("integers are not rounded");
}

double reference::getUnitRoundoff(NumberType type) {
  return getFormat(type).unitRoundoff;
}

double reference::getTiny(NumberType type) { return getFormat(type).tiny; }

NumberType reference::getComputeType(NumberType type) {
  return type == kF64 ? kF64 : kF32;
}

double reference::getTolerance(NumberType computeType) {
  return 16 * getUnitRoundoff(computeType);
}

Number reference::operator-(const Number &a) {
  Number result = a;
  result.value = -a.value;
  return result;
}

Number reference::operator+(const Number &a, const Number &b) {
  if (a.isUnconstrained() || b.isUnconstrained())
    return Number::unconstrained(a.value + b.value);
  return {a.value + b.value, a.error + b.error};
}

Number reference::operator-(const Number &a, const Number &b) { return a + -b; }

Number reference::operator*(const Number &a, const Number &b) {
  Real product = a.value * b.value;
  if (a.isUnconstrained() || b.isUnconstrained())
    return Number::unconstrained(product);
  // The reference's own rounding shows when an f64 FMA cancels the product.
  bool fits = a.value == static_cast<float>(a.value) &&
              b.value == static_cast<float>(b.value);
  Real own =
      fits ? 0 : std::numeric_limits<Real>::epsilon() * std::abs(product);
  return {product, a.getReach() * b.error + std::abs(b.value) * a.error + own};
}

Number reference::operator/(const Number &a, const Number &b) {
  Real quotient = a.value / b.value;
  Real least = std::abs(b.value) - b.error;
  if (a.isUnconstrained() || b.isUnconstrained() ||
      (!b.isExact() && least <= 0))
    return Number::unconstrained(quotient);
  return {quotient, (a.error + std::abs(quotient) * b.error) / least};
}

Number reference::propagate(const Number &a,
                            function_ref<Real(Real)> function) {
  Number result = function(a.value);
  if (a.isUnconstrained())
    return Number::unconstrained(result.value);
  if (!a.isExact())
    for (Real end : {a.value - a.error, a.value + a.error})
      result = admitBoth(result, function(end));
  return result;
}

Number reference::propagate(const Number &a, const Number &b,
                            function_ref<Real(Real, Real)> function) {
  auto alongA = [&](Real second) {
    return propagate(a, [&](Real first) { return function(first, second); });
  };
  Number result = alongA(b.value);
  if (b.isUnconstrained())
    return Number::unconstrained(result.value);
  if (!b.isExact())
    for (Real end : {b.value - b.error, b.value + b.error})
      result = admitBoth(result, alongA(end));
  return result;
}

Number reference::widen(const Number &a, Real error) {
  return a.isUnconstrained() ? a : Number(a.value, a.error + error);
}

Number reference::admitBoth(const Number &chosen, const Number &other) {
  if (chosen.isUnconstrained() || other.isUnconstrained() ||
      std::isfinite(chosen.value) != std::isfinite(other.value))
    return Number::unconstrained(chosen.value);
  return {chosen.value,
          std::max<Real>(chosen.error,
                         std::abs(chosen.value - other.value) + other.error)};
}

/// Returns true if `value`, which is below the overflow threshold, is zero or
/// an element of `type` that is not flushed.
static bool isRepresentable(Real value, NumberType type) {
  if (value != 0 && std::abs(value) < getTiny(type))
    return false;
  if (type == kF64)
    return value == static_cast<double>(value);
  return value == static_cast<float>(value) &&
         value == type.decode(type.encode(value));
}

Number reference::roundTo(const Number &a, NumberType type) {
  if (a.isUnconstrained() || !std::isfinite(a.value))
    return a;
  if (type == kE8M0 && a.value < 0)
    return roundTo(-a, type);
  FloatFormat format = getFormat(type);
  if (std::abs(a.value) - a.error >= format.overflow)
    return std::copysign(Real(INFINITY), a.value);
  if (a.getReach() >= format.overflow)
    return Number::unconstrained(a.value);
  if (a.isExact() && isRepresentable(a.value, type))
    return a.value;
  return widen(a, format.unitRoundoff * a.getReach() + format.tiny);
}
