//===- SplitPartials.h - Groups that several blocks share -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_SPLITPARTIALS_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_SPLITPARTIALS_H

#include "Conversion/NormToGPU/PartialTable.h"
#include "Conversion/NormToGPU/ReductionEmitter.h"

namespace mlir::norm {

/// The workspace through which `numSplits` blocks merge the statistics of a
/// group.
class SplitPartials {
public:
  SplitPartials(HostBuilder &host, const BoundOp &op, int64_t numSplits);

  /// Writes the block's results for `groups` as their part number `splitIndex`.
  void store(Kernel &kernel, ArrayRef<MergedGroup> groups, Expr splitIndex);

  /// Merges the splits of `group`, in a run of at most `numLanes` threads.
  Partial merge(Kernel &kernel, const Coordinates &group, int64_t numLanes,
                function_ref<void()> meanwhile = nullptr);

  /// These write and read the finished statistics.
  void storeStatistics(Kernel &kernel, const Coordinates &group,
                       const Exprs &results);
  Exprs loadStatistics(Kernel &kernel, const Coordinates &coords);

  /// Makes the stored statistics known to the threads of `emitter`.
  void share(ReductionEmitter &emitter);

  /// Likewise, by merging the splits. The groups' own results are written if
  /// `ownsGroups` holds. `meanwhile` runs while the first splits are on their
  /// way.
  void remerge(ReductionEmitter &emitter, Expr ownsGroups,
               function_ref<void()> meanwhile = nullptr);

  /// Numbers the groups.
  const Access groups;

private:
  Operand allocate(const Access &access);
  PartialTable getTable(Kernel &kernel);
  Expr getFirstEntry(Kernel &kernel, const Coordinates &group);

  HostBuilder &host;
  const ReductionAnalysis &analysis;
  int64_t numSplits;
  bool hasCounts;
  /// A `PartialTable` in which the splits of a group are adjacent.
  Operand partials;
  /// Each finished value of the statistics, by group.
  std::deque<Operand> statistics;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_SPLITPARTIALS_H
