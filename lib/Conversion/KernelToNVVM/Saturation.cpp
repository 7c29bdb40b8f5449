//===- Saturation.cpp - The hardware's conversion to 8-bit floats ---------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// `cvt.satfinite` gives the largest number for any beyond it, where
// `arith.truncf` overflows. The two agree behind a clamp.
//
//===----------------------------------------------------------------------===//

#include "Conversion/KernelToNVVM/Patterns.h"
#include "Support/Expr.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::norm;

namespace {
/// A value between two bounds, or NaN.
struct Clamp {
  Value value;
  double low = -HUGE_VAL, high = HUGE_VAL;
};
} // namespace

static std::optional<double> getBound(Value value) {
  APFloat number(0.0);
  if (!matchPattern(value, m_ConstantFloat(&number)) || number.isNaN())
    return std::nullopt;
  return number.convertToDouble();
}

/// Returns the bounds of `value`. The result's value is what `value` is
/// computed from by bounds that cut nothing off between -`top` and `top`.
static Clamp findClamp(Value value, double top) {
  Operation *op = value.getDefiningOp();
  std::optional<double> low = -HUGE_VAL, high = HUGE_VAL;
  if (isa_and_nonnull<arith::MaximumFOp, arith::MaxNumFOp, math::ClampFOp>(op))
    low = getBound(op->getOperand(1));
  if (isa_and_nonnull<arith::MinimumFOp, arith::MinNumFOp, math::ClampFOp>(op))
    high = getBound(op->getOperands().back());
  if (!low || !high || *low > *high || (std::isinf(*low) && std::isinf(*high)))
    return {value};

  Clamp inner = findClamp(op->getOperand(0), top);
  // The instruction passes a NaN on.
  bool isImplied = *low <= -top && *high >= top &&
                   !isa<arith::MaxNumFOp, arith::MinNumFOp>(op);
  return {isImplied ? inner.value : value, std::clamp(inner.low, *low, *high),
          std::clamp(inner.high, *low, *high)};
}

static Value convertPairs(Expr value, FloatType type) {
  ImplicitLocOpBuilder &builder = value.getBuilder();
  int64_t width = value.getVectorWidth();
  SmallVector<Expr> pairs;
  for (int64_t elem = 0; elem < width; elem += 2) {
    Value first = value[elem], second = value[std::min(elem + 1, width - 1)];
    pairs.push_back(value.wrap(NVVM::ConvertF32x2ToF8x2Op::create(
        builder, builder.getI16Type(), second, first, NVVM::FPRoundingMode::RN,
        NVVM::SaturationMode::SATFINITE, /*relu=*/false, type)));
  }
  int64_t count = pairs.size();
  Expr bytes = value.wrap(vector::BitCastOp::create(
      builder, VectorType::get(2 * count, builder.getI8Type()),
      concat(pairs).broadcast(count)));
  return bitcast(value.isVector() ? bytes.slice(0, width) : bytes[0], type);
}

void norm::saturateToFloat8(Operation *root) {
  root->walk([](arith::TruncFOp op) {
    auto type = cast<FloatType>(getElementTypeOrSelf(op.getType()));
    if (!isa<Float8E4M3FNType, Float8E5M2Type>(type) || op.getRoundingmode() ||
        getElementTypeOrSelf(op.getIn()).isF64())
      return;
    double top =
        APFloat::getLargest(type.getFloatSemantics()).convertToDouble();
    Clamp clamp = findClamp(op.getIn(), top);
    if (clamp.low < -top || clamp.high > top)
      return;
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    op.replaceAllUsesWith(convertPairs(
        Expr(builder, clamp.value).to(builder.getF32Type()), type));
    op.erase();
  });
}
