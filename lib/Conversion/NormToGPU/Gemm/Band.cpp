//===- Band.cpp - A thread's elements in 64 rows of a tile ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Gemm/Band.h"

using namespace mlir;
using namespace mlir::norm;

static constexpr int64_t kPair = GemmBlock::kPair;
static constexpr int64_t kThreadRows = GemmBlock::kThreadRows;
static constexpr int64_t kStripColumns = GemmBlock::kStripColumns;
static constexpr int64_t kStripPairs = GemmBlock::kStripPairs;

static int64_t countPairs(int64_t columns) {
  return columns / GemmBlock::kQuadColumns * kThreadRows;
}

Band::Band(GemmBlock &block, Expr consumer, const TilePosition &tile,
           int64_t number)
    : block(block), consumer(consumer), tile(tile),
      nextMove(number * static_cast<int64_t>(block.moves.size()) /
               block.tiling.getBands()) {
  Expr first = tile.row + block.getBandRow(consumer, number);
  for (int64_t row : llvm::seq(kThreadRows))
    rows.emplace_back(block.kernel, block.op, block.locateRow(first, row));
  for (int64_t index : llvm::seq(countPairs(block.tiling.getBlockColumns()))) {
    Evaluator &row = rows[index % kThreadRows];
    int64_t offset = index / kThreadRows * GemmBlock::kQuadColumns;
    pairs.push_back(&storage.emplace_back(
        block.kernel, block.op,
        block.locatePair(tile, row.getCoordinates(), offset), &row));
  }
}

Band::Pairs Band::getChunk(int64_t chunk) const {
  return Pairs(pairs).slice(chunk * countPairs(GemmTiling::kChunkColumns),
                            countPairs(block.tiling.getChunkColumns(chunk)));
}

void Band::takeSums(int64_t pass, Expr sums) {
  lane = block.hopper.pin(block.lane);
  int64_t count = countPairs(block.tiling.columns), next = 0;
  for (Value element : block.fused.getElements())
    for (Evaluator *at : Pairs(pairs).slice(pass * count, count))
      at->bind(element,
               block.hopper.pin(
                   block.hopper.getPair(sums, next++).to(element.getType())));
}

void Band::useSlot(int64_t chunk, function_ref<void(int64_t, Expr)> body) {
  Hopper &hopper = block.hopper;
  GemmBlock::Slot slot = block.getSlot(consumer, nextMove++, tile.round);
  hopper.wait(slot.ready, slot.phase);

  // The swizzle flips a unit's place in its row by the number of the 128 bytes
  // that it lies in.
  int64_t columns = block.tiling.getChunkColumns(chunk);
  int64_t rowUnits = columns / GemmBlock::kQuadColumns;
  Expr row = block.warp % GemmTiling::kGroupWarps * GemmBlock::kWarpRows;
  row = row + lane % GemmBlock::kWarpRows;
  Expr unit = lane / GemmBlock::kWarpRows;
  unit =
      flipBits(unit, lane / (GemmTiling::kChunkColumns / columns) % rowUnits);
  Expr first = (row * rowUnits + unit) * kVectorBytes;
  for (int64_t strip : llvm::seq(columns / kStripColumns)) {
    Expr bytes = block.i32(strip * kStripColumns * GemmTiling::kElementBytes);
    body(strip, slot.buffer + flipBits(first, bytes));
  }

  hopper.fenceAsyncProxy();
  hopper.syncWarp();
  hopper.arrive(slot.done, eq(block.lane, 0));
}

void Band::readInputs(const FusedGemm::EpiloguePass &epilogue, int64_t chunk) {
  Pairs own = getChunk(chunk);
  stripsRead = 0;
  for (unsigned input : epilogue.stagedInputs) {
    Value argument = block.op.analysis.op->getRegion(0).getArgument(input);
    useSlot(chunk, [&](int64_t strip, Expr offset) {
      for (auto [at, pair] : llvm::zip_equal(
               own.slice(strip * kStripPairs, kStripPairs),
               block.hopper.readMatrices(argument.getType(), offset)))
        at->bind(argument, pair);
    });
  }
}

void Band::readTables(const FusedGemm::EpiloguePass &epilogue, int64_t chunk,
                      ColumnTables &tables, int64_t strips) {
  int64_t first = chunk * GemmTiling::kChunkColumns / kStripColumns;
  strips =
      std::min(strips, block.tiling.getChunkColumns(chunk) / kStripColumns);
  for (; stripsRead < strips; ++stripsRead) {
    Pairs own = getChunk(chunk).slice(stripsRead * kStripPairs, kStripPairs);
    for (Value value : epilogue.columnValues) {
      Expr both = tables.read(value, first + stripsRead);
      for (int64_t at : llvm::seq(kStripPairs))
        own[at]->bind(value, both.slice(at / kThreadRows * kPair, kPair));
    }
  }
}

void Band::writeResults(const FusedGemm::EpiloguePass &epilogue, int64_t chunk,
                        ColumnTables &tables) {
  Pairs own = getChunk(chunk);
  for (unsigned result : epilogue.stagedResults) {
    useSlot(chunk, [&](int64_t strip, Expr offset) {
      // One strip ahead hides the latency, and more would cost registers.
      readTables(epilogue, chunk, tables, strip + 2);
      auto elements = llvm::map_to_vector(
          own.slice(strip * kStripPairs, kStripPairs), [&](Evaluator *at) {
            return at->evaluate(block.fused.getYielded(result))
                .broadcast(kPair);
          });
      block.hopper.writeMatrices(offset, elements);
    });
  }
  readTables(epilogue, chunk, tables);
  for (Evaluator *at : own)
    at->storeResults(epilogue.directResults);
}
