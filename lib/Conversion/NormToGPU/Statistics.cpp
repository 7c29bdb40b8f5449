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
                           int64_t lanes, int64_t fold, bool compensate)
    : structure(structure), fold(fold) {
  Expr zero = Expr::constant(kernel.builder, structure.getStatisticType(), 0);
  if (llvm::any_of(structure.statistics, llvm::IsaPred<MomentsOp>))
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

  for (auto [set, values] : llvm::enumerate(sets)) {
    CompensatedSum *value = values.begin();
    for (Operation *statistic : structure.statistics) {
      SmallVector<Sample> samples;
      for (Evaluator *vector : vectors)
        for (int64_t lane : llvm::seq<int64_t>(set * fold, (set + 1) * fold))
          samples.push_back({vector->evaluate(statistic->getOperand(0))[lane],
                             vector->getSite().isLaneInside(lane)});
      if (isa<MomentsOp>(statistic))
        addMoments(value[0], value[1], samples, weight, isFirst);
      else
        *value = *value + sumSamples(samples);
      value += statistic->getNumResults();
    }
  }
}

SmallVector<Partial> Accumulators::getPartials() const {
  SmallVector<Partial> partials;
  for (ArrayRef<CompensatedSum> values : sets)
    partials.push_back(
        {count, llvm::map_to_vector(values, [](const CompensatedSum &value) {
           return value.total;
         })});
  return partials;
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

Partial norm::merge(Kernel &kernel, const Structure &structure,
                    ArrayRef<Partial> parts, int64_t team) {
  if (parts.size() == 1 && team == 1)
    return parts.front();

  auto total = [&](function_ref<Expr(const Partial &)> term) {
    Expr result = sum(llvm::map_to_vector(parts, term));
    return result.isConstant() ? result * team : kernel.sumAcross(result, team);
  };

  Partial whole;
  Expr weight;
  if (parts.front().count) {
    whole.count = total([](const Partial &part) { return part.count; });
    weight = getWeight(whole.count);
  }
  for (Operation *statistic : structure.statistics) {
    size_t at = whole.values.size();
    if (isa<SumOp>(statistic)) {
      whole.values.push_back(
          total([&](const Partial &part) { return part.values[at]; }));
      continue;
    }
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
    whole.values.push_back(estimate + shift);
    whole.values.push_back(subtractSquares(quadratic, linear * shift));
  }
  return whole;
}

Exprs norm::finish(const Structure &structure, const Partial &whole) {
  Exprs results = whole.values;
  size_t at = 0;
  for (Operation *statistic : structure.statistics) {
    if (isa<MomentsOp>(statistic))
      results[at + 1] = results[at + 1] * getWeight(whole.count);
    at += statistic->getNumResults();
  }
  return results;
}

void norm::bindStatistics(Evaluator &evaluator, const Structure &structure,
                          const Exprs &results) {
  const Expr *next = results.begin();
  for (Operation *statistic : structure.statistics)
    for (Value result : statistic->getResults())
      evaluator.bind(result, *next++);
  if (AllReduceOp collective = GenericOp(structure.op).getAllReduce())
    for (Value result : collective.getResults())
      evaluator.bind(result, *next++);
}
