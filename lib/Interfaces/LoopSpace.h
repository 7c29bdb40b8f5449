//===- LoopSpace.h - The loops that tiling sees in an op ------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_INTERFACES_LOOPSPACE_H
#define NORMDIALECT_LIB_INTERFACES_LOOPSPACE_H

#include "Dialect/Norm/Domain.h"

namespace mlir::norm {

/// Ties the axes of an op's operands and results to its loops.
struct LoopSpace {
  /// For an axis that no loop runs along.
  static constexpr int64_t kNoLoop = kUnitAxis;

  /// `op` is a named op or a `norm.generic`.
  static LoopSpace get(Operation *op);

  /// The loops whose iterations are independent, and write different elements
  /// of every result.
  DimSet parallel;
  /// For each value, the loop of each axis. A scalar has no axes.
  SmallVector<Dims> operands, results;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_INTERFACES_LOOPSPACE_H
