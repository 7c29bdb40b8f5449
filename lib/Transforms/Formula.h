//===- Formula.h - What the formulas of the named ops share ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_FORMULA_H
#define NORMDIALECT_LIB_TRANSFORMS_FORMULA_H

#include "Dialect/Norm/GenericBuilder.h"
#include "Support/Expr.h"
#include "Transforms/Reshapes.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::norm {

/// The statistics of a group, at the scale that `norm.scaled_moments` chooses.
/// The methods give those of the values as they are.
struct Spread {
  /// Without `mean`, the variance is taken about 0.
  Spread(Expr mean, Expr variance, Expr factor, Expr count, double epsilon);

  Expr getMean() const { return fastDiv(mean, factor); }
  Expr getRstd() const { return rstd * factor; }
  /// Returns the variance times `weight`, which may fit where it does not.
  Expr getVariance(Expr weight = {}) const;

  /// Returns x - mean at this scale. Times `rstd`, that is the normalized x.
  Expr centre(Expr x) const;

  Expr mean, variance, factor, rstd, count;
};

/// The results of a `norm.scaled_squares` over `count` elements.
struct Squares {
  Expr sum, factor, count;
};

/// The `norm.generic` of one named op, under construction. Values are read into
/// the op's compute type, and rounded as they are written.
class Formula {
public:
  /// Starts a formula whose domain is the shape of the op's first operand.
  Formula(RewriterBase &rewriter, Operation *op);

  /// Likewise, with `channelAxis` split in two, as (group, channel in group).
  /// A tensor with one axis for both is reshaped as it is read or written. Any
  /// of `fullSize` and `parameters` may know the number of channels statically.
  Formula(RewriterBase &rewriter, Operation *op, int64_t groups,
          int64_t channelAxis, ArrayRef<Value> fullSize,
          ArrayRef<Value> parameters);

  Dims dimsExcept(ArrayRef<int64_t> dims) const {
    return getOtherDims(dims, generic.getExtents().size());
  }
  Dims allDims() const { return dimsExcept({}); }

  /// Reads `operand`, or returns null if it is absent.
  Expr read(Value operand, ArrayRef<int64_t> dims);

  /// Defines `result`, unless it is absent or unused.
  void write(Value result, Expr value, ArrayRef<int64_t> dims);

  Expr constant(double number) {
    return Expr::constant(generic.body(), type, number);
  }

  template <typename OpTy, typename... Args>
  Expr create(Args... args) {
    return {generic.body(), OpTy::create(generic.body(), args...)};
  }

  /// Sums along `dims`, of which there may be none.
  Expr sum(Expr x, ArrayRef<int64_t> dims) {
    return dims.empty() ? x : create<SumOp>(type, Value(x), dims);
  }

  /// Returns the number of elements that the statistics along `dims` cover. If
  /// the op has a communicator, that is on all ranks, and each of `statistics`
  /// that is not null is extended to them.
  ///
  /// The collective stays whichever results are used, with all its statistics.
  /// So ranks that use different results still understand each other.
  Expr allReduce(ArrayRef<Expr *> statistics, ArrayRef<int64_t> dims);

  /// These cover all ranks.
  Spread moments(Expr x, ArrayRef<int64_t> dims, double epsilon);
  Squares squares(Expr x, ArrayRef<int64_t> dims, double epsilon);

  /// Replaces the named op.
  GenericOp finish();

  /// Creates an op in front of the named one instead, with a result along
  /// `dims` for each of `values`.
  GenericOp finishInFront(ArrayRef<Expr> values, ArrayRef<int64_t> dims);

private:
  Formula(RewriterBase &rewriter, Operation *op, ArrayRef<OpFoldResult> extents,
          int64_t groupDim);

  /// Returns how the axes of `tensor` are cut into `dims`.
  AxisSplits getSplits(Value tensor, ArrayRef<int64_t> dims) const;

  RewriterBase &rewriter;
  Operation *op;
  GenericBuilder generic;
  Type type;
  /// The outer half of the split axis, if there is one.
  int64_t groupDim;
  SmallVector<std::pair<Value, AxisSplits>> results;
};

template <typename OpTy>
double getEpsilon(OpTy op) {
  return op.getEpsilonAttr().getValueAsDouble();
}

/// Returns (x - mean) / 2, for a mean that is given. The whole difference of
/// two finite numbers may overflow, and this takes one instruction too.
Expr centreByHalf(Expr x, Expr mean);

/// Normalizes with a scale that varies within a group. The mean is always
/// subtracted first, so that a constant group gives exactly the bias. `scale`
/// and `bias` may be null.
Expr normalizeElements(Expr centred, Expr rstd, Expr scale, Expr bias);

/// Normalizes with a scale per channel. Its product with `rstd` is then shared
/// by all the elements of the channel.
Expr normalizeChannels(Expr centred, Expr rstd, Expr scale, Expr bias);

/// The normalized value h = (x - mean) * rstd, for statistics that are given.
/// It is held as a fraction of that, whose rest goes into the sums and the
/// slope.
class Normalized {
public:
  /// `mean` is null for a norm that does not centre.
  Normalized(Expr x, Expr mean, Expr rstd);

  /// Returns the sum of w * h along `dims`, less the rest. `restore` adds that.
  Expr project(Formula &f, Expr w, ArrayRef<int64_t> dims) const {
    return f.sum(fusableMul(w, fraction), dims);
  }
  Expr restore(Expr value) const { return isHalved ? value * 2 : value; }

  /// Returns h * slope + addend.
  Expr timesPlus(Expr slope, Expr addend) const {
    return mulAdd(fraction, restore(slope), addend);
  }

private:
  bool isHalved;
  Expr fraction;
};

/// The two sums over a group of `count` elements that its gradient needs.
struct GradientSums {
  /// The sum of w. It is null for a norm that does not centre.
  Expr plain;
  /// The sum of w * h.
  Expr projected;
  Expr count;
};

/// Returns factor * (w - average(w) - h * average(w * h)), the gradient of an
/// element whose normalized value is `h`. With a scale that varies within the
/// group, w = dy * scale and `factor` = rstd. Otherwise w = dy and `factor` =
/// rstd * scale, and the two sums are dbias and dscale.
Expr getInputGradient(Expr w, const Normalized &h, Expr factor,
                      const GradientSums &sums);

/// Generalizes `norm.apply` or a gradient op.
GenericOp generalizeBackward(RewriterBase &rewriter, NamedOpInterface op);

GenericOp generalizeLRN(RewriterBase &rewriter, LRNOp op);
GenericOp generalizeLRN(RewriterBase &rewriter, LRNGradOp op);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_TRANSFORMS_FORMULA_H
