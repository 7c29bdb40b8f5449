//===- Float8.cpp - The 8-bit floats --------------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Float8.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::norm;

namespace {
/// The fields of a float type.
struct Format {
  explicit Format(Type element)
      : type(cast<FloatType>(element)), fraction(type.getFPMantissaWidth() - 1),
        minExponent(APFloat::semanticsMinExponent(type.getFloatSemantics())) {}

  bool isExponentOnly() const { return fraction == 0; }
  /// Without subnormal numbers, the exponent field 0 is the least exponent.
  int64_t getBias() const { return !isExponentOnly() - minExponent; }
  /// Returns the first pattern after that of the largest finite number.
  int64_t getOverflow() const {
    return static_cast<int64_t>(APFloat::getLargest(type.getFloatSemantics())
                                    .bitcastToAPInt()
                                    .getZExtValue()) +
           1;
  }
  int64_t getPattern(double number) const {
    return FloatAttr::get(type, number)
        .getValue()
        .bitcastToAPInt()
        .getSExtValue();
  }

  FloatType type;
  int64_t fraction;
  int minExponent;
};
} // namespace

constexpr int64_t kSignBit = 0x80;

static Expr shiftRight(Expr bits, int64_t count) {
  ImplicitLocOpBuilder &builder = bits.getBuilder();
  Value distance =
      Expr::constant(builder, bits.getType(), static_cast<double>(count));
  return bits.wrap(arith::ShRUIOp::create(builder, bits, distance));
}

template <typename CastOp>
static Expr resize(Expr bits, unsigned width) {
  Type type = bits.getBuilder().getIntegerType(width);
  if (bits.isVector())
    type = VectorType::get(bits.getVectorWidth(), type);
  return bits.wrap(CastOp::create(bits.getBuilder(), type, Value(bits)));
}

Expr norm::narrowToFloat8(Expr value, FloatType type) {
  Format from(value.getElementType()), to(type);
  int64_t dropped = from.fraction - to.fraction;
  Expr bits = getBits(value);
  Expr magnitude = bits & llvm::maxIntN(from.type.getWidth());
  // A carry out of the fraction goes on into the exponent.
  Expr isOdd =
      to.isExponentOnly() ? bits.like(1) : shiftRight(bits, dropped) & 1;
  Expr raised = magnitude + ((int64_t{1} << (dropped - 1)) - 1) + isOdd;
  Expr code = shiftRight(raised, dropped) -
              ((from.getBias() - to.getBias()) << to.fraction);
  code = min(code, to.getOverflow());

  double leastNormal = std::ldexp(1.0, to.minExponent);
  if (to.isExponentOnly()) {
    code = zeroUnless(magnitude >= from.getPattern(1.5 * leastNormal), code);
    return bitcast(resize<arith::TruncIOp>(code, 8), type);
  }
  // The last place of this number is that of a subnormal result, so an addition
  // does the rounding.
  double magic = std::ldexp(leastNormal, static_cast<int>(dropped));
  Expr subnormal =
      getBits(bitcast(magnitude, from.type) + magic) - from.getPattern(magic);
  code = select(magnitude < from.getPattern(leastNormal), subnormal, code);
  if (Expr nan = bits.like(kSignBit - 1); nan.getConstant() != to.getOverflow())
    code = select(magnitude > from.getPattern(HUGE_VAL), nan, code);
  Expr sign = shiftRight(bits, from.type.getWidth() - 8) & kSignBit;
  return bitcast(resize<arith::TruncIOp>(sign | code, 8), type);
}

Expr norm::widenFloat8(Expr value) {
  Format from(value.getElementType()), to(value.getBuilder().getF32Type());
  Expr code = resize<arith::ExtUIOp>(getBits(value), 32);
  Expr magnitude = from.isExponentOnly() ? code : code & (kSignBit - 1);
  Expr bits = (magnitude << (to.fraction - from.fraction)) +
              ((to.getBias() - from.getBias()) << to.fraction);
  Expr special = bits | to.getPattern(from.isExponentOnly() ? NAN : HUGE_VAL);
  bits = select(magnitude >= from.getOverflow(), special, bits);

  double least =
      std::ldexp(1.0, from.minExponent - static_cast<int>(from.fraction));
  Expr subnormal = from.isExponentOnly()
                       ? bits.like(to.getPattern(least))
                       : getBits(magnitude.to(to.type) * least);
  bits = select(magnitude < (int64_t{1} << from.fraction), subnormal, bits);
  Expr sign = (code - magnitude) << 24;
  return bitcast(sign | bits, to.type);
}
