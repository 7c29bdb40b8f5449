//===- RestoreOps.cpp - Restore ops that a converter spelled out ----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// StableHLO's converter writes a concatenation as branches on the index, and
// computes even a pad's constant in tensors. A GPU kernel takes neither form.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Sizes.h"
#include "Analysis/Uniform.h"
#include "Pipelines/Pipelines.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Pass/Pass.h"

using namespace mlir;
using namespace mlir::norm;

static std::optional<int64_t> getNumber(Value value) {
  TypedAttr constant = getUniformValue(value);
  return constant ? getConstantIntValue(constant) : std::nullopt;
}

/// Returns true if `position` is the index of `loop`, less `offset`.
static bool isIndex(Value position, uint64_t loop, int64_t offset = 0) {
  auto difference = position.getDefiningOp<arith::SubIOp>();
  auto index = (difference ? difference.getLhs() : position)
                   .getDefiningOp<linalg::IndexOp>();
  return index && index.getDim() == loop &&
         (difference ? getNumber(difference.getRhs()) : 0) == offset;
}

/// Returns the tensor that `element` is read from, if that is the part of
/// `result` from `offset` on along `axis`.
static TypedValue<RankedTensorType> getPiece(Value element, Value result,
                                             int64_t axis, int64_t offset) {
  auto extract = element.getDefiningOp<tensor::ExtractOp>();
  if (!extract)
    return nullptr;
  TypedValue<RankedTensorType> piece = extract.getTensor();
  if (result.getDefiningOp()->isAncestor(
          piece.getParentBlock()->getParentOp()) ||
      piece.getType().getRank() !=
          cast<ShapedType>(result.getType()).getRank() ||
      piece.getType().getEncoding() || piece.getType().isDynamicDim(axis))
    return nullptr;
  SizeAnalysis sizes;
  for (auto [each, position] :
       llvm::zip(llvm::seq(piece.getType().getRank()), extract.getIndices()))
    if (each == axis
            ? !isIndex(position, each, offset)
            : !isIndex(position, each) ||
                  sizes.getExtent(piece, each) != sizes.getExtent(result, each))
      return nullptr;
  return piece;
}

/// Returns the pieces of `op`, if it joins them along `axis` by a chain of
/// `index < end ? piece[index - begin] : ...`.
static SmallVector<Value> getPieces(linalg::GenericOp op, int64_t axis) {
  Value result = op.getResult(0);
  SmallVector<Value> pieces;
  int64_t end = 0;
  for (Value rest = op.getBody()->back().getOperand(0); rest;) {
    auto branch = rest.getDefiningOp<scf::IfOp>();
    if (branch && branch.getNumResults() != 1)
      return {};
    auto piece = getPiece(branch ? branch.thenYield().getOperand(0) : rest,
                          result, axis, end);
    if (!piece)
      return {};
    pieces.push_back(piece);
    end += piece.getType().getDimSize(axis);
    rest = branch ? branch.elseYield().getOperand(0) : Value();
    auto test =
        branch ? branch.getCondition().getDefiningOp<arith::CmpIOp>() : nullptr;
    if (branch &&
        !(test && test.getPredicate() == arith::CmpIPredicate::ult &&
          isIndex(test.getLhs(), axis) && getNumber(test.getRhs()) == end))
      return {};
  }
  return end == cast<ShapedType>(result.getType()).getDimSize(axis)
             ? pieces
             : SmallVector<Value>();
}

static void restoreConcat(RewriterBase &rewriter, linalg::GenericOp op) {
  if (op.getNumResults() != 1 || op.getNumReductionLoops() != 0 ||
      !op.getIndexingMapsArray().back().isIdentity() || !isMemoryEffectFree(op))
    return;
  for (int64_t axis : llvm::seq(op.getNumLoops())) {
    SmallVector<Value> pieces = getPieces(op, axis);
    if (pieces.size() < 2)
      continue;
    Value joined =
        tensor::ConcatOp::create(rewriter, op.getLoc(), axis, pieces);
    return rewriter.replaceOp(op, rewriter.createOrFold<tensor::CastOp>(
                                      op.getLoc(), op.getType(0), joined));
  }
}

namespace {
struct RestoreOpsPass : PassWrapper<RestoreOpsPass, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(RestoreOpsPass)

  StringRef getArgument() const override { return "norm-host-restore-ops"; }
  StringRef getDescription() const override {
    return "Restore constants and concatenations from linalg (private)";
  }

  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation()->walk([&](Operation *op) {
      rewriter.setInsertionPoint(op);
      if (auto generic = dyn_cast<linalg::GenericOp>(op))
        return restoreConcat(rewriter, generic);
      auto extract = dyn_cast<tensor::ExtractOp>(op);
      if (extract && extract.getIndices().empty())
        if (TypedAttr constant = getUniformValue(extract))
          rewriter.replaceOpWithNewOp<arith::ConstantOp>(op, constant);
    });
  }
};
} // namespace

std::unique_ptr<Pass> norm::createRestoreOpsPass() {
  return std::make_unique<RestoreOpsPass>();
}
