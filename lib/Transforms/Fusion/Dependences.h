//===- Dependences.h - What lies between two ops that are to merge --------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_FUSION_DEPENDENCES_H
#define NORMDIALECT_LIB_TRANSFORMS_FUSION_DEPENDENCES_H

#include "mlir/IR/PatternMatch.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::norm {

/// Rewrites each `tensor.dim` of a result of `op`, or of a reshape of one, in
/// terms of the operands of `op`. Asking for a shape then no longer counts as a
/// use. `op` is a `norm.generic`, a `Neighbour`, a `tensor.extract_slice`, or a
/// `tensor.concat` along a static axis.
void detachShapeQueries(RewriterBase &rewriter, Operation *op);

/// The ops between `first` and `second` that depend on `first`. They must move
/// behind an op that replaces both.
class Dependents {
public:
  Dependents(Operation *first, Operation *second);

  /// Returns true if `value` depends on `first`.
  bool affect(Value value) const;

  bool canMove() const;
  void moveAfter(RewriterBase &rewriter, Operation *op);

private:
  Operation *first;
  SetVector<Operation *> ops;
};

/// Erases `op`, and then the pure ops that this leaves unused, other than
/// `norm.generic`s and the ops around them: a caller may still hold one.
void eraseWithDeadOperands(RewriterBase &rewriter, Operation *op);

/// Returns true if `op` is a collective, and may not move down to `target` in
/// its block.
bool wouldReorderCollective(Operation *op, Operation *target);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_TRANSFORMS_FUSION_DEPENDENCES_H
