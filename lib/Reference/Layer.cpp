//===- Layer.cpp - The operands and results of a named op -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Reference/Layer.h"
#include "Reference/Reductions.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::reference;

//===----------------------------------------------------------------------===//
// Layer
//===----------------------------------------------------------------------===//

Layer::Layer(Operation *op, Value input, Frame &frame)
    : x(frame[input]), op(op), frame(frame), inputShape(x.getShape()) {
  for (Value operand : op->getOperands())
    if (NumberType::get(operand.getType()) == kF64)
      computeType = kF64;
}

LogicalResult Layer::splitChannels(int64_t axis, int64_t groups) {
  if (inputShape[axis] % groups != 0)
    return status = op->emitOpError()
                    << "has " << groups << " groups, which do not divide its "
                    << inputShape[axis] << " channels";
  Shape domain = inputShape;
  domain[axis] /= groups;
  domain.insert(domain.begin() + axis, groups);
  channelAxis = axis;
  x = split(x, domain);
  return success();
}

Array Layer::split(const Array &array, ArrayRef<int64_t> domain) const {
  if (!channelAxis)
    return array;
  int64_t axis = *channelAxis;
  Shape strides(array.getStrides());
  strides.insert(strides.begin() + axis, strides[axis] * domain[axis + 1]);
  return array.view(domain, strides);
}

bool Layer::expect(Value operand, StringRef name, ArrayRef<int64_t> shape) {
  if (operand && status.succeeded())
    status = expectShape(op, name, frame[operand].getShape(), shape);
  return operand && status.succeeded();
}

Array Layer::read(Value operand, StringRef name, ArrayRef<int64_t> axes,
                  Real ifAbsent) {
  if (!expect(operand, name, getExtents(inputShape, axes)))
    return Array::splat(x.getShape(), ifAbsent);
  return split(frame[operand].broadcast(inputShape, axes), x.getShape());
}

Array Layer::readAll(Value operand, StringRef name) {
  return read(operand, name,
              getComplement({}, static_cast<int64_t>(inputShape.size())));
}

Array Layer::readStatistic(Value operand, StringRef name,
                           ArrayRef<int64_t> dims) {
  if (!expect(operand, name, getExtents(x.getShape(), dims)))
    return Array::splat(x.getShape(), 0);
  return frame[operand].broadcast(x.getShape(), dims);
}

void Layer::write(Value result, const Array &array) {
  if (!result)
    return;
  NumberType type = getNumberType(result);
  forEachPoint({array}, [&](ArrayRef<Number *> elements) {
    *elements[0] = roundTo(*elements[0], type);
  });
  frame.set(result, array);
}

void Layer::write(Value result, const Array &array, ArrayRef<int64_t> axes) {
  write(result, array.reshape(getExtents(inputShape, axes)));
}

void Layer::writeAll(Value result, const Array &array) {
  write(result, array.reshape(inputShape));
}

//===----------------------------------------------------------------------===//
// Terms that an op shares with its gradient
//===----------------------------------------------------------------------===//

Number reference::applyStatistics(const Number &x, const Number &mean,
                                  const Number &rstd, const Number &scale,
                                  const Number &bias, NumberType computeType,
                                  bool centred) {
  Number h = (x - mean) * rstd;
  Real k = centred ? 1 + mean.getReach() * rstd.getReach() : 0;
  return widen(h * scale + bias,
               getTolerance(computeType) *
                   (scale.getReach() * (k + h.getReach()) + bias.getReach()));
}

Number reference::getRstd(const Number &variance, Real epsilon) {
  return propagate(variance,
                   [&](Real value) { return 1 / std::sqrt(value + epsilon); });
}

Response::Base Response::getBase(const Group &x, int64_t index) const {
  // The terms are not negative, so their sum needs no compensation.
  Group neighbours = getWindow(x, index, before, after);
  Number squares;
  for (int64_t j = 0; j < neighbours.size(); ++j)
    squares = squares + neighbours[j] * neighbours[j];
  Number weighted = Number(alpha) * squares;
  Number base = Number(k) + weighted;
  Number stored = widen(base, tolerance * (std::abs(k) + weighted.getReach()));
  // Beyond the power's own error, k and alpha of opposite signs cancel.
  return {stored, k * alpha < 0 ? stored : base};
}

Number Response::getPower(const Number &base) const {
  // A power that is finite stays so, since its product with 0 is 0. This one
  // makes every other product overflow.
  constexpr Real kHuge = 0x1p8000L;
  return propagate(base, [&](Real value) {
    Real power = std::pow(value, -beta);
    return std::isnormal(value) ? std::clamp(power, -kHuge, kHuge) : power;
  });
}

Real Response::getCondition(const Number &base) const {
  Real exponent = std::abs(beta * std::log(std::abs(base.value)));
  return 1 + (std::isfinite(exponent) ? exponent : 0);
}
