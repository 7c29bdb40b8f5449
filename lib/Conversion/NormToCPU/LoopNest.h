//===- LoopNest.h - The loop nests of a norm.generic ----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// An op becomes a sequence of *loop nests*. Each visits the points of some of
// the domain's dimensions, and writes results or *tables*: temporaries that
// hold a value of the body for later loop nests.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOCPU_LOOPNEST_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOCPU_LOOPNEST_H

#include "Analysis/Rounds.h"
#include "Conversion/NormToCPU/Task.h"
#include "Dialect/Norm/RarePath.h"

namespace mlir::norm::cpu {

/// The most elements of a vector.
constexpr int64_t kMaxVectorWidth = 32;

/// Windows up to this wide are summed without a loop.
constexpr int64_t kMaxUnrolledWindow = 9;

using Tables = llvm::MapVector<Value, Operand>;

/// What the loop nests of one op share. It leaves out dimensions of extent 1,
/// and those that only gathers run along.
struct Body {
  Body(HostBuilder &host, GenericOp op, int64_t vectorBits);

  DimSet getDims(Value value) const { return variation[value] & allDims; }
  /// Returns true for an input that a gather reads where it lies.
  static bool isGathered(Value value);
  DimSet getDimSet(ArrayRef<int64_t> dims) const;
  Dims withoutUnitDims(ArrayRef<int64_t> dims) const;
  SymbolicSize getExtent(ArrayRef<int64_t> dims) const;

  /// Returns the access whose offsets are the positions along `dims`.
  Access getPositions(ArrayRef<int64_t> dims) const;

  /// Returns `dims` in the order of the largest operand that `roots` read.
  Dims getOrder(const DimSet &dims, ValueRange roots) const;

  Operand createTable(Type element, ArrayRef<int64_t> indexing);
  /// Returns a temporary whose access says nothing but its element type.
  Operand createArray(Type element, Expr size);

  HostBuilder &host;
  GenericOp op;
  Variation variation;
  RarePath rare;
  Rounds rounds;
  SmallVector<SymbolicSize> extents;
  DimSet allDims, tableDims;
  /// Two registers' worth, so that sums have independent chains.
  int64_t vectorWidth;
  /// The values that are read, not computed: inputs and statistics.
  Tables stored;
  /// For each window, the table of its terms.
  Tables terms;
  /// For each integer division or gather that may fail, a flag that says that
  /// it did.
  Tables failures;
  /// For each gather, a position at which it failed.
  Tables strayPositions;
  /// If set, polynomials are functions in this table rather than inline.
  TaskTable *subroutines = nullptr;
  /// The dimensions that no loop nest looks across, so that each position along
  /// them can go through several loop nests while it is in the cache.
  std::optional<Dims> groupDims;
};

/// One loop nest, whose vectors run along its innermost dimensions.
struct LoopNest {
  /// Lays out a loop nest that computes `roots` along `order`, and touches
  /// `targets`. If it reduces, `kept` are the dimensions that remain. Only a
  /// full-size loop nest is worth tables of its own, and only if `mayTabulate`.
  LoopNest(const Body &body, ArrayRef<int64_t> order, ValueRange roots,
           ArrayRef<Access> targets, bool mayTabulate,
           std::optional<DimSet> kept = std::nullopt);

  /// Finishes the layout, once `tables` has all of `wanted`.
  void chooseVectorWidth();

  /// Joins neighbours among `dims` into the fewest axes that all accesses walk
  /// evenly. No axis has both a group's dimension and another.
  SmallVector<Dims> getAxes(ArrayRef<int64_t> dims) const;

  /// Returns the roots and what this loop nest computes them from, but not what
  /// lies behind a value that satisfies `stopsAt`.
  SetVector<Value> findValues(function_ref<bool(Value)> stopsAt = {}) const;

  /// Returns true if the op has groups, and `dims` has all their dimensions.
  bool hasGroups(ArrayRef<int64_t> dims) const;

  /// Returns true if the loop nest reads nothing but the op's inputs.
  bool readsOnlyInputs() const;

  const Body &body;
  SmallVector<Value> roots;
  /// The dimensions around the vectors, the groups' first; and along them.
  Dims outer, vector;
  /// Whether it visits every point of the domain.
  bool isFullSize;
  /// Whether values that vary along fewer dimensions may get tables.
  bool mayTabulate;
  int64_t vectorWidth = 1;
  /// The values that need a table with an entry for each element.
  SmallVector<Value> wanted;
  Tables tables;
  SmallVector<Access, 0> accesses;

private:
  void appendAccesses(Value value, SmallVector<Access, 0> &found) const;
  SetVector<Value> findValuesAlong(const DimSet &dims) const;
  bool isPartial(Value value, const DimSet &dims) const;
  size_t countVectorDims(ArrayRef<int64_t> order, const DimSet &seen,
                         std::optional<DimSet> kept) const;
  bool isReadInPlace(Value value) const;
};

} // namespace mlir::norm::cpu

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOCPU_LOOPNEST_H
