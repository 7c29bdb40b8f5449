//===- Ratio.h - Constant factors, and how exact they are -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_RAISING_RATIO_H
#define NORMDIALECT_LIB_TRANSFORMS_RAISING_RATIO_H

#include "Transforms/Raising/Graph.h"
#include <cmath>

namespace mlir::norm::raising {

/// `number * above / below`, where the sizes have only symbols.
struct Ratio {
  double number = 1;
  /// The share by which rounding may have moved `number`.
  double error = 0;
  using Symbols = SmallVector<SymbolicSize::Symbol, 2>;
  Symbols above = {}, below = {};

  static Ratio of(const SymbolicSize &size) {
    return {static_cast<double>(size.getFactor()), 0,
            Symbols(size.getSymbols())};
  }
  Ratio invert() const { return {1 / number, error, below, above}; }

  Ratio operator*(const Ratio &other) const {
    Ratio product = {number * other.number, error + other.error, above, below};
    llvm::append_range(product.above, other.above);
    llvm::append_range(product.below, other.below);
    return product;
  }

  bool isStatic() const { return above.empty() && below.empty(); }

  bool isNumber() const {
    return std::is_permutation(above.begin(), above.end(), below.begin(),
                               below.end());
  }

  /// Returns by how much `number` may be off.
  double getMargin() const {
    // This covers the products of errors, and this arithmetic itself.
    return std::abs(number) * (error * (1 + error) + 0x1p-50);
  }

  bool is(double expected) const {
    return isNumber() && std::abs(number - expected) <= getMargin();
  }
};

/// Returns `node` as a product of constants, counts and their reciprocals.
std::optional<Ratio> getRatio(Graph &graph, Node *node, unsigned depth = 0);

/// Returns true if `node` computes `count / (count - 1)`.
bool isBiasCorrection(Graph &graph, Node *node, const SymbolicSize &count);

} // namespace mlir::norm::raising

#endif // NORMDIALECT_LIB_TRANSFORMS_RAISING_RATIO_H
