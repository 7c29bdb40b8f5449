//===- Expansions.h - Scalar ops in terms of others -----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SUPPORT_EXPANSIONS_H
#define NORMDIALECT_LIB_SUPPORT_EXPANSIONS_H

#include "mlir/IR/Operation.h"

namespace mlir::norm {

/// Rewrites the ops on scalars and vectors in `root` that upstream lowers
/// wrongly, or not for every target. Fails on floats that no target has.
LogicalResult expandScalarOps(Operation *root);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SUPPORT_EXPANSIONS_H
