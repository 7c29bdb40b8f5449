//===- Rounds.h - The order of a body's statistics ------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_ANALYSIS_ROUNDS_H
#define NORMDIALECT_LIB_ANALYSIS_ROUNDS_H

#include "Dialect/Norm/Domain.h"

namespace mlir::norm {

/// Statistics that one pass over the domain can take together.
struct Round {
  /// How many rounds must come before it.
  unsigned depth;
  /// What it reduces, less the dimensions of extent 1.
  DimSet dims;
  Statistics statistics = {};
  /// Whether it has more than sums, or such a round or a full-size result needs
  /// it. If not, it is *final*: it can be taken while the results are written.
  bool isAwaited = false;
};

/// Layers the statistics of a `norm.generic` by depth, dimensions and type.
class Rounds {
public:
  explicit Rounds(GenericOp op);

  /// Returns the rounds, each after those that it needs.
  ArrayRef<Round> getAll() const { return rounds; }
  const Round &of(Operation *statistic) const;
  /// Returns the round that lays out a kernel's threads: the awaited one
  /// with the most dimensions, or else the first. The op must have statistics.
  const Round &getMain() const;
  /// Returns true if `statistic` is complete only once the last element is.
  bool isFinal(Operation *statistic) const {
    return !of(statistic).isAwaited && &of(statistic) != &getMain();
  }

private:
  SmallVector<Round, 2> rounds;
};

/// Returns true if `dims`, which have `size` points, cut each `row` into
/// *parts*: runs of it so short that adjacent lanes of a warp hold one.
bool makesParts(ArrayRef<int64_t> dims, int64_t size, ArrayRef<int64_t> row);

/// Returns `dims` and the dimensions after them in `row`, or nothing unless
/// `dims` are adjacent there. A `norm.take` along `dims` stays within those.
ArrayRef<int64_t> getSpan(ArrayRef<int64_t> dims, ArrayRef<int64_t> row);

/// Returns true for a result of a statistic.
bool isReduced(Value value);

/// Returns the statistics that `roots` use, other than through one of those.
SetVector<Operation *> findReductionsBehind(ValueRange roots);

/// Returns true if result `index` of `op` has an element for each point.
bool isFullSizeResult(GenericOp op, unsigned index);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_ANALYSIS_ROUNDS_H
