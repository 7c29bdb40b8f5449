//===- GradOps.cpp - Verifiers and shapes of the backward ops -------------===//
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

using namespace mlir;
using namespace mlir::norm;

//===----------------------------------------------------------------------===//
// Verification
//===----------------------------------------------------------------------===//

static LogicalResult verifyOverAxes(ApplyOp op, ArrayRef<int64_t> axes) {
  Dims kept = getOtherDims(axes, op.getInput().getType().getRank());
  ArrayRef<int64_t> parameterAxes =
      op.getParameterAxes().value_or(ArrayRef<int64_t>());
  return Checker(op, op.getInput())
      .axes(axes) // (2)
      .increasingAxes("parameter_axes", parameterAxes)
      .require(op.getParameterAxes() ||
                   (!op.getScale() && !op.getBias()), // (3)
               "needs 'parameter_axes' for its 'scale' or 'bias'")
      .spans("scale", op.getScale(), parameterAxes)
      .spans("bias", op.getBias(), parameterAxes)
      .spansAll("output", op.getOutput()) // (4)
      .spans("mean", op.getMean(), kept)  // (5)
      .spans("rstd", op.getRstd(), kept);
}

static LogicalResult verifyOverGroups(ApplyOp op, int64_t groups,
                                      int64_t channelAxis) {
  return Checker(op, op.getInput())
      .require(!op.getParameterAxes(), "'parameter_axes' needs 'axes'") // (3)
      .channelAxis(channelAxis)
      .spans("scale", op.getScale(), channelAxis)
      .spans("bias", op.getBias(), channelAxis)
      .spansAll("output", op.getOutput()) // (4)
      .groups(groups, channelAxis)
      .perGroup("mean", op.getMean(), groups)
      .perGroup("rstd", op.getRstd(), groups);
}

LogicalResult ApplyOp::verify() {
  std::optional<ArrayRef<int64_t>> axes = getAxes();
  std::optional<int64_t> groups = getGroups(), channelAxis = getChannelAxis();
  if (axes && !groups && !channelAxis) // (1)
    return verifyOverAxes(*this, *axes);
  if (!axes && groups && channelAxis)
    return verifyOverGroups(*this, *groups, *channelAxis);
  return emitOpError("needs either 'axes', or 'groups' and 'channel_axis'");
}

LogicalResult LayerNormGradOp::verify() {
  Dims kept = getKeptAxes(*this);
  Checker check = checkGradients(*this).axes(getAxes()); // (1), (2)
  return checkParameters(check, *this, getAxes())        // (3)
      .spans("mean", getMean(), kept)                    // (4)
      .spans("rstd", getRstd(), kept);
}

LogicalResult RMSNormGradOp::verify() {
  return checkGradients(*this)               // (2)
      .axes(getAxes())                       // (1)
      .spans("scale", getScale(), getAxes()) // (3)
      .spans("grad_scale", getGradScale(), getAxes())
      .spans("rstd", getRstd(), getKeptAxes(*this)); // (4)
}

LogicalResult L2NormGradOp::verify() {
  return checkGradients(*this)               // (2)
      .axes(getAxes())                       // (1)
      .spans("scale", getScale(), getAxes()) // (3)
      .spans("grad_scale", getGradScale(), getAxes())
      .spans("rnorm", getRnorm(), getKeptAxes(*this)) // (4)
      .floor(getFloorAttr());                         // (5)
}

LogicalResult GroupNormGradOp::verify() {
  int64_t channelAxis = getChannelAxis();
  Checker check = checkGradients(*this).channelAxis(channelAxis); // (1), (2)
  return checkParameters(check, *this, channelAxis)               // (3)
      .groups(getGroups(), channelAxis)                           // (5)
      .perGroup("mean", getMean(), getGroups())                   // (4)
      .perGroup("rstd", getRstd(), getGroups());
}

LogicalResult BatchNormGradOp::verify() {
  FloatAttr epsilon = getEpsilonAttr();
  Dims kept = getKeptAxes(*this);
  Checker check = checkGradients(*this).axes(getAxes()); // (1), (2)
  checkParameters(check, *this, kept)                    // (3)
      .spans("mean", getMean(), kept)                    // (4)
      .spans("rstd", getRstd(), kept)
      .require(
          epsilon ? !getMean() && !getRstd() : getMean() && getRstd(), // (5)
          "needs either 'mean' and 'rstd', or 'epsilon' to recompute them");
  return epsilon ? check.epsilon(epsilon) : check; // (6)
}

LogicalResult BatchNormInferenceGradOp::verify() {
  Dims kept = getKeptAxes(*this);
  Checker check = checkGradients(*this).axes(getAxes()); // (1), (2)
  return checkParameters(check, *this, kept)             // (3)
      .spans("mean", getMean(), kept)                    // (4)
      .spans("variance", getVariance(), kept)
      .epsilon(getEpsilonAttr()); // (5)
}

LogicalResult LRNGradOp::verify() {
  return failure(failed(checkWindow(*this)) ||   // (1) to (3)
                 failed(checkGradients(*this))); // (4)
}

//===----------------------------------------------------------------------===//
// Result shapes
//===----------------------------------------------------------------------===//

LogicalResult ApplyOp::reifyResultShapes(OpBuilder &builder,
                                         ReifiedRankedShapedTypeDims &shapes) {
  return reifyAlong(*this, {}, builder, shapes);
}

LogicalResult
LayerNormGradOp::reifyResultShapes(OpBuilder &builder,
                                   ReifiedRankedShapedTypeDims &shapes) {
  return reifyAlong(*this, getAxes(), builder, shapes);
}

LogicalResult
RMSNormGradOp::reifyResultShapes(OpBuilder &builder,
                                 ReifiedRankedShapedTypeDims &shapes) {
  return reifyAlong(*this, getAxes(), builder, shapes);
}

LogicalResult
L2NormGradOp::reifyResultShapes(OpBuilder &builder,
                                ReifiedRankedShapedTypeDims &shapes) {
  return reifyAlong(*this, getAxes(), builder, shapes);
}

LogicalResult
GroupNormGradOp::reifyResultShapes(OpBuilder &builder,
                                   ReifiedRankedShapedTypeDims &shapes) {
  return reifyAlong(*this, getChannelAxis(), builder, shapes);
}

LogicalResult
BatchNormGradOp::reifyResultShapes(OpBuilder &builder,
                                   ReifiedRankedShapedTypeDims &shapes) {
  return reifyAlong(*this, getKeptAxes(*this), builder, shapes);
}

LogicalResult BatchNormInferenceGradOp::reifyResultShapes(
    OpBuilder &builder, ReifiedRankedShapedTypeDims &shapes) {
  return reifyAlong(*this, getKeptAxes(*this), builder, shapes);
}

LogicalResult
LRNGradOp::reifyResultShapes(OpBuilder &builder,
                             ReifiedRankedShapedTypeDims &shapes) {
  return reifyAlong(*this, {}, builder, shapes);
}
