//===- Estimate.h - The sizes that a schedule is chosen for ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SCHEDULING_ESTIMATE_H
#define NORMDIALECT_LIB_SCHEDULING_ESTIMATE_H

#include "Analysis/ReductionAnalysis.h"

namespace mlir::norm {

/// Stands in for the dynamic extents of an op.
class Estimate {
public:
  /// Takes them to be large.
  explicit Estimate(const ReductionAnalysis &analysis) : analysis(analysis) {}

  /// Takes those of `ReductionAnalysis::getCaseDims` to multiply to `multiple`.
  Estimate(const ReductionAnalysis &analysis, int64_t multiple);

  /// Returns the likely number of points along `dims`, which is at least 1.
  int64_t operator()(ArrayRef<int64_t> dims) const;

  /// Returns what is read of the full-size inputs at each point, and in all.
  int64_t getPointBytes() const;
  double getInputBytes() const;

private:
  void spread(ArrayRef<int64_t> dims, int64_t multiple);

  const ReductionAnalysis &analysis;
  /// For each dimension, what its symbols multiply to. Empty if nothing is
  /// known.
  SmallVector<int64_t> multiples;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SCHEDULING_ESTIMATE_H
