//===- Expansions.cpp - Scalar ops in terms of others ---------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Expansions.h"
#include "Support/Float8.h"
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

/// LLVM has no 8-bit floats. It takes a rounding mode for a promise about the
/// processor's state, and does not act on it.
static void expandRounding(ImplicitLocOpBuilder &builder, arith::TruncFOp op) {
  auto type = cast<FloatType>(getElementTypeOrSelf(op.getType()));
  Expr value(builder, op.getIn());
  if (value.getElementType().getIntOrFloatBitWidth() < 32)
    value = value.to(builder.getF32Type());
  if (std::optional<arith::RoundingMode> mode = op.getRoundingmode())
    value = roundInPlace(value, type, *mode);
  if (isFloat8(type))
    return replace(op, Value(narrowToFloat8(value, type)));
  op.getInMutable().assign(value);
  op.removeRoundingmodeAttr();
}

static bool hasFloat8(Type type) {
  return isFloat8(getElementTypeOrSelf(type));
}

/// Makes `op` compute in f32 wherever it has an 8-bit float.
static void widenOp(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  for (OpOperand &operand : op->getOpOperands())
    if (hasFloat8(operand.get().getType()))
      operand.set(widenFloat8({builder, operand.get()}));
  builder.setInsertionPointAfter(op);
  for (Value result : op->getResults()) {
    Type type = result.getType();
    if (!hasFloat8(type))
      continue;
    auto uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
    auto vector = dyn_cast<VectorType>(type);
    result.setType(vector ? Type(vector.clone(builder.getF32Type()))
                          : builder.getF32Type());
    Value narrow = narrowToFloat8({builder, result},
                                  cast<FloatType>(getElementTypeOrSelf(type)));
    for (OpOperand *use : uses)
      use->set(narrow);
  }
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
    if (element && !isFloat8(element) &&
        !isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(element))
      return emitError(op->getLoc()) << "cannot compute with " << element
                                     << "; the floats are f16, bf16, f32, f64, "
                                        "f8E4M3FN, f8E5M2 and f8E8M0FNU";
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
    if (!isa<arith::ExtFOp, arith::TruncFOp>(op))
      widenOp(op);
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    Expr x(builder, op->getOperand(0));
    TypeSwitch<Operation *>(op)
        .Case([&](arith::ExtFOp widen) {
          if (hasFloat8(x.getType()))
            replace(op, Value(widenFloat8(x).to(getElementTypeOrSelf(widen))));
        })
        .Case([&](arith::TruncFOp round) { expandRounding(builder, round); })
        .Case([&](math::FPowIOp power) { expandPower(builder, power); })
        .Case<arith::FPToSIOp, arith::FPToUIOp>([&](auto convert) {
          // LLVM's NVPTX back end gives the opposite truth value.
          if (getElementTypeOrSelf(convert.getType()).isInteger(1))
            replace(op, Value(apply<math::AbsFOp>(x) >= 1));
        })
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
