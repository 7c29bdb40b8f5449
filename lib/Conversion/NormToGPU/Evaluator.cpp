//===- Evaluator.cpp - Inlines an op's scalar body on vectors -------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Evaluator.h"
#include "Conversion/NormToGPU/Erf.h"
#include "Dialect/Kernel/KernelOps.h"
#include "Support/Division.h"
#include "Support/Float8.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::norm;

Expr Evaluator::lookup(Value value) const {
  Expr known = values.lookup(value);
  return known || !outer ? known : outer->lookup(value);
}

Expr Evaluator::evaluate(Value value) {
  if (Expr known = lookup(value))
    return known;

  const ReductionAnalysis &analysis = op.analysis;
  Operation *scalar = value.getDefiningOp();
  if (!scalar) {
    unsigned input = cast<BlockArgument>(value).getArgNumber();
    bind(value, load(kernel, op.inputs[input], coords));
  } else if (auto count = dyn_cast<CountOp>(scalar)) {
    bind(value, kernel.evaluate(analysis.getExtent(count.getDims()))
                    .to(count.getType()));
  } else if (auto index = dyn_cast<IndexOp>(scalar)) {
    bind(value, getOffsets(kernel,
                           Access::dense(index.getType(), index.getDims(),
                                         analysis.extents),
                           coords));
  } else if (auto window = dyn_cast<WindowSumOp>(scalar)) {
    bind(value, evaluateWindow(window));
  } else if (auto take = dyn_cast<TakeOp>(scalar)) {
    bind(value,
         analysis.parts.contains(take) ? takeInWarp(take) : gather(take));
  } else if (analysis.parts.contains(scalar)) {
    reducePart(scalar);
  } else if (op.subroutines->canTake(scalar)) {
    evaluateInPieces(value);
  } else if (Type type = findGeluType(scalar)) {
    bind(value, approximateErf(evaluate(scalar->getOperand(0)), type));
  } else {
    assert(!isStatistic(scalar) && "a statistic is bound before it is used");
    evaluateOp(scalar);
  }
  return lookup(value);
}

void Evaluator::storeResults(ArrayRef<unsigned> indices, bool evict) {
  // A result may overwrite an input that a later result reads.
  OperandRange yielded = GenericOp(op.analysis.op).getYieldedValues();
  Exprs elements = llvm::map_to_vector(
      indices, [&](unsigned index) { return evaluate(yielded[index]); });
  for (auto [index, element] : llvm::zip_equal(indices, elements)) {
    const Operand &result = op.results[index];
    if (op.analysis.isFullSize(result.access) ||
        !llvm::is_contained(op.analysis.elementResults, index)) {
      store(kernel, result, coords, element, evict);
      continue;
    }
    // The first thread of each part writes for it.
    Dims part =
        getOtherDims(result.access.indexing, op.analysis.extents.size());
    Coordinates first = coords;
    first.vectorWidth = 1;
    first.active =
        coords.active & eq(coords.axes.back().position %
                               op.analysis.getExtent(part).getFactor(),
                           0);
    store(kernel, result, first, element[0]);
  }
}

void Evaluator::evaluateInPieces(Value value) {
  SmallVector<Operation *> piece;
  auto finish = [&] {
    if (piece.empty())
      return;
    for (auto [result, expr] : op.subroutines->call(
             kernel, piece, [&](Value input) { return lookup(input); }))
      bind(result, expr);
    piece.clear();
  };
  DenseSet<Operation *> taken;
  auto isKnown = [&](Value next) {
    return lookup(next) || taken.contains(next.getDefiningOp());
  };
  auto isLeaf = [&](Value next) {
    return !op.subroutines->canTake(next.getDefiningOp());
  };
  defineInOrder(value, isKnown, isLeaf, [&](Value next) {
    Operation *scalar = next.getDefiningOp();
    if (isLeaf(next)) {
      // It may need a result of the piece.
      if (scalar && !getBodyOperands(scalar).empty())
        finish();
      evaluate(next);
      return;
    }
    taken.insert(scalar);
    piece.push_back(scalar);
    if (Subroutines::isFull(piece))
      finish();
  });
  finish();
}

Expr Evaluator::whereInside(Expr condition, std::optional<int64_t> elem) const {
  for (const Coordinate &coordinate : coords.axes)
    condition = condition & coordinate.isInside();
  return condition & (elem ? coords.isElementInside(*elem) : coords.inside);
}

/// Records a fault where an integer division in `clone` fails at a point of the
/// domain. Idle threads and elements compute with anything.
void Evaluator::guardDivisions(Operation *clone, std::optional<int64_t> elem) {
  SmallVector<Operation *> divisions;
  clone->walk([&](Operation *nested) {
    if (mayFailToDivide(nested))
      divisions.push_back(nested);
  });
  OpBuilder::InsertionGuard guard(kernel.builder);
  for (Operation *division : divisions) {
    kernel.builder.setInsertionPoint(division);
    Expr fails = whereInside(defuseDivision(kernel.builder, division), elem);
    kernel.recordFault(
        fails, NORM_INVALID_SHAPE,
        withPlace(describeFailedDivision(division), division->getLoc()));
  }
}

/// Clones `scalar` once per element.
Exprs Evaluator::evaluateByElement(Operation *scalar, IRMapping &operands) {
  SmallVector<Exprs> pieces(scalar->getNumResults());
  for (int64_t elem : llvm::seq(coords.vectorWidth)) {
    IRMapping mapping;
    for (Value operand : getBodyOperands(scalar))
      mapping.map(operand,
                  Value(Expr(kernel.builder, operands.lookup(operand))[elem]));
    Operation *clone = kernel.builder.clone(*scalar, mapping);
    guardDivisions(clone, elem);
    for (OpResult result : clone->getResults())
      pieces[result.getResultNumber()].emplace_back(kernel.builder, result);
  }
  return llvm::map_to_vector(pieces, concat);
}

void Evaluator::evaluateOp(Operation *scalar) {
  IRMapping operands;
  bool hasVector = false;
  for (Value operand : getBodyOperands(scalar)) {
    Expr expr = evaluate(operand);
    operands.map(operand, Value(expr));
    hasVector |= expr.isVector();
  }

  if (hasVector && (!OpTrait::hasElementwiseMappableTraits(scalar) ||
                    (coords.overhang && mayFailToDivide(scalar)))) {
    for (auto [result, expr] : llvm::zip_equal(
             scalar->getResults(), evaluateByElement(scalar, operands)))
      bind(result, expr);
    return;
  }

  if (hasVector)
    for (Value operand : scalar->getOperands())
      operands.map(operand,
                   Value(lookup(operand).broadcast(coords.vectorWidth)));
  Operation *clone = kernel.builder.clone(*scalar, operands);
  for (auto [result, cloned] :
       llvm::zip_equal(scalar->getResults(), clone->getResults())) {
    if (hasVector)
      cloned.setType(VectorType::get(coords.vectorWidth, result.getType()));
    bind(result, {kernel.builder, cloned});
  }
  guardDivisions(clone, /*elem=*/std::nullopt);

  // Only the ops that run for each element are worth it.
  if (op.isLowPrecision && isa<math::ExpOp, arith::DivFOp>(clone) &&
      hasVector) {
    auto flags = cast<arith::ArithFastMathInterface>(clone);
    clone->setAttr(
        flags.getFastMathAttrName(),
        arith::FastMathFlagsAttr::get(clone->getContext(),
                                      flags.getFastMathFlagsAttr().getValue() |
                                          arith::FastMathFlags::afn));
  }
}

void Evaluator::hoist(ValueRange roots, const DimSet &dims) {
  findSources(roots, [&](Value value) {
    if (lookup(value) ||
        op.analysis.variation[value].anyCommon(op.analysis.tableDims))
      return false;
    bool varies = op.analysis.variation[value].anyCommon(dims) ||
                  op.analysis.dependOnParts(value);
    if (!varies)
      evaluate(value);
    return varies;
  });
}

void Evaluator::loadInputs(ValueRange roots, const DimSet &dims, bool evict) {
  findSources(roots, [&](Value value) {
    if (lookup(value))
      return false;
    if (value.getDefiningOp())
      return !op.analysis.isMergedValue(value);
    if (op.analysis.variation[value].anyCommon(op.analysis.tableDims))
      return false;
    const Operand &input = op.inputs[cast<BlockArgument>(value).getArgNumber()];
    if (!op.analysis.variation[value].anyCommon(dims))
      bind(value, load(kernel, input, coords,
                       evict && op.analysis.isFullSize(input.access)));
    return false;
  });
}

/// Returns `expr` behind an `opaque`, if it is floats that fill registers.
static Expr hide(Expr expr) {
  if (!expr.isVector() || !isa<FloatType>(expr.getElementType()) ||
      isFloat8(expr.getElementType()))
    return expr;
  return expr.wrap(
      kernel::OpaqueOp::create(expr.getBuilder(), expr.getType(), expr));
}

void Evaluator::pinInputs() {
  for (auto &[value, expr] : values)
    if (isa<BlockArgument>(value))
      expr = hide(expr);
}

void Evaluator::keepOnly(ArrayRef<Value> live) {
  values.remove_if([&](const std::pair<Value, Expr> &entry) {
    return !isa<BlockArgument>(entry.first) &&
           !llvm::is_contained(live, entry.first);
  });
  for (Value value : live)
    bind(value, hide(evaluate(value)));
}
