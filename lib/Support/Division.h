//===- Division.h - Integer divisions that may have no result -------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SUPPORT_DIVISION_H
#define NORMDIALECT_LIB_SUPPORT_DIVISION_H

#include "Support/Expr.h"

namespace mlir::norm {

/// Returns true if `op` is an integer division, remainder or power on scalars
/// or vectors, and its constants do not rule out a division by 0 or an
/// overflow. Upstream leaves those undefined, and processors trap on them.
bool mayFailToDivide(Operation *op);

/// For such an op, returns the truth value that says whether it fails in any
/// element. That is computed in front of it.
Expr checkDivision(ImplicitLocOpBuilder &builder, Operation *op);

/// Likewise, and also gives the op harmless operands where it would fail.
Expr defuseDivision(ImplicitLocOpBuilder &builder, Operation *op);

/// Returns what to tell the caller when `op` fails.
StringRef describeFailedDivision(Operation *op);

/// Returns `message`, followed by the file and the line of `loc` if it has any.
std::string withPlace(const Twine &message, Location loc);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SUPPORT_DIVISION_H
