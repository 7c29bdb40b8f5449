//===- Sizes.cpp - Extents as products of symbols -------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Raising/Sizes.h"
#include "NormDialect/Dialect/NormOps.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::raising;

/// Bounds the stack, and ends a cycle. Asking in program order stays far below.
static constexpr unsigned kMaxTraceDepth = 64;
/// Repeated squaring would otherwise fill the memory.
static constexpr size_t kMaxSymbols = 8;
/// An extent is taken to survive a cast to an integer of this many bits.
static constexpr unsigned kMinWidth = 32;

std::optional<Size> raising::multiply(const Size &lhs, const Size &rhs) {
  Size product = lhs;
  llvm::append_range(product.symbols, rhs.symbols);
  llvm::sort(product.symbols);
  if (llvm::MulOverflow(lhs.factor, rhs.factor, product.factor) ||
      product.symbols.size() > kMaxSymbols)
    return std::nullopt;
  return product;
}

std::optional<Size> raising::divide(const Size &lhs, const Size &rhs) {
  if (rhs.factor <= 0 || lhs.factor % rhs.factor != 0)
    return std::nullopt;
  Size quotient = {lhs.factor / rhs.factor, lhs.symbols};
  for (unsigned symbol : rhs.symbols) {
    auto *found = llvm::find(quotient.symbols, symbol);
    if (found == quotient.symbols.end())
      return std::nullopt;
    quotient.symbols.erase(found);
  }
  return quotient;
}

Size SizeAnalysis::get(Source source) {
  if (auto found = known.find(source); found != known.end())
    return found->second;
  std::optional<Size> size;
  if (auto result = dyn_cast<OpResult>(source.first);
      result && depth < kMaxTraceDepth) {
    ++depth;
    size = source.second == kNoAxis ? deriveNumber(result.getOwner())
                                    : deriveExtent(result, source.second);
    --depth;
  }
  if (!size) {
    size = {1, {static_cast<unsigned>(sources.size())}};
    sources.push_back(source);
  }
  return known.try_emplace(source, *size).first->second;
}

Size SizeAnalysis::getExtent(Value tensor, int64_t axis) {
  auto type = cast<RankedTensorType>(tensor.getType());
  return type.isDynamicDim(axis) ? get({tensor, axis})
                                 : Size{type.getDimSize(axis)};
}

SmallVector<Size> SizeAnalysis::getShape(Value tensor) {
  return llvm::map_to_vector(
      llvm::seq(cast<RankedTensorType>(tensor.getType()).getRank()),
      [&](int64_t axis) { return getExtent(tensor, axis); });
}

Size SizeAnalysis::getNumber(Value number) {
  APInt constant;
  if (matchPattern(number, m_ConstantInt(&constant)) &&
      constant.getSignificantBits() <= 64 && !constant.isNegative())
    return {constant.getSExtValue()};
  return get({number, kNoAxis});
}

Size SizeAnalysis::getMixed(OpFoldResult number) {
  if (auto value = dyn_cast<Value>(number))
    return getNumber(value);
  return {*getConstantIntValue(number)};
}

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

/// The one dynamic extent of a reshape is what the static ones leave.
std::optional<Size> SizeAnalysis::deriveReshaped(OpResult tensor,
                                                 int64_t axis) {
  std::optional<Size> size = Size();
  for (const Size &extent : getShape(tensor.getOwner()->getOperand(0)))
    size = size ? multiply(*size, extent) : size;
  for (auto [other, extent] :
       llvm::enumerate(cast<ShapedType>(tensor.getType()).getShape()))
    if (size && static_cast<int64_t>(other) != axis)
      size = divide(*size, {extent}); // A dynamic extent is negative.
  return size;
}

std::optional<Size> SizeAnalysis::deriveExtent(OpResult tensor, int64_t axis) {
  using Result = std::optional<Size>;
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
        Result size = Size();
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
        return sum.getAxis() == axis ? Size() : ofInput(axis);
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
        return dim ? getMixed(generic.getExtents()[dim.getPosition()]) : Size();
      })
      .Default(std::nullopt);
}

//===----------------------------------------------------------------------===//
// Numbers
//===----------------------------------------------------------------------===//

bool SizeAnalysis::isNeverNegative(Value number) {
  return llvm::none_of(getNumber(number).symbols, [&](unsigned symbol) {
    return sources[symbol].second == kNoAxis;
  });
}

std::optional<Size> SizeAnalysis::evaluate(AffineExpr expr, ValueRange dims,
                                           ValueRange symbols) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return getNumber(dims[dim.getPosition()]);
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return getNumber(symbols[symbol.getPosition()]);
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue() < 0 ? std::optional<Size>()
                                   : Size{constant.getValue()};
  auto binary = cast<AffineBinaryOpExpr>(expr);
  std::optional<Size> lhs = evaluate(binary.getLHS(), dims, symbols);
  std::optional<Size> rhs = evaluate(binary.getRHS(), dims, symbols);
  if (lhs && rhs && expr.getKind() == AffineExprKind::Mul)
    return multiply(*lhs, *rhs);
  if (lhs && rhs && expr.getKind() == AffineExprKind::FloorDiv)
    return divide(*lhs, *rhs);
  return std::nullopt;
}

std::optional<Size> SizeAnalysis::deriveNumber(Operation *op) {
  using Result = std::optional<Size>;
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
        Size lhs = operand(0);
        return multiply(lhs, operand(1));
      })
      .Case<arith::DivSIOp, arith::DivUIOp, arith::FloorDivSIOp>([&](auto) {
        Size lhs = operand(0);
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
                                       const Size &size) {
  if (size.isStatic())
    return builder.getIndexAttr(size.factor);
  Value product;
  if (size.factor != 1)
    product = arith::ConstantIndexOp::create(builder, loc, size.factor);
  for (unsigned symbol : size.symbols) {
    auto [value, axis] = sources[symbol];
    if (axis != kNoAxis)
      value = tensor::DimOp::create(builder, loc, value, axis);
    else if (!value.getType().isIndex())
      value = arith::IndexCastOp::create(builder, loc, builder.getIndexType(),
                                         value);
    product =
        product ? arith::MulIOp::create(builder, loc, product, value) : value;
  }
  return product;
}
