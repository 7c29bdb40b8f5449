//===- Rounding.cpp - The rounding modes of arith.truncf ------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The bits of a float's magnitude are in the order of its values. So rounding
// is integer arithmetic on them, which no state of the processor affects.
//
//===----------------------------------------------------------------------===//

#include "Support/Expansions.h"

#include <cmath>

using namespace mlir;
using namespace mlir::norm;
using arith::RoundingMode;

static int64_t getPattern(FloatType type, double number) {
  return FloatAttr::get(type, number)
      .getValue()
      .bitcastToAPInt()
      .getSExtValue();
}

/// Returns the distance between the two numbers of `narrow` around `magnitude`,
/// which is the bits of a `wide` that is no less than the least of them.
static Expr getSpacing(Expr magnitude, FloatType wide, FloatType narrow) {
  int64_t fraction = wide.getFPMantissaWidth() - 1;
  int64_t dropped = wide.getFPMantissaWidth() - narrow.getFPMantissaWidth();
  int64_t leastExponent =
      APFloat::semanticsMinExponent(narrow.getFloatSemantics()) -
      APFloat::semanticsMinExponent(wide.getFloatSemantics()) + 1;
  // A subnormal number has the spacing of exponent 1.
  Expr exponent = max(magnitude / (int64_t{1} << fraction), 1);
  Expr shortfall = max(leastExponent - exponent, 0);
  return 1 << min(shortfall + dropped, fraction);
}

Expr norm::roundInPlace(Expr value, FloatType type, RoundingMode mode) {
  // A power of two breaks its ties upwards in either mode.
  bool isExponentOnly = type.getFPMantissaWidth() == 1;
  if (mode == RoundingMode::to_nearest_even ||
      (isExponentOnly && mode == RoundingMode::to_nearest_away))
    return value;
  auto wide = cast<FloatType>(value.getElementType());
  const llvm::fltSemantics &narrow = type.getFloatSemantics();
  double least = APFloat::getSmallest(narrow).convertToDouble();
  double largest = APFloat::getLargest(narrow).convertToDouble();

  Expr bits = getBits(value);
  Expr magnitude = bits & llvm::maxIntN(wide.getWidth());
  if (isExponentOnly)
    bits = magnitude =
        zeroUnless(magnitude > getPattern(wide, least), magnitude);
  Expr isTiny = magnitude < getPattern(wide, least);
  Expr spacing = getSpacing(magnitude, wide, type);
  Expr below = magnitude & (0 - spacing);
  Expr above = below + spacing;
  above = select(isTiny, bits.like(getPattern(wide, least)), above);
  below = select(isTiny, bits.like(0), below);

  Expr rounded;
  if (mode == RoundingMode::to_nearest_away) {
    Expr tie = below + spacing / 2;
    tie = select(isTiny, bits.like(getPattern(wide, least / 2)), tie);
    rounded = select(magnitude < tie, below, above);
  } else {
    rounded = min(below, getPattern(wide, largest));
    if (mode != RoundingMode::toward_zero) {
      Expr grows = mode == RoundingMode::upward ? bits >= 0 : bits < 0;
      Expr grown = select(eq(magnitude, below), below, above);
      rounded = select(grows, grown, rounded);
    }
  }
  Expr isFinite = magnitude < getPattern(wide, INFINITY);
  Expr sign = bits - magnitude;
  return bitcast(select(isFinite, sign | rounded, bits), wide);
}
