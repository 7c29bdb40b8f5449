//===- Match.cpp - Reads a value as the output of a norm ------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The value is multiplied out as a polynomial in the input, the mean and the
// root. All orders of the operations then give the same terms.
//
//===----------------------------------------------------------------------===//

#include "Transforms/Raising/Match.h"
#include "Support/Scalars.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <cmath>

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::raising;

using Kind = Denominator::Kind;

/// How many operations deep an output is multiplied out, and into how much.
static constexpr unsigned kMaxExpandedDepth = 10;
static constexpr size_t kMaxTerms = 12;
static constexpr size_t kMaxFactors = 6;
static constexpr int kMaxExponent = 4;
/// How many nodes are tried as the input of a norm with given statistics.
static constexpr size_t kMaxInputs = 16;

StringRef raising::explain(Mismatch mismatch) {
  switch (mismatch) {
  case Mismatch::Unused:
    return "nothing is divided by the root of its statistic";
  case Mismatch::OtherTensor:
    return "its statistics are of other values than those it normalizes";
  case Mismatch::Gathered:
    return "its statistics pass through a gather that is not known to keep "
           "their order";
  case Mismatch::Uncentred:
    return "its variance is centred, but its numerator is not";
  case Mismatch::WrongMean:
    return "what its numerator subtracts is not the mean that its variance is "
           "taken about";
  case Mismatch::WrongAxes:
    return "its statistics are broadcast along other axes than they were "
           "reduced over";
  case Mismatch::OutsideEpsilon:
    return "it adds epsilon to the root, where a norm adds it under the root";
  case Mismatch::ClampedRoot:
    return "it takes a maximum where a norm adds epsilon";
  }
  llvm_unreachable("all cases return");
}

bool raising::isShapeUse(OpOperand &use) {
  auto op = dyn_cast<linalg::LinalgOp>(use.getOwner());
  if (!op)
    return isa<tensor::DimOp>(use.getOwner());
  unsigned index = use.getOperandNumber();
  return op.isDpsInit(&use) &&
         op.getMatchingIndexingMap(&use).isPermutation() &&
         (index >= op.getBlock()->getNumArguments() ||
          op.getBlock()->getArgument(index).use_empty());
}

bool raising::hasUseOutside(Value value, const DenseSet<Operation *> &inside) {
  return llvm::any_of(value.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    return !isShapeUse(use) && !inside.contains(user) &&
           !inside.contains(user->getParentOp());
  });
}

SmallVector<Value> raising::getSuccessors(Value value, bool *isComplete) {
  SetVector<Value> successors;
  bool complete = true;
  for (OpOperand &use : value.getUses()) {
    Operation *user = use.getOwner();
    unsigned index = use.getOperandNumber();
    auto op = dyn_cast<linalg::LinalgOp>(user);
    if (isShapeUse(use))
      continue;
    if (op && index < op.getBlock()->getNumArguments())
      successors.insert(op.getBlock()->getArgument(index));
    else if (isa<linalg::YieldOp>(user) &&
             index < user->getParentOp()->getNumResults())
      successors.insert(user->getParentOp()->getResult(index));
    else if (isWrapping(user) && isa<tensor::FromElementsOp>(user) &&
             getEnclosingLinalgOp(user->getResult(0)))
      for (Operation *extract : user->getUsers())
        successors.insert_range(extract->getResults());
    else if (user->getNumResults() == 1)
      successors.insert(user->getResult(0));
    else
      complete = false;
  }
  if (isComplete)
    *isComplete = complete;
  return SmallVector<Value>(successors.getArrayRef());
}

Position Match::getReduced() const {
  return denominator.kind == Kind::Given
             ? graph->space.subtract(flatten(output->access), denominator.kept)
             : graph->space.resolve(denominator.reduced);
}

Position Match::getKept() const {
  return denominator.kind == Kind::Given
             ? graph->space.resolve(denominator.kept)
             : graph->space.subtract(flatten(output->access),
                                     denominator.reduced);
}

//===----------------------------------------------------------------------===//
// Polynomials
//===----------------------------------------------------------------------===//

namespace {
/// `input^inputs * mean^means * denominator^power * rest`.
struct Term {
  int inputs = 0, means = 0;
  double power = 0;
  Monomial rest = {};

  bool isForeign() const { return inputs == 0 && means == 0 && power == 0; }
};

/// Terms are never merged, since `x - x` is not 0 for every `x`.
using Polynomial = SmallVector<Term, 2>;

class Expander {
public:
  /// `input` is the node that stands for the input. Its counters `variables`
  /// are renamed to those of its first occurrence.
  Expander(Match &match, Node *input, Position variables)
      : match(match), graph(*match.graph), input(input),
        variables(std::move(variables)) {}

  std::optional<Polynomial> expand(Node *node, unsigned depth = 0);

  /// The first occurrence of the input.
  Node *occurrence = nullptr;
  /// Whether the input's tensor was met at another position.
  bool sawInputElsewhere = false;

private:
  std::optional<Term> recognize(Node *node);
  std::optional<Polynomial> expandOperation(Node *node, unsigned depth);
  bool isWorthExpanding(Node *node, const Polynomial &polynomial);

  Match &match;
  Graph &graph;
  Node *input;
  Position variables;
  DenseMap<Node *, std::optional<Polynomial>> known;
};
} // namespace

static std::optional<Term> multiply(Term lhs, const Term &rhs) {
  // A quotient of equal things is not 1 where they are 0.
  if (lhs.inputs * rhs.inputs < 0 || lhs.means * rhs.means < 0 ||
      lhs.power * rhs.power < 0)
    return std::nullopt;
  lhs.inputs += rhs.inputs;
  lhs.means += rhs.means;
  lhs.power += rhs.power;
  lhs.rest.constant *= rhs.rest.constant;
  llvm::append_range(lhs.rest.factors, rhs.rest.factors);
  if (lhs.rest.factors.size() > kMaxFactors)
    return std::nullopt;
  return lhs;
}

static std::optional<Term> raiseTo(Term term, double exponent) {
  if (exponent != std::trunc(exponent) || exponent == 0 ||
      std::abs(exponent) > kMaxExponent)
    return std::nullopt;
  int whole = static_cast<int>(exponent);
  term.inputs *= whole;
  term.means *= whole;
  term.power *= whole;
  term.rest.constant = std::pow(term.rest.constant, whole);
  for (Monomial::Factor &factor : term.rest.factors)
    if (std::abs(factor.exponent *= whole) > kMaxExponent)
      return std::nullopt;
  return term;
}

std::optional<Term> Expander::recognize(Node *node) {
  if (std::optional<double> number = graph.getConstant(node))
    return Term{0, 0, 0, {*number}};
  if (node->value && succeeded(graph.unify(input, node, variables))) {
    variables.clear();
    occurrence = occurrence ? occurrence : node;
    return Term{1};
  }
  Node *definition = graph.stripRoundings(node);
  sawInputElsewhere |=
      definition->value && definition->value == graph.strip(input)->value;
  auto [root, floor] = readFloor(graph, definition);
  Node *power = root ? graph.stripRoundings(root) : definition;
  if (floor == match.rootFloor && power->kind == NodeKind::Pow &&
      (root ? power->number == 0.5 : power->number != 0) &&
      succeeded(graph.unify(power->operands.front(), match.base)))
    return Term{0, 0, power->number};
  if (match.denominator.kind == Kind::Variance)
    if (int sign = getSignAsMean(graph, node, match.denominator))
      return Term{0, 1, 0, {static_cast<double>(sign)}};
  return std::nullopt;
}

std::optional<Polynomial> Expander::expandOperation(Node *node,
                                                    unsigned depth) {
  if (node->kind == NodeKind::Cast)
    return expand(node->operands.front(), depth);
  if (node->kind != NodeKind::Add && node->kind != NodeKind::Mul &&
      node->kind != NodeKind::Pow)
    return std::nullopt;
  SmallVector<Polynomial, 2> operands;
  for (Node *operand : node->operands) {
    std::optional<Polynomial> polynomial = expand(operand, depth);
    if (!polynomial)
      return std::nullopt;
    operands.push_back(std::move(*polynomial));
  }

  SmallVector<std::optional<Term>> terms;
  if (node->kind == NodeKind::Add)
    llvm::append_range(terms, llvm::concat<Term>(operands[0], operands[1]));
  else if (node->kind == NodeKind::Mul)
    for (const Term &lhs : operands[0])
      for (const Term &rhs : operands[1])
        terms.push_back(multiply(lhs, rhs));
  else if (operands[0].size() == 1)
    terms.push_back(raiseTo(operands[0].front(), node->number));

  Polynomial result;
  for (std::optional<Term> &term : terms)
    if (term)
      result.push_back(std::move(*term));
  if (result.empty() || result.size() != terms.size() ||
      result.size() > kMaxTerms)
    return std::nullopt;
  return result;
}

/// What has nothing of the norm in it stays whole, and may become a parameter.
/// A sign does not, nor does a product that may hold a given mean.
bool Expander::isWorthExpanding(Node *node, const Polynomial &polynomial) {
  if (!node->value || !llvm::all_of(polynomial, std::mem_fn(&Term::isForeign)))
    return true;
  if (polynomial.size() != 1 || graph.strip(node)->kind != NodeKind::Mul)
    return false;
  const Monomial &product = polynomial.front().rest;
  return match.denominator.kind == Kind::Given ||
         (product.constant == -1 && product.factors.size() == 1);
}

std::optional<Polynomial> Expander::expand(Node *node, unsigned depth) {
  if (auto found = known.find(node); found != known.end())
    return found->second;
  std::optional<Polynomial> result;
  if (std::optional<Term> term = recognize(node)) {
    result = {*term};
  } else if (depth < kMaxExpandedDepth || !node->value) {
    result = expandOperation(graph.strip(node), depth + (node->value ? 1 : 0));
    if (result && !isWorthExpanding(node, *result))
      result.reset();
  }
  if (!result && node->value)
    result = {Term{0, 0, 0, {1, {{node}}}}};
  return known[node] = result;
}

//===----------------------------------------------------------------------===//
// The form of a norm
//===----------------------------------------------------------------------===//

/// Removes the factors of `divisor` from `product`, and negates it.
static std::optional<Monomial> divideNegated(Graph &graph, Monomial product,
                                             const Monomial &divisor) {
  if (product.constant != -divisor.constant)
    return std::nullopt;
  for (const Monomial::Factor &factor : divisor.factors) {
    auto *found = llvm::find_if(product.factors, [&](Monomial::Factor &other) {
      return other.exponent == factor.exponent &&
             succeeded(graph.unify(other.node, factor.node));
    });
    if (found == product.factors.end())
      return std::nullopt;
    product.factors.erase(found);
  }
  return product;
}

/// Succeeds if `shifts` is `scale` times the negative mean.
static LogicalResult matchCentring(Match &match, SmallVector<Term> shifts) {
  Graph &graph = *match.graph;
  Kind kind = match.denominator.kind;
  if (kind != Kind::Variance && kind != Kind::Given)
    return success(shifts.empty());
  if (shifts.size() != match.scale.size())
    return failure();

  if (kind == Kind::Given) {
    std::optional<Monomial> mean =
        divideNegated(graph, shifts.front().rest, match.scale.front());
    if (shifts.size() != 1 || !mean || mean->factors.size() != 1 ||
        mean->factors.front().exponent != 1)
      return failure();
    match.mean = mean->factors.front().node;
    Position counters = graph.getCounters(match.mean);
    return success(isSameSet(counters, match.getKept()) &&
                   !mayComeFromReduction(match.mean));
  }

  for (const Monomial &scale : match.scale) {
    auto *found = llvm::find_if(shifts, [&](const Term &shift) {
      std::optional<Monomial> rest = divideNegated(graph, shift.rest, scale);
      return shift.means == 1 && rest && rest->factors.empty();
    });
    if (found == shifts.end())
      return failure();
    shifts.erase(found);
  }
  return success();
}

/// Returns true if the renamed counters of the statistic are those along which
/// it is broadcast, and the output has one element for each of the input.
static bool hasConsistentAxes(Match &match) {
  Space &space = match.graph->space;
  Position inputCounters = match.graph->getCounters(match.input);
  Position all = space.resolve(flatten(match.output->access));
  Position reduced = match.getReduced();
  if (!isDistinct(all) || !isDistinct(inputCounters) ||
      !isSameSet(all, inputCounters) || !isDistinct(reduced) ||
      !containsAll(all, reduced))
    return false;
  const Denominator &denominator = match.denominator;
  if (denominator.kind == Kind::Window)
    return !reduced.empty() && reduced == space.resolve(denominator.centre);
  return !containsAny(reduced, space.resolve(denominator.kept)) &&
         (denominator.kind != Kind::Given || containsAll(all, match.getKept()));
}

/// Sorts the terms of the output into `match`, given what its input is.
static std::optional<Mismatch> matchOutput(Match &match, Node *input) {
  Expander expander(match, input, match.denominator.reduced);
  std::optional<Polynomial> terms = expander.expand(match.output);
  match.input = expander.occurrence;
  match.scale.clear();
  match.bias.clear();

  SmallVector<Term> shifts;
  std::optional<double> exponent;
  if (match.denominator.kind != Kind::Window)
    exponent = -0.5;
  for (const Term &term : *terms) {
    if (term.isForeign()) {
      match.bias.push_back(term.rest);
      continue;
    }
    exponent = exponent.value_or(term.power);
    if (term.power != *exponent || term.power == 0 || term.inputs < 0 ||
        term.means < 0 || term.inputs + term.means > 1 ||
        !std::isnormal(term.rest.constant))
      return Mismatch::Unused;
    if (term.inputs == 1)
      match.scale.push_back(term.rest);
    else
      shifts.push_back(term);
  }
  if (match.scale.empty()) {
    if (llvm::all_of(shifts,
                     [](const Term &t) { return t.rest.factors.empty(); }))
      return Mismatch::Unused;
    return expander.sawInputElsewhere ? Mismatch::WrongAxes
                                      : Mismatch::OtherTensor;
  }
  match.exponent = *exponent;
  if (!hasConsistentAxes(match))
    return Mismatch::WrongAxes;
  if (failed(matchCentring(match, shifts)))
    return shifts.empty() ? Mismatch::Uncentred : Mismatch::WrongMean;
  return std::nullopt;
}

/// No statistic tells what the input is, so this tries each operand.
static bool matchWithGivenStatistics(Match &match) {
  Graph &graph = *match.graph;
  SetVector<Node *> candidates;
  candidates.insert(match.output);
  for (size_t index = 0; index < std::min(candidates.size(), kMaxInputs);
       ++index) {
    Node *node = candidates[index];
    Position counters = graph.getCounters(node);
    if (!containsAll(counters,
                     graph.space.resolve(flatten(match.output->access))))
      continue;
    // Without reduced counters, only a sign tells the input from the mean.
    if (index > 0 && node->value && !matchOutput(match, node) &&
        (!match.getReduced().empty() ||
         (match.scale.front().constant > 0 &&
          llvm::is_contained(match.output->access, Position()))))
      return true;
    Node *operation = graph.stripRoundings(node);
    if (operation->kind == NodeKind::Add || operation->kind == NodeKind::Mul)
      candidates.insert_range(operation->operands);
  }
  return false;
}

/// Finds the node of `root` below `node`, and notes a misplaced epsilon or a
/// floor.
static Node *findRoot(Graph &graph, Node *node, Value root,
                      const SetVector<Value> &path, DenseSet<Node *> &visited,
                      Mismatch &mismatch, double &floor) {
  if (node->value == root)
    return graph.open(node);
  if ((node->value && !path.contains(node->value)) ||
      !visited.insert(node).second || graph.open(node)->kind == NodeKind::Sum)
    return nullptr;
  for (auto [index, operand] : llvm::enumerate(node->operands)) {
    Node *found =
        findRoot(graph, operand, root, path, visited, mismatch, floor);
    if (!found)
      continue;
    if (found->number == 0.5 && node->operands.size() == 2 &&
        graph.stripRoundings(operand) == found &&
        graph.getConstant(node->operands[1 - index]).value_or(0) != 0) {
      if (node->kind == NodeKind::Add)
        mismatch = std::max(mismatch, Mismatch::OutsideEpsilon);
      if (node->kind == NodeKind::Max) {
        mismatch = std::max(mismatch, Mismatch::ClampedRoot);
        floor = readFloor(graph, node).second;
      }
    }
    return found;
  }
  return nullptr;
}

std::optional<Match> raising::matchNorm(BlockFacts &facts, Value output,
                                        Value root,
                                        const SetVector<Value> &path,
                                        Mismatch &mismatch) {
  Match match = {std::make_unique<Graph>(facts)};
  Graph &graph = *match.graph;
  match.output = graph.getRoot(output);
  DenseSet<Node *> visited;
  double floor = 0;
  Node *power = match.output ? findRoot(graph, match.output, root, path,
                                        visited, mismatch, floor)
                             : nullptr;
  if (!power || power->kind != NodeKind::Pow)
    return std::nullopt;
  match.root = power;
  match.base = power->operands.front();
  StringRef obstacle;
  std::optional<Denominator> denominator =
      readDenominator(graph, match.base, obstacle);
  if (!denominator)
    return std::nullopt;
  match.denominator = *denominator;
  if (denominator->kind == Kind::SquareSum) {
    match.rootFloor = floor;
    match.denominator.floor = std::max(denominator->floor, floor);
  }

  if (denominator->kind == Kind::Given) {
    if (!matchWithGivenStatistics(match))
      return std::nullopt;
  } else if (std::optional<Mismatch> found =
                 matchOutput(match, denominator->input)) {
    mismatch = std::max(mismatch, *found);
    return std::nullopt;
  }
  // A parameter with an axis of its own would enlarge the output.
  for (const Monomial &product :
       llvm::concat<Monomial>(match.scale, match.bias))
    for (const Monomial::Factor &factor : product.factors)
      if (Position counters = graph.getCounters(factor.node);
          !isDistinct(counters) ||
          !containsAll(graph.space.resolve(flatten(match.output->access)),
                       counters))
        return std::nullopt;
  return match;
}

bool raising::isInverseRoot(Match &match, Node *node) {
  std::optional<Polynomial> terms =
      Expander(match, match.input, {}).expand(node);
  if (!terms || terms->size() != 1)
    return false;
  const Term &term = terms->front();
  return term.inputs == 0 && term.means == 0 && term.power == -0.5 &&
         term.rest.constant == 1 && term.rest.factors.empty();
}
