//===- SplitPartials.cpp - Groups that several blocks share ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/SplitPartials.h"
#include "Support/ControlFlow.h"

using namespace mlir;
using namespace mlir::norm;

SplitPartials::SplitPartials(HostBuilder &host, const BoundOp &op,
                             int64_t numSplits)
    : groups(Access::dense(op.analysis.getStatisticType(),
                           op.analysis.getRowAxes().groups,
                           op.analysis.extents)),
      host(host), analysis(op.analysis), numSplits(numSplits),
      hasCounts(analysis.hasMoments()) {
  SymbolicSize words = analysis.getExtent(groups.indexing) * numSplits *
                       (analysis.getNumPartialValues() + hasCounts);
  partials = allocate(Access::dense(groups.element, 0, words));
}

/// Other blocks write these buffers, so no load may move across a wait.
Operand SplitPartials::allocate(const Access &access) {
  Operand buffer = host.allocate(access);
  buffer.mayAlias = true;
  return buffer;
}

PartialTable SplitPartials::getTable(Kernel &kernel) {
  Value buffer = kernel.getBuffer(partials);
  return {kernel, buffer,
          kernel.evaluate(analysis.getExtent(groups.indexing) * numSplits),
          analysis.statistics, hasCounts};
}

Expr SplitPartials::getFirstEntry(Kernel &kernel, const Coordinates &group) {
  return getOffsets(kernel, groups, group) * numSplits;
}

void SplitPartials::store(Kernel &kernel, ArrayRef<MergedGroup> merged,
                          Expr splitIndex) {
  PartialTable table = getTable(kernel);
  for (const MergedGroup &group : merged)
    when(group.coords.active, [&] {
      table.store(getFirstEntry(kernel, group.coords) + splitIndex,
                  group.partial);
    });
}

Partial SplitPartials::merge(Kernel &kernel, const Coordinates &group,
                             int64_t numLanes, function_ref<void()> meanwhile) {
  Expr first = getFirstEntry(kernel, group);
  return getTable(kernel).merge(
      numSplits, std::min<int64_t>(llvm::PowerOf2Ceil(numSplits), numLanes),
      [&](Expr splitIndex) { return first + splitIndex; }, meanwhile);
}

void SplitPartials::storeStatistics(Kernel &kernel, const Coordinates &group,
                                    const Exprs &results) {
  while (statistics.size() < results.size())
    statistics.push_back(allocate(groups));
  for (auto [buffer, result] : llvm::zip_equal(statistics, results))
    norm::store(kernel, buffer, group, result);
}

Exprs SplitPartials::loadStatistics(Kernel &kernel, const Coordinates &coords) {
  return llvm::map_to_vector(statistics, [&](const Operand &buffer) {
    return load(kernel, buffer, coords);
  });
}

void SplitPartials::share(ReductionEmitter &emitter) {
  bindStatistics(
      *emitter.outer, analysis.statistics,
      loadStatistics(emitter.kernel, emitter.outer->getCoordinates()));
}

void SplitPartials::remerge(ReductionEmitter &emitter, Expr ownsGroups,
                            function_ref<void()> meanwhile) {
  emitter.publish(
      emitter.mapping->collect([&](const Coordinates &group, int64_t numLanes) {
        return merge(emitter.kernel, group, numLanes,
                     std::exchange(meanwhile, nullptr));
      }),
      ownsGroups);
}
