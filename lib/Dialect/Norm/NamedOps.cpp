//===- NamedOps.cpp - Verifiers and shapes of the named ops ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A comment such as (3) refers to the constraint of that number in the op's
// description.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Norm/NamedOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::norm;

FloatType norm::detail::getComputeType(Operation *op) {
  Builder builder(op->getContext());
  SmallVector<Type> types(op->getOperandTypes());
  // A momentum is the last operand. It allows statistics in its own type.
  TypeSwitch<Operation *>(op).Case<BatchNormOp, SyncBatchNormOp>(
      [&](auto batch) {
        if (batch.getDynamicMomentum() &&
            !getElementTypeOrSelf(batch.getMean()).isF64())
          types.pop_back();
      });
  bool hasDouble = llvm::any_of(
      types, [](Type type) { return getElementTypeOrSelf(type).isF64(); });
  return hasDouble ? builder.getF64Type() : builder.getF32Type();
}

//===----------------------------------------------------------------------===//
// Verification
//===----------------------------------------------------------------------===//

LogicalResult LayerNormOp::verify() {
  Dims kept = getKeptAxes(*this);
  return Checker(*this, getInput())
      .axes(getAxes())                       // (1)
      .epsilon(getEpsilonAttr())             // (2)
      .spans("scale", getScale(), getAxes()) // (3)
      .spans("bias", getBias(), getAxes())
      .spansAll("output", getOutput())    // (4)
      .statistic("mean", getMean(), kept) // (5)
      .statistic("rstd", getRstd(), kept)
      .statistic("variance", getVariance(), kept);
}

LogicalResult RMSNormOp::verify() {
  return Checker(*this, getInput())
      .axes(getAxes())                                   // (1)
      .epsilon(getEpsilonAttr())                         // (2)
      .spans("scale", getScale(), getAxes())             // (3)
      .spansAll("output", getOutput())                   // (4)
      .statistic("rstd", getRstd(), getKeptAxes(*this)); // (5)
}

LogicalResult L2NormOp::verify() {
  return Checker(*this, getInput())
      .axes(getAxes())                                    // (1)
      .epsilon(getEpsilonAttr())                          // (2)
      .spans("scale", getScale(), getAxes())              // (3)
      .spansAll("output", getOutput())                    // (4)
      .statistic("rnorm", getRnorm(), getKeptAxes(*this)) // (5)
      .floor(getFloorAttr());                             // (6)
}

LogicalResult GroupNormOp::verify() {
  int64_t channelAxis = getChannelAxis();
  return Checker(*this, getInput())
      .channelAxis(channelAxis)                // (1)
      .epsilon(getEpsilonAttr())               // (2)
      .spans("scale", getScale(), channelAxis) // (3)
      .spans("bias", getBias(), channelAxis)
      .spansAll("output", getOutput())          // (4)
      .groups(getGroups(), channelAxis)         // (6)
      .perGroup("mean", getMean(), getGroups()) // (5)
      .hasComputeType("mean", getMean())
      .perGroup("rstd", getRstd(), getGroups())
      .hasComputeType("rstd", getRstd());
}

LogicalResult BatchNormOp::verify() { return verifyBatchNorm(*this); }

LogicalResult BatchNormInferenceOp::verify() {
  Dims kept = getKeptAxes(*this);
  return Checker(*this, getInput())
      .axes(getAxes())                // (1)
      .epsilon(getEpsilonAttr())      // (2)
      .spans("mean", getMean(), kept) // (3)
      .spans("variance", getVariance(), kept)
      .spans("scale", getScale(), kept)
      .spans("bias", getBias(), kept)
      .spansAll("output", getOutput()); // (4)
}

LogicalResult LRNOp::verify() {
  return checkWindow(*this)            // (1) to (3)
      .spansAll("output", getOutput()) // (4)
      .spansAll("base", getBase())     // (5)
      .hasComputeType("base", getBase());
}

//===----------------------------------------------------------------------===//
// Result shapes
//===----------------------------------------------------------------------===//

/// Reifies an op whose first result has the shape of its input, and whose other
/// results have the extents that `getOtherShape` derives from it.
static LogicalResult
reifyFromInput(Operation *op, OpBuilder &builder,
               ReifiedRankedShapedTypeDims &shapes,
               function_ref<Extents(const Extents &input)> getOtherShape) {
  Extents input =
      tensor::getMixedSizes(builder, op->getLoc(), op->getOperand(0));
  for (OpResult result : op->getResults())
    shapes.push_back(conformExtents(
        builder, op->getLoc(),
        result.getResultNumber() == 0 ? input : getOtherShape(input),
        cast<ShapedType>(result.getType())));
  return success();
}

LogicalResult norm::reifyAlong(Operation *op, ArrayRef<int64_t> axes,
                               OpBuilder &builder,
                               ReifiedRankedShapedTypeDims &shapes) {
  return reifyFromInput(op, builder, shapes, [&](const Extents &input) {
    return llvm::map_to_vector(axes, [&](int64_t axis) { return input[axis]; });
  });
}

LogicalResult
LayerNormOp::reifyResultShapes(OpBuilder &builder,
                               ReifiedRankedShapedTypeDims &shapes) {
  return reifyAlong(*this, getKeptAxes(*this), builder, shapes);
}

LogicalResult
RMSNormOp::reifyResultShapes(OpBuilder &builder,
                             ReifiedRankedShapedTypeDims &shapes) {
  return reifyAlong(*this, getKeptAxes(*this), builder, shapes);
}

LogicalResult L2NormOp::reifyResultShapes(OpBuilder &builder,
                                          ReifiedRankedShapedTypeDims &shapes) {
  return reifyAlong(*this, getKeptAxes(*this), builder, shapes);
}

LogicalResult
BatchNormOp::reifyResultShapes(OpBuilder &builder,
                               ReifiedRankedShapedTypeDims &shapes) {
  return reifyAlong(*this, getKeptAxes(*this), builder, shapes);
}

LogicalResult
BatchNormInferenceOp::reifyResultShapes(OpBuilder &builder,
                                        ReifiedRankedShapedTypeDims &shapes) {
  return reifyAlong(*this, getKeptAxes(*this), builder, shapes);
}

LogicalResult
GroupNormOp::reifyResultShapes(OpBuilder &builder,
                               ReifiedRankedShapedTypeDims &shapes) {
  return reifyFromInput(*this, builder, shapes, [&](const Extents &input) {
    return Extents{input.front(), builder.getIndexAttr(getGroups())};
  });
}

LogicalResult LRNOp::reifyResultShapes(OpBuilder &builder,
                                       ReifiedRankedShapedTypeDims &shapes) {
  return reifyFromInput(*this, builder, shapes,
                        [](const Extents &input) { return input; });
}
