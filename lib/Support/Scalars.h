//===- Scalars.h - Scalars that are wrapped in tensors --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// StableHLO's regions compute on tensors of rank 0. Its converter keeps those
// in a linalg body, around each scalar op.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SUPPORT_SCALARS_H
#define NORMDIALECT_LIB_SUPPORT_SCALARS_H

#include "mlir/IR/Value.h"

namespace mlir::norm {

/// Returns the scalar that `value` was before it went through tensors of rank
/// 0.
Value unwrap(Value value);

/// Returns true if `op` puts a scalar into a tensor of rank 0, or takes it out
/// again.
bool isWrapping(Operation *op);

/// If `result` is `partial` and one more value combined by an op, returns that
/// op and the other value. Both may be wrapped.
std::pair<Operation *, Value> matchCombiner(Value result, Value partial);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SUPPORT_SCALARS_H
