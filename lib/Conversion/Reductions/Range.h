//===- Range.h - Statistics whose squares leave their type's range --------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Every step of a reduction first works on the values as they are. Only if its
// squares overflow or underflow does it run again, on the values times a fixed
// power of two: the *factor*. The result then carries a *tag* that names the
// factor, so that the next step can bring all its parts to one scale.
//
// The tag lies in the squares themselves, whose sign is otherwise unused. So
// tables, messages and registers have no field for it.
//
// A list of values has those of each statistic in turn. A list of factors has
// one entry per statistic, which is null for 1, or is empty if all are 1.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_REDUCTIONS_RANGE_H
#define NORMDIALECT_LIB_CONVERSION_REDUCTIONS_RANGE_H

#include "Dialect/Norm/Statistic.h"
#include "Support/ControlFlow.h"

namespace mlir::norm {

/// Returns `term` times entry `index` of `factors`.
Expr applyFactor(Expr term, const Exprs &factors, size_t index);

/// Returns the tagged values of one step of a reduction. `first` are those
/// without factors, and `attempt` takes the step again if they are out of
/// range. `agree` turns that condition into one for all who must then take
/// part, such as the elements of a vector or the threads of a warp.
Exprs keepInRange(ArrayRef<Statistic> statistics, const Exprs &first,
                  function_ref<Exprs(const Exprs &factors)> attempt,
                  function_ref<Expr(Expr)> agree = nullptr);

/// Returns what the `tagged` values would be with `factors`.
Exprs rescale(ArrayRef<Statistic> statistics, const Exprs &tagged,
              const Exprs &factors);

/// For a lowering that cannot branch: returns a power of two that brings `peak`
/// near 1, and the tagged form of the `values` that were taken at that `scale`.
Expr getUnitScale(Expr peak);
Exprs tagScaled(const Statistic &statistic, const Exprs &values, Expr scale);

/// Returns the tagged `squares` of `statistic` times `weight`, with their tag.
Expr weighTagged(const Statistic &statistic, Expr squares, Expr weight);

/// These convert between tagged values and the results of the statistics' ops.
Exprs toResults(ArrayRef<Statistic> statistics, const Exprs &tagged);
Exprs fromResults(ArrayRef<Statistic> statistics, const Exprs &results);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_REDUCTIONS_RANGE_H
