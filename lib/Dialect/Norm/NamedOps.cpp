//===- NamedOps.cpp - Verifiers and shapes of the named ops ---------------===//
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

#include "Dialect/Norm/Domain.h"
#include "NormDialect/Dialect/NormOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::norm;

FloatType norm::detail::getComputeType(Operation *op) {
  Builder builder(op->getContext());
  bool hasDouble = llvm::any_of(op->getOperandTypes(), [](Type type) {
    return getElementTypeOrSelf(type).isF64();
  });
  return hasDouble ? builder.getF64Type() : builder.getF32Type();
}

//===----------------------------------------------------------------------===//
// Verification
//===----------------------------------------------------------------------===//

namespace {
/// Checks one named op. It reports the first violation and skips the checks
/// after it, so each check may rely on those before.
class Checker {
public:
  explicit Checker(Operation *op)
      : op(op), inputType(cast<RankedTensorType>(op->getOperand(0).getType())) {
  }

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

  Checker &axes(ArrayRef<int64_t> axes) {
    require(!axes.empty(), "'axes' must not be empty");
    for (int64_t each : axes)
      axis("axes", each);
    for (size_t index = 1; index < axes.size(); ++index) {
      int64_t left = axes[index - 1], right = axes[index];
      require(left != right, "'axes' repeats axis ", left);
      require(left < right, "'axes' must increase, but has ", right, " after ",
              left);
    }
    return *this;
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
    Extent &known =
        extents
            .try_emplace(inputAxis, Extent{"input", inputAxis,
                                           inputType.getDimSize(inputAxis)})
            .first->second;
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

private:
  struct Extent {
    StringRef name;
    int64_t axis;
    int64_t size;
  };

  Operation *op;
  RankedTensorType inputType;
  /// For each axis of the input, the first static extent that was tied to it.
  llvm::SmallDenseMap<int64_t, Extent> extents;
  bool ok = true;
};
} // namespace

template <typename OpTy>
static Dims getKeptAxes(OpTy op) {
  return getOtherDims(op.getAxes(), op.getInput().getType().getRank());
}

LogicalResult LayerNormOp::verify() {
  Dims kept = getKeptAxes(*this);
  return Checker(*this)
      .axes(getAxes())                       // (1)
      .epsilon(getEpsilonAttr())             // (2)
      .spans("scale", getScale(), getAxes()) // (3)
      .spans("bias", getBias(), getAxes())
      .spansAll("output", getOutput())    // (4)
      .statistic("mean", getMean(), kept) // (5)
      .statistic("rstd", getRstd(), kept)
      .statistic("variance", getVariance(), kept);
}

LogicalResult RMSNormOp::verify() {
  return Checker(*this)
      .axes(getAxes())                                   // (1)
      .epsilon(getEpsilonAttr())                         // (2)
      .spans("scale", getScale(), getAxes())             // (3)
      .spansAll("output", getOutput())                   // (4)
      .statistic("rstd", getRstd(), getKeptAxes(*this)); // (5)
}

LogicalResult GroupNormOp::verify() {
  int64_t channelAxis = getChannelAxis(), groups = getGroups();
  Checker check(*this);
  check
      .axis("channel_axis", channelAxis) // (1)
      .require(channelAxis != 0,
               "'channel_axis' must not be 0, which holds the samples")
      .epsilon(getEpsilonAttr())               // (2)
      .spans("scale", getScale(), channelAxis) // (3)
      .spans("bias", getBias(), channelAxis)
      .spansAll("output", getOutput())                                    // (4)
      .require(groups > 0, "'groups' must be positive, but is ", groups); // (6)
  if (failed(check))
    return failure();

  auto checkDivides = [&](StringRef name, Value value, int64_t axis) {
    int64_t channels =
        value ? cast<ShapedType>(value.getType()).getDimSize(axis) : 0;
    check.require(ShapedType::isDynamic(channels) || channels % groups == 0,
                  "'groups' is ", groups, ", which does not divide the ",
                  channels, " channels of '", name, "'");
  };
  checkDivides("input", getInput(), channelAxis);
  checkDivides("output", getOutput(), channelAxis);
  checkDivides("scale", getScale(), 0);
  checkDivides("bias", getBias(), 0);

  auto checkStatistic = [&](StringRef name, // (5)
                            TypedValue<RankedTensorType> value) {
    if (failed(check.rank(name, value, 2)))
      return;
    int64_t extent = value.getType().getDimSize(1);
    check.extent(name, value, 0, 0)
        .require(ShapedType::isDynamic(extent) || extent == groups, "'", name,
                 "' has extent ", extent, " on axis 1, but 'groups' is ",
                 groups)
        .hasComputeType(name, value);
  };
  checkStatistic("mean", getMean());
  checkStatistic("rstd", getRstd());
  return check;
}

LogicalResult BatchNormOp::verify() {
  bool running = static_cast<bool>(getRunningMean());
  FloatAttr momentum = getMomentumAttr();
  double factor = momentum ? momentum.getValueAsDouble() : 0;
  unsigned expectedResults = running ? 5 : 3;
  Checker check(*this);
  check // (6)
      .require(running == static_cast<bool>(getRunningVariance()),
               "'running' needs both a mean and a variance")
      .require(!momentum || !getDynamicMomentum(),
               "'momentum' is given both as a constant and as an operand")
      .require(running == (momentum || getDynamicMomentum()),
               "'running' and 'momentum' come together or not at all")
      .require(running || !getUnbiased(), "'unbiased' needs 'running'")
      .require(getNumResults() == expectedResults, "must have ",
               expectedResults, " results ", running ? "with" : "without",
               " 'running', but has ", getNumResults());
  if (failed(check))
    return failure();

  Dims kept = getKeptAxes(*this);
  return check
      .axes(getAxes())                  // (1)
      .epsilon(getEpsilonAttr())        // (2)
      .spans("scale", getScale(), kept) // (3)
      .spans("bias", getBias(), kept)
      .spans("running_mean", getRunningMean(), kept)
      .spans("running_variance", getRunningVariance(), kept)
      .spans("new_mean", getNewMean(), kept)
      .spans("new_variance", getNewVariance(), kept)
      .spansAll("output", getOutput())    // (4)
      .statistic("mean", getMean(), kept) // (5)
      .statistic("rstd", getRstd(), kept)
      .require(factor >= 0 && factor <= 1, // (7)
               "'momentum' must lie in [0, 1], but is ", factor);
}

LogicalResult BatchNormInferenceOp::verify() {
  Dims kept = getKeptAxes(*this);
  return Checker(*this)
      .axes(getAxes())                // (1)
      .epsilon(getEpsilonAttr())      // (2)
      .spans("mean", getMean(), kept) // (3)
      .spans("variance", getVariance(), kept)
      .spans("scale", getScale(), kept)
      .spans("bias", getBias(), kept)
      .spansAll("output", getOutput()); // (4)
}

LogicalResult LRNOp::verify() {
  ArrayRef<int64_t> window = getWindow();
  return Checker(*this)
      .axis("axis", getAxis())                                         // (1)
      .require(window.size() == 2 && window[0] >= 0 && window[1] >= 0, // (2)
               "'window' must be two counts of at least 0, but is [", window,
               "]")
      .finite("alpha", getAlphaAttr()) // (3)
      .finite("beta", getBetaAttr())
      .finite("k", getKAttr())
      .spansAll("output", getOutput()) // (4)
      .spansAll("base", getBase())     // (5)
      .hasComputeType("base", getBase());
}

//===----------------------------------------------------------------------===//
// Result shapes
//===----------------------------------------------------------------------===//

/// Reifies an op whose first result has the shape of its input, and whose other
/// results have the extents that `getOtherShape` derives from it.
static LogicalResult
reifyFromInput(Operation *op, OpBuilder &builder,
               ReifiedRankedShapedTypeDims &shapes,
               function_ref<Extents(const Extents &input)> getOtherShape) {
  Extents input =
      tensor::getMixedSizes(builder, op->getLoc(), op->getOperand(0));
  for (OpResult result : op->getResults())
    shapes.push_back(conformExtents(
        builder, op->getLoc(),
        result.getResultNumber() == 0 ? input : getOtherShape(input),
        cast<ShapedType>(result.getType())));
  return success();
}

/// Reifies an op whose statistics span the axes that it keeps.
template <typename OpTy>
static LogicalResult reifyReduction(OpTy op, OpBuilder &builder,
                                    ReifiedRankedShapedTypeDims &shapes) {
  return reifyFromInput(op, builder, shapes, [&](const Extents &input) {
    return llvm::map_to_vector(getKeptAxes(op),
                               [&](int64_t axis) { return input[axis]; });
  });
}

LogicalResult
LayerNormOp::reifyResultShapes(OpBuilder &builder,
                               ReifiedRankedShapedTypeDims &shapes) {
  return reifyReduction(*this, builder, shapes);
}

LogicalResult
RMSNormOp::reifyResultShapes(OpBuilder &builder,
                             ReifiedRankedShapedTypeDims &shapes) {
  return reifyReduction(*this, builder, shapes);
}

LogicalResult
BatchNormOp::reifyResultShapes(OpBuilder &builder,
                               ReifiedRankedShapedTypeDims &shapes) {
  return reifyReduction(*this, builder, shapes);
}

LogicalResult
BatchNormInferenceOp::reifyResultShapes(OpBuilder &builder,
                                        ReifiedRankedShapedTypeDims &shapes) {
  return reifyReduction(*this, builder, shapes);
}

LogicalResult
GroupNormOp::reifyResultShapes(OpBuilder &builder,
                               ReifiedRankedShapedTypeDims &shapes) {
  return reifyFromInput(*this, builder, shapes, [&](const Extents &input) {
    return Extents{input.front(), builder.getIndexAttr(getGroups())};
  });
}

LogicalResult LRNOp::reifyResultShapes(OpBuilder &builder,
                                       ReifiedRankedShapedTypeDims &shapes) {
  return reifyFromInput(*this, builder, shapes,
                        [](const Extents &input) { return input; });
}
