//===- Tiling.h - What a schedule makes of an op --------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SCHEDULING_TILING_H
#define NORMDIALECT_LIB_SCHEDULING_TILING_H

#include "Analysis/ReductionAnalysis.h"
#include "Target/Chip.h"

namespace mlir::norm {

/// The part that all schedules have in common. A *tile* is what one block takes
/// in one step: `vectors` vectors of `vectorWidth` elements for each of its
/// `rows` times `threads` threads.
struct Tiling {
  /// Reads a `TiledScheduleAttr`.
  static Tiling of(Attribute schedule);

  int64_t getBlockThreads() const;
  /// Returns the size of a tile.
  int64_t getElements() const;
  /// Returns a tiling whose tiles evenly divide these, with blocks that are
  /// small enough for several to share an SM.
  Tiling getLight() const;

  int64_t vectorWidth = 1;
  int64_t vectors = 1;
  int64_t threads = 1;
  int64_t rows = 1;
  /// The blocks of a cluster.
  int64_t blocks = 1;
  /// Whether the op is seen as `ColumnAxes`, rather than as `RowAxes`.
  bool columns = false;
};

/// A window of more elements than this is summed in a loop.
constexpr int64_t kMaxUnrolledWindow = 17;

bool hasWideWindow(const ReductionAnalysis &analysis);

/// Returns a bound on how far before a row's first element its first vector
/// starts. Vectors are aligned in the lead operand, so they straddle the ends
/// of a row whose width is not a multiple of `vectorWidth`.
int64_t getMaxRowShift(const ReductionAnalysis &analysis, int64_t vectorWidth);

/// Below this many vectors, masking the ends of a contiguous run costs more
/// than wide accesses gain.
constexpr int64_t kMinRaggedVectors = 8;

/// A row that falls into contiguous runs which need not be whole numbers of
/// vectors, as the planes of an image with the channels first. Each contiguous
/// run is covered by the aligned vectors around it.
struct ContiguousRuns {
  /// Returns nothing for any other row, or if the contiguous runs are short.
  static std::optional<ContiguousRuns> of(const ReductionAnalysis &analysis,
                                          int64_t vectorWidth);

  /// The dimensions of the row that number the contiguous runs, and those of
  /// each.
  Dims outer, inner;
  /// The elements of a contiguous run.
  SymbolicSize length;
  /// How far before the first of them its vectors may start.
  int64_t maxShift;
  /// The vectors of each contiguous run are padded to a multiple of this.
  int64_t teamLanes = 1;
};

/// Returns true if `tiling` lays its threads along rows that are
/// `ContiguousRuns`.
bool hasContiguousRuns(const ReductionAnalysis &analysis, const Tiling &tiling);

/// Returns how many elements cover any row of up to `width` elements.
int64_t getPaddedWidth(const ReductionAnalysis &analysis, int64_t vectorWidth,
                       int64_t width);

/// Returns the distance between two elements' parameter gradients in shared
/// memory, where the rows of a block add them up.
int64_t getParamPitch(const Tiling &tiling);

/// Returns the shared memory that a block needs to merge columns, at most.
int64_t getColumnSharedBytes(const ReductionAnalysis &analysis,
                             const Tiling &tiling);

/// Returns how many tiles cover a group at most, or 0 if there is no bound.
int64_t getStepsPerWorkTile(const ReductionAnalysis &analysis,
                            const Tiling &tiling);

/// How threads take parameter gradients that sum the contiguous runs which
/// their vectors lie along, such as the pixels of one channel. A *team* adds up
/// some of its vectors, and leaves one entry in a table.
struct Segments {
  /// Returns nothing if the parameter gradients are of another form, or the
  /// table would not be much smaller than the input.
  static std::optional<Segments> of(const ReductionAnalysis &analysis,
                                    const Tiling &tiling,
                                    const ParamReduction &paramReductions);

  /// The leading dimensions that are summed as well, and those that are not.
  Dims samples, kept;
  /// An entry is the sum of `vectors` vectors of each of `numLanes` threads.
  int64_t numLanes = 1, vectors = 1;
  /// Each `span` adjacent elements of a row make `entriesPerSpan` entries. The
  /// span is 0 where each run starts a team anew, and may end within one.
  int64_t span = 0, entriesPerSpan = 1;
  int64_t entriesPerRun = 0;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SCHEDULING_TILING_H
