//===- Tosa.cpp - TOSA ops as neighbours ----------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Sizes.h"
#include "Support/Expr.h"
#include "Support/Float8.h"
#include "Transforms/Fusion/Neighbour.h"
#include "Transforms/Reshapes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::norm;

static ArrayRef<int64_t> getShape(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getShape();
}

static bool hasFloats(Value tensor) {
  return isa<FloatType>(getElementTypeOrSelf(tensor));
}

static bool isRanked(Operation *op) {
  return llvm::none_of(op->getOperandTypes(),
                       llvm::IsaPred<UnrankedTensorType>) &&
         llvm::all_of(op->getResultTypes(), llvm::IsaPred<RankedTensorType>);
}

//===----------------------------------------------------------------------===//
// Reshapes
//===----------------------------------------------------------------------===//

bool norm::isFreeReshape(Operation *op) {
  if (!isa_and_nonnull<tosa::ReshapeOp, tensor::ReshapeOp>(op) || !isRanked(op))
    return false;
  ArrayRef<int64_t> from = getShape(op->getOperand(0));
  ArrayRef<int64_t> to = getShape(op->getResult(0));
  int64_t dynamic = llvm::count_if(to, ShapedType::isDynamic);
  return dynamic <= 1 && !llvm::is_contained(to, 0) &&
         !llvm::is_contained(from, 0) &&
         (dynamic == 1) == llvm::any_of(from, ShapedType::isDynamic);
}

OpFoldResult norm::getReshapedExtent(ImplicitLocOpBuilder &builder,
                                     Operation *op, int64_t axis) {
  ArrayRef<int64_t> shape = getShape(op->getResult(0));
  if (ShapedType::isStatic(shape[axis]))
    return builder.getIndexAttr(shape[axis]);
  auto multiplyStatic = [](ArrayRef<int64_t> extents) {
    return llvm::product_of(
        llvm::make_filter_range(extents, ShapedType::isStatic), uint64_t(1));
  };
  Value source = op->getOperand(0);
  uint64_t above = multiplyStatic(getShape(source));
  uint64_t below = multiplyStatic(shape), common = std::gcd(above, below);
  Value extent = arith::ConstantIndexOp::create(
      builder, static_cast<int64_t>(above / common));
  for (auto [index, size] : llvm::enumerate(getShape(source)))
    if (ShapedType::isDynamic(size))
      extent = builder.createOrFold<arith::MulIOp>(
          tensor::DimOp::create(builder, source, index), extent);
  return divideExtent(builder, extent, static_cast<int64_t>(below / common));
}

//===----------------------------------------------------------------------===//
// Elementwise ops
//===----------------------------------------------------------------------===//

/// Returns the operands that hold elements, if `op` is elementwise on floats.
/// The shift and the zero points of a float op are 0.
static OperandRange getElementOperands(Operation *op) {
  using namespace tosa;
  unsigned count =
      TypeSwitch<Operation *, unsigned>(op)
          .Case<AbsOp, CeilOp, ClampOp, CosOp, ErfOp, ExpOp, FloorOp,
                IdentityOp, LogOp, NegateOp, ReciprocalOp, RsqrtOp, SigmoidOp,
                SinOp, TanhOp>(
              [&](auto) { return hasFloats(op->getOperand(0)); })
          .Case<AddOp, EqualOp, GreaterEqualOp, GreaterOp, MaximumOp, MinimumOp,
                MulOp, PowOp, SubOp>(
              [&](auto) { return hasFloats(op->getOperand(0)) ? 2 : 0; })
          .Case([&](CastOp cast) {
            return hasFloats(cast.getOutput()) ||
                   (hasFloats(cast.getInput()) &&
                    getElementTypeOrSelf(cast.getType()).isSignlessInteger(8));
          })
          .Case([](SelectOp) { return 3; })
          .Default(0U);
  return op->getOperands().take_front(isRanked(op) ? count : 0);
}

bool norm::mayBroadcastAtRunTime(Operation *op) {
  OperandRange operands = getElementOperands(op);
  if (operands.size() < 2)
    return false;
  SizeAnalysis sizes;
  for (size_t axis = 0; axis < getShape(operands.front()).size(); ++axis) {
    SmallVector<SymbolicSize> extents;
    for (Value operand : operands)
      if (axis < getShape(operand).size() && getShape(operand)[axis] != 1)
        extents.push_back(sizes.getExtent(operand, axis));
    if (!llvm::all_equal(extents))
      return true;
  }
  return false;
}

static LogicalResult checkProduct(tosa::MatMulOp op, StringRef &obstacle) {
  Type type = getElementTypeOrSelf(op.getA());
  Type result = getElementTypeOrSelf(op.getType());
  if (!hasFloats(op.getA()) || isFloat8(type) ||
      type != getElementTypeOrSelf(op.getB()) ||
      !(result == type || (result.isF32() && !type.isF64()))) {
    obstacle = "it multiplies an unsupported combination of types";
    return failure();
  }
  ArrayRef<int64_t> a = getShape(op.getA()), b = getShape(op.getB());
  return success(
      succeeded(verifyCompatibleShape({a[0], a[2]}, b.drop_back())) &&
      succeeded(
          verifyCompatibleShape({a[0], a[1], b[2]}, getShape(op.getOutput()))));
}

LogicalResult Neighbour::describeTosa(StringRef &obstacle) {
  if (!isRanked(op) || op->getNumResults() != 1)
    return failure();
  ArrayRef<int64_t> shape = getShape(op->getResult(0));
  numDims = shape.size();
  Dims identity = getOtherDims({}, numDims);
  results = {identity};

  if (auto product = dyn_cast<tosa::MatMulOp>(op)) {
    contracted = {numDims++};
    inputs = {{product.getA(), {0, 1, 3}}, {product.getB(), {0, 3, 2}}};
    return checkProduct(product, obstacle);
  }
  if (auto transpose = dyn_cast<tosa::TransposeOp>(op)) {
    Dims indexing(numDims);
    for (auto [dim, axis] : llvm::enumerate(transpose.getPerms()))
      indexing[axis] = static_cast<int64_t>(dim);
    inputs = {{transpose.getInput1(), indexing}};
    return success();
  }

  // A tile of unit axes is a broadcast.
  bool isTile = isa<tosa::TileOp>(op) && ShapedType::isStaticShape(shape) &&
                ShapedType::isStaticShape(getShape(op->getOperand(0)));
  OperandRange operands =
      isTile ? op->getOperands().take_front() : getElementOperands(op);
  for (Value operand : operands) {
    Dims indexing = identity;
    if (getShape(operand).size() != numDims)
      return failure();
    for (auto [dim, size] : llvm::enumerate(getShape(operand))) {
      if (size == 1 && (isTile || llvm::any_of(operands, [dim = dim](Value v) {
                          return dim < getShape(v).size() &&
                                 getShape(v)[dim] != 1;
                        })))
        indexing[dim] = kUnitAxis;
      else if (failed(verifyCompatibleDims({size, shape[dim]})))
        return failure();
    }
    inputs.push_back({operand, indexing});
  }
  return success(!inputs.empty());
}

static Value emitExtremum(ImplicitLocOpBuilder &body, bool isMaximum,
                          tosa::NanPropagationMode mode, Value lhs, Value rhs) {
  if (mode == tosa::NanPropagationMode::IGNORE)
    return isMaximum ? Value(arith::MaxNumFOp::create(body, lhs, rhs))
                     : arith::MinNumFOp::create(body, lhs, rhs);
  return isMaximum ? Value(arith::MaximumFOp::create(body, lhs, rhs))
                   : arith::MinimumFOp::create(body, lhs, rhs);
}

static Value emitCast(ImplicitLocOpBuilder &body, Value element, Type type) {
  Type from = element.getType();
  if (from.isInteger(1))
    return arith::UIToFPOp::create(body, type, element);
  if (from.isInteger())
    return arith::SIToFPOp::create(body, type, element);
  Expr number(body, element);
  if (!type.isInteger())
    return number.to(type);
  // To an integer, TOSA rounds and saturates.
  number = from.isF64() ? number : number.to(body.getF32Type());
  Expr whole = number.wrap(math::RoundEvenOp::create(body, number));
  return arith::FPToSIOp::create(body, type,
                                 min(max(whole, INT8_MIN), INT8_MAX));
}

Value Neighbour::emitTosa(ImplicitLocOpBuilder &outer, ValueRange x) const {
  using Predicate = arith::CmpFPredicate;
  ImplicitLocOpBuilder body(op->getLoc(), outer);
  Type type = getElementTypeOrSelf(op->getResult(0));
  auto constant = [&](double number) -> Value {
    return Expr::constant(body, type, number);
  };
  auto compare = [&](Predicate predicate) -> Value {
    return arith::CmpFOp::create(body, predicate, x[0], x[1]);
  };
  auto invert = [&](Value divisor) -> Value {
    return arith::DivFOp::create(body, constant(1), divisor);
  };
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](tosa::AbsOp) { return math::AbsFOp::create(body, x[0]); })
      .Case([&](tosa::CeilOp) { return math::CeilOp::create(body, x[0]); })
      .Case([&](tosa::CosOp) { return math::CosOp::create(body, x[0]); })
      .Case([&](tosa::ErfOp) { return math::ErfOp::create(body, x[0]); })
      .Case([&](tosa::ExpOp) { return math::ExpOp::create(body, x[0]); })
      .Case([&](tosa::FloorOp) { return math::FloorOp::create(body, x[0]); })
      .Case([&](tosa::LogOp) { return math::LogOp::create(body, x[0]); })
      .Case([&](tosa::NegateOp) { return arith::NegFOp::create(body, x[0]); })
      .Case([&](tosa::RsqrtOp) { return math::RsqrtOp::create(body, x[0]); })
      .Case([&](tosa::SinOp) { return math::SinOp::create(body, x[0]); })
      .Case([&](tosa::TanhOp) { return math::TanhOp::create(body, x[0]); })
      .Case(
          [&](tosa::AddOp) { return arith::AddFOp::create(body, x[0], x[1]); })
      .Case(
          [&](tosa::SubOp) { return arith::SubFOp::create(body, x[0], x[1]); })
      .Case(
          [&](tosa::MulOp) { return arith::MulFOp::create(body, x[0], x[1]); })
      .Case([&](tosa::PowOp) { return math::PowFOp::create(body, x[0], x[1]); })
      .Case([&](tosa::EqualOp) { return compare(Predicate::OEQ); })
      .Case([&](tosa::GreaterOp) { return compare(Predicate::OGT); })
      .Case([&](tosa::GreaterEqualOp) { return compare(Predicate::OGE); })
      .Case([&](tosa::ReciprocalOp) { return invert(x[0]); })
      .Case([&](tosa::CastOp) { return emitCast(body, x[0], type); })
      .Case([&](tosa::SelectOp) {
        return arith::SelectOp::create(body, x[0], x[1], x[2]);
      })
      .Case([&](tosa::SigmoidOp) {
        Value decay =
            math::ExpOp::create(body, arith::NegFOp::create(body, x[0]));
        return invert(arith::AddFOp::create(body, decay, constant(1)));
      })
      .Case<tosa::MaximumOp, tosa::MinimumOp>([&](auto extremum) {
        return emitExtremum(body, isa<tosa::MaximumOp>(op),
                            extremum.getNanMode(), x[0], x[1]);
      })
      .Case([&](tosa::ClampOp clamp) {
        Value result = x[0];
        for (bool isLower : {true, false}) {
          Attribute limit = isLower ? clamp.getMinVal() : clamp.getMaxVal();
          result =
              emitExtremum(body, isLower, clamp.getNanMode(), result,
                           constant(cast<FloatAttr>(limit).getValueAsDouble()));
        }
        return result;
      })
      .Default(x[0]); // The op only moves data.
}
