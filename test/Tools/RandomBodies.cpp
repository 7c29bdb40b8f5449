//===- RandomBodies.cpp - Any norm.generic, at random ---------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Norm/GenericBuilder.h"
#include "RandomLayer.h"
#include "Support/Expr.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::test;

namespace {
/// A value of the body, and the dimensions that it varies along.
struct Term {
  Expr value;
  DimSet dims;
};
} // namespace

/// Returns a value that looks along `dims`, which have `count` points, at
/// `term`.
static Term lookAlong(Random &random, const Term &term, const Dims &dims,
                      int64_t count) {
  ImplicitLocOpBuilder &body = term.value.getBuilder();
  Expr x = term.value;
  Type type = x.getType();
  DimSet along = toDimSet(dims, term.dims.size()), kept = term.dims & ~along;
  switch (random.below(15)) {
  case 12:
  case 13:
  case 14: {
    if (count == 0)
      return term;
    // A slice, or the elements in reverse.
    Expr position = Expr::constant(body, body.getI64Type(),
                                   static_cast<double>(random.below(count)));
    if (random.chance(30)) {
      position =
          (count - 1) - x.wrap(IndexOp::create(body, body.getIndexType(), dims))
                            .to(position.getType());
      kept |= along;
    }
    return {x.wrap(TakeOp::create(body, type, x, position, dims)), kept};
  }
  case 0:
    return {x.wrap(WindowSumOp::create(body, type, x, dims, 1, 2)),
            term.dims | along};
  case 1:
  case 2:
  case 3: {
    auto moments =
        ScaledMomentsOp::create(body, type, type, type, x, dims, APFloat(0.25));
    Expr factor = x.wrap(moments.getFactor());
    Expr rstd = rsqrt(factor * factor * 0.25 + x.wrap(moments.getVariance()));
    return {(x * factor - x.wrap(moments.getMean())) * rstd, term.dims};
  }
  case 4:
  case 5:
  case 6: {
    Expr total = x.wrap(SumOp::create(body, type, x, dims));
    return {total / max(x.wrap(CountOp::create(body, type, dims)), 1), kept};
  }
  case 7:
    return {x.wrap(MinOp::create(body, type, x, dims)), kept};
  default:
    return {x.wrap(MaxOp::create(body, type, x, dims)), kept};
  }
}

Tensor test::addAnyBody(Layer &layer) {
  Random &random = layer.random;
  Shape row = prepareRows(layer);
  const Axes &axes = layer.x.axes;
  int64_t rank = layer.x.getRank();
  ImplicitLocOpBuilder &builder = layer.builder;
  GenericBuilder generic(
      builder.getLoc(),
      tensor::getMixedSizes(builder, builder.getLoc(), layer.x.value));
  Type type = layer.x.getElementType().isF64() ? builder.getF64Type()
                                               : builder.getF32Type();
  auto read = [&](const Tensor &tensor, const Dims &dims) {
    return Term{Expr(generic.body(), generic.read(tensor.value, dims)).to(type),
                toDimSet(dims, rank)};
  };

  Dims all = getOtherDims({}, rank);
  SmallVector<Term> terms = {read(layer.x, all)};
  for (int64_t steps = random.between(1, 4); steps > 0; --steps) {
    // Most are over the rows, or over their ends.
    Dims dims = random.chance(25)
                    ? random.subset(rank, 50)
                    : Dims(ArrayRef(row).take_back(random.between(1, rank)));
    Term next = lookAlong(
        random, random.chance(70) ? terms.back() : random.pick<Term>(terms),
        dims, getNumElements(getExtents(select(axes, dims))));
    terms.push_back(next);
    if (random.chance(20))
      continue;
    Dims positions = random.subset(rank, 70);
    Term other =
        random.chance(75)
            ? terms.front()
            : read(layer.program.addArgument(select(axes, positions), type),
                   positions);
    terms.push_back({other.value - next.value * 0.5, other.dims | next.dims});
  }

  SmallVector<Axes> shapes;
  for (const Term &term : terms) {
    if (&term != &terms.back() && !random.chance(30))
      continue;
    Dims dims = toDims(term.dims | toDimSet(random.subset(rank, 10), rank));
    if (random.chance(15))
      std::reverse(dims.begin(), dims.end());
    shapes.push_back(select(axes, dims));
    generic.write(term.value, dims, getTensorType(shapes.back(), type));
  }
  GenericOp op = generic.create(builder);
  for (auto [result, shape] : llvm::zip(op.getResults().drop_back(), shapes))
    layer.program.addResult({result, shape});
  return {op.getResults().back(), shapes.back()};
}
