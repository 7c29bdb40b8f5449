//===- Statistics.h - Stable sums and moments, in parts -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_STATISTICS_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_STATISTICS_H

#include "Conversion/NormToGPU/Evaluator.h"

namespace mlir::norm {

/// All the statistics of an op, over some of a group's elements.
struct Partial {
  /// The number of elements, as a float. Null if only sums are taken.
  Expr count;
  /// In the order of the ops: a sum; or a mean, then the sum of the squared
  /// deviations from it. All are 0 for no elements.
  Exprs values;
};

/// The partial results that a thread builds up over the steps of a loop: one
/// for each set of `fold` adjacent lanes.
class Accumulators {
public:
  /// With `compensate`, the error does not grow with the number of steps.
  Accumulators(Kernel &kernel, const Structure &structure, int64_t lanes,
               int64_t fold, bool compensate);

  /// Takes in the elements of one step, which is the first if `isFirst` holds.
  void add(ArrayRef<Evaluator *> vectors, Expr isFirst);

  SmallVector<Partial> getPartials() const;

  /// These carry the accumulators through a loop.
  Exprs getState() const;
  void setState(const Exprs &state);

private:
  const Structure &structure;
  int64_t fold;
  /// The same for every set of lanes.
  Expr count;
  /// For each set of lanes, the values of a `Partial`.
  SmallVector<SmallVector<CompensatedSum>> sets;
};

/// Merges `parts` of this thread with those of the other threads in its run of
/// `team` lanes, a power of two. Each gets the same bits. The whole warp must
/// run it.
Partial merge(Kernel &kernel, const Structure &structure,
              ArrayRef<Partial> parts, int64_t team);

/// Returns the results of the statistics' ops, given all of a group.
Exprs finish(const Structure &structure, const Partial &whole);

/// Makes `results` the results of the statistics' ops in `evaluator`, and then
/// those of the collective, if there is one.
void bindStatistics(Evaluator &evaluator, const Structure &structure,
                    const Exprs &results);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_STATISTICS_H
