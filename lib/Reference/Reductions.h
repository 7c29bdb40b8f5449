//===- Reductions.h - Statistics, sums and matrix products ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_REFERENCE_REDUCTIONS_H
#define NORMDIALECT_LIB_REFERENCE_REDUCTIONS_H

#include "Reference/Array.h"

namespace mlir::norm::reference {

/// The mean and biased variance of a group, and the error bounds of what a norm
/// derives from them. Nothing here is rounded to a result's type.
class Moments {
public:
  /// Unless `centred`, the mean is zero and the variance is the mean square.
  Moments(const Group &x, NumberType computeType, bool centred = true);

  Number getMean() const;
  Number getVariance() const;
  Number getRstd(Real epsilon) const;

  /// Sets y = (x - mean) * rstd * scale + bias.
  void normalize(const Group &x, Real epsilon, const Group &scale,
                 const Group &bias, const Group &y) const;

  /// These have the error that the inputs' errors alone cause.
  Number getIdealMean() const { return mean; }
  Number getIdealRstd(Real epsilon, Real limit = HUGE_VAL) const;

private:
  /// Returns k = 1 + |mean| rstd: how much cancellation magnifies a roundoff.
  Real getCondition(const Number &rstd) const;

  double tolerance;
  bool centred;
  /// Whether an implementation is certain to see equal elements.
  bool constant;
  /// With the error that the inputs' errors alone cause.
  Number mean;
  Real variance = 0;
  /// The range of the variance over all inputs within their errors.
  Real leastVariance = 0;
  Real mostVariance = 0;
  /// mean |x| + max |x| / 4
  Real meanSensitivity = 0;
  /// max |x - mean|
  Real maxDeviation = 0;
};

/// Returns a power of two that brings `x` near 1, if squares would leave the
/// range of f32 and `epsilon` does not hide that. Otherwise returns 1.
Real chooseFactor(const Group &x, Real epsilon, bool centred);

/// Sums `terms`, in any order, in `computeType`.
Number sum(const Group &terms, NumberType computeType);

/// Applies the scalar op `name`, which must not round, to `init` and all of
/// `terms`.
Number fold(StringRef name, Number init, const Group &terms);

/// Returns the terms from `before` positions back to `after` ahead of `centre`.
Group getWindow(const Group &terms, int64_t centre, int64_t before,
                int64_t after);

/// Adds the sum of `lhs * rhs` along `dims` to `accumulator`, and rounds that
/// to `resultType`. The three arrays are views over one domain.
void contract(const Array &lhs, const Array &rhs, const Array &accumulator,
              ArrayRef<int64_t> dims, NumberType resultType);

} // namespace mlir::norm::reference

#endif // NORMDIALECT_LIB_REFERENCE_REDUCTIONS_H
