//===- NormOps.cpp - The ops of the norm dialect, by their definitions ----===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// This repeats the formulas of the op reference on purpose. Were it to share
// code with the compiler, the two would share their mistakes.
//
//===----------------------------------------------------------------------===//

#include "NormDialect/Dialect/NormOps.h"
#include "Reference/Layer.h"
#include "Reference/Reductions.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/TypeSwitch.h"
#include <atomic>

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::reference;

//===----------------------------------------------------------------------===//
// Named ops
//===----------------------------------------------------------------------===//

namespace {
struct Normalized {
  Array y, mean, rstd, variance;
};
} // namespace

template <typename OpTy>
static Real getEpsilon(OpTy op) {
  return op.getEpsilon().convertToDouble();
}

/// `scale` and `bias` have the shape of `x`.
static Normalized normalize(const Array &x, const Array &scale,
                            const Array &bias, ArrayRef<int64_t> axes,
                            Real epsilon, NumberType computeType,
                            bool centred = true) {
  Shape kept = getComplement(axes, x.getRank());
  Shape groups = getExtents(x.getShape(), kept);
  Normalized result = {Array::dense(x.getShape()), Array::dense(groups),
                       Array::dense(groups), Array::dense(groups)};
  auto spread = [&](const Array &a) { return a.broadcast(x.getShape(), kept); };
  forEachGroup({x, scale, bias, result.y, spread(result.mean),
                spread(result.rstd), spread(result.variance)},
               axes, [&](ArrayRef<Group> g) {
                 Moments moments(g[0], computeType, centred);
                 moments.normalize(g[0], epsilon, g[1], g[2], g[3]);
                 g[4].shared() = moments.getMean();
                 g[5].shared() = moments.getRstd(epsilon);
                 g[6].shared() = moments.getVariance();
               });
  return result;
}

static void evaluateLayer(LayerNormOp op, Layer &layer) {
  Array scale = layer.read(op.getScale(), "scale", op.getAxes(), 1);
  Array bias = layer.read(op.getBias(), "bias", op.getAxes());
  Normalized result = normalize(layer.x, scale, bias, op.getAxes(),
                                getEpsilon(op), layer.computeType);
  layer.write(op.getOutput(), result.y);
  layer.write(op.getMean(), result.mean);
  layer.write(op.getRstd(), result.rstd);
  layer.write(op.getVariance(), result.variance);
}

static void evaluateLayer(RMSNormOp op, Layer &layer) {
  Array scale = layer.read(op.getScale(), "scale", op.getAxes(), 1);
  Normalized result = normalize(
      layer.x, scale, Array::splat(layer.x.getShape(), 0), op.getAxes(),
      getEpsilon(op), layer.computeType, /*centred=*/false);
  layer.write(op.getOutput(), result.y);
  layer.write(op.getRstd(), result.rstd);
}

static void evaluateLayer(L2NormOp op, Layer &layer) {
  Shape kept = layer.getOtherAxes(op.getAxes());
  ArrayRef<int64_t> shape = layer.x.getShape();
  Array y = Array::dense(shape), rnorms = Array::dense(getExtents(shape, kept));
  Real limit = 1 / std::abs(Real(op.getFloor().convertToDouble()));
  double tolerance = getTolerance(layer.computeType);
  auto admit = [&](const Number &a) {
    return widen(a, tolerance * a.getReach());
  };
  forEachGroup({layer.x, layer.read(op.getScale(), "scale", op.getAxes(), 1), y,
                rnorms.broadcast(shape, kept)},
               op.getAxes(), [&](ArrayRef<Group> g) {
                 Real count = std::max<int64_t>(g[0].size(), 1);
                 Real root = std::sqrt(count);
                 Moments moments(g[0], layer.computeType, /*centred=*/false);
                 Number rnorm = moments.getIdealRstd(getEpsilon(op) / count,
                                                     limit * root) /
                                root;
                 for (int64_t i = 0; i < g[0].size(); ++i)
                   g[2][i] = admit(g[0][i] * rnorm * g[1][i]);
                 g[3].shared() = admit(rnorm);
               });
  layer.write(op.getOutput(), y);
  layer.write(op.getRnorm(), rnorms);
}

static void evaluateLayer(GroupNormOp op, Layer &layer) {
  int64_t axis = op.getChannelAxis();
  if (failed(layer.splitChannels(axis, op.getGroups())))
    return;
  Array scale = layer.read(op.getScale(), "scale", {axis}, 1);
  Array bias = layer.read(op.getBias(), "bias", {axis});
  Normalized result =
      normalize(layer.x, scale, bias, layer.getOtherAxes({0, axis}),
                getEpsilon(op), layer.computeType);
  layer.writeAll(op.getOutput(), result.y);
  layer.write(op.getMean(), result.mean);
  layer.write(op.getRstd(), result.rstd);
}

template <typename OpTy>
static void updateRunningStatistics(OpTy op, Layer &layer,
                                    const Normalized &batch) {
  Shape kept = layer.getOtherAxes(op.getAxes());
  Real count = getNumElements(getExtents(layer.x.getShape(), op.getAxes()));
  Number momentum =
      op.getDynamicMomentum()
          ? *layer.read(op.getDynamicMomentum(), "momentum", {}).data()
          : Number(op.getMomentumAttr().getValueAsDouble());
  double tolerance = getTolerance(layer.computeType);

  auto update = [&](Value result, Value running, StringRef name,
                    const Array &statistic, Real factor) {
    Array old = layer.read(running, name, kept);
    old = old.view(statistic.getShape(), getExtents(old.getStrides(), kept));
    Array updated = old.clone();
    if (count > 0)
      forEachPoint({updated, statistic}, [&](ArrayRef<Number *> e) {
        Number fresh = momentum * *e[1] * factor;
        Number retained = (Number(1) - momentum) * *e[0];
        Real sensitivity =
            std::max(e[0]->getReach(), retained.getReach()) + fresh.getReach();
        *e[0] = widen(retained + fresh, tolerance * sensitivity);
      });
    layer.write(result, updated);
  };
  update(op.getNewMean(), op.getRunningMean(), "the running mean", batch.mean,
         1);
  update(op.getNewVariance(), op.getRunningVariance(), "the running variance",
         batch.variance,
         op.getUnbiased() && count > 1 ? count / (count - 1) : 1);
}

template <typename OpTy>
static void evaluateBatchNorm(OpTy op, Layer &layer) {
  Shape kept = layer.getOtherAxes(op.getAxes());
  Array scale = layer.read(op.getScale(), "scale", kept, 1);
  Array bias = layer.read(op.getBias(), "bias", kept);
  layer.computeType = getNumberType(op.getMean());
  Normalized result = normalize(layer.x, scale, bias, op.getAxes(),
                                getEpsilon(op), layer.computeType);
  if (op.getRunningMean())
    updateRunningStatistics(op, layer, result);
  layer.write(op.getOutput(), result.y);
  layer.write(op.getMean(), result.mean);
  layer.write(op.getRstd(), result.rstd);
  layer.write(op.getVariance(), result.variance);
}

static void evaluateLayer(BatchNormOp op, Layer &layer) {
  evaluateBatchNorm(op, layer);
}

/// Every communicator has one rank here.
static void evaluateLayer(SyncBatchNormOp op, Layer &layer) {
  evaluateBatchNorm(op, layer);
}

static void evaluateLayer(BatchNormInferenceOp op, Layer &layer) {
  Shape kept = layer.getOtherAxes(op.getAxes());
  Array y = Array::dense(layer.x.getShape());
  Real epsilon = getEpsilon(op);
  forEachPoint({y, layer.x, layer.read(op.getMean(), "mean", kept),
                layer.read(op.getVariance(), "variance", kept),
                layer.read(op.getScale(), "scale", kept, 1),
                layer.read(op.getBias(), "bias", kept)},
               [&](ArrayRef<Number *> e) {
                 *e[0] = applyStatistics(*e[1], *e[2], getRstd(*e[3], epsilon),
                                         *e[4], *e[5], layer.computeType);
               });
  layer.write(op.getOutput(), y);
}

static void evaluateLayer(LRNOp op, Layer &layer) {
  Response lrn(op, layer.computeType);
  Array y = Array::dense(layer.x.getShape()), bases = y.clone();
  forEachGroup({layer.x, y, bases}, {op.getAxis()}, [&](ArrayRef<Group> g) {
    for (int64_t i = 0; i < g[0].size(); ++i) {
      auto [stored, base] = lrn.getBase(g[0], i);
      Number result = g[0][i] * lrn.getPower(base);
      g[1][i] = widen(result, lrn.tolerance * result.getReach() *
                                  lrn.getCondition(base));
      g[2][i] = stored;
    }
  });
  layer.write(op.getOutput(), y);
  layer.write(op.getBase(), bases);
}

LogicalResult reference::evaluateNamedOp(Operation *op, Frame &frame) {
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case<LayerNormOp, RMSNormOp, L2NormOp, GroupNormOp, BatchNormOp,
            SyncBatchNormOp, BatchNormInferenceOp, LRNOp>([&](auto named) {
        Layer layer(op, named.getInput(), frame);
        evaluateLayer(named, layer);
        return layer.status;
      })
      .Default([&](Operation *) { return evaluateBackwardOp(op, frame); });
}

//===----------------------------------------------------------------------===//
// norm.generic
//===----------------------------------------------------------------------===//

namespace {
/// Evaluates the body of a `norm.generic` one op at a time. Each value is an
/// array over the whole domain, with stride 0 where it does not vary.
class Body {
public:
  explicit Body(ArrayRef<int64_t> domain) : domain(domain) {}

  /// Returns the shape of a tensor that `map` indexes.
  Shape getShape(AffineMap map) const {
    Shape shape;
    for (AffineExpr expr : map.getResults()) {
      auto dim = dyn_cast<AffineDimExpr>(expr);
      shape.push_back(dim ? domain[dim.getPosition()] : 1);
    }
    return shape;
  }

  void read(Value argument, const Array &input, AffineMap map) {
    Shape strides(domain.size());
    for (auto [expr, stride] : llvm::zip(map.getResults(), input.getStrides()))
      if (auto dim = dyn_cast<AffineDimExpr>(expr))
        strides[dim.getPosition()] = stride;
    values.set(argument, input.view(domain, strides));
  }

  Array write(Value yielded, AffineMap map) const {
    Array value = values[yielded];
    Shape strides;
    for (AffineExpr expr : map.getResults()) {
      auto dim = dyn_cast<AffineDimExpr>(expr);
      strides.push_back(dim ? value.getStrides()[dim.getPosition()] : 0);
    }
    return value.view(getShape(map), strides);
  }

  /// Every communicator has one rank here.
  void evaluateCollective(AllReduceOp op) {
    Real count = getNumElements(getExtents(domain, op.getReducedDims()));
    values.set(
        op.getCount(),
        Array::splat(domain, roundTo(count, getNumberType(op.getCount()))));
    for (auto [merged, own] :
         llvm::zip_equal(op.getMerged(), op.getStatistics()))
      values.set(merged, values[own]);
  }

  LogicalResult evaluateTake(TakeOp op) {
    Array source = values[op.getValue()], position = values[op.getPosition()];
    std::vector<int64_t> offsets = source.getOffsets(op.getDims());
    Shape strides(source.getStrides()), dims;
    for (int64_t dim : op.getDims())
      strides[dim] = 0;
    for (auto [dim, stride] : llvm::enumerate(strides))
      if (stride != 0 || position.getStrides()[dim] != 0)
        dims.push_back(static_cast<int64_t>(dim));
    Shape shape = getExtents(domain, dims);
    if (failed(checkShape(op.getLoc(), shape)))
      return failure();

    Array result = Array::dense(shape);
    std::atomic<bool> isStray = false;
    forEachPoint(
        {result, source.view(shape, getExtents(strides, dims)),
         position.view(shape, getExtents(position.getStrides(), dims))},
        [&](ArrayRef<Number *> at) {
          if (!at[2]->isExact())
            *at[0] = Number::unconstrained();
          else if (at[2]->value >= 0 && at[2]->value < offsets.size())
            *at[0] = at[1][offsets[static_cast<size_t>(at[2]->value)]];
          else
            isStray = true;
        });
    values.set(op, result.broadcast(domain, dims));
    if (isStray)
      return op.emitOpError("has a position outside its dimensions");
    return success();
  }

  LogicalResult evaluate(Operation *op) {
    if (auto take = dyn_cast<TakeOp>(op))
      return evaluateTake(take);
    llvm::SetVector<Value> operands;
    op->walk([&](Operation *nested) {
      for (Value operand : nested->getOperands())
        if (values.contains(operand))
          operands.insert(operand);
    });
    auto domainOp = dyn_cast<DomainOpInterface>(op);
    ArrayRef<int64_t> dims =
        domainOp ? domainOp.getDims() : ArrayRef<int64_t>();
    Shape others = getVariation(operands.getArrayRef(), dims);
    Shape shape = getExtents(domain, others);
    Shape all = llvm::to_vector(llvm::concat<const int64_t>(others, dims));
    if (failed(checkShape(op->getLoc(), isa<DotOp, CountOp>(op)
                                            ? shape
                                            : getExtents(domain, all))))
      return failure();

    SmallVector<Array> inputs;
    for (Value operand :
         domainOp ? op->getOperands() : ValueRange(operands.getArrayRef())) {
      Array input = values[operand];
      inputs.push_back(input.view(getExtents(domain, all),
                                  getExtents(input.getStrides(), all)));
    }
    SmallVector<Array> results;
    if (domainOp) {
      results = evaluateAlong(op, inputs, shape, getExtents(domain, dims));
    } else {
      FailureOr<ScalarProgram> program = ScalarProgram::get(
          {op}, operands.getArrayRef(), op->getResults(), Frame());
      if (failed(program))
        return failure();
      results = program->map(shape, inputs);
    }
    if (results.size() != op->getNumResults())
      return emitUnsupported(op);
    for (auto [result, array] : llvm::zip(op->getResults(), results))
      values.set(result, array.broadcast(domain, ArrayRef(all).take_front(
                                                     array.getRank())));
    return success();
  }

private:
  /// Returns the dimensions outside `except` along which an operand varies.
  Shape getVariation(ArrayRef<Value> operands, ArrayRef<int64_t> except) const {
    Shape dims = getComplement(except, static_cast<int64_t>(domain.size()));
    llvm::erase_if(dims, [&](int64_t dim) {
      return llvm::all_of(operands, [&](Value operand) {
        return values[operand].getStrides()[dim] == 0;
      });
    });
    return dims;
  }

  /// Evaluates a statistic with a factor along `dims`, the last of `input`.
  static SmallVector<Array> evaluateScaled(Operation *op, const Array &input,
                                           ArrayRef<int64_t> outer,
                                           ArrayRef<int64_t> dims) {
    NumberType type = getNumberType(op->getResult(0));
    auto moments = dyn_cast<ScaledMomentsOp>(op);
    Real epsilon =
        moments ? getEpsilon(moments) : getEpsilon(cast<ScaledSquaresOp>(op));
    Array mean = Array::dense(outer), squares = mean.clone(),
          factor = mean.clone();
    auto spread = [&](const Array &result) {
      return result.broadcast(input.getShape(),
                              getComplement(dims, input.getRank()));
    };
    forEachGroup({input, Array::dense(input.getShape()), spread(mean),
                  spread(squares), spread(factor)},
                 dims, [&](ArrayRef<Group> g) {
                   const Group &x = g[0], &terms = g[1];
                   Real chosen =
                       chooseFactor(x, epsilon, /*centred=*/bool(moments));
                   g[4].shared() = chosen;
                   for (int64_t i = 0; i < x.size(); ++i)
                     terms[i] = {x[i].value * chosen, x[i].error * chosen};
                   if (moments) {
                     Moments scaled(terms, type);
                     g[2].shared() = roundTo(scaled.getMean(), type);
                     g[3].shared() = roundTo(scaled.getVariance(), type);
                     return;
                   }
                   for (int64_t i = 0; i < x.size(); ++i)
                     terms[i] = roundTo(terms[i] * terms[i], type);
                   g[3].shared() = roundTo(sum(terms, type), type);
                 });
    if (moments)
      return {mean, squares, factor};
    return {squares, factor};
  }

  /// Evaluates an op that looks along the `inner` extents of its inputs, which
  /// follow the `outer` ones. A reduction's results have the outer ones alone.
  static SmallVector<Array> evaluateAlong(Operation *op, ArrayRef<Array> inputs,
                                          ArrayRef<int64_t> outer,
                                          ArrayRef<int64_t> inner) {
    Shape shape = llvm::to_vector(llvm::concat<const int64_t>(outer, inner));
    Shape kept = getComplement({}, static_cast<int64_t>(outer.size()));
    Shape dims = getComplement(kept, static_cast<int64_t>(shape.size()));
    NumberType type = getNumberType(op->getResult(0));
    if (isa<CountOp>(op))
      return {Array(roundTo(Real(getNumElements(inner)), type))};

    if (isa<ScaledMomentsOp, ScaledSquaresOp>(op))
      return evaluateScaled(op, inputs[0], outer, dims);

    Array first = Array::dense(isa<IndexOp, WindowSumOp>(op) ? shape : outer);
    if (isa<IndexOp>(op)) {
      for (int64_t index = 0, end = first.size(); index < end; ++index)
        first.data()[index] = Real(index);
    } else if (auto window = dyn_cast<WindowSumOp>(op)) {
      int64_t before = window.getBefore(), after = window.getAfter();
      forEachGroup({inputs[0], first}, dims, [&](ArrayRef<Group> g) {
        for (int64_t i = 0; i < g[0].size(); ++i)
          g[1][i] = roundTo(sum(getWindow(g[0], i, before, after), type), type);
      });
    } else if (isa<DotOp>(op)) {
      contract(inputs[0], inputs[1], first.broadcast(shape, kept), dims, type);
    } else if (isa<SumOp>(op)) {
      forEachGroup({inputs[0], first.broadcast(shape, kept)}, dims,
                   [&](ArrayRef<Group> g) {
                     g[1].shared() = roundTo(sum(g[0], type), type);
                   });
    } else if (isa<MaxOp, MinOp>(op)) {
      forEachGroup({inputs[0], first.broadcast(shape, kept)}, dims,
                   [&](ArrayRef<Group> g) {
                     g[1].shared() =
                         isa<MaxOp>(op)
                             ? fold("arith.maximumf", -HUGE_VAL, g[0])
                             : fold("arith.minimumf", HUGE_VAL, g[0]);
                   });
    } else if (isa<MomentsOp>(op)) {
      Array second = Array::dense(outer);
      forEachGroup({inputs[0], first.broadcast(shape, kept),
                    second.broadcast(shape, kept)},
                   dims, [&](ArrayRef<Group> g) {
                     Moments moments(g[0], type);
                     g[1].shared() = roundTo(moments.getMean(), type);
                     g[2].shared() = roundTo(moments.getVariance(), type);
                   });
      return {first, second};
    } else {
      return {};
    }
    return {first};
  }

  Shape domain;
  Frame values;
};
} // namespace

LogicalResult reference::evaluateGenericOp(Operation *operation, Frame &frame) {
  auto op = cast<GenericOp>(operation);
  FailureOr<Shape> domain = frame.getIndices(op.getExtents());
  if (failed(domain))
    return failure();
  if (llvm::any_of(*domain, [](int64_t extent) { return extent < 0; }))
    return checkShape(op.getLoc(), *domain);

  Body body(*domain);
  Block &block = op.getRegion().front();
  for (auto [index, input] : llvm::enumerate(op.getInputs())) {
    AffineMap map = op.getInputMap(index);
    if (failed(expectShape(op, "input " + Twine(index), frame[input].getShape(),
                           body.getShape(map))))
      return failure();
    body.read(block.getArgument(index), frame[input], map);
  }
  for (Operation &nested : block.without_terminator()) {
    if (auto collective = dyn_cast<AllReduceOp>(nested))
      body.evaluateCollective(collective);
    else if (failed(body.evaluate(&nested)))
      return failure();
  }
  for (auto [index, yielded] : llvm::enumerate(op.getYieldedValues()))
    frame.set(op.getResult(index), body.write(yielded, op.getResultMap(index)));
  return success();
}
