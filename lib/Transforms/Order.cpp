//===- Order.cpp - Whether definitions precede their uses -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Order.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/OpDefinition.h"

using namespace mlir;

/// How far `precedes` looks to either side: a few layers of a model.
static constexpr unsigned kNearby = 1024;

bool norm::precedes(Operation *first, Operation *second) {
  Operation *after = first, *before = first;
  for (unsigned steps = 0; steps < kNearby; ++steps) {
    if (before == second || !(after = after->getNextNode()))
      return false;
    if (after == second || !(before = before->getPrevNode()))
      return true;
  }
  return first->isBeforeInBlock(second);
}

/// Returns a user of `op` that is in its block and does not come after it.
static Operation *findEarlyUser(Operation *op) {
  for (Operation *user : op->getUsers())
    if (Operation *peer = op->getBlock()->findAncestorOpInBlock(*user);
        peer && !op->isBeforeInBlock(peer))
      return user;
  return nullptr;
}

bool norm::isOrdered(Block &block) {
  return llvm::none_of(llvm::make_pointer_range(block), findEarlyUser);
}

/// Returns true for the ops on tensors that the passes look through or move.
static bool isFollowed(Operation *op) {
  return llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>) &&
         (OpTrait::hasElementwiseMappableTraits(op) ||
          llvm::is_contained({"linalg", "norm", "tensor", "tosa"},
                             op->getName().getDialectNamespace()));
}

static bool hasNorm(Region *region) {
  return region
      ->walk([](Operation *op) {
        return op->getName().getDialectNamespace() == "norm"
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

LogicalResult norm::verifyOrder(Operation *root, bool everywhere) {
  DominanceInfo dominance;
  DenseSet<Region *> foreign;
  WalkResult result = root->walk([&](Operation *op) {
    if (op == root || !isFollowed(op))
      return WalkResult::advance();
    Block *block = op->getBlock();
    Operation *user = findEarlyUser(op);
    // No order holds between two unreachable blocks.
    if (!user && !dominance.isReachableFromEntry(block))
      for (Operation *other : op->getUsers())
        if (!block->findAncestorOpInBlock(*other))
          user = other;
    if (!user || (!everywhere && (!foreign.insert(block->getParent()).second ||
                                  !hasNorm(block->getParent()))))
      return WalkResult::advance();
    emitError(user->getLoc())
        << "this uses a tensor before '" << op->getName()
        << "' defines it; sort the ops of a graph region, and erase "
           "unreachable blocks, before this pass";
    return WalkResult::interrupt();
  });
  return failure(result.wasInterrupted());
}
