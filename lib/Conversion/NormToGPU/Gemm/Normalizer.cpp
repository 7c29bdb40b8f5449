//===- Normalizer.cpp - The two passes over whole rows --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Gemm/Band.h"
#include "Conversion/NormToGPU/ReductionEmitter.h"

using namespace mlir;
using namespace mlir::norm;

static constexpr int64_t kQuad = GemmBlock::kQuad, kPair = GemmBlock::kPair;
static constexpr int64_t kThreadRows = GemmBlock::kThreadRows;
static constexpr int64_t kChunkPairs =
    GemmTiling::kChunkColumns / GemmBlock::kQuadColumns * kThreadRows;

/// With more registers of elements than this, a thread holds half-precision
/// data as it is, and widens it twice.
static constexpr int64_t kMaxWidenedRegisters = 144;

namespace {
class Normalizer {
public:
  Normalizer(Band &band, ColumnTables &tables);
  void emit();

private:
  using Pairs = Band::Pairs;

  bool holdsNarrow(int64_t chunk) const;
  void pinStatistics(Accumulators &row);
  void disguiseLive(Pairs own, int64_t chunk);
  Accumulators addAgain(int64_t row, const Exprs &factors);
  void emitEarlyPass(int64_t chunk);
  SmallVector<Partial> mergeBlocks(ArrayRef<Partial> own);
  void reduce();
  void emitLatePass(int64_t chunk);

  Band &band;
  ColumnTables &tables;
  GemmBlock &block;
  const GemmTiling &tiling;
  const FusedGemm &fused;
  const ReductionAnalysis &analysis;
  Kernel &kernel;
  Hopper &hopper;
  /// The thread's place in its quad, and the quad's in the warp.
  Expr member, quad;
  /// For each of the thread's rows.
  SmallVector<Accumulators, kThreadRows> accumulators;
};
} // namespace

Normalizer::Normalizer(Band &band, ColumnTables &tables)
    : band(band), tables(tables), block(band.block), tiling(block.tiling),
      fused(block.fused), analysis(fused.analysis), kernel(block.kernel),
      hopper(block.hopper), member(block.lane % kQuad),
      quad(block.lane / kQuad) {
  while (accumulators.size() < kThreadRows)
    accumulators.emplace_back(kernel, analysis.statistics, kPair,
                              /*fold=*/kPair, /*compensate=*/false);
}

/// The last pass may leave its values wide, in place of its accumulators.
bool Normalizer::holdsNarrow(int64_t chunk) const {
  int64_t earlier = tiling.getBlockColumns() - tiling.columns;
  int64_t bytes =
      earlier * fused.liveBytes +
      tiling.columns * static_cast<int64_t>(fused.live.size() * sizeof(float));
  return chunk * GemmTiling::kChunkColumns < earlier ||
         bytes * kThreadRows / kQuad / 4 > kMaxWidenedRegisters;
}

/// Keeps the sums so far from sinking to their uses, which would leave all
/// their terms in registers.
void Normalizer::pinStatistics(Accumulators &row) {
  Exprs state = row.getState();
  for (Expr &value : state)
    if (value)
      value = hopper.pin(value);
  row.setState(state);
}

void Normalizer::emitEarlyPass(int64_t chunk) {
  Pairs own = band.getChunk(chunk);
  band.readInputs(fused.early, chunk);
  band.readTables(fused.early, chunk, tables);
  for (Evaluator *at : own)
    for (Value root : fused.early.roots)
      at->evaluate(root);
  for (int64_t row : llvm::seq(kThreadRows)) {
    SmallVector<Evaluator *> inRow;
    for (int64_t at = row; at < kChunkPairs; at += kThreadRows)
      inRow.push_back(own[at]);
    accumulators[row].add(inRow, Expr::boolean(kernel.builder, chunk == 0));
  }
  band.writeResults(fused.early, chunk, tables);
  for (Accumulators &row : accumulators)
    pinStatistics(row);
  if (holdsNarrow(chunk))
    for (Evaluator *at : own)
      at->keepOnly(fused.live.getArrayRef());
}

/// Makes `own` widen their narrow values anew, rather than keep them wide.
void Normalizer::disguiseLive(Pairs own, int64_t chunk) {
  for (Value value : fused.live)
    if (holdsNarrow(chunk) && isHalf(value.getType()))
      for (Evaluator *at : own)
        at->bind(value, hopper.disguise(at->evaluate(value).broadcast(kPair)));
}

void Normalizer::emitLatePass(int64_t chunk) {
  disguiseLive(band.getChunk(chunk), chunk);
  band.readInputs(fused.late, chunk);
  band.writeResults(fused.late, chunk, tables);
}

/// Sends each row's partial results to the same warp of every block, and merges
/// those that come in. A warp can be only one tile ahead of the others.
SmallVector<Partial> Normalizer::mergeBlocks(ArrayRef<Partial> own) {
  constexpr int64_t kExchanges = GemmTiling::kExchangesPerWarp;
  constexpr int64_t kFloatBytes = sizeof(float);
  Expr exchange = (block.warp - tiling.getFirstConsumerWarp()) * kExchanges;
  exchange = exchange + band.tile.round % kExchanges;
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
        hopper.send(own[row].values[value],
                    locate(block.scheduler->rank, row, value), full, member);
  });
  hopper.waitForCluster(full, band.tile.round / kExchanges);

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
Accumulators Normalizer::addAgain(int64_t row, const Exprs &factors) {
  Accumulators again(kernel, analysis.statistics, kPair, /*fold=*/kPair,
                     /*compensate=*/false, factors);
  for (int64_t chunk : llvm::seq(tiling.getChunks())) {
    // What is computed here must not serve the code after the branch.
    std::deque<Evaluator> scratch;
    SmallVector<Evaluator *> inRow;
    for (int64_t index = row; index < kChunkPairs; index += kThreadRows) {
      Evaluator *at = band.getChunk(chunk)[index];
      inRow.push_back(
          &scratch.emplace_back(kernel, block.op, at->getCoordinates(), at));
    }
    disguiseLive(inRow, chunk);
    again.add(inRow, Expr::boolean(kernel.builder, chunk == 0));
    pinStatistics(again);
  }
  return again;
}

void Normalizer::reduce() {
  SmallVector<Partial> partials;
  for (int64_t row : llvm::seq(kThreadRows)) {
    SmallVector<Partial> own = accumulators[row].getPartials(
        [&](const Exprs &factors) { return addAgain(row, factors); });
    partials.push_back(merge(kernel, own, kQuad));
  }
  if (tiling.blocks > 1)
    partials = mergeBlocks(partials);
  for (auto [row, partial] : llvm::zip_equal(band.rows, partials)) {
    Exprs statistics = finish(partial);
    bindStatistics(row, analysis.statistics, statistics);
    row.hoist(fused.late.roots, analysis.reduced);
    Coordinates group = row.getCoordinates();
    group.active = group.active & eq(member + band.tile.column, 0);
    writeGroupResults(kernel, block.op, group, statistics);
  }
}

void Normalizer::emit() {
  for (Evaluator &row : band.rows)
    row.hoist(fused.early.roots, analysis.reduced);
  int64_t perPass = tiling.getChunks() / tiling.passes;
  for (int64_t pass : llvm::seq(tiling.passes)) {
    band.takeSums(pass,
                  emitMainLoop(block, band.consumer, band.tile, pass).front());
    for (int64_t chunk : llvm::seq(pass * perPass, (pass + 1) * perPass))
      emitEarlyPass(chunk);
  }
  reduce();
  for (int64_t chunk : llvm::seq(tiling.getChunks()))
    emitLatePass(chunk);
}

void norm::emitNormalizedTile(Band &band, ColumnTables &tables) {
  Normalizer(band, tables).emit();
}
