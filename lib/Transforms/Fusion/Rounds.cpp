//===- Rounds.cpp - The statistics that one op can take -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Rounds.h"
#include "NormDialect/Dialect/NormSchedules.h"
#include "Transforms/Fusion/Absorb.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::norm;

/// A schedule that holds no rows computes the earlier rounds' elements again in
/// each round, as the CPU does. So the work grows with the square of this.
static constexpr size_t kMaxRounds = 3;

/// Returns why `op` cannot also sum along `dims`: one of `results`, or else one
/// of its inputs.
static StringRef findObstacleToSum(GenericOp op, ArrayRef<unsigned> results,
                                   Dims dims, const Refinement &refinement) {
  if (!op.getOps<DotOp>().empty() || !op.getOps<WindowSumOp>().empty() ||
      !isMemoryEffectFree(op))
    return "a sum does not join a product, a window or a collective";
  if (!results.empty() && !isFullSizeResult(op, results.front()))
    return "it reduces a result that is already reduced";

  // A kernel that sums along two sets of dimensions passes through the sums
  // along their intersection, so its threads are laid out for those too.
  auto sets = llvm::map_to_vector(
      Rounds(op).getAll(), [](const Round &round) { return round.dims; });
  llvm::sort(dims);
  for (const DimSet &first : sets)
    for (const DimSet &second : sets)
      if (refinement.resolve(toDims(first & second)) == dims)
        return {};
  if (sets.empty())
    return {};
  // A sweep sums across its rows.
  Dims row = refinement.resolve(toDims(Rounds(op).getMain().dims));
  bool isAcross = llvm::none_of(
      dims, [&](int64_t dim) { return llvm::is_contained(row, dim); });
  return isAcross && isGradient(op) ? StringRef()
                                    : "it sums along other axes than the norm";
}

/// Returns why `op` cannot also wait for statistics along each of `sets`. Its
/// own final sums must all be among `spread`, and are then awaited too.
static StringRef findObstacleToRounds(GenericOp op, SmallVector<Dims> sets,
                                      ArrayRef<Operation *> spread,
                                      const Refinement &refinement) {
  if (!op.getOps<WindowSumOp>().empty() || !isMemoryEffectFree(op) ||
      op->hasAttrOfType<ProductScheduleAttr>(NormDialect::kScheduleAttrName))
    return "a window, a collective or a forced product takes no further "
           "statistics";
  Rounds rounds(op);
  for (const Round &round : rounds.getAll()) {
    auto staysFinal = [&](const Statistic &statistic) {
      return rounds.isFinal(statistic.op) &&
             !llvm::is_contained(spread, statistic.op);
    };
    if (llvm::all_of(round.statistics, staysFinal))
      return "further statistics do not join sums that are only complete at "
             "the end";
    sets.push_back(refinement.resolve(toDims(round.dims)));
  }
  if (sets.size() > kMaxRounds)
    return "the fused op has reached its size limit";
  for (Dims &dims : sets)
    llvm::sort(dims);
  Dims row = *llvm::max_element(sets, [](const Dims &lhs, const Dims &rhs) {
    return lhs.size() < rhs.size();
  });
  for (const Dims &dims : sets)
    if (dims != row && !makesParts(dims, refinement.getSize(dims), row))
      return "its statistics are neither over the same rows nor over parts of "
             "them";
  return {};
}

/// Returns the dimensions of each round that `consumer` waits for.
static SmallVector<Dims> getOwnRounds(const Neighbour &consumer,
                                      const Substitution &placed) {
  if (consumer.isReduction())
    return {substitute(consumer.getReducedDims(), placed)};
  auto generic = dyn_cast<GenericOp>(consumer.getOp());
  if (!generic)
    return {};
  return llvm::map_to_vector(Rounds(generic).getAll(), [&](const Round &round) {
    return substitute(toDims(round.dims), placed);
  });
}

static bool hasSlices(const Neighbour &neighbour) {
  auto generic = dyn_cast<GenericOp>(neighbour.getOp());
  return generic && !llvm::all_of(generic.getOps<TakeOp>(), isGather);
}

bool norm::isGradient(GenericOp op) {
  Rounds rounds(op);
  return llvm::any_of(rounds.getAll(), std::mem_fn(&Round::isAwaited)) &&
         llvm::all_of(op.getOps<DomainOpInterface>(),
                      llvm::IsaPred<SumOp, CountOp, IndexOp, TakeOp>);
}

StringRef norm::findObstacleToTakes(GenericOp op, const Neighbour &neighbour,
                                    const Substitution &placed,
                                    const Refinement &refinement) {
  if (!hasSlices(neighbour))
    return {};
  Dims row = refinement.resolve(toDims(Rounds(op).getMain().dims));
  for (TakeOp take : cast<GenericOp>(neighbour.getOp()).getOps<TakeOp>()) {
    ArrayRef<int64_t> span = getSpan(substitute(take.getDims(), placed), row);
    if (!isGather(take) && !makesParts(span, refinement.getSize(span), row))
      return "it moves elements further than within a part of the row";
  }
  return {};
}

StringRef norm::findObstacleInRounds(GenericOp op, ArrayRef<unsigned> results,
                                     const Neighbour &consumer,
                                     const Substitution &placed,
                                     const Refinement &refinement) {
  if (consumer.isSum())
    return findObstacleToSum(
        op, results, substitute(consumer.getReducedDims(), placed), refinement);
  StringRef obstacle = findObstacleToTakes(op, consumer, placed, refinement);
  if (obstacle.empty() && hasSlices(consumer))
    obstacle = findObstacleToRounds(op, {}, {}, refinement);
  if (!obstacle.empty())
    return obstacle;
  Dims spanned = substitute(getOtherDims({}, placed.size()), placed);
  if (SmallVector<Dims> sets = getOwnRounds(consumer, placed); !sets.empty())
    return spanned.size() <
                   refinement.resolve(toDims(getElementDims(op))).size()
               ? "it reduces a result that is already reduced"
               : findObstacleToRounds(op, sets, {}, refinement);

  Rounds rounds(op);
  SetVector<Operation *> used = findReductionsBehind(
      llvm::map_to_vector(results, [&](unsigned index) -> Value {
        return op.getYieldedValues()[index];
      }));
  const auto *sum = llvm::find_if(
      used, [&](Operation *each) { return rounds.isFinal(each); });
  if (sum == used.end())
    return {};
  DimSet reduced = rounds.of(*sum).dims;
  if (llvm::any_of(refinement.resolve(toDims(reduced)), [&](int64_t dim) {
        return llvm::is_contained(spanned, dim);
      }))
    return findObstacleToRounds(op, {}, used.getArrayRef(), refinement).empty()
               ? StringRef()
               : "it spreads a sum that is only complete at the end";
  for (Operation *other : used)
    if (!rounds.isFinal(other) || rounds.of(other).dims != reduced)
      return "it joins sums that are complete at different times";
  return {};
}
