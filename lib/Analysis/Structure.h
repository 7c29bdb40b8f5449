//===- Structure.h - A norm.generic as the GPU schedules see it -----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_ANALYSIS_STRUCTURE_H
#define NORMDIALECT_LIB_ANALYSIS_STRUCTURE_H

#include "Analysis/Layout.h"

namespace mlir::norm {

/// The domain as independent rows. A vector runs along a row.
struct RowAxes {
  Dims groups;
  Dims row;
};

/// The domain as a batch of matrices whose columns are contiguous in memory. A
/// vector runs across channels, and a thread walks down the pixels.
struct ColumnAxes {
  Dims batch;
  Dims pixels;
  Dims channels;
  /// How many adjacent channels share their statistics.
  int64_t groupWidth = 1;
};

/// The operands, statistics and axes of a `norm.generic` without a product.
class Structure {
public:
  /// Analyses `op`, or reports at its location why no schedule can take it.
  static FailureOr<Structure> analyse(GenericOp op);

  /// Returns the number of points along `dims`.
  Product getExtent(ArrayRef<int64_t> dims) const;

  /// Returns the operand that decides the order in which threads walk the
  /// domain: a full-size result if there is one.
  const Access &getLead() const { return lead; }

  /// Returns true if `access` has an element for every point of the domain.
  bool isFullSize(const Access &access) const;

  /// Returns the full-size inputs and results.
  SmallVector<const Access *> getFullSizeOperands() const;

  RowAxes getRowAxes() const;

  /// Returns nothing if the groups have a dynamic number of channels, or none.
  std::optional<ColumnAxes> getColumnAxes() const;

  /// Returns the type that the statistics are computed in.
  Type getStatisticType() const {
    return statistics.front()->getResult(0).getType();
  }

  /// Returns the number of values in a partial result of all the statistics.
  int64_t getNumPartialValues() const;

  GenericOp op;
  Variation variation;
  SmallVector<Product> extents;
  std::vector<Access> inputs, results;

  /// The `norm.moments` and `norm.sum` ops, which all reduce `reduced`.
  SmallVector<Operation *> statistics;
  DimSet reduced;

  /// The `norm.window_sum` ops, which all run along `windowDims`.
  SmallVector<WindowSumOp> windows;
  Dims windowDims;

private:
  explicit Structure(GenericOp op);

  LogicalResult findDomainOps();
  LogicalResult checkOperands() const;
  Dims withoutUnitDims(ArrayRef<int64_t> dims) const;
  size_t getNumContiguousDims() const;

  Access lead;
  /// The dimensions of other extents than 1, in the lead's order.
  Dims order;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_ANALYSIS_STRUCTURE_H
