//===- ColumnTables.h - Values that are the same in every row -------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_GEMM_COLUMNTABLES_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_GEMM_COLUMNTABLES_H

#include "Conversion/NormToGPU/Evaluator.h"
#include "Conversion/NormToGPU/Gemm/GemmBlock.h"
#include <deque>

namespace mlir::norm {

/// The column values of one tile, in shared memory. A team of consumers
/// computes them together, and each thread then reads those of its columns.
class ColumnTables {
public:
  /// Starts the loads. If the tables serve all of the block's tiles, both
  /// consumers are one team.
  ColumnTables(GemmBlock &block, Expr consumer, const TilePosition &tile);

  /// Computes the values, and waits for the team.
  void fill();

  /// Returns `value` at the thread's two pairs of columns in `strip`.
  Expr read(Value value, int64_t strip);

private:
  Expr locate(Value value, Expr strip, Expr member);

  GemmBlock &block;
  SetVector<Value> values;
  int64_t teamThreads;
  /// The team's number, where its copy lies, and which entry this thread fills.
  Expr team, copy, entry;
  std::deque<Evaluator> pairs;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_GEMM_COLUMNTABLES_H
