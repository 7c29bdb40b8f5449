//===- GeneralizeGrads.cpp - Backward ops as norm.generic -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// With h = (x - mean) * rstd, each gradient is one op that sums along the
// group for dx, and across the groups for the parameters. No sum depends on
// another, so one pass over x and dy gives them all.
//
//===----------------------------------------------------------------------===//

#include "Transforms/Formula.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::norm;

/// `mean` is absent for a norm that does not centre.
static Normalized readNormalized(Formula &f, Value input, Value mean, Expr rstd,
                                 ArrayRef<int64_t> kept) {
  Expr x = f.read(input, f.allDims());
  return {x, f.read(mean, kept), rstd};
}

/// Returns the sums of a group on all ranks, given this rank's along `dims`.
static GradientSums getSums(Formula &f, const Normalized &h, Expr plain,
                            Expr projected, ArrayRef<int64_t> dims) {
  Expr count = f.allReduce({&plain, &projected}, dims);
  return {plain, h.restore(projected), count};
}

//===----------------------------------------------------------------------===//
// norm.apply
//===----------------------------------------------------------------------===//

/// `normalize` must be that of the forward op. An activation's derivative then
/// sees the very value that the activation saw.
static GenericOp applyStatistics(Formula &f, ApplyOp op, ArrayRef<int64_t> kept,
                                 ArrayRef<int64_t> parameterDims,
                                 Expr (*normalize)(Expr, Expr, Expr, Expr)) {
  Expr centred = f.read(op.getInput(), f.allDims());
  Expr mean = f.read(op.getMean(), kept);
  Expr rstd = f.read(op.getRstd(), kept);
  if (mean) {
    centred = centreByHalf(centred, mean);
    rstd = rstd * 2;
  }
  Expr scale = f.read(op.getScale(), parameterDims);
  Expr bias = f.read(op.getBias(), parameterDims);
  f.write(op.getOutput(), normalize(centred, rstd, scale, bias), f.allDims());
  return f.finish();
}

static GenericOp generalizeOp(RewriterBase &rewriter, ApplyOp op) {
  if (IntegerAttr groups = op.getGroupsAttr()) {
    int64_t groupDim = op.getChannelAxisAttr().getInt();
    Formula f(rewriter, op, groups.getInt(), groupDim, {op.getOutput()},
              {op.getScale(), op.getBias()});
    return applyStatistics(f, op, {0, groupDim}, {groupDim, groupDim + 1},
                           normalizeChannels);
  }
  Formula f(rewriter, op);
  Dims kept = f.dimsExcept(op.getAxesAttr());
  ArrayRef<int64_t> parameterDims = op.getParameterAxes().value_or(kept);
  return applyStatistics(f, op, kept, parameterDims,
                         parameterDims == ArrayRef(kept) ? normalizeChannels
                                                         : normalizeElements);
}

//===----------------------------------------------------------------------===//
// Norms whose scale varies within a group
//===----------------------------------------------------------------------===//

/// `mean` and `gradBias` are absent for a norm that does not centre.
template <typename OpTy>
static GenericOp differentiate(Formula &f, OpTy op, Value mean, Value gradBias,
                               ArrayRef<int64_t> kept,
                               ArrayRef<int64_t> parameterDims) {
  Dims within = f.dimsExcept(kept), across = f.dimsExcept(parameterDims);
  Expr dy = f.read(op.getGradOutput(), f.allDims());
  Expr rstd = f.read(op.getRstd(), kept);
  Normalized h = readNormalized(f, op.getInput(), mean, rstd, kept);
  Expr w = op.getScale() ? dy * f.read(op.getScale(), parameterDims) : dy;
  Expr plain = mean ? f.sum(w, within) : Expr();
  GradientSums sums = getSums(f, h, plain, h.project(f, w, within), within);
  f.write(op.getGradInput(), getInputGradient(w, h, rstd, sums), f.allDims());
  f.write(op.getGradScale(), h.restore(h.project(f, dy, across)),
          parameterDims);
  f.write(gradBias, f.sum(dy, across), parameterDims);
  return f.finish();
}

static GenericOp generalizeOp(RewriterBase &rewriter, LayerNormGradOp op) {
  Formula f(rewriter, op);
  return differentiate(f, op, op.getMean(), op.getGradBias(),
                       f.dimsExcept(op.getAxes()), op.getAxes());
}

static GenericOp generalizeOp(RewriterBase &rewriter, RMSNormGradOp op) {
  Formula f(rewriter, op);
  return differentiate(f, op, /*mean=*/{}, /*gradBias=*/{},
                       f.dimsExcept(op.getAxes()), op.getAxes());
}

static GenericOp generalizeOp(RewriterBase &rewriter, L2NormGradOp op) {
  Formula f(rewriter, op);
  Dims kept = f.dimsExcept(op.getAxes());
  Expr dy = f.read(op.getGradOutput(), f.allDims());
  Expr rnorm = f.read(op.getRnorm(), kept);
  Normalized h = readNormalized(f, op.getInput(), /*mean=*/{}, rnorm, kept);
  Expr w = op.getScale() ? dy * f.read(op.getScale(), op.getAxes()) : dy;
  Expr projected = h.project(f, w, op.getAxes());
  Expr slope =
      0 - getSums(f, h, /*plain=*/{}, projected, op.getAxes()).projected;
  if (double floor = op.getFloorAttr().getValueAsDouble(); floor > 0) {
    Type saved = getElementTypeOrSelf(op.getRnorm());
    Expr isFloored =
        rnorm >= FloatAttr::get(saved, 1 / floor).getValueAsDouble();
    slope = select(isFloored, slope.like(0), slope);
  }
  f.write(op.getGradInput(), h.timesPlus(slope, w) * rnorm, f.allDims());
  f.write(op.getGradScale(), h.project(f, dy, kept), op.getAxes());
  return f.finish();
}

static GenericOp generalizeOp(RewriterBase &rewriter, GroupNormGradOp op) {
  int64_t groupDim = op.getChannelAxis();
  Formula f(rewriter, op, op.getGroups(), groupDim,
            {op.getInput(), op.getGradInput()},
            {op.getScale(), op.getGradScale(), op.getGradBias()});
  return differentiate(f, op, op.getMean(), op.getGradBias(), {0, groupDim},
                       {groupDim, groupDim + 1});
}

//===----------------------------------------------------------------------===//
// Batch normalization
//===----------------------------------------------------------------------===//

/// Returns `mean` and `rstd`, from an op of their own unless they were saved.
static std::pair<Value, Value> getStatistics(RewriterBase &rewriter,
                                             BatchNormGradOp op) {
  // The gradient of the bias alone needs none.
  if (op.getMean() ||
      (op.getGradInput().use_empty() && op.getGradScale().use_empty()))
    return {op.getMean(), op.getRstd()};
  Formula f(rewriter, op);
  Spread batch = f.moments(f.read(op.getInput(), f.allDims()), op.getAxes(),
                           getEpsilon(op));
  GenericOp statistics = f.finishInFront({batch.getMean(), batch.getRstd()},
                                         f.dimsExcept(op.getAxes()));
  return {statistics.getResult(0), statistics.getResult(1)};
}

template <typename OpTy>
static GenericOp differentiateBatch(RewriterBase &rewriter, OpTy op,
                                    Value savedMean, Value savedRstd) {
  Formula f(rewriter, op);
  Dims kept = f.dimsExcept(op.getAxes());
  Expr dy = f.read(op.getGradOutput(), f.allDims());
  Expr gradBias = f.sum(dy, op.getAxes());
  if (Expr rstd = f.read(savedRstd, kept)) {
    Normalized h = readNormalized(f, op.getInput(), savedMean, rstd, kept);
    Expr projected = h.project(f, dy, op.getAxes());
    GradientSums sums = getSums(f, h, gradBias, projected, op.getAxes());
    Expr factor = op.getScale() ? rstd * f.read(op.getScale(), kept) : rstd;
    f.write(op.getGradInput(), getInputGradient(dy, h, factor, sums),
            f.allDims());
    f.write(op.getGradScale(), h.restore(projected), kept);
  }
  f.write(op.getGradBias(), gradBias, kept);
  return f.finish();
}

static GenericOp generalizeOp(RewriterBase &rewriter, BatchNormGradOp op) {
  auto [mean, rstd] = getStatistics(rewriter, op);
  return differentiateBatch(rewriter, op, mean, rstd);
}

static GenericOp generalizeOp(RewriterBase &rewriter, SyncBatchNormGradOp op) {
  return differentiateBatch(rewriter, op, op.getMean(), op.getRstd());
}

static GenericOp generalizeOp(RewriterBase &rewriter,
                              BatchNormInferenceGradOp op) {
  Formula f(rewriter, op);
  Dims kept = f.dimsExcept(op.getAxes());
  Expr dy = f.read(op.getGradOutput(), f.allDims());
  Expr rstd = rsqrt(f.read(op.getVariance(), kept) + getEpsilon(op));
  Normalized h = readNormalized(f, op.getInput(), op.getMean(), rstd, kept);
  Expr factor = op.getScale() ? rstd * f.read(op.getScale(), kept) : rstd;
  f.write(op.getGradInput(), dy * factor, f.allDims());
  f.write(op.getGradScale(), h.restore(h.project(f, dy, op.getAxes())), kept);
  f.write(op.getGradBias(), f.sum(dy, op.getAxes()), kept);
  return f.finish();
}

GenericOp norm::generalizeBackward(RewriterBase &rewriter,
                                   NamedOpInterface op) {
  return TypeSwitch<Operation *, GenericOp>(op)
      .Case<ApplyOp, LayerNormGradOp, RMSNormGradOp, L2NormGradOp,
            GroupNormGradOp, BatchNormGradOp, SyncBatchNormGradOp,
            BatchNormInferenceGradOp>(
          [&](auto named) { return generalizeOp(rewriter, named); });
}
