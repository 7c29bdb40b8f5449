//===- Rotations.h - Slices of a row that are joined again ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_FUSION_ROTATIONS_H
#define NORMDIALECT_LIB_TRANSFORMS_FUSION_ROTATIONS_H

#include "Dialect/Norm/GenericBuilder.h"

namespace mlir::norm {

/// The ops behind the results of norms that cut their rows into equal slices,
/// and join the slices again in another order, as a rotary embedding does.
struct Rotations {
  /// Adds those behind `op`, with only reshapes and elementwise ops between.
  void findBehind(GenericOp op);
  /// Likewise, on the way to its inputs.
  void findAhead(GenericOp op);

  /// Returns true if `convertConcat` takes `op`.
  static bool joinsEqualPieces(Operation *op);

  /// Replaces `concat` by an op that selects among its operands. Its domain has
  /// one more dimension, which numbers them.
  static GenericOp convertConcat(RewriterBase &rewriter, Operation *concat);

  /// Makes `op` read the whole of what `slices` are cut from, where a dimension
  /// of its own can number them. Returns the new op.
  GenericOp takeSlices(RewriterBase &rewriter, GenericOp op) const;

  DenseSet<Operation *> slices, concats;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_TRANSFORMS_FUSION_ROTATIONS_H
