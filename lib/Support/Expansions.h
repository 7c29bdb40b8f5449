//===- Expansions.h - Scalar ops in terms of others -----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SUPPORT_EXPANSIONS_H
#define NORMDIALECT_LIB_SUPPORT_EXPANSIONS_H

#include "Support/Expr.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Operation.h"

namespace mlir::norm {

/// Rewrites the ops on scalars and vectors in `root` that upstream lowers
/// wrongly, or not for every target. Fails on floats that no target has.
LogicalResult expandScalarOps(Operation *root);

/// Rounds the f32 or f64 `value` to the numbers of the narrower `type`, and
/// leaves it in its own. A plain `arith.truncf` of the result is exact, or
/// overflows where `mode` does.
Expr roundInPlace(Expr value, FloatType type, arith::RoundingMode mode);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SUPPORT_EXPANSIONS_H
