//===- PartialTable.h - Partial statistics in memory ----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_PARTIALTABLE_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_PARTIALTABLE_H

#include "Conversion/NormToGPU/Statistics.h"

namespace mlir::norm {

/// An array of `Partial`s through which threads exchange them. Each field is
/// contiguous, and the counts come last.
class PartialTable {
public:
  /// Views `buffer` as `size` entries, with their counts if `hasCounts`.
  PartialTable(Kernel &kernel, Value buffer, Expr size,
               ArrayRef<Statistic> statistics, bool hasCounts)
      : kernel(kernel), buffer(buffer), size(size), statistics(statistics),
        numValues(countValues(statistics)), hasCounts(hasCounts) {}

  /// Allocates `size` entries such as `like` in shared memory. A count that is
  /// a constant is not stored. Entries whose indices are equal modulo
  /// `countPeriod` have one count, which the first of them stores.
  static PartialTable inShared(Kernel &kernel, const Partial &like,
                               int64_t size, int64_t countPeriod = 0);

  void store(Expr index, const Partial &partial) const;

  /// Returns an entry, or an empty partial where `isPresent` is given and does
  /// not hold.
  Partial load(Expr index, Expr isPresent = {}) const;

  /// Merges `count` entries, of which `getIndex` gives the i-th. A run of
  /// `numLanes` threads shares the work, and each gets the result. `meanwhile`
  /// runs while the entries are on their way.
  Partial merge(int64_t count, int64_t numLanes,
                function_ref<Expr(Expr)> getIndex,
                function_ref<void()> meanwhile = nullptr) const;

  /// Returns an mbarrier that expects `entries` entries, from `send`.
  Value initMbarrier(int64_t entries) const;

  /// Stores an entry in the table of each of the cluster's `blocks` blocks, if
  /// `isSender` holds. A run of `numLanes` threads, which all have it, shares
  /// the work.
  void send(Expr index, const Partial &partial, Expr isSender, Value mbarrier,
            int64_t blocks, int64_t numLanes) const;

private:
  /// Calls `visit` with the offset and the value of each stored field.
  void forEachField(Expr index, const Partial &partial,
                    function_ref<void(Expr, Expr)> visit) const;

  Kernel &kernel;
  Value buffer;
  Expr size;
  ArrayRef<Statistic> statistics;
  int64_t numValues;
  bool hasCounts;
  Expr constantCount;
  int64_t countPeriod = 0;
  bool isGuarded = true;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_PARTIALTABLE_H
