//===- Reducer.h - The arithmetic of a statistic --------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Moments are always taken about an estimate c of the mean. With d = x - c,
//
//     mean = c + sum(d) / n        M2 = sum(d^2) - sum(d)^2 / n
//
// holds for any c, and cancels little because c is close. The second term of
// the mean also repairs the rounding of c, so equal values give their own.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_REDUCTIONS_REDUCER_H
#define NORMDIALECT_LIB_CONVERSION_REDUCTIONS_REDUCER_H

#include "Dialect/Norm/Statistic.h"
#include "Support/ControlFlow.h"

namespace mlir::norm {

/// The formulas of one statistic. Each element, or each partial result, gives
/// one term for each of the statistic's values. A lowering combines the terms
/// in an order of its own, and then has them finished.
struct Reducer : Statistic {
  /*implicit*/ Reducer(const Statistic &statistic) : Statistic(statistic) {}

  /// Returns the term that changes nothing.
  Expr getIdentity(ImplicitLocOpBuilder &builder) const;
  /// Returns `term` where `isInside` holds, and the identity elsewhere.
  Expr mask(Expr isInside, Expr term) const;

  /// Returns the terms of `element`, if it `isInside`, which may be null for
  /// always. Only a statistic with a mean reads `estimate`.
  Exprs accumulate(Expr element, Expr estimate, Expr isInside = {}) const;
  /// Returns term `index` of a partial result, whose mean counts `weight`
  /// times. Without an `estimate`, a mean gives the term of the estimate
  /// itself. `isExact` forbids fused multiply-adds, which targets place
  /// differently.
  Expr weigh(ArrayRef<Expr> values, size_t index, Expr weight, Expr estimate,
             bool isExact = false) const;

  Expr combine(Expr lhs, Expr rhs) const;
  /// Likewise, as a balanced tree.
  Expr combine(ArrayRef<Expr> terms) const;
  CompensatedSum combine(CompensatedSum running, Expr term) const;

  /// Returns the values, from the combined terms. The first of those is still
  /// to be multiplied by `scale`, 1 over all the weights, unless that is null.
  Exprs finish(ArrayRef<Expr> combined, Expr estimate, Expr scale = {}) const;
  /// Likewise, and moves a running `estimate` to the mean.
  Exprs advance(ArrayRef<Expr> combined, CompensatedSum &estimate,
                Expr scale) const;
};

/// Running results that carry their rounding errors along: one for each of some
/// reducers, or null. `state` has the totals, and then the excesses.
struct RunningTotals {
  static RunningTotals startAt(const Exprs &identities);
  void add(ArrayRef<Reducer> reducers, ArrayRef<Expr> terms);
  Exprs getTotals() const {
    return Exprs(ArrayRef(state).take_front(state.size() / 2));
  }

  Exprs state;
};

/// Combines what `getTerms` gives at every `step`-th position from `first` up
/// to `end`. The error does not grow with the number of positions.
Exprs combineInLoop(Expr first, Expr end, Expr step, ArrayRef<Reducer> reducers,
                    const Exprs &identities,
                    function_ref<Exprs(Expr)> getTerms);

/// Returns a reducer for each value of each of `statistics`.
SmallVector<Reducer> getReducerOfEachValue(ArrayRef<Statistic> statistics);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_REDUCTIONS_REDUCER_H
