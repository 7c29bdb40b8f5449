//===- Point.h - The body of an op at one place of a sweep ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOCPU_POINT_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOCPU_POINT_H

#include "Conversion/NormToCPU/Sweep.h"

namespace mlir::norm::cpu {

/// How many elements ahead a prefetch reaches at least, to arrive in time.
constexpr int64_t kPrefetchDistance = 512;

/// Computes the values of the body at some coordinates, each when it is first
/// asked for. A value that is the same in all lanes stays a scalar.
class Point {
public:
  Point(Task &task, const Sweep &sweep) : task(task), sweep(sweep) {}

  /// Puts the point at `position` along `axis`.
  void fix(ArrayRef<int64_t> axis, Expr position) {
    coordinates.emplace_back(axis, position);
  }

  /// Returns a point that also lies at `position` along `axis`, for use in a
  /// nested loop. It has what this one has computed.
  Point at(ArrayRef<int64_t> axis, Expr position) const;

  /// Likewise for `count` lanes, from `position` along the sweep's vector on.
  Point atVector(Expr position, int64_t count) const;

  int64_t getLanes() const { return lanes; }

  Expr evaluate(Value value);

  /// Computes what the sweep's roots need that varies along none of `dims`.
  void hoist(ArrayRef<int64_t> dims);

  /// Returns the offsets of the lanes in `access`.
  Expr getOffsets(const Access &access) const;

  /// These take the elements that lie `distance` further on, if that is given.
  Expr load(const Operand &operand, Expr distance = {}) const;
  void store(const Operand &operand, Expr value, Expr distance = {}) const;

  /// Asks the cache for what lies `distance` beyond the lanes of `operand`, if
  /// it
  /// has an element for every point and the lanes are adjacent.
  void prefetch(const Operand &operand, Expr distance) const;
  /// Likewise for the inputs that have been read.
  void prefetchInputs(Expr distance) const;

  Task &task;

private:
  const Operand *findSource(Value value) const;
  void define(Value value);
  Expr getOffset(const Access &access, Expr distance = {}) const;
  Expr getLaneStride(const Access &access) const;
  Expr sumWindow(WindowSumOp window) const;

  // Defined in RareValues.cpp.
  Expr evaluateUnlikely(arith::SelectOp select);
  Expr evaluateRare(Value value, Expr lane) const;

  const Sweep &sweep;
  SmallVector<std::pair<Dims, Expr>> coordinates;
  int64_t lanes = 1;
  DenseMap<Value, Expr> values;
};

/// Returns which of `lanes` lanes have a number of at least, or below, `bound`.
Expr areLanesFrom(Expr bound, int64_t lanes);
Expr areLanesBelow(Expr bound, int64_t lanes);

} // namespace mlir::norm::cpu

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOCPU_POINT_H
