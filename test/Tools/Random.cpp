//===- Random.cpp - Seeded choices and test data --------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Random.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::test;

Shape Random::permutation(int64_t count) {
  Shape order;
  for (int64_t index = 0; index < count; ++index)
    order.insert(order.begin() + below(index + 1), index);
  return order;
}

Shape Random::subset(int64_t count, int percent) {
  Shape chosen;
  for (int64_t index = 0; index < count; ++index)
    if (chance(percent))
      chosen.push_back(index);
  return chosen;
}

HostTensor test::generate(NumberType type, ArrayRef<int64_t> shape,
                          const Distribution &distribution, Random &random) {
  SmallVector<std::vector<double>> offsets;
  for (int64_t extent : shape)
    for (double &offset : offsets.emplace_back(extent))
      offset = distribution.spread * random.normal();

  auto draw = [&](int64_t index) -> Real {
    if (!type.isFloat())
      return type.isBool() ? random.chance(75) : random.between(-8, 8);
    if (distribution.positive)
      return 0.25 + 0.75 * random.uniform();
    double value = distribution.mean + distribution.deviation * random.normal();
    for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis])
      value += offsets[axis][index % shape[axis]];
    return value;
  };
  HostTensor tensor(type, shape);
  for (int64_t index = 0, end = tensor.size(); index < end; ++index)
    tensor.set(index, draw(index));
  return tensor;
}
