//===- SideResults.h - The statistics of a norm that other ops use --------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_RAISING_SIDERESULTS_H
#define NORMDIALECT_LIB_TRANSFORMS_RAISING_SIDERESULTS_H

#include "Transforms/Raising/Form.h"

namespace mlir::norm::raising {

/// Tensors that a named op can give besides its output. Unless it does, their
/// users keep the original reductions alive.
struct SideResults {
  SmallVector<Node *> means, rstds, variances;

  /// `updated = (1 - momentum) * old + momentum * statistic`.
  struct Average {
    Node *old, *updated;
  };
  struct Running {
    Average mean, variance;
    double momentum;
    bool isUnbiased;
  };
  std::optional<Running> running;

  bool empty() const {
    return means.empty() && rstds.empty() && variances.empty();
  }
};

SideResults findSideResults(Match &match, const Form &form);

} // namespace mlir::norm::raising

#endif // NORMDIALECT_LIB_TRANSFORMS_RAISING_SIDERESULTS_H
