//===- Refinement.h - Follows a domain through reshapes -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_FUSION_REFINEMENT_H
#define NORMDIALECT_LIB_TRANSFORMS_FUSION_REFINEMENT_H

#include "Transforms/Fusion/Neighbour.h"
#include "Transforms/Reshapes.h"

namespace mlir::norm {

/// Returns true for the ops that keep a tensor's elements in row-major order.
bool isReshape(Operation *op);

/// One tensor under several shapes: each value is a reshape of the one before.
using ReshapeChain = SmallVector<Value, 2>;

/// Returns the longest chain that ends in `tensor`.
ReshapeChain getReshapeChain(Value tensor);

/// The domain of a `norm.generic`, cut into pieces fine enough that each axis
/// of some reshaped operands is a run of whole pieces. It changes no IR.
class Refinement {
public:
  /// For each axis of a tensor, the pieces that it runs along.
  using Axes = SmallVector<Dims>;

  explicit Refinement(GenericOp op);

  /// Returns the axes of the last of `shapes`, given that the op indexes the
  /// first by `indexing`. `shapes` is a chain, or one reversed.
  FailureOr<Axes> follow(ArrayRef<int64_t> indexing, ArrayRef<Value> shapes);

  /// Returns the dimensions of the refined domain that `pieces` consist of.
  /// They are valid until the next `follow`.
  Dims resolve(ArrayRef<int64_t> pieces) const;

  /// Returns what each of the op's dimensions becomes.
  Substitution getSubstitution() const;

  /// Returns the number of points along `dims` of the refined domain, or 0 if
  /// that is dynamic.
  int64_t getSize(ArrayRef<int64_t> dims) const;

  /// Returns the extents of the refined domain. One that a cut produced is read
  /// from the tensor whose axis it is.
  Extents getExtents(OpBuilder &builder) const;

private:
  struct Piece {
    int64_t size;
    /// Where a cut gave a dynamic size: the tensor and the axis that have it.
    Value tensor = nullptr;
    int64_t axis = 0;
    Dims parts = {};
  };

  LogicalResult distribute(Dims run, Value tensor, ArrayRef<int64_t> group,
                           Axes &axes);
  int64_t cut(int64_t whole, Piece part);
  Dims getLeaves(ArrayRef<int64_t> roots) const;
  Dims getAllLeaves() const;

  GenericOp op;
  /// The op's own dimensions come first.
  SmallVector<Piece> pieces;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_TRANSFORMS_FUSION_REFINEMENT_H
