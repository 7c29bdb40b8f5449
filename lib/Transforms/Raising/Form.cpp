//===- Form.cpp - Which named op a match is -------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Raising/Form.h"
#include "Transforms/Raising/Tensors.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::raising;

using Kind = Denominator::Kind;

Access raising::getOutputLayout(Match &match) {
  Access access = match.graph->space.resolve(match.output->access);
  if (match.output->isTensor())
    return access;
  Access layout;
  linalg::LinalgOp op = getEnclosingLinalgOp(match.output->value);
  for (auto [position, extent] :
       llvm::zip_equal(access, getLoopExtents(match.graph->facts.sizes, op)))
    if (!position.empty() || extent.isOne())
      layout.push_back(position);
  return layout;
}

bool raising::hasInputLikeOutput(Match &match) {
  SmallVector<Node *> views = getViews(*match.graph, match.input);
  Access layout = getOutputLayout(match);
  return llvm::any_of(views, [&](Node *view) {
    return view->isTensor() &&
           match.graph->space.resolve(view->access) == layout;
  });
}

bool raising::hasInterleavedGroups(Match &match) {
  Position kept = match.getKept(), reduced = match.getReduced();
  auto isKept = [&](Counter c) { return llvm::is_contained(kept, c); };
  Access layout = getOutputLayout(match);
  // A collapse of all but the channels is a matrix of samples, not a grouping.
  return match.denominator.kind == Kind::Variance && layout.size() > 1 &&
         containsAll(kept, layout.front()) &&
         llvm::any_of(layout, [&](const Position &position) {
           return !std::is_partitioned(position.begin(), position.end(),
                                       isKept);
         });
}

/// Returns the one node that `products` add up to, if it is that simple.
static Node *getSingleNode(ArrayRef<Monomial> products) {
  if (products.size() != 1 || products.front().constant != 1 ||
      products.front().factors.size() != 1)
    return nullptr;
  const Monomial::Factor &factor = products.front().factors.front();
  return factor.exponent == 1 ? factor.node : nullptr;
}

/// Returns true if each parameter of `form` varies along exactly `counters`.
static bool parametersSpan(Graph &graph, const Form &form,
                           ArrayRef<Counter> counters) {
  return llvm::all_of(ArrayRef{form.scale, form.bias}, [&](Node *parameter) {
    return !parameter || (!counters.empty() &&
                          isSameSet(graph.getCounters(parameter), counters));
  });
}

/// Samples lie along axis 0, and one other axis has the groups as its outer
/// part. Where no axis is part group, part channel, the parameters must tell.
static std::optional<Form> tryGroups(Match &match, Form form) {
  Position kept = match.getKept();
  Access layout = getOutputLayout(match);
  if (layout.size() < 2 || !containsAll(kept, layout.front()))
    return std::nullopt;
  for (size_t axis = 1; axis < layout.size(); ++axis) {
    const Position &channel = layout[axis];
    Position groups(ArrayRef<Counter>(channel).take_while(
        [&](Counter counter) { return llvm::is_contained(kept, counter); }));
    bool isMixed = !groups.empty() && groups != channel;
    if (layout.front().size() + groups.size() != kept.size() ||
        !match.graph->space.getExtent(groups)->isStatic() ||
        !parametersSpan(*match.graph, form, channel) ||
        (!isMixed && form.getNumParameters() == 0))
      continue;
    form.op = Form::Op::Group;
    form.layout = layout;
    form.parameterLayout = {channel};
    form.statisticLayout = {layout.front(), groups};
    form.axes = {static_cast<int64_t>(axis)};
    return form;
  }
  return std::nullopt;
}

/// Cuts the axes of the output wherever reduced and kept counters meet.
static Access getPureLayout(Match &match) {
  Position reduced = match.getReduced();
  Access layout;
  for (const Position &position : getOutputLayout(match)) {
    layout.emplace_back();
    for (Counter counter : position) {
      if (!layout.back().empty() &&
          llvm::is_contained(reduced, counter) !=
              llvm::is_contained(reduced, layout.back().back()))
        layout.emplace_back();
      layout.back().push_back(counter);
    }
  }
  return layout;
}

/// Fits the ops that list their reduced axes.
static std::optional<Form> tryAxes(Match &match, Form form, Form::Op op) {
  bool isBatch = op == Form::Op::Batch || op == Form::Op::BatchInference;
  Position reduced = match.getReduced();
  if (!parametersSpan(*match.graph, form,
                      isBatch ? match.getKept() : reduced) ||
      ((op == Form::Op::RMS || op == Form::Op::L2) && form.bias))
    return std::nullopt;
  form.op = op;
  form.layout = getPureLayout(match);
  for (auto [axis, position] : llvm::enumerate(form.layout)) {
    // A unit axis goes where it is no axis of the parameters.
    bool isReduced =
        position.empty() ? isBatch : containsAll(reduced, position);
    if (isReduced)
      form.axes.push_back(static_cast<int64_t>(axis));
    else
      form.statisticLayout.push_back(position);
    if (isReduced != isBatch)
      form.parameterLayout.push_back(position);
  }
  return form;
}

static std::optional<Form> tryWindow(Match &match, Form form) {
  if (form.getNumParameters() != 0)
    return std::nullopt;
  Position channel = match.getReduced();
  form.op = Form::Op::LRN;
  form.layout = getPureLayout(match);
  if (!llvm::is_contained(form.layout, channel)) {
    form.layout = separate(match.getKept());
    form.layout.push_back(channel);
  }
  form.statisticLayout = form.layout;
  form.axes = {llvm::find(form.layout, channel) - form.layout.begin()};
  return form;
}

static std::optional<Form> tryVariance(Match &match, const Form &form) {
  Access layout = getOutputLayout(match);
  bool reducesSamples = containsAny(match.getReduced(), layout.front()) &&
                        !match.getKept().empty();
  std::optional<Form> layer = tryAxes(match, form, Form::Op::Layer);
  std::optional<Form> batch = tryAxes(match, form, Form::Op::Batch);
  if (reducesSamples && batch)
    return batch;
  if (layer && layer->layout == layout)
    return layer;
  // With one sample, InstanceNorm and BatchNorm are the same.
  if (batch && batch->layout == layout)
    return batch;
  if (std::optional<Form> group = tryGroups(match, form))
    return group;
  return layer ? layer : batch;
}

static std::optional<Form> tryAll(Match &match, const Form &form) {
  switch (match.denominator.kind) {
  case Kind::MeanSquare:
    return tryAxes(match, form, Form::Op::RMS);
  case Kind::SquareSum:
    return tryAxes(match, form, Form::Op::L2);
  case Kind::Variance:
    return tryVariance(match, form);
  case Kind::Window:
    return tryWindow(match, form);
  case Kind::Given:
    return tryAxes(match, form, Form::Op::BatchInference);
  }
  llvm_unreachable("all cases return");
}

Form raising::chooseForm(Match &match) {
  Form form = {Form::Op::Layer};
  form.scale = getSingleNode(match.scale);
  form.bias = getSingleNode(match.bias);
  const Monomial &first = match.scale.front();
  bool isUnscaled =
      match.scale.size() == 1 && first.constant == 1 && first.factors.empty();
  if ((form.scale || isUnscaled) && (form.bias || match.bias.empty()))
    if (std::optional<Form> complete = tryAll(match, form))
      return *complete;
  // Every kind has a form without parameters.
  form.scale = form.bias = nullptr;
  form.isComplete = false;
  return *tryAll(match, form);
}
