//===- Estimate.cpp - The sizes that a schedule is chosen for -------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Planner.h"

using namespace mlir;
using namespace mlir::norm;

/// What one dynamic extent is taken to be, and what several are together.
static constexpr int64_t kDynamicExtent = 1024;
static constexpr int64_t kDynamicExtents = 4096;
/// Groups of a dynamic size are taken to be as many as make an input of this
/// size, if their number is dynamic too. So small ones are many, large ones
/// few.
static constexpr double kTypicalBytes = 16 << 20;
static constexpr int64_t kFewestGroups = 32;
/// Keeps products of estimates far from overflowing.
static constexpr int64_t kLargest = int64_t{1} << 40;

Estimate::Estimate(const ReductionAnalysis &analysis, int64_t multiple)
    : analysis(analysis), multiples(analysis.extents.size(), 1) {
  RowAxes axes = analysis.getRowAxes();
  spread(analysis.getCaseDims(), multiple);
  if (!analysis.getExtent(axes.row).isStatic())
    spread(axes.groups,
           llvm::bit_floor<uint64_t>(
               std::max(static_cast<int64_t>(kTypicalBytes / getInputBytes()),
                        kFewestGroups / (*this)(axes.groups))));
}

/// Deals the factors of 2 in `multiple` out to the dynamic ones of `dims`. A
/// factor of 3 goes with the last of them.
void Estimate::spread(ArrayRef<int64_t> dims, int64_t multiple) {
  Dims dynamic = llvm::filter_to_vector(
      dims, [&](int64_t dim) { return !analysis.extents[dim].isStatic(); });
  for (size_t turn = 0; !dynamic.empty() && multiple > 1; multiple /= 2)
    multiples[dynamic[turn++ % dynamic.size()]] *= multiple == 3 ? 3 : 2;
}

int64_t Estimate::operator()(ArrayRef<int64_t> dims) const {
  SymbolicSize extent = analysis.getExtent(dims);
  int64_t known = std::clamp<int64_t>(extent.getFactor(), 1, kLargest);
  if (extent.isStatic())
    return known;
  if (multiples.empty())
    return known *
           (extent.getSymbols().size() == 1 ? kDynamicExtent : kDynamicExtents);
  for (int64_t dim : dims)
    known = std::min<uint64_t>(
        llvm::SaturatingMultiply<uint64_t>(known, multiples[dim]), kLargest);
  return known;
}

int64_t Estimate::getPointBytes() const {
  return std::max(analysis.getInputBytes(), analysis.getNarrowestBytes());
}

double Estimate::getInputBytes() const {
  RowAxes axes = analysis.getRowAxes();
  return static_cast<double>(getPointBytes()) *
         static_cast<double>((*this)(axes.groups)) *
         static_cast<double>((*this)(axes.row));
}
