//===- Dependences.cpp - What lies between two ops that are to merge ------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Fusion/Dependences.h"
#include "Transforms/Fusion/Neighbour.h"
#include "Transforms/Fusion/Refinement.h"
#include "Transforms/Order.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::norm;

/// Returns the extent of `axis` of `result`, as read from its op's operands.
static OpFoldResult getExtentFromOperands(ImplicitLocOpBuilder &builder,
                                          OpResult result, int64_t axis) {
  Operation *op = result.getOwner();
  Location loc = builder.getLoc();
  if (isFreeReshape(op))
    return getReshapedExtent(builder, op, axis);
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op))
    return expand.getMixedOutputShape()[axis];
  if (auto cast = dyn_cast<tensor::CastOp>(op))
    return tensor::getMixedSize(builder, loc, cast.getSource(), axis);
  if (auto concat = dyn_cast<tensor::ConcatOp>(op))
    return static_cast<int64_t>(concat.getDim()) == axis
               ? builder.getIndexAttr(concat.getType().getDimSize(axis))
               : tensor::getMixedSize(builder, loc, op->getOperand(0), axis);
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
    return slice.getMixedSizes()[toDims(~slice.getDroppedDims())[axis]];
  if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op)) {
    Value product = arith::ConstantIndexOp::create(builder, 1);
    ReassociationIndices group = collapse.getReassociationIndices()[axis];
    for (int64_t part : group)
      product = builder.createOrFold<arith::MulIOp>(
          product, tensor::DimOp::create(builder, collapse.getSrc(), part));
    return product;
  }

  unsigned index = result.getResultNumber();
  if (auto generic = dyn_cast<GenericOp>(op)) {
    int64_t dim = getResultIndexing(generic, index)[axis];
    return dim == kUnitAxis ? builder.getIndexAttr(1)
                            : generic.getExtents()[dim];
  }
  std::optional<Neighbour> reduction = Neighbour::describeReduction(op);
  Neighbour neighbour = reduction ? *reduction : *Neighbour::describe(op);
  int64_t dim = neighbour.getResultIndexing(index)[axis];
  return dim == kUnitAxis ? builder.getIndexAttr(1)
                          : neighbour.getExtent(builder, dim);
}

void norm::detachShapeQueries(RewriterBase &rewriter, Operation *op) {
  OpBuilder::InsertionGuard guard(rewriter);
  for (OpResult result : op->getResults()) {
    // The queries of a reshape turn into queries of this result.
    for (Operation *user : llvm::to_vector(result.getUsers()))
      if (isReshape(user))
        detachShapeQueries(rewriter, user);

    for (Operation *user : llvm::to_vector(result.getUsers())) {
      auto query = dyn_cast<tensor::DimOp>(user);
      std::optional<int64_t> axis =
          query ? query.getConstantIndex() : std::nullopt;
      if (!axis || *axis < 0 ||
          *axis >= cast<ShapedType>(result.getType()).getRank())
        continue;
      rewriter.setInsertionPoint(query);
      ImplicitLocOpBuilder builder(query.getLoc(), rewriter);
      OpFoldResult extent = getExtentFromOperands(builder, result, *axis);
      auto index = query.getIndex().getDefiningOp<arith::ConstantOp>();
      rewriter.replaceOp(query, getValueOrCreateConstantIndexOp(
                                    builder, query.getLoc(), extent));
      if (index && index->use_empty())
        rewriter.eraseOp(index);
    }
  }
}

Dependents::Dependents(Operation *first, Operation *second) : first(first) {
  SmallVector<Operation *> pending = {first};
  while (!pending.empty()) {
    for (Operation *user : pending.pop_back_val()->getUsers()) {
      Operation *op = second->getBlock()->findAncestorOpInBlock(*user);
      if (op && precedes(op, second) && ops.insert(op))
        pending.push_back(op);
    }
  }
}

bool Dependents::affect(Value value) const {
  Operation *op = value.getDefiningOp();
  return op == first || ops.contains(op);
}

bool Dependents::canMove() const {
  return llvm::all_of(ops,
                      [](Operation *op) { return isMemoryEffectFree(op); });
}

void Dependents::moveAfter(RewriterBase &rewriter, Operation *op) {
  SmallVector<Operation *> sorted(ops.takeVector());
  llvm::sort(sorted, precedes);
  for (Operation *dependent : llvm::reverse(sorted))
    rewriter.moveOpAfter(dependent, op);
}

/// Communicating both reads and writes. An op that only writes, as an assertion
/// does, cannot wait for another rank.
static bool mayCommunicate(Operation &op) {
  auto effects = getEffectsRecursively(&op);
  return !effects || llvm::any_of(*effects, [](const auto &effect) {
    return isa<MemoryEffects::Read>(effect.getEffect());
  });
}

bool norm::wouldReorderCollective(Operation *op, Operation *target) {
  return !isMemoryEffectFree(op) &&
         std::any_of(std::next(op->getIterator()), target->getIterator(),
                     mayCommunicate);
}

static bool containsGeneric(Operation *op) {
  return op->walk([](GenericOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

void norm::eraseWithDeadOperands(RewriterBase &rewriter, Operation *op) {
  SetVector<Operation *> dead;
  dead.insert(op);
  while (!dead.empty()) {
    Operation *next = dead.pop_back_val();
    SetVector<Operation *> sources;
    next->walk([&](Operation *nested) {
      for (Value operand : nested->getOperands())
        if (Operation *source = operand.getDefiningOp();
            source && !next->isAncestor(source))
          sources.insert(source);
    });
    rewriter.eraseOp(next);
    for (Operation *source : sources)
      if (isOpTriviallyDead(source) && !containsGeneric(source))
        dead.insert(source);
  }
}
