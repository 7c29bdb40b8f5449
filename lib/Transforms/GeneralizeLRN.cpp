//===- GeneralizeLRN.cpp - LRN and its gradient as norm.generic -----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each formula is written twice. The usual form is in the compute type, and is
// accurate while the base lies in a range that follows from the attributes. An
// unlikely select takes the wide form elsewhere. That is the same formula in
// f64 if its range is enough for all data, and otherwise in `ScaledFloat`.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Norm/RarePath.h"
#include "Transforms/Formula.h"
#include "Transforms/ScaledFloat.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::norm;

/// The power multiplies the base's rounding error by beta. The accuracy rule
/// has room for this much.
static constexpr double kMaxMagnification = 2;

namespace {
/// The binary logarithms of some magnitudes.
struct Magnitudes {
  /// Returns the range of the finite numbers of `type`, other than 0.
  static Magnitudes of(Type type) {
    const llvm::fltSemantics &semantics =
        cast<FloatType>(getElementTypeOrSelf(type)).getFloatSemantics();
    return {static_cast<double>(ilogb(APFloat::getSmallest(semantics))),
            APFloat::semanticsMaxExponent(semantics) + 1.0};
  }

  bool empty() const { return low > high; }
  double getReach() const { return std::max(-low, high); }

  double low, high;
};

/// The attributes of `norm.lrn` or its gradient, and what follows from them.
struct Response {
  template <typename OpTy>
  explicit Response(OpTy op)
      : axis(op.getAxis()), before(op.getWindow()[0]), after(op.getWindow()[1]),
        alpha(op.getAlpha().convertToDouble()),
        beta(op.getBeta().convertToDouble()), k(op.getK().convertToDouble()),
        inputs(Magnitudes::of(op.getInput().getType())),
        isGradient(std::is_same_v<OpTy, LRNGradOp>) {
    double width = 1.0 + before + after;
    if (ShapedType type = op.getInput().getType(); !type.isDynamicDim(axis))
      width = std::clamp<double>(type.getDimSize(axis), 1, width);
    logWidth = std::log2(width);
  }

  bool mayCancel() const {
    return (k < 0 && alpha > 0) || (k > 0 && alpha < 0);
  }
  bool hasWholePower() const { return beta == std::trunc(beta); }
  bool hasUsualPower() const {
    return beta == 0.5 || beta == 0.75 || beta == 1;
  }
  /// Returns true if `type` has too few bits for the base of a result that is
  /// computed in `computeType`.
  bool isTooSteep(Type type, Type computeType) const;

  /// Returns the magnitudes that a finite base may have, other than 0.
  Magnitudes getBases() const;

  /// Returns the bases for which the formula is accurate in `type`, unless its
  /// result is not finite.
  Magnitudes getSafeBases(Type type) const;

  /// Returns how far from 1 a product in the gradient can get.
  double getGradientReach(Magnitudes gradients) const;

  Expr sumWindow(Expr term) const { return sum(term, before, after); }
  /// An element lies in the windows of those that lie in its mirrored window.
  Expr sumMirrored(Expr term) const { return sum(term, after, before); }

  int64_t axis, before, after;
  double alpha, beta, k;
  Magnitudes inputs;
  bool isGradient;
  double logWidth;

private:
  Expr sum(Expr term, int64_t back, int64_t ahead) const {
    return term.wrap(WindowSumOp::create(term.getBuilder(), term.getType(),
                                         Value(term), Dims{axis}, back, ahead));
  }
};

template <typename Number>
struct InversePower {
  /// base^-beta.
  Number power;
  /// 1 / base, from what the power computes anyway where that serves.
  Number reciprocal;
};
} // namespace

//===----------------------------------------------------------------------===//
// Ranges
//===----------------------------------------------------------------------===//

static int getPrecision(Type type) {
  return static_cast<int>(cast<FloatType>(type).getFPMantissaWidth());
}

/// Returns the largest exponent of `type`, less a margin for roundings.
static double getSafeExponent(Type type) {
  return Magnitudes::of(type).high - 8;
}

static double getLog(double number) { return std::log2(std::abs(number)); }

bool Response::isTooSteep(Type type, Type computeType) const {
  return std::abs(beta) >
         std::ldexp(kMaxMagnification,
                    getPrecision(type) - getPrecision(computeType));
}

Magnitudes Response::getBases() const {
  double least = getLog(alpha) + 2 * inputs.low;
  double most = getLog(alpha) + 2 * inputs.high + logWidth;
  if (k == 0)
    return {least, most};
  constexpr double kCancelledBits = 110;
  return {getLog(k) - (mayCancel() ? kCancelledBits : 0),
          std::max(getLog(k), most) + 1};
}

Magnitudes Response::getSafeBases(Type type) const {
  double limit = getSafeExponent(type), precision = getPrecision(type);
  double slope = 2 * std::abs(alpha * beta);
  auto fits = [&](double number) {
    return number == 0 || std::abs(getLog(number)) <= limit;
  };
  if (isTooSteep(type, type) || !fits(alpha) || !fits(k) ||
      (isGradient && alpha != 0 && beta != 0 &&
       (slope < std::exp2(-limit) || slope > std::exp2(precision - 4))))
    return {INFINITY, -INFINITY};

  // The base, its power and its reciprocal are normal numbers.
  double reach = limit / std::max(std::abs(beta), 1.0);
  Magnitudes safe = {-reach, reach};
  // The squares that underflow do not count.
  safe.low = std::max(safe.low, getLog(alpha) + logWidth + precision - limit);
  if (!isGradient)
    return safe;

  // A product that underflows is off by 2^-precision of the least normal
  // number. Later factors, of up to `slope` * |x| and that over the base, must
  // not lift the errors of a whole window to that number. And alpha * x^2 <=
  // base.
  double room =
      2 * (precision - 2 - logWidth - std::max(getLog(2 * beta), 0.0));
  safe.low = std::max(safe.low, getLog(alpha) - room);
  safe.high = std::min(safe.high, room - getLog(alpha));
  if (mayCancel())
    safe.low = std::max(safe.low, getLog(k) - 1);
  return safe;
}

double Response::getGradientReach(Magnitudes gradients) const {
  double slope = getLog(alpha) + getLog(beta);
  return std::max(gradients.getReach() + 2 * inputs.getReach() + logWidth +
                      (std::abs(beta) + 1) * getBases().getReach(),
                  std::isinf(slope) ? 0 : std::abs(slope));
}

static Expr compare(arith::CmpFPredicate predicate, Expr lhs, double rhs) {
  Value bound = lhs.like(rhs);
  return lhs.wrap(
      arith::CmpFOp::create(lhs.getBuilder(), predicate, Value(lhs), bound));
}

/// Returns whether `base` is unsafe, with only the tests that data can fail. It
/// is null if there are none.
static Expr isUnsafe(const Response &lrn, Expr base) {
  Magnitudes safe = lrn.getSafeBases(base.getType()), bases = lrn.getBases();
  // Unlike a constant, this does not fold and make the wide form the usual one.
  if (safe.empty())
    return compare(arith::CmpFPredicate::UGE, base, -INFINITY);
  Expr unsafe;
  if (bases.high > safe.high ||
      2 * lrn.inputs.high + lrn.logWidth > getSafeExponent(base.getType()))
    unsafe = compare(arith::CmpFPredicate::UGT, base, std::exp2(safe.high));
  if (bases.low < safe.low || lrn.alpha < 0 || lrn.k < 0) {
    Expr isLow = compare(arith::CmpFPredicate::ULT, base, std::exp2(safe.low));
    unsafe = unsafe ? unsafe | isLow : isLow;
  }
  return unsafe;
}

/// Returns true if the formula is accurate in f64 for all data, where its
/// products are at most `reach` binary orders from 1.
static bool fitsDouble(const Response &lrn, Type computeType, double reach) {
  Type f64 = Float64Type::get(computeType.getContext());
  return !lrn.isTooSteep(f64, computeType) &&
         std::max(reach, 2 * lrn.inputs.getReach()) <= getSafeExponent(f64);
}

//===----------------------------------------------------------------------===//
// The formulas in a float type
//===----------------------------------------------------------------------===//

template <typename OpTy, typename... Operands>
static Expr apply(Expr first, Operands... others) {
  return first.wrap(OpTy::create(first.getBuilder(), Value(first), others...));
}

static Expr getBase(const Response &lrn, Expr x) {
  Expr squares = lrn.sumWindow(x * x);
  Expr alpha = x.like(lrn.alpha);
  return mulAdd(alpha, squares, x.like(lrn.k));
}

/// As in C, minus infinity has powers that other negative numbers lack. They
/// are those of plus infinity.
static Expr asPowerBase(const Response &lrn, Expr base) {
  if (lrn.alpha >= 0 || lrn.hasWholePower())
    return base;
  Expr isInfinite = eq(base, -INFINITY);
  return select(isInfinite, base.like(INFINITY), base);
}

static InversePower<Expr> getPower(const Response &lrn, Expr base) {
  base = asPowerBase(lrn, base);
  if (!lrn.hasUsualPower())
    return {apply<math::PowFOp>(base, Value(base.like(-lrn.beta))),
            fastDiv(base.like(1), base)};
  if (lrn.beta == 1) {
    Expr reciprocal = 1 / base;
    return {reciprocal, reciprocal};
  }
  Expr root = rsqrt(base);
  if (lrn.beta == 0.5)
    return {root, root * root};
  // base^-1/2 * base^-1/4, which is also right where base is 0 or infinite.
  return {root * apply<math::SqrtOp>(root, arith::FastMathFlags::afn),
          root * root};
}

/// `getSafeBases` counts on this order of the products.
static Expr getGradient(const Response &lrn, Expr dy, Expr x, Expr base) {
  auto [power, reciprocal] = getPower(lrn, base);
  Expr direct = dy * power;
  Expr indirect = x * lrn.sumMirrored(direct * x * reciprocal);
  return mulAdd(indirect, x.like(-2 * lrn.alpha * lrn.beta), direct);
}

//===----------------------------------------------------------------------===//
// The formulas in scaled floats
//===----------------------------------------------------------------------===//

static ScaledFloat getBase(const Response &lrn, const ScaledFloat &x) {
  ScaledFloat squares =
      sumScaled(x * x, [&](Expr term) { return lrn.sumWindow(term); });
  ScaledFloat weighted = squares * x.like(lrn.alpha);
  return weighted + x.like(lrn.k);
}

/// Returns |base| - 1 without the base's rounding error, if it is below 1.
/// Each square is cut into a part on a grid, whose sum is exact, and a rest.
static Expr getExcess(const Response &lrn, Expr x) {
  auto [weight, exponent] = splitExponent(std::abs(lrn.alpha));
  x = x * std::ldexp(1.0, exponent / 2);
  // The squares add up to less than 8.
  constexpr double kRounder = 16;
  Expr coarse = x * x + kRounder - kRounder;
  Expr rest = apply<math::FmaOp>(x, Value(x), Value(0 - coarse));

  double k = std::abs(lrn.k), offset = k - 1;
  Expr fine = lrn.sumWindow(rest) * weight + (k - (offset + 1));
  Value factor = x.like(weight), addend = x.like(offset);
  Expr excess =
      apply<math::FmaOp>(lrn.sumWindow(coarse), factor, addend) + fine;

  // Where k cancels against the squares, that is right to about 2^-100.
  constexpr double kResolution = 0x1p-46;
  if (k >= 1 || std::abs(lrn.beta) * kResolution <= 1)
    return excess;
  Expr isLost = apply<math::AbsFOp>(excess) < kResolution;
  return select(isLost, x.like(NAN), excess);
}

/// Returns the binary logarithm of `base`; for a whole beta, of its magnitude.
static Expr getLogarithm(const Response &lrn, const ScaledFloat &base, Expr x,
                         Type computeType) {
  Expr mantissa = asPowerBase(lrn, base.mantissa);
  Expr logarithm = apply<math::Log2Op>(
      lrn.hasWholePower() ? apply<math::AbsFOp>(mantissa) : mantissa);
  logarithm = logarithm + base.exponent.to(x.getType());
  // The accuracy rule forgives what opposite signs lose.
  if (!lrn.isTooSteep(x.getType(), computeType) || lrn.mayCancel() ||
      lrn.alpha == 0)
    return logarithm;
  Expr isNearOne = apply<math::AbsFOp>(logarithm) < 1;
  Expr near = apply<math::Log1pOp>(getExcess(lrn, x)) * llvm::numbers::log2e;
  return select(isNearOne, near, logarithm);
}

/// `x` is the input in f64.
static InversePower<ScaledFloat> getPower(const Response &lrn,
                                          const ScaledFloat &base, Expr x,
                                          Type computeType) {
  ScaledFloat reciprocal = {1 / base.mantissa, 0 - base.exponent};
  if (lrn.beta == 0)
    return {base.like(1), reciprocal};
  if (lrn.hasUsualPower()) {
    Expr quarter =
        apply<arith::ShRSIOp>(base.exponent, Value(base.exponent.like(2)));
    Expr exponent = quarter * static_cast<int64_t>(-4 * lrn.beta);
    return {{getPower(lrn, base.mantissa).power, exponent}, reciprocal};
  }
  ScaledFloat power =
      ScaledFloat::exp2(getLogarithm(lrn, base, x, computeType) * -lrn.beta);
  if (std::abs(std::fmod(lrn.beta, 2)) == 1)
    power.mantissa =
        apply<math::CopySignOp>(power.mantissa, Value(base.mantissa));
  return {power, reciprocal};
}

/// `dy` and `input` are in f64.
static Expr getScaledGradient(const Response &lrn, Expr dy, Expr input,
                              Type computeType) {
  ScaledFloat x = ScaledFloat::of(input);
  auto [power, reciprocal] = getPower(lrn, getBase(lrn, x), input, computeType);
  ScaledFloat direct = ScaledFloat::of(dy) * power;
  ScaledFloat slope = x.like(lrn.alpha);
  slope = slope * x.like(lrn.beta);
  slope.mantissa = slope.mantissa * -2;
  ScaledFloat term = direct * x * reciprocal * slope;
  auto sum = [&](Expr value) { return lrn.sumMirrored(value); };
  ScaledFloat indirect = x * sumScaled(term, sum);
  // A sum that overflows even so makes the result overflow, unless x is 0. Then
  // it only matters whether every term is finite.
  Expr isZero = eq(input, 0);
  indirect.mantissa = select(isZero, sum(term.mantissa) * 0, indirect.mantissa);
  return (direct + indirect).round();
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

static Expr widen(Expr value) {
  return value.to(value.getBuilder().getF64Type());
}

/// Reads a full-size operand, in a type that has the range of `result` too.
static Expr readFor(Value result, Formula &f, Value operand) {
  Expr value = f.read(operand, f.allDims());
  return getElementTypeOrSelf(result).isF64() ? widen(value) : value;
}

static Expr selectUnlikely(Expr condition, Expr wide, Expr usual) {
  ImplicitLocOpBuilder &builder = condition.getBuilder();
  Value rounded = wide.to(usual.getType());
  auto select = arith::SelectOp::create(builder, condition, rounded, usual);
  select->setAttr(kUnlikelyAttrName, builder.getUnitAttr());
  return usual.wrap(select);
}

/// Returns the output and the base, in f64.
static std::pair<Expr, Expr> normalizeWide(const Response &lrn, Expr x) {
  Type computeType = x.getType();
  x = widen(x);
  if (fitsDouble(lrn, computeType,
                 std::max(std::abs(lrn.beta), 1.0) *
                     lrn.getBases().getReach())) {
    Expr base = getBase(lrn, x);
    return {x * getPower(lrn, base).power, base};
  }
  ScaledFloat scaled = ScaledFloat::of(x), base = getBase(lrn, scaled);
  return {(scaled * getPower(lrn, base, x, computeType).power).round(),
          base.round()};
}

GenericOp norm::generalizeLRN(RewriterBase &rewriter, LRNOp op) {
  Formula f(rewriter, op);
  Response lrn(op);
  Expr x = readFor(op.getOutput(), f, op.getInput());
  Expr base = getBase(lrn, x);
  Expr output = x * getPower(lrn, base).power;
  if (Expr unsafe = isUnsafe(lrn, base)) {
    auto [wideOutput, wideBase] = normalizeWide(lrn, x);
    output = selectUnlikely(unsafe, wideOutput, output);
    base = selectUnlikely(unsafe, wideBase, base);
  }
  f.write(op.getOutput(), output, f.allDims());
  f.write(op.getBase(), base, f.allDims());
  return f.finish();
}

GenericOp norm::generalizeLRN(RewriterBase &rewriter, LRNGradOp op) {
  Formula f(rewriter, op);
  Response lrn(op);
  Expr dy = readFor(op.getGradInput(), f, op.getGradOutput());
  Expr x = readFor(op.getGradInput(), f, op.getInput());
  Type type = x.getType();

  // A NaN tells all the elements that depend on an unsafe base.
  Expr base = getBase(lrn, x);
  Expr unsafe = isUnsafe(lrn, base);
  if (unsafe)
    base = select(unsafe, base.like(NAN), base);
  Expr dx = getGradient(lrn, dy, x, base);

  double reach =
      lrn.getGradientReach(Magnitudes::of(op.getGradOutput().getType()));
  if (unsafe || reach > getSafeExponent(type)) {
    dy = widen(dy);
    x = widen(x);
    Expr wide = fitsDouble(lrn, type, reach)
                    ? getGradient(lrn, dy, x, getBase(lrn, x))
                    : getScaledGradient(lrn, dy, x, type);
    dx = selectUnlikely(isNotFinite(dx), wide, dx);
  }
  f.write(op.getGradInput(), dx, f.allDims());
  return f.finish();
}
