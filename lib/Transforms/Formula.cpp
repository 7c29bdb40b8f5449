//===- Formula.cpp - What the formulas of the named ops share -------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Formula.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::norm;

//===----------------------------------------------------------------------===//
// Formula
//===----------------------------------------------------------------------===//

static Extents getShape(OpBuilder &builder, Operation *op) {
  return tensor::getMixedSizes(builder, op->getLoc(), op->getOperand(0));
}

static Extents getGroupedShape(OpBuilder &opBuilder, Operation *op,
                               int64_t groups, int64_t channelAxis,
                               ArrayRef<Value> fullSize,
                               ArrayRef<Value> parameters) {
  ImplicitLocOpBuilder builder(op->getLoc(), opBuilder);
  Extents shape = getShape(builder, op);
  OpFoldResult channels = shape[channelAxis];
  auto refine = [&](ArrayRef<Value> tensors, int64_t axis) {
    for (Value tensor : tensors)
      if (tensor && !cast<ShapedType>(tensor.getType()).isDynamicDim(axis))
        channels = tensor::getMixedSize(builder, op->getLoc(), tensor, axis);
  };
  refine(fullSize, channelAxis);
  refine(parameters, 0);
  shape[channelAxis] = divideExtent(builder, channels, groups);
  shape.insert(shape.begin() + channelAxis, builder.getIndexAttr(groups));
  return shape;
}

Formula::Formula(RewriterBase &rewriter, Operation *op,
                 ArrayRef<OpFoldResult> extents, int64_t groupDim)
    : rewriter(rewriter), op(op),
      generic(NameLoc::get(op->getName().getIdentifier(), op->getLoc()),
              extents),
      type(detail::getComputeType(op)), groupDim(groupDim) {}

Formula::Formula(RewriterBase &rewriter, Operation *op)
    : Formula(rewriter, op, getShape(rewriter, op), /*groupDim=*/0) {}

Formula::Formula(RewriterBase &rewriter, Operation *op, int64_t groups,
                 int64_t channelAxis, ArrayRef<Value> fullSize,
                 ArrayRef<Value> parameters)
    : Formula(rewriter, op,
              getGroupedShape(rewriter, op, groups, channelAxis, fullSize,
                              parameters),
              channelAxis) {}

AxisSplits Formula::getSplits(Value tensor, ArrayRef<int64_t> dims) const {
  auto shaped = dyn_cast<ShapedType>(tensor.getType());
  bool isSplit = shaped && shaped.getShape().size() < dims.size();
  AxisSplits splits;
  for (int64_t dim : dims) {
    if (!isSplit || dim != groupDim + 1)
      splits.emplace_back();
    splits.back().push_back(generic.getExtents()[dim]);
  }
  return splits;
}

Expr Formula::read(Value operand, ArrayRef<int64_t> dims) {
  if (!operand)
    return {};
  ImplicitLocOpBuilder builder(op->getLoc(), rewriter);
  Value input = splitAxes(builder, operand, getSplits(operand, dims));
  return Expr(generic.body(), generic.read(input, dims)).to(type);
}

void Formula::write(Value result, Expr value, ArrayRef<int64_t> dims) {
  if (!result || result.use_empty())
    return;
  auto resultType = cast<RankedTensorType>(result.getType());
  Value rounded = value.to(resultType.getElementType());
  if (static_cast<int64_t>(dims.size()) == resultType.getRank())
    generic.write(rounded, dims, resultType);
  else
    generic.write(rounded, dims);
  results.emplace_back(result, getSplits(result, dims));
}

Expr Formula::allReduce(ArrayRef<Expr *> statistics, ArrayRef<int64_t> dims) {
  Value comm = detail::findComm(op->getOperands());
  if (!comm)
    return create<CountOp>(type, dims);
  SmallVector<Expr *> present = llvm::filter_to_vector(
      statistics, [](Expr *each) { return bool(*each); });
  SmallVector<Value> own =
      llvm::map_to_vector(present, [](Expr *each) -> Value { return *each; });
  auto reduce =
      AllReduceOp::create(generic.body(), type, ValueRange(own).getTypes(), own,
                          generic.read(comm, {}), dimsExcept(dims));
  for (auto [each, merged] : llvm::zip_equal(present, reduce.getMerged()))
    *each = each->wrap(merged);
  return {generic.body(), reduce.getCount()};
}

Spread Formula::moments(Expr x, ArrayRef<int64_t> dims, double epsilon) {
  auto own = ScaledMomentsOp::create(generic.body(), type, type, type, x, dims,
                                     APFloat(epsilon));
  Expr mean = x.wrap(own.getMean()), variance = x.wrap(own.getVariance());
  Expr factor = x.wrap(own.getFactor());
  Expr count = allReduce({&mean, &variance, &factor}, dims);
  return {mean, variance, factor, count, epsilon};
}

Squares Formula::squares(Expr x, ArrayRef<int64_t> dims, double epsilon) {
  auto own = ScaledSquaresOp::create(generic.body(), type, type, x, dims,
                                     APFloat(epsilon));
  Expr sum = x.wrap(own.getSum()), factor = x.wrap(own.getFactor());
  Expr count = allReduce({&sum, &factor}, dims);
  return {sum, factor, count};
}

GenericOp Formula::finish() {
  GenericOp replacement = generic.create(rewriter, op);
  ImplicitLocOpBuilder builder(op->getLoc(), rewriter);
  for (auto [value, old] : llvm::zip_equal(replacement.getResults(), results))
    rewriter.replaceAllUsesWith(
        old.first, mergeAxes(builder, value, old.second, old.first.getType()));
  rewriter.eraseOp(op);
  return replacement;
}

GenericOp Formula::finishInFront(ArrayRef<Expr> values,
                                 ArrayRef<int64_t> dims) {
  for (Expr value : values)
    generic.write(value, dims);
  return generic.create(rewriter);
}

//===----------------------------------------------------------------------===//
// Shared terms
//===----------------------------------------------------------------------===//

Spread::Spread(Expr mean, Expr variance, Expr factor, Expr count,
               double epsilon)
    : mean(mean), variance(variance), factor(factor),
      rstd(rsqrt(variance + factor * epsilon * factor)), count(count) {}

Expr Spread::getVariance(Expr weight) const {
  return fastDiv(fastDiv(weight ? variance * weight : variance, factor),
                 factor);
}

Expr Spread::centre(Expr x) const {
  return mean ? mulSub(x, factor, mean) : x * factor;
}

Expr norm::centreByHalf(Expr x, Expr mean) {
  Expr half = x.like(0.5);
  return mulSub(x, half, mean * half);
}

Normalized::Normalized(Expr x, Expr mean, Expr rstd)
    : isHalved(mean), fraction((mean ? centreByHalf(x, mean) : x) * rstd) {}

/// Returns x * factor + bias, where `bias` may be null.
static Expr scaleAndShift(Expr x, Expr factor, Expr bias) {
  return bias ? mulAdd(x, factor, bias) : x * factor;
}

Expr norm::normalizeElements(Expr centred, Expr rstd, Expr scale, Expr bias) {
  return scale ? scaleAndShift(centred * rstd, scale, bias)
               : scaleAndShift(centred, rstd, bias);
}

Expr norm::normalizeChannels(Expr centred, Expr rstd, Expr scale, Expr bias) {
  return scaleAndShift(centred, scale ? rstd * scale : rstd, bias);
}

Expr norm::getInputGradient(Expr w, const Normalized &h, Expr factor,
                            const GradientSums &sums) {
  // The sign goes into the group's coefficients, which leaves each element one
  // FMA. The factor comes last, so that a group of one element gives exactly 0.
  Expr divisor = 0 - max(sums.count, 1);
  Expr slope = fastDiv(sums.projected, divisor);
  Expr centred = sums.plain ? w + fastDiv(sums.plain, divisor) : w;
  return h.timesPlus(slope, centred) * factor;
}
