//===- Mapping.h - Which thread takes which points ------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_MAPPING_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_MAPPING_H

#include "Analysis/Tiling.h"
#include "Conversion/NormToGPU/Statistics.h"

namespace mlir::norm {

/// The statistics of one group, over all that a block or a cluster has seen.
struct MergedGroup {
  /// Has the kept dimensions. It is active in one thread for each group.
  Site site;
  Partial partial;
};

/// Lays the threads of a block over the domain. The domain falls into *units*,
/// each a set of whole groups, and a unit into tiles. What a kernel does with
/// its tiles is the schedule's business.
class Mapping {
public:
  static std::unique_ptr<Mapping>
  create(Kernel &kernel, const Structure &structure, const Tiling &tiling);
  virtual ~Mapping() = default;

  /// Gives the block its unit, and its `rank` in the cluster.
  virtual void place(Expr unit, Expr rank) = 0;

  /// Returns the site of a thread's `slot`-th vector in `tile`.
  virtual Site getSite(Expr tile, Expr slot) = 0;

  /// Returns what all of a thread's sites have in common.
  virtual Site getOuterSite() = 0;

  /// Returns the site of the unit's `index`-th group, which is active if the
  /// domain has that group.
  virtual Site getGroupSite(Expr index) = 0;

  /// Merges each thread's partial results across the block or the cluster.
  /// Every thread must run it, and in a cluster only once.
  virtual std::vector<MergedGroup> merge(ArrayRef<Partial> own) = 0;

  /// Like `merge`, for partial results that lie in memory. `mergeGroup` merges
  /// those of the group at a site, in a run of at most `team` threads.
  using GroupMerger = function_ref<Partial(const Site &group, int64_t team)>;
  virtual std::vector<MergedGroup> collect(GroupMerger mergeGroup) = 0;

  /// Given the results for each merged group, returns those for the lanes
  /// of the outer site. Every thread must run it.
  virtual Exprs share(ArrayRef<Exprs> results) = 0;

  /// Values of the host.
  Expr units, tilesPerUnit;
  /// How many successive units lie side by side in memory, so that their tiles
  /// of one number are adjacent. A value of the host.
  Expr unitsAbreast;
  /// The dimensions along which a thread's sites differ.
  Dims steppedDims;
  /// How many adjacent lanes share their statistics.
  int64_t fold = 1;
  int64_t groupsPerUnit = 1;
  /// Whether a thread may have an empty vector before one that is not.
  bool hasGaps = false;
  /// Whether each thread has one group, and waits for no other group's threads
  /// but those of its warp. They can then all decide to merge once more.
  bool mergesByGroup = false;

protected:
  Mapping(Kernel &kernel, const Structure &structure, const Tiling &tiling);

  /// Returns `position` along `dims`, where a vector takes `lanes` points. If
  /// no thread of the grid has a position above `bound`, it needs no check.
  Coordinate locate(const Dims &dims, Expr position,
                    std::optional<int64_t> bound, int64_t lanes = 1);

  /// Returns a bound on the tiles that blocks take, if it is static.
  std::optional<int64_t> getLastTile() const;
  int64_t getLastSlot(Expr slot) const {
    return slot.getConstant().value_or(tiling.vectors - 1);
  }

  Kernel &kernel;
  const Structure &structure;
  Tiling tiling;
  /// The thread's place in its row of the block, and that row.
  Expr column, row;
};

std::unique_ptr<Mapping> createRowMapping(Kernel &kernel,
                                          const Structure &structure,
                                          const Tiling &tiling);
std::unique_ptr<Mapping> createColumnMapping(Kernel &kernel,
                                             const Structure &structure,
                                             const Tiling &tiling);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_MAPPING_H
