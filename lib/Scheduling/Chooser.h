//===- Chooser.h - The state behind the heuristics ------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SCHEDULING_CHOOSER_H
#define NORMDIALECT_LIB_SCHEDULING_CHOOSER_H

#include "Scheduling/Estimate.h"
#include "Scheduling/Tiling.h"

namespace mlir::norm {

/// Chooses a schedule for one op, at one estimate of its sizes.
class Chooser {
public:
  Chooser(const ReductionAnalysis &analysis, const Chip &chip,
          const Estimate &estimate);

  Attribute choose() const;
  Attribute choose(StringRef name) const;

private:
  /// Fewer vectors per thread leave too few loads in flight, and too little
  /// work to spread the reduction over. More cost occupancy.
  static constexpr int64_t kVectors = 4;
  /// Where the input cannot fill the GPU, latency counts, and threads are free.
  static constexpr int64_t kLatencyVectors = 2;
  /// What a thread holds before the work is spread over more blocks, and the
  /// most that it can hold without spilling, in loads of 16 bytes.
  static constexpr int64_t kComfortableLoads = 8;
  static constexpr int64_t kMaxLoads = 16;

  /// Narrower contiguous runs waste bandwidth, and wider ones gain little.
  static constexpr int64_t kMinRunBytes = 64;
  static constexpr int64_t kGoodRunBytes = 128;
  /// Up to this size, the latency of a block shows in that of the kernel.
  static constexpr int64_t kFewWavesBytes = int64_t{16} << 20;

  static int64_t divideUp(int64_t lhs, int64_t rhs) {
    return 1 + (lhs - 1) / rhs;
  }
  static int64_t roundUpToPowerOf2(int64_t value) {
    return llvm::PowerOf2Ceil(value);
  }

  bool isCollective() const { return GenericOp(analysis.op).getAllReduce(); }
  bool hasCostlyElements() const;
  bool readsFreshInput() const;
  int64_t getNumFullSizeInputs() const;
  Attribute ifFits(Attribute schedule) const;
  int64_t getMaxVectors(int64_t vectorWidth, int64_t loads) const;
  int64_t getMaxVectorsInBlock(int64_t vectorWidth, int64_t threads) const;
  int64_t getMaxClusterBlocks() const;

  // In ChooseRows.cpp.
  int64_t getRowVectorWidth() const;
  bool mayTurnOutRagged() const;
  int64_t getRowVectors() const;
  Tiling getRowTiling(int64_t threads) const;
  bool shouldPreload(int64_t threads, int64_t vectors) const;
  Attribute holdRows(int64_t threads, int64_t blocks) const;
  int64_t getRowThreads(int64_t blocks) const;
  std::optional<int64_t> getLightThreadsPerRow() const;
  int64_t getRowBlocks() const;
  Attribute chooseRow() const;
  Attribute holdRowsInThreads(int64_t least, int64_t most,
                              int64_t blocks) const;

  // In ChooseColumns.cpp.
  bool prefersColumns() const;
  int64_t getColumnVectorWidth() const;
  bool gathersParameters() const;
  int64_t getThreadsPerGroupRun(int64_t vectorWidth) const;
  Tiling getColumnTiling(int64_t runBytes, int64_t blockThreads) const;
  int64_t getNumWorkTiles(const Tiling &tiling) const;
  int64_t getTiles(const Tiling &tiling) const;
  Attribute holdSlab(int64_t runBytes, int64_t blockThreads, int64_t blocks,
                     int64_t maxLoads) const;
  Attribute chooseSlab() const;

  Tiling getLoopTiling() const;
  int64_t getNumSplits(const Tiling &tiling) const;
  bool isBetterInClusters(const Tiling &tiling) const;
  Attribute stream(Tiling tiling) const;
  Attribute split(const Tiling &tiling) const;
  Attribute splitInTwo() const;
  Attribute sweep() const;
  Attribute sweepIfBest() const;
  Attribute gridIfUseful(const Tiling &loop) const;
  Attribute pointwise() const;

  bool prefersTwoPasses(const Tiling &tiling) const;
  bool isOutdone(const Tiling &tiling, bool hasGrid,
                 bool isWorthSplitting) const;

  const ReductionAnalysis &analysis;
  const Chip &chip;
  const Estimate &estimate;
  MLIRContext *context;
  RowAxes rows;
  std::optional<ColumnAxes> columns;
  int64_t pointBytes;
  double inputBytes;
  /// The elements that make the narrowest full-size operand's accesses 16
  /// bytes.
  int64_t maxVectorWidth;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SCHEDULING_CHOOSER_H
