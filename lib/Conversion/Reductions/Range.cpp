//===- Range.cpp - Statistics whose squares leave their type's range ------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tagged squares are negative. Where the factor may be either of two, their
// last bit is set for the one that magnifies.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Reductions/Range.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>

using namespace mlir;
using namespace mlir::norm;

namespace {
/// The factors and thresholds of a compute type. Comments give those of f32.
struct Scales {
  explicit Scales(Type type) {
    const llvm::fltSemantics &format =
        cast<FloatType>(type).getFloatSemantics();
    int range = APFloat::semanticsMaxExponent(format) + 1;
    int precision = static_cast<int>(APFloat::semanticsPrecision(format));
    shrink = std::ldexp(1.0, -(range / 2 + 26));
    magnify = std::ldexp(1.0, range / 2 + precision + 12);
    smallSquares = std::ldexp(1.0, 32 - range);
    smallMean = std::ldexp(1.0, precision + 10 - range / 2);
  }

  /// 2^-90: the squares of 2^48 of the largest deviations then have a sum.
  double shrink;
  /// 2^100: the square of the least subnormal number is then normal.
  double magnify;
  /// 2^-96: below this, squares are too near underflow to be averaged.
  double smallSquares;
  /// 2^-30: from this mean on, distinct values are too far apart to underflow.
  double smallMean;
};

/// The values of one statistic. Either may be a vector.
struct Values {
  /// Null unless the statistic has one.
  Expr mean;
  /// A plain sum or an extremum counts as these too, and never has a tag.
  Expr squares;

  Values times(Expr factor) const {
    Expr scaled = mean ? mean * factor : Expr();
    return {scaled, squares * factor * factor};
  }
  void appendTo(Exprs &list) const {
    if (mean)
      list.push_back(mean);
    list.push_back(squares);
  }
};
} // namespace

/// Removes the values of `statistic` from the front of `rest`.
static Values take(const Statistic &statistic, ArrayRef<Expr> &rest) {
  Expr mean = statistic.hasMean() ? rest.consume_front() : Expr();
  return {mean, rest.consume_front()};
}

static Values select(Expr condition, Values ifTrue, Values ifFalse) {
  Expr mean =
      ifTrue.mean ? select(condition, ifTrue.mean, ifFalse.mean) : Expr();
  return {mean, select(condition, ifTrue.squares, ifFalse.squares)};
}

static Expr negate(Expr value) {
  return value.wrap(arith::NegFOp::create(value.getBuilder(), value));
}

//===----------------------------------------------------------------------===//
// Tags
//===----------------------------------------------------------------------===//

static Expr isMagnified(Expr tagged) { return ne(getBits(tagged) & 1, 0); }

/// Sets the last bit of `squares` to `magnified`, if they are tagged.
static Expr setDirection(Expr squares, Expr isTagged, Expr magnified) {
  Expr bits = getBits(squares);
  Expr even = bits & -2;
  Expr marked = select(magnified, even | 1, even);
  return select(isTagged, bitcast(marked, squares.getElementType()), squares);
}

static Expr tag(const Statistic &statistic, Expr squares, Expr factor) {
  Expr isTagged = ne(factor, 1);
  Expr tagged = select(isTagged, negate(squares), squares);
  return statistic.mayUnderflow() ? setDirection(tagged, isTagged, factor > 1)
                                  : tagged;
}

static Expr untag(Expr squares) {
  Expr isTagged = squares < 0;
  return select(isTagged, negate(squares), squares);
}

/// Returns the factor that `squares` are tagged with, to the `power` 1 or -1.
static Expr getFactor(const Statistic &statistic, Expr squares, int power) {
  Scales scales(statistic.getType());
  Expr factor = squares.like(std::pow(scales.shrink, power));
  if (statistic.mayUnderflow()) {
    Expr magnified = isMagnified(squares);
    factor = select(magnified, squares.like(std::pow(scales.magnify, power)),
                    factor);
  }
  Expr isTagged = squares < 0;
  return select(isTagged, factor, squares.like(1));
}

/// Returns `tagged` as it would be with `factor`, which is null for 1.
static Values convert(const Statistic &statistic, Values tagged, Expr factor) {
  Expr ratio = getFactor(statistic, tagged.squares, -1);
  if (factor)
    ratio = ratio * factor;
  return Values{tagged.mean, untag(tagged.squares)}.times(ratio);
}

Exprs norm::rescale(ArrayRef<Statistic> statistics, const Exprs &tagged,
                    const Exprs &factors) {
  Exprs result;
  ArrayRef<Expr> rest = tagged;
  for (auto [index, statistic] : llvm::enumerate(statistics)) {
    Values values = take(statistic, rest);
    if (statistic.mayOverflow() &&
        (!factors.empty() || statistic.mayUnderflow())) {
      values =
          convert(statistic, values, factors.empty() ? Expr() : factors[index]);
    } else if (statistic.mayOverflow()) {
      // Every call comes here. A part that has overflowed need only say so.
      Expr isTagged = values.squares < 0;
      values.squares =
          select(isTagged, values.squares.like(INFINITY), values.squares);
    }
    values.appendTo(result);
  }
  return result;
}

Expr norm::weighTagged(const Statistic &statistic, Expr squares, Expr weight) {
  Expr product = squares * weight;
  if (!statistic.mayUnderflow())
    return product;
  Expr isTagged = squares < 0;
  return setDirection(product, isTagged, isMagnified(squares));
}

Exprs norm::toResults(ArrayRef<Statistic> statistics, const Exprs &tagged) {
  Exprs results;
  ArrayRef<Expr> rest = tagged;
  for (const Statistic &statistic : statistics) {
    Values values = take(statistic, rest);
    if (!statistic.mayOverflow()) {
      values.appendTo(results);
      if (statistic.hasFactor())
        results.push_back(Expr::constant(values.squares.getBuilder(),
                                         values.squares.getType(), 1));
    } else if (statistic.hasFactor()) {
      Values{values.mean, untag(values.squares)}.appendTo(results);
      results.push_back(getFactor(statistic, values.squares, 1));
    } else {
      convert(statistic, values, /*factor=*/{}).appendTo(results);
    }
  }
  return results;
}

Exprs norm::fromResults(ArrayRef<Statistic> statistics, const Exprs &results) {
  Exprs tagged;
  ArrayRef<Expr> rest = results;
  for (const Statistic &statistic : statistics) {
    Values values = take(statistic, rest);
    if (statistic.hasFactor())
      values.squares = tag(statistic, values.squares, rest.consume_front());
    values.appendTo(tagged);
  }
  return tagged;
}

//===----------------------------------------------------------------------===//
// The second attempt
//===----------------------------------------------------------------------===//

Expr norm::applyFactor(Expr term, const Exprs &factors, size_t index) {
  return factors.empty() || !factors[index] ? term : term * factors[index];
}

/// Squares that are not a number count too, since a sum that has overflowed
/// leaves them so. A group that has a NaN is thus reduced twice.
static Expr hasOverflowed(Values values) {
  Expr infinity = values.squares.like(INFINITY);
  return infinity.wrap(arith::CmpFOp::create(
      infinity.getBuilder(), arith::CmpFPredicate::UEQ, values.squares,
      values.squares.isVector()
          ? infinity.broadcast(values.squares.getVectorWidth())
          : infinity));
}

static Expr hasUnderflowed(const Statistic &statistic, Values values) {
  Scales scales(statistic.getType());
  Expr isSmall = values.squares < scales.smallSquares;
  if (!values.mean)
    return isSmall;
  isSmall = isSmall & (values.mean < scales.smallMean);
  return isSmall & (values.mean > -scales.smallMean);
}

static Expr needsFactor(ArrayRef<Statistic> statistics, const Exprs &values) {
  Expr any = Expr::boolean(values.front().getBuilder(), false);
  ArrayRef<Expr> rest = values;
  for (const Statistic &statistic : statistics) {
    Values own = take(statistic, rest);
    if (statistic.mayOverflow())
      any = any | hasOverflowed(own);
    if (statistic.mayUnderflow())
      any = any | hasUnderflowed(statistic, own);
  }
  return any;
}

static Exprs chooseFactors(ArrayRef<Statistic> statistics,
                           const Exprs &values) {
  ArrayRef<Expr> rest = values;
  Exprs factors;
  for (const Statistic &statistic : statistics) {
    Values own = take(statistic, rest);
    Expr &factor = factors.emplace_back();
    if (!statistic.mayOverflow())
      continue;
    Scales scales(statistic.getType());
    auto useIf = [&](Expr condition, double number) {
      factor = select(condition, factor.like(number), factor);
    };
    factor = own.squares.like(1);
    useIf(hasOverflowed(own), scales.shrink);
    if (statistic.mayUnderflow())
      useIf(hasUnderflowed(statistic, own), scales.magnify);
  }
  return factors;
}

/// Squares of 0 need no factor, which would take epsilon out of range. Nor does
/// one help those that are still not finite.
static Values tagOrRestore(const Statistic &statistic, Values scaled,
                           Expr factor) {
  Values restored = scaled;
  if (scaled.mean) {
    Scales scales(statistic.getType());
    Expr inverse = factor.like(1 / scales.shrink);
    if (statistic.mayUnderflow()) {
      Expr magnified = factor > 1;
      inverse = select(magnified, factor.like(1 / scales.magnify), inverse);
    }
    restored.mean = scaled.mean * inverse;
  }
  Expr isScaled = scaled.squares > 0;
  isScaled = isScaled & (scaled.squares < INFINITY);
  return select(isScaled, {scaled.mean, tag(statistic, scaled.squares, factor)},
                restored);
}

/// Returns tagged values, given the `first` ones and those taken `again` with
/// `factors`. Statistics that were in range keep their first bits.
static Exprs tagValues(ArrayRef<Statistic> statistics, const Exprs &first,
                       const Exprs &again, const Exprs &factors) {
  Exprs tagged;
  ArrayRef<Expr> firstRest = first, againRest = again;
  for (auto [statistic, factor] : llvm::zip_equal(statistics, factors)) {
    Values values = take(statistic, firstRest);
    Values scaled = take(statistic, againRest);
    if (factor) {
      Expr wasInRange = eq(factor, 1);
      values =
          select(wasInRange, values, tagOrRestore(statistic, scaled, factor));
    }
    values.appendTo(tagged);
  }
  return tagged;
}

Exprs norm::keepInRange(ArrayRef<Statistic> statistics, const Exprs &first,
                        function_ref<Exprs(const Exprs &)> attempt,
                        function_ref<Expr(Expr)> agree) {
  if (llvm::none_of(statistics, std::mem_fn(&Statistic::mayOverflow)))
    return first;
  auto tryAgain = [&] {
    Exprs factors = chooseFactors(statistics, first);
    return tagValues(statistics, first, attempt(factors), factors);
  };
  Expr isNeeded = needsFactor(statistics, first);
  return choose(agree ? agree(isNeeded) : isNeeded, tryAgain,
                [&] { return first; });
}

Expr norm::getUnitScale(Expr peak) {
  const llvm::fltSemantics &format =
      cast<FloatType>(peak.getType()).getFloatSemantics();
  double least = std::ldexp(1.0, APFloat::semanticsMinExponent(format));
  // The bits of infinity are those of the exponent. A NaN has them all too.
  Expr exponent = getBits(peak);
  exponent = exponent & getBits(peak.like(INFINITY));
  Expr power = bitcast(exponent, peak.getType());
  return 1 / min(max(power, least), 1 / least);
}

Exprs norm::tagScaled(const Statistic &statistic, const Exprs &values,
                      Expr scale) {
  auto convertTo = [&](Expr factor) {
    ArrayRef<Expr> rest = values;
    Exprs converted;
    take(statistic, rest).times(factor / scale).appendTo(converted);
    return converted;
  };
  Exprs first = convertTo(scale.like(1));
  Exprs factors = chooseFactors(statistic, first);
  return tagValues(statistic, first, convertTo(factors.front()), factors);
}
