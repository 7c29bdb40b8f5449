//===- Calls.cpp - Calls that are inlined for a while ---------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Raising/Calls.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::raising;

InlinedCalls::InlinedCalls(Block &block, Lookup lookup) {
  // The loop reaches the copies too.
  for (Operation &op : block) {
    auto call = dyn_cast<CallOpInterface>(op);
    Block *body = call && (!op.use_empty() || callOf.contains(&op))
                      ? lookup(call)
                      : nullptr;
    if (!body)
      continue;
    OpBuilder builder(&block, std::next(op.getIterator()));
    IRMapping mapping;
    mapping.map(body->getArguments(), call.getArgOperands());
    for (Operation &nested : body->without_terminator())
      callOf[builder.clone(nested, mapping)] = &op;
    calls.insert(&op);
    // A value of its own tells the users of each result from all others.
    for (auto [result, returned] :
         llvm::zip_equal(op.getResults(), body->back().getOperands())) {
      auto view = tensor::CastOp::create(builder, op.getLoc(), result.getType(),
                                         mapping.lookup(returned));
      callOf[view] = &op;
      results[&op].push_back(view);
      result.replaceAllUsesWith(view);
    }
  }
}

void InlinedCalls::keepInlined(Operation *op) {
  while ((op = callOf.lookup(op)))
    kept.insert(op);
}

SmallVector<Operation *> InlinedCalls::restore() {
  for (Operation *call : llvm::reverse(calls)) {
    for (auto [result, view] :
         llvm::zip_equal(call->getResults(), results[call])) {
      Value copy = view.getDefiningOp()->getOperand(0);
      view.replaceAllUsesWith(kept.contains(call) ? copy : result);
      // A named op takes the earliest tensor that has its operand.
      if (!kept.contains(call) && callOf.lookup(copy.getDefiningOp()) == call)
        copy.replaceUsesWithIf(result, [&](OpOperand &use) {
          return !callOf.contains(
              call->getBlock()->findAncestorOpInBlock(*use.getOwner()));
        });
    }
  }
  SmallVector<Operation *> unused(calls.getArrayRef());
  llvm::append_range(unused, llvm::make_first_range(callOf));
  return unused;
}
