//===- Message.h - What the ranks send each other -------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_COLLECTIVES_MESSAGE_H
#define NORMDIALECT_LIB_CONVERSION_COLLECTIVES_MESSAGE_H

#include "Dialect/Norm/Statistic.h"
#include "Support/ControlFlow.h"

namespace mlir::norm {

/// The message of one `norm.all_reduce`, on every target, as `normrt::message`
/// lays it out. Its size depends on neither the rank's batch nor its schedule.
class Message {
public:
  /// Reads a word of the messages of all ranks, which lie end to end.
  using Load = function_ref<Expr(Expr)>;

  /// The expressions that this object gives have the builder of `groups`.
  Message(AllReduceOp op, Expr groups);

  Expr getWords() const;

  /// Returns the fields of a group, given the op's operands for it.
  Exprs getFields(const Exprs &operands) const;

  /// Returns where the `field`-th field of `group` lies.
  Expr getOffset(int64_t field, Expr group) const;

  Expr getSealOffset(Expr group) const;

  /// Returns the header of a rank whose groups have `count` elements, with a
  /// turn of 0.
  Exprs getHeader(Expr count) const;

  /// Returns the seal of a group with `fields`, behind `header`.
  static Expr getSeal(ArrayRef<Expr> header, ArrayRef<Expr> fields);

  /// Returns whether the seal of `group` holds in the messages of all `ranks`,
  /// for a rank that has sent `ownHeader`.
  Expr isSealed(Expr ranks, Expr group, const Exprs &ownHeader,
                Load load) const;

  /// Returns the op's results for `group`.
  Exprs merge(Expr ranks, Expr group, Load load) const;

private:
  mutable AllReduceOp op;
  Expr groups;
  Statistics statistics;
  int64_t numFields = 0;
};

/// Returns the word of a message that has the bits of `integer`.
Expr toWord(Expr integer, Type word);

/// Returns the communicator of `op`, as a value outside its `norm.generic`.
Value getOuterComm(AllReduceOp op);

/// Returns the number of ranks of `comm`. It is computed where `comm` is
/// defined, so that a buffer of that size can leave a loop.
Expr getNumRanks(ImplicitLocOpBuilder &builder, Value comm);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_COLLECTIVES_MESSAGE_H
