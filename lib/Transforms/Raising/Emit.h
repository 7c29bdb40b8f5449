//===- Emit.h - The named op for a match ----------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_RAISING_EMIT_H
#define NORMDIALECT_LIB_TRANSFORMS_RAISING_EMIT_H

#include "Transforms/Raising/Gradient.h"

namespace mlir::norm::raising {

/// The mean, which may be null, and the rstd of the norm that takes some root.
/// Each has one axis, in the order of the root's elements.
using FlatStatistics = std::array<Value, 2>;

/// A named op, and the values that take the place of old ones.
struct Replacement {
  Operation *op;
  Value output;
  /// Old tensors other than the output, each with its new one.
  SmallVector<std::pair<Value, Value>> others = {};
};

/// `shared` has the statistics that a gradient has computed for the same root,
/// if one has. They are replaced too.
Replacement emitNorm(Match &match, const Form &form, FlatStatistics shared,
                     ImplicitLocOpBuilder &builder);

/// If the statistics are computed from the input, they come from a forward op
/// of their own, and are returned in `computed`.
Replacement emitGradient(Gradient &gradient, FlatStatistics &computed,
                         ImplicitLocOpBuilder &builder);

} // namespace mlir::norm::raising

#endif // NORMDIALECT_LIB_TRANSFORMS_RAISING_EMIT_H
