//===- Erf.h - The error function of a GELU -------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_ERF_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_ERF_H

#include "Support/Expr.h"

namespace mlir::norm {

/// If `op` is an erf in f32 that only serves a GELU, as in `x (1 + erf(y))`,
/// and that is rounded to f16 or bf16, returns that type. Otherwise returns
/// null.
Type findGeluType(Operation *op);

/// Returns erf(x), for a GELU that is rounded to `type`. It takes a third to a
/// half of the instructions of libdevice's, and no branch.
Expr approximateErf(Expr x, Type type);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_ERF_H
