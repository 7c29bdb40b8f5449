//===- Exchange.cpp - The collective between the kernels of a split -------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Exchange.h"
#include "Dialect/Host/HostOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::norm;

Exchange::Exchange(Host &host, const Structure &structure, AllReduceOp op)
    : host(host), structure(structure), op(op),
      groups(Access::dense(op.getCount().getType(), op.getDims(),
                           structure.extents)),
      numGroups(host.evaluate(structure.getExtent(op.getDims()))),
      numRanks(getNumRanks(host.builder, getOuterComm(op))) {
  Message message(op, numGroups);
  header = message.getHeader(
      host.evaluate(structure.getExtent(op.getReducedDims())));
  Expr words = message.getWords();
  send = allocate(words);
  receive = allocate(words * numRanks);
  receive.isInput = true;
}

Operand Exchange::allocate(Expr words) {
  return host.allocate(
      Access::dense(groups.element, 0, Product::of(Value(words))));
}

void Exchange::post(Kernel &kernel, const Site &site, const Exprs &statistics) {
  SmallVector<Value> values;
  for (Operation *statistic : structure.statistics)
    llvm::append_range(values, statistic->getResults());

  Value buffer = kernel.getBuffer(send);
  when(site.active, [&] {
    Message message(op, kernel.capture(numGroups));
    Expr group = getOffsets(kernel, groups, site);
    for (auto [field, value] : llvm::enumerate(op.getStatistics()))
      storeScalar(buffer, message.getOffset(field, group),
                  statistics[llvm::find(values, value) - values.begin()]);
    when(eq(group, 0), [&] {
      for (auto [index, word] : llvm::enumerate(header)) {
        Expr offset = kernel.constant(index);
        storeScalar(buffer, offset, kernel.capture(word));
      }
    });
  });
}

void Exchange::gather() {
  auto getMemRef = [](const Operand &buffer) {
    return buffer.base.getDefiningOp<memref::ExtractStridedMetadataOp>()
        .getSource();
  };
  host::AllGatherOp::create(host.builder, getOuterComm(op), getMemRef(send),
                            getMemRef(receive));
}

Exprs Exchange::merge(Kernel &kernel, const Site &site) {
  Value buffer = kernel.getBuffer(receive);
  Message message(op, kernel.capture(numGroups));
  Expr ranks = kernel.capture(numRanks);
  return message.merge(ranks, getOffsets(kernel, groups, site),
                       [&](Expr offset) { return loadScalar(buffer, offset); });
}
