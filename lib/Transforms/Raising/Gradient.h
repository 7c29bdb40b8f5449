//===- Gradient.h - Recognition of a norm's gradient ----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_RAISING_GRADIENT_H
#define NORMDIALECT_LIB_TRANSFORMS_RAISING_GRADIENT_H

#include "Transforms/Raising/Form.h"

namespace mlir::norm::raising {

/// `output = gradient(cotangent * scale) + sum(addends)`.
struct Gradient {
  /// Has the input, the scale and a given mean. Its output is the input's
  /// gradient. The rstd is `base` to the power of `exponent`, and if `root` is
  /// set, `denominator` tells how to compute both statistics from the input.
  Match match;
  Form form = {Form::Op::Layer};
  Node *cotangent = nullptr;
  SmallVector<Monomial, 1> addends = {};
  /// The tensors that hold the gradients of the scale and of the bias.
  std::array<SmallVector<Node *, 1>, 2> parameters = {};
};

/// The values that may be the cotangent and the input of one gradient.
struct GradientOperands {
  SetVector<Value> candidates;
  /// How many elements each of them has.
  SymbolicSize size;
};

/// A gradient sums a product of its cotangent and its input. Returns the values
/// that `sum` may have in those roles.
GradientOperands findGradientOperands(BlockFacts &facts, Value sum);

/// Reads `output` as the gradient of a norm's input.
std::optional<Gradient> matchGradient(BlockFacts &facts, Value output,
                                      const GradientOperands &operands);

} // namespace mlir::norm::raising

#endif // NORMDIALECT_LIB_TRANSFORMS_RAISING_GRADIENT_H
