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

#include "Support/ControlFlow.h"
#include "Transforms/Formula.h"

using namespace mlir;
using namespace mlir::norm;

/// Returns the number of elements on all ranks, and then each of `statistics`
/// over those.
template <typename OpTy>
static Exprs allReduce(Formula &f, OpTy op, ArrayRef<Expr> statistics) {
  Expr first = statistics.front();
  SmallVector<Value> own = llvm::to_vector_of<Value>(statistics);
  auto reduce = AllReduceOp::create(
      first.getBuilder(), first.getType(), ValueRange(own).getTypes(), own,
      f.readComm(op.getComm()), f.dimsExcept(op.getAxes()));
  return llvm::map_to_vector(reduce.getResults(),
                             [&](Value result) { return first.wrap(result); });
}

GenericOp norm::generalizeSync(RewriterBase &rewriter, SyncBatchNormOp op) {
  Formula f(rewriter, op);
  Expr x = f.read(op.getInput(), f.allDims());
  Spread own = f.moments(x, op.getAxes(), getEpsilon(op));
  Exprs all = allReduce(f, op, {own.mean, own.variance, own.factor});
  Spread batch(all[1], all[2], all[3], getEpsilon(op));
  return finishBatchNorm(f, op, x, batch, /*count=*/all[0]);
}

GenericOp norm::generalizeSync(RewriterBase &rewriter, SyncBatchNormGradOp op) {
  Formula f(rewriter, op);
  Dims kept = f.dimsExcept(op.getAxes());
  Expr dy = f.read(op.getGradOutput(), f.allDims());
  Expr x = f.read(op.getInput(), f.allDims());
  Expr rstd = f.read(op.getRstd(), kept);
  Normalized h(x, f.read(op.getMean(), kept), rstd);
  Expr gradBias = f.sum(dy, op.getAxes());
  Expr projected = h.project(f, dy, op.getAxes());
  Exprs all = allReduce(f, op, {gradBias, projected});
  GradientSums sums = {all[1], h.restore(all[2]), /*count=*/all[0]};
  Expr factor = op.getScale() ? rstd * f.read(op.getScale(), kept) : rstd;
  f.write(op.getGradInput(), getInputGradient(dy, h, factor, sums),
          f.allDims());
  f.write(op.getGradScale(), h.restore(projected), kept);
  f.write(op.getGradBias(), gradBias, kept);
  return f.finish();
}
