//===- JoinSiblings.cpp - One op for several that are alike ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Pieces.h"
#include "Analysis/Rounds.h"
#include "Dialect/Norm/GenericBuilder.h"
#include "NormDialect/Transforms/Passes.h"
#include "Support/Expr.h"
#include "Transforms/Fusion/Dependences.h"
#include "Transforms/Fusion/Refinement.h"
#include "Transforms/Order.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::norm;

namespace mlir::norm {
#define GEN_PASS_DEF_NORMJOINSIBLINGSPASS
#include "NormDialect/Transforms/Passes.h.inc"
} // namespace mlir::norm

/// Returns the axis that `dim` indexes, if there is one.
static std::optional<int64_t> findAxis(const Dims &indexing, int64_t dim) {
  const int64_t *found = llvm::find(indexing, dim);
  return found == indexing.end() ? std::nullopt
                                 : std::optional(found - indexing.begin());
}

static bool isSameTensor(Value lhs, Value rhs) {
  return lhs.getType() == rhs.getType() &&
         getReshapeChain(lhs).front() == getReshapeChain(rhs).front();
}

/// Returns true if the two compute the same, and read some buffer in common.
static bool areSiblings(GenericOp first, GenericOp second) {
  auto isFree = [](GenericOp op) {
    return takesPieces(op) && isMemoryEffectFree(op) &&
           !op->hasAttr(NormDialect::kScheduleAttrName) &&
           !Rounds(op).getAll().empty();
  };
  auto isShared = [](Value lhs, Value rhs) {
    return isa<TensorType>(lhs.getType()) && isa<TensorType>(rhs.getType()) &&
           describeWhole(lhs).root == describeWhole(rhs).root;
  };
  return first.getInputMaps() == second.getInputMaps() &&
         first.getResultMaps() == second.getResultMaps() &&
         OperationEquivalence::isRegionEquivalentTo(
             &first.getRegion(), &second.getRegion(),
             OperationEquivalence::IgnoreLocations) &&
         isFree(first) && isFree(second) &&
         llvm::any_of(llvm::zip(first.getInputs(), second.getInputs()),
                      [&](auto pair) { return std::apply(isShared, pair); });
}

/// Returns true if the domain of `second` can go on that of `first` along
/// `dim`, with no copy.
static bool canJoinAlong(GenericOp first, GenericOp second, int64_t dim) {
  SizeAnalysis sizes;
  for (auto [index, lhs, rhs] :
       llvm::enumerate(first.getExtents(), second.getExtents())) {
    if (static_cast<int64_t>(index) == dim
            ? !isa<Attribute>(lhs) || !isa<Attribute>(rhs)
            : sizes.getMixed(lhs) != sizes.getMixed(rhs))
      return false;
  }
  if (llvm::is_contained(first.getStaticExtents(), 0) ||
      llvm::is_contained(second.getStaticExtents(), 0))
    return false;
  for (auto each : first.getOps<DomainOpInterface>())
    if (llvm::is_contained(each.getDims(), dim))
      return false;
  for (unsigned index : llvm::seq(first.getNumResults()))
    if (!findAxis(getResultIndexing(first, index), dim))
      return false;
  for (auto [index, lhs, rhs] :
       llvm::enumerate(first.getInputs(), second.getInputs())) {
    Dims indexing = getInputIndexing(first, index);
    std::optional<int64_t> axis = findAxis(indexing, dim);
    auto isPiece = [&](Value piece) {
      return !cast<ShapedType>(piece.getType()).isDynamicDim(*axis) &&
             getPitch(describeWhole(piece), *axis);
    };
    bool isTable =
        getTableDims(first).anyCommon(toDimSet(indexing, first.getNumDims()));
    if (axis ? !isPiece(lhs) || !isPiece(rhs)
             : isTable && !isSameTensor(lhs, rhs))
      return false;
  }
  return true;
}

static void join(RewriterBase &rewriter, GenericOp first, GenericOp second,
                 int64_t dim, Dependents &dependents) {
  rewriter.setInsertionPoint(second);
  ImplicitLocOpBuilder builder(first.getLoc(), rewriter);
  int64_t border = first.getStaticExtents()[dim];
  Extents extents = first.getExtents();
  extents[dim] = builder.getIndexAttr(border + second.getStaticExtents()[dim]);
  GenericBuilder generic(first.getLoc(), extents);
  ImplicitLocOpBuilder &body = generic.body();
  Expr position(body,
                IndexOp::create(body, body.getIndexType(), ArrayRef(dim)));
  Expr isFirst = position.to(body.getI64Type()) < border;

  IRMapping mapping;
  for (auto [index, lhs, rhs] :
       llvm::enumerate(first.getInputs(), second.getInputs())) {
    Dims indexing = getInputIndexing(first, index);
    std::optional<int64_t> axis = findAxis(indexing, dim);
    Value element = generic.read(
        axis ? tensor::ConcatOp::create(builder, *axis, ValueRange{lhs, rhs})
             : lhs,
        indexing);
    if (!axis && !isSameTensor(lhs, rhs))
      element = arith::SelectOp::create(body, isFirst, element,
                                        generic.read(rhs, indexing));
    mapping.map(first.getBody()->getArgument(index), element);
  }
  for (auto [index, value] :
       llvm::enumerate(generic.inlineBody(first, mapping)))
    generic.write(value, getResultIndexing(first, index));
  GenericOp joint = generic.create(builder);

  SmallVector<std::pair<Value, Value>> replacements;
  for (OpResult whole : joint.getResults()) {
    unsigned index = whole.getResultNumber();
    int64_t axis = *findAxis(getResultIndexing(first, index), dim);
    Extents sizes = tensor::getMixedSizes(builder, builder.getLoc(), whole);
    Extents offsets(sizes.size(), builder.getIndexAttr(0));
    Extents strides(sizes.size(), builder.getIndexAttr(1));
    for (GenericOp op : {first, second}) {
      offsets[axis] = builder.getIndexAttr(op == first ? 0 : border);
      sizes[axis] = op.getExtents()[dim];
      Value slice = tensor::ExtractSliceOp::create(builder, whole, offsets,
                                                   sizes, strides);
      replacements.emplace_back(op.getResult(index),
                                castTensor(builder, slice, op.getType(index)));
    }
  }
  dependents.moveAfter(rewriter, second->getPrevNode());
  for (auto [result, slice] : replacements)
    rewriter.replaceAllUsesWith(result, slice);
  eraseWithDeadOperands(rewriter, second);
  eraseWithDeadOperands(rewriter, first);
}

static LogicalResult tryToJoin(RewriterBase &rewriter, GenericOp first,
                               GenericOp second) {
  if (!areSiblings(first, second))
    return failure();
  detachShapeQueries(rewriter, first);
  Dependents dependents(first, second);
  if (!dependents.canMove() ||
      llvm::any_of(second->getOperands(),
                   [&](Value operand) { return dependents.affect(operand); }))
    return failure();
  for (int64_t dim : llvm::reverse(llvm::seq<int64_t>(first.getNumDims()))) {
    if (getElementDims(first)[dim] && canJoinAlong(first, second, dim)) {
      join(rewriter, first, second, dim, dependents);
      return success();
    }
  }
  return failure();
}

namespace {
struct JoinSiblingsPass
    : norm::impl::NormJoinSiblingsPassBase<JoinSiblingsPass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(verifyOrder(getOperation())))
      return signalPassFailure();
    IRRewriter rewriter(&getContext());
    SmallVector<GenericOp> ops;
    getOperation()->walk([&](GenericOp op) { ops.push_back(op); });
    for (size_t next = 1; next < ops.size(); ++next) {
      GenericOp first = ops[next - 1], second = ops[next];
      Location loc = second.getLoc();
      if (first->getBlock() != second->getBlock() ||
          failed(tryToJoin(rewriter, first, second)))
        continue;
      if (remarks)
        emitRemark(loc, "joined with the op before it, which does the same");
      ++next;
    }
  }
};
} // namespace
