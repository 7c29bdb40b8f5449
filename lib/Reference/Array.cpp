//===- Array.cpp - Strided views of bounded numbers -----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Reference/Array.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/Parallel.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::reference;

/// The number of elements that repays handing a task to another thread.
constexpr int64_t kElementsPerTask = 1 << 15;

/// Those of an empty array are zero, so that no view points outside it.
static Shape getDenseStrides(ArrayRef<int64_t> shape) {
  Shape strides(shape.size());
  int64_t stride = getNumElements(shape) == 0 ? 0 : 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis])
    strides[axis] = stride;
  return strides;
}

Array::Array(const Number &scalar)
    : storage(std::make_shared<std::vector<Number>>(1, scalar)) {}

Array Array::dense(ArrayRef<int64_t> shape) {
  Array result = Array().view(shape, getDenseStrides(shape));
  result.storage->resize(std::max<int64_t>(result.size(), 1));
  return result;
}

Array Array::splat(ArrayRef<int64_t> shape, const Number &element) {
  return Array(element).broadcast(shape, {});
}

Array Array::from(const HostTensor &tensor) {
  Array result = dense(tensor.getShape());
  forEachRange(tensor.size(), 1, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index)
      result.data()[index] = tensor.get(index);
  });
  return result;
}

Array Array::view(ArrayRef<int64_t> newShape, ArrayRef<int64_t> newStrides,
                  int64_t shift) const {
  Array result = *this;
  result.shape = Shape(newShape);
  result.strides = Shape(newStrides);
  result.offset += shift;
  return result;
}

Array Array::broadcast(ArrayRef<int64_t> domain, ArrayRef<int64_t> dims) const {
  Shape newStrides(domain.size());
  for (auto [dim, stride] : llvm::zip_equal(dims, strides))
    newStrides[dim] = stride;
  return view(domain, newStrides);
}

Array Array::clone() const {
  Array result = dense(shape);
  result.assign(*this);
  return result;
}

Array Array::reshape(ArrayRef<int64_t> newShape) const {
  Array source = strides == getDenseStrides(shape) ? *this : clone();
  return source.view(newShape, getDenseStrides(newShape));
}

std::vector<int64_t> Array::getOffsets(ArrayRef<int64_t> dims) const {
  std::vector<int64_t> offsets = {0};
  for (int64_t dim : dims) {
    std::vector<int64_t> outer = std::exchange(offsets, {});
    offsets.reserve(outer.size() * shape[dim]);
    for (int64_t start : outer)
      for (int64_t index = 0; index < shape[dim]; ++index)
        offsets.push_back(start + index * strides[dim]);
  }
  return offsets;
}

void Array::assign(const Array &source) const {
  forEachPoint({*this, source},
               [](ArrayRef<Number *> pair) { *pair[0] = *pair[1]; });
}

Shape reference::getComplement(ArrayRef<int64_t> dims, int64_t rank) {
  Shape others;
  for (int64_t dim = 0; dim < rank; ++dim)
    if (!llvm::is_contained(dims, dim))
      others.push_back(dim);
  return others;
}

Shape reference::getExtents(ArrayRef<int64_t> shape, ArrayRef<int64_t> dims) {
  Shape extents;
  for (int64_t dim : dims)
    extents.push_back(shape[dim]);
  return extents;
}

void reference::forEachRange(int64_t count, int64_t cost,
                             function_ref<void(int64_t, int64_t)> visit) {
  int64_t step = llvm::divideCeilSigned(kElementsPerTask, cost + 1);
  if (count <= step)
    return visit(0, count);
  llvm::parallelFor(0, llvm::divideCeil(count, step), [&](size_t task) {
    int64_t begin = static_cast<int64_t>(task) * step;
    visit(begin, std::min(begin + step, count));
  });
}

void reference::forEachPoint(
    ArrayRef<Array> arrays, int64_t begin, int64_t end,
    function_ref<void(ArrayRef<int64_t>, ArrayRef<Number *>)> visit) {
  if (begin == end)
    return;
  ArrayRef<int64_t> shape = arrays.front().getShape();
  Shape index(shape.size());
  SmallVector<Number *> elements;
  for (const Array &array : arrays)
    elements.push_back(array.data());
  auto move = [&](size_t axis, int64_t steps) {
    index[axis] += steps;
    for (size_t operand = 0; operand < arrays.size(); ++operand)
      elements[operand] += steps * arrays[operand].getStrides()[axis];
  };

  int64_t rest = begin;
  for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis])
    move(axis, rest % shape[axis]);
  for (int64_t point = begin; point < end; ++point) {
    visit(index, elements);
    for (size_t axis = shape.size(); axis-- > 0;) {
      bool carry = index[axis] + 1 == shape[axis];
      move(axis, carry ? -index[axis] : 1);
      if (!carry)
        break;
    }
  }
}

void reference::forEachPoint(ArrayRef<Array> arrays,
                             function_ref<void(ArrayRef<Number *>)> visit) {
  forEachRange(arrays.front().size(), 1, [&](int64_t begin, int64_t end) {
    forEachPoint(arrays, begin, end,
                 [&](ArrayRef<int64_t>, ArrayRef<Number *> elements) {
                   visit(elements);
                 });
  });
}

void reference::forEachGroup(ArrayRef<Array> arrays, ArrayRef<int64_t> dims,
                             function_ref<void(ArrayRef<Group>)> visit) {
  Shape kept = getComplement(dims, arrays.front().getRank());
  std::vector<std::vector<int64_t>> starts, members;
  for (const Array &array : arrays) {
    starts.push_back(array.getOffsets(kept));
    members.push_back(array.getOffsets(dims));
  }
  auto count = static_cast<int64_t>(starts.front().size());
  auto cost = static_cast<int64_t>(members.front().size());
  forEachRange(count, cost, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      SmallVector<Group, 8> groups;
      for (auto [array, start, offsets] : llvm::zip(arrays, starts, members))
        groups.push_back({array.data() + start[index], offsets});
      visit(groups);
    }
  });
}
