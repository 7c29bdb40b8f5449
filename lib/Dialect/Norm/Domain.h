//===- Domain.h - Dimensions of a structured op's domain ------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_DIALECT_NORM_DOMAIN_H
#define NORMDIALECT_LIB_DIALECT_NORM_DOMAIN_H

#include "Dialect/Norm/Statistic.h"
#include "NormDialect/Dialect/NormOps.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallBitVector.h"

namespace mlir::norm {

/// An ordered list of dimensions. As the indexing of a tensor it has one entry
/// per axis, and `kUnitAxis` marks an axis that is always read at 0.
using Dims = SmallVector<int64_t>;
constexpr int64_t kUnitAxis = -1;

/// A set of dimensions, with one bit for each dimension of the domain.
using DimSet = llvm::SmallBitVector;

using Extents = SmallVector<OpFoldResult>;

/// Returns the indexing that `map` describes, or nothing if a result is neither
/// a dimension that is used once nor the constant 0.
std::optional<Dims> getIndexing(AffineMap map);
AffineMap getIndexingMap(ArrayRef<int64_t> indexing, unsigned numDims,
                         MLIRContext *context);

Dims getInputIndexing(GenericOp op, unsigned index);
Dims getResultIndexing(GenericOp op, unsigned index);

/// Returns the axis that `dim` indexes, if there is one.
std::optional<int64_t> findAxis(const Dims &indexing, int64_t dim);

DimSet toDimSet(ArrayRef<int64_t> dims, unsigned numDims);
Dims toDims(const DimSet &set);

/// Returns the dimensions below `numDims` that are not in `dims`.
Dims getOtherDims(ArrayRef<int64_t> dims, unsigned numDims);

/// Returns `extents` as an attribute wherever `type` is static, and as a value
/// elsewhere.
Extents conformExtents(OpBuilder &builder, Location loc,
                       ArrayRef<OpFoldResult> extents, ShapedType type);

/// Returns true for the element types that fusion and the kernels handle.
bool isSupportedElement(Type type);

/// Returns the bytes that an integer, index or float takes in a buffer.
int64_t getElementBytes(Type type);

/// Returns the dimensions whose extent is the constant 1.
DimSet getUnitDims(GenericOp op);

/// Returns the dimensions that the products of `op` sum along.
Dims getContractedDims(GenericOp op);

/// Returns the dimensions that only inputs and `norm.take`s have, such as the
/// rows of a table.
DimSet getTableDims(GenericOp op);

/// Returns true if `take` reads an input along such dimensions, and so is a
/// load.
bool isGather(TakeOp take);

/// Returns the dimensions that a full-size result of `op` has: all but the
/// contracted ones, those of tables, and the unit ones.
DimSet getElementDims(GenericOp op);

/// Returns the values of the enclosing body that `op` uses, in its regions too.
SmallVector<Value> getBodyOperands(Operation *op);

/// Returns `roots` and what they are computed from, nearest first. It calls
/// `descend` once on each, and goes on to that value's operands if it is true.
SetVector<Value>
findSources(ValueRange roots, function_ref<bool(Value)> descend,
            function_ref<SmallVector<Value>(Operation *)> getOperands =
                getBodyOperands);

/// Returns the ops that are `wanted` and that `roots` use, other than through
/// one of those.
SetVector<Operation *> findOpsBehind(ValueRange roots,
                                     function_ref<bool(Operation *)> wanted);

/// Calls `define` on `root` and on what it needs, operands first, unless they
/// are known. `define` must make its value known, and needs nothing for a leaf.
void defineInOrder(Value root, function_ref<bool(Value)> isKnown,
                   function_ref<bool(Value)> isLeaf,
                   function_ref<void(Value)> define);

/// The dimensions along which each value of a `norm.generic`'s body varies.
class Variation {
public:
  explicit Variation(GenericOp op);

  const DimSet &operator[](Value value) const { return dims.at(value); }

private:
  DenseMap<Value, DimSet> dims;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_DIALECT_NORM_DOMAIN_H
