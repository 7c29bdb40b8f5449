//===- Message.h - What the ranks send each other -------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_COLLECTIVES_MESSAGE_H
#define NORMDIALECT_LIB_CONVERSION_COLLECTIVES_MESSAGE_H

#include "NormDialect/Dialect/NormOps.h"
#include "Support/ControlFlow.h"

namespace mlir::norm {

/// The message of one `norm.all_reduce`, on every target. It is an array of the
/// statistics' type: a header with the rank's count, and then each statistic
/// for all the groups. So its size depends on neither the rank's batch nor its
/// schedule.
class Message {
public:
  /// The count travels as two digits, each of which a float holds exactly.
  static constexpr int64_t kHeaderWords = 2;

  /// The expressions that this object gives have the builder of `groups`.
  Message(AllReduceOp op, Expr groups) : op(op), groups(groups) {}

  Expr getWords() const;

  /// Returns where the `field`-th statistic of `group` lies.
  Expr getOffset(int64_t field, Expr group) const;

  /// Returns the header of a rank whose groups have `count` elements.
  Exprs getHeader(Expr count) const;

  /// Returns the op's results for `group`. `load` reads a word of the messages
  /// of `ranks` ranks, which lie end to end.
  Exprs merge(Expr ranks, Expr group, function_ref<Expr(Expr)> load) const;

private:
  mutable AllReduceOp op;
  Expr groups;
};

/// Returns the communicator of `op`, as a value outside its `norm.generic`.
Value getOuterComm(AllReduceOp op);

/// Returns the number of ranks of `comm`. It is computed where `comm` is
/// defined, so that a buffer of that size can leave a loop.
Expr getNumRanks(ImplicitLocOpBuilder &builder, Value comm);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_COLLECTIVES_MESSAGE_H
