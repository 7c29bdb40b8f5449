//===- Statistics.cpp - Stable sums and moments, in splits ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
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

Accumulators::Accumulators(Kernel &kernel, ArrayRef<Statistic> statistics,
                           int64_t vectorWidth, int64_t fold, bool compensate,
                           Exprs factors)
    : statistics(statistics), fold(fold), factors(std::move(factors)) {
  Expr zero = Expr::constant(kernel.builder, statistics.front().getType(), 0);
  if (llvm::any_of(statistics, std::mem_fn(&Statistic::hasMean)))
    count = zero;
  SmallVector<CompensatedSum> empty;
  for (const Reducer &reducer : getReducerOfEachValue(statistics))
    empty.push_back(
        {reducer.getIdentity(kernel.builder), compensate ? zero : Expr()});
  sets.assign(vectorWidth / fold, empty);
}

/// Adds `count` elements, each with whether it is inside the domain, to the
/// `values` of `reducer`. `weight` is 1 over the new number of elements. The
/// mean so far is the estimate, since the earlier deviations from it sum to 0.
static void addElements(const Reducer &reducer, CompensatedSum *values,
                        int64_t count,
                        function_ref<std::pair<Expr, Expr>(int64_t)> getElement,
                        Expr weight, Expr isFirst) {
  SmallVector<std::pair<Expr, Expr>> known;
  if (reducer.hasMean()) {
    known = llvm::map_to_vector(llvm::seq(count), getElement);
    auto average = [&] {
      return Exprs{sum(llvm::map_to_vector(known,
                                           [](auto element) {
                                             return zeroUnless(element.second,
                                                               element.first);
                                           })) *
                   weight};
    };
    values->total =
        choose(isFirst, average, [&] { return Exprs{values->total}; }).front();
  }
  SmallVector<Exprs, 2> terms(reducer.getNumValues());
  for (int64_t index : llvm::seq(count)) {
    auto [element, isInside] = known.empty() ? getElement(index) : known[index];
    for (auto [list, term] : llvm::zip_equal(
             terms, reducer.accumulate(element, values->total, isInside)))
      list.push_back(term);
  }
  Exprs combined = llvm::map_to_vector(
      terms, [&](const Exprs &list) { return reducer.combine(list); });
  Expr step = reducer.advance(combined, *values, weight).back();
  values[terms.size() - 1] = reducer.combine(values[terms.size() - 1], step);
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
  for (int64_t set : llvm::seq<int64_t>(sets.size())) {
    CompensatedSum *value = sets[set].begin();
    for (const Statistic &statistic : statistics) {
      auto getElement = [&](int64_t index) {
        Evaluator *vector = vectors[index / fold];
        int64_t elem = set * fold + index % fold;
        Expr term = applyFactor(vector->evaluate(statistic.getTerm())[elem],
                                factors, number);
        return std::pair(term, vector->getCoordinates().isElementInside(elem));
      };
      addElements(statistic, value, vectors.size() * fold, getElement, weight,
                  isFirst);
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
    partials.push_back(
        {statistics, count, Exprs(values.take_front(size)), isGuarded});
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
    llvm::append_range(all, statistics);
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

Partial norm::merge(Kernel &kernel, ArrayRef<Partial> inputs,
                    int64_t numLanes) {
  if (inputs.size() == 1 && numLanes == 1)
    return inputs.front();
  ArrayRef<Statistic> statistics = inputs.front().statistics;
  Expr count, weight;
  if (inputs.front().count) {
    count = sum(llvm::map_to_vector(inputs, std::mem_fn(&Partial::count)));
    count = count.isConstant() ? count * numLanes
                               : kernel.reduceAcross(count, numLanes);
    weight = getWeight(count);
  }

  auto combine = [&](ArrayRef<Partial> partials) {
    Exprs values;
    for (Reducer reducer : statistics) {
      auto total = [&](size_t index, Expr estimate) {
        Expr own = reducer.combine(
            llvm::map_to_vector(partials, [&](const Partial &partial) {
              ArrayRef<Expr> fields =
                  ArrayRef(partial.values)
                      .slice(values.size(), reducer.getNumValues());
              return reducer.weigh(fields, index, partial.count, estimate);
            }));
        return kernel.reduceAcross(own, numLanes, [&](Expr lhs, Expr rhs) {
          return reducer.combine(lhs, rhs);
        });
      };
      Expr estimate = reducer.hasMean() ? weight * total(0, {}) : Expr();
      Exprs combined = llvm::map_to_vector(
          llvm::seq(reducer.getNumValues()),
          [&](size_t index) { return total(index, estimate); });
      values.append(reducer.finish(combined, estimate, weight));
    }
    return values;
  };
  if (!inputs.front().isGuarded)
    return {statistics, count, combine(inputs), /*isGuarded=*/false};

  auto attempt = [&](const Exprs &factors) {
    SmallVector<Partial> rescaled(inputs);
    for (Partial &partial : rescaled)
      partial.values = rescale(statistics, partial.values, factors);
    return combine(rescaled);
  };
  auto agree = [&](Expr own) {
    return numLanes > 1 ? kernel.anyInWarp(own) : own;
  };
  return {statistics, count,
          keepInRange(statistics, attempt({}), attempt, agree)};
}

Exprs norm::finish(const Partial &whole) {
  Exprs values = whole.values;
  size_t at = 0;
  for (const Statistic &statistic : whole.statistics) {
    if (statistic.hasMean())
      values[at + 1] =
          weighTagged(statistic, values[at + 1], getWeight(whole.count));
    at += statistic.getNumValues();
  }
  return values;
}

void norm::bindStatistics(Evaluator &evaluator, ArrayRef<Statistic> statistics,
                          ArrayRef<Expr> values) {
  size_t numOwn = countValues(statistics);
  Exprs results = toResults(statistics, Exprs(values.take_front(numOwn)));
  llvm::append_range(results, values.drop_front(numOwn));
  const Expr *next = results.begin();
  for (const Statistic &statistic : statistics)
    for (Value result : statistic.op->getResults())
      evaluator.bind(result, *next++);
  auto parent = cast<GenericOp>(statistics.front().op->getParentOp());
  if (AllReduceOp collective = parent.getAllReduce())
    for (Value result : collective.getResults())
      evaluator.bind(result, *next++);
}

/// Adjacent lanes hold a part, one vector each, so shuffles merge it.
void Evaluator::reducePart(const Statistic &statistic) {
  int64_t width = coords.vectorWidth;
  int64_t numLanes = op.analysis.parts.lookup(statistic.op) / width;
  auto take = [&](const Exprs &factors) {
    Accumulators own(kernel, statistic, width, /*fold=*/width,
                     /*compensate=*/false, factors);
    own.add(this, /*isFirst=*/kernel.truth());
    return merge(kernel, own.getUnguardedPartials(), numLanes);
  };
  Partial whole = take({});
  whole.values = keepInRange(
      statistic, whole.values,
      [&](const Exprs &factors) { return take(factors).values; },
      [&](Expr isNeeded) { return kernel.anyInWarp(isNeeded); });
  bindStatistics(*this, statistic, finish(whole));
}
