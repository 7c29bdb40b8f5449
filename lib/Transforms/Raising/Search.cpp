//===- Search.cpp - Where norms and gradients end -------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Every norm takes a root. From each one, the search looks back for a statistic
// and ahead for the value that is normalized by it. Every gradient sums a
// product, and is looked for ahead of that.
//
//===----------------------------------------------------------------------===//

#include "Transforms/Raising/Search.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include <cmath>

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::raising;

/// How many values after a root are looked at for an output, and how many more
/// for its parameters. A linalg op counts as three or more.
static constexpr size_t kMaxReach = 96;
static constexpr unsigned kMaxExtension = 32;

/// How many values after a sum are looked at for a gradient, and how many of
/// them are matched.
static constexpr size_t kMaxGradientReach = 256;
static constexpr unsigned kMaxGradientAttempts = 16;

namespace {
/// Raises the norms that take one root.
class RootSearch {
public:
  RootSearch(BlockFacts &facts, DenseSet<Value> &claimed, Value root)
      : facts(facts), claimed(claimed), root(root) {}

  StringRef run(function_ref<void(Candidate &)> raise);

private:
  std::optional<Candidate> tryMatch(Value value);
  std::optional<Candidate> extend(Candidate first);
  bool leadsOn(Value value);

  BlockFacts &facts;
  /// The outputs that have been replaced.
  DenseSet<Value> &claimed;
  Value root;
  SetVector<Value> path;
  Mismatch mismatch = Mismatch::Unused;
};
} // namespace

/// Returns false for a value that another stands for, or that no named op can
/// replace.
static bool isWorthMatching(Value value) {
  if (value.use_empty() || isa<BlockArgument>(value))
    return false;
  if (isa<TensorType>(value.getType()))
    return true;
  return isa<linalg::GenericOp>(getTensorOp(value)) &&
         cast<linalg::GenericOp>(getTensorOp(value)).hasPureTensorSemantics() &&
         !(value.hasOneUse() && isa<linalg::YieldOp>(*value.user_begin()));
}

std::optional<Candidate> RootSearch::tryMatch(Value value) {
  std::optional<Match> match = matchNorm(facts, value, root, path, mismatch);
  if (!match || !match->graph->space.getExtent(flatten(match->output->access)))
    return std::nullopt;
  Form form = chooseForm(*match);
  return Candidate{std::move(*match), std::move(form)};
}

/// Returns true if `value` is a step of arithmetic or of data movement.
bool RootSearch::leadsOn(Value value) {
  Graph graph(facts);
  Node *node = graph.getRoot(value);
  NodeKind kind = node ? graph.open(node)->kind : NodeKind::Opaque;
  // A gather is read as a whole, from the result of its op.
  if (kind == NodeKind::Opaque &&
      isa_and_nonnull<tensor::ExtractOp, tosa::GatherOp>(
          value.getDefiningOp())) {
    Operation *op = getTensorOp(value);
    if (op->getNumResults() == 1 &&
        isa<TensorType>(op->getResult(0).getType()) &&
        getGatheredInOrder(op->getResult(0)))
      return true;
    mismatch = std::max(mismatch, Mismatch::Gathered);
  }
  return kind != NodeKind::Opaque && kind != NodeKind::Sum;
}

/// Follows the only use of the output for as long as the op can take in more:
/// its parameters, the reshape that ends a GroupNorm, and one last rounding.
/// Returns nothing if the groups turn out to be interleaved.
std::optional<Candidate> RootSearch::extend(Candidate best) {
  Value value = best.match.output->value;
  auto isRounding = [](Match &match) {
    return match.graph->strip(match.output)->kind == NodeKind::Cast;
  };
  if (hasInterleavedGroups(best.match))
    return std::nullopt;
  for (unsigned steps = 0; steps < kMaxExtension; ++steps) {
    bool isComplete = false;
    SmallVector<Value> successors = getSuccessors(value, &isComplete);
    if (!isComplete || successors.size() != 1)
      break;
    path.insert(value = successors.front());
    if (!isWorthMatching(value))
      continue;
    std::optional<Candidate> next = tryMatch(value);
    if (!next)
      break;
    bool isReshapedBack = hasInputLikeOutput(next->match);
    if (isReshapedBack && hasInterleavedGroups(next->match))
      return std::nullopt;

    const Form &form = next->form;
    bool rounds = isRounding(next->match);
    if (form.isComplete &&
        (!best.form.isComplete || rounds ||
         form.getNumParameters() > best.form.getNumParameters() ||
         (form.op == Form::Op::Group && best.form.op != form.op &&
          isReshapedBack)))
      best = std::move(*next);
    if (rounds)
      break;
  }
  return best;
}

StringRef RootSearch::run(function_ref<void(Candidate &)> raise) {
  Graph graph(facts);
  Node *power = graph.getRoot(root);
  if (!power || graph.open(power)->kind != NodeKind::Pow ||
      (power->number >= 0 && power->number == std::trunc(power->number)))
    return {};
  StringRef obstacle;
  std::optional<Denominator> denominator =
      readDenominator(graph, power->operands.front(), obstacle);
  if (!denominator && obstacle.empty())
    return explainUnreadRoot(graph, root);

  // Even then the search goes on, since it may find a plainer reason.
  bool isNorm = false;
  SetVector<Value> pending;
  pending.insert(root);
  path.insert(root);
  for (size_t index = 0; index < std::min(pending.size(), kMaxReach); ++index) {
    Value value = pending[index];
    if (!leadsOn(value))
      continue;
    path.insert(value);
    std::optional<Candidate> found;
    if (index > 0 && isWorthMatching(value))
      found = tryMatch(value);
    if (!found) {
      pending.insert_range(getSuccessors(value));
    } else if (!claimed.insert(value).second) {
      isNorm = true;
    } else if ((found = extend(std::move(*found)))) {
      isNorm = true;
      raise(*found);
    } else {
      obstacle = "its groups are not runs of adjacent channels";
    }
  }
  if (isNorm || (denominator && denominator->kind == Denominator::Kind::Given))
    return {};
  return obstacle.empty() || mismatch >= Mismatch::OutsideEpsilon
             ? explain(mismatch)
             : obstacle;
}

StringRef raising::findNorms(BlockFacts &facts, DenseSet<Value> &claimed,
                             Value root,
                             function_ref<void(Candidate &)> raise) {
  return RootSearch(facts, claimed, root).run(raise);
}

std::optional<Gradient> raising::findGradient(BlockFacts &facts, Value sum) {
  GradientOperands operands = findGradientOperands(facts, sum);
  std::optional<Gradient> found;
  SetVector<Value> pending;
  if (operands.candidates.size() > 1)
    pending.insert(sum);
  unsigned attempts = 0;
  for (size_t index = 0; index < std::min(pending.size(), kMaxGradientReach) &&
                         attempts < kMaxGradientAttempts;
       ++index) {
    Value value = pending[index];
    Graph graph(facts);
    Node *node = graph.getRoot(value);
    // A partial sum has no node.
    if (node ? graph.open(node)->kind != NodeKind::Opaque
             : bool(getEnclosingLinalgOp(value)))
      pending.insert_range(getSuccessors(value));
    if (!node)
      continue;

    // The result of a linalg op stands for the scalar that it yields.
    Node *step = node;
    while (step->kind == NodeKind::Copy && step->operands.front()->value &&
           getTensorOp(step->operands.front()->value) == getTensorOp(value) &&
           !isa<BlockArgument>(step->operands.front()->value))
      step = graph.open(step->operands.front());
    if ((step->kind != NodeKind::Add && step->kind != NodeKind::Mul) ||
        !isWorthMatching(value) ||
        graph.space.getExtent(flatten(node->access)) != operands.size)
      continue;
    ++attempts;
    std::optional<Gradient> gradient = matchGradient(facts, value, operands);
    if (!gradient)
      continue;
    // Until the mean's share is added, a LayerNorm's gradient is that of an
    // RMSNorm of the centred input.
    if (gradient->match.denominator.kind == Denominator::Kind::Variance ||
        gradient->match.input->kind != NodeKind::Add || gradient->match.root)
      return gradient;
    if (!found)
      found = std::move(gradient);
  }
  return found;
}
