//===- ReadLinalg.cpp - Reads the maps and reductions of linalg ops -------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Uniform.h"
#include "Support/Scalars.h"
#include "Transforms/Raising/Reader.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::raising;

/// Returns the loops that `expr` adds up, other than those of extent 1.
static FailureOr<SmallVector<unsigned>>
getAddedLoops(AffineExpr expr, ArrayRef<SymbolicSize> extents) {
  SmallVector<unsigned> loops;
  bool isSum = true;
  expr.walk([&](AffineExpr part) {
    if (auto loop = dyn_cast<AffineDimExpr>(part)) {
      if (!extents[loop.getPosition()].isOne())
        loops.push_back(loop.getPosition());
    } else {
      isSum &= part.getKind() == AffineExprKind::Add || part == 0;
    }
  });
  if (!isSum)
    return failure();
  return loops;
}

void Reader::readArgument(linalg::LinalgOp op, BlockArgument argument) {
  OpOperand &operand = op->getOpOperand(argument.getArgNumber());
  Access access;
  for (auto [axis, expr] :
       llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults())) {
    if (auto loop = dyn_cast<AffineDimExpr>(expr))
      access.push_back(node.access[loop.getPosition()]);
    else if (expr == 0 && sizes.getExtent(operand.get(), axis).isOne())
      access.emplace_back();
    else
      return;
  }
  copy(operand.get(), access);
}

/// Reads a pooling along one axis, whose only reduction has `size` points.
void Reader::readWindow(linalg::LinalgOp op, Value summand, const Access &loops,
                        const SymbolicSize &size) {
  OpOperand &input =
      op->getOpOperand(cast<BlockArgument>(summand).getArgNumber());
  SmallVector<SymbolicSize> extents = getLoopExtents(sizes, op);
  Access access;
  Position offset = std::exchange(node.bound, {});
  for (auto [axis, expr] :
       llvm::enumerate(op.getMatchingIndexingMap(&input).getResults())) {
    FailureOr<SmallVector<unsigned>> added = getAddedLoops(expr, extents);
    if (failed(added))
      return;
    SymbolicSize extent = sizes.getExtent(input.get(), axis);
    Access parts = llvm::map_to_vector<4>(
        *added, [&](unsigned loop) { return loops[loop]; });
    if (auto *found = llvm::find(parts, offset); found != parts.end()) {
      parts.erase(found);
      if (parts.size() > 1 || !node.bound.empty())
        return;
      node.centre = flatten(parts);
      access.push_back(node.bound = space.create(extent));
    } else if (parts.size() <= 1 &&
               (isa<AffineDimExpr>(expr) ||
                extent == (parts.empty() ? SymbolicSize(1)
                                         : extents[added->front()]))) {
      access.push_back(flatten(parts));
    } else {
      return;
    }
  }
  if (offset.size() == 1 && size.isStatic() && !node.bound.empty())
    define(NodeKind::Window, graph.get(input.get(), access));
}

void Reader::readLinalg(linalg::LinalgOp op, OpResult result) {
  SmallVector<SymbolicSize> extents = getLoopExtents(sizes, op);
  Access loops(extents.size());
  llvm::SmallBitVector kept(extents.size());
  for (auto [axis, expr] :
       llvm::enumerate(op.getIndexingMapMatchingResult(result).getResults())) {
    auto loop = dyn_cast<AffineDimExpr>(expr);
    if (loop ? kept.test(loop.getPosition())
             : expr != 0 || !sizes.getExtent(result, axis).isOne())
      return;
    if (loop) {
      kept.set(loop.getPosition());
      loops[loop.getPosition()] = node.access[axis];
    }
  }
  for (auto [loop, kind] : llvm::enumerate(op.getIteratorTypesArray())) {
    if (kept.test(loop) || extents[loop].isOne())
      continue;
    std::optional<SymbolicSize> count = multiply(node.count, extents[loop]);
    if (kind != utils::IteratorType::reduction || !count)
      return;
    node.count = *count;
    loops[loop] = space.create(extents[loop]);
    llvm::append_range(node.bound, loops[loop]);
  }

  OpOperand *init = op.getDpsInitOperand(result.getResultNumber());
  Value yielded = op.getBlock()->back().getOperand(result.getResultNumber());
  if (node.bound.empty())
    return define(NodeKind::Copy, getScalar(graph, op, yielded, loops));

  Value partial = op.getMatchingBlockArgument(init);
  auto [add, summand] = matchCombiner(yielded, partial);
  if (!isa_and_nonnull<arith::AddFOp>(add))
    return;
  node.startsFromZero = isUniformZero(init->get());
  auto argument = dyn_cast<BlockArgument>(summand);
  if (argument && argument.getOwner() == op.getBlock() &&
      !op.getMatchingIndexingMap(&op->getOpOperand(argument.getArgNumber()))
           .isProjectedPermutation(/*allowZeroInResults=*/true))
    return readWindow(op, summand, loops, node.count);
  define(NodeKind::Sum, getScalar(graph, op, summand, loops));
}
