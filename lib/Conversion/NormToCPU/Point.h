//===- Point.h - The body of an op at one place of a loop nest ------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOCPU_POINT_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOCPU_POINT_H

#include "Conversion/NormToCPU/LoopNest.h"

namespace mlir::norm::cpu {

/// How many elements ahead a prefetch reaches at least, to arrive in time.
constexpr int64_t kPrefetchDistance = 512;

/// Computes the values of the body at some coordinates, each when it is first
/// asked for. A value that is the same in all elements stays a scalar.
class Point {
public:
  Point(Task &task, const LoopNest &nest) : task(task), nest(nest) {}

  /// Puts the point at `position` along `axis`.
  void fix(ArrayRef<int64_t> axis, Expr position) {
    coordinates.emplace_back(axis, position);
  }

  /// Returns a point that also lies at `position` along `axis`, for use in a
  /// nested loop. It has what this one has computed.
  Point at(ArrayRef<int64_t> axis, Expr position) const;

  /// Likewise for `count` elements, from `position` along the loop nest's
  /// vector on.
  Point atVector(Expr position, int64_t count) const;

  int64_t getVectorWidth() const { return vectorWidth; }

  Expr evaluate(Value value);

  /// Computes what the loop nest's roots need that varies along none of `dims`.
  void hoist(ArrayRef<int64_t> dims);

  /// Returns the offsets of the elements in `access`.
  Expr getOffsets(const Access &access) const;

  /// These take the elements that lie `distance` further on, if that is given.
  Expr load(const Operand &operand, Expr distance = {}) const;
  void store(const Operand &operand, Expr value, Expr distance = {}) const;

  /// Asks the cache for what lies `distance` beyond the elements of `operand`,
  /// if it has an element for every point and the elements are adjacent.
  void prefetch(const Operand &operand, Expr distance) const;
  /// Likewise for the inputs that have been read.
  void prefetchInputs(Expr distance) const;

  Task &task;

private:
  const Operand *findSource(Value value) const;
  void define(Value value);
  Expr getOffset(const Access &access, Expr distance = {}) const;
  Expr getElementStride(const Access &access) const;
  Expr sumWindow(WindowSumOp window) const;
  Expr gather(TakeOp take) const;

  // Defined in RareValues.cpp.
  Expr evaluateUnlikely(arith::SelectOp select);
  Expr evaluateRare(Value value, Expr elem) const;

  const LoopNest &nest;
  SmallVector<std::pair<Dims, Expr>> coordinates;
  int64_t vectorWidth = 1;
  DenseMap<Value, Expr> values;
};

/// Returns the offset in `access` of the `index`-th position along `dims`.
Expr getOffsetAlong(Task &task, const Access &access, ArrayRef<int64_t> dims,
                    Expr index);

/// Returns which of `vectorWidth` elements have a number of at least, or below,
/// `bound`.
Expr areElementsFrom(Expr bound, int64_t vectorWidth);
Expr areElementsBelow(Expr bound, int64_t vectorWidth);

} // namespace mlir::norm::cpu

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOCPU_POINT_H
