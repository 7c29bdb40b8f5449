//===- Space.h - The positions that an expression ranges over -------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_RAISING_SPACE_H
#define NORMDIALECT_LIB_TRANSFORMS_RAISING_SPACE_H

#include "Analysis/Sizes.h"
#include "llvm/ADT/DenseSet.h"

namespace mlir::norm::raising {

/// A loop counter of a `Space`.
using Counter = unsigned;

/// A position along one axis: its counters in row-major order. An axis of
/// extent 1 has none.
using Position = SmallVector<Counter, 4>;

/// A position for each axis of a tensor, or for each loop of a linalg op.
using Access = SmallVector<Position, 4>;

Position flatten(ArrayRef<Position> access);

/// Returns true if no counter occurs twice.
bool isDistinct(ArrayRef<Counter> counters);

/// Returns true if `counters` has all of `wanted`.
bool containsAll(ArrayRef<Counter> counters, ArrayRef<Counter> wanted);
bool containsAny(ArrayRef<Counter> counters, ArrayRef<Counter> wanted);
inline bool isSameSet(ArrayRef<Counter> lhs, ArrayRef<Counter> rhs) {
  return containsAll(lhs, rhs) && containsAll(rhs, lhs);
}

/// A set of loop counters. A counter splits into finer ones whenever a reshape
/// needs it, so every element is addressed without division, and two accesses
/// are equal exactly if they list the same counters.
class Space {
public:
  /// Returns a new position that runs over `extent`.
  Position create(const SymbolicSize &extent);
  Access create(ArrayRef<SymbolicSize> shape);

  /// Returns the counters that `position` has come to stand for.
  Position resolve(ArrayRef<Counter> position) const;
  Access resolve(const Access &access) const;

  /// Returns the counters of `position` that are not among `others`.
  Position subtract(ArrayRef<Counter> position, ArrayRef<Counter> others) const;

  const SymbolicSize &getExtent(Counter counter) const {
    return counters[counter].extent;
  }
  std::optional<SymbolicSize> getExtent(ArrayRef<Counter> position) const;

  /// Two positions that run over the same extent.
  using Equation = std::pair<Position, Position>;

  /// Makes the sides of each equation equal, by splitting counters and by
  /// renaming `variables`. Changes nothing if it fails.
  LogicalResult solve(ArrayRef<Equation> equations,
                      ArrayRef<Counter> variables);

  /// Returns where the element at `access` lies in a reshape to `shape`.
  FailureOr<Access> reshape(ArrayRef<Position> access,
                            ArrayRef<SymbolicSize> shape);

private:
  struct Entry {
    SymbolicSize extent;
    /// What the counter was split into or renamed to.
    Position parts = {};
    bool isVariable = false;
  };

  void split(Counter whole, ArrayRef<SymbolicSize> extents);
  LogicalResult equate(Counter lhs, Counter rhs);
  LogicalResult equate(Position lhs, Position rhs);

  SmallVector<Entry> counters;
};

} // namespace mlir::norm::raising

#endif // NORMDIALECT_LIB_TRANSFORMS_RAISING_SPACE_H
