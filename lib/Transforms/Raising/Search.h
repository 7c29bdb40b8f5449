//===- Search.h - Where norms and gradients end ---------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_RAISING_SEARCH_H
#define NORMDIALECT_LIB_TRANSFORMS_RAISING_SEARCH_H

#include "Transforms/Raising/Gradient.h"

namespace mlir::norm::raising {

struct Candidate {
  Match match;
  Form form;
};

/// Calls `raise` for each norm that takes `root`, unless its output is
/// `claimed` already. If there is none, but something like one, returns why it
/// is none.
StringRef findNorms(BlockFacts &facts, DenseSet<Value> &claimed, Value root,
                    function_ref<void(Candidate &)> raise);

/// Returns the gradient that `sum` is a part of.
std::optional<Gradient> findGradient(BlockFacts &facts, Value sum);

} // namespace mlir::norm::raising

#endif // NORMDIALECT_LIB_TRANSFORMS_RAISING_SEARCH_H
