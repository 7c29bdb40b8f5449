//===- Match.h - Reads a value as the output of a norm --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_RAISING_MATCH_H
#define NORMDIALECT_LIB_TRANSFORMS_RAISING_MATCH_H

#include "Transforms/Raising/Denominator.h"

#include <memory>

namespace mlir::norm::raising {

/// A constant times whole powers of nodes that have values.
struct Monomial {
  struct Factor {
    Node *node;
    int exponent = 1;
  };
  double constant = 1;
  SmallVector<Factor, 2> factors = {};
};

/// `output = normalized * sum(scale) + sum(bias)`, where `normalized` is the
/// centred or the plain input, times a power of the denominator.
struct Match {
  std::unique_ptr<Graph> graph;
  Node *output = nullptr;
  /// The node that takes a root, what the denominator was read from, and the
  /// power of that in the output.
  Node *root = nullptr, *base = nullptr;
  double exponent = 0;
  /// If positive, each root of `base` is clamped to this before it is used.
  double rootFloor = 0;
  Denominator denominator = {};
  Node *input = nullptr;
  /// The mean, if it is given rather than computed.
  Node *mean = nullptr;
  SmallVector<Monomial, 1> scale = {}, bias = {};

  Position getReduced() const;
  Position getKept() const;
};

/// Why a value is no norm's output. A later one tells more.
enum class Mismatch {
  Unused,
  OtherTensor,
  Gathered,
  Uncentred,
  WrongMean,
  WrongAxes,
  OutsideEpsilon,
  ClampedRoot,
};

StringRef explain(Mismatch mismatch);

/// Reads `output` as a norm that takes the power `root`. `path` has the values
/// between the two. On failure, `mismatch` is raised to what was found.
std::optional<Match> matchNorm(BlockFacts &facts, Value output, Value root,
                               const SetVector<Value> &path,
                               Mismatch &mismatch);

/// Returns true if `node` is the inverse root of the denominator of `match`.
bool isInverseRoot(Match &match, Node *node);

/// Returns the values that take over the elements of `value`, and sets
/// `isComplete` unless there are other uses of those elements.
SmallVector<Value> getSuccessors(Value value, bool *isComplete = nullptr);

/// Returns true if `use` needs only the shape of a tensor.
bool isShapeUse(OpOperand &use);

/// Returns true if an op other than those `inside` needs the elements of
/// `value`.
bool hasUseOutside(Value value, const DenseSet<Operation *> &inside);

} // namespace mlir::norm::raising

#endif // NORMDIALECT_LIB_TRANSFORMS_RAISING_MATCH_H
