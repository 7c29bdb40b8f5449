//===- RandomLayer.h - The operands of a random named op ------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_TEST_TOOLS_RANDOMLAYER_H
#define NORMDIALECT_TEST_TOOLS_RANDOMLAYER_H

#include "ProgramBuilder.h"

namespace mlir::norm::test {

/// The operands and results of one named op.
class Layer {
public:
  Layer(ProgramBuilder &program, int64_t budget)
      : random(program.random), builder(program.builder), program(program),
        budget(budget), mixed(random.chance(25)),
        type(program.pickFloatType()) {}

  void setInput(const Tensor &tensor) {
    x = tensor;
    type = x.getElementType();
    note(type);
  }

  /// Any axis may be the long one, but most often it is `preferred`.
  Axes pickAxes(int64_t rank, int64_t preferred, bool isReduced);

  void produceInput(const Axes &axes) {
    setInput(program.produce(axes, type, hostile));
    program.maybeShare(x);
  }

  /// Returns a scale or a bias along `positions`, or null.
  Value addParameter(ArrayRef<int64_t> positions) {
    if (random.chance(25))
      return {};
    Axes axes = select(x.axes, positions);
    // Where the input is dynamic, a parameter may still be static.
    for (Axis &axis : axes)
      axis.dynamic = axis.dynamic && random.chance(80);
    return program.produce(axes, note(pickType()), /*hostile=*/false).value;
  }

  Value addStatistic(ArrayRef<int64_t> positions, bool positive) {
    Type element = note(pickType());
    return program
        .addArgument(select(x.axes, positions), element, {0, 1, 0, positive})
        .value;
  }

  Value addMomentum() {
    if (random.chance(50))
      return addStatistic({}, /*positive=*/true);
    return program.addScalarArgument(pickType(), {0, 1, 0, true});
  }

  Type pickType() { return mixed ? program.pickFloatType() : type; }

  Type note(Type element) {
    anyDouble |= element.isF64();
    return element;
  }

  Type pickOutputType() { return getTensorType(x.axes, pickType()); }

  /// Call this once all operands exist.
  Type getStatisticType(const Axes &axes) {
    return getTensorType(axes, anyDouble ? builder.getF64Type()
                                         : builder.getF32Type());
  }

  FloatAttr pickEpsilon() {
    return builder.getF64FloatAttr(
        random.pick({1e-5, 1e-5, 1e-6, 1e-12, 0.1, 0.0}));
  }

  FloatAttr pickFloor() {
    return builder.getF64FloatAttr(
        random.pick({1e-12, 1e-12, 0.0, 3.0, 1e-30}));
  }

  /// Returns some of the statistics, which have `axes`, and gives the output.
  Tensor finish(Operation *op, const Axes &axes) {
    for (Value statistic : op->getResults().drop_front()) {
      if (!random.chance(50))
        continue;
      Tensor tensor = {statistic, axes};
      program.addResult(random.chance(15) ? program.consume(tensor) : tensor);
      hasResults = true;
    }
    return {op->getResult(0), x.axes};
  }

  Random &random;
  ImplicitLocOpBuilder &builder;
  Tensor x;
  ProgramBuilder &program;
  /// The axes that `prepareRows` has chosen, or is to choose.
  Shape rows;
  bool hasResults = false;
  /// Whether the input that it produces is.
  bool hostile = true;

private:
  int64_t budget;
  bool mixed;
  Type type;
  bool anyDouble = false;
};

/// Returns the axes to reduce, after producing an input if there is none.
Shape prepareRows(Layer &layer);

/// The same for the batch norms: channels first, last, or anywhere.
Shape prepareChannels(Layer &layer);

/// Returns the last result of a `norm.generic` with any ops along its domain.
Tensor addAnyBody(Layer &layer);

struct Groups {
  int64_t count;
  int64_t channelAxis;
};
Groups prepareGroups(Layer &layer);

struct Windows {
  int64_t axis;
  Shape window;
  double alpha, beta, k;
};
Windows prepareWindows(Layer &layer);

} // namespace mlir::norm::test

#endif // NORMDIALECT_TEST_TOOLS_RANDOMLAYER_H
