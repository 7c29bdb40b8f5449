//===- Expansions.cpp - Scalar ops in terms of others ---------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Expansions.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using namespace mlir::norm;

template <typename OpTy, typename... Rest>
static Expr apply(Expr first, Rest... rest) {
  return first.wrap(
      OpTy::create(first.getBuilder(), Value(first), Value(rest)...));
}

static void replace(Operation *op, ValueRange values) {
  op->replaceAllUsesWith(values);
  op->erase();
}

/// LLVM takes a rounding mode for a promise about the processor's state, and
/// does not act on it.
static void expandRounding(ImplicitLocOpBuilder &builder, arith::TruncFOp op) {
  std::optional<arith::RoundingMode> mode = op.getRoundingmode();
  if (!mode)
    return;
  Expr value(builder, op.getIn());
  op.getInMutable().assign(roundInPlace(
      value, cast<FloatType>(getElementTypeOrSelf(op.getType())), *mode));
  op.removeRoundingmodeAttr();
}

/// The libraries take an exponent of 32 bits, and upstream passes them any.
static void expandPower(ImplicitLocOpBuilder &builder, math::FPowIOp op) {
  Expr base(builder, op.getLhs()), exponent(builder, op.getRhs());
  Type type = exponent.getElementType(), i32 = builder.getI32Type();
  if (type == i32)
    return;
  if (type.isInteger() && type.getIntOrFloatBitWidth() < 32) {
    auto vector = dyn_cast<VectorType>(exponent.getType());
    return op.getRhsMutable().assign(arith::ExtSIOp::create(
        builder, vector ? vector.clone(i32) : i32, exponent));
  }
  // A float may lose the lowest bit, which decides the sign.
  Expr wide = base.to(builder.getF64Type());
  Expr magnitude = apply<math::AbsFOp>(wide);
  Expr power =
      apply<math::PowFOp>(magnitude, exponent.to(builder.getF64Type()));
  Expr withSign = apply<math::CopySignOp>(power, wide);
  replace(op, Value(select(ne(exponent & 1, 0), withSign, power)
                        .to(base.getElementType())));
}

static Expr isNormal(Expr value) {
  APFloat least = APFloat::getSmallestNormalized(
      cast<FloatType>(value.getElementType()).getFloatSemantics());
  Expr magnitude = apply<math::AbsFOp>(value);
  Expr isFinite = magnitude < HUGE_VAL;
  return isFinite & (magnitude >= least.convertToDouble());
}

static LogicalResult checkTypes(Operation *op) {
  for (Type type : llvm::concat<Type>(llvm::to_vector(op->getOperandTypes()),
                                      llvm::to_vector(op->getResultTypes()))) {
    auto element = dyn_cast<FloatType>(getElementTypeOrSelf(type));
    if (element &&
        !isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(element))
      return emitError(op->getLoc())
             << "cannot compute with " << element
             << "; the floats are f16, bf16, f32 and f64";
    if (auto vector = dyn_cast<VectorType>(type);
        vector && vector.getRank() != 1)
      return emitError(op->getLoc())
             << "cannot compute with " << type << "; a vector has one axis";
  }
  return success();
}

LogicalResult norm::expandScalarOps(Operation *root) {
  WalkResult result = root->walk([](Operation *op) -> WalkResult {
    if (!isa_and_nonnull<arith::ArithDialect, math::MathDialect>(
            op->getDialect()) ||
        isa<arith::BitcastOp, arith::ConstantOp, arith::SelectOp>(op))
      return success();
    if (failed(checkTypes(op)))
      return failure();
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    Expr x(builder, op->getOperand(0));
    TypeSwitch<Operation *>(op)
        .Case([&](arith::TruncFOp round) { expandRounding(builder, round); })
        .Case([&](math::FPowIOp power) { expandPower(builder, power); })
        .Case([&](math::IsInfOp) {
          replace(op, Value(eq(apply<math::AbsFOp>(x), HUGE_VAL)));
        })
        .Case([&](math::IsNormalOp) { replace(op, Value(isNormal(x))); })
        .Case([&](math::SincosOp) {
          replace(op, {apply<math::SinOp>(x), apply<math::CosOp>(x)});
        });
    return success();
  });
  return failure(result.wasInterrupted());
}
