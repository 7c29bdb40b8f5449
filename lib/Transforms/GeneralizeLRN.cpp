//===- GeneralizeLRN.cpp - LRN and its gradient as norm.generic -----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Formula.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::norm;

/// Returns the base of an op with the attributes of `norm.lrn`.
template <typename OpTy>
static Expr getBase(Formula &f, OpTy op, Expr x) {
  Expr squares =
      f.windowSum(x * x, op.getAxis(), op.getWindow()[0], op.getWindow()[1]);
  Expr alpha = f.constant(op.getAlpha().convertToDouble());
  return mulAdd(alpha, squares, f.constant(op.getK().convertToDouble()));
}

namespace {
struct InversePower {
  /// base^-beta.
  Expr power;
  /// 1 / base, from what the power computes anyway where that serves.
  Expr reciprocal;
};
} // namespace

/// The usual exponents need no general power.
static InversePower inversePower(Formula &f, Expr base, double beta) {
  if (beta == 1) {
    Expr reciprocal = 1 / base;
    return {reciprocal, reciprocal};
  }
  if (beta != 0.5 && beta != 0.75)
    return {f.create<math::PowFOp>(Value(base), Value(f.constant(-beta))),
            fastDiv(f.constant(1), base)};

  Expr root = rsqrt(base);
  if (beta == 0.5)
    return {root, root * root};
  // base^-1/2 * base^-1/4, which is also right where base is 0 or infinite.
  return {root * f.create<math::SqrtOp>(Value(root), arith::FastMathFlags::afn),
          root * root};
}

GenericOp norm::generalizeLRN(RewriterBase &rewriter, LRNOp op) {
  Formula f(rewriter, op);
  Expr x = f.read(op.getInput(), f.allDims());
  Expr base = getBase(f, op, x);
  Expr factor = inversePower(f, base, op.getBeta().convertToDouble()).power;
  f.write(op.getOutput(), x * factor, f.allDims());
  f.write(op.getBase(), base, f.allDims());
  return f.finish();
}

GenericOp norm::generalizeLRN(RewriterBase &rewriter, LRNGradOp op) {
  Formula f(rewriter, op);
  double alpha = op.getAlpha().convertToDouble();
  double beta = op.getBeta().convertToDouble();
  Expr dy = f.read(op.getGradOutput(), f.allDims());
  Expr x = f.read(op.getInput(), f.allDims());
  auto [power, reciprocal] = inversePower(f, getBase(f, op, x), beta);
  Expr direct = dy * power;
  // An element lies in the windows of those that lie in its mirrored window.
  Expr indirect = f.windowSum(direct * (x * reciprocal), op.getAxis(),
                              op.getWindow()[1], op.getWindow()[0]);
  f.write(op.getGradInput(), mulAdd(x * (-2 * alpha * beta), indirect, direct),
          f.allDims());
  return f.finish();
}
