//===- Erf.cpp - The error function of a GELU -----------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// erfc(a) is 2^(a P(a)) for a >= 0. That gives erf a small absolute error, but
// no small relative one near 0, so it serves only where 1 is added.
//
// The accuracy rule allows erf 5 ulps. It also allows a rounding to p bits
// 2^-p of the value, which covers a further relative error of 2^-2p before it.
// 1 + erf stays within the sum of those, and products do not add to it.
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Erf.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::norm;

/// The coefficients of P, from the highest down. They are minimax fits, and the
/// first is negative, so that erfc goes to 0 with no clamp.
static constexpr double kForBF16[] = {-0.00272654306, 0.0286396869,
                                      -0.147277864, -0.919285044, -1.62775756};
static constexpr double kForF16[] = {
    -5.26667198e-05, 0.000503394809, -0.00166880962, -0.000497252438,
    0.0280275045,    -0.148387413,   -0.918434053,   -1.62790754};

static Operation *getOnlyUser(Operation *op) {
  return op && op->hasOneUse() ? *op->user_begin() : nullptr;
}

Type norm::findGeluType(Operation *op) {
  if (!isa<math::ErfOp>(op) || !op->getResult(0).getType().isF32())
    return {};
  auto sum = dyn_cast_if_present<arith::AddFOp>(getOnlyUser(op));
  if (!sum || !(matchPattern(sum.getLhs(), m_OneFloat()) ||
                matchPattern(sum.getRhs(), m_OneFloat())))
    return {};
  Operation *user = getOnlyUser(sum);
  while (isa_and_present<arith::MulFOp>(user))
    user = getOnlyUser(user);
  auto round = dyn_cast_if_present<arith::TruncFOp>(user);
  return round && !round.getRoundingmode() &&
                 isa<Float16Type, BFloat16Type>(round.getType())
             ? round.getType()
             : Type();
}

Expr norm::approximateErf(Expr x, Type type) {
  ImplicitLocOpBuilder &builder = x.getBuilder();
  ArrayRef<double> coefficients =
      type.isF16() ? ArrayRef<double>(kForF16) : kForBF16;
  Expr magnitude = x.wrap(math::AbsFOp::create(builder, x));
  Expr polynomial = x.like(coefficients.front());
  for (double coefficient : coefficients.drop_front())
    polynomial = mulAdd(polynomial, magnitude, x.like(coefficient));
  Expr complement = x.wrap(math::Exp2Op::create(builder, polynomial * magnitude,
                                                arith::FastMathFlags::afn));
  return x.wrap(math::CopySignOp::create(builder, 1.0 - complement, x));
}
