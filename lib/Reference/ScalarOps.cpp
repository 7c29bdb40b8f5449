//===- ScalarOps.cpp - The meaning of arith and math ops ------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Ops are looked up by name, which keeps this file a set of tables.
//
//===----------------------------------------------------------------------===//

#include "Reference/ScalarOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::reference;

using Operands = ArrayRef<Number>;

/// The error of a GPU's approximate reciprocal, root and exp2 instructions.
constexpr double kInstructionUlps = 2;

/// The largest error that CUDA documents for any of the math functions here.
constexpr double kLibraryUlps = 5;

/// Rounds a result that is computed to within `ulps`; an ulp is up to 2 u.
static Number approximate(const Number &ideal, Real ulps, NumberType type) {
  double roundoff = getUnitRoundoff(getComputeType(type));
  return roundTo(widen(ideal, 2 * ulps * roundoff * ideal.getReach()), type);
}

/// A truth value with error 1 may be either.
static Number truth(bool value, bool certain) {
  return {Real(value), Real(!certain)};
}

static bool areExact(Operands x) {
  return llvm::all_of(x, [](const Number &a) { return a.isExact(); });
}

static bool areConstrained(Operands x) {
  return llvm::none_of(x, [](const Number &a) { return a.isUnconstrained(); });
}

/// Returns true if the order of `a` and `b` does not depend on their errors.
static bool isOrderCertain(const Number &a, const Number &b) {
  return areConstrained({a, b}) &&
         (areExact({a, b}) ||
          !(std::abs(a.value - b.value) <= a.error + b.error));
}

Number reference::select(Operands x) {
  bool first = x[0].value != 0;
  const Number &chosen = x[first ? 1 : 2];
  return x[0].isExact() ? chosen : admitBoth(chosen, x[first ? 2 : 1]);
}

//===----------------------------------------------------------------------===//
// Floats
//===----------------------------------------------------------------------===//

static Number add(const Number &a, const Number &b, NumberType type) {
  Number sum = a + b;
  float late = std::max(a.lateRounding, b.lateRounding);
  if (late > getUnitRoundoff(type))
    sum = widen(sum, late * sum.getReach());
  return roundTo(sum, type);
}

/// May be computed as a * (1 / b), and that reciprocal may be flushed to zero.
static Number divide(const Number &a, const Number &b, NumberType type) {
  Real flushed =
      std::isfinite(b.value) ? a.getReach() * getTiny(getComputeType(type)) : 0;
  return approximate(widen(a / b, flushed), kInstructionUlps + 0.5, type);
}

/// May be computed as exp2(a * log2(e)). The constant and the product are each
/// rounded, which moves the result by a relative 2 u |a|, or |a| ulps.
static Number exponential(const Number &a, NumberType type) {
  Number ideal = propagate(a, [](Real x) { return std::exp(x); });
  Real scaling = std::isfinite(a.value) ? a.getReach() : 0;
  return approximate(ideal, kInstructionUlps + scaling, type);
}

static Number power(const Number &a, const Number &b) {
  auto pow = [](Real x, Real y) { return std::pow(x, y); };
  Number result = propagate(a, b, pow);
  // A power is monotonic on each side of zero only.
  if (std::abs(a.value) < a.error)
    result = admitBoth(result, propagate(0, b, pow));
  return result;
}

static Number maximum(const Number &a, const Number &b, bool ignoreNaN) {
  if (!areConstrained({a, b}))
    return Number::unconstrained();
  if (std::isnan(a.value) || std::isnan(b.value))
    return std::isnan(a.value) == ignoreNaN ? b : a;
  const Number &larger = a.value < b.value ? b : a;
  const Number &smaller = a.value < b.value ? a : b;
  if (isOrderCertain(a, b))
    return larger;
  return {larger.value,
          std::max<Real>(larger.error,
                         smaller.value + smaller.error - larger.value)};
}

static Number minimum(const Number &a, const Number &b, bool ignoreNaN) {
  return -maximum(-a, -b, ignoreNaN);
}

static Number absolute(const Number &a) {
  return std::signbit(a.value) ? -a : a;
}

static Number copySign(const Number &a, const Number &sign) {
  return select({truth(std::signbit(sign.value), isOrderCertain(sign, 0)),
                 -absolute(a), absolute(a)});
}

/// For a function with jumps or poles that the ends of an error cannot reveal.
static Number ifExact(Operands x, Real value) {
  return areExact(x) ? value : Number::unconstrained(value);
}

/// Sine and cosine move no faster than their operand.
static Number oscillate(const Number &a, Real value) {
  return a.isUnconstrained() ? a : Number(value, a.error);
}

static Number tangent(const Number &a) {
  return oscillate(a, std::sin(a.value)) / oscillate(a, std::cos(a.value));
}

static Number angle(const Number &y, const Number &x) {
  if (!isOrderCertain(y, 0) && x.value <= x.error)
    return Number::unconstrained();
  return propagate(y, x, [](Real a, Real b) { return std::atan2(a, b); });
}

static Real roundToInteger(Real x, arith::RoundingMode mode) {
  switch (mode) {
  case arith::RoundingMode::to_nearest_even:
    return std::nearbyint(x);
  case arith::RoundingMode::downward:
    return std::floor(x);
  case arith::RoundingMode::upward:
    return std::ceil(x);
  case arith::RoundingMode::toward_zero:
    return std::trunc(x);
  case arith::RoundingMode::to_nearest_away:
    return std::round(x);
  }
  llvm_unreachable("unknown rounding mode");
}

/// A rounding whose mode is spelled out must be made: unlike after `roundTo`,
/// an implementation may not keep more precision.
static ScalarFunction getRounding(FloatType type, arith::RoundingMode mode) {
  const llvm::fltSemantics &format = type.getFloatSemantics();
  auto round = [mode,
                fraction = static_cast<int>(type.getFPMantissaWidth()) - 1,
                leastExponent = APFloat::semanticsMinExponent(format),
                largest = APFloat::getLargest(format).convertToDouble()](
                   Real x) -> Real {
    // A power of two has neither a sign nor a zero.
    if (fraction == 0)
      x = std::max(std::abs(x), std::ldexp(Real(1), leastExponent));
    if (x == 0 || !std::isfinite(x))
      return x;
    int exponent = std::max(std::ilogb(x), leastExponent) - fraction;
    Real rounded =
        std::ldexp(roundToInteger(std::ldexp(x, -exponent), mode), exponent);
    if (std::abs(rounded) <= largest)
      return rounded;
    bool shrinks = roundToInteger(std::copysign(0.75L, x), mode) == 0;
    return std::copysign(shrinks ? Real(largest) : Real(INFINITY), x);
  };
  return [round](Operands x) { return propagate(x[0], round); };
}

/// Returns the function of a unary op that `propagate` can bound.
static ScalarFunction getUnaryFunction(StringRef name, NumberType type) {
  struct Entry {
    StringRef name;
    Real (*function)(Real);
    double ulps = kLibraryUlps;
  };
  static const Entry table[] = {
      {"math.acos", acosl},
      {"math.acosh", acoshl},
      {"math.asin", asinl},
      {"math.asinh", asinhl},
      {"math.atan", atanl},
      {"math.atanh", atanhl},
      {"math.cbrt", cbrtl},
      {"math.ceil", ceill, 0},
      {"math.cosh", coshl},
      {"math.erf", erfl},
      {"math.erfc", erfcl},
      {"math.exp2", exp2l, kInstructionUlps},
      {"math.expm1", expm1l},
      {"math.floor", floorl, 0},
      {"math.log", logl},
      {"math.log10", log10l},
      {"math.log1p", log1pl},
      {"math.log2", log2l},
      {"math.round", roundl, 0},
      {"math.roundeven", nearbyintl, 0},
      {"math.rsqrt", [](Real x) { return 1 / sqrtl(x); }, kInstructionUlps},
      {"math.sinh", sinhl},
      {"math.sqrt", sqrtl, kInstructionUlps},
      {"math.tanh", tanhl},
      {"math.trunc", truncl, 0},
  };
  for (const Entry &entry : table)
    if (entry.name == name)
      return [&entry, type](Operands x) {
        return approximate(propagate(x[0], entry.function), entry.ulps, type);
      };
  return nullptr;
}

ScalarFunction reference::getFloatFunction(StringRef name, NumberType type) {
  auto library = [type](const Number &ideal) {
    return approximate(ideal, kLibraryUlps, type);
  };
  return llvm::StringSwitch<ScalarFunction>(name)
      .Case("arith.addf", [=](Operands x) { return add(x[0], x[1], type); })
      .Case("arith.subf", [=](Operands x) { return add(x[0], -x[1], type); })
      .Case("arith.mulf",
            [=](Operands x) { return roundTo(x[0] * x[1], type); })
      .Case("arith.divf", [=](Operands x) { return divide(x[0], x[1], type); })
      .Case(
          "arith.remf",
          [](Operands x) { return ifExact(x, fmodl(x[0].value, x[1].value)); })
      .Case("arith.negf", [](Operands x) { return -x[0]; })
      .Case("arith.maximumf",
            [](Operands x) { return maximum(x[0], x[1], false); })
      .Case("arith.maxnumf",
            [](Operands x) { return maximum(x[0], x[1], true); })
      .Case("arith.minimumf",
            [](Operands x) { return minimum(x[0], x[1], false); })
      .Case("arith.minnumf",
            [](Operands x) { return minimum(x[0], x[1], true); })
      .Case("arith.extf", [](Operands x) { return x[0]; })
      .Case("arith.truncf", [=](Operands x) { return roundTo(x[0], type); })
      .Case("math.absf", [](Operands x) { return absolute(x[0]); })
      .Case("math.atan2",
            [=](Operands x) { return library(angle(x[0], x[1])); })
      .Case("math.clampf",
            [](Operands x) {
              return maximum(minimum(x[0], x[2], false), x[1], false);
            })
      .Case("math.copysign", [](Operands x) { return copySign(x[0], x[1]); })
      .Case("math.cos",
            [=](Operands x) {
              return library(oscillate(x[0], std::cos(x[0].value)));
            })
      .Case("math.exp", [=](Operands x) { return exponential(x[0], type); })
      .Case("math.fma",
            [=](Operands x) { return roundTo(x[0] * x[1] + x[2], type); })
      .Case("math.fpowi",
            [=](Operands x) {
              // Repeated multiplication rounds up to once per factor.
              return approximate(power(x[0], x[1]),
                                 kLibraryUlps + x[1].getReach() / 2, type);
            })
      .Case("math.powf", [=](Operands x) { return library(power(x[0], x[1])); })
      .Case("math.sin",
            [=](Operands x) {
              return library(oscillate(x[0], std::sin(x[0].value)));
            })
      .Case("math.tan", [=](Operands x) { return library(tangent(x[0])); })
      .Default(getUnaryFunction(name, type));
}

static Number compareFloats(arith::CmpFPredicate predicate, const Number &a,
                            const Number &b) {
  // Only the order matters, and APFloat has no constructor for a long double.
  double order = std::isunordered(a.value, b.value)
                     ? NAN
                     : double(a.value > b.value) - double(a.value < b.value);
  return truth(
      arith::applyCmpPredicate(predicate, APFloat(order), APFloat(0.0)),
      isOrderCertain(a, b));
}

static ScalarFunction getClassification(StringRef name) {
  using Test = bool (*)(Real);
  Test test =
      llvm::StringSwitch<Test>(name)
          .Case("math.isfinite", [](Real x) { return std::isfinite(x); })
          .Case("math.isinf", [](Real x) { return std::isinf(x); })
          .Case("math.isnan", [](Real x) { return std::isnan(x); })
          .Default(nullptr);
  if (!test)
    return nullptr;
  return [=](Operands x) { return truth(test(x[0].value), areConstrained(x)); };
}

//===----------------------------------------------------------------------===//
// Integers
//===----------------------------------------------------------------------===//

static APInt toBits(const Number &a, NumberType type) {
  return {type.bits, type.encode(a.value), /*isSigned=*/false,
          /*implicitTrunc=*/true};
}

static Number fromBits(const APInt &bits, NumberType type) {
  return type.decode(bits.getZExtValue());
}

/// The result of an integer op whose operands are in doubt.
static Number doubtful(const Number &likely, NumberType type) {
  return type.isBool() ? truth(likely.value != 0, false)
                       : Number::unconstrained(likely.value);
}

/// Returns the function of an op on one or two integers of the result's type.
static ScalarFunction getIntegerFunction(StringRef name, NumberType type) {
  using Bits = const APInt &;
  // The range of the second operand outside which the result is poison.
  enum Domain { Any, NonZero, BelowWidth };
  struct Entry {
    StringRef name;
    APInt (*function)(Bits, Bits);
    Domain domain = Any;
  };
  using namespace llvm::APIntOps;
  constexpr auto kUp = APInt::Rounding::UP, kDown = APInt::Rounding::DOWN;
  static const Entry table[] = {
      {"arith.addi", [](Bits a, Bits b) { return a + b; }},
      {"arith.subi", [](Bits a, Bits b) { return a - b; }},
      {"arith.muli", [](Bits a, Bits b) { return a * b; }},
      {"arith.andi", [](Bits a, Bits b) { return a & b; }},
      {"arith.ori", [](Bits a, Bits b) { return a | b; }},
      {"arith.xori", [](Bits a, Bits b) { return a ^ b; }},
      {"arith.maxsi", [](Bits a, Bits b) { return smax(a, b); }},
      {"arith.maxui", [](Bits a, Bits b) { return umax(a, b); }},
      {"arith.minsi", [](Bits a, Bits b) { return smin(a, b); }},
      {"arith.minui", [](Bits a, Bits b) { return umin(a, b); }},
      {"arith.divsi", [](Bits a, Bits b) { return a.sdiv(b); }, NonZero},
      {"arith.divui", [](Bits a, Bits b) { return a.udiv(b); }, NonZero},
      {"arith.remsi", [](Bits a, Bits b) { return a.srem(b); }, NonZero},
      {"arith.remui", [](Bits a, Bits b) { return a.urem(b); }, NonZero},
      {"arith.ceildivsi",
       [](Bits a, Bits b) { return RoundingSDiv(a, b, kUp); }, NonZero},
      {"arith.ceildivui",
       [](Bits a, Bits b) { return RoundingUDiv(a, b, kUp); }, NonZero},
      {"arith.floordivsi",
       [](Bits a, Bits b) { return RoundingSDiv(a, b, kDown); }, NonZero},
      {"arith.shli", [](Bits a, Bits b) { return a.shl(b); }, BelowWidth},
      {"arith.shrsi", [](Bits a, Bits b) { return a.ashr(b); }, BelowWidth},
      {"arith.shrui", [](Bits a, Bits b) { return a.lshr(b); }, BelowWidth},
      {"math.absi", [](Bits a, Bits) { return a.abs(); }},
  };
  for (const Entry &entry : table)
    if (entry.name == name)
      return [&entry, type](Operands x) {
        APInt a = toBits(x.front(), type), b = toBits(x.back(), type);
        if ((entry.domain == NonZero && b.isZero()) ||
            (entry.domain == BelowWidth && b.uge(type.bits)))
          return Number::unconstrained();
        Number result = fromBits(entry.function(a, b), type);
        return areExact(x) ? result : doubtful(result, type);
      };
  return nullptr;
}

/// Reads the integer `a` as signed or unsigned.
static Number interpret(const Number &a, NumberType type, bool isSigned) {
  APInt bits = toBits(a, type);
  Number result = a;
  result.value = isSigned ? Real(bits.getSExtValue()) : bits.getZExtValue();
  // Within its error, an unsigned value may wrap around.
  if (!isSigned && !type.isBool() && !isOrderCertain(a, -0.5))
    return Number::unconstrained(result.value);
  return result;
}

/// Returns the whole number `a` in `type`. If it does not fit, it `wraps` or
/// else is poison.
static Number toInteger(const Number &a, NumberType type, bool isSigned,
                        bool wraps) {
  Real range = std::ldexp(Real(1), static_cast<int>(type.bits));
  Real least = isSigned ? -range / 2 : 0;
  bool fits = a.value - a.error >= least && a.value + a.error < least + range;
  if (!fits && !(wraps && a.isExact()))
    return doubtful(0, type);
  uint64_t pattern = a.value < 0 ? static_cast<int64_t>(a.value)
                                 : static_cast<uint64_t>(a.value);
  return widen(type.decode(pattern & llvm::maxUIntN(type.bits)), a.error);
}

static ScalarFunction getCast(StringRef name, NumberType from, NumberType to) {
  auto resize = [=](bool isSigned) {
    return [=](Operands x) {
      return toInteger(interpret(x[0], from, isSigned), to, isSigned, true);
    };
  };
  auto toFloat = [=](bool isSigned) {
    return [=](Operands x) {
      return roundTo(interpret(x[0], from, isSigned), to);
    };
  };
  auto fromFloat = [=](bool isSigned) {
    return [=](Operands x) {
      return toInteger(propagate(x[0], truncl), to, isSigned, false);
    };
  };
  return llvm::StringSwitch<ScalarFunction>(name)
      .Cases({"arith.extsi", "arith.trunci", "arith.index_cast"}, resize(true))
      .Cases({"arith.extui", "arith.index_castui"}, resize(false))
      .Case("arith.sitofp", toFloat(true))
      .Case("arith.uitofp", toFloat(false))
      .Case("arith.fptosi", fromFloat(true))
      .Case("arith.fptoui", fromFloat(false))
      .Case("arith.bitcast",
            [=](Operands x) {
              return ifExact(x, to.decode(from.encode(x[0].value)));
            })
      .Default(nullptr);
}

std::optional<int64_t> reference::evaluate(AffineExpr expr,
                                           ArrayRef<int64_t> dims,
                                           ArrayRef<int64_t> symbols) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return dims[dim.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return symbols[symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expr);
  std::optional<int64_t> a = evaluate(binary.getLHS(), dims, symbols);
  std::optional<int64_t> b = evaluate(binary.getRHS(), dims, symbols);
  if (!a || !b)
    return std::nullopt;
  if (expr.getKind() == AffineExprKind::Add)
    return *a + *b;
  if (expr.getKind() == AffineExprKind::Mul)
    return *a * *b;
  if (*b < 1)
    return std::nullopt;
  if (expr.getKind() == AffineExprKind::Mod)
    return llvm::mod(*a, *b);
  return expr.getKind() == AffineExprKind::FloorDiv
             ? llvm::divideFloorSigned(*a, *b)
             : llvm::divideCeilSigned(*a, *b);
}

static Number applyMap(AffineMap map, Operands x) {
  Shape values;
  for (const Number &operand : x)
    values.push_back(static_cast<int64_t>(operand.value));
  std::optional<int64_t> result = evaluate(
      map.getResult(0), values, ArrayRef(values).drop_front(map.getNumDims()));
  return result ? ifExact(x, *result) : Number::unconstrained();
}

ScalarFunction reference::getScalarFunction(Operation *op) {
  if (op->getNumResults() != 1)
    return nullptr;
  StringRef name = op->getName().getStringRef();
  if (name == "affine.apply")
    return [map = op->getAttrOfType<AffineMapAttr>("map").getValue()](
               Operands x) { return applyMap(map, x); };
  if (op->getNumOperands() == 0)
    return nullptr;
  std::optional<NumberType> from = NumberType::get(op->getOperand(0).getType());
  std::optional<NumberType> to = NumberType::get(op->getResult(0).getType());
  if (!from || !to)
    return nullptr;

  if (isa<arith::SelectOp>(op))
    return select;
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    return [predicate = compare.getPredicate()](Operands x) {
      return compareFloats(predicate, x[0], x[1]);
    };
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return [predicate = compare.getPredicate(), type = *from](Operands x) {
      return truth(arith::applyCmpPredicate(predicate, toBits(x[0], type),
                                            toBits(x[1], type)),
                   areExact(x));
    };
  if (auto round = dyn_cast<arith::TruncFOp>(op))
    if (std::optional<arith::RoundingMode> mode = round.getRoundingmode())
      return getRounding(cast<FloatType>(getElementTypeOrSelf(round)), *mode);
  if (ScalarFunction cast = getCast(name, *from, *to))
    return cast;
  if (to->isFloat())
    return getFloatFunction(name, *to);
  return from->isFloat() ? getClassification(name)
                         : getIntegerFunction(name, *to);
}
