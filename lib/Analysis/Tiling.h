//===- Tiling.h - What a schedule makes of an op --------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_ANALYSIS_TILING_H
#define NORMDIALECT_LIB_ANALYSIS_TILING_H

#include "Analysis/Structure.h"
#include "Support/Chip.h"

namespace mlir::norm {

/// The part that all schedules have in common. A *tile* is what one block takes
/// in one step: `vectors` vectors of `lanes` elements for each of its `rows`
/// times `threads` threads.
struct Tiling {
  /// Reads any of the schedule attributes but `#norm.cases` and
  /// `#norm.product`.
  static Tiling of(Attribute schedule);

  int64_t getBlockThreads() const;
  /// Returns the size of a tile.
  int64_t getElements() const;

  int64_t lanes = 1;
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

bool hasWideWindow(const Structure &structure);

/// Returns a bound on how far before a row's first element its first vector
/// starts. Vectors are aligned in the lead operand, so they straddle the ends
/// of a row whose width is not a multiple of `lanes`.
int64_t getMaxRowShift(const Structure &structure, int64_t lanes);

/// Below this many vectors, masking the ends of a stretch of memory costs more
/// than wide accesses gain.
constexpr int64_t kMinRaggedVectors = 8;

/// A row that falls into stretches which need not be whole numbers of vectors,
/// as the planes of an image with the channels first. Each stretch is covered
/// by the aligned vectors around it.
struct Stretches {
  /// Returns nothing for any other row, or if the stretches are short.
  static std::optional<Stretches> of(const Structure &structure, int64_t lanes);

  /// The dimensions of the row that number the stretches, and those of each.
  Dims outer, inner;
  /// The elements of a stretch.
  Product length;
  /// How far before the first of them its vectors may start.
  int64_t maxShift;
};

/// Returns true if `tiling` lays its threads along rows that are `Stretches`.
bool hasStretches(const Structure &structure, const Tiling &tiling);

/// Returns how many lanes cover any row of up to `width` elements.
int64_t getPaddedWidth(const Structure &structure, int64_t lanes,
                       int64_t width);

/// Returns the distance between two lanes' totals in shared memory, where the
/// rows of a block add them up.
int64_t getTotalsLanePitch(const Tiling &tiling);

/// Returns the shared memory that a block needs to merge columns, at most.
int64_t getColumnSharedBytes(const Structure &structure, const Tiling &tiling);

/// Returns how many tiles cover a group at most, or 0 if there is no bound.
int64_t getTilesPerUnit(const Structure &structure, const Tiling &tiling);

/// Returns how many tiles' held values fit into a block's shared memory.
int64_t getMaxStashed(const Structure &structure, const Tiling &tiling,
                      const Chip &chip);

/// How threads that lie along rows take totals that sum stretches of the rows,
/// such as the pixels of one channel. A *team* adds up some of its vectors, and
/// leaves one entry in a table.
struct Segments {
  /// Returns nothing if the totals are of another form, or the table would not
  /// be much smaller than the input.
  static std::optional<Segments> of(const Structure &structure,
                                    const Tiling &tiling, const Totals &totals);

  /// The leading dimensions that are summed as well, and those that are not.
  Dims samples, kept;
  /// An entry is the sum of `vectors` vectors of each of `team` threads.
  int64_t team, vectors;
  /// Each `span` adjacent elements make `entriesPerSpan` entries.
  int64_t span, entriesPerSpan;
  int64_t entriesPerStretch;
};

/// Returns true if the kernels of `schedule`, which fits, can take `totals`.
bool canCarry(const Structure &structure, Attribute schedule,
              const Totals &totals);

/// Returns why `schedule` cannot run the op on `chip`, its totals aside; or an
/// empty string.
std::string findMisfit(const Structure &structure, Attribute schedule,
                       const Chip &chip);

/// Reports a misfit as an error at the op.
LogicalResult verifyFit(const Structure &structure, Attribute schedule,
                        const Chip &chip);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_ANALYSIS_TILING_H
