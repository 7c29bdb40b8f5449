//===- MatmulForm.cpp - A product as a library's batched matmul -----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/MatmulForm.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::norm;

MatmulForm::MatmulForm(DotOp dot) {
  GenericOp op = dot.getParentOp();
  extents = llvm::map_to_vector(op.getExtents(), SymbolicSize::of);
  for (auto [access, operand] : llvm::zip_equal(operands, dot.getOperands())) {
    unsigned index = cast<BlockArgument>(operand).getArgNumber();
    access = Access::ofInput(op.getInputs()[index], getInputIndexing(op, index),
                             extents);
  }

  auto isSummed = [&](int64_t dim) {
    return llvm::is_contained(dot.getDims(), dim);
  };
  const Dims &lhs = operands[0].indexing, &rhs = operands[1].indexing;
  for (int64_t dim : lhs)
    if (dim != kUnitAxis)
      (isSummed(dim)                  ? k
       : llvm::is_contained(rhs, dim) ? batch
                                      : m)
          .push_back(dim);
  for (int64_t dim : rhs)
    if (dim != kUnitAxis && !llvm::is_contained(lhs, dim))
      n.push_back(dim);
}

Dims MatmulForm::getResultDims() const {
  return llvm::to_vector_of<int64_t>(llvm::concat<const int64_t>(batch, m, n));
}

std::array<Dims, 3> MatmulForm::getOperandAxes(unsigned operand) const {
  if (operand == 0)
    return {batch, m, k};
  return {batch, k, n};
}

bool MatmulForm::isAddressable(unsigned operand) const {
  const Access &access = operands[operand];
  std::array<Dims, 3> axes = getOperandAxes(operand);
  std::array<Run, 3> runs;
  for (auto [dims, run] : llvm::zip_equal(axes, runs)) {
    SmallVector<Run> found = access.getRuns(dims);
    if (found.size() > 1)
      return false;
    run = found.empty() ? Run{1, 1} : found.front();
    if (run.extent == 0)
      return true;
    if (run.stride.getFactor() < 0)
      return false;
  }

  // Strides that come from slicing a buffer never make lines overlap, but ones
  // that a function declares may.
  auto isLine = [&](const Run &along, const Run &across) {
    bool mayOverlap = getDeclaredStrides(access.root) && across.extent != 1 &&
                      !(along.extent.isStatic() &&
                        along.extent.getFactor() <= across.stride.getFactor());
    return along.stride == 1 && !mayOverlap;
  };
  return isLine(runs[2], runs[1]) || isLine(runs[1], runs[2]);
}

DotOp norm::getPlainMatmul(GenericOp op) {
  if (op.getNumResults() != 1 || op.getAllReduce())
    return {};
  Value value = op.getYieldedValues().front();
  auto round = value.getDefiningOp<arith::TruncFOp>();
  auto dot = (round ? round.getIn() : value).getDefiningOp<DotOp>();
  if (!dot || (round && (round.getType() != dot.getLhs().getType() ||
                         round.getRoundingmode())))
    return {};
  return getResultIndexing(op, 0) == MatmulForm(dot).getResultDims() ? dot
                                                                     : DotOp();
}
