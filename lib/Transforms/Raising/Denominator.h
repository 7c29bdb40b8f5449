//===- Denominator.h - What stands under the root of a norm ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_RAISING_DENOMINATOR_H
#define NORMDIALECT_LIB_TRANSFORMS_RAISING_DENOMINATOR_H

#include "Transforms/Raising/Graph.h"

namespace mlir::norm::raising {

/// The expression that a norm takes a power of: `epsilon` plus a statistic.
struct Denominator {
  enum class Kind {
    /// The mean of the squares of `input`.
    MeanSquare,
    /// The sum of the squares of `input`.
    SquareSum,
    /// The biased variance of `input`.
    Variance,
    /// `weight` times a window's sum of the squares of `input`.
    Window,
    /// The tensor `input`, which no reduction has computed.
    Given,
  };
  Kind kind;
  Node *input;
  double epsilon = 0;

  /// The counters of `input` that the statistic runs over. They are its own
  /// until something renames them.
  Position reduced = {};
  /// The counters that the statistic varies along. None may become reduced.
  Position kept = {};

  /// The least root of a `SquareSum` that the norm divides by.
  double floor = 0;

  double weight = 0;
  /// Where the window lies, and how far it reaches before and after that.
  Position centre = {};
  std::pair<int64_t, int64_t> reach = {};
};

/// Reads `base` as the denominator of a norm. If it has a sum of squares and is
/// none, `obstacle` says why.
std::optional<Denominator> readDenominator(Graph &graph, Node *base,
                                           StringRef &obstacle);

/// If `node` is the greater of a positive constant and another node, returns
/// those two. Otherwise returns null and 0.
std::pair<Node *, double> readFloor(Graph &graph, Node *node);

/// Returns 1 if `node` is the mean that belongs to `denominator`, -1 if it is
/// its negative, and 0 otherwise.
int getSignAsMean(Graph &graph, Node *node, const Denominator &denominator);

/// Returns true if `node` is the variance of `input` along `reduced`.
bool isVarianceOf(Graph &graph, Node *node, Node *input,
                  ArrayRef<Counter> reduced);

/// Returns why `root` is no norm's, if it takes the root of a sum of squares by
/// steps that `readDenominator` does not follow.
StringRef explainUnreadRoot(Graph &graph, Value root);

/// Returns true unless it is certain that no reduction has a share in `node`.
bool mayComeFromReduction(Node *node);

} // namespace mlir::norm::raising

#endif // NORMDIALECT_LIB_TRANSFORMS_RAISING_DENOMINATOR_H
