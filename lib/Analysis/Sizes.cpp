//===- Sizes.cpp - Extents as products of symbols -------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Sizes.h"
#include "NormDialect/Dialect/NormOps.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "llvm/ADT/TypeSwitch.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include <numeric>

using namespace mlir;
using namespace mlir::norm;

/// Bounds the stack, and ends a cycle. Asking in program order stays far below.
static constexpr unsigned kMaxTraceDepth = 64;
/// Repeated squaring would otherwise fill the memory.
static constexpr size_t kMaxSymbols = 8;
/// An extent is taken to survive a cast to an integer of this many bits.
static constexpr unsigned kMinWidth = 32;

SymbolicSize SymbolicSize::of(OpFoldResult size) {
  if (std::optional<int64_t> constant = getConstantIntValue(size))
    return *constant;
  auto value = cast<Value>(size);
  if (auto query = value.getDefiningOp<tensor::DimOp>()) {
    auto type = dyn_cast<RankedTensorType>(query.getSource().getType());
    std::optional<int64_t> axis = query.getConstantIndex();
    if (type && axis && *axis >= 0 && *axis < type.getRank())
      return ofAxis(query.getSource(), *axis);
  }
  if (auto product = value.getDefiningOp<arith::MulIOp>())
    return of(product.getLhs()) * of(product.getRhs());
  return {1, Symbol{value, std::nullopt}};
}

SymbolicSize SymbolicSize::ofAxis(Value tensor, int64_t axis) {
  auto type = cast<RankedTensorType>(tensor.getType());
  if (!type.isDynamicDim(axis))
    return type.getDimSize(axis);
  if (auto expansion = tensor.getDefiningOp<tensor::ExpandShapeOp>())
    return of(expansion.getMixedOutputShape()[axis]);
  return {1, Symbol{tensor, axis}};
}

int64_t SymbolicSize::getAlignment(int64_t limit) const {
  return std::gcd(factor, limit);
}

SymbolicSize SymbolicSize::operator*(const SymbolicSize &other) const {
  SymbolicSize product;
  if (llvm::MulOverflow(factor, other.factor, product.factor))
    product.factor = int64_t{1} << 62;
  if (product.factor != 0) {
    product.symbols = symbols;
    llvm::append_range(product.symbols, other.symbols);
  }
  return product;
}

bool SymbolicSize::operator==(const SymbolicSize &other) const {
  return factor == other.factor &&
         std::is_permutation(symbols.begin(), symbols.end(),
                             other.symbols.begin(), other.symbols.end());
}

std::optional<SymbolicSize> norm::multiply(const SymbolicSize &lhs,
                                           const SymbolicSize &rhs) {
  int64_t factor = 0;
  if (llvm::MulOverflow(lhs.getFactor(), rhs.getFactor(), factor) ||
      lhs.getSymbols().size() + rhs.getSymbols().size() > kMaxSymbols)
    return std::nullopt;
  return lhs * rhs;
}

std::optional<SymbolicSize> norm::divide(const SymbolicSize &lhs,
                                         const SymbolicSize &rhs) {
  if (rhs.getFactor() <= 0 || lhs.getFactor() % rhs.getFactor() != 0)
    return std::nullopt;
  auto symbols = llvm::to_vector(lhs.getSymbols());
  for (const SymbolicSize::Symbol &symbol : rhs.getSymbols()) {
    auto *found = llvm::find(symbols, symbol);
    if (found == symbols.end())
      return std::nullopt;
    symbols.erase(found);
  }
  return SymbolicSize(lhs.getFactor() / rhs.getFactor(), symbols);
}

SymbolicSize SizeAnalysis::get(Value value, std::optional<int64_t> axis) {
  std::pair key(value, axis.value_or(-1));
  if (auto found = known.find(key); found != known.end())
    return found->second;
  std::optional<SymbolicSize> size;
  if (auto result = dyn_cast<OpResult>(value);
      result && depth < kMaxTraceDepth) {
    ++depth;
    size = axis ? deriveExtent(result, *axis) : deriveNumber(result.getOwner());
    --depth;
  }
  SymbolicSize opaque(1, SymbolicSize::Symbol{value, axis});
  return known.try_emplace(key, size.value_or(opaque)).first->second;
}

SymbolicSize SizeAnalysis::getExtent(Value tensor, int64_t axis) {
  auto type = cast<RankedTensorType>(tensor.getType());
  return type.isDynamicDim(axis) ? get(tensor, axis)
                                 : SymbolicSize{type.getDimSize(axis)};
}

SmallVector<SymbolicSize> SizeAnalysis::getShape(Value tensor) {
  return llvm::map_to_vector(
      llvm::seq(cast<RankedTensorType>(tensor.getType()).getRank()),
      [&](int64_t axis) { return getExtent(tensor, axis); });
}

SymbolicSize SizeAnalysis::getNumber(Value number) {
  APInt constant;
  if (matchPattern(number, m_ConstantInt(&constant)) &&
      constant.getSignificantBits() <= 64 && !constant.isNegative())
    return {constant.getSExtValue()};
  return get(number, std::nullopt);
}

SymbolicSize SizeAnalysis::getMixed(OpFoldResult number) {
  if (auto value = dyn_cast<Value>(number))
    return getNumber(value);
  return {*getConstantIntValue(number)};
}

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

/// The one dynamic extent of a reshape is what the static ones leave.
std::optional<SymbolicSize> SizeAnalysis::deriveReshaped(OpResult tensor,
                                                         int64_t axis) {
  std::optional<SymbolicSize> size = SymbolicSize(1);
  for (const SymbolicSize &extent : getShape(tensor.getOwner()->getOperand(0)))
    size = size ? multiply(*size, extent) : size;
  for (auto [other, extent] :
       llvm::enumerate(cast<ShapedType>(tensor.getType()).getShape()))
    if (size && static_cast<int64_t>(other) != axis)
      size = divide(*size, {extent}); // A dynamic extent is negative.
  return size;
}

std::optional<SymbolicSize> SizeAnalysis::deriveExtent(OpResult tensor,
                                                       int64_t axis) {
  using Result = std::optional<SymbolicSize>;
  Operation *op = tensor.getOwner();
  if (llvm::any_of(op->getOperandTypes(), llvm::IsaPred<UnrankedTensorType>))
    return std::nullopt;
  auto ofInput = [&](int64_t inputAxis) -> Result {
    return getExtent(op->getOperand(0), inputAxis);
  };

  if (OpTrait::hasElementwiseMappableTraits(op) ||
      isa<tosa::CastOp, tosa::MulOp, tosa::NegateOp>(op) ||
      op->hasTrait<OpTrait::tosa::TosaElementwiseOperator>()) {
    // TOSA broadcasts an extent of 1, so the others must be known to agree.
    Result size;
    for (Value operand : op->getOperands()) {
      auto type = dyn_cast<RankedTensorType>(operand.getType());
      if (!type || type.getRank() <= axis || type.getDimSize(axis) == 1)
        continue;
      if (size && !(*size == getExtent(operand, axis)))
        return std::nullopt;
      size = getExtent(operand, axis);
    }
    return size;
  }

  return TypeSwitch<Operation *, Result>(op)
      .Case([&](tensor::EmptyOp empty) {
        return getNumber(empty.getDynamicSize(axis));
      })
      .Case([&](tensor::SplatOp splat) {
        return getNumber(
            splat.getDynamicSizes()[splat.getType().getDynamicDimIndex(axis)]);
      })
      .Case([&](DestinationStyleOpInterface destination) {
        return getExtent(destination.getTiedOpOperand(tensor)->get(), axis);
      })
      .Case([&](tensor::CastOp) { return ofInput(axis); })
      .Case([&](tensor::CollapseShapeOp collapse) {
        Result size = SymbolicSize(1);
        ReassociationIndices group = collapse.getReassociationIndices()[axis];
        for (int64_t part : group)
          size = size ? multiply(*size, *ofInput(part)) : size;
        return size;
      })
      .Case([&](tensor::ExpandShapeOp expand) -> Result {
        if (Result size = deriveReshaped(tensor, axis))
          return size;
        return getMixed(expand.getMixedOutputShape()[axis]);
      })
      .Case([&](tensor::ReshapeOp reshape) -> Result {
        Result size = deriveReshaped(tensor, axis);
        auto list = reshape.getShape().getDefiningOp<tensor::FromElementsOp>();
        return size || !list ? size : getNumber(list.getElements()[axis]);
      })
      .Case([&](tensor::ConcatOp concat) {
        return static_cast<int64_t>(concat.getDim()) == axis ? Result()
                                                             : ofInput(axis);
      })
      .Case([&](tensor::PadOp pad) {
        return pad.getPaddedDims().test(axis) ? Result() : ofInput(axis);
      })
      .Case([&](tosa::PadOp pad) -> Result {
        auto amounts = pad.getPadding().getDefiningOp<tosa::ConstShapeOp>();
        if (!amounts || amounts.getValues().getValues<int64_t>()[2 * axis] ||
            amounts.getValues().getValues<int64_t>()[2 * axis + 1])
          return std::nullopt;
        return ofInput(axis);
      })
      .Case([&](tosa::AvgPool2dOp) {
        return axis == 0 || axis == 3 ? ofInput(axis) : Result();
      })
      .Case([&](tensor::ExtractSliceOp slice) {
        llvm::SmallBitVector kept = ~slice.getDroppedDims();
        return getMixed(
            slice.getMixedSizes()[*std::next(kept.set_bits_begin(), axis)]);
      })
      .Case([&](tosa::ReshapeOp) { return deriveReshaped(tensor, axis); })
      .Case([&](tosa::TransposeOp transpose) {
        return ofInput(transpose.getPerms()[axis]);
      })
      .Case([&](tosa::ReduceSumOp sum) {
        return sum.getAxis() == axis ? SymbolicSize(1) : ofInput(axis);
      })
      .Case([&](tosa::MatMulOp product) {
        return axis == 2 ? getExtent(product.getB(), axis) : ofInput(axis);
      })
      .Case([&](NamedOpInterface) {
        return tensor.getResultNumber() == 0 ? ofInput(axis) : Result();
      })
      .Case([&](GenericOp generic) -> Result {
        auto dim = dyn_cast<AffineDimExpr>(
            generic.getResultMap(tensor.getResultNumber()).getResult(axis));
        return dim ? getMixed(generic.getExtents()[dim.getPosition()])
                   : SymbolicSize(1);
      })
      .Default(std::nullopt);
}

//===----------------------------------------------------------------------===//
// Numbers
//===----------------------------------------------------------------------===//

bool SizeAnalysis::isNeverNegative(Value number) {
  return llvm::all_of(
      getNumber(number).getSymbols(),
      [](const SymbolicSize::Symbol &symbol) { return symbol.axis; });
}

std::optional<SymbolicSize>
SizeAnalysis::evaluate(AffineExpr expr, ValueRange dims, ValueRange symbols) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return getNumber(dims[dim.getPosition()]);
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return getNumber(symbols[symbol.getPosition()]);
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue() < 0 ? std::optional<SymbolicSize>()
                                   : SymbolicSize{constant.getValue()};
  auto binary = cast<AffineBinaryOpExpr>(expr);
  std::optional<SymbolicSize> lhs = evaluate(binary.getLHS(), dims, symbols);
  std::optional<SymbolicSize> rhs = evaluate(binary.getRHS(), dims, symbols);
  if (lhs && rhs && expr.getKind() == AffineExprKind::Mul)
    return multiply(*lhs, *rhs);
  if (lhs && rhs && expr.getKind() == AffineExprKind::FloorDiv)
    return divide(*lhs, *rhs);
  return std::nullopt;
}

std::optional<SymbolicSize> SizeAnalysis::deriveNumber(Operation *op) {
  using Result = std::optional<SymbolicSize>;
  auto isWide = [](Type type) {
    return type.isIndex() ||
           (type.isInteger() && type.getIntOrFloatBitWidth() >= kMinWidth);
  };
  if (!isWide(op->getResult(0).getType()))
    return std::nullopt;
  auto operand = [&](unsigned index) {
    return getNumber(op->getOperand(index));
  };

  return TypeSwitch<Operation *, Result>(op)
      .Case([&](tensor::DimOp dim) -> Result {
        auto type = dyn_cast<RankedTensorType>(dim.getSource().getType());
        std::optional<int64_t> axis = dim.getConstantIndex();
        if (!type || !axis || *axis < 0 || *axis >= type.getRank())
          return std::nullopt;
        return getExtent(dim.getSource(), *axis);
      })
      .Case<arith::IndexCastOp, arith::IndexCastUIOp, arith::ExtSIOp>(
          [&](auto) {
            return isWide(op->getOperand(0).getType()) ? operand(0) : Result();
          })
      .Case([&](arith::MulIOp) {
        SymbolicSize lhs = operand(0);
        return multiply(lhs, operand(1));
      })
      .Case<arith::DivSIOp, arith::DivUIOp, arith::FloorDivSIOp>([&](auto) {
        SymbolicSize lhs = operand(0);
        return divide(lhs, operand(1));
      })
      .Case([&](arith::SelectOp select) -> Result {
        // PyTorch's shapes use a negative extent for "infer this one".
        auto test = select.getCondition().getDefiningOp<arith::CmpIOp>();
        if (test && test.getPredicate() == arith::CmpIPredicate::slt &&
            matchPattern(test.getRhs(), m_Zero()) &&
            isNeverNegative(test.getLhs()))
          return getNumber(select.getFalseValue());
        return std::nullopt;
      })
      .Case([&](affine::AffineApplyOp apply) {
        return evaluate(apply.getMap().getResult(0), apply.getDimOperands(),
                        apply.getSymbolOperands());
      })
      .Default(std::nullopt);
}

OpFoldResult SizeAnalysis::materialize(OpBuilder &builder, Location loc,
                                       const SymbolicSize &size) {
  if (size.isStatic())
    return builder.getIndexAttr(size.getFactor());
  Value product;
  if (size.getFactor() != 1)
    product = arith::ConstantIndexOp::create(builder, loc, size.getFactor());
  for (auto [value, axis] : size.getSymbols()) {
    if (axis)
      value = tensor::DimOp::create(builder, loc, value, *axis);
    else if (!value.getType().isIndex())
      value = arith::IndexCastOp::create(builder, loc, builder.getIndexType(),
                                         value);
    product =
        product ? arith::MulIOp::create(builder, loc, product, value) : value;
  }
  return product;
}
