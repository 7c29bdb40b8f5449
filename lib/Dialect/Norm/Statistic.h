//===- Statistic.h - One view of the ops that reduce a group --------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_DIALECT_NORM_STATISTIC_H
#define NORMDIALECT_LIB_DIALECT_NORM_STATISTIC_H

#include "NormDialect/Dialect/NormOps.h"

namespace mlir::norm {

/// Returns true for the ops that give the statistics of a norm.
inline bool isStatistic(Operation *op) {
  return isa<MomentsOp, ScaledMomentsOp, ScaledSquaresOp, SumOp, MaxOp, MinOp>(
      op);
}

/// Returns true if `epsilon` outweighs whatever squares lose to underflow in
/// `type`. A statistic with such an epsilon has no factor above 1.
bool hidesUnderflow(Type type, double epsilon);

/// What a lowering needs to know of an op for which `isStatistic` holds. The op
/// has one or two *values*: an extremum, a sum, a sum of squares, or a mean and
/// then the squared deviations from it.
struct Statistic {
  /*implicit*/ Statistic(Operation *op);

  /// Returns the statistic as it is for any input, such as another rank's.
  Statistic forAnyInput() const;

  Value getTerm() const { return op->getOperand(0); }
  Type getType() const { return getTerm().getType(); }

  bool hasMean() const { return isa<MomentsOp, ScaledMomentsOp>(op); }
  bool hasSquares() const { return hasMean() || hasFactor(); }
  bool isExtremum() const { return isa<MaxOp, MinOp>(op); }
  /// Returns true if the op's last result is a factor.
  bool hasFactor() const { return isa<ScaledMomentsOp, ScaledSquaresOp>(op); }
  unsigned getNumValues() const { return hasMean() ? 2 : 1; }

  bool mayOverflow() const { return hasSquares() && !isWidened; }
  /// Returns true if the squares may underflow, and that would matter.
  bool mayUnderflow() const;

  Operation *op;
  /// Whether the term comes from a type so narrow that all squares fit.
  bool isWidened;
};

using Statistics = SmallVector<Statistic, 2>;

/// Returns the number of values of all of `statistics`.
int64_t countValues(ArrayRef<Statistic> statistics);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_DIALECT_NORM_STATISTIC_H
