//===- Arithmetic.h - Scalar ops on the vectors of a CPU ------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Few processors compute in f16 or bf16. A value of such a type is *carried* as
// the f32 that equals it, and is rounded wherever the IR rounds.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOCPU_ARITHMETIC_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOCPU_ARITHMETIC_H

#include "Support/ControlFlow.h"

namespace mlir::norm::cpu {

/// Returns the type that carries values of the scalar type `type`.
Type getCarrier(Type type);

/// Returns the type that memory is accessed in for elements of `type`.
Type getStorage(Type type);

/// These convert between the storage of `type` and its carrier. The value must
/// be one that `type` holds.
Expr fromStorage(Expr stored, Type type);
Expr toStorage(Expr value, Type type);

/// Returns the nearest value that the float type `type` holds. `value` has the
/// carrier's type.
Expr roundTo(Expr value, Type type);

/// Returns 0, 1, ... in `vectorWidth` elements of the integer type `type`.
Expr getElementIndices(ImplicitLocOpBuilder &builder, Type type,
                       int64_t vectorWidth);

/// Returns true if `applyOp` takes `op`.
bool canApply(Operation *op);

/// Returns true if `applyOp` expands `op` to a polynomial.
bool isPolynomial(Operation *op);

/// Computes the scalar op `op` on carriers, which may be vectors.
Exprs applyOp(ImplicitLocOpBuilder &builder, Operation *op, Exprs operands);

} // namespace mlir::norm::cpu

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOCPU_ARITHMETIC_H
