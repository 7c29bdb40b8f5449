//===- RandomReductions.cpp - Upstream's reductions at random -------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ProgramBuilder.h"
#include "Reference/Array.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::test;

using reference::getComplement;

/// Passes `scalar` through a tensor, as StableHLO's converter does.
static Value wrap(OpBuilder &builder, Location loc, Value scalar) {
  Value tensor = tensor::FromElementsOp::create(
      builder, loc, RankedTensorType::get({}, scalar.getType()), scalar);
  return tensor::ExtractOp::create(builder, loc, tensor, ValueRange());
}

Tensor ProgramBuilder::sum(const Tensor &input, ArrayRef<int64_t> positions) {
  Type term = input.getElementType(), element = term;
  if (term.getIntOrFloatBitWidth() < 32 && random.chance(80))
    element = builder.getF32Type();
  Axes axes = select(input.axes, getComplement(positions, input.getRank()));
  Value init = random.chance(15)
                   ? addArgument(axes, element).value
                   : createFilled(createReduced(input, positions, element), 0);
  auto add = [&](OpBuilder &inner, Location loc, ValueRange scalars) {
    Value wide = scalars[0];
    if (element != term)
      wide = arith::ExtFOp::create(inner, loc, element, wide);
    if (random.chance(20))
      wide = math::AbsFOp::create(inner, loc, wide);
    bool wraps = random.chance(20);
    Value partial = wraps ? wrap(inner, loc, scalars[1]) : scalars[1];
    Value total = arith::AddFOp::create(inner, loc, wide, partial);
    if (wraps)
      total = wrap(inner, loc, total);
    linalg::YieldOp::create(inner, loc, total);
  };
  return {linalg::ReduceOp::create(builder, input.value, init, positions, add)
              .getResult(0),
          axes};
}

Tensor ProgramBuilder::takeExtremum(const Tensor &input,
                                    ArrayRef<int64_t> positions) {
  using Kind = arith::AtomicRMWKind;
  Kind kind = random.pick({Kind::maximumf, Kind::maximumf, Kind::maximumf,
                           Kind::maxnumf, Kind::minimumf, Kind::minnumf});
  double start = kind == Kind::maximumf   ? -HUGE_VAL
                 : kind == Kind::minimumf ? HUGE_VAL
                                          : NAN;
  Value init =
      createFilled(createReduced(input, positions, input.getElementType()),
                   random.chance(20) ? 0.5 : start);
  auto combine = [&](OpBuilder &inner, Location loc, ValueRange scalars) {
    linalg::YieldOp::create(
        inner, loc,
        arith::getReductionOp(kind, inner, loc, scalars[0], scalars[1]));
  };
  return {
      linalg::ReduceOp::create(builder, input.value, init, positions, combine)
          .getResult(0),
      select(input.axes, getComplement(positions, input.getRank()))};
}

Tensor ProgramBuilder::quantize(Tensor input, Shape positions) {
  input = convert(input, builder.getF32Type());
  int64_t last = positions.back(),
          part = random.pick({0, 0, 2, 8, 24, 32, 128});
  if (Axis axis = input.axes[last]; part > 0 && axis.extent % part == 0) {
    input = split(input, last, {axis.extent / part, axis.dynamic}, {part});
    positions = {last + 1};
  }
  auto fill = [&](const Tensor &like, double number) {
    return createFilled(createEmptyLike(like, like.getElementType()), number);
  };
  Type type = random.pick<Type>({builder.getType<Float8E4M3FNType>(),
                                 builder.getType<Float8E5M2Type>(),
                                 builder.getI8Type()});
  double top = type.isInteger() ? 120 : 448;

  Tensor scale = takeExtremum(
      {math::AbsFOp::create(builder, input.value), input.axes}, positions);
  scale.value =
      arith::MaximumFOp::create(builder, scale.value, fill(scale, 0.01));
  scale.value = arith::DivFOp::create(builder, scale.value, fill(scale, top));
  Value scales =
      broadcastLike(scale, getComplement(positions, input.getRank()), input);
  if (random.chance(25))
    scale = convert(scale, builder.getType<Float8E8M0FNUType>());
  addResult(random.chance(25)
                ? transpose(scale, random.permutation(scale.getRank()))
                : scale);

  // Unlike the others, these make a number of a NaN, so that an integer has it.
  Value scaled = arith::DivFOp::create(builder, input.value, scales);
  scaled = arith::MinNumFOp::create(builder, scaled, fill(input, top));
  scaled = arith::MaxNumFOp::create(builder, scaled, fill(input, -top));
  if (!type.isInteger())
    return convert({scaled, input.axes}, type);
  return {arith::FPToSIOp::create(builder, getTensorType(input.axes, type),
                                  math::RoundEvenOp::create(builder, scaled)),
          input.axes};
}

Tensor ProgramBuilder::softmax(const Tensor &input, int64_t position) {
  Value empty = createEmptyLike(input, input.getElementType());
  return {linalg::SoftmaxOp::create(builder, empty.getType(), input.value,
                                    empty, position)
              ->getResult(0),
          input.axes};
}
