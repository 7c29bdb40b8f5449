//===- Statistics.h - Stable sums and moments, in pieces ------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_STATISTICS_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_STATISTICS_H

#include "Conversion/NormToGPU/Evaluator.h"
#include "Conversion/Reductions/Reducer.h"

namespace mlir::norm {

/// The statistics of one round, over some of a group's elements.
struct Partial {
  ArrayRef<Statistic> statistics;
  /// The number of elements, as a float. Null without moments.
  Expr count;
  /// The values of each statistic. Squared deviations are summed.
  Exprs values;
  /// Whether they are kept in range, and tagged as Range.h describes. If not,
  /// an overflow reaches the end of their merges.
  bool isGuarded = true;
};

/// The partial results that a thread builds up over the steps of a loop: one
/// for each set of `fold` adjacent elements.
class Accumulators {
public:
  /// With `compensate`, the error does not grow with the number of steps.
  /// `factors` are those of one set after another.
  Accumulators(Kernel &kernel, ArrayRef<Statistic> statistics,
               int64_t vectorWidth, int64_t fold, bool compensate,
               Exprs factors = {});

  /// Takes in the elements of one step, which is the first if `isFirst` holds.
  void add(ArrayRef<Evaluator *> vectors, Expr isFirst);

  /// Returns true if no element has been taken in. It is null without moments.
  Expr isEmpty() const { return count ? eq(count, 0) : Expr(); }

  SmallVector<Partial> getUnguardedPartials() const;

  /// Returns the results. If any is out of range, the thread calls `addAgain`
  /// to take in the same elements with the factors that it is given.
  SmallVector<Partial>
  getPartials(function_ref<Accumulators(const Exprs &factors)> addAgain) const;

  /// These carry the accumulators through a loop.
  Exprs getState() const;
  void setState(const Exprs &state);

private:
  /// Returns the values of one set after another.
  Exprs getValues() const;
  SmallVector<Partial> divide(ArrayRef<Expr> values, bool isGuarded) const;

  ArrayRef<Statistic> statistics;
  int64_t fold;
  Exprs factors;
  /// The same for every set of elements.
  Expr count;
  /// For each set of elements, the values of a `Partial`.
  SmallVector<SmallVector<CompensatedSum>> sets;
};

/// Merges `inputs` of this thread with those of the other threads in its run of
/// `numLanes` lanes, a power of two. Each gets the same bits. The whole warp
/// must run it.
Partial merge(Kernel &kernel, ArrayRef<Partial> inputs, int64_t numLanes);

/// Returns the values of the statistics, given all of a group: a variance takes
/// the place of its sum. They keep their tags.
Exprs finish(const Partial &whole);

/// Gives `evaluator` the results of the statistics' ops, from their finished
/// `values`. Those of the collective follow them, if there is one.
void bindStatistics(Evaluator &evaluator, ArrayRef<Statistic> statistics,
                    ArrayRef<Expr> values);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_STATISTICS_H
