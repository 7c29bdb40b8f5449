//===- LinearTerms.h - An expression that is linear in a cotangent --------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_RAISING_LINEARTERMS_H
#define NORMDIALECT_LIB_TRANSFORMS_RAISING_LINEARTERMS_H

#include "Transforms/Raising/Ratio.h"

namespace mlir::norm::raising {

/// A product, summed over `bound`. Whether a factor stood inside a sum or
/// outside it, and how sums were nested, makes no difference here.
struct LinearTerm {
  struct Factor {
    Node *node;
    double exponent = 1;
    /// For the input: the counters along which it is summed by itself.
    Position summed = {};
  };

  Ratio ratio = {};
  /// If null, `bound` is empty. Otherwise it varies along all of `bound`.
  Node *cotangent = nullptr;
  Position bound = {};
  SmallVector<Factor, 4> factors = {};
};

using LinearTerms = SmallVector<LinearTerm, 0>;

/// Multiplies an expression out. What it cannot, or need not, stays one factor.
class LinearExpander {
public:
  /// `cotangent` and `input` have `size` elements each.
  LinearExpander(Graph &graph, Value cotangent, Value input, SymbolicSize size)
      : graph(graph), cotangent(cotangent), input(input),
        size(std::move(size)) {}

  std::optional<LinearTerms> expand(Node *node, unsigned depth = 0);

  bool isInput(const LinearTerm::Factor &factor) const {
    return factor.node->value == input;
  }

  /// Returns the counters that the value of `factor` depends on. Arithmetic on
  /// broadcast values has fewer than its shape tells.
  Position getVariation(const LinearTerm::Factor &factor);

  /// Returns a node that takes a root of `base`, or null.
  Node *getRootOf(Node *base) const { return roots.lookup(base); }

private:
  std::optional<LinearTerms> expandAdd(Node *node, unsigned depth);
  std::optional<LinearTerms> expandMul(Node *node, unsigned depth);
  std::optional<LinearTerms> expandPow(Node *node, unsigned depth);
  std::optional<LinearTerms> expandSum(Node *node, unsigned depth);
  LogicalResult sumOver(LinearTerm &term, const Position &bound);
  bool isForeign(ArrayRef<LinearTerm> terms) const;
  Position getVariation(Node *node, unsigned depth);

  Graph &graph;
  Value cotangent, input;
  SymbolicSize size;
  DenseMap<Node *, std::optional<LinearTerms>> expansions;
  DenseMap<Node *, Position> variations;
  DenseMap<Node *, Node *> roots;
};

} // namespace mlir::norm::raising

#endif // NORMDIALECT_LIB_TRANSFORMS_RAISING_LINEARTERMS_H
