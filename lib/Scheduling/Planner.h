//===- Planner.h - Layouts of threads that suit an op ---------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SCHEDULING_PLANNER_H
#define NORMDIALECT_LIB_SCHEDULING_PLANNER_H

#include "Scheduling/Tiling.h"

namespace mlir::norm {

/// The threads of a block. A medium one may have 255 registers per thread, and
/// a large one 128.
constexpr int64_t kSmallBlock = 128, kMediumBlock = 256, kLargeBlock = 512;
/// Fewer vectors per thread leave too few loads in flight, and too little work
/// to spread the reduction over. More cost occupancy.
constexpr int64_t kVectors = 4;
/// Where the input cannot fill the GPU, latency counts, and threads are free.
constexpr int64_t kLatencyVectors = 2;
/// What a thread holds before the work is spread over more blocks, and the most
/// that it can hold without spilling, in loads of 16 bytes.
constexpr int64_t kComfortableLoads = 8, kMaxLoads = 16;
/// Narrower contiguous runs waste bandwidth, and wider ones gain little.
constexpr int64_t kMinRunBytes = 64, kGoodRunBytes = 128;
/// A block that would loop no more often than this saves the launches of a
/// split.
constexpr int64_t kMaxUnsplitSteps = 4;
/// A block merges this many partial results faster than a kernel is launched,
/// or a grid meets again.
constexpr int64_t kMaxRemergedEntries = 1024;

inline int64_t divideUp(int64_t lhs, int64_t rhs) {
  return 1 + (lhs - 1) / rhs;
}
inline int64_t roundUpToPowerOf2(int64_t n) { return llvm::PowerOf2Ceil(n); }

/// Returns the fewest threads per row, from `threads` on, that a block can
/// have.
inline int64_t getThreadsPerRow(int64_t threads) {
  return threads < kWarpSize ? llvm::PowerOf2Ceil(threads)
                             : llvm::alignTo(threads, kWarpSize);
}

/// Returns the team of `least` to `most` threads that holds `vectors` vectors
/// with the fewest idle ones, if each thread takes one of `shares`. Those are
/// in the order of preference.
std::optional<int64_t> findTightestTeam(int64_t vectors,
                                        ArrayRef<int64_t> shares, int64_t least,
                                        int64_t most);

/// Stands in for the dynamic extents of an op.
class Estimate {
public:
  /// Takes them to be large.
  explicit Estimate(const ReductionAnalysis &analysis) : analysis(analysis) {}

  /// Takes those of `ReductionAnalysis::getCaseDims` to multiply to `multiple`.
  Estimate(const ReductionAnalysis &analysis, int64_t multiple);

  /// Returns the likely number of points along `dims`, which is at least 1.
  int64_t operator()(ArrayRef<int64_t> dims) const;

  /// Returns what is read of the full-size inputs at each point, and in all.
  int64_t getPointBytes() const;
  double getInputBytes() const;

private:
  void spread(ArrayRef<int64_t> dims, int64_t multiple);

  const ReductionAnalysis &analysis;
  /// For each dimension, what its symbols multiply to. Empty if nothing is
  /// known.
  SmallVector<int64_t> multiples;
};

/// What all schedules are planned from: an op, a chip, and an estimate of the
/// dynamic extents.
struct Planner {
  Planner(const ReductionAnalysis &analysis, const Chip &chip,
          const Estimate &estimate);
  Planner(const ReductionAnalysis &analysis, const Chip &chip)
      : Planner(analysis, chip, Estimate(analysis)) {}

  bool isCollective() const { return GenericOp(analysis.op).getAllReduce(); }
  int64_t getNumFullSizeInputs() const;
  bool hasCostlyElements() const;
  int64_t getMaxVectors(int64_t vectorWidth, int64_t loads) const;
  int64_t getMaxVectorsInBlock(int64_t vectorWidth, int64_t threads) const;
  int64_t getMaxClusterBlocks() const;

  // Threads along rows.
  int64_t getRowVectorWidth() const;
  bool mayTurnOutRagged() const;
  int64_t getRowVectors() const;
  Tiling getRowTiling(int64_t threads) const;
  int64_t getThreadsPerPart() const;
  int64_t getMinRowThreads(int64_t vectors) const;
  int64_t getRowThreads(int64_t blocks) const;

  // Threads across columns.
  bool prefersColumns() const;
  int64_t getColumnVectorWidth() const;
  int64_t getChannels() const;
  bool gathersParameters() const;
  int64_t getThreadsPerGroupRun(int64_t vectorWidth) const;
  Tiling getColumnTiling(int64_t runBytes, int64_t blockThreads) const;

  // Blocks that loop over tiles, in either layout.
  Tiling getLoopTiling() const;
  int64_t getNumWorkTiles(const Tiling &tiling) const;
  int64_t getTiles(const Tiling &tiling) const;
  int64_t getNumSplits(const Tiling &tiling) const;
  bool isWorthSplitting() const;
  bool suitsGrid() const;

  const ReductionAnalysis &analysis;
  const Chip &chip;
  Estimate estimate;
  MLIRContext *context;
  RowAxes rows;
  std::optional<ColumnAxes> columns;
  int64_t pointBytes;
  double inputBytes;
  /// The elements that make the narrowest full-size operand's accesses 16
  /// bytes, or those of the smallest part.
  int64_t maxVectorWidth;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SCHEDULING_PLANNER_H
