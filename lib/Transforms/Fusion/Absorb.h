//===- Absorb.h - Merges one neighbour into a norm.generic ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_FUSION_ABSORB_H
#define NORMDIALECT_LIB_TRANSFORMS_FUSION_ABSORB_H

#include "Transforms/Fusion/Neighbour.h"
#include "Transforms/Fusion/Refinement.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::norm {

/// The op that replaces a `norm.generic` and a neighbour, or why there is none.
struct Absorption {
  GenericOp fused;
  StringRef obstacle;
};

/// Moves the code of `producer` into `op`, which reads its results directly or
/// reshaped. Other users get those results from the fused op, unless they are
/// cheaper to compute twice.
Absorption absorbProducer(RewriterBase &rewriter, GenericOp op,
                          const Neighbour &producer);

/// Moves the code of `user` into `op`, whose results it reads directly,
/// reshaped or broadcast. It may also read none, but cover the domain with an
/// input of `op`.
Absorption absorbConsumer(RewriterBase &rewriter, GenericOp op,
                          const Neighbour &user);

/// Replaces `neighbour` by a `norm.generic` of its own.
GenericOp convertToGeneric(RewriterBase &rewriter, const Neighbour &neighbour);

/// A kernel waits for rounds of statistics over its rows or over parts of them,
/// and then computes the elements. Any other sum is *final*: it is complete
/// only after the last element is.
///
/// Returns why `op` would no longer have that form with `consumer` in it, if it
/// would not. The consumer reads the op's `results`, and `placed` gives its
/// dimensions in the refined domain.
StringRef findObstacleInRounds(GenericOp op, ArrayRef<unsigned> results,
                               const Neighbour &consumer,
                               const Substitution &placed,
                               const Refinement &refinement);

/// Returns why a warp could not do the slices that `neighbour` takes, if it
/// could not. `op` must have statistics.
StringRef findObstacleToTakes(GenericOp op, const Neighbour &neighbour,
                              const Substitution &placed,
                              const Refinement &refinement);

/// Returns true if the elements of `op` wait for statistics, and all are plain
/// sums. Unlike squares, those are never taken a second time.
bool isGradient(GenericOp op);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_TRANSFORMS_FUSION_ABSORB_H
