//===- Order.h - Whether definitions precede their uses -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_ORDER_H
#define NORMDIALECT_LIB_TRANSFORMS_ORDER_H

#include "mlir/IR/Block.h"

namespace mlir::norm {

/// As `first->isBeforeInBlock(second)`. That numbers the whole block again
/// after a change, so a pass that asks between changes would take quadratic
/// time.
bool precedes(Operation *first, Operation *second);

/// Returns true if no op of `block` uses a value that the block defines later.
/// Graph regions and unreachable blocks may hold such ops, and even cycles.
bool isOrdered(Block &block);

/// Reports an error if, below `root`, an op that the passes follow is used
/// before its definition. A cycle through an op of another dialect is fine,
/// and so, unless `everywhere`, is any in a region that has no norm.
LogicalResult verifyOrder(Operation *root, bool everywhere = false);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_TRANSFORMS_ORDER_H
