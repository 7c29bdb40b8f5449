//===- Sweep.cpp - Erasing what raising has left unused -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Expr.h"
#include "Transforms/Raising/Rewrite.h"
#include "Transforms/Reshapes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::raising;

/// If `op` asserts that a value is not zero, returns that value. torch-mlir
/// guards a reciprocal so.
static Value getGuardedDivisor(Operation *op) {
  auto test = isa<cf::AssertOp>(op)
                  ? op->getOperand(0).getDefiningOp<arith::CmpFOp>()
                  : nullptr;
  if (!test || !matchPattern(test.getRhs(), m_AnyZeroFloat()) ||
      (test.getPredicate() != arith::CmpFPredicate::ONE &&
       test.getPredicate() != arith::CmpFPredicate::UNE))
    return {};
  return test.getLhs();
}

static bool isDivisor(Value value) {
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    return isa<arith::DivFOp>(user) && user->getOperand(1) == value;
  });
}

/// Returns the node that is 0 wherever `node` is, behind any roots.
static Node *stripRoots(Graph &graph, Node *node) {
  while ((node = graph.stripRoundings(node))->kind == NodeKind::Pow &&
         node->number > 0)
    node = node->operands.front();
  return node;
}

/// If `op` guards a divisor of a raised norm that cannot be 0, returns that: a
/// constant, or the root of a statistic plus a positive epsilon.
static Value getNeedlessGuard(BlockFacts &facts, Operation *op) {
  Value divisor = getGuardedDivisor(op);
  Graph graph(facts);
  Node *node = divisor ? graph.getRoot(divisor) : nullptr;
  if (!node)
    return {};
  node = stripRoots(graph, node);
  auto isPositive = [&](Node *term) { return graph.getConstant(term) > 0; };
  bool isNeedless = node->kind == NodeKind::Add
                        ? llvm::any_of(node->operands, isPositive)
                        : isPositive(node);
  return isNeedless ? divisor : Value();
}

/// Moves the guards of a dynamic count in front of `op`, as checks of extents.
static void hoistCountGuards(BlockFacts &facts, linalg::GenericOp op) {
  for (auto guard :
       llvm::make_early_inc_range(op.getBody()->getOps<cf::AssertOp>())) {
    Value divisor = getGuardedDivisor(guard);
    Graph graph(facts);
    Node *node = divisor ? graph.getRoot(divisor) : nullptr;
    if (!node || (node = stripRoots(graph, node))->kind != NodeKind::Count)
      continue;
    ImplicitLocOpBuilder builder(guard.getLoc(), op);
    auto get = [&](const SymbolicSize &size) {
      OpFoldResult number = facts.sizes.materialize(builder, op.getLoc(), size);
      return Expr(builder, getValueOrCreateConstantIndexOp(builder, op.getLoc(),
                                                           number));
    };
    Expr holds = ne(get(node->count), 0);
    for (const SymbolicSize &extent : getLoopExtents(facts.sizes, op))
      holds = holds | eq(get(extent), 0);
    cf::AssertOp::create(builder, holds, guard.getMsg());
    guard.erase();
  }
}

static bool isDead(BlockFacts &facts, Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic || !generic.hasPureTensorSemantics())
    return isOpTriviallyDead(op);
  return op->use_empty() &&
         llvm::all_of(*generic.getBody(), [&](Operation &step) {
           Value divisor = getNeedlessGuard(facts, &step);
           return isMemoryEffectFree(&step) || (divisor && isDivisor(divisor));
         });
}

/// Erases the dead steps of `op`, and then the inputs that it no longer reads.
static void prune(BlockFacts &facts, linalg::GenericOp op) {
  DenseSet<Value> divisors;
  for (Operation &step :
       llvm::make_early_inc_range(llvm::reverse(*op.getBody()))) {
    Value guarded = getNeedlessGuard(facts, &step);
    if (!isOpTriviallyDead(&step) &&
        !(divisors.contains(guarded) && !isDivisor(guarded)))
      continue;
    if (isa<arith::DivFOp>(step))
      divisors.insert(step.getOperand(1));
    step.erase();
  }
  for (unsigned index = op.getInputs().size(); index-- > 0;) {
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    maps.erase(maps.begin() + index);
    if (!op.getBody()->getArgument(index).use_empty() ||
        !inversePermutation(concatAffineMaps(maps, op.getContext())))
      continue;
    op.getInputsMutable().erase(index);
    op.getBody()->eraseArgument(index);
    op.setIndexingMapsAttr(Builder(op).getAffineMapArrayAttr(maps));
  }
}

/// If only the shape of the result of `op` is needed, gets it elsewhere.
void BlockRewriter::dropShapeUses(Operation *op) {
  if (op->getNumResults() != 1 || op->use_empty() || isa<tensor::EmptyOp>(op) ||
      !llvm::all_of(op->getUses(), isShapeUse))
    return;
  Value result = op->getResult(0);
  auto type = dyn_cast<RankedTensorType>(result.getType());
  if (!type || type.getEncoding())
    return;
  ImplicitLocOpBuilder builder(op->getLoc(), op->getContext());
  builder.setInsertionPointAfter(op);
  auto uses = llvm::to_vector(llvm::make_pointer_range(op->getUses()));
  auto extents = llvm::map_to_vector(
      facts.sizes.getShape(result), [&](const SymbolicSize &size) {
        return facts.sizes.materialize(builder, op->getLoc(), size);
      });
  Value empty = castTensor(
      builder, tensor::EmptyOp::create(builder, extents, type.getElementType()),
      type);
  for (OpOperand *use : uses)
    use->set(empty);
}

void BlockRewriter::sweep(const DenseSet<Operation *> &kept) {
  suspects.insert_range(calls.restore());
  auto suspectSources = [&](Operation *op) {
    op->walk([&](Operation *nested) {
      for (Value operand : nested->getOperands())
        if (Operation *source = operand.getDefiningOp();
            source && source->getBlock() == facts.block)
          suspects.insert(source);
    });
  };
  // Users come first. What is asked of the sizes concerns earlier ops only.
  for (Operation *op = &facts.block->back(), *next; op; op = next) {
    next = op->getPrevNode();
    if (kept.contains(op) || !suspects.erase(op))
      continue;
    if (auto generic = dyn_cast<linalg::GenericOp>(op))
      hoistCountGuards(facts, generic);
    if (edited.erase(op)) {
      suspectSources(op);
      prune(facts, cast<linalg::GenericOp>(op));
    }
    dropShapeUses(op);
    if (isDead(facts, op) || (op->use_empty() && calls.isPure(op))) {
      suspectSources(op);
      op->erase();
    }
  }
}
