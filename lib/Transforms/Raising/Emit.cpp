//===- Emit.cpp - The named op for a match --------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Raising/Emit.h"
#include "NormDialect/Dialect/NormOps.h"
#include "Support/Expr.h"
#include "Transforms/Raising/Tensors.h"
#include "Transforms/Reshapes.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/Format.h"
#include <cfloat>

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::raising;

namespace {
class OpEmitter {
public:
  OpEmitter(Match &match, const Form &form, ImplicitLocOpBuilder &builder)
      : match(match), form(form), builder(builder),
        tensors(*match.graph, builder), computeType(builder.getF32Type()) {}

  Replacement replaceNorm(FlatStatistics shared);
  Replacement replaceGradient(Gradient &gradient, FlatStatistics &computed);

private:
  Value getOperand(Node *node, ArrayRef<Position> layout);
  Value getParameter(Node *node) {
    return getOperand(node, form.parameterLayout);
  }
  Value getInput();
  FloatAttr getConstant(double number);
  Access getFlatLayout();
  Value combine(Value tensor, ArrayRef<Monomial> scale, ArrayRef<Monomial> bias,
                Type type, const Access &layout);
  void offer(Replacement &replacement, Value old, const Access &layout,
             Value result, const Access &resultLayout);

  Operation *emitNorm();
  Operation *emitBatchNorm(TypeRange types, Value input, Value scale,
                           Value bias);
  FlatStatistics emitStatistics();
  Value getGivenStatistic(Node *node, double exponent);
  Operation *emitGradient(Value cotangent, Value input, Value mean, Value rstd,
                          Type output);

  Match &match;
  const Form &form;
  SideResults sides;
  ImplicitLocOpBuilder &builder;
  TensorBuilder tensors;
  FloatType computeType;
};
} // namespace

//===----------------------------------------------------------------------===//
// Operands and results
//===----------------------------------------------------------------------===//

Value OpEmitter::getOperand(Node *node, ArrayRef<Position> layout) {
  if (!node)
    return {};
  Value operand = tensors.materialize(node, layout);
  if (getElementTypeOrSelf(operand).isF64())
    computeType = builder.getF64Type();
  return operand;
}

/// An op computes in f64 only if an operand has that type.
Value OpEmitter::getInput() {
  Value input = getOperand(match.input, form.layout);
  if (!match.output->getElementType().isF64() &&
      !match.input->getElementType().isF64())
    return input;
  computeType = builder.getF64Type();
  return tensors.convert(input, form.layout, computeType);
}

/// Returns the shortest decimal that the op rounds as it rounds `number`.
FloatAttr OpEmitter::getConstant(double number) {
  for (int digits = 0; computeType.isF32() && digits < FLT_DECIMAL_DIG;
       ++digits) {
    std::string text;
    llvm::raw_string_ostream(text) << llvm::format("%.*e", digits, number);
    double shorter = 0;
    if (!StringRef(text).getAsDouble(shorter) &&
        static_cast<float>(shorter) == static_cast<float>(number))
      return builder.getF64FloatAttr(shorter);
  }
  return builder.getF64FloatAttr(number);
}

Access OpEmitter::getFlatLayout() {
  Space &space = match.graph->space;
  Position counters = flatten(match.root->access);
  return {space.subtract(counters, space.subtract(counters, match.getKept()))};
}

/// Evaluates a sum of `products`, whose factors are the next of `elements`.
static Expr evaluate(ArrayRef<Monomial> products, ValueRange &elements,
                     Expr like) {
  Expr total;
  for (const Monomial &product : products) {
    Expr term = like.like(product.constant);
    for (const Monomial::Factor &factor : product.factors) {
      Expr element = like.wrap(elements.front()).to(like.getType());
      elements = elements.drop_front();
      for (int count = std::abs(factor.exponent); count > 0; --count)
        term = factor.exponent > 0 ? term * element : term / element;
    }
    total = total ? total + term : term;
  }
  return total;
}

/// Returns `tensor * sum(scale) + sum(bias)` in `layout`, where an empty
/// `scale` is 1. `tensor` has the op's layout.
Value OpEmitter::combine(Value tensor, ArrayRef<Monomial> scale,
                         ArrayRef<Monomial> bias, Type type,
                         const Access &layout) {
  if (scale.empty() && bias.empty())
    return tensors.rearrange(tensor, form.layout, layout);
  Position counters = match.graph->space.resolve(flatten(layout));
  SmallVector<TensorBuilder::Operand> operands = {
      {tensors.rearrange(tensor, form.layout, separate(counters)), counters}};
  for (const Monomial &product : llvm::concat<const Monomial>(scale, bias)) {
    for (const Monomial::Factor &factor : product.factors) {
      Position own = match.graph->getCounters(factor.node);
      operands.push_back(
          {tensors.materialize(factor.node, separate(own)), own});
    }
  }
  auto compute = [&](ImplicitLocOpBuilder &body, ValueRange elements) {
    Expr result = Expr(body, elements.front()).to(computeType);
    elements = elements.drop_front();
    if (!scale.empty())
      result = result * evaluate(scale, elements, result);
    if (!bias.empty())
      result = result + evaluate(bias, elements, result);
    return result.to(type);
  };
  return tensors.rearrange(tensors.map(operands, counters, type, compute),
                           separate(counters), layout);
}

/// Puts `result` in the place of `old`, unless that has more precision.
void OpEmitter::offer(Replacement &replacement, Value old, const Access &layout,
                      Value result, const Access &resultLayout) {
  Type type = getElementTypeOrSelf(old);
  if (type.isF64() && !getElementTypeOrSelf(result).isF64())
    return;
  result = tensors.convert(result, resultLayout, type);
  result = tensors.rearrange(result, resultLayout, layout);
  replacement.others.emplace_back(old,
                                  castTensor(builder, result, old.getType()));
}

//===----------------------------------------------------------------------===//
// Norms
//===----------------------------------------------------------------------===//

Operation *OpEmitter::emitBatchNorm(TypeRange types, Value input, Value scale,
                                    Value bias) {
  Value old[2];
  SmallVector<Type> optional;
  FloatAttr momentum;
  if (sides.running) {
    for (auto [index, average] : llvm::enumerate(
             std::array{sides.running->mean, sides.running->variance})) {
      old[index] = getParameter(average.old);
      optional.push_back(tensors.getType(form.statisticLayout,
                                         average.updated->getElementType()));
    }
    momentum = getConstant(sides.running->momentum);
  }
  Type statistic = cast<ShapedType>(types[1]).clone(computeType);
  if (!sides.variances.empty())
    optional.push_back(statistic);
  return BatchNormOp::create(
      builder, types[0], statistic, statistic, optional, input, scale, bias,
      old[0], old[1], /*dynamic_momentum=*/Value(),
      builder.getDenseI64ArrayAttr(form.axes),
      getConstant(match.denominator.epsilon), momentum,
      sides.running && sides.running->isUnbiased ? builder.getUnitAttr()
                                                 : UnitAttr());
}

Operation *OpEmitter::emitNorm() {
  const Denominator &denominator = match.denominator;
  Value input = getInput();
  Type outputType = match.output->getElementType();
  Value scale = getParameter(form.scale), bias = getParameter(form.bias);
  Value mean = getParameter(match.mean);
  Value variance = getParameter(match.mean ? denominator.input : nullptr);

  Type output =
      tensors.getType(form.layout, form.isComplete ? outputType : computeType);
  Type statistic = tensors.getType(form.statisticLayout, computeType);
  DenseI64ArrayAttr axes = builder.getDenseI64ArrayAttr(form.axes);
  FloatAttr epsilon = getConstant(denominator.epsilon);
  auto getAxis = [&] { return builder.getI64IntegerAttr(form.axes.front()); };
  switch (form.op) {
  case Form::Op::Layer:
    return LayerNormOp::create(builder, output, statistic, statistic,
                               sides.variances.empty() ? Type() : statistic,
                               input, scale, bias, axes, epsilon);
  case Form::Op::RMS:
    return RMSNormOp::create(builder, output, statistic, input, scale, axes,
                             epsilon);
  case Form::Op::L2:
    return L2NormOp::create(builder, output, statistic, input, scale, axes,
                            epsilon, getConstant(denominator.floor));
  case Form::Op::Group:
    return GroupNormOp::create(
        builder, output, statistic, statistic, input, scale, bias,
        builder.getI64IntegerAttr(cast<ShapedType>(statistic).getDimSize(1)),
        getAxis(), epsilon);
  case Form::Op::Batch:
    return emitBatchNorm({output, statistic}, input, scale, bias);
  case Form::Op::BatchInference:
    return BatchNormInferenceOp::create(builder, output, input, mean, variance,
                                        scale, bias, axes, epsilon);
  case Form::Op::LRN:
    return LRNOp::create(
        builder, output, statistic, input, getAxis(),
        builder.getDenseI64ArrayAttr(
            {denominator.reach.first, denominator.reach.second}),
        getConstant(denominator.weight), getConstant(-match.exponent), epsilon);
  }
  llvm_unreachable("all cases return");
}

/// Returns the mean, which may be null, and the rstd of a forward op.
static std::array<Value, 2> getStatistics(Operation *op) {
  if (isa<RMSNormOp, L2NormOp>(op))
    return {Value(), op->getResult(1)};
  return {op->getResult(1), op->getResult(2)};
}

Replacement OpEmitter::replaceNorm(FlatStatistics shared) {
  sides = findSideResults(match, form);
  Operation *op = emitNorm();
  Replacement replacement = {
      op,
      form.isComplete
          ? combine(op->getResult(0), {}, {}, {}, getOutputLayout(match))
          : combine(op->getResult(0), match.scale, match.bias,
                    match.output->getElementType(), getOutputLayout(match))};
  if (isa<LRNOp, BatchNormInferenceOp>(op))
    return replacement;

  auto offerTo = [&](ArrayRef<Node *> nodes, Value result) {
    for (Node *node : nodes)
      offer(replacement, node->value, node->access, result,
            form.statisticLayout);
  };
  std::array<Value, 2> statistics = getStatistics(op);
  offerTo(sides.means, statistics[0]);
  offerTo(sides.rstds, statistics[1]);
  if (isa<LayerNormOp, BatchNormOp>(op))
    offerTo(sides.variances, op->getResults().back());
  if (sides.running) {
    offerTo(sides.running->mean.updated, cast<BatchNormOp>(op).getNewMean());
    offerTo(sides.running->variance.updated,
            cast<BatchNormOp>(op).getNewVariance());
  }
  for (auto [old, result] : llvm::zip_equal(shared, statistics))
    if (old && result && match.rootFloor == 0)
      offer(replacement, old, getFlatLayout(), result, form.statisticLayout);
  return replacement;
}

Replacement raising::emitNorm(Match &match, const Form &form,
                              FlatStatistics shared,
                              ImplicitLocOpBuilder &builder) {
  return OpEmitter(match, form, builder).replaceNorm(shared);
}

//===----------------------------------------------------------------------===//
// Gradients
//===----------------------------------------------------------------------===//

FlatStatistics OpEmitter::emitStatistics() {
  Form bare = form;
  bare.scale = nullptr;
  FlatStatistics statistics =
      getStatistics(OpEmitter(match, bare, builder).emitNorm());
  for (Value &statistic : statistics)
    if (statistic)
      statistic =
          tensors.rearrange(statistic, form.statisticLayout, getFlatLayout());
  return statistics;
}

Value OpEmitter::getGivenStatistic(Node *node, double exponent) {
  if (!node)
    return {};
  if (exponent == 1) {
    Value statistic = getOperand(node, form.statisticLayout);
    return getElementTypeOrSelf(statistic).isF32()
               ? statistic
               : tensors.convert(statistic, form.statisticLayout, computeType);
  }
  Position counters = match.getKept();
  Value base = getOperand(node, separate(counters));
  Value power =
      tensors.map({{base, counters}}, counters, computeType,
                  [&](ImplicitLocOpBuilder &body, ValueRange elements) {
                    Expr element = Expr(body, elements.front()).to(computeType);
                    return exponent == -1 ? 1 / element : rsqrt(element);
                  });
  return tensors.rearrange(power, separate(counters), form.statisticLayout);
}

Operation *OpEmitter::emitGradient(Value cotangent, Value input, Value mean,
                                   Value rstd, Type output) {
  Value scale = getParameter(form.scale);
  output = tensors.getType(form.layout, output ? output : computeType);
  Type parameter = tensors.getType(form.parameterLayout, computeType);
  DenseI64ArrayAttr axes = builder.getDenseI64ArrayAttr(form.axes);
  switch (form.op) {
  case Form::Op::RMS:
    return RMSNormGradOp::create(builder, output, parameter, cotangent, input,
                                 rstd, scale, axes);
  case Form::Op::L2:
    return L2NormGradOp::create(builder, output, parameter, cotangent, input,
                                rstd, scale, axes,
                                /*floor=*/builder.getF64FloatAttr(0));
  case Form::Op::Group:
    return GroupNormGradOp::create(
        builder, output, parameter, parameter, cotangent, input, mean, rstd,
        scale,
        builder.getI64IntegerAttr(
            cast<ShapedType>(rstd.getType()).getDimSize(1)),
        builder.getI64IntegerAttr(form.axes.front()));
  case Form::Op::Batch:
    return BatchNormGradOp::create(builder, output, parameter, parameter,
                                   cotangent, input, mean, rstd, scale, axes,
                                   /*epsilon=*/FloatAttr());
  default:
    return LayerNormGradOp::create(builder, output, parameter, parameter,
                                   cotangent, input, mean, rstd, scale, axes);
  }
}

Replacement OpEmitter::replaceGradient(Gradient &gradient,
                                       FlatStatistics &computed) {
  Value input = getInput();
  Value cotangent = getOperand(gradient.cotangent, form.layout);
  if (!form.isComplete)
    cotangent = combine(cotangent, match.scale, {}, computeType, form.layout);
  std::array<Value, 2> statistics;
  if (match.root) {
    statistics = computed = emitStatistics();
    for (Value &statistic : statistics)
      if (statistic)
        statistic =
            tensors.rearrange(statistic, getFlatLayout(), form.statisticLayout);
  } else {
    statistics[0] = getGivenStatistic(match.mean, 1);
    statistics[1] = getGivenStatistic(match.base, match.exponent);
  }

  Type type = match.output->getElementType();
  Operation *op = emitGradient(cotangent, input, statistics[0], statistics[1],
                               gradient.addends.empty() ? type : Type());
  Replacement replacement = {op, combine(op->getResult(0), {}, gradient.addends,
                                         type, getOutputLayout(match))};
  for (auto [index, nodes] : llvm::enumerate(gradient.parameters))
    for (Node *node : nodes)
      offer(replacement, node->value, node->access, op->getResult(1 + index),
            form.parameterLayout);
  return replacement;
}

Replacement raising::emitGradient(Gradient &gradient, FlatStatistics &computed,
                                  ImplicitLocOpBuilder &builder) {
  return OpEmitter(gradient.match, gradient.form, builder)
      .replaceGradient(gradient, computed);
}
