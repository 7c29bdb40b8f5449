//===- GemmTiling.h - The sizes of a #norm.product ------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SCHEDULING_GEMM_GEMMTILING_H
#define NORMDIALECT_LIB_SCHEDULING_GEMM_GEMMTILING_H

#include "NormDialect/Dialect/NormSchedules.h"
#include "Scheduling/Gemm/Prologue.h"
#include "Target/Chip.h"

namespace mlir::norm {

/// A `#norm.product` on one op: its sizes, and the layout of shared memory.
struct GemmTiling {
  static constexpr int64_t kGroupWarps = 4;
  static constexpr int64_t kGroupThreads = kGroupWarps * kWarpSize;
  /// A *band* is the rows of one wgmma.
  static constexpr int64_t kBandRows = 64;
  /// A *chunk* is a band's rows by up to these columns, and fills a slot.
  static constexpr int64_t kChunkColumns = 64;
  /// A *slab* is the part of a stage whose lines have this much of K.
  static constexpr int64_t kSlabDepth = 64;
  static constexpr int64_t kElementBytes = 2;
  static constexpr int64_t kLineBytes = kSlabDepth * kElementBytes;
  static constexpr int64_t kSlotBytes =
      kBandRows * kChunkColumns * kElementBytes;
  static constexpr int64_t kBarrierBytes = 8;
  /// Successive tiles exchange their statistics through different exchange
  /// buffers.
  static constexpr int64_t kExchangesPerWarp = 2;
  static constexpr int64_t kMaxSharedBytes = int64_t{227} << 10;

  GemmTiling(const FusedGemm &fused, ProductScheduleAttr schedule);

  /// Returns why the schedule cannot work, or nothing.
  std::optional<std::string> findObstacle() const;

  /// Whether the tile has few rows. One warpgroup then computes, and accesses
  /// the op's operands itself.
  bool isDirect() const { return schedule.getSlots() == 0; }
  bool takesTurns() const {
    return !isDirect() && (schedule.getTurns() || rows == kBandRows);
  }
  /// The warpgroups that compute. One more only moves data.
  int64_t getConsumers() const { return isDirect() ? 1 : 2; }
  /// Those of them that share a tile.
  int64_t getTeamSize() const { return takesTurns() ? 1 : getConsumers(); }
  /// The bands of a tile that one consumer takes.
  int64_t getBands() const {
    return llvm::divideCeilSigned(rows, getTeamSize() * kBandRows);
  }
  /// The warps of the prologue come first, then the consumers', then those that
  /// drive TMA.
  int64_t getFirstConsumerWarp() const { return panels > 0 ? kGroupWarps : 0; }
  int64_t getFirstProducerWarp() const {
    return getFirstConsumerWarp() + getConsumers() * kGroupWarps;
  }
  int64_t getBlockThreads() const {
    return (getFirstProducerWarp() + (isDirect() ? 1 : kGroupWarps)) *
           kWarpSize;
  }
  /// The adjacent tiles that a block takes in a row, since they share a panel.
  int64_t getRunTiles() const {
    return panels > 0 && !isDirect() ? getTilesAcross() : 1;
  }
  Tiling getPrologueTiling() const;
  /// The blocks that share the loads of the weight.
  int64_t getSharers() const { return schedule.getMulticast() ? 2 : 1; }
  int64_t getClusterBlocks() const { return blocks * getSharers(); }
  /// The tiles that lie side by side in a row.
  int64_t getTilesAcross() const {
    return llvm::divideCeilSigned(fused.n, blocks * getBlockColumns());
  }
  /// The columns of all products, which one wgmma takes.
  int64_t getWgmmaColumns() const { return columns * fused.getNumProducts(); }
  /// Whether a tile asks for its staged inputs only behind the loads of its
  /// first pass. That pass reads the left factor from memory, and would have to
  /// share the bandwidth; the later ones leave the memory idle.
  bool defersInputs() const {
    return !takesTurns() && passes > 1 && steps > stages &&
           !fused.early.stagedInputs.empty();
  }
  int64_t getBlockColumns() const { return passes * columns; }
  int64_t getChunks() const {
    return llvm::divideCeilSigned(getBlockColumns(), kChunkColumns);
  }
  int64_t getChunkColumns(int64_t chunk) const {
    return std::min(kChunkColumns, getBlockColumns() - chunk * kChunkColumns);
  }
  /// Returns the registers of a thread that hold elements, at their peak.
  int64_t getElementRegisters() const;

  const FusedGemm &fused;
  ProductScheduleAttr schedule;
  int64_t rows, columns, passes, blocks, stages, depth, panels;
  /// Along K, in one pass.
  int64_t steps;
  /// Of each warpgroup; no more than a tile has chunks to move.
  int64_t slots;
  /// The two factors of one step, and what a warp receives for one tile.
  int64_t lhsBytes, rhsBytes, exchangeBytes;
  /// A *panel* is the left factor of all steps.
  int64_t panelBytes;

  /// Offsets in shared memory.
  struct {
    int64_t lhs, rhs, slots, exchanges;
    /// One entry per column of the block, for each column value. Where a
    /// block's columns change, each team has two copies of them, `tableBytes`
    /// apart.
    DenseMap<Value, int64_t> tables{};
    int64_t tableBytes;
    /// Arrays of barriers: per stage, per slot, per consumer and per exchange
    /// buffer.
    int64_t stageFull, stageFree, slotReady, slotDone, turn, exchangeFull;
    int64_t panelFull, panelFree;
    /// One barrier, at which the loader lets the epilogue warps start: once, or
    /// for each tile if `defersInputs`.
    int64_t started;
    int64_t end;
  } shared = {};
};

/// Returns true if `chip` has the instructions of a `#norm.product`.
inline bool hasFusedGemm(const Chip &chip) {
  return chip.version == 90 && chip.suffix == "a";
}

/// Returns the op and its matmul, or reports why `schedule` does not fit them.
std::optional<FusedGemm> matchSchedule(const ReductionAnalysis &analysis,
                                       ProductScheduleAttr schedule,
                                       const Chip &chip);

/// Returns true if `op` is a plain matmul or a prologue that the kernel of a
/// later op computes.
bool isFusedIntoUser(GenericOp op);

struct GemmChoice {
  /// Null if the matmul is left to cuBLASLt.
  ProductScheduleAttr schedule;
  /// A clause that says why.
  std::string reason;
};

/// Decides whether the op takes in the matmul that it reads. `otherwise` is
/// its schedule if it does not. With `force`, it does wherever it can.
GemmChoice chooseGemmSchedule(const ReductionAnalysis &analysis,
                              const Chip &chip, Attribute otherwise,
                              bool force);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SCHEDULING_GEMM_GEMMTILING_H
