//===- Reductions.cpp - Statistics and sums -------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The bounds are derived in docs/accuracy.md.
//
//===----------------------------------------------------------------------===//

#include "Reference/Reductions.h"
#include "Reference/ScalarOps.h"

#include <cfloat>

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::reference;

/// Returns the mean of `term(x[i])`, or 0 for an empty group.
template <typename Function>
static Real average(const Group &x, Function term) {
  Sum total;
  for (int64_t i = 0; i < x.size(); ++i)
    total += term(x[i]);
  return total.get() / std::max<int64_t>(x.size(), 1);
}

template <typename Function>
static Real maximum(const Group &x, Function term) {
  Real most = 0;
  for (int64_t i = 0; i < x.size(); ++i)
    most = std::max<Real>(most, term(x[i]));
  return most;
}

static bool isConstant(const Group &x) {
  for (int64_t i = 0; i < x.size(); ++i)
    if (!std::isfinite(x[i].value) || x[i].value != x[0].value ||
        (!x[i].isExact() && x.size() > 1))
      return false;
  return true;
}

Moments::Moments(const Group &x, NumberType computeType, bool centred)
    : tolerance(getTolerance(computeType)), centred(centred),
      constant(centred && isConstant(x)) {
  Real meanError = average(x, [](const Number &a) { return a.error; });
  if (std::isinf(meanError)) {
    mean = Number::unconstrained();
    return;
  }
  if (constant) {
    mean = x.size() == 0 ? Number() : x[0];
    return;
  }

  if (centred) {
    Real centre = average(x, [](const Number &a) { return a.value; });
    if (std::isfinite(centre))
      centre += average(x, [&](const Number &a) { return a.value - centre; });
    mean = {centre, meanError};
  }
  auto deviation = [&](const Number &a) {
    return std::abs(a.value - mean.value);
  };
  auto reach = [](const Number &a) { return a.getReach(); };
  variance =
      average(x, [&](const Number &a) { return deviation(a) * deviation(a); });
  meanSensitivity = average(x, reach) + maximum(x, reach) / 4;
  maxDeviation = maximum(
      x, [&](const Number &a) { return deviation(a) + a.error + mean.error; });

  // With errors d, the variance becomes variance + 2 mean((x - mean) d) +
  // variance(d), and its root moves by at most the root mean square of d.
  leastVariance = mostVariance = variance;
  if (meanError == 0 || !std::isfinite(variance))
    return;
  Real cross =
      2 * average(x, [&](const Number &a) { return deviation(a) * a.error; });
  Real square =
      average(x, [](const Number &a) { return Real(a.error) * a.error; });
  Real leastRoot = std::max<Real>(std::sqrt(variance) - std::sqrt(square), 0);
  leastVariance = std::max(variance - cross, leastRoot * leastRoot);
  mostVariance = variance + cross + square;
}

Number Moments::getMean() const {
  return widen(mean, tolerance * meanSensitivity);
}

Number Moments::getVariance() const {
  if (mean.isUnconstrained())
    return mean;
  // The bound on rstd, carried back to the variance at epsilon 0, and the
  // square of the mean's error, which a deviation from a rounded mean includes.
  Real relative = mostVariance + mean.getReach() * std::sqrt(mostVariance);
  Real offset = tolerance * meanSensitivity;
  return widen(admitBoth(admitBoth(variance, leastVariance), mostVariance),
               2 * tolerance * relative + offset * offset);
}

Number Moments::getIdealRstd(Real epsilon, Real limit) const {
  if (mean.isUnconstrained())
    return mean;
  auto rstd = [&](Real value) {
    return std::min(1 / std::sqrt(value + epsilon), limit);
  };
  return admitBoth(admitBoth(rstd(variance), rstd(leastVariance)),
                   rstd(mostVariance));
}

Real Moments::getCondition(const Number &rstd) const {
  return 1 + mean.getReach() * rstd.getReach();
}

Number Moments::getRstd(Real epsilon) const {
  Number rstd = getIdealRstd(epsilon);
  Real condition = constant ? 1 : getCondition(rstd);
  return widen(rstd, tolerance * rstd.getReach() * condition);
}

void Moments::normalize(const Group &x, Real epsilon, const Group &scale,
                        const Group &bias, const Group &y) const {
  Number rstd = getIdealRstd(epsilon);
  Real condition = getCondition(rstd);
  for (int64_t i = 0; i < x.size(); ++i) {
    if (constant) {
      y[i] = Number(0) * rstd * scale[i] + bias[i];
      continue;
    }
    Number h = (x[i] - mean) * rstd;
    Real amplitude = centred ? condition * (1 + h.getReach()) +
                                   maxDeviation * rstd.getReach() / 4
                             : h.getReach();
    y[i] = widen(h * scale[i] + bias[i],
                 tolerance *
                     (scale[i].getReach() * amplitude + bias[i].getReach()));
  }
}

Real reference::chooseFactor(const Group &x, Real epsilon, bool centred) {
  Real peak = maximum(x, [](const Number &a) { return std::abs(a.value); });
  bool isLarge = peak > 0x1p32L, isSmall = peak < 0x1p-32L && epsilon == 0;
  if ((!isLarge && !isSmall) || peak == 0 || !std::isfinite(peak) ||
      (centred && isConstant(x)))
    return 1;
  // These limits keep the factor and its reciprocal normal in the type.
  int limit = peak > FLT_MAX || peak < FLT_TRUE_MIN ? 1000 : 120;
  return std::ldexp(Real(1), std::clamp(-std::ilogb(peak), -limit, limit));
}

Number reference::sum(const Group &terms, NumberType computeType) {
  Sum total;
  Real error = 0, magnitude = 0;
  for (int64_t i = 0; i < terms.size(); ++i) {
    if (terms[i].isUnconstrained())
      return Number::unconstrained();
    total += terms[i].value;
    error += terms[i].error;
    magnitude += terms[i].getReach();
  }
  return {total.get(), error + getTolerance(computeType) * magnitude};
}

Number reference::fold(StringRef name, Number init, const Group &terms) {
  ScalarFunction combine = getFloatFunction(name, kF64);
  for (int64_t i = 0; i < terms.size(); ++i)
    init = combine({init, terms[i]});
  return init;
}

Group reference::getWindow(const Group &terms, int64_t centre, int64_t before,
                           int64_t after) {
  before = std::min(before, centre);
  after = std::min(after, terms.size() - 1 - centre);
  return {terms.base, terms.offsets.slice(centre - before, before + 1 + after)};
}
