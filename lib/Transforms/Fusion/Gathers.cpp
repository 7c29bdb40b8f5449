//===- Gathers.cpp - Rows that a body looks up by position ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Sizes.h"
#include "Transforms/Fusion/Neighbour.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::norm;

LogicalResult Neighbour::describeGather(tensor::ExtractOp extract) {
  auto linalgOp = cast<linalg::LinalgOp>(op);
  Value table = extract.getTensor();
  if (!isSupportedOperand(table.getType()) ||
      table.getParentBlock() == linalgOp.getBlock())
    return failure();

  SizeAnalysis sizes;
  OpOperand *init = linalgOp.getDpsInitOperand(0);
  auto spans = [&](int64_t dim, size_t axis) {
    std::optional<int64_t> resultAxis = findAxis(results.front(), dim);
    return resultAxis && sizes.getExtent(table, static_cast<int64_t>(axis)) ==
                             sizes.getExtent(init->get(), *resultAxis);
  };
  Dims indexing;
  SmallVector<unsigned> computed;
  for (auto [axis, position] : llvm::enumerate(extract.getIndices())) {
    auto index = position.getDefiningOp<linalg::IndexOp>();
    int64_t dim = index ? static_cast<int64_t>(index.getDim()) : kUnitAxis;
    bool isOwn = index ? spans(dim, axis) && !llvm::is_contained(indexing, dim)
                       : extract.getTensor().getType().getDimSize(axis) == 1 &&
                             matchPattern(position, m_Zero());
    if (!isOwn)
      computed.push_back(axis);
    indexing.push_back(isOwn ? dim : numDims);
  }
  if (computed.size() > 1)
    return failure();
  // At the op's own point, it is an input like any other.
  aliases.push_back(computed.empty() ? extract.getResult() : table);
  if (!computed.empty()) {
    ++numDims;
    gathers[extract] = {static_cast<unsigned>(inputs.size()), computed.front()};
  }
  inputs.push_back({table, indexing});
  return success();
}

Dims Neighbour::getTableDims() const {
  if (auto generic = dyn_cast<GenericOp>(op))
    return toDims(norm::getTableDims(generic));
  return llvm::map_to_vector(
      llvm::make_second_range(gathers), [&](const Gather &gather) {
        return inputs[gather.input].indexing[gather.axis];
      });
}

Value Neighbour::emitGather(ImplicitLocOpBuilder &outer, const Gather &gather,
                            Value element, Value position,
                            const Substitution &substitution) const {
  ImplicitLocOpBuilder body(op->getLoc(), outer);
  // A kernel with an index in its body has 64-bit addresses.
  if (auto cast = position.getDefiningOp<arith::IndexCastOp>())
    position = cast.getIn();
  Type i64 = body.getI64Type();
  if (position.getType().isIndex())
    position = arith::IndexCastOp::create(body, i64, position);
  else if (position.getType() != i64)
    position = arith::ExtSIOp::create(body, i64, position);
  return TakeOp::create(
      body, element.getType(), element, position,
      substitution[inputs[gather.input].indexing[gather.axis]]);
}
