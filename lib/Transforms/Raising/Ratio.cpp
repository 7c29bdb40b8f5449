//===- Ratio.cpp - Constant factors, and how exact they are ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Raising/Ratio.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::raising;

/// How deep the arithmetic that gives a count may be.
static constexpr unsigned kMaxDepth = 6;

/// Returns half a unit in the last place of `number` in `type`, as a share of
/// it. A whole number is exact if its neighbours are whole numbers too.
static double getRoundingError(double number, FloatType type) {
  APFloat next(std::abs(number));
  bool losesInfo = false;
  next.convert(type.getFloatSemantics(), APFloat::rmNearestTiesToEven,
               &losesInfo);
  double rounded = next.convertToDouble();
  next.next(/*nextDown=*/false);
  double unit = next.convertToDouble() - rounded;
  return unit <= 1 && number == std::trunc(number) ? 0 : unit / 2 / rounded;
}

std::optional<Ratio> raising::getRatio(Graph &graph, Node *node,
                                       unsigned depth) {
  if (std::optional<double> number = graph.getConstant(node)) {
    Ratio ratio = {*number};
    for (; node && node->value;
         node = node->operands.empty() ? nullptr : node->operands.front())
      ratio.error = std::max(
          ratio.error,
          getRoundingError(*number, cast<FloatType>(node->getElementType())));
    if (!std::isnormal(*number) || !(ratio.error < 1))
      return std::nullopt;
    return ratio;
  }
  node = graph.stripRoundings(node);
  if (node->kind == NodeKind::Count)
    return Ratio::of(node->count);
  bool isInverse = node->kind == NodeKind::Pow && node->number == -1;
  if (depth == kMaxDepth || (node->kind != NodeKind::Mul && !isInverse))
    return std::nullopt;
  Ratio product;
  for (Node *operand : node->operands) {
    std::optional<Ratio> factor = getRatio(graph, operand, depth + 1);
    if (!factor)
      return std::nullopt;
    product = product * *factor;
  }
  return isInverse ? product.invert() : product;
}

bool raising::isBiasCorrection(Graph &graph, Node *node,
                               const SymbolicSize &count) {
  auto isCount = [&](Node *operand) {
    std::optional<Ratio> ratio = getRatio(graph, operand);
    return ratio && (*ratio * Ratio::of(count).invert()).is(1);
  };
  Node *quotient = graph.stripRoundings(node);
  if (quotient->kind != NodeKind::Mul || !isCount(quotient->operands[0]))
    return false;
  Node *inverse = graph.stripRoundings(quotient->operands[1]);
  if (inverse->kind != NodeKind::Pow || inverse->number != -1)
    return false;
  Node *difference = graph.stripRoundings(inverse->operands[0]);
  if (difference->kind != NodeKind::Add || !isCount(difference->operands[0]))
    return false;
  std::optional<Ratio> offset = getRatio(graph, difference->operands[1]);
  return offset && offset->is(-1);
}
