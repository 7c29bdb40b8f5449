//===- PartialTable.cpp - Partial statistics in memory --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/PartialTable.h"
#include "Dialect/Kernel/KernelOps.h"

using namespace mlir;
using namespace mlir::norm;

PartialTable PartialTable::inShared(Kernel &kernel, const Partial &like,
                                    int64_t size, int64_t countPeriod) {
  bool hasCounts = like.count && !like.count.isConstant();
  int64_t numValues = like.values.size();
  int64_t numCounts = countPeriod ? countPeriod : size;
  Value buffer = kernel.allocateShared(
      like.values.front().getType(), size * numValues + hasCounts * numCounts);
  PartialTable table(kernel, buffer, kernel.constant(size), like.statistics,
                     hasCounts);
  table.numValues = numValues;
  table.constantCount = hasCounts ? Expr() : like.count;
  table.countPeriod = countPeriod;
  table.isGuarded = like.isGuarded;
  return table;
}

void PartialTable::forEachField(Expr index, const Partial &partial,
                                function_ref<void(Expr, Expr)> visit) const {
  for (auto [field, value] : llvm::enumerate(partial.values))
    visit(size * field + index, value);
  if (hasCounts)
    when(countPeriod ? index < countPeriod : kernel.truth(),
         [&] { visit(size * numValues + index, partial.count); });
}

void PartialTable::store(Expr index, const Partial &partial) const {
  forEachField(index, partial, [&](Expr offset, Expr value) {
    storeScalar(buffer, offset, value);
  });
}

Partial PartialTable::load(Expr index, Expr isPresent) const {
  Partial partial = {statistics, {}, {}, isGuarded};
  SmallVector<Reducer> reducers = getReducerOfEachValue(statistics);
  for (int64_t field : llvm::seq(numValues)) {
    Expr value = loadScalar(buffer, size * field + index);
    partial.values.push_back(isPresent ? reducers[field].mask(isPresent, value)
                                       : value);
  }
  partial.count = constantCount;
  if (hasCounts) {
    Expr at = countPeriod ? index % countPeriod : index;
    partial.count = loadScalar(buffer, size * numValues + at);
  }
  if (partial.count && isPresent)
    partial.count = zeroUnless(isPresent, partial.count);
  return partial;
}

Partial PartialTable::merge(int64_t count, int64_t numLanes,
                            function_ref<Expr(Expr)> getIndex,
                            function_ref<void()> meanwhile) const {
  Expr member = kernel.getThreadId() % numLanes;
  SmallVector<Partial> partials;
  for (int64_t first = 0; first < count; first += numLanes) {
    Expr entry = member + first;
    Expr isPresent = first + numLanes <= count ? kernel.truth() : entry < count;
    partials.push_back(load(getIndex(zeroUnless(isPresent, entry)), isPresent));
  }
  if (meanwhile)
    meanwhile();
  return norm::merge(kernel, partials, numLanes);
}

Value PartialTable::initMbarrier(int64_t entries) const {
  int64_t bytes =
      cast<MemRefType>(buffer.getType()).getElementTypeBitWidth() / 8;
  return kernel.initMbarrier(entries * (numValues + hasCounts) * bytes);
}

void PartialTable::send(Expr index, const Partial &partial, Expr isSender,
                        Value mbarrier, int64_t blocks,
                        int64_t numLanes) const {
  Expr member = kernel.getThreadId() % numLanes;
  for (int64_t first = 0; first < blocks; first += numLanes) {
    Expr block = member + first;
    when(isSender & (block < blocks), [&] {
      forEachField(index, partial, [&](Expr offset, Expr value) {
        kernel::SendOp::create(kernel.builder, value, buffer, offset, mbarrier,
                               block);
      });
    });
  }
}
