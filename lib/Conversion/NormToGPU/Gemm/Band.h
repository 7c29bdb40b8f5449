//===- Band.h - A thread's elements in 64 rows of a tile ------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_GEMM_BAND_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_GEMM_BAND_H

#include "Conversion/NormToGPU/Gemm/ColumnTables.h"

namespace mlir::norm {

/// Evaluates the op's body on a thread's sums, chunk by chunk, and moves the
/// staged operands through the slots. Each pair has its own evaluator.
class Band {
public:
  using Pairs = ArrayRef<Evaluator *>;

  Band(GemmBlock &block, Expr consumer, const TilePosition &tile,
       int64_t number);

  /// Returns the pairs of a chunk, in the order of the accumulators.
  Pairs getChunk(int64_t chunk) const;

  /// Gives the products the `sums` of `pass`.
  void takeSums(int64_t pass, Expr sums);

  /// Each chunk of a pass starts with the first of these and ends with the
  /// second.
  void readInputs(const FusedGemm::EpiloguePass &epilogue, int64_t chunk);
  void writeResults(const FusedGemm::EpiloguePass &epilogue, int64_t chunk,
                    ColumnTables &tables);
  /// Binds the column values in the first `strips` strips of the chunk.
  void readTables(const FusedGemm::EpiloguePass &epilogue, int64_t chunk,
                  ColumnTables &tables, int64_t strips = INT32_MAX);

  GemmBlock &block;
  Expr consumer;
  TilePosition tile;
  /// For each of the thread's rows.
  std::deque<Evaluator> rows;

private:
  /// Runs `body` on each strip of `chunk`, and on its place in the next slot.
  void useSlot(int64_t chunk, function_ref<void(int64_t, Expr)> body);

  /// A copy from behind the main loop, so that no address lives across that.
  Expr lane;
  std::deque<Evaluator> storage;
  SmallVector<Evaluator *> pairs;
  /// How far the tile has come in its moves, and the chunk in its tables.
  int64_t nextMove, stripsRead = 0;
};

/// Multiplies a tile whose rows have statistics, and makes both passes over it.
void emitNormalizedTile(Band &band, ColumnTables &tables);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_GEMM_BAND_H
