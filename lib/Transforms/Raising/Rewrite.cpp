//===- Rewrite.cpp - Putting a named op in the place of a match -----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Raising/Rewrite.h"
#include "Transforms/Order.h"
#include "Transforms/Reshapes.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::raising;

BlockRewriter::BlockRewriter(Block &block, InlinedCalls::Lookup lookup)
    : calls(block, lookup), facts(&block) {
  // In program order, no extent is traced far.
  for (Operation &op : block)
    for (Value result : op.getResults())
      if (auto type = dyn_cast<RankedTensorType>(result.getType());
          type && !type.hasStaticShape())
        facts.sizes.getShape(result);
}

/// Moves each of `ops` up to its operands, to be ahead of more of the users of
/// the statistics.
static void hoist(ArrayRef<Operation *> ops) {
  for (Operation *op : ops) {
    Operation *latest = nullptr;
    op->walk([&](Operation *nested) {
      for (Value operand : nested->getOperands())
        if (Operation *source = operand.getDefiningOp();
            source && source->getBlock() == op->getBlock() &&
            (!latest || precedes(latest, source)))
          latest = source;
    });
    if (latest)
      op->moveAfter(latest);
    else
      op->moveBefore(op->getBlock(), op->getBlock()->begin());
  }
}

/// Makes the scalar that was matched one more input of its op.
void BlockRewriter::replaceScalar(Match &match, Value tensor) {
  Value scalar = match.output->value;
  auto op = cast<linalg::GenericOp>(getTensorOp(scalar));
  SmallVector<unsigned> loops;
  for (auto [loop, extent] : llvm::enumerate(getLoopExtents(facts.sizes, op)))
    if (!match.output->access[loop].empty() || extent.isOne())
      loops.push_back(loop);

  unsigned index = op.getInputs().size();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps.insert(maps.begin() + index,
              AffineMap::getMultiDimMapWithTargets(op.getNumLoops(), loops,
                                                   op.getContext()));
  op.getInputsMutable().append(tensor);
  op.setIndexingMapsAttr(Builder(op).getAffineMapArrayAttr(maps));
  scalar.replaceAllUsesWith(
      op.getBody()->insertArgument(index, scalar.getType(), scalar.getLoc()));
  edited.insert(op);
}

Operation *
BlockRewriter::replace(Match &match,
                       function_ref<Replacement(ImplicitLocOpBuilder &)> emit) {
  Value old = match.output->value;
  Operation *owner = getTensorOp(old);
  // An extent may have to be read from the old tensor, so new uses must stay.
  auto uses = llvm::to_vector(llvm::make_pointer_range(old.getUses()));
  ImplicitLocOpBuilder builder(owner->getLoc(), owner);
  if (match.output->isTensor())
    builder.setInsertionPointAfter(owner);
  Block::iterator end = builder.getInsertionPoint();
  Operation *previous = match.output->isTensor() ? owner : owner->getPrevNode();

  auto [op, output, others] = emit(builder);
  if (match.output->isTensor()) {
    output = castTensor(builder, output, old.getType());
    for (OpOperand *use : uses)
      use->set(output);
  } else {
    replaceScalar(match, output);
  }
  calls.keepInlined(owner);

  auto created = llvm::to_vector(llvm::make_pointer_range(llvm::make_range(
      previous ? std::next(previous->getIterator()) : facts.block->begin(),
      end)));
  suspects.insert_range(created);
  suspects.insert(owner);
  if (!others.empty())
    hoist(created);
  for (auto [tensor, value] : others) {
    Operation *source = value.getDefiningOp();
    suspects.insert(tensor.getDefiningOp());
    tensor.replaceUsesWithIf(value, [&](OpOperand &use) {
      Operation *user = facts.block->findAncestorOpInBlock(*use.getOwner());
      return !user || precedes(source, user);
    });
  }
  return op;
}
