//===- Rounds.cpp - The order of a body's statistics ----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Rounds.h"

using namespace mlir;
using namespace mlir::norm;

bool norm::makesParts(ArrayRef<int64_t> dims, int64_t size,
                      ArrayRef<int64_t> row) {
  // A warp of vectors of 16-bit roots.
  constexpr int64_t kMaxSize = 256;
  return size > 1 && size <= kMaxSize && llvm::isPowerOf2_64(size) &&
         dims.size() <= row.size() &&
         std::is_permutation(dims.begin(), dims.end(), row.end() - dims.size());
}

ArrayRef<int64_t> norm::getSpan(ArrayRef<int64_t> dims, ArrayRef<int64_t> row) {
  if (dims.empty())
    return {};
  return {std::search(row.begin(), row.end(), dims.begin(), dims.end()),
          row.end()};
}

bool norm::isReduced(Value value) {
  return value.getDefiningOp() && isStatistic(value.getDefiningOp());
}

SetVector<Operation *> norm::findReductionsBehind(ValueRange roots) {
  return findOpsBehind(roots, isStatistic);
}

bool norm::isFullSizeResult(GenericOp op, unsigned index) {
  return !getElementDims(op).test(
      toDimSet(getResultIndexing(op, index), op.getNumDims()));
}

Rounds::Rounds(GenericOp op) {
  SmallVector<Value> roots;
  for (auto [index, value] : llvm::enumerate(op.getYieldedValues()))
    if (isFullSizeResult(op, index))
      roots.push_back(value);
  for (Operation &nested : *op.getBody())
    if (isStatistic(&nested) && !isa<SumOp>(nested))
      roots.push_back(nested.getResult(0));
  SetVector<Value> awaited = findSources(roots, [](Value) { return true; });

  DimSet elementDims = getElementDims(op);
  DenseMap<Operation *, unsigned> depths;
  for (Operation &nested : *op.getBody()) {
    unsigned depth = 0;
    for (Value operand : getBodyOperands(&nested))
      depth = std::max(depth, depths.lookup(operand.getDefiningOp()));
    depths[&nested] = depth + isStatistic(&nested);
    if (!isStatistic(&nested))
      continue;
    DimSet dims =
        toDimSet(cast<DomainOpInterface>(nested).getDims(), op.getNumDims()) &
        elementDims;
    Round *round = llvm::find_if(rounds, [&](const Round &other) {
      return other.depth == depth && other.dims == dims &&
             other.statistics.front().getType() ==
                 nested.getResult(0).getType();
    });
    auto isEarlier = [&](const Round &other) { return other.depth <= depth; };
    if (round == rounds.end())
      round = rounds.insert(llvm::partition_point(rounds, isEarlier),
                            {depth, dims});
    round->statistics.push_back(&nested);
    round->isAwaited |= llvm::any_of(nested.getResults(), [&](Value result) {
      return awaited.contains(result);
    });
  }
}

const Round &Rounds::of(Operation *statistic) const {
  return *llvm::find_if(rounds, [&](const Round &round) {
    return llvm::any_of(round.statistics, [&](const Statistic &member) {
      return member.op == statistic;
    });
  });
}

const Round &Rounds::getMain() const {
  auto getRank = [](const Round &round) {
    return round.isAwaited ? round.dims.count() + 1 : 0;
  };
  return *llvm::max_element(rounds, [&](const Round &lhs, const Round &rhs) {
    return getRank(lhs) < getRank(rhs);
  });
}
