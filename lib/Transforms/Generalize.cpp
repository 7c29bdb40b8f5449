//===- Generalize.cpp - Named ops as norm.generic -------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The formulas of the forward ops. Past this pass, no code knows a named op.
//
//===----------------------------------------------------------------------===//

#include "Transforms/Generalize.h"
#include "NormDialect/Transforms/Passes.h"
#include "Transforms/Formula.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/PatternMatch.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::norm;

namespace mlir::norm {
#define GEN_PASS_DEF_NORMGENERALIZEPASS
#include "NormDialect/Transforms/Passes.h.inc"
} // namespace mlir::norm

static GenericOp generalizeOp(RewriterBase &rewriter, LayerNormOp op) {
  Formula f(rewriter, op);
  Dims kept = f.dimsExcept(op.getAxes());
  Expr x = f.read(op.getInput(), f.allDims());
  Spread row = f.moments(x, op.getAxes(), getEpsilon(op));
  Expr scale = f.read(op.getScale(), op.getAxes());
  Expr bias = f.read(op.getBias(), op.getAxes());
  f.write(op.getOutput(),
          normalizeElements(row.centre(x), row.rstd, scale, bias), f.allDims());
  f.write(op.getMean(), row.getMean(), kept);
  f.write(op.getRstd(), row.getRstd(), kept);
  f.write(op.getVariance(), row.getVariance(), kept);
  return f.finish();
}

static GenericOp generalizeOp(RewriterBase &rewriter, RMSNormOp op) {
  Formula f(rewriter, op);
  Expr x = f.read(op.getInput(), f.allDims());
  auto [sum, factor, count] = f.squares(x, op.getAxes(), getEpsilon(op));
  Spread row(/*mean=*/{}, fastDiv(sum, max(count, 1)), factor, count,
             getEpsilon(op));
  Expr rstd = row.getRstd();
  Expr scale = f.read(op.getScale(), op.getAxes());
  // Only a tiny epsilon lets rstd overflow. Otherwise x needs no factor.
  f.write(op.getOutput(),
          hidesUnderflow(x.getType(), getEpsilon(op))
              ? normalizeElements(x, rstd, scale, /*bias=*/{})
              : normalizeElements(row.centre(x), row.rstd, scale, /*bias=*/{}),
          f.allDims());
  f.write(op.getRstd(), rstd, f.dimsExcept(op.getAxes()));
  return f.finish();
}

static GenericOp generalizeOp(RewriterBase &rewriter, L2NormOp op) {
  Formula f(rewriter, op);
  Expr x = f.read(op.getInput(), f.allDims());
  double floor = op.getFloorAttr().getValueAsDouble();
  // A sum loses more to underflow than a mean does, so that takes a margin.
  double negligible = std::max(getEpsilon(op), floor * floor) * 0x1p-16;
  auto [sum, factor, count] = f.squares(x, op.getAxes(), negligible);
  Spread row(/*mean=*/{}, sum, factor, count, getEpsilon(op));
  if (floor > 0)
    row.rstd = min(row.rstd, fastDiv(f.constant(1 / floor), factor));
  Expr scale = f.read(op.getScale(), op.getAxes());
  f.write(op.getOutput(),
          normalizeElements(row.centre(x), row.rstd, scale, /*bias=*/{}),
          f.allDims());
  f.write(op.getRnorm(), row.getRstd(), f.dimsExcept(op.getAxes()));
  return f.finish();
}

static GenericOp generalizeOp(RewriterBase &rewriter, GroupNormOp op) {
  int64_t groupDim = op.getChannelAxis();
  Formula f(rewriter, op, op.getGroups(), groupDim, {op.getOutput()},
            {op.getScale(), op.getBias()});
  Dims kept = {0, groupDim}, channels = {groupDim, groupDim + 1};
  Expr x = f.read(op.getInput(), f.allDims());
  Spread group = f.moments(x, f.dimsExcept(kept), getEpsilon(op));
  Expr scale = f.read(op.getScale(), channels);
  Expr bias = f.read(op.getBias(), channels);
  f.write(op.getOutput(),
          normalizeChannels(group.centre(x), group.rstd, scale, bias),
          f.allDims());
  f.write(op.getMean(), group.getMean(), kept);
  f.write(op.getRstd(), group.getRstd(), kept);
  return f.finish();
}

template <typename OpTy>
static void updateRunningStatistics(Formula &f, OpTy op, const Spread &batch) {
  Expr count = batch.count;
  Dims kept = f.dimsExcept(op.getAxes());
  Expr momentum, retained;
  if (op.getDynamicMomentum()) {
    momentum = f.read(op.getDynamicMomentum(), {});
    retained = 1 - momentum;
  } else {
    double factor = op.getMomentumAttr().getValueAsDouble();
    momentum = f.constant(factor);
    retained = f.constant(1 - factor);
  }
  auto update = [&](Value result, Value running, Expr fresh) {
    Expr old = f.read(running, kept);
    Expr updated = mulAdd(retained, old, fresh);
    f.write(result, select(count > 0, updated, old), kept);
  };
  update(op.getNewMean(), op.getRunningMean(), momentum * batch.getMean());
  Expr weight =
      op.getUnbiased() ? momentum * (count / max(count - 1, 1)) : momentum;
  update(op.getNewVariance(), op.getRunningVariance(),
         batch.getVariance(weight));
}

template <typename OpTy>
static GenericOp generalizeBatchNorm(RewriterBase &rewriter, OpTy op) {
  Formula f(rewriter, op);
  Expr x = f.read(op.getInput(), f.allDims());
  Spread batch = f.moments(x, op.getAxes(), getEpsilon(op));
  Dims kept = f.dimsExcept(op.getAxes());
  Expr scale = f.read(op.getScale(), kept);
  Expr bias = f.read(op.getBias(), kept);
  f.write(op.getOutput(),
          normalizeChannels(batch.centre(x), batch.rstd, scale, bias),
          f.allDims());
  f.write(op.getMean(), batch.getMean(), kept);
  f.write(op.getRstd(), batch.getRstd(), kept);
  if (op.getVariance())
    f.write(op.getVariance(), batch.getVariance(), kept);
  if (op.getRunningMean())
    updateRunningStatistics(f, op, batch);
  return f.finish();
}

static GenericOp generalizeOp(RewriterBase &rewriter, BatchNormInferenceOp op) {
  Formula f(rewriter, op);
  Dims kept = f.dimsExcept(op.getAxes());
  Expr x = f.read(op.getInput(), f.allDims());
  Expr centred = centreByHalf(x, f.read(op.getMean(), kept));
  Expr rstd = rsqrt(f.read(op.getVariance(), kept) + getEpsilon(op));
  Expr scale = f.read(op.getScale(), kept);
  Expr bias = f.read(op.getBias(), kept);
  f.write(op.getOutput(), normalizeChannels(centred, rstd * 2, scale, bias),
          f.allDims());
  return f.finish();
}

GenericOp norm::generalize(RewriterBase &rewriter, NamedOpInterface op) {
  if (isOpTriviallyDead(op)) {
    rewriter.eraseOp(op);
    return {};
  }
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPoint(op);
  return TypeSwitch<Operation *, GenericOp>(op)
      .Case<LayerNormOp, RMSNormOp, L2NormOp, GroupNormOp,
            BatchNormInferenceOp>(
          [&](auto named) { return generalizeOp(rewriter, named); })
      .Case<LRNOp, LRNGradOp>(
          [&](auto named) { return generalizeLRN(rewriter, named); })
      .Case<BatchNormOp, SyncBatchNormOp>(
          [&](auto named) { return generalizeBatchNorm(rewriter, named); })
      .Default([&](Operation *) { return generalizeBackward(rewriter, op); });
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
