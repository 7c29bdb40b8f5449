//===- Structure.cpp - A norm.generic as the GPU schedules see it ---------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Structure.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::norm;

static InFlightDiagnostic emitUnsupported(Operation *op) {
  return emitError(op->getLoc(), "no GPU schedule takes this op: ");
}

Structure::Structure(GenericOp op)
    : op(op), variation(op),
      extents(llvm::map_to_vector(op.getExtents(), Product::of)),
      reduced(op.getNumDims()) {
  for (auto [index, input] : llvm::enumerate(op.getInputs()))
    inputs.push_back(
        Access::ofInput(input, getInputIndexing(op, index), extents));
  // No kernel reads a communicator. As an operand it counts as its address.
  for (Access &input : inputs)
    if (isa<CommType>(input.element))
      input.element = IntegerType::get(op.getContext(), 64);
  for (auto [index, result] : llvm::enumerate(op.getResults()))
    results.push_back(Access::dense(getElementTypeOrSelf(result),
                                    getResultIndexing(op, index), extents));

  SmallVector<const Access *> fullSize = getFullSizeOperands();
  lead = fullSize.empty()
             ? Access::dense(Float32Type::get(op.getContext()),
                             getOtherDims({}, op.getNumDims()), extents)
             : *fullSize.front();
  order = withoutUnitDims(lead.indexing);
}

Dims Structure::withoutUnitDims(ArrayRef<int64_t> dims) const {
  return llvm::filter_to_vector(
      dims, [&](int64_t dim) { return dim != kUnitAxis && extents[dim] != 1; });
}

LogicalResult Structure::findDomainOps() {
  DenseSet<Value> afterStatistics;
  for (Operation &nested : op.getBody()->without_terminator()) {
    bool isLate = llvm::any_of(getBodyOperands(&nested), [&](Value operand) {
      return afterStatistics.contains(operand);
    });
    if (isLate || isStatistic(&nested))
      afterStatistics.insert_range(nested.getResults());

    if (isa<DotOp>(nested))
      return emitUnsupported(op) << "its product has not been split off";
    if (auto window = dyn_cast<WindowSumOp>(nested)) {
      Dims dims = withoutUnitDims(window.getDims());
      if (!windows.empty() && dims != windowDims)
        return emitUnsupported(op) << "its windows run along different axes";
      windows.push_back(window);
      windowDims = dims;
    }
    if (!isStatistic(&nested))
      continue;

    DimSet dims =
        toDimSet(withoutUnitDims(cast<DomainOpInterface>(nested).getDims()),
                 op.getNumDims());
    if (isLate)
      return emitUnsupported(op) << "one statistic depends on another";
    if (!statistics.empty() &&
        (dims != reduced ||
         nested.getResult(0).getType() != getStatisticType()))
      return emitUnsupported(op) << "its statistics differ in axes or in type";
    statistics.push_back(&nested);
    reduced = dims;
  }
  if (!windows.empty() && !statistics.empty())
    return emitUnsupported(op) << "it has both a window and statistics";
  return success();
}

LogicalResult Structure::checkOperands() const {
  for (const Access &access : llvm::concat<const Access>(inputs, results))
    if (!isSupportedElement(access.element))
      return emitUnsupported(op)
             << "it has elements of type " << access.element;

  DimSet kept = toDimSet(order, extents.size()).reset(reduced);
  if (AllReduceOp collective = GenericOp(op).getAllReduce();
      collective &&
      toDimSet(withoutUnitDims(collective.getDims()), extents.size()) != kept)
    return emitUnsupported(op) << "its collective is not per group";
  for (auto [index, result] : llvm::enumerate(results))
    if (!isFullSize(result) &&
        toDimSet(withoutUnitDims(result.indexing), extents.size()) != kept)
      return emitUnsupported(op)
             << "result " << index
             << " has neither an element per point nor one per group";
  return success();
}

FailureOr<Structure> Structure::analyse(GenericOp op) {
  Structure structure(op);
  if (failed(structure.findDomainOps()) || failed(structure.checkOperands()))
    return failure();
  return structure;
}

Product Structure::getExtent(ArrayRef<int64_t> dims) const {
  Product extent = 1;
  for (int64_t dim : dims)
    extent = extent * extents[dim];
  return extent;
}

bool Structure::isFullSize(const Access &access) const {
  return withoutUnitDims(getOtherDims(access.indexing, extents.size())).empty();
}

SmallVector<const Access *> Structure::getFullSizeOperands() const {
  SmallVector<const Access *> operands;
  for (const Access &access : llvm::concat<const Access>(results, inputs))
    if (isFullSize(access))
      operands.push_back(&access);
  return operands;
}

int64_t Structure::getNumPartialValues() const {
  return statistics.size() +
         llvm::count_if(statistics, llvm::IsaPred<MomentsOp>);
}

//===----------------------------------------------------------------------===//
// Axes
//===----------------------------------------------------------------------===//

/// Returns how many of the innermost dimensions every operand walks evenly.
size_t Structure::getNumContiguousDims() const {
  size_t count = order.size();
  auto isEven = [&](const Access &access) {
    return access.getStride(ArrayRef(order).take_back(count)).has_value();
  };
  while (!llvm::all_of(llvm::concat<const Access>(inputs, results), isEven))
    --count;
  return count;
}

/// Removes from `dims` the innermost ones that satisfy `matches`, and returns
/// them.
static Dims takeInnermost(Dims &dims, function_ref<bool(int64_t)> matches) {
  Dims taken;
  while (!dims.empty() && matches(dims.back()))
    taken.insert(taken.begin(), dims.pop_back_val());
  return taken;
}

RowAxes Structure::getRowAxes() const {
  if (statistics.empty()) {
    size_t count = getNumContiguousDims();
    return {Dims(ArrayRef(order).drop_back(count)),
            Dims(ArrayRef(order).take_back(count))};
  }
  RowAxes axes;
  for (int64_t dim : order)
    (reduced[dim] ? axes.row : axes.groups).push_back(dim);
  return axes;
}

std::optional<ColumnAxes> Structure::getColumnAxes() const {
  ColumnAxes axes;
  if (!windowDims.empty()) {
    // The window runs down the pixels, unless nothing lies inside it.
    auto isOutside = [&](int64_t dim) {
      return !llvm::is_contained(windowDims, dim);
    };
    Dims outer = order;
    Dims inner = takeInnermost(outer, isOutside);
    outer = llvm::filter_to_vector(outer, isOutside);
    if (inner.empty())
      return ColumnAxes{{}, outer, windowDims};
    return ColumnAxes{outer, windowDims, inner};
  }

  if (statistics.empty()) {
    // The pixels are what the parameters of the channels do not vary along.
    RowAxes rows = getRowAxes();
    axes.channels = rows.row;
    axes.batch = rows.groups;
    axes.pixels = takeInnermost(axes.batch, [&](int64_t dim) {
      return llvm::all_of(inputs, [&](const Access &input) {
        return isFullSize(input) || input.strides[dim] == 0 ||
               input.getStride(axes.channels) == Product(0);
      });
    });
    return axes;
  }

  Dims outer = order;
  Dims group =
      takeInnermost(outer, [&](int64_t dim) { return reduced.test(dim); });
  axes.channels =
      takeInnermost(outer, [&](int64_t dim) { return !reduced[dim]; });
  llvm::append_range(axes.channels, group);
  for (int64_t dim : outer)
    (reduced[dim] ? axes.pixels : axes.batch).push_back(dim);
  axes.groupWidth = getExtent(group).getStatic().value_or(0);
  return axes.groupWidth > 0 ? std::optional(axes) : std::nullopt;
}
