//===- GradOps.cpp - The backward ops, by their definitions ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The bounds are derived in docs/accuracy.md.
//
//===----------------------------------------------------------------------===//

#include "NormDialect/Dialect/NormOps.h"
#include "Reference/Layer.h"
#include "Reference/Reductions.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::reference;

namespace {
/// The statistics of a layer, over its domain.
struct Statistics {
  Array mean, rstd;
  /// The dimensions of the domain that make up a group.
  Shape within;
  bool centred = true;
  /// Whether they count as constants, rather than as functions of the input.
  bool frozen = false;
  /// For an L2 norm, the `rstd` from which on it is a constant.
  std::optional<Real> limit = {};
};
} // namespace

/// `mean` is absent for a norm that does not centre.
static Statistics readSaved(Layer &layer, Value mean, Value rstd,
                            ArrayRef<int64_t> kept) {
  return {layer.readStatistic(mean, "mean", kept),
          layer.readStatistic(rstd, "rstd", kept), layer.getOtherAxes(kept),
          static_cast<bool>(mean)};
}

//===----------------------------------------------------------------------===//
// norm.apply
//===----------------------------------------------------------------------===//

static void evaluateLayer(ApplyOp op, Layer &layer) {
  Shape kept,
      parameterAxes(op.getParameterAxes().value_or(ArrayRef<int64_t>()));
  if (IntegerAttr groups = op.getGroupsAttr()) {
    int64_t axis = op.getChannelAxisAttr().getInt();
    if (failed(layer.splitChannels(axis, groups.getInt())))
      return;
    kept = {0, axis};
    parameterAxes = {axis};
  } else {
    kept = layer.getOtherAxes(op.getAxesAttr());
  }
  Statistics saved = readSaved(layer, op.getMean(), op.getRstd(), kept);
  Array y = Array::dense(layer.x.getShape());
  forEachPoint({y, layer.x, saved.mean, saved.rstd,
                layer.read(op.getScale(), "scale", parameterAxes, 1),
                layer.read(op.getBias(), "bias", parameterAxes)},
               [&](ArrayRef<Number *> e) {
                 *e[0] = applyStatistics(*e[1], *e[2], *e[3], *e[4], *e[5],
                                         layer.computeType, saved.centred);
               });
  layer.writeAll(op.getOutput(), y);
}

//===----------------------------------------------------------------------===//
// Layer, RMS, group and batch normalization
//===----------------------------------------------------------------------===//

/// Sums `terms`, with the error that theirs alone cause.
static Number sumIdeally(const Group &terms) {
  Sum total;
  Real error = 0;
  for (int64_t i = 0; i < terms.size(); ++i) {
    if (terms[i].isUnconstrained())
      return Number::unconstrained();
    total += terms[i].value;
    error += terms[i].error;
  }
  return {total.get(), error};
}

namespace {
/// The gradient of one group.
class GroupGradient {
public:
  GroupGradient(const Statistics &statistics, NumberType computeType,
                const Group &x, const Number &mean, const Number &rstd)
      : statistics(statistics), tolerance(getTolerance(computeType)),
        rstd(rstd), condition(1 + mean.getReach() * rstd.getReach()) {
    for (int64_t i = 0; i < x.size(); ++i)
      h.push_back((x[i] - mean) * rstd);
  }

  /// Sets the terms of the scale's gradient, with their shares of its bound.
  void getScaleTerms(const Group &dy, const Group &terms) const {
    Real largest = 0;
    for (const Number &each : h)
      if (std::isfinite(each.value))
        largest = std::max(largest, each.getReach());
    for (int64_t i = 0; i < dy.size(); ++i) {
      Real reach = h[i].getReach();
      Real amplitude = !statistics.centred ? reach
                       : statistics.frozen
                           ? condition + reach
                           : condition * (1 + reach) + largest / 4;
      terms[i] = widen(dy[i] * h[i], tolerance * dy[i].getReach() * amplitude);
    }
  }

  void getInputGradient(const Group &dy, const Group &scale,
                        const Group &dx) const {
    auto w = [&](int64_t i) { return dy[i] * scale[i]; };
    auto getFrozen = [&](int64_t i) {
      Number result = w(i) * rstd;
      return widen(result, tolerance * result.getReach());
    };
    Real limit = statistics.limit.value_or(HUGE_VAL);
    bool mayBeFloored =
        std::isfinite(limit) && rstd.value + rstd.error >= limit;
    if (statistics.frozen ||
        (mayBeFloored && rstd.value - rstd.error >= limit)) {
      for (int64_t i = 0; i < dx.size(); ++i)
        dx[i] = getFrozen(i);
      return;
    }

    Real terms = statistics.limit ? dx.size() : 1;
    Number offset = statistics.centred ? average(dx, w) : Number();
    Number slope = average(dx, [&](int64_t i) { return w(i) * h[i]; }) * terms;
    Real typical = terms * average(dx, [&](int64_t i) {
                             return Number(w(i).getReach() * getAmplitude(i));
                           }).value;
    for (int64_t i = 0; i < dx.size(); ++i) {
      Real sensitivity = rstd.getReach() * condition *
                         (w(i).getReach() + getAmplitude(i) * typical);
      dx[i] =
          widen(rstd * (w(i) - offset - h[i] * slope), tolerance * sensitivity);
      if (mayBeFloored)
        dx[i] = admitBoth(dx[i], getFrozen(i));
    }
  }

private:
  Real getAmplitude(int64_t i) const {
    return h[i].getReach() + (statistics.limit ? 0 : 1);
  }

  /// Returns the mean of `term(i)`, and overwrites `scratch`.
  static Number average(const Group &scratch,
                        function_ref<Number(int64_t)> term) {
    for (int64_t i = 0; i < scratch.size(); ++i)
      scratch[i] = term(i);
    return sumIdeally(scratch) / Real(scratch.size());
  }

  const Statistics &statistics;
  double tolerance;
  Number rstd;
  /// k = 1 + |mean| rstd
  Real condition;
  std::vector<Number> h;
};
} // namespace

/// Evaluates an op whose parameters span `parameterAxes` of the input, which
/// are `parameterDims` of the domain. `gradBias` may be absent.
template <typename OpTy>
static void differentiate(OpTy op, Value gradBias, Layer &layer,
                          const Statistics &statistics,
                          ArrayRef<int64_t> parameterAxes,
                          ArrayRef<int64_t> parameterDims) {
  ArrayRef<int64_t> domain = layer.x.getShape();
  Array dy = layer.readAll(op.getGradOutput(), "grad_output");
  Array scale = layer.read(op.getScale(), "scale", parameterAxes, 1);
  Array dx = Array::dense(domain), terms = Array::dense(domain);
  if (dx.size() > 0)
    forEachGroup(
        {layer.x, statistics.mean, statistics.rstd, dy, scale, dx, terms},
        statistics.within, [&](ArrayRef<Group> g) {
          GroupGradient group(statistics, layer.computeType, g[0],
                              g[1].shared(), g[2].shared());
          group.getInputGradient(g[3], g[4], g[5]);
          group.getScaleTerms(g[3], g[6]);
        });

  Array dscale = Array::dense(getExtents(domain, parameterDims));
  Array dbias = dscale.clone();
  forEachGroup({terms, dy, dscale.broadcast(domain, parameterDims),
                dbias.broadcast(domain, parameterDims)},
               layer.getOtherAxes(parameterDims), [&](ArrayRef<Group> g) {
                 g[2].shared() = sumIdeally(g[0]);
                 g[3].shared() = sum(g[1], layer.computeType);
               });
  layer.writeAll(op.getGradInput(), dx);
  layer.write(op.getGradScale(), dscale, parameterAxes);
  layer.write(gradBias, dbias, parameterAxes);
}

static void evaluateLayer(LayerNormGradOp op, Layer &layer) {
  Statistics saved = readSaved(layer, op.getMean(), op.getRstd(),
                               layer.getOtherAxes(op.getAxes()));
  differentiate(op, op.getGradBias(), layer, saved, op.getAxes(), op.getAxes());
}

static void evaluateLayer(RMSNormGradOp op, Layer &layer) {
  Statistics saved = readSaved(layer, /*mean=*/{}, op.getRstd(),
                               layer.getOtherAxes(op.getAxes()));
  differentiate(op, /*gradBias=*/{}, layer, saved, op.getAxes(), op.getAxes());
}

static void evaluateLayer(L2NormGradOp op, Layer &layer) {
  Statistics saved = readSaved(layer, /*mean=*/{}, op.getRnorm(),
                               layer.getOtherAxes(op.getAxes()));
  double limit = 1 / std::abs(op.getFloor().convertToDouble());
  saved.limit =
      getNumberType(op.getRnorm()) == kF32 ? static_cast<float>(limit) : limit;
  differentiate(op, /*gradBias=*/{}, layer, saved, op.getAxes(), op.getAxes());
}

static void evaluateLayer(GroupNormGradOp op, Layer &layer) {
  int64_t axis = op.getChannelAxis();
  if (failed(layer.splitChannels(axis, op.getGroups())))
    return;
  Statistics saved = readSaved(layer, op.getMean(), op.getRstd(), {0, axis});
  differentiate(op, op.getGradBias(), layer, saved, {axis}, {axis, axis + 1});
}

static Statistics recompute(Layer &layer, ArrayRef<int64_t> kept,
                            Real epsilon) {
  auto perGroup = [&] {
    return Array::dense(getExtents(layer.x.getShape(), kept))
        .broadcast(layer.x.getShape(), kept);
  };
  Statistics result = {perGroup(), perGroup(), layer.getOtherAxes(kept)};
  forEachGroup({layer.x, result.mean, result.rstd}, result.within,
               [&](ArrayRef<Group> g) {
                 Moments moments(g[0], layer.computeType);
                 g[1].shared() = moments.getIdealMean();
                 g[2].shared() = moments.getIdealRstd(epsilon);
               });
  return result;
}

static void evaluateLayer(BatchNormGradOp op, Layer &layer) {
  Shape kept = layer.getOtherAxes(op.getAxes());
  FloatAttr epsilon = op.getEpsilonAttr();
  Statistics statistics =
      epsilon ? recompute(layer, kept, epsilon.getValueAsDouble())
              : readSaved(layer, op.getMean(), op.getRstd(), kept);
  differentiate(op, op.getGradBias(), layer, statistics, kept, kept);
}

/// Every communicator has one rank here.
static void evaluateLayer(SyncBatchNormGradOp op, Layer &layer) {
  Shape kept = layer.getOtherAxes(op.getAxes());
  differentiate(op, op.getGradBias(), layer,
                readSaved(layer, op.getMean(), op.getRstd(), kept), kept, kept);
}

static void evaluateLayer(BatchNormInferenceGradOp op, Layer &layer) {
  Shape kept = layer.getOtherAxes(op.getAxes());
  Real epsilon = op.getEpsilon().convertToDouble();
  Statistics given = {layer.readStatistic(op.getMean(), "mean", kept),
                      Array::dense(getExtents(layer.x.getShape(), kept))
                          .broadcast(layer.x.getShape(), kept),
                      Shape(op.getAxes()), /*centred=*/true, /*frozen=*/true};
  forEachGroup(
      {layer.readStatistic(op.getVariance(), "variance", kept), given.rstd},
      given.within, [&](ArrayRef<Group> g) {
        g[1].shared() = getRstd(g[0].shared(), epsilon);
      });
  differentiate(op, op.getGradBias(), layer, given, kept, kept);
}

//===----------------------------------------------------------------------===//
// Local response normalization
//===----------------------------------------------------------------------===//

static void evaluateLayer(LRNGradOp op, Layer &layer) {
  Response lrn(op, layer.computeType);
  Array dx = Array::dense(layer.x.getShape()), terms = dx.clone();
  forEachGroup(
      {layer.x, layer.readAll(op.getGradOutput(), "grad_output"), dx, terms},
      {op.getAxis()}, [&](ArrayRef<Group> g) {
        const Group &x = g[0];
        for (int64_t i = 0; i < x.size(); ++i) {
          Number base = lrn.getBase(x, i).operand;
          Number direct = g[1][i] * lrn.getPower(base);
          Number term = direct * (x[i] / base);
          Real condition = lrn.getCondition(base);
          g[2][i] =
              widen(direct, lrn.tolerance * direct.getReach() * condition);
          g[3][i] =
              widen(term, lrn.tolerance * term.getReach() * (condition + 1));
        }
        // Element i is in the window of j if j - before <= i <= j + after.
        for (int64_t i = 0; i < x.size(); ++i)
          g[2][i] = g[2][i] -
                    Number(2 * lrn.alpha * lrn.beta) * x[i] *
                        sumIdeally(getWindow(g[3], i, lrn.after, lrn.before));
      });
  layer.writeAll(op.getGradInput(), dx);
}

LogicalResult reference::evaluateBackwardOp(Operation *op, Frame &frame) {
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case<ApplyOp, LayerNormGradOp, RMSNormGradOp, L2NormGradOp,
            GroupNormGradOp, BatchNormGradOp, SyncBatchNormGradOp,
            BatchNormInferenceGradOp, LRNGradOp>([&](auto named) {
        Layer layer(op, named.getInput(), frame);
        evaluateLayer(named, layer);
        return layer.status;
      })
      .Default([](Operation *other) { return emitUnsupported(other); });
}
