//===- RandomNorms.cpp - Random instances of the named ops ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A new named op needs one function here, and an entry in `generateProgram`.
//
//===----------------------------------------------------------------------===//

#include "NormDialect/Dialect/NormOps.h"
#include "RandomLayer.h"
#include "Reference/Array.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::test;
using reference::getComplement;

/// An axis that the op works along may be this long whatever the budget: a few
/// long rows cost little, and pass every threshold between schedules.
constexpr int64_t kMaxWidth = 1 << 16;

/// Returns an extent of at most `limit`. Schedules change at powers of two and
/// at three times those, so most are at or beside one: by an element, or by a
/// vector.
static int64_t pickExtent(Random &random, int64_t limit) {
  int64_t extent = 0;
  do {
    if (random.chance(25)) {
      extent = random.pick<int64_t>({1, 2, 3, 5, 7, 13, 17, 49, 67, 131, 251,
                                     769, 1001, 4099, 12289, 58113});
      continue;
    }
    extent = random.pick({2, 2, 3}) << random.below(llvm::Log2_64(limit) + 1);
    extent += random.pick({0, 0, 0, 0, -1, 1, -8, 8});
  } while (extent < 1 || extent > limit);
  return extent;
}

/// Returns the `usual` axes most of the time, and otherwise any.
static Shape pickReduced(Random &random, int64_t rank, const Shape &usual) {
  Shape axes = random.chance(25) ? random.subset(rank, 50) : usual;
  return axes.empty() ? Shape{rank - 1} : axes;
}

Axes Layer::pickAxes(int64_t rank, int64_t preferred, bool isReduced) {
  Shape order = random.permutation(rank);
  if (random.chance(70))
    std::swap(order.front(), *llvm::find(order, preferred));
  int dynamicPercent = random.pick({0, 0, 30, 30, 100});
  Axes axes(rank);
  int64_t room = budget;
  for (int64_t position : order) {
    int64_t limit = room;
    if (position == order.front())
      limit = isReduced && position == preferred ? kMaxWidth : budget / 2;
    int64_t extent = pickExtent(random, limit);
    room = std::max<int64_t>(room / extent, position == order.front() ? 3 : 1);
    axes[position] = {random.chance(2) ? 0 : extent,
                      random.chance(dynamicPercent)};
  }
  return axes;
}

Shape test::prepareRows(Layer &layer) {
  int64_t rank = layer.x.value ? layer.x.getRank()
                               : layer.random.pick({1, 2, 2, 2, 3, 3, 4});
  Shape usual = {rank - 1};
  if (rank > 2 && layer.random.chance(25))
    usual.insert(usual.begin(), rank - 2);
  if (layer.rows.empty())
    layer.rows = pickReduced(layer.random, rank, usual);
  if (!layer.x.value)
    layer.produceInput(layer.pickAxes(rank, layer.rows.back(), true));
  return layer.rows;
}

Shape test::prepareChannels(Layer &layer) {
  int64_t rank = layer.random.between(2, 5);
  int64_t channel = layer.random.chance(50) ? 1 : rank - 1;
  Shape reduced =
      pickReduced(layer.random, rank, getComplement({channel}, rank));
  bool longChannels = layer.random.chance(50);
  layer.produceInput(layer.pickAxes(
      rank, longChannels ? channel : reduced.back(), !longChannels));
  return reduced;
}

static Tensor addLayerNorm(Layer &layer) {
  Shape reduced = prepareRows(layer);
  Axes kept = select(layer.x.axes, getComplement(reduced, layer.x.getRank()));
  Value scale = layer.addParameter(reduced);
  Value bias = layer.addParameter(reduced);
  Type output = layer.pickOutputType(),
       statistic = layer.getStatisticType(kept);
  Type variance = layer.random.chance(25) ? statistic : Type();
  return layer.finish(
      LayerNormOp::create(layer.builder, output, statistic, statistic, variance,
                          layer.x.value, scale, bias,
                          layer.builder.getDenseI64ArrayAttr(reduced),
                          layer.pickEpsilon()),
      kept);
}

static Tensor addRMSNorm(Layer &layer) {
  Shape reduced = prepareRows(layer);
  Axes kept = select(layer.x.axes, getComplement(reduced, layer.x.getRank()));
  Value scale = layer.addParameter(reduced);
  Type output = layer.pickOutputType();
  return layer.finish(
      RMSNormOp::create(layer.builder, output, layer.getStatisticType(kept),
                        layer.x.value, scale,
                        layer.builder.getDenseI64ArrayAttr(reduced),
                        layer.pickEpsilon()),
      kept);
}

static Tensor addL2Norm(Layer &layer) {
  Shape reduced = prepareRows(layer);
  Axes kept = select(layer.x.axes, getComplement(reduced, layer.x.getRank()));
  Value scale = layer.addParameter(reduced);
  Type output = layer.pickOutputType();
  FloatAttr epsilon = layer.random.chance(50) ? layer.builder.getF64FloatAttr(0)
                                              : layer.pickEpsilon();
  return layer.finish(
      L2NormOp::create(layer.builder, output, layer.getStatisticType(kept),
                       layer.x.value, scale,
                       layer.builder.getDenseI64ArrayAttr(reduced), epsilon,
                       layer.pickFloor()),
      kept);
}

Groups test::prepareGroups(Layer &layer) {
  Random &random = layer.random;
  int64_t rank = random.between(2, 5);
  int64_t channel = random.chance(20)   ? random.between(1, rank - 1)
                    : random.chance(50) ? 1
                                        : rank - 1;
  int64_t preferred = random.between(1, rank - 1);
  Axes axes = layer.pickAxes(rank, preferred, preferred != channel);
  int64_t &channels = axes[channel].extent;
  int64_t groups = std::max<int64_t>(
      1, std::min(channels, random.pick<int64_t>({1, 2, 3, 8, 32, channels})));
  channels -= channels % groups;
  layer.produceInput(axes);
  return {groups, channel};
}

static Tensor addGroupNorm(Layer &layer) {
  auto [groups, channel] = prepareGroups(layer);
  Axes kept = {layer.x.axes[0], {groups}};
  Value scale = layer.addParameter({channel});
  Value bias = layer.addParameter({channel});
  Type output = layer.pickOutputType(),
       statistic = layer.getStatisticType(kept);
  return layer.finish(
      GroupNormOp::create(
          layer.builder, output, statistic, statistic, layer.x.value, scale,
          bias, layer.builder.getI64IntegerAttr(groups),
          layer.builder.getI64IntegerAttr(channel), layer.pickEpsilon()),
      kept);
}

static Tensor addBatchNorm(Layer &layer) {
  Shape reduced = prepareChannels(layer);
  Shape positions = getComplement(reduced, layer.x.getRank());
  Value scale = layer.addParameter(positions);
  Value bias = layer.addParameter(positions);
  Value mean, variance, dynamicMomentum;
  FloatAttr momentum;
  UnitAttr unbiased;
  if (layer.random.chance(60)) {
    mean = layer.addStatistic(positions, /*positive=*/false);
    variance = layer.addStatistic(positions, /*positive=*/true);
    if (layer.random.chance(30))
      dynamicMomentum = layer.addMomentum();
    else
      momentum = layer.builder.getF64FloatAttr(
          layer.random.pick({0.1, 0.1, 0.99, 0.0, 1.0}));
    if (layer.random.chance(50))
      unbiased = layer.builder.getUnitAttr();
  }
  Axes kept = select(layer.x.axes, positions);
  Type output = layer.pickOutputType(),
       statistic = layer.getStatisticType(kept);
  SmallVector<Type> optional;
  if (mean)
    optional = {mean.getType(), variance.getType()};
  if (layer.random.chance(25))
    optional.push_back(statistic);
  return layer.finish(
      BatchNormOp::create(layer.builder, output, statistic, statistic, optional,
                          layer.x.value, scale, bias, mean, variance,
                          dynamicMomentum,
                          layer.builder.getDenseI64ArrayAttr(reduced),
                          layer.pickEpsilon(), momentum, unbiased),
      kept);
}

static Tensor addBatchNormInference(Layer &layer) {
  Shape reduced = prepareChannels(layer);
  Shape positions = getComplement(reduced, layer.x.getRank());
  Value mean = layer.addStatistic(positions, /*positive=*/false);
  Value variance = layer.addStatistic(positions, /*positive=*/true);
  Value scale = layer.addParameter(positions);
  Value bias = layer.addParameter(positions);
  Type output = layer.pickOutputType();
  return layer.finish(
      BatchNormInferenceOp::create(
          layer.builder, output, layer.x.value, mean, variance, scale, bias,
          layer.builder.getDenseI64ArrayAttr(reduced), layer.pickEpsilon()),
      {});
}

Windows test::prepareWindows(Layer &layer) {
  Random &random = layer.random;
  int64_t rank = random.between(2, 5);
  int64_t axis = random.pick<int64_t>({1, rank - 1, random.below(rank)});
  layer.produceInput(layer.pickAxes(rank, axis, /*isReduced=*/false));
  Shape window = {2, 2};
  if (random.chance(60))
    for (int64_t &side : window)
      side = random.pick({0, 1, 2, 3, 9, 20});
  double alpha = random.pick({2e-5, 0.1, 1.0});
  double beta = random.pick({0.75, 0.75, 0.5, 1.0, 0.6, 9.0});
  double k = random.pick({1.0, 2.0, 1e-3, 0.0});
  return {axis, window, alpha, beta, k};
}

static Tensor addLRN(Layer &layer) {
  ImplicitLocOpBuilder &builder = layer.builder;
  auto [axis, window, alpha, beta, k] = prepareWindows(layer);
  Type output = layer.pickOutputType();
  return layer.finish(
      LRNOp::create(builder, output, layer.getStatisticType(layer.x.axes),
                    layer.x.value, builder.getI64IntegerAttr(axis),
                    builder.getDenseI64ArrayAttr(window),
                    builder.getF64FloatAttr(alpha),
                    builder.getF64FloatAttr(beta), builder.getF64FloatAttr(k)),
      layer.x.axes);
}

Program test::generateProgram(MLIRContext &context, uint64_t seed,
                              int64_t elements) {
  ProgramBuilder program(context, seed);
  Random &random = program.random;
  using Generator = Tensor (*)(Layer &);
  Layer first(program, elements);
  Tensor y = random.pick<Generator>(
      {addLayerNorm, addLayerNorm, addLayerNorm, addRMSNorm, addRMSNorm,
       addL2Norm, addGroupNorm, addGroupNorm, addBatchNorm, addBatchNorm,
       addBatchNormInference, addLRN, addAnyBody, addAnyBody})(first);
  if (random.chance(12))
    program.addSiblings(first.x);
  if (first.hasResults && random.chance(10))
    return program.finish();

  // Further statistics are most often over the same rows.
  Shape rows = random.chance(80) ? first.rows : Shape();
  y = rows.empty() || random.chance(60) ? program.consume(y)
                                        : program.applyElementwise(y);
  if (y.getRank() != first.x.getRank())
    rows.clear();
  if (y.getRank() > 0 && random.chance(30))
    y = program.rotate(y);
  if (y.getRank() > 0 && random.chance(20)) {
    Layer second(program, elements);
    second.setInput(y);
    second.rows = std::exchange(rows, {});
    y = program.consume(
        random.pick<Generator>({addLayerNorm, addRMSNorm, addL2Norm})(second));
  }
  if (y.getRank() > 0 && random.chance(25)) {
    if (rows.empty())
      rows = {y.getRank() - 1};
    y = random.chance(20) ? program.softmax(y, rows.back())
                          : program.quantize(y, rows);
  }
  program.addResult(y);
  return program.finish();
}
