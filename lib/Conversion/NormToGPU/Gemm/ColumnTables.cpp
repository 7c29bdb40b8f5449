//===- ColumnTables.cpp - Values that are the same in every row -----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Gemm/ColumnTables.h"

using namespace mlir;
using namespace mlir::norm;

/// An *entry* is the two pairs that a thread has in a strip. They are adjacent,
/// so that one load gets both.
static constexpr int64_t kEntryColumns =
    GemmBlock::kStripColumns / GemmBlock::kQuad;

ColumnTables::ColumnTables(GemmBlock &block, Expr consumer,
                           const TilePosition &tile)
    : block(block), values(block.fused.getColumnValues()) {
  const GemmTiling &tiling = block.tiling;
  Kernel &kernel = block.kernel;
  bool isFixed = tiling.getTilesAcross() == 1;
  int64_t teamSize = isFixed ? tiling.getConsumers() : tiling.getTeamSize();
  teamThreads = teamSize * GemmTiling::kGroupThreads;
  team = teamSize == 1 ? consumer : block.i32(0);
  // The team's barrier keeps any warp from getting two tiles ahead of another.
  Expr parity = tile.round & 1;
  copy = isFixed ? block.i32(0) : team * 2 + parity;
  entry =
      (block.thread - tiling.getFirstConsumerWarp() * kWarpSize) % teamThreads;

  Expr first = entry / GemmBlock::kQuad * GemmBlock::kStripColumns;
  first = first + entry % GemmBlock::kQuad * GemmBlock::kPair;
  for (int64_t offset : {int64_t{0}, GemmBlock::kQuadColumns}) {
    Coordinate along =
        block.locateColumn(tile, first + offset, teamThreads * kEntryColumns);
    pairs
        .emplace_back(
            kernel, block.op,
            Coordinates{
                {along}, GemmBlock::kPair, kernel.truth(), kernel.truth()})
        .loadInputs(values.getArrayRef(), DimSet());
  }
}

Expr ColumnTables::locate(Value value, Expr strip, Expr member) {
  int64_t bytes = kEntryColumns * value.getType().getIntOrFloatBitWidth() / 8;
  Expr start = copy * block.tiling.shared.tableBytes;
  start = start + member * bytes;
  return start + (strip * (GemmBlock::kQuad * bytes) +
                  block.tiling.shared.tables.at(value));
}

void ColumnTables::fill() {
  if (values.empty())
    return;
  when(entry < block.tiling.getBlockColumns() / kEntryColumns, [&] {
    Expr strip = entry / GemmBlock::kQuad, member = entry % GemmBlock::kQuad;
    for (Value value : values) {
      Expr both =
          concat({pairs[0].evaluate(value).broadcast(GemmBlock::kPair),
                  pairs[1].evaluate(value).broadcast(GemmBlock::kPair)});
      block.hopper.write(locate(value, strip, member), both);
    }
  });
  block.hopper.syncTeam(team, teamThreads);
}

Expr ColumnTables::read(Value value, int64_t strip) {
  Expr member = block.lane % GemmBlock::kQuad;
  return block.hopper.read(VectorType::get(kEntryColumns, value.getType()),
                           locate(value, block.i32(strip), member));
}
