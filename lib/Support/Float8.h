//===- Float8.h - The 8-bit floats ----------------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SUPPORT_FLOAT8_H
#define NORMDIALECT_LIB_SUPPORT_FLOAT8_H

#include "Support/Expr.h"
#include "mlir/IR/BuiltinTypes.h"

namespace mlir::norm {

inline bool isFloat8(Type type) {
  return isa<Float8E4M3FNType, Float8E5M2Type, Float8E8M0FNUType>(type);
}

/// Rounds the f32 or f64 `value` to the nearest number of the 8-bit `type`, in
/// integer arithmetic. It does not saturate: beyond the range, f8E5M2 is
/// infinite and the others are NaN. f8E8M0FNU has neither sign nor zero, and
/// takes the magnitude, or its least number.
Expr narrowToFloat8(Expr value, FloatType type);

/// Returns the f32 that equals the 8-bit float `value`.
Expr widenFloat8(Expr value);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SUPPORT_FLOAT8_H
