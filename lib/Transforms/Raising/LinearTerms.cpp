//===- LinearTerms.cpp - An expression that is linear in a cotangent ------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Raising/LinearTerms.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::raising;

/// How many operations deep an expression is multiplied out, and into how much.
static constexpr unsigned kMaxDepth = 32;
static constexpr size_t kMaxTerms = 24;
static constexpr size_t kMaxFactors = 12;
static constexpr double kMaxExponent = 4;

static LinearTerms keepWhole(Node *node, double exponent = 1) {
  return {{{}, nullptr, {}, {{node, exponent}}}};
}

static bool hasCotangent(ArrayRef<LinearTerm> terms) {
  return llvm::any_of(terms,
                      [](const LinearTerm &term) { return term.cotangent; });
}

bool LinearExpander::isForeign(ArrayRef<LinearTerm> terms) const {
  return llvm::none_of(terms, [&](const LinearTerm &term) {
    return term.cotangent || llvm::any_of(term.factors, [&](auto &factor) {
             return isInput(factor);
           });
  });
}

Position LinearExpander::getVariation(Node *node, unsigned depth) {
  node = graph.strip(node);
  if (auto found = variations.find(node); found != variations.end())
    return found->second;
  if (depth == kMaxDepth || node->value == input || node->operands.empty() ||
      llvm::is_contained({NodeKind::Sum, NodeKind::Window, NodeKind::Pad},
                         node->kind))
    return graph.getCounters(node);
  SetVector<Counter> counters;
  for (Node *operand : node->operands)
    counters.insert_range(getVariation(operand, depth + 1));
  return variations[node] = Position(counters.begin(), counters.end());
}

Position LinearExpander::getVariation(const LinearTerm::Factor &factor) {
  Position counters = getVariation(factor.node, 0);
  return graph.space.subtract(counters, factor.summed);
}

std::optional<LinearTerms> LinearExpander::expandAdd(Node *node,
                                                     unsigned depth) {
  std::array<LinearTerms, 2> sides;
  for (auto [side, operand] : llvm::zip_equal(sides, node->operands)) {
    if (graph.getConstant(operand) == 0.0)
      continue;
    std::optional<LinearTerms> terms = expand(operand, depth);
    if (!terms)
      return std::nullopt;
    side = std::move(*terms);
  }
  // What is added to a gradient, as a residual's is, need not be understood.
  for (unsigned index : {0, 1})
    if (Node *operand = node->operands[index];
        operand->value && !sides[index].empty() &&
        !hasCotangent(sides[index]) && hasCotangent(sides[1 - index]))
      sides[index] = keepWhole(operand);
  llvm::append_range(sides[0], sides[1]);
  return sides[0];
}

std::optional<LinearTerms> LinearExpander::expandMul(Node *node,
                                                     unsigned depth) {
  std::optional<LinearTerms> left = expand(node->operands[0], depth);
  std::optional<LinearTerms> right = expand(node->operands[1], depth);
  if (!left || !right || (hasCotangent(*left) && hasCotangent(*right)))
    return std::nullopt;
  if (hasCotangent(*right))
    std::swap(left, right);
  LinearTerms products;
  for (const LinearTerm &lhs : *left) {
    for (const LinearTerm &rhs : *right) {
      LinearTerm &product = products.emplace_back(lhs);
      product.ratio = lhs.ratio * rhs.ratio;
      llvm::append_range(product.factors, rhs.factors);
      if (product.factors.size() > kMaxFactors)
        return std::nullopt;
    }
  }
  return products;
}

std::optional<LinearTerms> LinearExpander::expandPow(Node *node,
                                                     unsigned depth) {
  Node *base = graph.stripRoundings(node->operands.front());
  double exponent = node->number;
  if (exponent == 0 || std::abs(exponent) > kMaxExponent)
    return std::nullopt;
  if (exponent != std::trunc(exponent)) {
    roots.try_emplace(base, node);
  } else if (std::optional<LinearTerms> terms =
                 expand(node->operands.front(), depth);
             terms && terms->size() == 1 && isForeign(*terms)) {
    LinearTerm &term = terms->front();
    Ratio step = exponent < 0 ? term.ratio.invert() : term.ratio;
    term.ratio = {};
    for (int count = static_cast<int>(std::abs(exponent)); count > 0; --count)
      term.ratio = term.ratio * step;
    for (LinearTerm::Factor &factor : term.factors)
      factor.exponent *= exponent;
    return terms;
  }
  return base->value ? std::optional(keepWhole(base, exponent)) : std::nullopt;
}

LogicalResult LinearExpander::sumOver(LinearTerm &term, const Position &bound) {
  Space &space = graph.space;
  // This opens nodes, which may split counters. So it comes first.
  auto variations = llvm::map_to_vector(
      term.factors, [&](auto &factor) { return getVariation(factor); });
  Position others = space.subtract(
      bound, term.cotangent ? graph.getCounters(term.cotangent) : Position());
  llvm::append_range(term.bound, space.subtract(bound, others));

  LinearTerm::Factor *varying = nullptr;
  for (auto [factor, variation] : llvm::zip_equal(term.factors, variations)) {
    if (!containsAny(space.resolve(variation), others))
      continue;
    if (varying || !isInput(factor) || factor.exponent != 1 ||
        !containsAll(space.resolve(variation), others))
      return failure();
    varying = &factor;
  }
  std::optional<SymbolicSize> count = space.getExtent(others);
  if (varying)
    llvm::append_range(varying->summed, others);
  else if (count)
    term.ratio = term.ratio * Ratio::of(*count);
  return success(varying || count);
}

std::optional<LinearTerms> LinearExpander::expandSum(Node *node,
                                                     unsigned depth) {
  // A larger sum, such as a matrix product, is no part of a norm.
  Position domain = flatten(node->access);
  llvm::append_range(domain, node->bound);
  std::optional<SymbolicSize> points = graph.space.getExtent(domain);
  if (!node->startsFromZero || !points || !divide(size, *points))
    return std::nullopt;
  std::optional<LinearTerms> terms = expand(node->operands.front(), depth);
  if (!terms || isForeign(*terms) ||
      llvm::any_of(*terms, [&](LinearTerm &term) {
        return failed(sumOver(term, node->bound));
      }))
    return std::nullopt;
  return terms;
}

std::optional<LinearTerms> LinearExpander::expand(Node *node, unsigned depth) {
  if (std::optional<Ratio> ratio = getRatio(graph, node))
    return LinearTerms{{*ratio}};
  node = graph.strip(node);
  if (node->value == cotangent)
    return LinearTerms{{{}, node}};
  if (node->value == input || (node->value && depth >= kMaxDepth))
    return keepWhole(node);
  if (auto found = expansions.find(node); found != expansions.end())
    return found->second;

  depth += node->value ? 1 : 0;
  std::optional<LinearTerms> terms;
  if (node->kind == NodeKind::Cast)
    terms = expand(node->operands.front(), depth);
  else if (node->kind == NodeKind::Add)
    terms = expandAdd(node, depth);
  else if (node->kind == NodeKind::Mul)
    terms = expandMul(node, depth);
  else if (node->kind == NodeKind::Pow)
    terms = expandPow(node, depth);
  else if (node->kind == NodeKind::Sum)
    terms = expandSum(node, depth);

  // A mean square must stay the same factor under each power that is taken of
  // it.
  auto isTooFine = [&](const LinearTerm &term) {
    return terms->size() > 1 ||
           (node->kind == NodeKind::Mul && term.factors.size() == 1 &&
            term.factors.front().exponent == 1 &&
            term.factors.front().node->kind == NodeKind::Sum);
  };
  if (terms &&
      (terms->size() > kMaxTerms ||
       (node->value && isForeign(*terms) && llvm::any_of(*terms, isTooFine))))
    terms.reset();
  if (!terms && node->value)
    terms = keepWhole(node);
  return expansions[node] = terms;
}
