//===- ScalarOps.h - The meaning of arith and math ops --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_REFERENCE_SCALAROPS_H
#define NORMDIALECT_LIB_REFERENCE_SCALAROPS_H

#include "Reference/Number.h"
#include "mlir/IR/AffineExpr.h"
#include <functional>

namespace mlir::norm::reference {

using ScalarFunction = std::function<Number(ArrayRef<Number> operands)>;

/// Returns what the single-result `op` computes from one element of each
/// operand, or null if the reference does not know it.
ScalarFunction getScalarFunction(Operation *op);

/// Returns operands[0] ? operands[1] : operands[2]. If the condition is too
/// close to call, either choice is right.
Number select(ArrayRef<Number> operands);

/// Evaluates `expr`, or returns nothing if it divides by less than 1.
std::optional<int64_t> evaluate(AffineExpr expr, ArrayRef<int64_t> dims,
                                ArrayRef<int64_t> symbols = {});

/// Returns the function of the op `name`, whose result is the float `type`.
ScalarFunction getFloatFunction(StringRef name, NumberType type);

} // namespace mlir::norm::reference

#endif // NORMDIALECT_LIB_REFERENCE_SCALAROPS_H
