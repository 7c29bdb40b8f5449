//===- Tosa.h - TOSA ops as neighbours ------------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_FUSION_TOSA_H
#define NORMDIALECT_LIB_TRANSFORMS_FUSION_TOSA_H

#include "mlir/IR/Builders.h"

namespace mlir::norm {

/// Returns true if `op` is elementwise TOSA and only the run time tells whether
/// it broadcasts: a dynamic extent may be 1 where the other operand's is not.
bool mayBroadcastAtRunTime(Operation *op);

/// Returns true for a `tosa.reshape` or a `tensor.reshape` whose result shape
/// follows from its type and the number of elements.
bool isFreeReshape(Operation *op);

/// Returns an extent of the result of such a reshape, as read from its source.
OpFoldResult getReshapedExtent(ImplicitLocOpBuilder &builder, Operation *op,
                               int64_t axis);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_TRANSFORMS_FUSION_TOSA_H
