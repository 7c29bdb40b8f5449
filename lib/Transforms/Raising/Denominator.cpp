//===- Denominator.cpp - What stands under the root of a norm -------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Raising/Denominator.h"
#include "NormDialect/Dialect/NormDialect.h"
#include "NormDialect/Dialect/NormOps.h"
#include "Transforms/Raising/Ratio.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"

#include <cmath>

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::raising;

/// How many factors, casts and sums may lie between two parts of a statistic.
static constexpr unsigned kMaxSteps = 16;
/// How deep the arithmetic that adds up the terms may be.
static constexpr unsigned kMaxDepth = 6;
/// How many values a given statistic may be computed from.
static constexpr size_t kMaxSources = 64;

static constexpr StringLiteral kWrongDivisor =
    "the sum of squares is not divided by the number of its terms";
static constexpr StringLiteral kOtherStep =
    "between its sum of squares and its root is a step that no norm has";

//===----------------------------------------------------------------------===//
// Sums
//===----------------------------------------------------------------------===//

/// If `node` is a rounding or a constant multiple of another, returns that one
/// and multiplies `ratio`.
static Node *peel(Graph &graph, Node *node, Ratio &ratio) {
  node = graph.strip(node);
  if (node->kind == NodeKind::Cast)
    return node->operands.front();
  if (node->kind != NodeKind::Mul)
    return nullptr;
  for (unsigned index : {1, 0}) {
    if (std::optional<Ratio> factor = getRatio(graph, node->operands[index])) {
      ratio = ratio * *factor;
      return node->operands[1 - index];
    }
  }
  return nullptr;
}

namespace {
/// A multiple of a sum, which may take its axes one by one.
struct Total {
  Ratio ratio;
  Ratio count = {};
  Position bound = {}, free = {};
  bool startsFromZero = true;

  /// The multiple of the mean that this is.
  Ratio ofMean() const { return ratio * count; }
};
} // namespace

/// Descends through factors and sums to the first summand that `accept` takes.
static std::optional<Total>
findTotal(Graph &graph, Node *node, const Ratio &ratio,
          function_ref<bool(Node *, const Total &)> accept) {
  Total total = {ratio};
  for (unsigned steps = 0; node && steps < kMaxSteps; ++steps) {
    if (!total.bound.empty() && accept(node, total))
      return total;
    Node *sum = graph.strip(node);
    if (sum->kind != NodeKind::Sum) {
      node = peel(graph, node, total.ratio);
      continue;
    }
    if (total.bound.empty())
      total.free = flatten(sum->access);
    llvm::append_range(total.bound, sum->bound);
    total.count = total.count * Ratio::of(sum->count);
    total.startsFromZero &= sum->startsFromZero;
    node = sum->operands.front();
  }
  return std::nullopt;
}

/// Returns the multiple of the mean that `node` is, if it sums the input of
/// `denominator` over the same positions.
static std::optional<Ratio> getRatioToMean(Graph &graph, Node *node,
                                           const Denominator &denominator) {
  std::optional<Total> total =
      findTotal(graph, node, {}, [&](Node *summand, const Total &total) {
        return succeeded(graph.unify(summand, denominator.input, total.bound));
      });
  if (!total || !total->startsFromZero)
    return std::nullopt;
  // Renaming the counters of a sum is valid if it keeps them apart.
  Position bound = graph.space.resolve(total->bound);
  if (!isDistinct(bound) ||
      !isSameSet(bound, graph.space.resolve(denominator.reduced)) ||
      containsAny(bound, graph.space.resolve(total->free)))
    return std::nullopt;
  return total->ofMean();
}

int raising::getSignAsMean(Graph &graph, Node *node,
                           const Denominator &denominator) {
  std::optional<Ratio> ratio = getRatioToMean(graph, node, denominator);
  return ratio ? ratio->is(1) - ratio->is(-1) : 0;
}

/// Returns true if `node` is a multiple of a sum that is broadcast to `other`.
static bool isStatisticFor(Graph &graph, Node *node, Node *other) {
  std::optional<Total> total =
      findTotal(graph, node, {}, [](Node *, const Total &) { return true; });
  return total && !containsAll(graph.space.resolve(total->free),
                               graph.getCounters(other));
}

/// Turns the mean square of `x - mean(x)` into the variance of `x`.
static LogicalResult readCentring(Graph &graph, Denominator &denominator) {
  Node *difference = graph.stripRoundings(denominator.input);
  if (difference->kind != NodeKind::Add)
    return success();
  bool hasStatistic = false;
  for (unsigned index : {0, 1}) {
    Denominator centred = denominator;
    centred.kind = Denominator::Kind::Variance;
    centred.input = difference->operands[index];
    Node *other = difference->operands[1 - index];
    // Only the second operand of a subtraction has no value.
    int sign = centred.input->value ? -1 : 1;
    if (sign == 1 && centred.input->kind == NodeKind::Mul &&
        graph.getConstant(centred.input->operands[1]) == -1)
      centred.input = centred.input->operands.front();
    if (centred.input->value && getSignAsMean(graph, other, centred) == sign) {
      denominator = centred;
      return success();
    }
    hasStatistic |= isStatisticFor(graph, other, centred.input);
  }
  return failure(hasStatistic);
}

//===----------------------------------------------------------------------===//
// Terms
//===----------------------------------------------------------------------===//

namespace {
/// An expression as a constant plus multiples of what is no addition.
class LinearForm {
public:
  struct Term {
    Ratio ratio;
    Node *node;
  };

  LinearForm(Graph &graph, Node *node) : graph(graph) { add(node, {}, 0); }

  /// Returns true if each clamp is of all terms, and so has no effect where
  /// their sum is not negative.
  bool clampsOnlyTheWhole() const {
    return llvm::all_of(clamped, [&](size_t n) { return n == terms.size(); });
  }

  SmallVector<Term> terms;
  double constant = 0;
  /// For each `max(., 0)` that was passed, the number of terms under it.
  SmallVector<size_t> clamped;

private:
  void add(Node *node, Ratio ratio, unsigned depth);

  Graph &graph;
};
} // namespace

void LinearForm::add(Node *node, Ratio ratio, unsigned depth) {
  if (std::optional<double> number = graph.getConstant(node);
      number && ratio.isStatic()) {
    constant += ratio.number * *number;
    return;
  }
  for (unsigned steps = 0; steps < kMaxSteps; ++steps)
    if (Node *rest = peel(graph, node, ratio))
      node = rest;
  node = graph.strip(node);

  if (node->kind == NodeKind::Add && depth < kMaxDepth) {
    for (Node *operand : node->operands)
      add(operand, ratio, depth + 1);
    return;
  }
  if (node->kind == NodeKind::Max && depth < kMaxDepth && ratio.number > 0) {
    for (unsigned index : {0, 1}) {
      if (graph.getConstant(node->operands[index]) != 0.0)
        continue;
      size_t before = terms.size();
      double outside = constant;
      add(node->operands[1 - index], ratio, depth + 1);
      clamped.push_back(constant < outside ? 0 : terms.size() - before);
      return;
    }
  }
  terms.push_back({ratio, node});
}

/// Returns true if a sum of squares has a share in `node`.
static bool hasSumOfSquares(Graph &graph, Node *node, bool isSummed = false,
                            unsigned depth = 0) {
  node = graph.stripRoundings(node);
  if (isSummed && graph.getSquared(node))
    return true;
  isSummed |= node->kind == NodeKind::Sum || node->kind == NodeKind::Window;
  return depth < kMaxDepth &&
         llvm::any_of(
             node->operands,
             [&](Node *operand) {
               return hasSumOfSquares(graph, operand, isSummed, depth + 1);
             });
}

bool raising::mayComeFromReduction(Node *node) {
  SetVector<Value> sources;
  sources.insert(node->value);
  for (size_t index = 0; index < sources.size(); ++index) {
    Value value = sources[index];
    if (!value || index == kMaxSources)
      return true;
    Operation *op = value.getDefiningOp();
    auto follow = [&](Value source) {
      if (isa<FloatType>(getElementTypeOrSelf(source)))
        sources.insert(source);
    };
    if (!op) {
      if (linalg::LinalgOp parent = getEnclosingLinalgOp(value))
        follow(parent->getOperand(cast<BlockArgument>(value).getArgNumber()));
    } else if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op)) {
      if (linalgOp.getNumReductionLoops() != 0)
        return true;
      llvm::for_each(linalgOp.getBlock()->back().getOperands(), follow);
    } else if (op->getNumRegions() != 0 ||
               isa_and_nonnull<NormDialect>(op->getDialect()) ||
               isa<tosa::AvgPool2dOp, tosa::Conv2DOp, tosa::Conv3DOp,
                   tosa::DepthwiseConv2DOp, tosa::MatMulOp>(op) ||
               op->getName().getStringRef().starts_with("tosa.reduce_")) {
      return true;
    } else {
      llvm::for_each(op->getOperands(), follow);
    }
  }
  return false;
}

//===----------------------------------------------------------------------===//
// The kinds of denominator
//===----------------------------------------------------------------------===//

static std::optional<Denominator> readGiven(Graph &graph, Node *base) {
  Denominator denominator = {Denominator::Kind::Given, base};
  if (Node *sum = graph.stripRoundings(base); sum->kind == NodeKind::Add) {
    for (unsigned index : {0, 1}) {
      if (std::optional<double> epsilon =
              graph.getConstant(sum->operands[index])) {
        denominator.epsilon = *epsilon;
        denominator.input = sum->operands[1 - index];
      }
    }
  }
  denominator.kept = graph.getCounters(denominator.input);
  if (denominator.kept.empty() || !std::isfinite(denominator.epsilon) ||
      denominator.epsilon < 0 || mayComeFromReduction(denominator.input))
    return std::nullopt;
  return denominator;
}

static std::optional<Denominator>
readWindow(Graph &graph, const LinearForm &form, StringRef &obstacle) {
  auto [ratio, window] = form.terms.front();
  Node *pad = graph.strip(window->operands.front());
  obstacle = "its window does not slide over zeros beyond the ends of one axis";
  if (pad->kind != NodeKind::Pad || !window->startsFromZero ||
      graph.space.resolve(pad->centre) != graph.space.resolve(window->bound) ||
      window->count.getFactor() - 1 - pad->padding.first != pad->padding.second)
    return std::nullopt;

  obstacle = "its window does not sum squares with a constant weight";
  Node *input = graph.getSquared(graph.stripRoundings(pad->operands.front()));
  if (!input || !ratio.isStatic() || !std::isfinite(ratio.number) ||
      !form.clamped.empty())
    return std::nullopt;
  Denominator denominator = {Denominator::Kind::Window, input, form.constant};
  denominator.reduced = pad->bound;
  denominator.weight = ratio.number;
  denominator.centre = window->centre;
  denominator.reach = pad->padding;
  return denominator;
}

static StringRef explainDivisor(const Total &total) {
  if (total.count.isStatic() && total.ratio.is(1 / (total.count.number - 1)))
    return "the variance is unbiased: it divides by n - 1";
  return kWrongDivisor;
}

/// Reads `sum(x^2)`, `E[x^2]`, `E[(x - E[x])^2]` and `E[x^2] - E[x]^2`.
static std::optional<Denominator>
readMoment(Graph &graph, const LinearForm &form, StringRef &obstacle) {
  Denominator denominator = {Denominator::Kind::MeanSquare, nullptr,
                             form.constant};
  std::optional<Total> total;
  SmallVector<LinearForm::Term> others;
  for (const LinearForm::Term &term : form.terms) {
    if (total || !(total = findTotal(graph, term.node, term.ratio,
                                     [&](Node *summand, const Total &) {
                                       return (denominator.input =
                                                   graph.getSquared(summand)) !=
                                              nullptr;
                                     })))
      others.push_back(term);
  }
  auto refuse = [&](StringRef reason) {
    obstacle = reason;
    return std::nullopt;
  };
  if (!total)
    return refuse(llvm::any_of(form.terms,
                               [](const LinearForm::Term &term) {
                                 return term.node->kind == NodeKind::Mul;
                               })
                      ? kWrongDivisor
                      : kOtherStep);
  if (!total->startsFromZero)
    return refuse("its sum does not start from zero");
  bool isSum = !total->ofMean().is(1);
  if (isSum && !total->ratio.is(1))
    return refuse(explainDivisor(*total));
  if (denominator.epsilon < 0)
    return refuse("its epsilon is negative");
  denominator.reduced = total->bound;
  denominator.kept = total->free;

  StringRef wrongMean = "what it subtracts for the variance is not the mean of "
                        "the same values over the same axes";
  if (isSum && others.empty()) {
    denominator.kind = Denominator::Kind::SquareSum;
  } else if (others.empty()) {
    if (failed(readCentring(graph, denominator)))
      return refuse(wrongMean);
  } else if (Node *mean = graph.getSquared(others.front().node);
             mean && !isSum && others.size() == 1) {
    std::optional<Ratio> ratio = getRatioToMean(graph, mean, denominator);
    if (!ratio || !(others.front().ratio * *ratio * *ratio).is(-1))
      return refuse(wrongMean);
    denominator.kind = Denominator::Kind::Variance;
  } else {
    return refuse("its epsilon is not a constant");
  }

  // Without a mean, a clamp could hide a NaN that the op would spread.
  if (!form.clampsOnlyTheWhole() ||
      (!form.clamped.empty() &&
       denominator.kind != Denominator::Kind::Variance))
    return refuse("it clamps something other than a variance");
  return denominator;
}

std::pair<Node *, double> raising::readFloor(Graph &graph, Node *node) {
  node = graph.stripRoundings(node);
  if (node->kind == NodeKind::Max)
    for (unsigned index : {0, 1})
      if (double floor = graph.getConstant(node->operands[index]).value_or(0);
          floor > 0 && L2NormOp::isValidFloor(floor))
        return {node->operands[1 - index], floor};
  return {nullptr, 0};
}

std::optional<Denominator> raising::readDenominator(Graph &graph, Node *base,
                                                    StringRef &obstacle) {
  if (std::optional<Denominator> given = readGiven(graph, base))
    return given;
  if (auto [inner, least] = readFloor(graph, base); inner) {
    StringRef unused;
    std::optional<Denominator> sum =
        readMoment(graph, LinearForm(graph, inner), unused);
    if (sum && sum->kind == Denominator::Kind::SquareSum) {
      sum->floor = std::sqrt(least);
      return sum;
    }
  }
  LinearForm form(graph, base);
  if (form.terms.empty() || !std::isfinite(form.constant))
    return std::nullopt;

  StringRef reason;
  std::optional<Denominator> denominator =
      form.terms.size() == 1 &&
              form.terms.front().node->kind == NodeKind::Window
          ? readWindow(graph, form, reason)
          : readMoment(graph, form, reason);
  if (denominator)
    return denominator;
  for (const LinearForm::Term &term : form.terms)
    if (term.node->kind == NodeKind::Window ||
        hasSumOfSquares(graph, term.node))
      obstacle = term.node->kind == NodeKind::Max
                     ? "it takes a maximum where a norm adds epsilon"
                     : reason;
  return std::nullopt;
}

bool raising::isVarianceOf(Graph &graph, Node *node, Node *input,
                           ArrayRef<Counter> reduced) {
  StringRef obstacle;
  std::optional<Denominator> own = readDenominator(graph, node, obstacle);
  return own && own->kind == Denominator::Kind::Variance && own->epsilon == 0 &&
         succeeded(graph.unify(own->input, input, own->reduced)) &&
         isSameSet(graph.space.resolve(own->reduced),
                   graph.space.resolve(reduced));
}

StringRef raising::explainUnreadRoot(Graph &graph, Value root) {
  SetVector<Value> sources;
  auto follow = [&](Value source) {
    if (isa<FloatType>(getElementTypeOrSelf(source)))
      sources.insert(source);
  };
  follow(root.getDefiningOp()->getOperand(0));
  for (size_t index = 0; index < std::min(sources.size(), kMaxSources);
       ++index) {
    Value value = sources[index];
    Operation *op = value.getDefiningOp();
    auto linalgOp = dyn_cast_or_null<linalg::LinalgOp>(op);
    if (!op) {
      if (linalg::LinalgOp parent = getEnclosingLinalgOp(value))
        follow(parent->getOperand(cast<BlockArgument>(value).getArgNumber()));
    } else if (linalgOp ? linalgOp.getNumReductionLoops() != 0
                        : isa<tosa::ReduceSumOp>(op)) {
      BlockFacts facts(op->getBlock());
      Graph own(facts);
      Node *sum = own.getRoot(value);
      if (sum && hasSumOfSquares(own, sum))
        return facts.block == graph.facts.block
                   ? StringRef(kOtherStep)
                   : "its sum of squares is in another block";
    } else if (linalgOp) {
      follow(linalgOp.getBlock()->back().getOperand(
          cast<OpResult>(value).getResultNumber()));
    } else if (!isRoot(op) && !isa_and_nonnull<NormDialect>(op->getDialect()) &&
               !isa<tosa::MatMulOp>(op)) {
      llvm::for_each(op->getOperands(), follow);
    }
  }
  return {};
}
