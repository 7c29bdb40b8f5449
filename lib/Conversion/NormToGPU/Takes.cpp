//===- Takes.cpp - Values at other positions ------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Evaluator.h"
#include "Support/Division.h"
#include "Target/GPULimits.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::norm;

Expr Evaluator::gather(TakeOp take) {
  const Operand &table =
      op.inputs[cast<BlockArgument>(take.getValue()).getArgNumber()];
  SymbolicSize rows = getExtent(table.access.extents, take.getDims());
  Expr position = evaluate(take.getPosition());
  int64_t width = coords.vectorWidth;

  auto loadAt = [&](Expr row, std::optional<int64_t> elem) {
    Expr end = kernel.evaluate(rows).to(row.getType());
    Expr isNegative = row < 0;
    Expr isStray = isNegative | (row >= end);
    kernel.recordFault(
        whereInside(isStray, elem), NORM_INVALID_SHAPE,
        withPlace("a gather reads outside its tensor", take.getLoc()));
    Expr index =
        select(isStray, row.like(0), row).to(kernel.builder.getIndexType());
    Coordinates at = coords;
    at.axes.insert(at.axes.begin(), {Dims(take.getDims()), index, index});
    // An empty table has no row 0 to read in place of a stray one.
    if (rows.getStatic().value_or(0) > 0)
      return load(kernel, table, at);
    auto widen = [&](Expr value) {
      return Exprs{width > 1 ? value.broadcast(width) : value};
    };
    return choose(
               end > 0, [&] { return widen(load(kernel, table, at)); },
               [&] {
                 return widen(
                     Expr::constant(kernel.builder, take.getType(), 0));
               })
        .front();
  };
  if (!position.isVector())
    return loadAt(position, /*elem=*/std::nullopt);
  return concat(llvm::map_to_vector(llvm::seq(width), [&](int64_t elem) {
    return loadAt(position[elem], elem)[elem];
  }));
}

/// Returns what `lane` has of the floats `value`. Halves travel in pairs.
static Expr readLane(Expr value, Expr lane) {
  ImplicitLocOpBuilder &builder = value.getBuilder();
  Type element = value.getElementType(), i32 = builder.getI32Type();
  bool isHalf = element.getIntOrFloatBitWidth() == 16;
  if (isHalf && !value.isVector())
    return readLane(value.to(builder.getF32Type()), lane).to(element);
  Expr words = value;
  if (isHalf)
    words = value.wrap(vector::BitCastOp::create(
        builder, VectorType::get(value.getVectorWidth() / 2, i32), value));
  Value source = lane.to(i32), width = Expr::constant(builder, i32, kWarpSize);
  Exprs read =
      llvm::map_to_vector(llvm::seq(words.getVectorWidth()), [&](int64_t word) {
        return value.wrap(gpu::ShuffleOp::create(builder, words[word], source,
                                                 width, gpu::ShuffleMode::IDX)
                              .getShuffleResult());
      });
  if (!isHalf)
    return concat(read);
  Expr pairs = concat(read).broadcast(words.getVectorWidth());
  return value.wrap(vector::BitCastOp::create(
      builder, cast<VectorType>(value.getType()), pairs));
}

/// The position replaces some bits of an element's place in its part. The low
/// bits of that place choose an element of a vector, and the high ones a lane.
Expr Evaluator::takeInWarp(TakeOp take) {
  int64_t width = coords.vectorWidth, size = op.analysis.parts.lookup(take);
  int64_t stride = size / op.analysis.getExtent(take.getDims()).getFactor();
  int64_t mask = size - stride;
  int64_t bits = getConstantIntValue(take.getPosition()).value_or(0) * stride;
  Expr value = evaluate(take.getValue());
  if (stride < width)
    value = concat(llvm::map_to_vector(llvm::seq(width), [&](int64_t elem) {
      return value[(elem & ~mask) | (bits % width)];
    }));
  if (size <= width)
    return value;
  Expr lane = kernel.getThreadId() & ((kWarpSize - 1) & ~(mask / width));
  return readLane(value, lane | (bits / width));
}
