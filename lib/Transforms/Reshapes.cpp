//===- Reshapes.cpp - Splitting and merging the axes of tensors -----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Reshapes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::norm;

AxisSplits norm::getTrivialSplits(ArrayRef<OpFoldResult> extents) {
  AxisSplits splits;
  for (OpFoldResult extent : extents)
    splits.push_back({extent});
  return splits;
}

Extents norm::flatten(ArrayRef<Extents> splits) {
  Extents extents;
  for (const Extents &split : splits)
    llvm::append_range(extents, split);
  return extents;
}

OpFoldResult norm::divideExtent(ImplicitLocOpBuilder &builder,
                                OpFoldResult extent, int64_t divisor) {
  if (std::optional<int64_t> size = getConstantIntValue(extent))
    return builder.getIndexAttr(*size / divisor);
  return builder.createOrFold<arith::DivUIOp>(
      cast<Value>(extent), arith::ConstantIndexOp::create(builder, divisor));
}

static SmallVector<ReassociationIndices>
getReassociation(ArrayRef<Extents> splits) {
  SmallVector<ReassociationIndices> groups;
  int64_t next = 0;
  for (const Extents &split : splits) {
    int64_t first = std::exchange(next, next + split.size());
    groups.push_back(llvm::to_vector<2>(llvm::seq(first, next)));
  }
  return groups;
}

/// Returns the type that collapsing `type` by `groups` gives.
static RankedTensorType
getCollapsedType(RankedTensorType type, ArrayRef<ReassociationIndices> groups) {
  return tensor::CollapseShapeOp::inferCollapsedType(type, groups);
}

Value norm::castTensor(ImplicitLocOpBuilder &builder, Value tensor, Type type) {
  if (tensor.getType() == type)
    return tensor;
  return tensor::CastOp::create(builder, type, tensor);
}

Value norm::splitAxes(ImplicitLocOpBuilder &builder, Value tensor,
                      ArrayRef<Extents> splits) {
  Extents extents = flatten(splits);
  if (extents.size() == splits.size())
    return tensor;

  // An axis that stays whole keeps its own extent, static or not.
  SmallVector<ReassociationIndices> groups = getReassociation(splits);
  for (auto [axis, group] : llvm::enumerate(groups))
    if (group.size() == 1)
      extents[group.front()] =
          tensor::getMixedSize(builder, builder.getLoc(), tensor, axis);
  RankedTensorType type = cast<RankedTensorType>(tensor.getType())
                              .clone(decomposeMixedValues(extents).first);

  // With two dynamic extents in a group, equal types may hide unequal shapes.
  auto isDetermined = [&](const ReassociationIndices &group) {
    return llvm::count_if(group, [&](int64_t axis) {
             return type.isDynamicDim(axis);
           }) < 2;
  };
  if (auto collapse = tensor.getDefiningOp<tensor::CollapseShapeOp>())
    if (collapse.getSrcType() == type &&
        collapse.getReassociationIndices() == groups &&
        llvm::all_of(groups, isDetermined))
      return collapse.getSrc();

  Value source = castTensor(builder, tensor, getCollapsedType(type, groups));
  return tensor::ExpandShapeOp::create(builder, type, source, groups, extents);
}

Value norm::mergeAxes(ImplicitLocOpBuilder &builder, Value tensor,
                      ArrayRef<Extents> splits, Type type) {
  if (flatten(splits).size() != splits.size())
    tensor = tensor::CollapseShapeOp::create(builder, tensor,
                                             getReassociation(splits));
  return castTensor(builder, tensor, type);
}
