//===- CheckTosa.cpp - What TOSA ops require of extents -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// These are the ops that raising, fusion or upstream's folds may remove. The
// others are checked in their lowered form.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Host/ShapeChecker.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::norm;

static std::optional<SmallVector<int64_t>> getConstantShape(Value shape) {
  auto constant = shape.getDefiningOp<tosa::ConstShapeOp>();
  if (!constant)
    return std::nullopt;
  return llvm::to_vector(constant.getValues().getValues<int64_t>());
}

/// Only an extent that is known to be 1 is broadcast.
Extents ShapeChecker::broadcastOperands(Operation *op) {
  int64_t rank = getRank(op->getResult(0));
  SmallVector<Quantity> axes(rank, {builder.getIndexAttr(1), ""});
  for (Value operand : op->getOperands()) {
    if (!isRankedTensor(operand) || getRank(operand) != rank)
      continue;
    for (auto [position, common] : llvm::enumerate(axes)) {
      Quantity axis = getAxis(operand, position);
      if (isOneInteger(common.value))
        common = axis;
      else if (!isOneInteger(axis.value))
        requireEqual(axis, common);
    }
  }
  return llvm::map_to_vector(axes,
                             [](const Quantity &axis) { return axis.value; });
}

/// A negative entry of `shape` stands for what the others leave.
std::optional<Extents> ShapeChecker::reshape(Value source, Value shape) {
  std::optional<SmallVector<int64_t>> sizes = getConstantShape(shape);
  if (!sizes)
    return std::nullopt;
  Quantity count = getQuantity(multiply(getExtents(source)),
                               "the number of elements to reshape");
  Extents result = getAsIndexOpFoldResult(builder.getContext(), *sizes);
  auto *open = llvm::find_if(*sizes, [](int64_t size) { return size < 0; });
  if (open == sizes->end()) {
    requireEqual(count,
                 getQuantity(multiply(result), "the number in the new shape"));
    return result;
  }
  OpFoldResult &rest = result[open - sizes->begin()];
  rest = builder.getIndexAttr(1);
  int64_t others = getConstantIntValue(multiply(result)).value_or(0);
  if (others <= 0)
    return std::nullopt;

  // Cancelling first spares most reshapes a check, and keeps an extent's name.
  Extents factors = getExtents(source);
  int64_t divisor = others;
  for (OpFoldResult &factor : factors) {
    if (std::optional<int64_t> number = getConstantIntValue(factor)) {
      int64_t common = std::gcd(*number, divisor);
      factor = builder.getIndexAttr(*number / common);
      divisor /= common;
    }
  }
  if (divisor > 1)
    requireMultiple(count, others);
  Value remaining = multiply(factors);
  rest = fold<arith::DivUIOp>(remaining, get(divisor));
  return result;
}

void ShapeChecker::visitTosa(Operation *op) {
  using namespace tosa;
  using Result = std::optional<Extents>;
  if (op->getNumResults() != 1 || !isRankedTensor(op->getResult(0)) ||
      llvm::any_of(op->getOperandTypes(), llvm::IsaPred<UnrankedTensorType>))
    return;
  Result inferred =
      TypeSwitch<Operation *, Result>(op)
          .Case([&](ReshapeOp change) {
            return reshape(change.getInput1(), change.getShape());
          })
          .Case([&](TransposeOp transpose) {
            Extents source = getExtents(transpose.getInput1());
            return llvm::map_to_vector(transpose.getPerms(), [&](int32_t axis) {
              return source[axis];
            });
          })
          .Case([&](ReduceSumOp sum) {
            Extents result = getExtents(sum.getInput());
            if (sum.getAxis() < result.size())
              result[sum.getAxis()] = builder.getIndexAttr(1);
            return result;
          })
          .Case([&](TileOp tile) -> Result {
            auto multiples = getConstantShape(tile.getMultiples());
            if (!multiples || llvm::is_contained(*multiples, -1))
              return std::nullopt;
            Extents result = getExtents(tile.getInput1());
            for (auto [extent, multiple] : llvm::zip(result, *multiples))
              extent = multiply({extent, builder.getIndexAttr(multiple)});
            return result;
          })
          .Case([&](MatMulOp product) {
            Value a = product.getA(), b = product.getB();
            for (auto [inA, inB] : {std::pair(0, 0), std::pair(2, 1)}) {
              Quantity expected = getAxis(a, inA);
              requireEqual(getAxis(b, inB), expected);
            }
            Extents result = getExtents(a);
            result.back() = getExtents(b).back();
            return result;
          })
          .Case<CastOp, ClampOp, ErfOp, IdentityOp, MulOp, NegateOp, SigmoidOp,
                TanhOp>([&](auto) { return broadcastOperands(op); })
          .Default([&](Operation *) -> Result {
            if (op->hasTrait<OpTrait::tosa::TosaElementwiseOperator>())
              return broadcastOperands(op);
            return std::nullopt;
          });

  Value result = op->getResult(0);
  ArrayRef<int64_t> shape = cast<ShapedType>(result.getType()).getShape();
  if (!inferred || inferred->size() != shape.size())
    return;
  for (auto [axis, extent, size] : llvm::enumerate(*inferred, shape)) {
    if (ShapedType::isDynamic(size))
      continue;
    Quantity actual = getQuantity(extent, "axis " + Twine(axis) +
                                              " of an intermediate tensor");
    extent = builder.getIndexAttr(size);
    requireEqual(actual, {extent, ""});
  }
  extents[result] = *inferred;
}
