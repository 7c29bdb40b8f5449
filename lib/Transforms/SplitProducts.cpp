//===- SplitProducts.cpp - Takes products out of fused ops ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/MatmulForm.h"
#include "Dialect/Norm/GenericBuilder.h"
#include "NormDialect/Dialect/NormSchedules.h"
#include "NormDialect/Transforms/Passes.h"
#include "Transforms/Order.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace mlir::norm;

namespace mlir::norm {
#define GEN_PASS_DEF_NORMSPLITPRODUCTSPASS
#include "NormDialect/Transforms/Passes.h.inc"
} // namespace mlir::norm

/// Returns the value that is worth storing: the product as the body rounds it,
/// if that is all the body does with it and the library can do the same.
static Value getStoredValue(DotOp dot) {
  if (!dot->hasOneUse())
    return dot;
  auto round = dyn_cast<arith::TruncFOp>(*dot->user_begin());
  bool isPlain = round && round.getType() == dot.getLhs().getType() &&
                 !round.getRoundingmode() &&
                 round->getBlock() == dot->getBlock();
  return isPlain ? Value(round) : Value(dot);
}

/// Reads operand 0 or 1 of `dot` into `product`, from a dense copy if the
/// library cannot address it where it lies.
static Value readOperand(RewriterBase &rewriter, GenericBuilder &product,
                         DotOp dot, const MatmulForm &form, unsigned operand) {
  unsigned index = cast<BlockArgument>(dot->getOperand(operand)).getArgNumber();
  Value tensor = dot.getParentOp().getInputs()[index];
  const Dims &indexing = form.operands[operand].indexing;
  if (form.isAddressable(operand))
    return product.read(tensor, indexing);

  Dims order, permutation;
  for (const Dims &dims : form.getOperandAxes(operand))
    llvm::append_range(order, dims);
  for (int64_t dim : order)
    permutation.push_back(*findAxis(indexing, dim));
  for (auto [axis, dim] : llvm::enumerate(indexing)) {
    if (dim != kUnitAxis)
      continue;
    order.push_back(kUnitAxis);
    permutation.push_back(axis);
  }
  return product.read(createCopy(rewriter, dot.getLoc(), tensor, permutation),
                      order);
}

/// Computes `stored` in an op of its own, in front of the op of `dot`.
static Value createProduct(RewriterBase &rewriter, DotOp dot,
                           const MatmulForm &form, Type storedType) {
  GenericBuilder product(dot.getLoc(), dot.getParentOp().getExtents());
  Value lhs = readOperand(rewriter, product, dot, form, 0);
  Value rhs = readOperand(rewriter, product, dot, form, 1);
  Value value =
      DotOp::create(product.body(), dot.getType(), lhs, rhs, dot.getDims());
  if (storedType != value.getType())
    value = arith::TruncFOp::create(product.body(), storedType, value);
  product.write(value, form.getResultDims());
  return product.create(rewriter).getResult(0);
}

/// Replaces the op of `dot` by a plain product and an op for the rest, which it
/// returns; null if there is no rest.
static GenericOp split(RewriterBase &rewriter, DotOp dot) {
  GenericOp op = dot.getParentOp();
  MatmulForm form(dot);
  Value stored = getStoredValue(dot);
  rewriter.setInsertionPoint(op);
  Value product = createProduct(rewriter, dot, form, stored.getType());

  GenericBuilder rest(op.getLoc(), op.getExtents());
  IRMapping mapping;
  mapping.map(stored, rest.read(product, form.getResultDims()));
  SmallVector<Value> yielded = rest.inlineBody(op, mapping);
  // Our own kernel computes a bare product as a copy of it.
  bool isOurs =
      op->hasAttrOfType<ProductScheduleAttr>(NormDialect::kScheduleAttrName);
  SmallVector<Value> remaining;
  for (auto [index, result] : llvm::enumerate(op.getResults())) {
    Dims indexing = getResultIndexing(op, index);
    if (!isOurs && op.getYieldedValues()[index] == stored &&
        indexing == form.getResultDims()) {
      rewriter.replaceAllUsesWith(result,
                                  rewriter.createOrFold<tensor::CastOp>(
                                      op.getLoc(), result.getType(), product));
      continue;
    }
    rest.write(yielded[index], indexing,
               cast<RankedTensorType>(result.getType()));
    remaining.push_back(result);
  }

  GenericOp replacement;
  if (!remaining.empty() || op.getAllReduce()) {
    rest.dropUnusedDims();
    replacement = rest.create(rewriter, op);
    rewriter.replaceAllUsesWith(remaining, replacement.getResults());
  }
  rewriter.eraseOp(op);
  return replacement;
}

namespace {
struct SplitProductsPass
    : norm::impl::NormSplitProductsPassBase<SplitProductsPass> {
  void runOnOperation() override {
    if (failed(verifyOrder(getOperation())))
      return signalPassFailure();
    IRRewriter rewriter(&getContext());
    getOperation()->walk([&](GenericOp op) {
      while (op && !op.getOps<DotOp>().empty())
        op = split(rewriter, *op.getOps<DotOp>().begin());
    });
  }
};
} // namespace
