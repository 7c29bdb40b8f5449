//===- Statistics.cpp - Stable sums and moments, in splits ----------------===//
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

Accumulators::Accumulators(Kernel &kernel, const ReductionAnalysis &analysis,
                           int64_t vectorWidth, int64_t fold, bool compensate,
                           Exprs factors)
    : analysis(analysis), fold(fold), factors(std::move(factors)) {
  Expr zero = Expr::constant(kernel.builder, analysis.getStatisticType(), 0);
  if (analysis.hasMoments())
    count = zero;
  sets.assign(vectorWidth / fold,
              SmallVector<CompensatedSum>(analysis.getNumPartialValues(),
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
      return vector->getCoordinates().countInside(0, fold);
    }));
    count = count + added.to(count.getType());
    weight = getWeight(count);
  }

  size_t number = 0;
  for (auto [set, values] : llvm::enumerate(sets)) {
    CompensatedSum *value = values.begin();
    for (const Statistic &statistic : analysis.statistics) {
      SmallVector<Sample> samples;
      for (Evaluator *vector : vectors) {
        for (int64_t elem : llvm::seq<int64_t>(set * fold, (set + 1) * fold)) {
          Expr term = applyFactor(vector->evaluate(statistic.getTerm())[elem],
                                  factors, number);
          if (statistic.hasSquares() && !statistic.hasMean())
            term = fusableMul(term, term);
          samples.push_back(
              {term, vector->getCoordinates().isElementInside(elem)});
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
    llvm::append_range(all, analysis.statistics);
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
/// Merges the splits that a run of `numLanes` threads has.
struct Merger {
  Expr total(function_ref<Expr(const Partial &)> term) const {
    Expr result = sum(llvm::map_to_vector(inputs, term));
    return result.isConstant() ? result * numLanes
                               : kernel.sumAcross(result, numLanes);
  }

  /// Returns the mean and the squares, given those of the splits from `at` on.
  Exprs mergeMoments(size_t at, Expr weight) const;

  Kernel &kernel;
  SmallVector<Partial> inputs;
  int64_t numLanes;
};
} // namespace

Exprs Merger::mergeMoments(size_t at, Expr weight) const {
  Expr estimate = weight * total([&](const Partial &partial) {
                    return partial.count * partial.values[at];
                  });
  Expr linear = total([&](const Partial &partial) {
    return partial.count * (partial.values[at] - estimate);
  });
  Expr quadratic = total([&](const Partial &partial) {
    Expr deviation = partial.values[at] - estimate;
    return mulAdd(partial.count * deviation, deviation, partial.values[at + 1]);
  });
  Expr shift = linear * weight;
  Expr mean = estimate + shift;
  return {mean, subtractSquares(quadratic, linear * shift)};
}

Partial norm::merge(Kernel &kernel, const ReductionAnalysis &analysis,
                    ArrayRef<Partial> inputs, int64_t numLanes) {
  if (inputs.size() == 1 && numLanes == 1)
    return inputs.front();

  Merger given = {kernel, SmallVector<Partial>(inputs), numLanes};
  Expr count, weight;
  if (inputs.front().count) {
    count = given.total([](const Partial &partial) { return partial.count; });
    weight = getWeight(count);
  }
  auto combine = [&](const Merger &merger) {
    Exprs values;
    for (const Statistic &statistic : analysis.statistics) {
      size_t at = values.size();
      if (statistic.hasMean())
        values.append(merger.mergeMoments(at, weight));
      else
        values.push_back(merger.total(
            [&](const Partial &partial) { return partial.values[at]; }));
    }
    return values;
  };
  if (!inputs.front().isGuarded)
    return {count, combine(given), /*isGuarded=*/false};

  auto attempt = [&](const Exprs &factors) {
    Merger rescaled = given;
    for (Partial &partial : rescaled.inputs)
      partial.values = rescale(analysis.statistics, partial.values, factors);
    return combine(rescaled);
  };
  auto agree = [&](Expr own) {
    return numLanes > 1 ? kernel.anyInWarp(own) : own;
  };
  return {count, keepInRange(analysis.statistics, attempt({}), attempt, agree)};
}

Exprs norm::finish(const ReductionAnalysis &analysis, const Partial &whole) {
  Exprs values = whole.values;
  size_t at = 0;
  for (const Statistic &statistic : analysis.statistics) {
    if (statistic.hasMean())
      values[at + 1] =
          weighTagged(statistic, values[at + 1], getWeight(whole.count));
    at += statistic.getNumValues();
  }
  return values;
}

void norm::bindStatistics(Evaluator &evaluator,
                          const ReductionAnalysis &analysis,
                          ArrayRef<Expr> values) {
  size_t numOwn = analysis.getNumPartialValues();
  Exprs results =
      toResults(analysis.statistics, Exprs(values.take_front(numOwn)));
  llvm::append_range(results, values.drop_front(numOwn));
  const Expr *next = results.begin();
  for (const Statistic &statistic : analysis.statistics)
    for (Value result : statistic.op->getResults())
      evaluator.bind(result, *next++);
  if (AllReduceOp collective = GenericOp(analysis.op).getAllReduce())
    for (Value result : collective.getResults())
      evaluator.bind(result, *next++);
}
