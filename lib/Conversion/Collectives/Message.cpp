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
#include "Conversion/Reductions/Range.h"
#include "Conversion/Reductions/Reducer.h"
#include "Dialect/Host/HostOps.h"
#include "Runtime/CodeABI.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"

using namespace mlir;
using namespace mlir::norm;
using namespace normrt::message;

/// An f32 holds every integer up to this.
static constexpr int64_t kRadix = int64_t{1} << 24;

Expr norm::toWord(Expr integer, Type word) {
  ImplicitLocOpBuilder &builder = integer.getBuilder();
  Value bits =
      convertScalarToDtype(builder, builder.getLoc(), integer,
                           builder.getIntegerType(word.getIntOrFloatBitWidth()),
                           /*isUnsignedCast=*/true);
  return integer.wrap(builder.createOrFold<arith::BitcastOp>(word, bits));
}

Message::Message(AllReduceOp op, Expr groups) : op(op), groups(groups) {
  for (Value operand : op.getStatistics()) {
    if (cast<OpResult>(operand).getResultNumber() != 0)
      continue;
    statistics.push_back(Statistic(operand.getDefiningOp()).forAnyInput());
    numFields += statistics.back().getNumValues();
  }
}

Expr Message::getWords() const {
  return groups * (numFields + 1) + int64_t{kHeaderWords};
}

Exprs Message::getFields(const Exprs &operands) const {
  return fromResults(statistics, operands);
}

Expr Message::getOffset(int64_t field, Expr group) const {
  return groups * field + group + int64_t{kHeaderWords};
}

Expr Message::getSealOffset(Expr group) const {
  return getOffset(numFields, group);
}

Exprs Message::getHeader(Expr count) const {
  Type type = op.getCount().getType();
  // A digit for each statistic, behind the width.
  uint32_t kind = type.getIntOrFloatBitWidth();
  for (const Statistic &statistic : statistics)
    kind = kind * 6 + (statistic.isExtremum()
                           ? 4 + isa<MaxOp>(statistic.op)
                           : 1 + statistic.hasSquares() + statistic.hasMean());
  Exprs header(kHeaderWords);
  header[kCountHigh] = (count / kRadix).to(type);
  header[kCountLow] = (count % kRadix).to(type);
  header[kKind] = toWord(count.like(kind % INT32_MAX + 1), type);
  header[kGroups] = toWord(groups, type);
  header[kTurn] = Expr::constant(count.getBuilder(), type, 0);
  return header;
}

Expr Message::getSeal(ArrayRef<Expr> header, ArrayRef<Expr> fields) {
  Expr hash;
  for (Expr word : llvm::concat<const Expr>(header, fields)) {
    Expr bits = getBits(word);
    hash = (hash ? hash + bits : bits) * kHashFactor;
  }
  return toWord(hash | 1, header.front().getType());
}

Expr Message::isSealed(Expr ranks, Expr group, const Exprs &ownHeader,
                       Load load) const {
  Expr words = getWords(), first = ranks.like(0), step = ranks.like(1);
  auto checkRank = [&](Expr rank, const Exprs &holds) {
    Expr start = rank * words;
    Exprs header = ownHeader, fields;
    for (int64_t digit : {kCountHigh, kCountLow})
      header[digit] = load(start + digit);
    for (int64_t field : llvm::seq(numFields))
      fields.push_back(load(start + getOffset(field, group)));
    Expr seal = getBits(load(start + getSealOffset(group)));
    return Exprs{holds.front() & eq(seal, getBits(getSeal(header, fields)))};
  };
  Expr truth = Expr::boolean(ranks.getBuilder(), true);
  return forEach(first, ranks, step, {truth}, checkRank).front();
}

static Expr toInteger(Expr digit) {
  ImplicitLocOpBuilder &builder = digit.getBuilder();
  return digit.wrap(
      arith::FPToSIOp::create(builder, builder.getI64Type(), digit));
}

Exprs Message::merge(Expr ranks, Expr group, Load load) const {
  Type type = op.getCount().getType();
  ImplicitLocOpBuilder &builder = groups.getBuilder();
  Expr words = getWords();
  auto getCount = [&](Expr rank) {
    Expr high = toInteger(load(rank * words + int64_t{kCountHigh})) * kRadix;
    return high + toInteger(load(rank * words + int64_t{kCountLow}));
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

  // `field` is the first of those of `statistic`.
  auto mergeOne = [&](const Reducer &reducer, int64_t field,
                      const Exprs &factors) {
    auto getTerms = [&](Expr rank, size_t count, Expr estimate) {
      Exprs values;
      for (int64_t index : llvm::seq(reducer.getNumValues()))
        values.push_back(getField(rank, field + index));
      values = rescale(reducer, values, factors);
      Expr share = getShare(rank);
      if (estimate)
        values[1] = share * values[1];
      return llvm::map_to_vector(llvm::seq(count), [&](size_t index) {
        return reducer.weigh(values, index, share, estimate, /*isExact=*/true);
      });
    };
    auto total = [&](size_t count, Expr estimate) {
      return combineInLoop(
          first, ranks, step, SmallVector<Reducer>(count, reducer),
          Exprs(count, reducer.getIdentity(builder)),
          [&](Expr rank) { return getTerms(rank, count, estimate); });
    };
    Expr estimate = reducer.hasMean() ? total(1, {}).front() : Expr();
    return reducer.finish(total(reducer.getNumValues(), estimate), estimate);
  };

  int64_t field = 0;
  for (const Statistic &statistic : statistics) {
    auto attempt = [&](const Exprs &factors) {
      return mergeOne(statistic, field, factors);
    };
    results.append(
        toResults(statistic, keepInRange(statistic, attempt({}), attempt)));
    field += statistic.getNumValues();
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
