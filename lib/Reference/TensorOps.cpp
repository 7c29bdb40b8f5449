//===- TensorOps.cpp - Reshapes, slices and the other tensor ops ----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Reference/Interpreter.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::reference;

using Result = FailureOr<Array>;

/// Returns a tensor of the type of `op`'s result that holds only `element`.
static Result fill(Operation *op, ValueRange dynamicExtents,
                   const Number &element, const Frame &frame) {
  FailureOr<Shape> shape = frame.getIndices(
      getMixedValues(getDeclaredShape(op->getResult(0).getType()),
                     dynamicExtents, op->getContext()));
  if (failed(shape) || failed(checkShape(op->getLoc(), *shape)))
    return failure();
  return Array::splat(*shape, element);
}

static Result reshape(Operation *op, const Array &source,
                      ArrayRef<int64_t> shape) {
  if (failed(checkShape(op->getLoc(), shape)))
    return failure();
  if (getNumElements(shape) != source.size())
    return op->emitOpError()
           << "cannot reshape " << formatShape(source.getShape()) << " to "
           << formatShape(shape);
  return source.reshape(shape);
}

/// Returns the part of `whole` that `op` names, at the rank of `whole`.
static Result slice(OffsetSizeAndStrideOpInterface op, const Array &whole,
                    const Frame &frame) {
  FailureOr<Shape> offsets = frame.getIndices(op.getMixedOffsets());
  FailureOr<Shape> sizes = frame.getIndices(op.getMixedSizes());
  FailureOr<Shape> steps = frame.getIndices(op.getMixedStrides());
  if (failed(offsets) || failed(sizes) || failed(steps) ||
      failed(checkShape(op.getLoc(), *sizes)))
    return failure();
  if (getNumElements(*sizes) == 0)
    return Array::dense(*sizes);

  int64_t shift = 0;
  Shape strides;
  for (auto [offset, size, step, extent, stride] : llvm::zip(
           *offsets, *sizes, *steps, whole.getShape(), whole.getStrides())) {
    Real last = offset + Real(size - 1) * step;
    if (offset < 0 || offset >= extent || last < 0 || last >= extent)
      return op.emitOpError() << "leaves the bounds of a tensor of shape "
                              << formatShape(whole.getShape());
    shift += offset * stride;
    strides.push_back(step * stride);
  }
  return whole.view(*sizes, strides, shift);
}

static Result evaluateOp(tensor::EmptyOp op, const Frame &frame) {
  return fill(op, op.getDynamicSizes(), Number::unconstrained(), frame);
}

static Result evaluateOp(tensor::SplatOp op, const Frame &frame) {
  return fill(op, op.getDynamicSizes(), *frame[op.getInput()].data(), frame);
}

static Result evaluateOp(tensor::FromElementsOp op, const Frame &frame) {
  Array result = Array::dense(op.getType().getShape());
  for (auto [index, element] : llvm::enumerate(op.getElements()))
    result.data()[index] = *frame[element].data();
  return result;
}

static Result evaluateOp(tensor::DimOp op, const Frame &frame) {
  Array source = frame[op.getSource()];
  FailureOr<Shape> axis = frame.getIndices({op.getIndex()});
  if (failed(axis))
    return failure();
  if (axis->front() < 0 || axis->front() >= source.getRank())
    return op.emitOpError() << "asks for axis " << axis->front()
                            << " of a tensor of rank " << source.getRank();
  return Array(Real(source.getShape()[axis->front()]));
}

static Result evaluateOp(tensor::CastOp op, const Frame &frame) {
  return frame[op.getSource()];
}

static Result evaluateOp(tensor::CollapseShapeOp op, const Frame &frame) {
  Array source = frame[op.getSrc()];
  Shape shape;
  for (const ReassociationIndices &axes : op.getReassociationIndices())
    shape.push_back(getNumElements(getExtents(source.getShape(), axes)));
  return reshape(op, source, shape);
}

static Result evaluateOp(tensor::ExpandShapeOp op, const Frame &frame) {
  FailureOr<Shape> shape = frame.getIndices(op.getMixedOutputShape());
  if (failed(shape))
    return failure();
  return reshape(op, frame[op.getSrc()], *shape);
}

static Result evaluateOp(tensor::ReshapeOp op, const Frame &frame) {
  Array extents = frame[op.getShape()].clone();
  Shape shape;
  for (const Number &extent : ArrayRef(extents.data(), extents.size()))
    shape.push_back(static_cast<int64_t>(extent.value));
  return reshape(op, frame[op.getSource()], shape);
}

static Result evaluateOp(tensor::ExtractSliceOp op, const Frame &frame) {
  Result part = slice(op, frame[op.getSource()], frame);
  if (failed(part))
    return failure();
  llvm::SmallBitVector dropped = op.getDroppedDims();
  Shape kept = getComplement({}, part->getRank());
  llvm::erase_if(kept, [&](int64_t axis) { return dropped[axis]; });
  return part->view(getExtents(part->getShape(), kept),
                    getExtents(part->getStrides(), kept));
}

static Result evaluateOp(tensor::InsertSliceOp op, const Frame &frame) {
  Array whole = frame[op.getDest()].clone();
  Result part = slice(op, whole, frame);
  if (failed(part))
    return failure();
  Result source = reshape(op, frame[op.getSource()], part->getShape());
  if (failed(source))
    return failure();
  part->assign(*source);
  return whole;
}

static Result evaluateOp(tensor::PadOp op, const Frame &frame) {
  Value filler = op.getConstantPaddingValue();
  if (!filler || !frame.contains(filler))
    return emitUnsupported(op) << " with a value that its body computes";
  FailureOr<Shape> low = frame.getIndices(op.getMixedLowPad());
  FailureOr<Shape> high = frame.getIndices(op.getMixedHighPad());
  if (failed(low) || failed(high))
    return failure();
  Array source = frame[op.getSource()];
  Shape shape(source.getShape());
  for (auto [extent, before, after] : llvm::zip(shape, *low, *high)) {
    if (before < 0 || after < 0)
      return emitUnsupported(op) << " by a negative amount";
    if (llvm::AddOverflow(extent, before, extent) ||
        llvm::AddOverflow(extent, after, extent))
      return emitError(op.getLoc(), "the padded extent overflows 64 bits");
  }
  if (failed(checkShape(op.getLoc(), shape)))
    return failure();

  Array whole = Array::splat(shape, *frame[filler].data()).clone();
  int64_t shift = 0;
  for (auto [before, stride] : llvm::zip(*low, whole.getStrides()))
    shift += before * stride;
  whole.view(source.getShape(), whole.getStrides(), shift).assign(source);
  return whole;
}

static Result evaluateOp(tensor::ConcatOp op, const Frame &frame) {
  uint64_t axis = op.getDim();
  Shape shape(frame[op.getInputs().front()].getShape());
  for (Value input : op.getInputs().drop_front())
    shape[axis] += frame[input].getShape()[axis];
  if (failed(checkShape(op.getLoc(), shape)))
    return failure();

  Array whole = Array::dense(shape);
  int64_t shift = 0;
  for (auto [index, input] : llvm::enumerate(op.getInputs())) {
    Array source = frame[input];
    shape[axis] = source.getShape()[axis];
    if (failed(
            expectShape(op, "input " + Twine(index), source.getShape(), shape)))
      return failure();
    whole.view(shape, whole.getStrides(), shift).assign(source);
    shift += shape[axis] * whole.getStrides()[axis];
  }
  return whole;
}

static Result evaluateOp(tensor::ExtractOp op, const Frame &frame) {
  FailureOr<ScalarProgram> program =
      ScalarProgram::get({op}, {}, op.getResult(), frame);
  if (failed(program))
    return failure();
  return program->map({}, {}).front();
}

LogicalResult reference::evaluateTensorOp(Operation *op, Frame &frame) {
  using namespace tensor;
  Result result =
      TypeSwitch<Operation *, Result>(op)
          .Case<CastOp, CollapseShapeOp, ConcatOp, DimOp, EmptyOp,
                ExpandShapeOp, ExtractOp, ExtractSliceOp, FromElementsOp,
                InsertSliceOp, PadOp, ReshapeOp, SplatOp>(
              [&](auto known) { return evaluateOp(known, frame); })
          .Default([](Operation *other) { return emitUnsupported(other); });
  if (succeeded(result))
    frame.set(op->getResult(0), *result);
  return result;
}
