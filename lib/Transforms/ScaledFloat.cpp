//===- ScaledFloat.cpp - Floats whose exponent cannot overflow ------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/ScaledFloat.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;
using namespace mlir::norm;

static constexpr int64_t kFractionBits = 52, kBias = 1023;
/// The largest multiple of 4 whose power of two is normal with either sign.
static constexpr int64_t kMaxStep = 1020;
/// No product with a few f64 brings a power of two this far back into range.
static constexpr int64_t kHopelessExponent = int64_t{1} << 16;

static Expr clamp(Expr value, int64_t limit) {
  return max(min(value, limit), -limit);
}

static Expr getPowerOfTwo(Expr exponent) {
  ImplicitLocOpBuilder &builder = exponent.getBuilder();
  Value bits = (exponent + kBias) << kFractionBits;
  return {builder,
          arith::BitcastOp::create(builder, builder.getF64Type(), bits)};
}

/// Returns `value` * 2^`exponent`.
static Expr scale(Expr value, Expr exponent) {
  Expr first = clamp(exponent, kMaxStep);
  Expr second = clamp(exponent - first, kMaxStep);
  // Only the last product may leave the normal range, and round.
  value = value * getPowerOfTwo(second);
  return value * getPowerOfTwo(first);
}

Expr norm::isNotFinite(Expr value) {
  ImplicitLocOpBuilder &builder = value.getBuilder();
  auto type = cast<FloatType>(value.getType());
  Value magnitude = math::AbsFOp::create(builder, Value(value));
  Value largest = arith::ConstantFloatOp::create(
      builder, type, APFloat::getLargest(type.getFloatSemantics()));
  return {builder, arith::CmpFOp::create(builder, arith::CmpFPredicate::UGT,
                                         magnitude, largest)};
}

ScaledFloat ScaledFloat::of(Expr value, Expr exponent) {
  ImplicitLocOpBuilder &builder = value.getBuilder();
  Expr bits = value.wrap(
      arith::BitcastOp::create(builder, builder.getI64Type(), Value(value)));
  Expr field = (bits & INT64_MAX) / (int64_t{1} << kFractionBits);
  Expr step = clamp((field + (2 - kBias)) & -4, kMaxStep);
  Expr mantissa = value * getPowerOfTwo(0 - step);
  return {mantissa, exponent ? exponent + step : step};
}

std::pair<double, int> norm::splitExponent(double number) {
  int exponent = number == 0 ? 0 : (std::ilogb(number) + 2) & -4;
  return {std::ldexp(number, -exponent), exponent};
}

ScaledFloat ScaledFloat::like(double number) const {
  auto [fraction, power] = splitExponent(number);
  return {mantissa.like(fraction), exponent.like(power)};
}

ScaledFloat ScaledFloat::exp2(Expr power) {
  ImplicitLocOpBuilder &builder = power.getBuilder();
  Expr isSpecial = isNotFinite(power);
  Expr bounded = clamp(power, kHopelessExponent);
  Value finite = select(isSpecial, power.like(0), bounded);
  Expr whole = power.wrap(
      arith::FPToSIOp::create(builder, builder.getI64Type(), finite));
  Expr exponent = (whole + 2) & -4;
  Value rest = select(isSpecial, power, bounded - exponent.to(power.getType()));
  return {power.wrap(math::Exp2Op::create(builder, rest)), exponent};
}

Expr ScaledFloat::round() const { return scale(mantissa, exponent); }

ScaledFloat norm::operator*(const ScaledFloat &lhs, const ScaledFloat &rhs) {
  return {lhs.mantissa * rhs.mantissa, lhs.exponent + rhs.exponent};
}

ScaledFloat norm::operator+(const ScaledFloat &lhs, const ScaledFloat &rhs) {
  // A zero has any exponent.
  auto getWeight = [](const ScaledFloat &term) {
    Expr isZero = eq(term.mantissa, 0);
    return select(isZero, term.exponent.like(-kHopelessExponent),
                  term.exponent);
  };
  Expr weight = getWeight(lhs);
  Expr common = max(weight, getWeight(rhs));
  Expr first = scale(lhs.mantissa, lhs.exponent - common);
  return ScaledFloat::of(first + scale(rhs.mantissa, rhs.exponent - common),
                         common);
}

/// The finest scale at which the sum does not overflow is accurate: the scales
/// are closer than the range of an f64 is wide.
ScaledFloat norm::sumScaled(const ScaledFloat &term,
                            function_ref<Expr(Expr)> sum) {
  constexpr int64_t kSpacing = 1500;
  auto sumAt = [&](int64_t exponent) -> ScaledFloat {
    return {sum(scale(term.mantissa, term.exponent - exponent)),
            term.exponent.like(exponent)};
  };
  ScaledFloat best = sumAt(-kSpacing);
  for (int64_t exponent : {int64_t{0}, kSpacing}) {
    ScaledFloat coarser = sumAt(exponent);
    Expr overflows = isNotFinite(best.mantissa);
    best = {select(overflows, coarser.mantissa, best.mantissa),
            select(overflows, coarser.exponent, best.exponent)};
  }
  return ScaledFloat::of(best.mantissa, best.exponent);
}
