//===- Reducer.cpp - The arithmetic of a statistic ------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/Reductions/Reducer.h"

using namespace mlir;
using namespace mlir::norm;

Expr Reducer::getIdentity(ImplicitLocOpBuilder &builder) const {
  double extreme = isa<MaxOp>(op) ? -HUGE_VAL : HUGE_VAL;
  return Expr::constant(builder, getType(), isExtremum() ? extreme : 0);
}

Expr Reducer::mask(Expr isInside, Expr term) const {
  return isInside ? select(isInside, term, getIdentity(term.getBuilder()))
                  : term;
}

Exprs Reducer::accumulate(Expr element, Expr estimate, Expr isInside) const {
  if (!hasMean())
    return {
        mask(isInside, hasSquares() ? fusableMul(element, element) : element)};
  Expr deviation = mask(isInside, element - estimate);
  return {deviation, fusableMul(deviation, deviation)};
}

Expr Reducer::weigh(ArrayRef<Expr> values, size_t index, Expr weight,
                    Expr estimate, bool isExact) const {
  if (!hasMean())
    return values[index];
  Expr deviation = estimate ? values[0] - estimate : values[0];
  Expr linear = weight * deviation;
  if (index == 0)
    return linear;
  return isExact ? values[1] + linear * deviation
                 : mulAdd(linear, deviation, values[1]);
}

Expr Reducer::combine(Expr lhs, Expr rhs) const {
  if (!isExtremum())
    return lhs + rhs;
  return isa<MaxOp>(op) ? max(lhs, rhs) : min(lhs, rhs);
}

Expr Reducer::combine(ArrayRef<Expr> terms) const {
  if (!isExtremum() || terms.size() == 1)
    return sum(terms);
  Expr low = combine(terms.take_front(terms.size() / 2));
  return combine(low, combine(terms.drop_front(terms.size() / 2)));
}

CompensatedSum Reducer::combine(CompensatedSum running, Expr term) const {
  if (isExtremum())
    return {combine(running.total, term), running.excess};
  return running + term;
}

Exprs Reducer::advance(ArrayRef<Expr> combined, CompensatedSum &estimate,
                       Expr scale) const {
  if (!hasMean())
    return Exprs(combined);
  Expr shift = scale ? combined[0] * scale : combined[0];
  estimate = estimate + shift;
  return {estimate.total, subtractSquares(combined[1], combined[0] * shift)};
}

Exprs Reducer::finish(ArrayRef<Expr> combined, Expr estimate,
                      Expr scale) const {
  CompensatedSum plain = {estimate, {}};
  return advance(combined, plain, scale);
}

RunningTotals RunningTotals::startAt(const Exprs &identities) {
  Exprs state = identities;
  for (Expr identity : identities)
    state.push_back(
        identity ? Expr::constant(identity.getBuilder(), identity.getType(), 0)
                 : identity);
  return {state};
}

void RunningTotals::add(ArrayRef<Reducer> reducers, ArrayRef<Expr> terms) {
  for (auto [index, reducer] : llvm::enumerate(reducers)) {
    Expr &total = state[index], &excess = state[reducers.size() + index];
    if (!total)
      continue;
    CompensatedSum next = reducer.combine({total, excess}, terms[index]);
    total = next.total;
    excess = next.excess;
  }
}

Exprs norm::combineInLoop(Expr first, Expr end, Expr step,
                          ArrayRef<Reducer> reducers, const Exprs &identities,
                          function_ref<Exprs(Expr)> getTerms) {
  auto add = [&](Expr position, const Exprs &state) {
    RunningTotals running = {state};
    running.add(reducers, getTerms(position));
    return running.state;
  };
  Exprs empty = RunningTotals::startAt(identities).state;
  return RunningTotals{forEach(first, end, step, empty, add)}.getTotals();
}

SmallVector<Reducer>
norm::getReducerOfEachValue(ArrayRef<Statistic> statistics) {
  SmallVector<Reducer> reducers;
  for (const Statistic &statistic : statistics)
    reducers.append(statistic.getNumValues(), statistic);
  return reducers;
}
