//===- GenericBuilder.h - Assembles a norm.generic ------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_DIALECT_NORM_GENERICBUILDER_H
#define NORMDIALECT_LIB_DIALECT_NORM_GENERICBUILDER_H

#include "Dialect/Norm/Domain.h"
#include "mlir/IR/IRMapping.h"

namespace mlir {
class RewriterBase;
} // namespace mlir

namespace mlir::norm {

/// Collects the domain, inputs, body and results of a `norm.generic`. Every
/// rewrite of a structured op goes through it, and so gets an op with no dead
/// or repeated code, no unused or repeated input, and every extent static that
/// can be.
class GenericBuilder {
public:
  GenericBuilder(Location loc, ArrayRef<OpFoldResult> extents);

  /// Returns a builder that appends to the body.
  ImplicitLocOpBuilder &body() { return bodyBuilder; }

  ArrayRef<OpFoldResult> getExtents() const { return extents; }

  /// Appends a dimension to the domain and returns its position.
  int64_t addDim(OpFoldResult extent);

  /// Returns the element of `input` at `indexing`, as a value of the body.
  Value read(Value input, ArrayRef<int64_t> indexing);

  /// Appends a result of `type` that holds `value` at `indexing`.
  void write(Value value, ArrayRef<int64_t> indexing, RankedTensorType type);

  /// Likewise, with the shape that the domain gives.
  void write(Value value, ArrayRef<int64_t> indexing);

  /// Appends a copy of `op`'s body and returns the values that it yields.
  /// Dimensions keep their positions. Arguments and op results that `mapping`
  /// has are replaced, and the other inputs are read as `op` reads them.
  SmallVector<Value> inlineBody(GenericOp op, IRMapping &mapping);

  /// Removes the dimensions that nothing refers to, and renumbers the others.
  /// Call it last.
  void dropUnusedDims();

  /// Creates the op, with the discardable attributes of `origin` if given.
  GenericOp create(OpBuilder &builder, Operation *origin = nullptr);

private:
  struct Access {
    /// An input, or the value of the body that a result holds.
    Value value;
    Dims indexing;
  };

  void refineExtents(Type type, ArrayRef<int64_t> indexing);
  /// Yields the results, and erases what they do not need.
  void closeBody();

  Extents extents;
  SmallVector<Access> inputs, results;
  SmallVector<Type> resultTypes;
  std::unique_ptr<Block> block = std::make_unique<Block>();
  ImplicitLocOpBuilder bodyBuilder;
};

/// Replaces `op` by one without its unused results, and without the code and
/// the inputs that only those need. Returns the new op, or `op` if all is used.
GenericOp pruneUnused(RewriterBase &rewriter, GenericOp op);

/// Creates a `norm.generic` that copies `tensor`, with axis `permutation[i]`
/// becoming axis i. An empty permutation keeps the order and the type.
Value createCopy(OpBuilder &builder, Location loc, Value tensor,
                 ArrayRef<int64_t> permutation = {});

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_DIALECT_NORM_GENERICBUILDER_H
