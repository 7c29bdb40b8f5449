//===- Reshapes.h - Splitting and merging the axes of tensors -------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_RESHAPES_H
#define NORMDIALECT_LIB_TRANSFORMS_RESHAPES_H

#include "Dialect/Norm/Domain.h"

namespace mlir::norm {

/// For each axis, the extents of the one or more axes that it is split into.
using AxisSplits = SmallVector<Extents>;

/// Returns the splits that leave every axis whole.
AxisSplits getTrivialSplits(ArrayRef<OpFoldResult> extents);

Extents flatten(ArrayRef<Extents> splits);

OpFoldResult divideExtent(ImplicitLocOpBuilder &builder, OpFoldResult extent,
                          int64_t divisor);

/// Reshapes `tensor` by `splits`. It returns the source of a reshape that this
/// undoes, and `tensor` itself if no axis is split.
Value splitAxes(ImplicitLocOpBuilder &builder, Value tensor,
                ArrayRef<Extents> splits);

/// Undoes `splitAxes`, and gives the result the compatible type `type`.
Value mergeAxes(ImplicitLocOpBuilder &builder, Value tensor,
                ArrayRef<Extents> splits, Type type);

/// Casts `tensor` to the compatible type `type`, unless it has it.
Value castTensor(ImplicitLocOpBuilder &builder, Value tensor, Type type);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_TRANSFORMS_RESHAPES_H
