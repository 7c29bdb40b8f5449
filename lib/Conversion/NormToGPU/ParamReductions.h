//===- ParamReductions.h - Sums along other axes than the statistics' -----===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_PARAMREDUCTIONS_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_PARAMREDUCTIONS_H

#include "Conversion/NormToGPU/Evaluator.h"
#include "Conversion/NormToGPU/Mapping.h"

#include <deque>

namespace mlir::norm {

/// Emits the `ParamReduction` of an op. A thread sums its own columns in
/// registers, each block writes one row of a table, and a last kernel adds up
/// the rows. With `Segments`, each step writes to the table instead. All of
/// that has a fixed order.
class ParamReductionEmitter {
public:
  ParamReductionEmitter(Kernel &kernel, const BoundOp &op,
                        const Tiling &tiling);

  /// Sets the thread's sums to 0. With `compensate`, their error does not grow
  /// with the number of tiles.
  void start(bool compensate);

  /// Takes in the vectors of one tile.
  void add(ArrayRef<Evaluator *> vectors);

  /// Adds a row, if it `isActive`, to the parameter gradients that need no
  /// statistic. `add` then leaves those out, so their terms are not held across
  /// the reduction.
  void addEarly(ArrayRef<Evaluator *> vectors, Expr isActive);

  /// These carry the sums through a loop.
  Exprs getState() const;
  void setState(ArrayRef<Expr> state);

  /// Writes row `share` of `shares`, a value of the host. Every thread of the
  /// block must run it.
  void store(Mapping &mapping, Expr share, Expr shares);

  /// Emits and launches the kernels that finish the sums.
  LogicalResult emitMerges();

private:
  struct Sum {
    SumOp op;
    /// One for each vector of a row, or one for all those down the columns.
    SmallVector<CompensatedSum> vectors;
    /// By share, then by sample, then by column, then by segment.
    Operand table;
    /// If present, there are no `vectors` and no shares.
    std::optional<Segments> segments;
    bool isEarly = false;
  };

  void add(Sum &own, ArrayRef<Evaluator *> vectors);
  void addSegments(const Sum &own, ArrayRef<Evaluator *> vectors);
  void addRaggedSegment(const Sum &own, Evaluator &vector);
  void storeVector(const Operand &table, Coordinates coords, Expr value);
  LogicalResult emitMerge(const ParamReduction &set);

  Kernel &kernel;
  const BoundOp &op;
  Tiling tiling;
  /// The dimensions of the tables, after the share.
  Dims samples, columns;
  std::deque<Sum> sums;
  Expr numShares;
  /// For each type, the shared memory in which the block's rows meet.
  DenseMap<Type, Value> exchanges;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_PARAMREDUCTIONS_H
