//===- Message.cpp - What the ranks send each other -----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Ranks may run different code, for other batch sizes or with other neighbours
// fused. To give them all the same bits, one thread merges the messages in
// rank order, with operations that are neither approximate nor contracted.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Collectives/Message.h"
#include "Dialect/Host/HostOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::norm;

/// An f32 holds every integer up to this.
static constexpr int64_t kRadix = int64_t{1} << 24;

Expr Message::getWords() const {
  return groups * op.getStatistics().size() + kHeaderWords;
}

Expr Message::getOffset(int64_t field, Expr group) const {
  return groups * field + group + kHeaderWords;
}

Exprs Message::getHeader(Expr count) const {
  Type type = op.getCount().getType();
  return {(count / kRadix).to(type), (count % kRadix).to(type)};
}

static Expr toInteger(Expr digit) {
  ImplicitLocOpBuilder &builder = digit.getBuilder();
  return digit.wrap(
      arith::FPToSIOp::create(builder, builder.getI64Type(), digit));
}

/// Sums each of the `count` terms that `getTerms` gives for a rank. The error
/// does not grow with the number of ranks.
static Exprs sumOverRanks(Expr ranks, Expr zero, size_t count,
                          function_ref<Exprs(Expr rank)> getTerms) {
  Expr first = ranks.like(0), step = ranks.like(1);
  auto add = [&](Expr rank, Exprs state) {
    for (auto [index, term] : llvm::enumerate(getTerms(rank))) {
      Expr &total = state[index], &excess = state[count + index];
      CompensatedSum sum = CompensatedSum{total, excess} + term;
      total = sum.total;
      excess = sum.excess;
    }
    return state;
  };
  Exprs sums = forEach(first, ranks, step, Exprs(2 * count, zero), add);
  sums.truncate(count);
  return sums;
}

Exprs Message::merge(Expr ranks, Expr group,
                     function_ref<Expr(Expr)> load) const {
  Type type = op.getCount().getType();
  ImplicitLocOpBuilder &builder = groups.getBuilder();
  Expr words = getWords(), zero = Expr::constant(builder, type, 0);
  auto getCount = [&](Expr rank) {
    Expr high = toInteger(load(rank * words)) * kRadix;
    return high + toInteger(load(rank * words + 1));
  };
  auto getField = [&](Expr rank, int64_t field) {
    Expr start = rank * words;
    return load(start + getOffset(field, group));
  };

  Expr first = ranks.like(0), step = ranks.like(1);
  Expr none = {builder, arith::ConstantIntOp::create(builder, 0, 64)};
  Expr count =
      forEach(first, ranks, step, {none}, [&](Expr rank, const Exprs &sum) {
        return Exprs{sum.front() + getCount(rank)};
      }).front();
  Exprs results = {count.to(type)};
  Expr divisor = max(results.front(), 1);
  auto getShare = [&](Expr rank) { return getCount(rank).to(type) / divisor; };

  for (int64_t field = 0; field < int64_t(op.getStatistics().size());) {
    if (op.getStatistics()[field].getDefiningOp<SumOp>()) {
      results.append(sumOverRanks(ranks, zero, 1, [&](Expr rank) {
        return Exprs{getField(rank, field)};
      }));
      field += 1;
      continue;
    }

    // As within a rank, moments are taken about an estimate of the mean.
    Expr estimate = sumOverRanks(ranks, zero, 1, [&](Expr rank) {
                      Expr share = getShare(rank);
                      return Exprs{share * getField(rank, field)};
                    }).front();
    Exprs sums = sumOverRanks(ranks, zero, 2, [&](Expr rank) {
      Expr share = getShare(rank);
      Expr deviation = getField(rank, field) - estimate;
      Expr within = share * getField(rank, field + 1);
      Expr linear = share * deviation;
      return Exprs{linear, within + linear * deviation};
    });
    Expr shift = sums[0];
    results.append({estimate + shift, subtractSquares(sums[1], shift * shift)});
    field += 2;
  }
  return results;
}

Value norm::getOuterComm(AllReduceOp op) {
  unsigned index = cast<BlockArgument>(op.getComm()).getArgNumber();
  return op.getParentOp().getInputs()[index];
}

Expr norm::getNumRanks(ImplicitLocOpBuilder &builder, Value comm) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointAfterValue(comm);
  return {builder,
          host::NumRanksOp::create(builder, builder.getIndexType(), comm)};
}
