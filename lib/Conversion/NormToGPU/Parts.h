//===- Parts.h - Groups that several blocks share -------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_PARTS_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_PARTS_H

#include "Conversion/NormToGPU/PartialTable.h"
#include "Conversion/NormToGPU/Phases.h"

namespace mlir::norm {

/// The workspace through which `parts` blocks merge the statistics of a group.
class Parts {
public:
  Parts(Host &host, const BoundOp &op, int64_t parts);

  /// Writes the block's results for `groups` as their part number `part`.
  void store(Kernel &kernel, ArrayRef<MergedGroup> groups, Expr part);

  /// Merges the parts of `group`, in a run of at most `team` threads.
  Partial merge(Kernel &kernel, const Site &group, int64_t team,
                function_ref<void()> meanwhile = nullptr);

  /// These write and read the finished statistics.
  void storeStatistics(Kernel &kernel, const Site &group, const Exprs &results);
  Exprs loadStatistics(Kernel &kernel, const Site &site);

  /// Makes the stored statistics known to the threads of `phases`.
  void share(Phases &phases);

  /// Likewise, by merging the parts. The groups' own results are written if
  /// `ownsGroups` holds. `meanwhile` runs while the first parts are on their
  /// way.
  void remerge(Phases &phases, Expr ownsGroups,
               function_ref<void()> meanwhile = nullptr);

  /// Numbers the groups.
  const Access groups;

private:
  Operand allocate(const Access &access);
  PartialTable getTable(Kernel &kernel);
  Expr getFirstEntry(Kernel &kernel, const Site &group);

  Host &host;
  const Structure &structure;
  int64_t parts;
  bool hasCounts;
  /// A `PartialTable` in which the parts of a group are adjacent.
  Operand partials;
  /// Each finished value of the statistics, by group.
  std::deque<Operand> statistics;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_PARTS_H
