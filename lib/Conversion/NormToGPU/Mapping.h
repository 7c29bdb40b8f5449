//===- Mapping.h - Which thread takes which points ------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_MAPPING_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_MAPPING_H

#include "Conversion/NormToGPU/Statistics.h"
#include "Scheduling/Tiling.h"

namespace mlir::norm {

/// The statistics of one group, over all that a block or a cluster has seen.
struct MergedGroup {
  /// Has the kept dimensions. It is active in one thread for each group.
  Coordinates coords;
  Partial partial;
};

/// Lays the threads of a block over the domain. The domain falls into *work
/// tiles*, each a set of whole groups, and a work tile into tiles. What a
/// kernel does with its tiles is the schedule's business.
class Mapping {
public:
  static std::unique_ptr<Mapping> create(Kernel &kernel,
                                         const ReductionAnalysis &analysis,
                                         const Tiling &tiling);
  virtual ~Mapping() = default;

  /// Gives the block its work tile, and its `rank` in the cluster.
  virtual void place(Expr workTile, Expr rank) = 0;

  /// Returns the coordinates of a thread's `slot`-th vector in `tile`.
  virtual Coordinates getCoordinates(Expr tile, Expr slot) = 0;

  /// Returns what all of a thread's coordinates have in common.
  virtual Coordinates getOuterCoordinates() = 0;

  /// Returns the coordinates of the work tile's `index`-th group, which is
  /// active if the domain has that group.
  virtual Coordinates getGroupCoordinates(Expr index) = 0;

  /// Merges each thread's partial results across the block or the cluster.
  /// Every thread must run it, and in a cluster outside any loop.
  virtual std::vector<MergedGroup> merge(ArrayRef<Partial> own) = 0;

  /// Like `merge`, for partial results that lie in memory. `mergeGroup` merges
  /// those of the group at some coordinates, in a run of at most `numLanes`
  /// threads.
  using GroupMerger =
      function_ref<Partial(const Coordinates &group, int64_t numLanes)>;
  virtual std::vector<MergedGroup> collect(GroupMerger mergeGroup) = 0;

  /// Given the results for each merged group, returns those for the elements
  /// of the outer coordinates. Every thread must run it.
  virtual Exprs share(ArrayRef<Exprs> results) = 0;

  /// Values of the host.
  Expr workTiles, stepsPerWorkTile;
  /// Along rows, no work tile spans two of `ReductionAnalysis::getSampleDims`.
  Expr workTilesPerSample;
  /// How many successive work tiles lie side by side in memory, so that their
  /// tiles of one number are adjacent. A value of the host.
  Expr workTilesAbreast;
  /// The dimensions along which a thread's coordinates differ.
  Dims steppedDims;
  /// How many adjacent elements share their statistics.
  int64_t fold = 1;
  int64_t groupsPerWorkTile = 1;
  /// Whether a thread may have an empty vector before one that is not.
  bool hasGaps = false;
  /// Whether each thread has one group, and waits for no other group's threads
  /// but those of its warp. They can then all decide to merge once more.
  bool mergesByGroup = false;

protected:
  Mapping(Kernel &kernel, const ReductionAnalysis &analysis,
          const Tiling &tiling);

  /// Returns `position` along `dims`, where a vector takes `vectorWidth`
  /// points. If no thread of the grid has a position above `bound`, it needs no
  /// check.
  Coordinate locate(const Dims &dims, Expr position,
                    std::optional<int64_t> bound, int64_t vectorWidth = 1);

  /// Returns a bound on the tiles that blocks take, if it is static.
  std::optional<int64_t> getLastTile() const;
  int64_t getLastSlot(Expr slot) const {
    return slot.getConstant().value_or(tiling.vectors - 1);
  }

  Kernel &kernel;
  const ReductionAnalysis &analysis;
  Tiling tiling;
  /// The thread's place in its row of the block, and that row.
  Expr column, row;
};

std::unique_ptr<Mapping> createRowMapping(Kernel &kernel,
                                          const ReductionAnalysis &analysis,
                                          const Tiling &tiling);
std::unique_ptr<Mapping> createColumnMapping(Kernel &kernel,
                                             const ReductionAnalysis &analysis,
                                             const Tiling &tiling);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_MAPPING_H
