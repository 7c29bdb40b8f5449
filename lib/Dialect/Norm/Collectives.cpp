//===- Collectives.cpp - The ops that span ranks --------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A comment such as (3) refers to the constraint of that number in the op's
// description.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Norm/NamedOps.h"

using namespace mlir;
using namespace mlir::norm;

Value norm::detail::findComm(ValueRange operands) {
  auto comm = llvm::find_if(operands, llvm::IsaPred<TypedValue<CommType>>);
  return comm == operands.end() ? Value() : *comm;
}

SmallVector<Value, 2> norm::detail::getPresent(ArrayRef<Value> values) {
  return llvm::filter_to_vector<2>(values, [](Value value) { return value; });
}

LogicalResult norm::detail::verifyCommAndScale(Operation *op,
                                               ValueRange operands) {
  if (!operands.empty() && isa<CommType>(operands.front().getType()))
    operands = operands.drop_front();
  if (operands.size() > 1 || findComm(operands))
    return op->emitOpError("takes at most one communicator, and then at most "
                           "one scale");
  return success();
}

LogicalResult SyncBatchNormOp::verify() { return verifyBatchNorm(*this); }

LogicalResult
SyncBatchNormOp::reifyResultShapes(OpBuilder &builder,
                                   ReifiedRankedShapedTypeDims &shapes) {
  return reifyAlong(*this, getKeptAxes(*this), builder, shapes);
}

LogicalResult SyncBatchNormGradOp::verify() {
  Dims kept = getKeptAxes(*this);
  Checker check = checkGradients(*this).axes(getAxes()); // (1), (2)
  return checkParameters(check, *this, kept)             // (3)
      .spans("mean", getMean(), kept)                    // (4)
      .spans("rstd", getRstd(), kept);
}

LogicalResult
SyncBatchNormGradOp::reifyResultShapes(OpBuilder &builder,
                                       ReifiedRankedShapedTypeDims &shapes) {
  return reifyAlong(*this, getKeptAxes(*this), builder, shapes);
}

ArrayRef<int64_t> AllReduceOp::getReducedDims() {
  return getStatistics().front().getDefiningOp<DomainOpInterface>().getDims();
}

LogicalResult AllReduceOp::verify() {
  ValueRange rest = getStatistics();
  if (rest.empty()) // (1)
    return emitOpError("needs at least one statistic");
  while (!rest.empty()) {
    Operation *source = rest.front().getDefiningOp();
    if (!source || !isStatistic(source) ||
        !llvm::equal(source->getResults(),
                     rest.take_front(source->getNumResults())))
      return emitOpError("takes all the results of each statistic, in order");
    ArrayRef<int64_t> dims = cast<DomainOpInterface>(source).getDims();
    if (dims != getReducedDims()) // (2)
      return emitOpError() << "has statistics over both [" << getReducedDims()
                           << "] and [" << dims << "]";
    rest = rest.drop_front(source->getNumResults());
  }
  for (int64_t dim : getDims())
    if (llvm::is_contained(getReducedDims(), dim)) // (3)
      return emitOpError() << "is per dimension " << dim
                           << ", which its statistics reduce";

  auto hasOtherType = [&](Type type) { return type != getCount().getType(); };
  if (getMerged().size() != getStatistics().size() ||
      llvm::any_of(getStatistics().getTypes(), hasOtherType) ||
      llvm::any_of(getMerged().getTypes(), hasOtherType))
    return emitOpError("must give a count and one result per statistic, all "
                       "of the statistics' type");
  return success();
}
