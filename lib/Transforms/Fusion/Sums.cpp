//===- Sums.cpp - Which sums one kernel can hold --------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Fusion/Sums.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::norm;

/// Returns true if result `index` of `op` has an element for each point.
static bool isFullSize(GenericOp op, unsigned index) {
  return !getElementDims(op).test(
      toDimSet(getResultIndexing(op, index), op.getNumDims()));
}

static SmallVector<Operation *> getReductions(GenericOp op) {
  return llvm::filter_to_vector(llvm::make_pointer_range(*op.getBody()),
                                isStatistic);
}

/// Returns the dimensions that `reduction` runs along, less the unit ones.
static DimSet getReducedDims(Operation *reduction) {
  auto op = cast<GenericOp>(reduction->getParentOp());
  return toDimSet(cast<DomainOpInterface>(reduction).getDims(),
                  op.getNumDims()) &
         getElementDims(op);
}

/// Returns the reductions that `values` use with no other reduction between.
static SetVector<Operation *> findNearestReductions(ValueRange values) {
  SetVector<Value> found(llvm::from_range, values);
  SetVector<Operation *> reductions;
  for (size_t next = 0; next < found.size(); ++next) {
    Operation *scalar = found[next].getDefiningOp();
    if (scalar && isStatistic(scalar))
      reductions.insert(scalar);
    else if (scalar)
      found.insert_range(getBodyOperands(scalar));
  }
  return reductions;
}

static SetVector<Operation *> findFinalSums(GenericOp op) {
  SmallVector<Value> elements;
  for (auto [index, value] : llvm::enumerate(op.getYieldedValues()))
    if (isFullSize(op, index))
      elements.push_back(value);
  SetVector<Operation *> awaited = findNearestReductions(elements), finalSums;

  // Where the elements await nothing, the first reduction sets the round.
  SmallVector<Operation *> reductions = getReductions(op);
  for (Operation *reduction : reductions) {
    Operation *first = awaited.empty() ? reductions.front() : awaited.front();
    bool joinsRound =
        getReducedDims(reduction) == getReducedDims(first) &&
        reduction->getResult(0).getType() == first->getResult(0).getType() &&
        findNearestReductions(reduction->getOperands()).empty();
    if (!joinsRound && !awaited.contains(reduction))
      finalSums.insert(reduction);
  }
  return finalSums;
}

/// Returns why `op` cannot also sum its result `index` along `dims`.
static StringRef findObstacleToSum(GenericOp op, unsigned index, Dims dims,
                                   const Refinement &refinement) {
  if (!op.getOps<DotOp>().empty() || !op.getOps<WindowSumOp>().empty() ||
      !isMemoryEffectFree(op))
    return "a sum does not join a product, a window or a collective";
  if (!isFullSize(op, index))
    return "it sums a result that is already reduced";

  // A kernel that sums along two sets of dimensions passes through the sums
  // along their intersection, so its threads are laid out for those too.
  auto sets = llvm::map_to_vector(getReductions(op), getReducedDims);
  llvm::sort(dims);
  for (const DimSet &first : sets)
    for (const DimSet &second : sets)
      if (refinement.resolve(toDims(first & second)) == dims)
        return {};
  return sets.empty() ? StringRef() : "it sums along other axes than the norm";
}

StringRef norm::findObstacleInSums(GenericOp op, ArrayRef<unsigned> results,
                                   const Neighbour &consumer,
                                   const Substitution &placed,
                                   const Refinement &refinement) {
  if (consumer.isSum())
    return findObstacleToSum(op, results.front(),
                             substitute(consumer.getSummedDims(), placed),
                             refinement);

  SetVector<Operation *> finalSums = findFinalSums(op);
  SetVector<Operation *> used = findNearestReductions(
      llvm::map_to_vector(results, [&](unsigned index) -> Value {
        return op.getYieldedValues()[index];
      }));
  const auto *sum = llvm::find_if(
      used, [&](Operation *each) { return finalSums.contains(each); });
  if (sum == used.end())
    return {};

  DimSet reduced = getReducedDims(*sum);
  Dims summed = refinement.resolve(toDims(reduced));
  for (const Dims &dims : placed)
    for (int64_t dim : dims)
      if (llvm::is_contained(summed, dim))
        return "it spreads a sum that is only complete at the end";
  for (Operation *other : used)
    if (!finalSums.contains(other) || getReducedDims(other) != reduced)
      return "it joins sums that are complete at different times";
  return {};
}
