//===- Form.h - Which named op a match is ---------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_RAISING_FORM_H
#define NORMDIALECT_LIB_TRANSFORMS_RAISING_FORM_H

#include "Transforms/Raising/Match.h"

namespace mlir::norm::raising {

/// A named op with its operands' layouts.
struct Form {
  enum class Op { Layer, RMS, L2, Group, Batch, BatchInference, LRN };
  Op op;
  /// Of the input and the output.
  Access layout = {};
  /// Of the parameters, and of the statistics.
  Access parameterLayout = {}, statisticLayout = {};
  /// The reduced axes; for `Group` and `LRN`, the channel axis.
  SmallVector<int64_t> axes = {};
  Node *scale = nullptr, *bias = nullptr;
  /// Whether the op gives the output. If not, it has no parameters, and an
  /// elementwise op applies them.
  bool isComplete = true;

  unsigned getNumParameters() const { return !!scale + !!bias; }
};

Form chooseForm(Match &match);

/// Returns the layout of the output. For a scalar, these are the loops of its
/// op that it does not ignore.
Access getOutputLayout(Match &match);

/// Returns true if the input exists as a tensor that has the output's layout.
bool hasInputLikeOutput(Match &match);

/// Returns true if an axis of the output alternates between groups.
bool hasInterleavedGroups(Match &match);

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

#endif // NORMDIALECT_LIB_TRANSFORMS_RAISING_FORM_H
