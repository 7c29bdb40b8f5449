//===- InsertCopies.cpp - Copies what kernels cannot read where it lies ---===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/ReductionAnalysis.h"
#include "Dialect/Norm/GenericBuilder.h"
#include "Dialect/Norm/RarePath.h"
#include "NormDialect/Transforms/Passes.h"
#include "Scheduling/CopyPieces.h"
#include "Transforms/Fusion/Refinement.h"
#include "Transforms/Order.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace mlir::norm;

namespace mlir::norm {
#define GEN_PASS_DEF_NORMINSERTCOPIESPASS
#include "NormDialect/Transforms/Passes.h.inc"
} // namespace mlir::norm

/// Makes the source of each collapse dense, unless strides can describe it.
static void copyBlockedInputs(GenericOp op) {
  for (Value input : op.getInputs()) {
    if (!isa<TensorType>(input.getType()))
      continue;
    while (Operation *collapse = findBlockingCollapse(input)) {
      OpBuilder builder(collapse);
      collapse->setOperand(
          0, createCopy(builder, collapse->getLoc(), collapse->getOperand(0)));
    }
  }
}

/// Collects the uses that read the elements of `tensor`, through any view.
static void findReads(Value tensor, SmallVectorImpl<OpOperand *> &reads) {
  for (OpOperand &use : tensor.getUses()) {
    Operation *user = use.getOwner();
    if (isReshape(user) || isa<tensor::ExtractSliceOp>(user))
      findReads(user->getResult(0), reads);
    else if (!isa<tensor::DimOp>(user))
      reads.push_back(&use);
  }
}

static bool flowsInto(Value value, GenericOp op,
                      function_ref<bool(OpOperand &)> matches) {
  SetVector<Value> found;
  found.insert(value);
  for (size_t next = 0; next < found.size(); ++next) {
    for (OpOperand &use : found[next].getUses()) {
      if (matches(use))
        return true;
      found.insert_range(
          op.getBody()->findAncestorOpInBlock(*use.getOwner())->getResults());
    }
  }
  return false;
}

/// Returns true if `result` of a `norm.generic` may be written over its input
/// `read`: the thread that writes an element is then the last to read it.
static bool isReadByWriter(OpOperand &read, OpResult result) {
  auto op = cast<GenericOp>(result.getOwner());
  unsigned input = read.getOperandNumber() - op.getDynamicExtents().size();
  Dims indexing = getResultIndexing(op, result.getResultNumber());
  // A rare path reads the inputs again once the results are written.
  if (getInputIndexing(op, input) != indexing || !RarePath(op).empty() ||
      getReshapeChain(read.get()).front().getDefiningOp())
    return false;

  // Other threads read it for a window or a product; and one value per group is
  // read by all the group's threads if their results depend on it, and by a
  // later kernel if a final sum's result does.
  auto isSharedRead = [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<WindowSumOp, DotOp>(user))
      return true;
    return !isFullSizeResult(op, result.getResultNumber()) &&
           (isStatistic(user) ||
            (isa<YieldOp>(user) &&
             use.getOperandNumber() != result.getResultNumber()));
  };
  return !flowsInto(op.getBody()->getArgument(input), op, isSharedRead);
}

/// Returns true if no read of `argument` can see `returned` overwrite it.
static bool canOverwrite(BlockArgument argument, Value returned) {
  auto result = dyn_cast<OpResult>(getReshapeChain(returned).front());
  if (!result || !isa<GenericOp>(result.getOwner()))
    return false;
  Operation *writer = result.getOwner();
  SmallVector<OpOperand *> reads;
  findReads(argument, reads);
  return llvm::all_of(reads, [&](OpOperand *read) {
    Operation *reader = read->getOwner();
    if (reader == writer)
      return isReadByWriter(*read, result);
    return isa<GenericOp>(reader) && reader->getBlock() == writer->getBlock() &&
           reader->isBeforeInBlock(writer);
  });
}

/// Takes a snapshot of each in-place argument that would be lost too early.
static void copyOverwrittenArguments(FunctionOpInterface function) {
  if (function.isExternal())
    return;
  Block &entry = function.front();
  for (BlockArgument argument : function.getArguments()) {
    auto index = dyn_cast_or_null<IntegerAttr>(
        getArgumentAttr(argument, NormDialect::kInplaceAttrName));
    if (!index || !isa<TensorType>(argument.getType()))
      continue;
    if (function.getBlocks().size() == 1 &&
        entry.back().hasTrait<OpTrait::ReturnLike>() &&
        canOverwrite(argument,
                     entry.back().getOperand(index.getValue().getZExtValue())))
      continue;

    auto builder = OpBuilder::atBlockBegin(&entry);
    Value copy = createCopy(builder, argument.getLoc(), argument);
    argument.replaceUsesWithIf(copy, [&](OpOperand &use) {
      return use.getOwner() != copy.getDefiningOp() &&
             !isa<tensor::DimOp>(use.getOwner());
    });
  }
}

namespace {
struct InsertCopiesPass
    : norm::impl::NormInsertCopiesPassBase<InsertCopiesPass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(verifyOrder(getOperation())))
      return signalPassFailure();
    copyPieces(getOperation(), wholeFunctions);
    getOperation()->walk(copyBlockedInputs);
    getOperation()->walk(copyOverwrittenArguments);
  }
};
} // namespace
