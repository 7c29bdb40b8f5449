//===- Rounding.h - The rounding modes of arith.truncf --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SUPPORT_ROUNDING_H
#define NORMDIALECT_LIB_SUPPORT_ROUNDING_H

#include "Support/Expr.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::norm {

/// Rounds the f32 or f64 `value` to the numbers of the narrower `type`, and
/// leaves it in its own. A plain `arith.truncf` of the result is exact, or
/// overflows where `mode` does.
Expr roundInPlace(Expr value, FloatType type, arith::RoundingMode mode);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SUPPORT_ROUNDING_H
