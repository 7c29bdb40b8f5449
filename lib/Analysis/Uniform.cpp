//===- Uniform.cpp - Values that are one constant throughout --------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Uniform.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/OwningOpRef.h"

using namespace mlir;
using namespace mlir::norm;

/// How many values one query may look at. An elementwise op has three or more.
static constexpr unsigned kMaxVisits = 64;

/// Returns true if `op` writes each element of its results once.
static bool isElementwise(linalg::LinalgOp op) {
  return op.getNumReductionLoops() == 0 &&
         llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &init) {
           return op.getMatchingIndexingMap(&init).isPermutation();
         });
}

/// Returns the value that each element of `value` is some element of, if any.
static Value getSource(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    auto op =
        dyn_cast_or_null<linalg::LinalgOp>(argument.getOwner()->getParentOp());
    if (!op)
      return {};
    OpOperand &operand = op->getOpOperand(argument.getArgNumber());
    return op.isDpsInput(&operand) || isElementwise(op) ? operand.get()
                                                        : Value();
  }
  Operation *op = value.getDefiningOp();
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
      linalgOp && isElementwise(linalgOp))
    return linalgOp.getBlock()->back().getOperand(
        cast<OpResult>(value).getResultNumber());
  if (isa<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp,
          tensor::ExtractOp, tensor::SplatOp>(op) ||
      (isa<tensor::FromElementsOp>(op) && op->getNumOperands() == 1))
    return op->getOperand(0);
  return {};
}

static Attribute evaluate(Value value, unsigned &visits) {
  if (++visits > kMaxVisits)
    return {};
  if (Attribute constant; matchPattern(value, m_Constant(&constant))) {
    auto splat = dyn_cast<SplatElementsAttr>(constant);
    return splat ? splat.getSplatValue<Attribute>() : constant;
  }
  if (Value source = getSource(value))
    return evaluate(source, visits);

  Operation *op = value.getDefiningOp();
  if (!op || op->getNumResults() != 1 || op->getNumRegions() != 0 ||
      !value.getType().isIntOrIndexOrFloat())
    return {};
  SmallVector<Attribute> operands;
  for (Value operand : op->getOperands()) {
    // An extent needs only the type.
    bool isShaped = isa<ShapedType>(operand.getType());
    operands.push_back(isShaped ? Attribute() : evaluate(operand, visits));
    if (isShaped ? !isa<tensor::DimOp>(op)
                 : !isa_and_nonnull<IntegerAttr, FloatAttr>(operands.back()))
      return {};
  }
  // A folder may change its op.
  OwningOpRef<Operation *> copy = op->clone();
  SmallVector<OpFoldResult> folded;
  if (failed(copy->fold(operands, folded)) || folded.empty())
    return {};
  auto same = dyn_cast<Value>(folded.front());
  return same ? evaluate(same, visits) : cast<Attribute>(folded.front());
}

TypedAttr norm::getUniformValue(Value value) {
  unsigned visits = 0;
  Attribute constant = evaluate(value, visits);
  return isa_and_nonnull<IntegerAttr, FloatAttr>(constant)
             ? cast<TypedAttr>(constant)
             : TypedAttr();
}

bool norm::isUniformZero(Value value) {
  auto number = dyn_cast_or_null<FloatAttr>(getUniformValue(value));
  return number && number.getValue().isZero();
}
