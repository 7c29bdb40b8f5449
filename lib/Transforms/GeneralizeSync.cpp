//===- GeneralizeSync.cpp - The formulas of the ops that span ranks -------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The collective is there whichever results are used, and always has the same
// statistics. So ranks that use different results still understand each other.
//
//===----------------------------------------------------------------------===//

#include "Transforms/Formula.h"

using namespace mlir;
using namespace mlir::norm;

namespace {
/// Two statistics, and the number of elements that they cover.
struct Merged {
  Expr count, first, second;
};
} // namespace

template <typename OpTy>
static Merged allReduce(Formula &f, OpTy op, Expr first, Expr second) {
  Type type = first.getType();
  auto reduce =
      AllReduceOp::create(first.getBuilder(), type, TypeRange{type, type},
                          ValueRange{first, second}, f.readComm(op.getComm()),
                          f.dimsExcept(op.getAxes()));
  return {first.wrap(reduce.getCount()), first.wrap(reduce.getMerged()[0]),
          first.wrap(reduce.getMerged()[1])};
}

GenericOp norm::generalizeSync(RewriterBase &rewriter, SyncBatchNormOp op) {
  Formula f(rewriter, op);
  Expr x = f.read(op.getInput(), f.allDims());
  auto [ownMean, ownVariance] = f.moments(x, op.getAxes());
  auto [count, mean, variance] = allReduce(f, op, ownMean, ownVariance);
  return finishBatchNorm(f, op, x, mean, variance, count);
}

GenericOp norm::generalizeSync(RewriterBase &rewriter, SyncBatchNormGradOp op) {
  Formula f(rewriter, op);
  Dims kept = f.dimsExcept(op.getAxes());
  Expr dy = f.read(op.getGradOutput(), f.allDims());
  Expr x = f.read(op.getInput(), f.allDims());
  Expr rstd = f.read(op.getRstd(), kept);
  Expr h = (x - f.read(op.getMean(), kept)) * rstd;
  Expr gradBias = f.sum(dy, op.getAxes());
  Expr gradScale = f.sum(fusableMul(dy, h), op.getAxes());
  auto [count, plain, projected] = allReduce(f, op, gradBias, gradScale);
  Expr factor = op.getScale() ? rstd * f.read(op.getScale(), kept) : rstd;
  f.write(op.getGradInput(),
          getInputGradient(dy, h, factor, {plain, projected, count}),
          f.allDims());
  f.write(op.getGradScale(), gradScale, kept);
  f.write(op.getGradBias(), gradBias, kept);
  return f.finish();
}
