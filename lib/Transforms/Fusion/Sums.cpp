//===- Sums.cpp - Which sums one kernel can hold --------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Rounds.h"
#include "Transforms/Fusion/Absorb.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::norm;

/// Returns why `op` cannot also sum its result `index` along `dims`.
static StringRef findObstacleToSum(GenericOp op, unsigned index, Dims dims,
                                   const Refinement &refinement) {
  if (!op.getOps<DotOp>().empty() || !op.getOps<WindowSumOp>().empty() ||
      !isMemoryEffectFree(op))
    return "a sum does not join a product, a window or a collective";
  if (!isFullSizeResult(op, index))
    return "it sums a result that is already reduced";

  // A kernel that sums along two sets of dimensions passes through the sums
  // along their intersection, so its threads are laid out for those too.
  auto sets = llvm::map_to_vector(
      Rounds(op).getAll(), [](const Round &round) { return round.dims; });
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
  Dims summed = refinement.resolve(toDims(reduced));
  for (const Dims &dims : placed)
    for (int64_t dim : dims)
      if (llvm::is_contained(summed, dim))
        return "it spreads a sum that is only complete at the end";
  for (Operation *other : used)
    if (!rounds.isFinal(other) || rounds.of(other).dims != reduced)
      return "it joins sums that are complete at different times";
  return {};
}
