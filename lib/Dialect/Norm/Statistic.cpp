//===- Statistic.cpp - One view of the ops that reduce a group ------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Norm/Statistic.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>

using namespace mlir;
using namespace mlir::norm;

static int getMaxExponent(Type type) {
  return APFloat::semanticsMaxExponent(
      cast<FloatType>(type).getFloatSemantics());
}

bool norm::hidesUnderflow(Type type, double epsilon) {
  // A lost square is below 2^-126 in f32, and so within a roundoff of 2^-100.
  return epsilon >= std::ldexp(1.0, 27 - getMaxExponent(type));
}

Statistic::Statistic(Operation *op) : op(op) {
  // A square doubles the exponent. As much again leaves room for any count, and
  // for the differences of subnormal numbers.
  auto widen = getTerm().getDefiningOp<arith::ExtFOp>();
  isWidened = widen && 4 * getMaxExponent(widen.getIn().getType()) <
                           getMaxExponent(getType());
}

Statistic Statistic::forAnyInput() const {
  Statistic general = *this;
  general.isWidened = false;
  return general;
}

bool Statistic::mayUnderflow() const {
  if (!hasFactor() || isWidened)
    return false;
  auto moments = dyn_cast<ScaledMomentsOp>(op);
  APFloat epsilon =
      moments ? moments.getEpsilon() : cast<ScaledSquaresOp>(op).getEpsilon();
  return !hidesUnderflow(getType(), epsilon.convertToDouble());
}

int64_t norm::countValues(ArrayRef<Statistic> statistics) {
  return statistics.size() +
         llvm::count_if(statistics, std::mem_fn(&Statistic::hasMean));
}
