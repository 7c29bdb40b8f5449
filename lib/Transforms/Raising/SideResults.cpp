//===- SideResults.cpp - The statistics of a norm that other ops use ------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Order.h"
#include "Transforms/Raising/Form.h"
#include "Transforms/Raising/Ratio.h"
#include "Transforms/Raising/Tensors.h"

#include <cmath>

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::raising;

/// How many values after a statistic are tried as its running average.
static constexpr size_t kMaxCandidates = 24;
static constexpr unsigned kMaxAverageDepth = 6;
/// How far the weights of an average may be from their ideal: a few roundings
/// to f32.
static constexpr double kWeightTolerance = 0x1p-22;

namespace {
/// `updated = oldWeight * old + weight * statistic`.
struct WeightedSum {
  SideResults::Average average = {};
  double weight = 0, oldWeight = 0;
  /// Whether the statistic also has the run-time factor `n / (n - 1)`.
  bool isCorrected = false;
};
} // namespace

static LogicalResult addTerms(Match &match, Node *node, Node *statistic,
                              double weight, unsigned depth, WeightedSum &sum) {
  Graph &graph = *match.graph;
  auto isStatistic = [&](Node *candidate) {
    return sum.weight == 0 &&
           succeeded(graph.unify(candidate, statistic,
                                 flatten(sum.average.updated->access)));
  };
  if (isStatistic(node)) {
    sum.weight = weight;
    return success();
  }
  Node *operation = graph.stripRoundings(node);
  if (depth < kMaxAverageDepth && operation->kind == NodeKind::Add)
    return success(llvm::all_of(operation->operands, [&](Node *operand) {
      return succeeded(
          addTerms(match, operand, statistic, weight, depth + 1, sum));
    }));
  if (depth < kMaxAverageDepth && operation->kind == NodeKind::Mul) {
    SymbolicSize count = *graph.space.getExtent(match.getReduced());
    for (unsigned index : {0, 1}) {
      Node *factor = operation->operands[index];
      Node *rest = operation->operands[1 - index];
      if (std::optional<double> number = graph.getConstant(factor))
        return addTerms(match, rest, statistic, weight * *number, depth + 1,
                        sum);
      if (isBiasCorrection(graph, factor, count) && isStatistic(rest)) {
        sum.weight = weight;
        sum.isCorrected = true;
        return success();
      }
    }
  }
  if (!node->value ||
      (sum.average.old && failed(graph.unify(node, sum.average.old))))
    return failure();
  sum.average.old = node;
  sum.oldWeight += weight;
  return success();
}

/// Returns true if the op that replaces the output of `match` can read `node`.
static bool isAvailable(Match &match, Node *node) {
  Node *source = getViews(*match.graph, node).back();
  Operation *op = getTensorOp(source->value);
  Operation *output = getTensorOp(match.output->value);
  return !op || op->getBlock() != output->getBlock() || precedes(op, output);
}

static std::optional<WeightedSum> findAverage(Match &match,
                                              ArrayRef<Node *> statistics) {
  Graph &graph = *match.graph;
  for (Node *statistic : statistics) {
    SetVector<Value> values;
    values.insert(statistic->value);
    for (size_t index = 0; index < std::min(values.size(), kMaxCandidates);
         ++index) {
      Value value = values[index];
      auto type = dyn_cast<RankedTensorType>(value.getType());
      Node *updated = type ? graph.getRoot(value) : nullptr;
      // The path to the output has the size of the input, and leads away.
      if (type &&
          (!updated || !(graph.space.getExtent(flatten(updated->access)) ==
                         graph.space.getExtent(match.getKept()))))
        continue;
      values.insert_range(getSuccessors(value));
      WeightedSum sum = {{nullptr, updated}};
      if (!updated || failed(addTerms(match, updated, statistic, 1, 0, sum)) ||
          !sum.average.old || sum.weight == 0)
        continue;
      Position old = graph.getCounters(sum.average.old);
      Position own = graph.space.resolve(flatten(updated->access));
      if (isDistinct(old) && isDistinct(own) && isSameSet(old, own) &&
          isSameSet(own, match.getKept()) &&
          isAvailable(match, sum.average.old))
        return sum;
    }
  }
  return std::nullopt;
}

static std::optional<SideResults::Running>
findRunning(Match &match, const SideResults &results) {
  std::optional<WeightedSum> mean = findAverage(match, results.means);
  std::optional<WeightedSum> variance = findAverage(match, results.variances);
  if (!mean || !variance)
    return std::nullopt;
  auto isClose = [](double actual, double ideal) {
    return std::abs(actual - ideal) <= kWeightTolerance * ideal;
  };
  double momentum = mean->weight;
  SymbolicSize count = *match.graph->space.getExtent(match.getReduced());
  auto n = static_cast<double>(count.getFactor());
  bool hasSameWeight = variance->weight == momentum;
  bool hasFoldedCorrection = count.isStatic() && !variance->isCorrected &&
                             isClose(variance->weight, momentum * n / (n - 1));
  if (!(momentum > 0 && momentum < 1) || mean->isCorrected ||
      !isClose(mean->oldWeight + momentum, 1) ||
      variance->oldWeight != mean->oldWeight ||
      !(hasSameWeight || hasFoldedCorrection))
    return std::nullopt;
  return {{mean->average, variance->average, momentum,
           variance->isCorrected || !hasSameWeight}};
}

SideResults raising::findSideResults(Match &match, const Form &form) {
  Graph &graph = *match.graph;
  Denominator::Kind kind = match.denominator.kind;
  SideResults results;
  if (kind == Denominator::Kind::Window || kind == Denominator::Kind::Given)
    return results;

  DenseSet<Operation *> inside = graph.getOpenedOps();
  SmallVector<Node *> tensors;
  for (Node &node : graph.getNodes())
    if (node.isTensor())
      tensors.push_back(&node);
  DenseSet<Value> seen;
  for (Node *node : tensors) {
    Position counters = graph.space.resolve(flatten(node->access));
    if (!isDistinct(counters) || !isSameSet(counters, match.getKept()) ||
        !seen.insert(node->value).second || !hasUseOutside(node->value, inside))
      continue;
    if (isInverseRoot(match, node))
      results.rstds.push_back(node);
    else if (kind != Denominator::Kind::Variance)
      continue;
    else if (getSignAsMean(graph, node, match.denominator) == 1)
      results.means.push_back(node);
    else if (isVarianceOf(graph, node, match.input, match.getReduced()))
      results.variances.push_back(node);
  }
  if (form.op == Form::Op::Batch)
    results.running = findRunning(match, results);
  return results;
}
