//===- Generalize.cpp - Named ops as norm.generic -------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// This file is the only place in the compiler that knows the formulas.
//
//===----------------------------------------------------------------------===//

#include "Transforms/Generalize.h"
#include "Dialect/Norm/GenericBuilder.h"
#include "NormDialect/Transforms/Passes.h"
#include "Support/Expr.h"
#include "Transforms/Reshapes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::norm;

namespace mlir::norm {
#define GEN_PASS_DEF_NORMGENERALIZEPASS
#include "NormDialect/Transforms/Passes.h.inc"
} // namespace mlir::norm

namespace {
/// The `norm.generic` of one named op, under construction. Values are read into
/// the op's compute type, and rounded as they are written.
class Formula {
public:
  Formula(RewriterBase &rewriter, NamedOpInterface op,
          ArrayRef<OpFoldResult> extents)
      : rewriter(rewriter), op(op),
        generic(NameLoc::get(op->getName().getIdentifier(), op.getLoc()),
                extents),
        type(op.getComputeType()) {}

  /// Starts a formula whose domain is the shape of the op's input.
  Formula(RewriterBase &rewriter, NamedOpInterface op)
      : Formula(
            rewriter, op,
            tensor::getMixedSizes(rewriter, op.getLoc(), op->getOperand(0))) {}

  Dims dimsExcept(ArrayRef<int64_t> dims) const {
    return getOtherDims(dims, generic.getExtents().size());
  }
  Dims allDims() const { return dimsExcept({}); }

  /// Reads `operand`, or returns null if it is absent.
  Expr read(Value operand, ArrayRef<int64_t> dims) {
    if (!operand)
      return {};
    return Expr(generic.body(), generic.read(operand, dims)).to(type);
  }

  /// Defines `result`, unless it is absent or unused.
  void write(Value result, Expr value, ArrayRef<int64_t> dims) {
    if (!result || result.use_empty())
      return;
    auto resultType = cast<RankedTensorType>(result.getType());
    Value rounded = value.to(resultType.getElementType());
    if (static_cast<int64_t>(dims.size()) == resultType.getRank())
      generic.write(rounded, dims, resultType);
    else
      generic.write(rounded, dims);
    results.push_back(result);
  }

  Expr constant(double number) {
    return Expr::constant(generic.body(), type, number);
  }

  Expr count(ArrayRef<int64_t> dims) { return create<CountOp>(type, dims); }

  template <typename OpTy, typename... Args>
  Expr create(Args... args) {
    return {generic.body(), OpTy::create(generic.body(), args...)};
  }

  std::pair<Expr, Expr> moments(Expr x, ArrayRef<int64_t> dims) {
    auto moments = MomentsOp::create(generic.body(), type, type, x, dims);
    return {x.wrap(moments.getMean()), x.wrap(moments.getVariance())};
  }

  /// Replaces the named op. `restore` gives a result its original rank.
  GenericOp finish(function_ref<Value(Value, Type)> restore = nullptr) {
    GenericOp replacement = generic.create(rewriter, op);
    for (auto [index, result] : llvm::enumerate(results)) {
      Value value = replacement.getResult(index);
      if (value.getType() != result.getType())
        value = restore(value, result.getType());
      rewriter.replaceAllUsesWith(result, value);
    }
    rewriter.eraseOp(op);
    return replacement;
  }

private:
  RewriterBase &rewriter;
  NamedOpInterface op;
  GenericBuilder generic;
  Type type;
  SmallVector<Value> results;
};
} // namespace

template <typename OpTy>
static Expr getRstd(OpTy op, Expr variance) {
  return rsqrt(variance + op.getEpsilon().convertToDouble());
}

/// Returns x * factor + bias, where `bias` may be null.
static Expr scaleAndShift(Expr x, Expr factor, Expr bias) {
  return bias ? mulAdd(x, factor, bias) : x * factor;
}

/// Normalizes with a scale that varies within a group. The mean is always
/// subtracted first, so that a constant group gives exactly the bias.
static Expr normalizeElements(Expr centred, Expr rstd, Expr scale, Expr bias) {
  return scale ? scaleAndShift(centred * rstd, scale, bias)
               : scaleAndShift(centred, rstd, bias);
}

/// Normalizes with a scale per channel. Its product with `rstd` is then shared
/// by all the elements of the channel.
static Expr normalizeChannels(Expr centred, Expr rstd, Expr scale, Expr bias) {
  return scaleAndShift(centred, scale ? rstd * scale : rstd, bias);
}

static GenericOp generalizeOp(RewriterBase &rewriter, LayerNormOp op) {
  Formula f(rewriter, op);
  Dims kept = f.dimsExcept(op.getAxes());
  Expr x = f.read(op.getInput(), f.allDims());
  auto [mean, variance] = f.moments(x, op.getAxes());
  Expr rstd = getRstd(op, variance);
  Expr scale = f.read(op.getScale(), op.getAxes());
  Expr bias = f.read(op.getBias(), op.getAxes());
  f.write(op.getOutput(), normalizeElements(x - mean, rstd, scale, bias),
          f.allDims());
  f.write(op.getMean(), mean, kept);
  f.write(op.getRstd(), rstd, kept);
  f.write(op.getVariance(), variance, kept);
  return f.finish();
}

static GenericOp generalizeOp(RewriterBase &rewriter, RMSNormOp op) {
  Formula f(rewriter, op);
  Expr x = f.read(op.getInput(), f.allDims());
  Expr squares =
      f.create<SumOp>(x.getType(), Value(fusableMul(x, x)), op.getAxes());
  Expr rstd = getRstd(op, fastDiv(squares, max(f.count(op.getAxes()), 1)));
  Expr scale = f.read(op.getScale(), op.getAxes());
  f.write(op.getOutput(), normalizeElements(x, rstd, scale, /*bias=*/{}),
          f.allDims());
  f.write(op.getRstd(), rstd, f.dimsExcept(op.getAxes()));
  return f.finish();
}

/// The domain has the channel axis split in two, as (group, channel in group).
static GenericOp generalizeOp(RewriterBase &rewriter, GroupNormOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  int64_t groupDim = op.getChannelAxis();
  Extents shape = tensor::getMixedSizes(builder, op.getLoc(), op.getInput());
  // Any of the tensors may be the one that has a static number of channels.
  for (auto [value, axis] :
       {std::pair<Value, int64_t>(op.getOutput(), groupDim),
        {op.getScale(), 0},
        {op.getBias(), 0}})
    if (value && !cast<ShapedType>(value.getType()).isDynamicDim(axis))
      shape[groupDim] = tensor::getMixedSize(builder, op.getLoc(), value, axis);
  Extents channels = {builder.getIndexAttr(op.getGroups()),
                      divideExtent(builder, shape[groupDim], op.getGroups())};

  AxisSplits splits = getTrivialSplits(shape);
  splits[groupDim] = channels;
  Formula f(rewriter, op, flatten(splits));
  Dims kept = {0, groupDim};
  auto readParameter = [&](Value parameter) {
    return f.read(parameter ? splitAxes(builder, parameter, {channels})
                            : Value(),
                  {groupDim, groupDim + 1});
  };

  Expr x = f.read(splitAxes(builder, op.getInput(), splits), f.allDims());
  auto [mean, variance] = f.moments(x, f.dimsExcept(kept));
  Expr rstd = getRstd(op, variance);
  Expr scale = readParameter(op.getScale());
  Expr bias = readParameter(op.getBias());
  f.write(op.getOutput(), normalizeChannels(x - mean, rstd, scale, bias),
          f.allDims());
  f.write(op.getMean(), mean, kept);
  f.write(op.getRstd(), rstd, kept);
  return f.finish([&](Value output, Type type) {
    return mergeAxes(builder, output, splits, type);
  });
}

static void updateRunningStatistics(Formula &f, BatchNormOp op, Expr mean,
                                    Expr variance) {
  Dims kept = f.dimsExcept(op.getAxes());
  Expr count = f.count(op.getAxes());
  Expr momentum, retained;
  if (op.getDynamicMomentum()) {
    momentum = f.read(op.getDynamicMomentum(), {});
    retained = 1 - momentum;
  } else {
    double factor = op.getMomentumAttr().getValueAsDouble();
    momentum = f.constant(factor);
    retained = f.constant(1 - factor);
  }
  auto update = [&](Value result, Value running, Expr batch) {
    Expr old = f.read(running, kept);
    Expr updated = mulAdd(momentum, batch, retained * old);
    f.write(result, select(count > 0, updated, old), kept);
  };
  if (op.getUnbiased())
    variance = variance * (count / max(count - 1, 1));
  update(op.getNewMean(), op.getRunningMean(), mean);
  update(op.getNewVariance(), op.getRunningVariance(), variance);
}

static GenericOp generalizeOp(RewriterBase &rewriter, BatchNormOp op) {
  Formula f(rewriter, op);
  Dims kept = f.dimsExcept(op.getAxes());
  Expr x = f.read(op.getInput(), f.allDims());
  auto [mean, variance] = f.moments(x, op.getAxes());
  Expr rstd = getRstd(op, variance);
  Expr scale = f.read(op.getScale(), kept);
  Expr bias = f.read(op.getBias(), kept);
  f.write(op.getOutput(), normalizeChannels(x - mean, rstd, scale, bias),
          f.allDims());
  f.write(op.getMean(), mean, kept);
  f.write(op.getRstd(), rstd, kept);
  if (op.getRunningMean())
    updateRunningStatistics(f, op, mean, variance);
  return f.finish();
}

static GenericOp generalizeOp(RewriterBase &rewriter, BatchNormInferenceOp op) {
  Formula f(rewriter, op);
  Dims kept = f.dimsExcept(op.getAxes());
  Expr x = f.read(op.getInput(), f.allDims());
  Expr mean = f.read(op.getMean(), kept);
  Expr rstd = getRstd(op, f.read(op.getVariance(), kept));
  Expr scale = f.read(op.getScale(), kept);
  Expr bias = f.read(op.getBias(), kept);
  f.write(op.getOutput(), normalizeChannels(x - mean, rstd, scale, bias),
          f.allDims());
  return f.finish();
}

/// Returns base^-beta. The usual exponents need no general power.
static Expr inversePower(Formula &f, Expr base, double beta) {
  if (beta == 1)
    return 1 / base;
  if (beta == 0.5)
    return rsqrt(base);
  if (beta == 0.75) {
    // base^-1/2 * base^-1/4, which is also right where base is 0 or infinite.
    Expr root = rsqrt(base);
    return root *
           f.create<math::SqrtOp>(Value(root), arith::FastMathFlags::afn);
  }
  return f.create<math::PowFOp>(Value(base), Value(f.constant(-beta)));
}

static GenericOp generalizeOp(RewriterBase &rewriter, LRNOp op) {
  Formula f(rewriter, op);
  Expr x = f.read(op.getInput(), f.allDims());
  Expr squares =
      f.create<WindowSumOp>(x.getType(), Value(x * x), Dims{op.getAxis()},
                            op.getWindow()[0], op.getWindow()[1]);
  Expr alpha = f.constant(op.getAlpha().convertToDouble());
  Expr base = mulAdd(alpha, squares, f.constant(op.getK().convertToDouble()));
  Expr factor = inversePower(f, base, op.getBeta().convertToDouble());
  f.write(op.getOutput(), x * factor, f.allDims());
  f.write(op.getBase(), base, f.allDims());
  return f.finish();
}

GenericOp norm::generalize(RewriterBase &rewriter, NamedOpInterface op) {
  if (op->use_empty()) {
    rewriter.eraseOp(op);
    return {};
  }
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPoint(op);
  return TypeSwitch<Operation *, GenericOp>(op)
      .Case<LayerNormOp, RMSNormOp, GroupNormOp, BatchNormOp,
            BatchNormInferenceOp, LRNOp>(
          [&](auto named) { return generalizeOp(rewriter, named); });
}

void norm::generalizeAll(RewriterBase &rewriter, Operation *root) {
  SmallVector<NamedOpInterface> named;
  root->walk([&](NamedOpInterface op) { named.push_back(op); });
  // Users come first, so that an op which only feeds unused ones is dropped.
  for (NamedOpInterface op : llvm::reverse(named))
    generalize(rewriter, op);
}

namespace {
struct GeneralizePass : norm::impl::NormGeneralizePassBase<GeneralizePass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    generalizeAll(rewriter, getOperation());
  }
};
} // namespace
