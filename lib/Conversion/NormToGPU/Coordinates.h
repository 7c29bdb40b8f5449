//===- Coordinates.h - A vector of points in the domain, and memory there -===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_COORDINATES_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_COORDINATES_H

#include "Conversion/NormToGPU/Kernel.h"

namespace mlir::norm {

/// A position along some dimensions, which count as one in row-major order.
struct Coordinate {
  Expr isInside() const { return eq(position, index); }

  Dims dims;
  /// Where the thread would be. This may lie outside the domain.
  Expr position;
  /// The nearest position that is safe to read at. Idle threads read there too,
  /// so that no branch keeps a thread's loads from being issued together.
  Expr index;
};

/// What makes a vector stick out of its axis: the axis is not a whole number of
/// vectors. Its index may then be negative.
struct Overhang {
  /// The elements from `first` up to `end` are inside. Both are i32.
  Expr first, end;
  /// What the index is a multiple of.
  int64_t alignment;
  /// An operand in which the vector is fully aligned, or null.
  const Access *alignedIn;
};

/// The points that a thread handles at once: `vectorWidth` adjacent ones along
/// the last coordinate. Unless there is an overhang, the index and the extent
/// of that coordinate are multiples of `vectorWidth`.
struct Coordinates {
  Expr isElementInside(int64_t elem) const;

  /// Returns how many of the elements from `first` on are inside, as an i32.
  Expr countInside(int64_t first, int64_t count) const;

  /// Returns the coordinates that lie `distance` further along `coordinate`.
  Coordinates moved(size_t coordinate, Expr distance, Expr extent) const;

  SmallVector<Coordinate, 3> axes;
  int64_t vectorWidth = 1;
  /// Whether the points count towards the statistics.
  Expr inside;
  /// Whether this thread writes their results.
  Expr active;
  std::optional<Overhang> overhang = std::nullopt;
};

/// Returns the offset that `access` gives to each element of `coords`.
Expr getOffsets(Kernel &kernel, const Access &access,
                const Coordinates &coords);

/// Reads `operand` at `coords`. It gives a scalar if all elements have the same
/// element. Elements outside the domain hold anything. With `evict`, the cache
/// gives up these lines first.
Expr load(Kernel &kernel, const Operand &operand, const Coordinates &coords,
          bool evict = false);

/// Writes the elements of `value` that are inside, if the thread is active.
void store(Kernel &kernel, const Operand &operand, const Coordinates &coords,
           Expr value, bool evict = false);

Expr loadScalar(Value buffer, Expr offset);
void storeScalar(Value buffer, Expr offset, Expr value);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_COORDINATES_H
