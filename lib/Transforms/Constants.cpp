//===- Constants.cpp - Reading and making constant float tensors ----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Constants.h"
#include "Support/Float8.h"
#include "Transforms/Fusion/Refinement.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::norm;

void norm::forEachOffset(ArrayRef<int64_t> shape, ArrayRef<int64_t> strides,
                         function_ref<void(int64_t)> visit) {
  SmallVector<int64_t> index(shape.size());
  int64_t offset = 0;
  for (int64_t left = ShapedType::getNumElements(shape); left > 0; --left) {
    visit(offset);
    for (size_t axis : llvm::reverse(llvm::seq(shape.size()))) {
      offset += strides[axis];
      if (++index[axis] < shape[axis])
        break;
      offset -= std::exchange(index[axis], 0) * strides[axis];
    }
  }
}

static std::optional<ConstantView> viewAttribute(Attribute attr) {
  if (auto scalar = dyn_cast<FloatAttr>(attr))
    attr = DenseElementsAttr::get(RankedTensorType::get({}, scalar.getType()),
                                  attr);
  auto elements = dyn_cast<ElementsAttr>(attr);
  if (!elements || !isa<FloatType>(elements.getElementType()) ||
      !isSupportedElement(elements.getElementType()) ||
      isFloat8(elements.getElementType()))
    return std::nullopt;

  ConstantView view;
  view.elementType = cast<FloatType>(elements.getElementType());
  view.shape = llvm::to_vector(elements.getShapedType().getShape());
  if (!view.hasStaticShape())
    return std::nullopt;
  view.strides = computeSuffixProduct(view.shape);
  if (auto dense = dyn_cast<DenseElementsAttr>(attr)) {
    view.bytes = dense.getRawData();
    if (dense.isSplat())
      llvm::fill(view.strides, 0);
    return view;
  }

  // Nothing verifies a resource: its data may be elided, or of another size.
  auto resource = dyn_cast<DenseResourceElementsAttr>(attr);
  if (!resource ||
      static_cast<int64_t>(resource.getData().size()) !=
          elements.getNumElements() * view.elementType.getWidth() / 8)
    return std::nullopt;
  view.bytes = resource.getData();
  view.resource = resource.getRawHandle().getKey();
  return view;
}

/// Returns the stride with which the axes `group` of `view` can be walked as
/// one, if there is one.
static std::optional<int64_t> joinStrides(const ConstantView &view,
                                          ArrayRef<int64_t> group) {
  Dims axes = llvm::filter_to_vector(
      group, [&](int64_t axis) { return view.shape[axis] != 1; });
  if (axes.empty())
    return 0;
  for (auto [outer, inner] : llvm::zip(axes, llvm::drop_begin(axes)))
    if (view.strides[outer] != view.strides[inner] * view.shape[inner])
      return std::nullopt;
  return view.strides[axes.back()];
}

/// Makes `view`, which is of the operand of `reshape`, one of its result.
static LogicalResult applyReshape(ConstantView &view, Operation *reshape) {
  ArrayRef<int64_t> shape =
      cast<ShapedType>(reshape->getResult(0).getType()).getShape();
  SmallVector<int64_t> strides(shape.size());
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(reshape)) {
    for (auto [group, stride] :
         llvm::zip_equal(expand.getReassociationIndices(), view.strides)) {
      ArrayRef<int64_t> sizes = shape.slice(group.front(), group.size());
      if (stride == 0)
        continue;
      if (ShapedType::isDynamicShape(sizes))
        return failure();
      for (auto [axis, step] :
           llvm::zip_equal(group, computeSuffixProduct(sizes)))
        strides[axis] = stride * step;
    }
  } else if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(reshape)) {
    for (auto [group, stride] :
         llvm::zip_equal(collapse.getReassociationIndices(), strides)) {
      std::optional<int64_t> joined = joinStrides(view, group);
      if (!joined)
        return failure();
      stride = *joined;
    }
  } else {
    strides = view.strides;
  }
  view.shape = llvm::to_vector(shape);
  view.strides = strides;
  return success();
}

/// Makes `view`, which is of the input of `move`, one of its result.
static void applyMove(ConstantView &view, const Neighbour &move) {
  const Dims &from = move.getInputs().front().indexing;
  SmallVector<int64_t> strides;
  for (int64_t dim : move.getResultIndexing(0)) {
    const int64_t *axis = llvm::find(from, dim);
    strides.push_back(axis == from.end() ? 0
                                         : view.strides[axis - from.begin()]);
  }
  view.shape = llvm::to_vector(
      cast<ShapedType>(move.getOp()->getResult(0).getType()).getShape());
  view.strides = strides;
}

std::optional<ConstantView> ConstantView::match(Value value) {
  if (Attribute attr; matchPattern(value, m_Constant(&attr)))
    return viewAttribute(attr);
  Operation *op = value.getDefiningOp();
  if (!op)
    return std::nullopt;

  std::optional<ConstantView> view;
  if (isReshape(op)) {
    view = match(op->getOperand(0));
    if (view && failed(applyReshape(*view, op)))
      return std::nullopt;
  } else if (std::optional<Neighbour> move = Neighbour::describe(op);
             move && move->onlyMovesData()) {
    view = match(move->getInputs().front().value);
    if (view)
      applyMove(*view, *move);
  }
  if (!view)
    return std::nullopt;
  // Dynamic extents are refused where they matter, so static ones always agree.
  for (auto [size, stride] : llvm::zip_equal(view->shape, view->strides))
    if (ShapedType::isDynamic(size) && stride != 0)
      return std::nullopt;
  return view;
}

std::vector<double> ConstantView::getElements() const {
  unsigned width = elementType.getIntOrFloatBitWidth();
  const llvm::fltSemantics &semantics =
      FloatType(elementType).getFloatSemantics();
  const auto *data = reinterpret_cast<const uint8_t *>(bytes.data());
  std::vector<double> elements;
  forEachOffset(shape, strides, [&](int64_t offset) {
    APInt bits(width, 0);
    llvm::LoadIntFromMemory(bits, data + offset * (width / 8), width / 8);
    elements.push_back(APFloat(semantics, bits).convertToDouble());
  });
  return elements;
}

TypedAttr norm::roundToConstant(ArrayRef<double> elements,
                                RankedTensorType type, StringRef resource) {
  auto elementType = cast<FloatType>(type.getElementType());
  unsigned size = elementType.getWidth() / 8;
  std::vector<char> bytes(elements.size() * size);
  auto *next = reinterpret_cast<uint8_t *>(bytes.data());
  for (double element : elements) {
    APFloat rounded(element);
    bool losesInfo = false;
    rounded.convert(elementType.getFloatSemantics(),
                    APFloat::rmNearestTiesToEven, &losesInfo);
    if (!rounded.isFinite())
      return {};
    llvm::StoreIntToMemory(rounded.bitcastToAPInt(), next, size);
    next += size;
  }
  if (resource.empty() || bytes.empty())
    return DenseElementsAttr::getFromRawBuffer(type, bytes);
  return DenseResourceElementsAttr::get(
      type, resource,
      HeapAsmResourceBlob::allocateAndCopyWithAlign(bytes, size));
}
