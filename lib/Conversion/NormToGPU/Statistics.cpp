//===- Statistics.cpp - Stable sums and moments, in parts -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Moments are always taken about an estimate c of the mean. With d = x - c,
//
//     mean = c + sum(d) / n        M2 = sum(d^2) - sum(d)^2 / n
//
// holds for any c, and cancels little because c is close. The second term of
// the mean also repairs the rounding of c, so equal values give their own.
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Statistics.h"
#include "Conversion/Reductions/Range.h"

using namespace mlir;
using namespace mlir::norm;

/// Returns 1 / count, and 1 for no elements.
static Expr getWeight(Expr count) {
  Expr divisor = max(count, 1);
  return fastDiv(count.like(1), divisor);
}

//===----------------------------------------------------------------------===//
// Within a thread
//===----------------------------------------------------------------------===//

Accumulators::Accumulators(Kernel &kernel, const Structure &structure,
                           int64_t lanes, int64_t fold, bool compensate,
                           Exprs factors)
    : structure(structure), fold(fold), factors(std::move(factors)) {
  Expr zero = Expr::constant(kernel.builder, structure.getStatisticType(), 0);
  if (structure.hasMoments())
    count = zero;
  sets.assign(lanes / fold,
              SmallVector<CompensatedSum>(structure.getNumPartialValues(),
                                          {zero, compensate ? zero : Expr()}));
}

namespace {
/// One element of a statistic's operand.
struct Sample {
  Expr value;
  Expr isInside;
};
} // namespace

static Expr sumSamples(ArrayRef<Sample> samples) {
  return sum(llvm::map_to_vector(samples, [](const Sample &sample) {
    return zeroUnless(sample.isInside, sample.value);
  }));
}

/// Adds `samples` to running moments; `weight` is 1 over the new count. The
/// mean so far is the estimate, since the earlier deviations from it sum to 0.
static void addMoments(CompensatedSum &mean, CompensatedSum &squares,
                       ArrayRef<Sample> samples, Expr weight, Expr isFirst) {
  mean.total = choose(
                   isFirst, [&] { return Exprs{sumSamples(samples) * weight}; },
                   [&] { return Exprs{mean.total}; })
                   .front();
  Exprs deviations, products;
  for (const Sample &sample : samples) {
    Expr deviation = zeroUnless(sample.isInside, sample.value - mean.total);
    deviations.push_back(deviation);
    products.push_back(fusableMul(deviation, deviation));
  }
  Expr linear = sum(deviations);
  Expr quadratic = sum(products);
  Expr shift = linear * weight;
  mean = mean + shift;
  squares = squares + subtractSquares(quadratic, linear * shift);
}

void Accumulators::add(ArrayRef<Evaluator *> vectors, Expr isFirst) {
  Expr weight;
  if (count) {
    Expr added = sum(llvm::map_to_vector(vectors, [&](Evaluator *vector) {
      return vector->getSite().countInside(0, fold);
    }));
    count = count + added.to(count.getType());
    weight = getWeight(count);
  }

  size_t number = 0;
  for (auto [set, values] : llvm::enumerate(sets)) {
    CompensatedSum *value = values.begin();
    for (const Statistic &statistic : structure.statistics) {
      SmallVector<Sample> samples;
      for (Evaluator *vector : vectors) {
        for (int64_t lane : llvm::seq<int64_t>(set * fold, (set + 1) * fold)) {
          Expr term = applyFactor(vector->evaluate(statistic.getTerm())[lane],
                                  factors, number);
          if (statistic.hasSquares() && !statistic.hasMean())
            term = fusableMul(term, term);
          samples.push_back({term, vector->getSite().isLaneInside(lane)});
        }
      }
      if (statistic.hasMean())
        addMoments(value[0], value[1], samples, weight, isFirst);
      else
        *value = *value + sumSamples(samples);
      value += statistic.getNumValues();
      ++number;
    }
  }
}

Exprs Accumulators::getValues() const {
  Exprs values;
  for (ArrayRef<CompensatedSum> set : sets)
    for (const CompensatedSum &value : set)
      values.push_back(value.total);
  return values;
}

SmallVector<Partial> Accumulators::divide(ArrayRef<Expr> values,
                                          bool isGuarded) const {
  SmallVector<Partial> partials;
  for (size_t size = sets.front().size(); !values.empty();
       values = values.drop_front(size))
    partials.push_back({count, Exprs(values.take_front(size)), isGuarded});
  return partials;
}

SmallVector<Partial> Accumulators::getUnguardedPartials() const {
  return divide(getValues(), /*isGuarded=*/false);
}

SmallVector<Partial> Accumulators::getPartials(
    function_ref<Accumulators(const Exprs &)> addAgain) const {
  // One branch serves all the sets.
  Statistics all;
  for ([[maybe_unused]] const auto &set : sets)
    llvm::append_range(all, structure.statistics);
  Exprs values = keepInRange(all, getValues(), [&](const Exprs &factors) {
    return addAgain(factors).getValues();
  });
  return divide(values, /*isGuarded=*/true);
}

Exprs Accumulators::getState() const {
  Exprs state = {count};
  for (ArrayRef<CompensatedSum> values : sets)
    for (const CompensatedSum &value : values)
      state.append({value.total, value.excess});
  return state;
}

void Accumulators::setState(const Exprs &state) {
  const Expr *next = state.begin();
  count = *next++;
  for (MutableArrayRef<CompensatedSum> values : sets)
    for (CompensatedSum &value : values)
      value = {*next++, *next++};
}

//===----------------------------------------------------------------------===//
// Across threads
//===----------------------------------------------------------------------===//

namespace {
/// Merges the parts that a run of `team` threads has.
struct Merger {
  Expr total(function_ref<Expr(const Partial &)> term) const {
    Expr result = sum(llvm::map_to_vector(parts, term));
    return result.isConstant() ? result * team : kernel.sumAcross(result, team);
  }

  /// Returns the mean and the squares, given those of the parts from `at` on.
  Exprs mergeMoments(size_t at, Expr weight) const;

  Kernel &kernel;
  SmallVector<Partial> parts;
  int64_t team;
};
} // namespace

Exprs Merger::mergeMoments(size_t at, Expr weight) const {
  Expr estimate = weight * total([&](const Partial &part) {
                    return part.count * part.values[at];
                  });
  Expr linear = total([&](const Partial &part) {
    return part.count * (part.values[at] - estimate);
  });
  Expr quadratic = total([&](const Partial &part) {
    Expr deviation = part.values[at] - estimate;
    return mulAdd(part.count * deviation, deviation, part.values[at + 1]);
  });
  Expr shift = linear * weight;
  Expr mean = estimate + shift;
  return {mean, subtractSquares(quadratic, linear * shift)};
}

Partial norm::merge(Kernel &kernel, const Structure &structure,
                    ArrayRef<Partial> parts, int64_t team) {
  if (parts.size() == 1 && team == 1)
    return parts.front();

  Merger given = {kernel, SmallVector<Partial>(parts), team};
  Expr count, weight;
  if (parts.front().count) {
    count = given.total([](const Partial &part) { return part.count; });
    weight = getWeight(count);
  }
  auto combine = [&](const Merger &merger) {
    Exprs values;
    for (const Statistic &statistic : structure.statistics) {
      size_t at = values.size();
      if (statistic.hasMean())
        values.append(merger.mergeMoments(at, weight));
      else
        values.push_back(
            merger.total([&](const Partial &part) { return part.values[at]; }));
    }
    return values;
  };
  if (!parts.front().isGuarded)
    return {count, combine(given), /*isGuarded=*/false};

  auto attempt = [&](const Exprs &factors) {
    Merger rescaled = given;
    for (Partial &part : rescaled.parts)
      part.values = rescale(structure.statistics, part.values, factors);
    return combine(rescaled);
  };
  auto agree = [&](Expr own) { return team > 1 ? kernel.anyInWarp(own) : own; };
  return {count,
          keepInRange(structure.statistics, attempt({}), attempt, agree)};
}

Exprs norm::finish(const Structure &structure, const Partial &whole) {
  Exprs values = whole.values;
  size_t at = 0;
  for (const Statistic &statistic : structure.statistics) {
    if (statistic.hasMean())
      values[at + 1] =
          weighTagged(statistic, values[at + 1], getWeight(whole.count));
    at += statistic.getNumValues();
  }
  return values;
}

void norm::bindStatistics(Evaluator &evaluator, const Structure &structure,
                          ArrayRef<Expr> values) {
  size_t numOwn = structure.getNumPartialValues();
  Exprs results =
      toResults(structure.statistics, Exprs(values.take_front(numOwn)));
  llvm::append_range(results, values.drop_front(numOwn));
  const Expr *next = results.begin();
  for (const Statistic &statistic : structure.statistics)
    for (Value result : statistic.op->getResults())
      evaluator.bind(result, *next++);
  if (AllReduceOp collective = GenericOp(structure.op).getAllReduce())
    for (Value result : collective.getResults())
      evaluator.bind(result, *next++);
}
