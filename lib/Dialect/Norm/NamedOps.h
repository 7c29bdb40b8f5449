//===- NamedOps.h - What the verifiers of the named ops share -------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A comment such as (3) refers to the constraint of that number in the op's
// description.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_DIALECT_NORM_NAMEDOPS_H
#define NORMDIALECT_LIB_DIALECT_NORM_NAMEDOPS_H

#include "Dialect/Norm/Domain.h"
#include "NormDialect/Dialect/NormOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::norm {

/// Checks one named op. It reports the first violation and skips the checks
/// after it, so each check may rely on those before.
class Checker {
public:
  Checker(Operation *op, Value input)
      : op(op), inputType(cast<RankedTensorType>(input.getType())) {}

  operator LogicalResult() const { return success(ok); }

  /// Reports the concatenation of `message` unless `condition` holds.
  template <typename... Parts>
  Checker &require(bool condition, const Parts &...message) {
    if (ok && !condition) {
      ok = false;
      InFlightDiagnostic diagnostic = op->emitOpError();
      (diagnostic << ... << message);
    }
    return *this;
  }

  Checker &axis(StringRef name, int64_t axis) {
    return require(axis >= 0 && axis < inputType.getRank(), "'", name,
                   "' names axis ", axis, ", but 'input' has rank ",
                   inputType.getRank());
  }

  Checker &increasingAxes(StringRef name, ArrayRef<int64_t> axes) {
    for (int64_t each : axes)
      axis(name, each);
    for (size_t index = 1; index < axes.size(); ++index) {
      int64_t left = axes[index - 1], right = axes[index];
      require(left != right, "'", name, "' repeats axis ", left);
      require(left < right, "'", name, "' must increase, but has ", right,
              " after ", left);
    }
    return *this;
  }

  Checker &axes(ArrayRef<int64_t> axes) {
    return require(!axes.empty(), "'axes' must not be empty")
        .increasingAxes("axes", axes);
  }

  Checker &channelAxis(int64_t channelAxis) {
    return axis("channel_axis", channelAxis)
        .require(channelAxis != 0,
                 "'channel_axis' must not be 0, which holds the samples");
  }

  Checker &finite(StringRef name, FloatAttr value) {
    return require(value.getValue().isFinite(), "'", name,
                   "' must be finite, but is ", value.getValueAsDouble());
  }

  Checker &epsilon(FloatAttr value) {
    return finite("epsilon", value)
        .require(value.getValueAsDouble() >= 0,
                 "'epsilon' must be at least 0, but is ",
                 value.getValueAsDouble());
  }

  Checker &floor(FloatAttr value) {
    return require(L2NormOp::isValidFloor(value.getValueAsDouble()),
                   "'floor' must be 0, or from 2^-126 to 2^126");
  }

  Checker &rank(StringRef name, Value value, int64_t expected) {
    int64_t actual = cast<RankedTensorType>(value.getType()).getRank();
    return require(actual == expected, "'", name, "' must have rank ", expected,
                   ", but has rank ", actual);
  }

  /// Checks that `axis` of `value` has the extent of the input's `inputAxis`,
  /// and of every other axis that was tied to it.
  Checker &extent(StringRef name, Value value, int64_t axis,
                  int64_t inputAxis) {
    if (!ok)
      return *this;
    Extent actual{name, axis,
                  cast<RankedTensorType>(value.getType()).getDimSize(axis)};
    Extent &known = getKnownExtent(inputAxis);
    if (ShapedType::isDynamic(known.size))
      known = actual;
    return require(
        ShapedType::isDynamic(actual.size) || actual.size == known.size, "'",
        name, "' has extent ", actual.size, " on axis ", axis, ", but '",
        known.name, "' has extent ", known.size, " on axis ", known.axis);
  }

  /// Checks that `value`, if present, has the input's extents along `axes`.
  Checker &spans(StringRef name, Value value, ArrayRef<int64_t> axes) {
    if (!value)
      return *this;
    rank(name, value, axes.size());
    for (auto [axis, inputAxis] : llvm::enumerate(axes))
      extent(name, value, axis, inputAxis);
    return *this;
  }

  Checker &spansAll(StringRef name, Value value) {
    return spans(name, value, getOtherDims({}, inputType.getRank()));
  }

  Checker &hasComputeType(StringRef name, Value value) {
    if (!value)
      return *this;
    Type expected = norm::detail::getComputeType(op);
    Type actual = getElementTypeOrSelf(value);
    return require(actual == expected, "'", name,
                   "' must have the compute type ", expected, ", but has ",
                   actual);
  }

  Checker &statistic(StringRef name, Value value, ArrayRef<int64_t> axes) {
    return spans(name, value, axes).hasComputeType(name, value);
  }

  /// Checks that `groups` divides every extent tied to `channelAxis` so far.
  Checker &groups(int64_t groups, int64_t channelAxis) {
    if (failed(
            require(groups > 0, "'groups' must be positive, but is ", groups)))
      return *this;
    const Extent &channels = getKnownExtent(channelAxis);
    return require(ShapedType::isDynamic(channels.size) ||
                       channels.size % groups == 0,
                   "'groups' is ", groups, ", which does not divide the ",
                   channels.size, " channels of '", channels.name, "'");
  }

  /// Checks that `value`, if present, is samples by groups.
  Checker &perGroup(StringRef name, Value value, int64_t groups) {
    if (!value || failed(rank(name, value, 2)))
      return *this;
    int64_t size = cast<RankedTensorType>(value.getType()).getDimSize(1);
    return extent(name, value, 0, 0)
        .require(ShapedType::isDynamic(size) || size == groups, "'", name,
                 "' has extent ", size, " on axis 1, but 'groups' is ", groups);
  }

private:
  struct Extent {
    StringRef name;
    int64_t axis;
    int64_t size;
  };

  Extent &getKnownExtent(int64_t axis) {
    return extents
        .try_emplace(axis, Extent{"input", axis, inputType.getDimSize(axis)})
        .first->second;
  }

  Operation *op;
  RankedTensorType inputType;
  /// For each axis of the input, the first static extent that was tied to it.
  llvm::SmallDenseMap<int64_t, Extent> extents;
  bool ok = true;
};

template <typename OpTy>
Dims getKeptAxes(OpTy op) {
  return getOtherDims(op.getAxes(), op.getInput().getType().getRank());
}

/// Verifies an op with the operands and results of `norm.batch_norm`.
template <typename OpTy>
LogicalResult verifyBatchNorm(OpTy op) {
  bool running = static_cast<bool>(op.getRunningMean());
  FloatAttr momentum = op.getMomentumAttr();
  double factor = momentum ? momentum.getValueAsDouble() : 0;
  unsigned expectedResults = running ? 5 : 3;
  Checker check(op, op.getInput());
  check // (6)
      .require(running == static_cast<bool>(op.getRunningVariance()),
               "'running' needs both a mean and a variance")
      .require(!momentum || !op.getDynamicMomentum(),
               "'momentum' is given both as a constant and as an operand")
      .require(running == (momentum || op.getDynamicMomentum()),
               "'running' and 'momentum' come together or not at all")
      .require(running || !op.getUnbiased(), "'unbiased' needs 'running'")
      .require(op->getNumResults() - expectedResults <= 1, "must have ",
               expectedResults, " or ", expectedResults + 1, " results ",
               running ? "with" : "without", " 'running', but has ",
               op->getNumResults());
  if (failed(check))
    return failure();

  Dims kept = getKeptAxes(op);
  return check
      .axes(op.getAxes())                  // (1)
      .epsilon(op.getEpsilonAttr())        // (2)
      .spans("scale", op.getScale(), kept) // (3)
      .spans("bias", op.getBias(), kept)
      .spans("running_mean", op.getRunningMean(), kept)
      .spans("running_variance", op.getRunningVariance(), kept)
      .spans("new_mean", op.getNewMean(), kept)
      .spans("new_variance", op.getNewVariance(), kept)
      .spansAll("output", op.getOutput())    // (4)
      .statistic("mean", op.getMean(), kept) // (5)
      .statistic("rstd", op.getRstd(), kept)
      .statistic("variance", op.getVariance(), kept)
      .require(factor >= 0 && factor <= 1, // (7)
               "'momentum' must lie in [0, 1], but is ", factor);
}

/// Starts to check a gradient op: the shapes of the two full-size gradients.
template <typename OpTy>
Checker checkGradients(OpTy op) {
  return Checker(op, op.getInput())
      .spansAll("grad_output", op.getGradOutput())
      .spansAll("grad_input", op.getGradInput());
}

/// Checks that the scale and the parameters' gradients span `axes`.
template <typename OpTy>
Checker &checkParameters(Checker &check, OpTy op, ArrayRef<int64_t> axes) {
  return check.spans("scale", op.getScale(), axes)
      .spans("grad_scale", op.getGradScale(), axes)
      .spans("grad_bias", op.getGradBias(), axes);
}

/// Starts to check an op with the attributes of `norm.lrn`.
template <typename OpTy>
Checker checkWindow(OpTy op) {
  ArrayRef<int64_t> window = op.getWindow();
  return Checker(op, op.getInput())
      .axis("axis", op.getAxis())                                      // (1)
      .require(window.size() == 2 && window[0] >= 0 && window[1] >= 0, // (2)
               "'window' must be two counts of at least 0, but is [", window,
               "]")
      .finite("alpha", op.getAlphaAttr()) // (3)
      .finite("beta", op.getBetaAttr())
      .finite("k", op.getKAttr());
}

/// Reifies an op whose first result has the shape of its first operand, and
/// whose other results have that operand's extents along `axes`.
LogicalResult reifyAlong(Operation *op, ArrayRef<int64_t> axes,
                         OpBuilder &builder,
                         ReifiedRankedShapedTypeDims &shapes);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_DIALECT_NORM_NAMEDOPS_H
