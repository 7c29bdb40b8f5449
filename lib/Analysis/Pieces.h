//===- Pieces.h - Tensors that lie in several buffers ---------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A kernel reads a concatenation where its pieces lie. It writes a result into
// the concatenation that this goes to, or into a buffer for each of its slices.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_ANALYSIS_PIECES_H
#define NORMDIALECT_LIB_ANALYSIS_PIECES_H

#include "Analysis/Layout.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::norm {

/// A tensor that is cut along one axis, at constant positions.
struct Cut {
  /// Returns nothing unless `whole` is a `tensor.concat` of such pieces.
  static std::optional<Cut> ofConcat(Value whole);
  /// Returns nothing unless the slices of `whole` are such pieces, and its only
  /// readers.
  static std::optional<Cut> ofSlices(Value whole);

  Value whole;
  int64_t axis;
  SmallVector<Value> pieces;
  /// Where each piece starts along the axis.
  SmallVector<int64_t> starts;
};

/// Returns true if `cut` has so few pieces, those of its pieces included, that
/// each access can choose among them.
bool hasFewPieces(const Cut &cut);

/// Returns true if the kernels of `op` can address pieces. A matrix product and
/// its epilogue cannot.
bool takesPieces(GenericOp op);

/// Describes `tensor` over a domain that is its own shape.
Access describeWhole(Value tensor);

/// Returns the distance between two stretches of `piece` from `axis` on, or
/// nothing unless each is contiguous and they are evenly spaced.
std::optional<SymbolicSize> getPitch(const Access &piece, int64_t axis);

/// Returns `tensor` under the last of the reshapes that are its only readers.
Value followReshapes(Value tensor);

/// Returns the only use of `tensor` that reads its elements, or null.
OpOperand *getOnlyRead(Value tensor);

/// Returns the shape of `tensor` in terms that are known before `op`, if any.
std::optional<SmallVector<SymbolicSize>> getShapeBefore(Operation *op,
                                                        Value tensor);

/// Returns true if a kernel can write the `piece` of a concatenation into the
/// buffer of the whole.
bool isWrittenInPlace(OpOperand &piece);

/// Returns the concatenation that is this `piece` and nothing else, if any.
std::optional<Cut> getNestedCut(OpOperand &piece);

/// Returns true if all that `cut` joins is written in place.
bool isAssembled(const Cut &cut);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_ANALYSIS_PIECES_H
