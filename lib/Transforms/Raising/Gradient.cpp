//===- Gradient.cpp - Recognition of a norm's gradient --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The value is multiplied out as a polynomial in the input, the mean and the
// rstd, and compared with the gradient ops' formulas. So it makes no difference
// whether a front end wrote those formulas, or differentiated a norm step by
// step.
//
//===----------------------------------------------------------------------===//

#include "Transforms/Raising/Gradient.h"
#include "Transforms/Raising/LinearTerms.h"
#include "llvm/Support/SaveAndRestore.h"
#include <map>

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::raising;

using Kind = Denominator::Kind;
using Factor = LinearTerm::Factor;

/// How many values are tried as the cotangent and the input.
static constexpr size_t kMaxOperands = 8;
/// How many values after the cotangent are tried as a parameter's gradient.
static constexpr size_t kMaxParameterReach = 512;

namespace {
/// How often each quantity is a factor of a term.
struct Powers {
  bool isSummed = false;
  /// The input outside the sum, and inside it.
  int outer = 0, inner = 0;
  int mean = 0;
  double rstd = 0;

  bool operator<(const Powers &other) const {
    auto tie = [](const Powers &p) {
      return std::tie(p.isSummed, p.outer, p.inner, p.mean, p.rstd);
    };
    return tie(*this) < tie(other);
  }
};

/// A sum of ratios that are numbers.
struct Coefficient {
  double number = 0, margin = 0;
};
using Polynomial = std::map<Powers, Coefficient>;
using Formula = std::map<Powers, double>;

/// A term in the quantities of a norm.
struct Reading {
  Powers powers;
  Ratio ratio;
  /// The derivatives of a clamp of the variance.
  SmallVector<Value, 2> guards = {};
};

class GradientMatcher {
public:
  GradientMatcher(Gradient &gradient, LinearExpander &expander)
      : gradient(gradient), match(gradient.match), graph(*match.graph),
        space(graph.space), expander(expander) {}

  /// Finds the rstd among `terms`. This renames no counter.
  bool findRstd(ArrayRef<LinearTerm> terms);
  LogicalResult matchInput(ArrayRef<LinearTerm> terms);
  void findParameters();

private:
  double getExponent(const LinearTerm &term, Value base);
  LogicalResult unify(Node *node, Node *role);
  LogicalResult alignSums(ArrayRef<LinearTerm> terms);
  void readStatistics();
  std::optional<double> getGuard(const Factor &factor);
  std::optional<Reading> read(const LinearTerm &term, ArrayRef<Factor> scale);
  LogicalResult matchFormula(ArrayRef<Reading> readings, double &constant);
  std::optional<Monomial> getMonomial(const Ratio &ratio,
                                      ArrayRef<Factor> factors);
  bool hasUsableStatistics();
  void chooseLayout();
  std::optional<unsigned> matchParameter(Node *node);

  Position getAll() { return space.resolve(flatten(match.output->access)); }

  Gradient &gradient;
  Match &match;
  Graph &graph;
  Space &space;
  LinearExpander &expander;
  /// The term that has the cotangent at the output's own position.
  const LinearTerm *direct = nullptr;
  /// The inputs that vary along the sum of their term.
  DenseSet<const Factor *> innerInputs;
  /// Whether a mean is computed from the input.
  bool sumsInput = false;
};
} // namespace

//===----------------------------------------------------------------------===//
// Terms
//===----------------------------------------------------------------------===//

double GradientMatcher::getExponent(const LinearTerm &term, Value base) {
  double exponent = 0;
  for (const Factor &factor : term.factors)
    if (factor.node->value == base)
      exponent += factor.exponent;
  return exponent;
}

/// The rstd is what a sum has three times as often as a plain term does.
bool GradientMatcher::findRstd(ArrayRef<LinearTerm> terms) {
  for (const LinearTerm &term : terms) {
    if (!term.cotangent || !term.bound.empty())
      continue;
    for (const Factor &factor : term.factors) {
      double exponent = getExponent(term, factor.node->value);
      if (!llvm::is_contained({1.0, -1.0, -0.5}, exponent) ||
          llvm::none_of(terms, [&](const LinearTerm &other) {
            return !other.bound.empty() &&
                   getExponent(other, factor.node->value) == 3 * exponent;
          }))
        continue;
      direct = &term;
      gradient.cotangent = term.cotangent;
      match.base = factor.node;
      match.exponent = exponent;
      return true;
    }
  }
  return false;
}

/// Moves `node` to the position of `role`, by renaming the counters that the
/// output does not have.
LogicalResult GradientMatcher::unify(Node *node, Node *role) {
  Position own = graph.getCounters(node);
  return graph.unify(node, role, space.subtract(own, getAll()));
}

/// Renames the counters of each sum to those of the output that they run like.
/// Succeeds if all run along the same ones, and nothing inside them depends on
/// the output's position along those.
LogicalResult GradientMatcher::alignSums(ArrayRef<LinearTerm> terms) {
  // Renaming hides what is inside a sum, so that is noted first.
  Position fixed = expander.getVariation({match.base});
  for (const LinearTerm &term : terms) {
    if (term.bound.empty())
      continue;
    for (const Factor &factor : term.factors) {
      Position variation = expander.getVariation(factor);
      bool isPlainInput = expander.isInput(factor) && factor.summed.empty();
      if (isPlainInput && !containsAny(variation, space.resolve(term.bound))) {
        match.input = factor.node;
        continue;
      }
      if (isPlainInput)
        innerInputs.insert(&factor);
      llvm::append_range(fixed, space.subtract(variation, term.bound));
    }
  }
  fixed = space.subtract(fixed, space.subtract(fixed, getAll()));

  Position &reduced = match.denominator.reduced;
  for (const LinearTerm &term : terms) {
    if (term.bound.empty())
      continue;
    if (failed(graph.unify(term.cotangent, gradient.cotangent, term.bound)))
      return failure();
    reduced = reduced.empty() ? term.bound : reduced;
    Position bound = space.resolve(term.bound);
    if (!isDistinct(bound) || !isSameSet(bound, space.resolve(reduced)))
      return failure();
  }
  auto spansAll = [&](Node *node) {
    Position counters = graph.getCounters(node);
    return isDistinct(counters) && isSameSet(counters, getAll());
  };
  return success(match.input && spansAll(match.input) &&
                 spansAll(gradient.cotangent) &&
                 containsAll(getAll(), space.resolve(reduced)) &&
                 !containsAny(space.resolve(fixed), space.resolve(reduced)));
}

/// Sets the root, if the rstd is computed from the input as a norm does.
void GradientMatcher::readStatistics() {
  StringRef obstacle;
  std::optional<Denominator> denominator =
      match.exponent == -0.5 ? readDenominator(graph, match.base, obstacle)
                             : std::nullopt;
  if (!denominator || denominator->kind == Kind::Window ||
      denominator->kind == Kind::Given ||
      failed(unify(denominator->input, match.input)))
    return;
  Position reduced = space.resolve(denominator->reduced);
  if (isDistinct(reduced) && isSameSet(reduced, match.getReduced()) &&
      !containsAny(reduced, space.resolve(denominator->kept))) {
    match.denominator = *denominator;
    match.root = expander.getRootOf(match.base);
  }
}

/// If `factor` chooses a constant by comparing the variance with 0 or with its
/// clamped self, returns its value for a positive variance.
std::optional<double> GradientMatcher::getGuard(const Factor &factor) {
  if (!match.root || factor.node->kind != NodeKind::Select)
    return std::nullopt;
  unsigned zeros = 0;
  for (Node *operand : graph.strip(factor.node->operands.front())->operands) {
    if (graph.getConstant(operand) == 0.0)
      ++zeros;
    else if (!isVarianceOf(graph, operand, match.input, match.getReduced()))
      return std::nullopt;
  }
  auto choices = llvm::map_to_vector(
      llvm::drop_begin(factor.node->operands), [&](Node *choice) {
        return std::pow(graph.getConstant(choice).value_or(NAN),
                        factor.exponent);
      });
  if (!std::isfinite(choices[0]) || !std::isfinite(choices[1]))
    return std::nullopt;
  return choices[zeros == 1];
}

/// Succeeds if `term` has each factor of `scale` once, and otherwise only the
/// quantities of the norm.
std::optional<Reading> GradientMatcher::read(const LinearTerm &term,
                                             ArrayRef<Factor> scale) {
  Reading reading = {{!term.bound.empty()}, term.ratio};
  SmallVector<Factor> missing(scale);
  for (const Factor &factor : term.factors) {
    auto is = [&](Node *role) {
      return role->value == factor.node->value &&
             succeeded(unify(factor.node, role));
    };
    auto *parameter = llvm::find_if(missing, [&](const Factor &each) {
      return each.exponent == factor.exponent && is(each.node);
    });
    if (parameter != missing.end()) {
      missing.erase(parameter);
    } else if (is(match.base)) {
      reading.powers.rstd += factor.exponent / match.exponent;
    } else if (std::optional<double> guard = getGuard(factor)) {
      reading.ratio = reading.ratio * Ratio{*guard};
      reading.guards.push_back(factor.node->value);
    } else if (factor.exponent != 1) {
      return std::nullopt;
    } else if (!expander.isInput(factor)) {
      match.mean = match.mean ? match.mean : factor.node;
      if (!is(match.mean))
        return std::nullopt;
      ++reading.powers.mean;
    } else if (!is(match.input)) {
      return std::nullopt;
    } else if (factor.summed.empty()) {
      ++(innerInputs.contains(&factor) ? reading.powers.inner
                                       : reading.powers.outer);
    } else {
      Position summed = space.resolve(factor.summed);
      if (!isDistinct(summed) || !isSameSet(summed, match.getReduced()))
        return std::nullopt;
      sumsInput = true;
      ++reading.powers.mean;
      reading.ratio = reading.ratio * Ratio::of(*space.getExtent(summed));
    }
  }
  return missing.empty() ? std::optional(reading) : std::nullopt;
}

//===----------------------------------------------------------------------===//
// Formulas
//===----------------------------------------------------------------------===//

/// Adds up like terms, with each sum weighted by `weight`.
static std::optional<Polynomial> collect(ArrayRef<Reading> readings,
                                         const Ratio &weight = {}) {
  Polynomial polynomial;
  for (const Reading &reading : readings) {
    Ratio ratio =
        reading.powers.isSummed ? reading.ratio * weight : reading.ratio;
    if (!ratio.isNumber())
      return std::nullopt;
    polynomial[reading.powers].number += ratio.number;
    polynomial[reading.powers].margin += ratio.getMargin();
  }
  return polynomial;
}

static bool isMultiple(Polynomial polynomial, const Formula &formula,
                       Coefficient factor = {1}) {
  for (auto [powers, number] : formula) {
    polynomial[powers].number -= number * factor.number;
    polynomial[powers].margin += factor.margin;
  }
  return llvm::all_of(
      llvm::make_second_range(polynomial),
      [](Coefficient rest) { return std::abs(rest.number) <= rest.margin; });
}

LogicalResult GradientMatcher::matchFormula(ArrayRef<Reading> readings,
                                            double &constant) {
  // The terms in r^3 add up to 0 for a constant group, so a guard that they all
  // have needs only its value elsewhere.
  const Reading *cubic = llvm::find_if(
      readings, [](const Reading &each) { return each.powers.rstd == 3; });
  if (cubic == readings.end() ||
      llvm::any_of(readings, [&](const Reading &each) {
        return each.powers.rstd == 3
                   ? !std::is_permutation(
                         each.guards.begin(), each.guards.end(),
                         cubic->guards.begin(), cubic->guards.end())
                   : !each.guards.empty();
      }))
    return failure();

  // With w the cotangent times the scale, and ' for the inside of an average:
  // r w - r^3 x (w' x'), and r w - r (w') - r^3 (x - m) (w' (x' - m)).
  constexpr Powers kDirect = {false, 0, 0, 0, 1};
  const Formula plain = {{kDirect, 1}, {{true, 1, 1, 0, 3}, -1}};
  Formula centred = {{{true, 0, 0, 0, 1}, -1},
                     {{true, 1, 0, 1, 3}, 1},
                     {{true, 0, 1, 1, 3}, 1},
                     {{true, 0, 0, 2, 3}, -1}};
  centred.insert(plain.begin(), plain.end());

  Ratio count = Ratio::of(*space.getExtent(match.getReduced()));
  for (Kind kind : {Kind::Variance, Kind::MeanSquare, Kind::SquareSum}) {
    std::optional<Polynomial> polynomial =
        collect(readings, kind == Kind::SquareSum ? Ratio() : count);
    Coefficient factor = polynomial ? (*polynomial)[kDirect] : Coefficient();
    if (!std::isnormal(factor.number) ||
        !isMultiple(*polynomial, kind == Kind::Variance ? centred : plain,
                    factor))
      continue;
    if (kind != match.denominator.kind || match.mean)
      match.root = nullptr;
    match.denominator.kind = kind;
    constant = std::abs(factor.number - 1) <= factor.margin ? 1 : factor.number;
    return success((match.root || (!sumsInput && cubic->guards.empty())) &&
                   (kind == Kind::Variance || !match.mean));
  }
  return failure();
}

std::optional<Monomial> GradientMatcher::getMonomial(const Ratio &ratio,
                                                     ArrayRef<Factor> factors) {
  Monomial product = {ratio.number};
  for (const Factor &factor : factors) {
    Position counters = graph.getCounters(factor.node);
    if (factor.exponent != std::trunc(factor.exponent) ||
        !factor.summed.empty() || !isDistinct(counters) ||
        !containsAll(getAll(), counters))
      return std::nullopt;
    product.factors.push_back({factor.node, static_cast<int>(factor.exponent)});
  }
  return ratio.isNumber() ? std::optional(product) : std::nullopt;
}

/// Statistics that are given must have one element for each group.
bool GradientMatcher::hasUsableStatistics() {
  return match.root ||
         llvm::all_of(ArrayRef{match.base, match.mean}, [&](Node *node) {
           Position counters = node ? graph.getCounters(node) : match.getKept();
           return isDistinct(counters) && isSameSet(counters, match.getKept());
         });
}

/// The output may still have its groups as an axis, where an operand does not.
void GradientMatcher::chooseLayout() {
  Node *output = match.output;
  gradient.form = chooseForm(match);
  for (Node *node : {gradient.cotangent, match.input}) {
    match.output = node;
    if (!gradient.form.isComplete && node->isTensor())
      gradient.form = chooseForm(match);
  }
  match.output = output;
}

LogicalResult GradientMatcher::matchInput(ArrayRef<LinearTerm> terms) {
  match.denominator.kind = Kind::MeanSquare;
  if (failed(alignSums(terms)) || !space.getExtent(getAll()))
    return failure();
  readStatistics();
  auto scale =
      llvm::filter_to_vector(direct->factors, [&](const Factor &factor) {
        return factor.node->value != match.base->value;
      });

  SmallVector<Reading> readings;
  for (const LinearTerm &term : terms) {
    if (!term.bound.empty() ||
        (term.cotangent && getExponent(term, match.base->value) != 0)) {
      std::optional<Reading> reading = read(term, scale);
      if (!reading || failed(graph.unify(term.cotangent, gradient.cotangent)))
        return failure();
      readings.push_back(*reading);
      continue;
    }
    auto factors = term.factors;
    if (term.cotangent)
      factors.push_back({term.cotangent});
    std::optional<Monomial> addend = getMonomial(term.ratio, factors);
    if (!addend)
      return failure();
    gradient.addends.push_back(*addend);
  }

  Ratio constant;
  if (failed(matchFormula(readings, constant.number)) || !hasUsableStatistics())
    return failure();
  std::optional<Monomial> product = getMonomial(constant, scale);
  if (!product)
    return failure();
  match.scale = {*product};
  chooseLayout();
  return success();
}

//===----------------------------------------------------------------------===//
// Parameters
//===----------------------------------------------------------------------===//

/// Returns 0 if `node` is the gradient of the scale, and 1 for that of the
/// bias.
std::optional<unsigned> GradientMatcher::matchParameter(Node *node) {
  std::optional<LinearTerms> terms = expander.expand(node);
  if (!terms || terms->empty())
    return std::nullopt;
  // Reading must not take a new factor for the mean.
  llvm::SaveAndRestore keepMean(match.mean);
  SmallVector<Reading> readings;
  for (const LinearTerm &term : *terms) {
    if (!term.cotangent || failed(unify(term.cotangent, gradient.cotangent)))
      return std::nullopt;
    Position counters = space.resolve(flatten(node->access));
    if (!isSameSet(counters,
                   space.resolve(flatten(gradient.form.parameterLayout))))
      return std::nullopt;
    llvm::append_range(counters, space.resolve(term.bound));
    llvm::SaveAndRestore ownSums(sumsInput, false);
    std::optional<Reading> reading = read(term, {});
    if (!isDistinct(counters) || !isSameSet(counters, getAll()) || !reading ||
        !reading->guards.empty() || match.mean != keepMean.get() ||
        (sumsInput && !match.root))
      return std::nullopt;
    reading->powers.isSummed = false;
    readings.push_back(*reading);
  }

  bool isCentred = match.denominator.kind == Kind::Variance;
  Formula scale = {{{false, 1, 0, 0, 1}, 1}};
  if (isCentred)
    scale[{false, 0, 0, 1, 1}] = -1;
  std::optional<Polynomial> polynomial = collect(readings);
  if (polynomial && isMultiple(*polynomial, scale))
    return 0;
  if (polynomial && isCentred && isMultiple(*polynomial, {{Powers(), 1}}))
    return 1;
  return std::nullopt;
}

void GradientMatcher::findParameters() {
  if (!gradient.form.isComplete)
    return;
  innerInputs.clear();
  DenseSet<Operation *> inside = graph.getOpenedOps();
  std::optional<SymbolicSize> count =
      space.getExtent(flatten(gradient.form.parameterLayout));
  SetVector<Value> values;
  values.insert(gradient.cotangent->value);
  for (size_t index = 0; index < std::min(values.size(), kMaxParameterReach);
       ++index) {
    Value value = values[index];
    Node *node =
        isa<TensorType>(value.getType()) && hasUseOutside(value, inside)
            ? graph.getRoot(value)
            : nullptr;
    std::optional<unsigned> parameter;
    if (node && space.getExtent(flatten(node->access)) == count)
      parameter = matchParameter(node);
    if (parameter)
      gradient.parameters[*parameter].push_back(node);
    else if (value != match.output->value)
      values.insert_range(getSuccessors(value));
  }
}

//===----------------------------------------------------------------------===//
// Entry points
//===----------------------------------------------------------------------===//

GradientOperands raising::findGradientOperands(BlockFacts &facts, Value sum) {
  Graph graph(facts);
  Node *node = graph.getRoot(sum);
  if (!node || (node = graph.open(node))->kind != NodeKind::Sum)
    return {};
  Position domain = flatten(node->access);
  llvm::append_range(domain, node->bound);
  Node *product = graph.stripRoundings(node->operands.front());
  std::optional<SymbolicSize> size = graph.space.getExtent(domain);
  if (!size || product->kind != NodeKind::Mul || graph.getSquared(product))
    return {};

  GradientOperands operands = {{}, *size};
  SetVector<Node *> nodes(llvm::from_range, product->operands);
  for (size_t index = 0;
       index < nodes.size() && operands.candidates.size() < kMaxOperands;
       ++index) {
    Node *each = graph.strip(nodes[index]);
    Position counters = graph.getCounters(each);
    if (!containsAll(counters, graph.space.resolve(domain)))
      continue;
    if (each->value)
      operands.candidates.insert(each->value);
    if (llvm::is_contained({NodeKind::Add, NodeKind::Mul, NodeKind::Cast},
                           each->kind))
      nodes.insert_range(each->operands);
  }
  return operands;
}

std::optional<Gradient>
raising::matchGradient(BlockFacts &facts, Value output,
                       const GradientOperands &operands) {
  std::optional<Gradient> gradient, first;
  for (Value cotangent : operands.candidates) {
    for (Value input : operands.candidates) {
      if (input == cotangent)
        continue;
      if (!gradient) {
        gradient = Gradient{{std::make_unique<Graph>(facts)}};
        gradient->match.output = gradient->match.graph->getRoot(output);
      }
      LinearExpander expander(*gradient->match.graph, cotangent, input,
                              operands.size);
      std::optional<LinearTerms> terms =
          expander.expand(gradient->match.output);
      GradientMatcher matcher(*gradient, expander);
      if (!terms || !matcher.findRstd(*terms))
        continue;
      if (succeeded(matcher.matchInput(*terms))) {
        matcher.findParameters();
        // A product may be the cotangent times the scale, so its factors get a
        // turn.
        if (gradient->form.scale)
          return gradient;
        if (!first)
          first = std::move(gradient);
      }
      // The attempt has renamed counters.
      gradient.reset();
    }
  }
  return first;
}
