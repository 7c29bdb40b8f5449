//===- Constants.h - Reading and making constant float tensors ------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_CONSTANTS_H
#define NORMDIALECT_LIB_TRANSFORMS_CONSTANTS_H

#include "mlir/IR/Builders.h"

namespace mlir::norm {

/// Calls `visit` for each element of a tensor of `shape`, in row-major order,
/// with the sum of its indices times `strides`.
void forEachOffset(ArrayRef<int64_t> shape, ArrayRef<int64_t> strides,
                   function_ref<void(int64_t)> visit);

/// A scalar or a tensor that is a strided view of a constant's elements.
struct ConstantView {
  /// Looks through fills, broadcasts, transposes and reshapes for a `dense` or
  /// `dense_resource` constant of a supported float type.
  static std::optional<ConstantView> match(Value value);

  bool hasStaticShape() const { return ShapedType::isStaticShape(shape); }

  /// Returns the elements in row-major order. The shape must be static.
  std::vector<double> getElements() const;

  FloatType elementType;
  ArrayRef<char> bytes;
  /// The name of the resource that holds the bytes, if one does.
  StringRef resource;
  /// An extent can be dynamic only where the stride is 0.
  SmallVector<int64_t> shape, strides;
};

/// Rounds `elements` to a constant of `type`. It is a `dense_resource` named
/// after `resource`, unless that is empty. Returns null if an element is not
/// finite once rounded.
TypedAttr roundToConstant(ArrayRef<double> elements, RankedTensorType type,
                          StringRef resource = {});

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_TRANSFORMS_CONSTANTS_H
