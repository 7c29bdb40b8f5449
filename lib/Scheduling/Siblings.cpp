//===- Siblings.cpp - Ops that differ only in their operands --------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Siblings.h"
#include "Analysis/Pieces.h"
#include "Dialect/Norm/GenericBuilder.h"
#include "Support/Expr.h"
#include "Transforms/Fusion/Dependences.h"
#include "Transforms/Fusion/Refinement.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::norm;

bool norm::isSameTensor(Value lhs, Value rhs) {
  return lhs.getType() == rhs.getType() &&
         getReshapeChain(lhs).front() == getReshapeChain(rhs).front();
}

bool norm::computeAlike(GenericOp first, GenericOp second) {
  return first.getInputMaps() == second.getInputMaps() &&
         first.getResultMaps() == second.getResultMaps() &&
         OperationEquivalence::isRegionEquivalentTo(
             &first.getRegion(), &second.getRegion(),
             OperationEquivalence::IgnoreLocations);
}

bool norm::canJoinAlong(GenericOp first, GenericOp second, int64_t dim) {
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

/// Returns where each of `ops` starts along `dim`, and then where they end.
static SmallVector<int64_t> getBorders(ArrayRef<GenericOp> ops, int64_t dim) {
  SmallVector<int64_t> borders = {0};
  for (GenericOp op : ops)
    borders.push_back(borders.back() + op.getStaticExtents()[dim]);
  return borders;
}

GenericOp norm::createJoint(OpBuilder &outer, ArrayRef<GenericOp> ops,
                            int64_t dim, const IRMapping &wholes) {
  GenericOp first = ops.front();
  ImplicitLocOpBuilder builder(first.getLoc(), outer);
  SmallVector<int64_t> borders = getBorders(ops, dim);
  Extents extents = first.getExtents();
  extents[dim] = builder.getIndexAttr(borders.back());
  GenericBuilder generic(first.getLoc(), extents);
  ImplicitLocOpBuilder &body = generic.body();
  Expr position =
      Expr(body, IndexOp::create(body, body.getIndexType(), ArrayRef(dim)))
          .to(body.getI64Type());

  auto read = [&](unsigned index) {
    auto inputs = llvm::map_to_vector(
        ops, [&](GenericOp op) -> Value { return op.getInputs()[index]; });
    Dims indexing = getInputIndexing(first, index);
    if (Value whole = wholes.lookupOrNull(inputs.front()))
      return generic.read(whole, indexing);
    if (std::optional<int64_t> axis = findAxis(indexing, dim))
      return generic.read(tensor::ConcatOp::create(builder, *axis, inputs),
                          indexing);
    Value element = generic.read(inputs.front(), indexing);
    for (size_t next : llvm::seq<size_t>(1, inputs.size())) {
      if (isSameTensor(inputs[next - 1], inputs[next]))
        continue;
      Expr isBefore = position < borders[next];
      element = arith::SelectOp::create(body, isBefore, element,
                                        generic.read(inputs[next], indexing));
    }
    return element;
  };
  IRMapping mapping;
  for (BlockArgument argument : first.getBody()->getArguments())
    mapping.map(argument, read(argument.getArgNumber()));
  for (auto [index, value] :
       llvm::enumerate(generic.inlineBody(first, mapping)))
    generic.write(value, getResultIndexing(first, index));
  return generic.create(builder);
}

IRMapping norm::sliceJoint(OpBuilder &outer, GenericOp joint,
                           ArrayRef<GenericOp> ops, int64_t dim) {
  ImplicitLocOpBuilder builder(joint.getLoc(), outer);
  SmallVector<int64_t> borders = getBorders(ops, dim);
  IRMapping slices;
  for (OpResult whole : joint.getResults()) {
    unsigned index = whole.getResultNumber();
    int64_t axis = *findAxis(getResultIndexing(joint, index), dim);
    Extents sizes = tensor::getMixedSizes(builder, builder.getLoc(), whole);
    Extents offsets(sizes.size(), builder.getIndexAttr(0));
    Extents strides(sizes.size(), builder.getIndexAttr(1));
    for (auto [at, op] : llvm::enumerate(ops)) {
      offsets[axis] = builder.getIndexAttr(borders[at]);
      sizes[axis] = builder.getIndexAttr(borders[at + 1] - borders[at]);
      Value slice = tensor::ExtractSliceOp::create(builder, whole, offsets,
                                                   sizes, strides);
      Value result = op->getResult(index);
      slices.map(result, castTensor(builder, slice, result.getType()));
    }
  }
  return slices;
}

void norm::replaceBySlices(RewriterBase &rewriter, ArrayRef<GenericOp> ops,
                           const IRMapping &slices) {
  for (GenericOp op : llvm::reverse(ops)) {
    for (Value result : op.getResults())
      rewriter.replaceAllUsesWith(result, slices.lookup(result));
    eraseWithDeadOperands(rewriter, op);
  }
}
