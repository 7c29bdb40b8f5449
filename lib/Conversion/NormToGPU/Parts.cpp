//===- Parts.cpp - Groups that several blocks share -----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Parts.h"
#include "Support/ControlFlow.h"

using namespace mlir;
using namespace mlir::norm;

Parts::Parts(Host &host, const BoundOp &op, int64_t parts)
    : groups(Access::dense(op.structure.getStatisticType(),
                           op.structure.getRowAxes().groups,
                           op.structure.extents)),
      host(host), structure(op.structure), parts(parts),
      hasCounts(structure.hasMoments()) {
  Product words = structure.getExtent(groups.indexing) * parts *
                  (structure.getNumPartialValues() + hasCounts);
  partials = allocate(Access::dense(groups.element, 0, words));
}

/// Other blocks write these buffers, so no load may move across a wait.
Operand Parts::allocate(const Access &access) {
  Operand buffer = host.allocate(access);
  buffer.mayAlias = true;
  return buffer;
}

PartialTable Parts::getTable(Kernel &kernel) {
  Value buffer = kernel.getBuffer(partials);
  return {kernel, buffer,
          kernel.evaluate(structure.getExtent(groups.indexing) * parts),
          structure.getNumPartialValues(), hasCounts};
}

Expr Parts::getFirstEntry(Kernel &kernel, const Site &group) {
  return getOffsets(kernel, groups, group) * parts;
}

void Parts::store(Kernel &kernel, ArrayRef<MergedGroup> merged, Expr part) {
  PartialTable table = getTable(kernel);
  for (const MergedGroup &group : merged)
    when(group.site.active, [&] {
      table.store(getFirstEntry(kernel, group.site) + part, group.partial);
    });
}

Partial Parts::merge(Kernel &kernel, const Site &group, int64_t team,
                     function_ref<void()> meanwhile) {
  Expr first = getFirstEntry(kernel, group);
  return getTable(kernel).merge(
      structure, parts, std::min<int64_t>(llvm::PowerOf2Ceil(parts), team),
      [&](Expr part) { return first + part; }, meanwhile);
}

void Parts::storeStatistics(Kernel &kernel, const Site &group,
                            const Exprs &results) {
  while (statistics.size() < results.size())
    statistics.push_back(allocate(groups));
  for (auto [buffer, result] : llvm::zip_equal(statistics, results))
    norm::store(kernel, buffer, group, result);
}

Exprs Parts::loadStatistics(Kernel &kernel, const Site &site) {
  return llvm::map_to_vector(statistics, [&](const Operand &buffer) {
    return load(kernel, buffer, site);
  });
}

void Parts::share(Phases &phases) {
  bindStatistics(*phases.outer, structure,
                 loadStatistics(phases.kernel, phases.outer->getSite()));
}

void Parts::remerge(Phases &phases, Expr ownsGroups,
                    function_ref<void()> meanwhile) {
  phases.publish(phases.mapping->collect([&](const Site &group, int64_t team) {
    return merge(phases.kernel, group, team, std::exchange(meanwhile, nullptr));
  }),
                 ownsGroups);
}
