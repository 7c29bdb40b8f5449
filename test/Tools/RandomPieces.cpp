//===- RandomPieces.cpp - Concatenations, pads and sibling norms ----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NormDialect/Dialect/NormOps.h"
#include "ProgramBuilder.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::test;

Tensor ProgramBuilder::extend(const Tensor &input, int64_t position,
                              int64_t more) {
  int64_t before = random.pick<int64_t>({0, more, random.below(more + 1)});
  Axes axes = input.axes;
  axes[position].extent += more;
  Type element = input.getElementType();
  if (random.chance(35)) {
    SmallVector<OpFoldResult> low(axes.size(), builder.getIndexAttr(0));
    SmallVector<OpFoldResult> high = low;
    low[position] = builder.getIndexAttr(before);
    high[position] = builder.getIndexAttr(more - before);
    Value fill =
        arith::ConstantOp::create(builder, builder.getFloatAttr(element, 0.5));
    return {tensor::PadOp::create(builder, getTensorType(axes, element),
                                  input.value, low, high, fill),
            axes};
  }

  SmallVector<Value> pieces;
  auto addPiece = [&](int64_t extent) {
    Axes own = input.axes;
    own[position].extent = extent;
    if (extent > 0)
      pieces.push_back(produce(own, element, /*hostile=*/false).value);
  };
  addPiece(before);
  pieces.push_back(input.value);
  addPiece(more - before);
  return {tensor::ConcatOp::create(builder, position, pieces), axes};
}

void ProgramBuilder::addSiblings(const Tensor &input) {
  int64_t last = input.getRank() - 1;
  if (last < 1 || llvm::is_contained(getExtents(input.axes), 0))
    return;
  int64_t position = random.below(last);
  Axis axis = input.axes[position];
  if (axis.dynamic || axis.extent < 4)
    return;

  Type element = input.getElementType();
  Type wide = element.isF64() ? element : builder.getF32Type();
  int64_t border = random.between(2, axis.extent - 2);
  bool sharesScale = random.chance(30);
  Value scale;
  for (auto [first, end] :
       {std::pair<int64_t, int64_t>(0, border), {border, axis.extent}}) {
    Tensor x = slice(input, position, first, end - first, 1);
    if (!scale || !sharesScale)
      scale = addArgument({x.axes[last]}, element).value;
    auto norm = RMSNormOp::create(
        builder, x.value.getType(),
        getTensorType(ArrayRef(x.axes).drop_back(), wide), x.value, scale,
        builder.getDenseI64ArrayAttr(last), builder.getF64FloatAttr(1e-5));
    addResult({norm.getOutput(), x.axes});
  }
}
