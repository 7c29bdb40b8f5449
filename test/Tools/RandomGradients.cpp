//===- RandomGradients.cpp - Random backward functions --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The saved statistics come from the forward op, which makes them fit a hostile
// input, or else are arguments, which leaves the input's producers to the
// gradient op.
//
//===----------------------------------------------------------------------===//

#include "NormDialect/Dialect/NormOps.h"
#include "RandomLayer.h"
#include "Reference/Array.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::test;
using reference::getComplement;

namespace {
/// A gradient op's operands, beyond those of its `Layer`.
class Backward {
public:
  explicit Backward(Layer &layer) : layer(layer), program(layer.program) {}

  /// Call this once the input exists.
  void addParameters(ArrayRef<int64_t> positions, bool withBias = true) {
    parameterAxes = Shape(positions);
    scale = layer.addParameter(positions);
    bias = withBias ? layer.addParameter(positions) : Value();
  }

  /// Takes the statistics, which have `axes`, from arguments or from the op
  /// that `createForward` makes of the type of an output and of a statistic.
  void addStatistics(const Axes &axes, bool centred,
                     function_ref<Operation *(Type, Type)> createForward) {
    Type type = layer.getStatisticType(axes);
    if (layer.hostile) {
      Operation *forward = createForward(layer.x.value.getType(), type);
      mean = centred ? forward->getResult(1) : Value();
      rstd = forward->getResult(centred ? 2 : 1);
      return;
    }
    Type element = getElementTypeOrSelf(type);
    mean = centred ? program.addArgument(axes, element).value : Value();
    rstd = program.addArgument(axes, element, {0, 1, 0, true}).value;
  }

  /// Returns the gradient of the norm's output. Often there is an activation,
  /// whose input `recompute` gives in the type that it is passed.
  Value addGradient(function_ref<Value(Type)> recompute = nullptr) {
    Type element = layer.pickType();
    bool hostile = layer.random.chance(25);
    Tensor dy = program.produce(layer.x.axes, element, hostile);
    if (recompute && layer.random.chance(50)) {
      Tensor y = {recompute(dy.value.getType()), dy.axes};
      if (layer.random.chance(20))
        y = program.applyElementwise(y);
      program.maybeShare(y);
      dy = program.applyDerivative(y, dy);
    }
    program.maybeShare(dy);
    if (layer.random.chance(20))
      sumBeside(dy);
    return layer.random.chance(20) ? program.rotate(dy).value : dy.value;
  }

  Value addGradient(ArrayRef<int64_t> reduced) {
    return addGradient([&](Type type) -> Value {
      ImplicitLocOpBuilder &builder = layer.builder;
      return ApplyOp::create(builder, type, layer.x.value, mean, rstd, scale,
                             bias, builder.getDenseI64ArrayAttr(reduced),
                             builder.getDenseI64ArrayAttr(parameterAxes),
                             /*groups=*/nullptr, /*channel_axis=*/nullptr);
    });
  }

  /// Returns the types of the gradients of the input and of the parameters.
  SmallVector<Type> pickResultTypes(int numParameters) {
    SmallVector<Type> types = {layer.pickOutputType()};
    for (int index = 0; index < numParameters; ++index)
      types.push_back(
          getTensorType(select(layer.x.axes, parameterAxes), layer.pickType()));
    return types;
  }

  /// Returns some of the results of `op`, and now and then the gradient of an
  /// addend that was broadcast to the input.
  void finish(Operation *op) {
    Random &random = layer.random;
    Tensor dx = layer.finish(op, select(layer.x.axes, parameterAxes));
    if (random.chance(30)) {
      Shape summed = getComplement(parameterAxes, dx.getRank());
      if (random.chance(40))
        llvm::erase(summed, 0);
      if (random.chance(20))
        summed = random.subset(dx.getRank(), 50);
      if (!summed.empty()) {
        program.addResult(program.consume(program.sum(dx, summed)));
        layer.hasResults = true;
      }
    }
    if (!layer.hasResults || random.chance(85))
      program.addResult(program.consume(dx));
  }

  Value scale, bias, mean, rstd;

private:
  /// Makes a result of a sum of `dy`, as for a shift that each sample has.
  void sumBeside(const Tensor &dy) {
    Shape summed = getComplement(parameterAxes, dy.getRank());
    if (layer.random.chance(70))
      llvm::erase(summed, 0);
    if (summed.empty())
      return;
    Tensor term = layer.random.chance(50) ? program.applyElementwise(dy) : dy;
    program.addResult(program.sum(term, summed));
  }

  Layer &layer;
  ProgramBuilder &program;
  Shape parameterAxes;
};
} // namespace

static Axes getKeptAxes(Layer &layer, ArrayRef<int64_t> reduced) {
  return select(layer.x.axes, getComplement(reduced, layer.x.getRank()));
}

static void addLayerNormGrad(Layer &layer, Backward &b) {
  Shape reduced = prepareRows(layer);
  DenseI64ArrayAttr axes = layer.builder.getDenseI64ArrayAttr(reduced);
  b.addParameters(reduced);
  b.addStatistics(getKeptAxes(layer, reduced), /*centred=*/true,
                  [&](Type output, Type statistic) {
                    return LayerNormOp::create(layer.builder, output, statistic,
                                               statistic, Type(), layer.x.value,
                                               b.scale, b.bias, axes,
                                               layer.pickEpsilon());
                  });
  Value dy = b.addGradient(reduced);
  b.finish(LayerNormGradOp::create(layer.builder, b.pickResultTypes(2), dy,
                                   layer.x.value, b.mean, b.rstd, b.scale,
                                   axes));
}

static void addRMSNormGrad(Layer &layer, Backward &b) {
  Shape reduced = prepareRows(layer);
  DenseI64ArrayAttr axes = layer.builder.getDenseI64ArrayAttr(reduced);
  b.addParameters(reduced, /*withBias=*/false);
  b.addStatistics(getKeptAxes(layer, reduced), /*centred=*/false,
                  [&](Type output, Type statistic) {
                    return RMSNormOp::create(layer.builder, output, statistic,
                                             layer.x.value, b.scale, axes,
                                             layer.pickEpsilon());
                  });
  Value dy = b.addGradient(reduced);
  b.finish(RMSNormGradOp::create(layer.builder, b.pickResultTypes(1), dy,
                                 layer.x.value, b.rstd, b.scale, axes));
}

static void addL2NormGrad(Layer &layer, Backward &b) {
  Shape reduced = prepareRows(layer);
  DenseI64ArrayAttr axes = layer.builder.getDenseI64ArrayAttr(reduced);
  FloatAttr floor = layer.pickFloor();
  b.addParameters(reduced, /*withBias=*/false);
  b.addStatistics(getKeptAxes(layer, reduced), /*centred=*/false,
                  [&](Type output, Type statistic) {
                    return L2NormOp::create(layer.builder, output, statistic,
                                            layer.x.value, b.scale, axes,
                                            layer.pickEpsilon(), floor);
                  });
  Value dy = b.addGradient(reduced);
  b.finish(L2NormGradOp::create(layer.builder, b.pickResultTypes(1), dy,
                                layer.x.value, b.rstd, b.scale, axes, floor));
}

static void addGroupNormGrad(Layer &layer, Backward &b) {
  Groups split = prepareGroups(layer);
  IntegerAttr groups = layer.builder.getI64IntegerAttr(split.count);
  IntegerAttr axis = layer.builder.getI64IntegerAttr(split.channelAxis);
  Value x = layer.x.value;
  b.addParameters(split.channelAxis);
  b.addStatistics({layer.x.axes[0], {split.count}}, /*centred=*/true,
                  [&](Type output, Type statistic) {
                    return GroupNormOp::create(
                        layer.builder, output, statistic, statistic, x, b.scale,
                        b.bias, groups, axis, layer.pickEpsilon());
                  });
  Value dy = b.addGradient([&](Type type) -> Value {
    return ApplyOp::create(
        layer.builder, type, x, b.mean, b.rstd, b.scale, b.bias,
        /*axes=*/nullptr, /*parameter_axes=*/nullptr, groups, axis);
  });
  b.finish(GroupNormGradOp::create(layer.builder, b.pickResultTypes(2), dy, x,
                                   b.mean, b.rstd, b.scale, groups, axis));
}

static void addBatchNormGrad(Layer &layer, Backward &b) {
  Shape reduced = prepareChannels(layer);
  DenseI64ArrayAttr axes = layer.builder.getDenseI64ArrayAttr(reduced);
  b.addParameters(getComplement(reduced, layer.x.getRank()));
  FloatAttr epsilon = layer.pickEpsilon();
  bool recomputes = layer.hostile && layer.random.chance(50);
  if (!recomputes)
    b.addStatistics(getKeptAxes(layer, reduced), /*centred=*/true,
                    [&](Type output, Type statistic) {
                      return BatchNormOp::create(
                          layer.builder, output, statistic, statistic,
                          TypeRange(), layer.x.value, b.scale, b.bias, Value(),
                          Value(), Value(), axes, epsilon, FloatAttr(),
                          UnitAttr());
                    });
  Value dy = recomputes ? b.addGradient() : b.addGradient(reduced);
  b.finish(BatchNormGradOp::create(layer.builder, b.pickResultTypes(2), dy,
                                   layer.x.value, b.mean, b.rstd, b.scale, axes,
                                   recomputes ? epsilon : FloatAttr()));
}

static void addBatchNormInferenceGrad(Layer &layer, Backward &b) {
  Shape reduced = prepareChannels(layer);
  DenseI64ArrayAttr axes = layer.builder.getDenseI64ArrayAttr(reduced);
  Shape positions = getComplement(reduced, layer.x.getRank());
  Value x = layer.x.value;
  Value mean = layer.addStatistic(positions, /*positive=*/false);
  Value variance = layer.addStatistic(positions, /*positive=*/true);
  b.addParameters(positions);
  FloatAttr epsilon = layer.pickEpsilon();
  Value dy = b.addGradient([&](Type type) -> Value {
    return BatchNormInferenceOp::create(layer.builder, type, x, mean, variance,
                                        b.scale, b.bias, axes, epsilon);
  });
  b.finish(BatchNormInferenceGradOp::create(layer.builder, b.pickResultTypes(2),
                                            dy, x, mean, variance, b.scale,
                                            axes, epsilon));
}

static void addLRNGrad(Layer &layer, Backward &b) {
  ImplicitLocOpBuilder &builder = layer.builder;
  auto [axis, window, alpha, beta, k] = prepareWindows(layer);
  Value dy = b.addGradient();
  b.finish(LRNGradOp::create(
      builder, layer.pickOutputType(), dy, layer.x.value,
      builder.getI64IntegerAttr(axis), builder.getDenseI64ArrayAttr(window),
      builder.getF64FloatAttr(alpha), builder.getF64FloatAttr(beta),
      builder.getF64FloatAttr(k)));
}

Program test::generateBackwardProgram(MLIRContext &context, uint64_t seed,
                                      int64_t elements) {
  ProgramBuilder program(context, seed);
  Layer layer(program, elements);
  layer.hostile = program.random.chance(60);
  Backward backward(layer);
  program.random.pick<void (*)(Layer &, Backward &)>(
      {addLayerNormGrad, addLayerNormGrad, addLayerNormGrad, addRMSNormGrad,
       addRMSNormGrad, addL2NormGrad, addGroupNormGrad, addGroupNormGrad,
       addGroupNormGrad, addBatchNormGrad, addBatchNormGrad, addBatchNormGrad,
       addBatchNormInferenceGrad, addLRNGrad, addLRNGrad})(layer, backward);
  return program.finish();
}
