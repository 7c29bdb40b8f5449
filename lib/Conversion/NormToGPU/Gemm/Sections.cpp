//===- Sections.cpp - The weights of several projections, side by side ----===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Gemm/Sections.h"
#include "Analysis/Pieces.h"

using namespace mlir;
using namespace mlir::norm;

/// Returns the column at which each piece starts, or none unless `access` has
/// the axis of `cut` as the outermost of its `columns`.
static SmallVector<int64_t> findStarts(const std::optional<Cut> &cut,
                                       const Access &access,
                                       ArrayRef<int64_t> columns) {
  if (!cut || access.indexing[cut->axis] != columns.front())
    return {};
  int64_t inner = getExtent(access.extents, columns.drop_front()).getFactor();
  return llvm::map_to_vector(cut->starts,
                             [&](int64_t start) { return start * inner; });
}

std::optional<Sections> Sections::match(const FusedGemm &fused, int64_t grain) {
  const FusedGemm::Product &product = fused.products.front();
  const MatmulForm &form = product.form;
  const Access &whole = product.weight;
  if (fused.hasStatistics() || fused.getNumProducts() > 1 ||
      !fused.late.stagedInputs.empty() ||
      getExtent(form.extents, form.n) != fused.n ||
      !llvm::is_contained(product.dot->getParentOp()->getOperands(),
                          whole.root))
    return std::nullopt;
  std::optional<Cut> cut = Cut::ofConcat(whole.root);
  Sections sections = {findStarts(cut, whole, form.n), {}};
  if (sections.starts.empty() ||
      llvm::any_of(sections.starts,
                   [&](int64_t start) { return start % grain != 0; }))
    return std::nullopt;

  for (auto [result, access] :
       llvm::zip_equal(fused.analysis.op->getResults(), fused.analysis.results))
    if (findStarts(Cut::ofSlices(result), access, fused.columnDims) !=
        sections.starts)
      return std::nullopt;
  auto [rows, columns] = fused.getWeightDims(form);
  for (Value piece : cut->pieces) {
    SmallVector<SymbolicSize> extents = form.extents;
    extents[form.n.front()] = SymbolicSize::ofAxis(piece, cut->axis);
    Access weight = Access::ofInput(piece, whole.indexing, extents);
    if (isOverwritten(weight) || !getRowStride(weight, rows, columns))
      return std::nullopt;
    sections.weights.push_back(weight);
  }
  return sections;
}
