//===- ReductionAxes.cpp - A domain as rows and as columns ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/ReductionAnalysis.h"
#include "Target/GPULimits.h"

using namespace mlir;
using namespace mlir::norm;

/// Returns how many of the last of `dims` every operand walks evenly.
size_t ReductionAnalysis::getNumEvenDims(ArrayRef<int64_t> dims) const {
  size_t count = dims.size();
  auto isEven = [&](const Access &access) {
    return access.getStride(dims.take_back(count)).has_value();
  };
  while (!llvm::all_of(llvm::concat<const Access>(inputs, results), isEven))
    --count;
  return count;
}

/// Removes from `dims` the innermost ones that satisfy `matches`, and returns
/// them.
static Dims takeInnermost(Dims &dims, function_ref<bool(int64_t)> matches) {
  Dims taken;
  while (!dims.empty() && matches(dims.back()))
    taken.insert(taken.begin(), dims.pop_back_val());
  return taken;
}

RowAxes ReductionAnalysis::getRowAxes() const {
  if (statistics.empty()) {
    size_t count = getNumEvenDims(order);
    return {Dims(ArrayRef(order).drop_back(count)),
            Dims(ArrayRef(order).take_back(count))};
  }
  RowAxes axes;
  for (int64_t dim : order)
    (reduced[dim] ? axes.row : axes.groups).push_back(dim);
  return axes;
}

Dims ReductionAnalysis::getSampleDims() const {
  Dims groups = getRowAxes().groups;
  for (const ParamReduction &set : paramReductions) {
    auto isSummed = [&](int64_t dim) { return set.reduced[dim]; };
    ArrayRef<int64_t> samples = ArrayRef(groups).take_until(isSummed);
    if (!samples.empty() && set.reduced.any() &&
        set.reduced == getDimSet(ArrayRef(groups).drop_until(isSummed)))
      return Dims(samples);
  }
  return {};
}

bool ReductionAnalysis::needsOwnOrder(const ParamReduction &sums) const {
  // `reduced` would not have a batch of one.
  return isBatchInvariant && llvm::any_of(sums.sums, [&](SumOp sum) {
           return lead.indexing.empty() ||
                  !llvm::is_contained(sum.getDims(), lead.indexing.front());
         });
}

bool ReductionAnalysis::hasParameterAlong(ArrayRef<int64_t> dims) const {
  return llvm::any_of(inputs, [&](const Access &input) {
    return !isFullSize(input) && input.getStride(dims) != SymbolicSize(0);
  });
}

bool ReductionAnalysis::hasShortPlanes() const {
  // Longer ones have few ends for their size.
  constexpr int64_t kMaxBytes = 2048;
  Dims plane = getRowAxes().row;
  int64_t size = getExtent(plane).getStatic().value_or(0);
  return statistics.empty() && windows.empty() && !hasParameterAlong(plane) &&
         size <= kMaxBytes / getNarrowestBytes() &&
         size * getNarrowestBytes() % kVectorBytes != 0;
}

std::optional<ColumnAxes> ReductionAnalysis::getColumnAxes() const {
  ColumnAxes axes;
  if (!windowDims.empty()) {
    // The window runs down the pixels, unless nothing lies inside it.
    auto isOutside = [&](int64_t dim) {
      return !llvm::is_contained(windowDims, dim);
    };
    Dims outer = order;
    Dims inner = takeInnermost(outer, isOutside);
    outer = llvm::filter_to_vector(outer, isOutside);
    if (inner.empty())
      return ColumnAxes{{}, outer, windowDims};
    return ColumnAxes{outer, windowDims, inner};
  }

  if (statistics.empty()) {
    // The pixels are what the parameters of the channels do not vary along.
    RowAxes rows = getRowAxes();
    axes.channels = rows.row;
    axes.batch = rows.groups;
    if (hasShortPlanes()) {
      Dims planes = takeInnermost(
          axes.batch, [&](int64_t dim) { return hasParameterAlong(dim); });
      axes.channels.insert(axes.channels.begin(), planes.begin(), planes.end());
    }
    axes.pixels = takeInnermost(axes.batch, [&](int64_t dim) {
      return llvm::all_of(inputs, [&](const Access &input) {
        return isFullSize(input) || input.strides[dim] == 0 ||
               input.getStride(axes.channels) == SymbolicSize(0);
      });
    });
    return axes;
  }

  Dims outer = order;
  Dims group =
      takeInnermost(outer, [&](int64_t dim) { return reduced.test(dim); });
  axes.channels =
      takeInnermost(outer, [&](int64_t dim) { return !reduced[dim]; });
  llvm::append_range(axes.channels, group);
  for (int64_t dim : outer)
    (reduced[dim] ? axes.pixels : axes.batch).push_back(dim);
  axes.groupWidth = getExtent(group).getStatic().value_or(0);
  return axes.groupWidth > 0 ? std::optional(axes) : std::nullopt;
}

/// Returns the sizes that say where the points lie, but those along `dims`.
SmallVector<SymbolicSize *>
ReductionAnalysis::getSizesOutside(ArrayRef<int64_t> dims) {
  SmallVector<SymbolicSize *> sizes;
  Dims others = getOtherDims(dims, extents.size());
  for (int64_t dim : others)
    sizes.push_back(&extents[dim]);
  for (Access &access :
       llvm::concat<Access>(inputs, results, MutableArrayRef(lead))) {
    llvm::append_range(sizes, llvm::make_pointer_range(access.offset));
    for (int64_t dim : others)
      sizes.append({&access.extents[dim], &access.strides[dim]});
  }
  return sizes;
}

Dims ReductionAnalysis::getRunDims() const {
  Dims row = getRowAxes().row;
  size_t count = getNumEvenDims(row);
  auto tellsApart = [&](DomainOpInterface each) {
    DimSet run = getDimSet(ArrayRef(row).take_back(count));
    DimSet own = getDimSet(each.getDims());
    return own.anyCommon(run) &&
           (run.test(own) || !(isa<CountOp>(*each) || isStatistic(each)));
  };
  while (count > 1 &&
         llvm::any_of(GenericOp(op).getOps<DomainOpInterface>(), tellsApart))
    --count;
  return Dims(ArrayRef(row).take_back(count));
}

std::optional<ReductionAnalysis>
ReductionAnalysis::inMultiplesOf(int64_t multiple) const {
  Dims run = getRunDims();
  SymbolicSize length = getExtent(run), unknown(1, length.getSymbols());
  if (length.isStatic())
    return std::nullopt;
  SymbolicSize known(multiple / length.getAlignment(multiple),
                     SymbolicSize::Symbol());

  // The run's dimensions become one, which is its last.
  ReductionAnalysis aligned = *this;
  auto join = [&](MutableArrayRef<SymbolicSize> sizes) {
    for (int64_t dim : run)
      sizes[dim] = dim == run.back() ? known * length.getFactor() : 1;
  };
  join(aligned.extents);
  for (Access &access : llvm::concat<Access>(aligned.inputs, aligned.results,
                                             MutableArrayRef(aligned.lead))) {
    join(access.extents);
    for (int64_t dim : llvm::drop_end(run))
      access.strides[dim] = 0;
  }
  for (SymbolicSize *size : aligned.getSizesOutside(run))
    if (std::optional<SymbolicSize> rest = divide(*size, unknown))
      *size = *rest * known;
  return aligned;
}
