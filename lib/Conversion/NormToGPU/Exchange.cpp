//===- Exchange.cpp - The collective between the kernels of a split -------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Exchange.h"
#include "Conversion/Reductions/Range.h"
#include "Dialect/Host/HostOps.h"
#include "Runtime/CodeABI.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <cmath>

using namespace mlir;
using namespace mlir::norm;
using namespace normrt::message;

constexpr StringLiteral kFault =
    "a collective got no valid message from some rank: it was aborted, or made "
    "inside ncclGroupStart, or the ranks disagree on the order of collectives, "
    "the channels or groups, or the compute type";

Exchange::Exchange(HostBuilder &host, const ReductionAnalysis &analysis,
                   AllReduceOp op)
    : host(host), analysis(analysis), op(op),
      groups(Access::dense(op.getCount().getType(), op.getDims(),
                           analysis.extents)),
      numGroups(host.evaluate(analysis.getExtent(op.getDims()))),
      numRanks(getNumRanks(host.builder, getOuterComm(op))) {
  Message message(op, numGroups);
  header =
      message.getHeader(host.evaluate(analysis.getExtent(op.getReducedDims())));
  Expr words = message.getWords();
  send = allocate(words);
  receive = allocate(words * numRanks);
  send.isInput = receive.isInput = true;

  auto word = MemRefType::get({}, host.builder.getI32Type());
  faultFlag = host::FaultFlagOp::create(host.builder, word, NORM_COMM_ERROR,
                                        kFault, getOuterComm(op));
  auto query = host::CounterOp::create(
      host.builder, word, host.builder.getI1Type(), getOuterComm(op));
  counter = query.getCounter();
  hasCounter = query.getExists();
}

Exprs Exchange::captureHeader(Kernel &kernel) const {
  return llvm::map_to_vector(header,
                             [&](Expr word) { return kernel.capture(word); });
}

static Expr loadWord(Kernel &kernel, Value word) {
  return {kernel.builder,
          memref::LoadOp::create(kernel.builder, kernel.capture(word),
                                 ValueRange())};
}

Operand Exchange::allocate(Expr words) {
  return host.allocate(
      Access::dense(groups.element, 0, SymbolicSize::of(Value(words))));
}

void Exchange::post(Kernel &kernel, const Coordinates &coords,
                    const Exprs &statistics) {
  SmallVector<Value> values;
  for (const Statistic &statistic : analysis.statistics)
    llvm::append_range(values, statistic.op->getResults());
  Exprs results = toResults(analysis.statistics, statistics);
  Exprs operands = llvm::map_to_vector(op.getStatistics(), [&](Value value) {
    return results[llvm::find(values, value) - values.begin()];
  });

  Value sent = kernel.getBuffer(send), received = kernel.getBuffer(receive);
  when(coords.active, [&] {
    Message message(op, kernel.capture(numGroups));
    Expr group = getOffsets(kernel, groups, coords);
    Exprs words = captureHeader(kernel);
    Expr zero = words[kTurn];
    auto readTurn = [&] {
      return Exprs{toWord(loadWord(kernel, counter), zero.getType())};
    };
    words[kTurn] = choose(kernel.capture(hasCounter), readTurn, [&] {
                     return Exprs{zero};
                   }).front();
    Exprs own = message.getFields(operands);
    for (auto [field, value] : llvm::enumerate(own))
      storeScalar(sent, message.getOffset(field, group), value);
    Expr seal = message.getSealOffset(group);
    storeScalar(sent, seal, Message::getSeal(words, own));

    // The workspace may still hold the messages of the call before.
    Expr pitch = message.getWords();
    Expr end = kernel.capture(numRanks) * pitch;
    forEach(seal, end, pitch, {}, [&](Expr offset, const Exprs &) {
      storeScalar(received, offset, zero);
      return Exprs();
    });

    when(eq(group, 0), [&] {
      // After a fault the input may be NaN. A wrong count breaks all the seals.
      Expr hasFailed = ne(loadWord(kernel, faultFlag), 0);
      words[kCountHigh] = select(hasFailed, zero.like(-1), words[kCountHigh]);
      for (auto [index, word] : llvm::enumerate(words))
        storeScalar(sent, kernel.constant(index), word);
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

Exprs Exchange::merge(Kernel &kernel, const Coordinates &coords) {
  Value buffer = kernel.getBuffer(receive);
  Message message(op, kernel.capture(numGroups));
  Expr ranks = kernel.capture(numRanks);
  Expr group = getOffsets(kernel, groups, coords);
  auto load = [&](Expr offset) { return loadScalar(buffer, offset); };

  // The counter moves on below, so the turn comes from this rank's message.
  Exprs words = captureHeader(kernel);
  Value sent = kernel.getBuffer(send);
  words[kTurn] = loadScalar(sent, kernel.constant(kTurn));
  Expr isSealed = message.isSealed(ranks, group, words, load);
  Exprs results = message.merge(ranks, group, load);
  for (auto [index, result] : llvm::enumerate(results))
    result = select(isSealed, result, result.like(index == 0 ? 0 : NAN));

  kernel.recordFault(eq(isSealed, 0), faultFlag);
  Expr isFirst = eq(group, 0);
  when(isFirst & kernel.capture(hasCounter), [&] {
    ImplicitLocOpBuilder &builder = kernel.builder;
    Value next =
        convertScalarToDtype(builder, builder.getLoc(),
                             getBits(words[kTurn]) + 1, builder.getI32Type(),
                             /*isUnsignedCast=*/true);
    memref::StoreOp::create(builder, next, kernel.capture(counter));
  });
  return results;
}
