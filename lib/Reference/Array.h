//===- Array.h - Strided views of bounded numbers -------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_REFERENCE_ARRAY_H
#define NORMDIALECT_LIB_REFERENCE_ARRAY_H

#include "Reference/Number.h"
#include <memory>

namespace mlir::norm::reference {

/// A strided view of shared storage. Copies are shallow, and only the code that
/// creates an array writes to it.
class Array {
public:
  /// An array of rank 0.
  Array(const Number &scalar = {});

  static Array dense(ArrayRef<int64_t> shape);
  static Array splat(ArrayRef<int64_t> shape, const Number &element);
  static Array from(const HostTensor &tensor);

  ArrayRef<int64_t> getShape() const { return shape; }
  ArrayRef<int64_t> getStrides() const { return strides; }
  int64_t getRank() const { return static_cast<int64_t>(shape.size()); }
  int64_t size() const { return getNumElements(shape); }

  /// The element at index zero, which the strides count from.
  Number *data() const { return storage->data() + offset; }

  /// Returns another view of the storage, `shift` elements further on.
  Array view(ArrayRef<int64_t> newShape, ArrayRef<int64_t> newStrides,
             int64_t shift = 0) const;

  /// Returns a view of shape `domain` in which axis i lies along `dims[i]`.
  Array broadcast(ArrayRef<int64_t> domain, ArrayRef<int64_t> dims) const;

  /// Returns a dense row-major array with storage of its own.
  Array clone() const;

  /// Returns a dense array of the same elements in row-major order.
  Array reshape(ArrayRef<int64_t> newShape) const;

  /// Returns the offset from `data()` of each point along `dims`, row-major.
  std::vector<int64_t> getOffsets(ArrayRef<int64_t> dims) const;

  /// Overwrites the elements with those of `source`, which has the same shape.
  void assign(const Array &source) const;

private:
  std::shared_ptr<std::vector<Number>> storage;
  int64_t offset = 0;
  Shape shape;
  Shape strides;
};

/// Returns the dimensions below `rank` that are not in `dims`.
Shape getComplement(ArrayRef<int64_t> dims, int64_t rank);

/// Returns the extents of `shape` along `dims`.
Shape getExtents(ArrayRef<int64_t> shape, ArrayRef<int64_t> dims);

/// Splits [0, count) over threads, if items of `cost` elements are worth it.
void forEachRange(int64_t count, int64_t cost,
                  function_ref<void(int64_t begin, int64_t end)> visit);

/// Visits the points [begin, end) of `arrays`, which have one shape, in
/// row-major order.
void forEachPoint(
    ArrayRef<Array> arrays, int64_t begin, int64_t end,
    function_ref<void(ArrayRef<int64_t> index, ArrayRef<Number *> elements)>
        visit);

/// Visits all points of `arrays`, in parallel.
void forEachPoint(ArrayRef<Array> arrays,
                  function_ref<void(ArrayRef<Number *> elements)> visit);

/// The elements of an array along some of its dimensions.
struct Group {
  Number &operator[](int64_t index) const { return base[offsets[index]]; }
  int64_t size() const { return static_cast<int64_t>(offsets.size()); }

  /// The one element of an array that is broadcast along the group.
  Number &shared() const { return *base; }

  Number *base;
  ArrayRef<int64_t> offsets;
};

/// Visits the groups along `dims` of `arrays`, which have one shape, in
/// parallel.
void forEachGroup(ArrayRef<Array> arrays, ArrayRef<int64_t> dims,
                  function_ref<void(ArrayRef<Group> groups)> visit);

} // namespace mlir::norm::reference

#endif // NORMDIALECT_LIB_REFERENCE_ARRAY_H
