//===- WindowLoops.h - One point of a body with windows -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_WINDOWS_WINDOWLOOPS_H
#define NORMDIALECT_LIB_CONVERSION_WINDOWS_WINDOWLOOPS_H

#include "Support/ControlFlow.h"

namespace mlir::norm {

/// The results of `norm.window_sum` ops at one point.
using WindowSums = ArrayRef<std::pair<Value, Expr>>;

/// Computes `roots` at `position` along the windows, from `sums` and memory.
using PointEvaluator =
    function_ref<Exprs(ValueRange roots, Expr position, WindowSums sums)>;

/// Computes `roots` at `position` along an axis of `extent` points, which all
/// their windows run along. The windows become scalar loops that compute each
/// term afresh. That is slow, but takes little code, few registers and no
/// table.
Exprs evaluateInLoops(ValueRange roots, Expr position, Expr extent,
                      PointEvaluator evaluate);

/// Returns the row-major position along `dims` of the point at `indices`.
Expr linearize(ArrayRef<Expr> indices, ArrayRef<int64_t> dims,
               function_ref<Expr(int64_t dim)> getExtent);

/// Sets the entries `dims` of `indices` to the point whose row-major position
/// along them is `position`.
void delinearize(Exprs &indices, ArrayRef<int64_t> dims, Expr position,
                 function_ref<Expr(int64_t dim)> getExtent);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_WINDOWS_WINDOWLOOPS_H
