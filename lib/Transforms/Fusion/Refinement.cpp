//===- Refinement.cpp - Follows a domain through reshapes -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Fusion/Refinement.h"
#include "Transforms/Fusion/Neighbour.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::norm;

bool norm::isReshape(Operation *op) {
  if (isFreeReshape(op))
    return true;
  return isa_and_nonnull<tensor::ExpandShapeOp, tensor::CollapseShapeOp,
                         tensor::CastOp>(op) &&
         isa<RankedTensorType>(op->getOperand(0).getType()) &&
         isa<RankedTensorType>(op->getResult(0).getType());
}

ReshapeChain norm::getReshapeChain(Value tensor) {
  ReshapeChain chain = {tensor};
  while (isReshape(chain.back().getDefiningOp()))
    chain.push_back(chain.back().getDefiningOp()->getOperand(0));
  std::reverse(chain.begin(), chain.end());
  return chain;
}

Refinement::Refinement(GenericOp op) : op(op) {
  for (int64_t size : op.getStaticExtents())
    pieces.push_back({size});
}

int64_t Refinement::cut(int64_t whole, Piece part) {
  pieces[whole].parts.push_back(pieces.size());
  pieces.push_back(std::move(part));
  return pieces.size() - 1;
}

Dims Refinement::getLeaves(ArrayRef<int64_t> roots) const {
  Dims leaves;
  for (int64_t root : roots) {
    if (pieces[root].parts.empty())
      leaves.push_back(root);
    else
      llvm::append_range(leaves, getLeaves(pieces[root].parts));
  }
  return leaves;
}

Dims Refinement::getAllLeaves() const {
  return getLeaves(getOtherDims({}, GenericOp(op).getNumDims()));
}

/// Shares `run` out among the axes `group` of `tensor`, from the innermost on.
LogicalResult Refinement::distribute(Dims run, Value tensor,
                                     ArrayRef<int64_t> group, Axes &axes) {
  ArrayRef<int64_t> shape = cast<ShapedType>(tensor.getType()).getShape();
  Dims open = llvm::filter_to_vector(
      group, [&](int64_t axis) { return shape[axis] != 1; });
  run = getLeaves(run);

  while (open.size() > 1 && run.size() > 1) {
    int64_t axis = open.pop_back_val();
    for (int64_t needed = shape[axis]; needed != 1;) {
      // A dynamic size is negative.
      if (run.empty() || needed <= 0 || pieces[run.back()].size <= 0)
        return failure();
      int64_t piece = run.pop_back_val(), size = pieces[piece].size;
      if (size > needed && size % needed == 0) {
        run.push_back(cut(piece, {size / needed}));
        piece = cut(piece, {needed});
      } else if (needed % size != 0) {
        return failure();
      }
      axes[axis].insert(axes[axis].begin(), piece);
      needed /= pieces[piece].size;
    }
  }

  if (open.empty())
    return success(run.empty());
  if (open.size() == 1)
    axes[open.front()] = run;
  else if (run.size() == 1)
    for (int64_t axis : open)
      axes[axis] = {cut(run.front(), {shape[axis], tensor, axis})};
  return success();
}

FailureOr<Refinement::Axes> Refinement::follow(ArrayRef<int64_t> indexing,
                                               ArrayRef<Value> shapes) {
  Axes axes;
  for (int64_t dim : indexing)
    axes.push_back(dim == kUnitAxis || pieces[dim].size == 1 ? Dims()
                                                             : Dims{dim});

  for (auto [from, to] : llvm::zip(shapes, shapes.drop_front())) {
    Operation *reshape = to.getDefiningOp();
    if (!isReshape(reshape) || reshape->getOperand(0) != from)
      reshape = from.getDefiningOp();
    size_t rank = cast<ShapedType>(to.getType()).getRank();
    if (isFreeReshape(reshape)) {
      Axes next(rank);
      if (failed(distribute(substitute(getOtherDims({}, axes.size()), axes), to,
                            getOtherDims({}, rank), next)))
        return failure();
      axes = std::move(next);
      continue;
    }
    if (rank == axes.size())
      continue;
    // Only a cast can have shown that these pieces have extent 1.
    if (rank == 0 && !llvm::all_of(axes, std::mem_fn(&Dims::empty)))
      return failure();

    auto expand = dyn_cast<tensor::ExpandShapeOp>(reshape);
    SmallVector<ReassociationIndices, 4> groups =
        expand
            ? expand.getReassociationIndices()
            : cast<tensor::CollapseShapeOp>(reshape).getReassociationIndices();
    Axes next(rank);
    for (auto [axis, group] : llvm::enumerate(groups)) {
      if (rank < axes.size())
        next[axis] = substitute(group, axes);
      else if (failed(distribute(axes[axis], to, group, next)))
        return failure();
    }
    axes = std::move(next);
  }
  return axes;
}

Dims Refinement::resolve(ArrayRef<int64_t> roots) const {
  Dims all = getAllLeaves();
  return llvm::map_to_vector(getLeaves(roots), [&](int64_t leaf) -> int64_t {
    return llvm::find(all, leaf) - all.begin();
  });
}

Substitution Refinement::getSubstitution() const {
  return llvm::map_to_vector(llvm::seq<int64_t>(GenericOp(op).getNumDims()),
                             [&](int64_t dim) { return resolve(dim); });
}

int64_t Refinement::getSize(ArrayRef<int64_t> dims) const {
  Dims leaves = getAllLeaves();
  uint64_t size = 1;
  for (int64_t dim : dims)
    size = llvm::SaturatingMultiply<uint64_t>(
        size, std::max<int64_t>(pieces[leaves[dim]].size, 0));
  return static_cast<int64_t>(std::min<uint64_t>(size, INT64_MAX));
}

Extents Refinement::getExtents(OpBuilder &builder) const {
  Extents own = GenericOp(op).getExtents();
  return llvm::map_to_vector(getAllLeaves(), [&](int64_t leaf) -> OpFoldResult {
    const Piece &piece = pieces[leaf];
    if (ShapedType::isStatic(piece.size))
      return builder.getIndexAttr(piece.size);
    if (!piece.tensor)
      return own[leaf];
    return tensor::DimOp::create(builder, op->getLoc(), piece.tensor,
                                 piece.axis)
        .getResult();
  });
}
