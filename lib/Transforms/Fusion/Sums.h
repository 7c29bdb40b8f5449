//===- Sums.h - Which sums one kernel can hold ----------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_FUSION_SUMS_H
#define NORMDIALECT_LIB_TRANSFORMS_FUSION_SUMS_H

#include "Transforms/Fusion/Refinement.h"

namespace mlir::norm {

/// A kernel waits for one round of statistics, and then computes the elements.
/// Any other sum is *final*: it is complete only after the last element is.
///
/// Returns why `op` would no longer have that form with `consumer` in it, if it
/// would not. The consumer reads the op's `results`, and `placed` gives its
/// dimensions in the refined domain.
StringRef findObstacleInSums(GenericOp op, ArrayRef<unsigned> results,
                             const Neighbour &consumer,
                             const Substitution &placed,
                             const Refinement &refinement);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_TRANSFORMS_FUSION_SUMS_H
