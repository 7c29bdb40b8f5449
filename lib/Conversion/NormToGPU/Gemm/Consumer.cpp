//===- Consumer.cpp - The op's body, on the accumulators ------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A warp holds 16 rows. Each thread has two of them, 8 apart, and in each a
// pair of every 8 columns; so a *quad* of four adjacent threads holds whole
// rows. Each pair has its own coordinates and evaluator. A *strip*
// is the four pairs that a thread has in 16 columns, which one instruction
// moves.
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Gemm/GemmBlock.h"
#include "Conversion/NormToGPU/ReductionEmitter.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::norm;

static constexpr int64_t kQuad = 4;
static constexpr int64_t kPair = 2;
static constexpr int64_t kThreadRows = 2;
static constexpr int64_t kWarpRows = 16;
static constexpr int64_t kQuadColumns = kQuad * kPair;
static constexpr int64_t kStripColumns = 16;
static constexpr int64_t kStripPairs = 4;
static constexpr int64_t kChunkStrips =
    GemmTiling::kChunkColumns / kStripColumns;
static constexpr int64_t kChunkPairs = kChunkStrips * kStripPairs;
static constexpr int64_t kConsumerThreads =
    GemmTiling::kConsumers * GemmTiling::kGroupThreads;

/// With more registers of elements than this, a thread holds half-precision
/// data as it is, and widens it twice.
static constexpr int64_t kMaxWidenedRegisters = 144;

/// Returns the coordinate of a pair at `position`, which is at most `bound`.
static Coordinate locateColumn(GemmBlock &block, Expr position, int64_t bound) {
  const FusedGemm &fused = block.fused;
  Type index = block.kernel.builder.getIndexType();
  Expr nearest = bound < fused.n ? position : min(position, fused.n - kPair);
  return {fused.columnDims, position.to(index), nearest.to(index)};
}

//===----------------------------------------------------------------------===//
// Tables of column values
//===----------------------------------------------------------------------===//

/// Returns where a table has the pairs that thread `member` of a quad needs in
/// `strip`. They are adjacent, so that one load gets both.
static Expr getEntry(GemmBlock &block, Value value, Expr strip, Expr member) {
  int64_t bytes =
      kStripColumns / kQuad * value.getType().getIntOrFloatBitWidth() / 8;
  Expr start = strip * (kQuad * bytes) + block.tiling.shared.tables.at(value);
  return start + member * bytes;
}

/// Computes each column value once, for all tiles.
static void fillTables(GemmBlock &block) {
  const GemmTiling &tiling = block.tiling;
  Kernel &kernel = block.kernel;
  SetVector<Value> values = block.fused.getColumnValues();
  if (values.empty())
    return;
  Expr thread = block.thread - GemmTiling::kGroupThreads;
  auto fillEntry = [&](Expr entry, const Exprs &) {
    Expr strip = entry / kQuad, member = entry % kQuad;
    Expr column = block.firstColumn + strip * kStripColumns;
    column = column + member * kPair;
    std::deque<Evaluator> pairs;
    for (int64_t offset : {int64_t{0}, kQuadColumns}) {
      Coordinate along = locateColumn(
          block, column + offset, tiling.blocks * tiling.getBlockColumns() - 1);
      pairs.emplace_back(
          kernel, block.op,
          Coordinates{{along}, kPair, kernel.truth(), kernel.truth()});
    }
    for (Value value : values) {
      Expr both = concat({pairs[0].evaluate(value).broadcast(kPair),
                          pairs[1].evaluate(value).broadcast(kPair)});
      block.hopper.write(getEntry(block, value, strip, member), both);
    }
    return Exprs();
  };
  Expr entries = block.i32(tiling.getBlockColumns() / kStripColumns * kQuad);
  forEach(thread, entries, block.i32(kConsumerThreads), {}, fillEntry);
  block.hopper.syncSome(kConsumerThreads);
}

//===----------------------------------------------------------------------===//
// One tile
//===----------------------------------------------------------------------===//

namespace {
/// A thread's work on one tile.
class TileEmitter {
public:
  TileEmitter(GemmBlock &block, Expr consumer, const TilePosition &tile);
  void emit();

private:
  using Pairs = ArrayRef<Evaluator *>;

  /// Returns the coordinates of a chunk, in the order of the accumulators.
  Pairs getChunk(int64_t chunk) const {
    return Pairs(allPairs).slice(chunk * kChunkPairs, kChunkPairs);
  }
  Coordinates getCoordinates(int64_t index);
  bool holdsNarrow(int64_t chunk) const;

  /// Runs `body` on each strip's place in the next slot.
  void useSlot(function_ref<void(int64_t, Expr)> body);
  void readInputs(const FusedGemm::EpiloguePass &epilogue, int64_t chunk);
  /// Binds the column values in the first `strips` strips of the chunk.
  void readTables(const FusedGemm::EpiloguePass &epilogue, int64_t chunk,
                  int64_t strips);
  void writeResults(const FusedGemm::EpiloguePass &epilogue, int64_t chunk);

  void takeSums(int64_t pass, Expr sums);
  void pinStatistics(Accumulators &row);
  void disguiseLive(Pairs own, int64_t chunk);
  Accumulators addAgain(int64_t row, const Exprs &factors);
  void emitEarlyPass(int64_t chunk);
  SmallVector<Partial> mergeBlocks(ArrayRef<Partial> own);
  void reduce();
  void emitLatePass(int64_t chunk);

  GemmBlock &block;
  const GemmTiling &tiling;
  const FusedGemm &fused;
  const ReductionAnalysis &analysis;
  Kernel &kernel;
  Hopper &hopper;
  Expr consumer;
  TilePosition tile;
  /// The thread's place in its quad, and the quad's in the warp.
  Expr member, quad;

  /// For each of the thread's rows.
  std::deque<Evaluator> rows;
  SmallVector<Accumulators, kThreadRows> accumulators;
  std::deque<Evaluator> storage;
  SmallVector<Evaluator *> allPairs;
  /// How far the tile has come in its moves, and the chunk in its tables.
  int64_t nextMove = 0, stripsRead = 0;
};
} // namespace

TileEmitter::TileEmitter(GemmBlock &block, Expr consumer,
                         const TilePosition &tile)
    : block(block), tiling(block.tiling), fused(block.fused),
      analysis(fused.analysis), kernel(block.kernel), hopper(block.hopper),
      consumer(consumer), tile(tile), member(block.lane % kQuad),
      quad(block.lane / kQuad) {
  Expr first = block.getFirstRow(consumer, tile.index);
  first = first + block.warp % GemmTiling::kGroupWarps * kWarpRows + quad;
  Expr last = kernel.evaluate(fused.m) - 1;
  for (int64_t row : llvm::seq(kThreadRows)) {
    Expr position =
        (first + row * (kWarpRows / kThreadRows)).to(last.getType());
    Coordinate down = {fused.rowDims, position, min(position, last)};
    rows.emplace_back(
        kernel, block.op,
        Coordinates{
            {down}, /*vectorWidth=*/1, kernel.truth(), down.isInside()});
    accumulators.emplace_back(kernel, analysis.statistics, kPair,
                              /*fold=*/kPair,
                              /*compensate=*/false);
  }
  for (int64_t index : llvm::seq(tiling.getChunks() * kChunkPairs))
    allPairs.push_back(&storage.emplace_back(
        kernel, block.op, getCoordinates(index), &rows[index % kThreadRows]));
}

Coordinates TileEmitter::getCoordinates(int64_t index) {
  // N is a multiple of 8, so a quad is inside or outside as a whole.
  int64_t offset = index / kThreadRows * kQuadColumns;
  int64_t bound = (tiling.blocks - 1) * tiling.getBlockColumns() + offset;
  Expr inside =
      bound < fused.n ? kernel.truth() : block.firstColumn < fused.n - offset;
  Expr position = block.firstColumn + member * kPair + offset;
  const Coordinates &row = rows[index % kThreadRows].getCoordinates();
  return {{row.axes.front(), locateColumn(block, position, bound)},
          kPair,
          inside,
          row.active & inside};
}

static Expr flip(Expr value, Expr bits) {
  return value.wrap(arith::XOrIOp::create(value.getBuilder(), value, bits));
}

void TileEmitter::useSlot(function_ref<void(int64_t, Expr)> body) {
  GemmBlock::Slot slot = block.getSlot(consumer, nextMove++, tile.round);
  hopper.wait(slot.ready, slot.phase);

  // The swizzle has unit u of row r, 16 bytes, at unit u ^ (r % 8).
  constexpr int64_t kRowUnits = GemmTiling::kChunkColumns / kQuadColumns;
  Expr row = block.warp % GemmTiling::kGroupWarps * kWarpRows;
  row = row + block.lane % kWarpRows;
  Expr unit = block.lane / kWarpRows;
  unit = flip(unit, block.lane % kRowUnits);
  Expr first = (row * kRowUnits + unit) * kVectorBytes;
  for (int64_t strip : llvm::seq(kChunkStrips)) {
    Expr bytes = block.i32(strip * kStripColumns * GemmTiling::kElementBytes);
    body(strip, slot.buffer + flip(first, bytes));
  }

  hopper.fenceAsyncProxy();
  hopper.syncWarp();
  hopper.arrive(slot.done, eq(block.lane, 0));
}

void TileEmitter::readInputs(const FusedGemm::EpiloguePass &epilogue,
                             int64_t chunk) {
  Pairs own = getChunk(chunk);
  for (unsigned input : epilogue.stagedInputs) {
    Value argument = analysis.op->getRegion(0).getArgument(input);
    useSlot([&](int64_t strip, Expr offset) {
      for (auto [at, pair] :
           llvm::zip_equal(own.slice(strip * kStripPairs, kStripPairs),
                           hopper.readMatrices(argument.getType(), offset)))
        at->bind(argument, pair);
    });
  }
}

void TileEmitter::readTables(const FusedGemm::EpiloguePass &epilogue,
                             int64_t chunk, int64_t strips) {
  for (; stripsRead < std::min(strips, kChunkStrips); ++stripsRead) {
    Pairs own = getChunk(chunk).slice(stripsRead * kStripPairs, kStripPairs);
    Expr strip = block.i32(chunk * kChunkStrips + stripsRead);
    for (Value value : epilogue.columnValues) {
      Expr both =
          hopper.read(VectorType::get(kStripColumns / kQuad, value.getType()),
                      getEntry(block, value, strip, member));
      for (int64_t at : llvm::seq(kStripPairs))
        own[at]->bind(value, both.slice(at / kThreadRows * kPair, kPair));
    }
  }
}

void TileEmitter::writeResults(const FusedGemm::EpiloguePass &epilogue,
                               int64_t chunk) {
  Pairs own = getChunk(chunk);
  for (unsigned result : epilogue.stagedResults) {
    useSlot([&](int64_t strip, Expr offset) {
      // One strip ahead hides the latency, and more would cost registers.
      readTables(epilogue, chunk, strip + 2);
      auto pairs = llvm::map_to_vector(
          own.slice(strip * kStripPairs, kStripPairs), [&](Evaluator *at) {
            return at->evaluate(fused.getYielded(result)).broadcast(kPair);
          });
      hopper.writeMatrices(offset, pairs);
    });
  }
  readTables(epilogue, chunk, kChunkStrips);
  for (Evaluator *at : own)
    at->storeResults(epilogue.directResults);
}

/// The last pass may leave its values wide, in place of its accumulators.
bool TileEmitter::holdsNarrow(int64_t chunk) const {
  int64_t earlier = tiling.getBlockColumns() - tiling.columns;
  int64_t bytes =
      earlier * fused.liveBytes +
      tiling.columns * static_cast<int64_t>(fused.live.size() * sizeof(float));
  return chunk * GemmTiling::kChunkColumns < earlier ||
         bytes * kThreadRows / kQuad / 4 > kMaxWidenedRegisters;
}

void TileEmitter::takeSums(int64_t pass, Expr sums) {
  Value element = fused.getElement();
  int64_t count = tiling.getChunks() / tiling.passes * kChunkPairs;
  for (int64_t at : llvm::seq(count))
    allPairs[pass * count + at]->bind(
        element, hopper.pin(hopper.getPair(sums, at).to(element.getType())));
}

/// Keeps the sums so far from sinking to their uses, which would leave all
/// their terms in registers.
void TileEmitter::pinStatistics(Accumulators &row) {
  Exprs state = row.getState();
  for (Expr &value : state)
    if (value)
      value = hopper.pin(value);
  row.setState(state);
}

void TileEmitter::emitEarlyPass(int64_t chunk) {
  Pairs own = getChunk(chunk);
  stripsRead = 0;
  readTables(fused.early, chunk, kChunkStrips);
  readInputs(fused.early, chunk);
  for (Evaluator *at : own)
    for (Value root : fused.early.roots)
      at->evaluate(root);
  for (int64_t row : llvm::seq(kThreadRows)) {
    SmallVector<Evaluator *> inRow;
    for (int64_t at = row; at < kChunkPairs; at += kThreadRows)
      inRow.push_back(own[at]);
    accumulators[row].add(inRow, Expr::boolean(kernel.builder, chunk == 0));
  }
  writeResults(fused.early, chunk);
  for (Accumulators &row : accumulators)
    pinStatistics(row);
  if (holdsNarrow(chunk))
    for (Evaluator *at : own)
      at->keepOnly(fused.live.getArrayRef());
}

/// Makes `own` widen their narrow values anew, rather than keep them wide.
void TileEmitter::disguiseLive(Pairs own, int64_t chunk) {
  for (Value value : fused.live)
    if (holdsNarrow(chunk) && isHalf(value.getType()))
      for (Evaluator *at : own)
        at->bind(value, hopper.disguise(at->evaluate(value).broadcast(kPair)));
}

void TileEmitter::emitLatePass(int64_t chunk) {
  disguiseLive(getChunk(chunk), chunk);
  stripsRead = 0;
  readInputs(fused.late, chunk);
  writeResults(fused.late, chunk);
}

/// Sends each row's partial results to the same warp of every block, and merges
/// those that come in. A warp can be only one tile ahead of the others.
SmallVector<Partial> TileEmitter::mergeBlocks(ArrayRef<Partial> own) {
  constexpr int64_t kExchanges = GemmTiling::kExchangesPerWarp;
  constexpr int64_t kFloatBytes = sizeof(float);
  Expr exchange = (block.warp - GemmTiling::kGroupWarps) * kExchanges;
  exchange = exchange + tile.round % kExchanges;
  Expr full = block.getBarrier(tiling.shared.exchangeFull, exchange);
  Expr start = exchange * tiling.exchangeBytes + tiling.shared.exchanges;
  start = start + quad * kFloatBytes;
  int64_t numValues = analysis.getNumPartialValues();
  auto locate = [&](Expr sender, int64_t row, int64_t value) {
    Expr line = (sender * kThreadRows + row) * numValues + value;
    return start + line * (kWarpSize / kQuad * kFloatBytes);
  };

  when(eq(block.lane, 0),
       [&] { hopper.arriveAndExpect(full, block.i32(tiling.exchangeBytes)); });
  when(member < tiling.blocks, [&] {
    for (int64_t row : llvm::seq(kThreadRows))
      for (int64_t value : llvm::seq(numValues))
        hopper.send(own[row].values[value], locate(block.rank, row, value),
                    full, member);
  });
  hopper.waitForCluster(full, tile.round / kExchanges);

  SmallVector<Partial> merged;
  for (int64_t row : llvm::seq(kThreadRows)) {
    SmallVector<Partial> received(tiling.blocks, {analysis.statistics, {}, {}});
    for (int64_t sender : llvm::seq(tiling.blocks)) {
      int64_t width = tiling.getBlockColumns();
      if (own[row].count)
        received[sender].count = own[row].count.like(
            std::clamp<int64_t>(fused.n - sender * width, 0, width));
      for (int64_t value : llvm::seq(numValues))
        received[sender].values.push_back(
            hopper.read(analysis.getStatisticType(),
                        locate(block.i32(sender), row, value)));
    }
    merged.push_back(merge(kernel, received, /*numLanes=*/1));
  }
  return merged;
}

/// Takes in the thread's elements of `row` once more, from what it holds.
Accumulators TileEmitter::addAgain(int64_t row, const Exprs &factors) {
  Accumulators again(kernel, analysis.statistics, kPair, /*fold=*/kPair,
                     /*compensate=*/false, factors);
  for (int64_t chunk : llvm::seq(tiling.getChunks())) {
    // What is computed here must not serve the code after the branch.
    std::deque<Evaluator> scratch;
    SmallVector<Evaluator *> inRow;
    for (int64_t index = row; index < kChunkPairs; index += kThreadRows) {
      Evaluator *at = getChunk(chunk)[index];
      inRow.push_back(
          &scratch.emplace_back(kernel, block.op, at->getCoordinates(), at));
    }
    disguiseLive(inRow, chunk);
    again.add(inRow, Expr::boolean(kernel.builder, chunk == 0));
    pinStatistics(again);
  }
  return again;
}

void TileEmitter::reduce() {
  SmallVector<Partial> partials;
  for (int64_t row : llvm::seq(kThreadRows)) {
    SmallVector<Partial> own = accumulators[row].getPartials(
        [&](const Exprs &factors) { return addAgain(row, factors); });
    partials.push_back(merge(kernel, own, kQuad));
  }
  if (tiling.blocks > 1)
    partials = mergeBlocks(partials);
  for (auto [row, partial] : llvm::zip_equal(rows, partials)) {
    Exprs statistics = finish(partial);
    bindStatistics(row, analysis.statistics, statistics);
    row.hoist(fused.late.roots, analysis.reduced);
    Coordinates group = row.getCoordinates();
    group.active = group.active & eq(member + block.rank, 0);
    writeGroupResults(kernel, block.op, group, statistics);
  }
}

void TileEmitter::emit() {
  for (Evaluator &row : rows)
    row.hoist(fused.early.roots, analysis.reduced);
  int64_t perPass = tiling.getChunks() / tiling.passes;
  for (int64_t pass : llvm::seq(tiling.passes)) {
    takeSums(pass, emitMainLoop(block, consumer, tile.round, pass));
    for (int64_t chunk : llvm::seq(pass * perPass, (pass + 1) * perPass))
      emitEarlyPass(chunk);
  }
  reduce();
  for (int64_t chunk : llvm::seq(tiling.getChunks()))
    emitLatePass(chunk);
}

void norm::emitConsumer(GemmBlock &block, Expr consumer) {
  fillTables(block);
  Expr first = block.getFirstTile(consumer), step = block.getTileStep();
  forEachTile(first, block.tiles, step, [&](const TilePosition &tile) {
    TileEmitter(block, consumer, tile).emit();
  });
}
