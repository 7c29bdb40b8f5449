//===- LoopSpace.cpp - The loops that tiling sees in an op ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A named op's are read off its generalization, so a new op needs no code here.
//
//===----------------------------------------------------------------------===//

#include "Interfaces/Models.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::norm;

static int64_t getRank(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type ? type.getRank() : 0;
}

static LoopSpace getGenericSpace(GenericOp op) {
  unsigned numDims = op.getNumDims();
  LoopSpace space;
  space.parallel = DimSet(numDims, !hasCommunicator(op));
  for (auto along : op.getOps<DomainOpInterface>())
    space.parallel.reset(toDimSet(along.getDims(), numDims));

  space.operands.resize(op->getNumOperands());
  for (auto [index, input] : llvm::enumerate(op.getInputsMutable()))
    space.operands[input.getOperandNumber()] = getInputIndexing(op, index);
  for (unsigned index : llvm::seq(op.getNumResults())) {
    space.results.push_back(getResultIndexing(op, index));
    space.parallel &= toDimSet(space.results.back(), numDims) | getUnitDims(op);
  }
  return space;
}

namespace {
/// Sorts the axes of a function's tensors into classes that run in step.
class AxisClasses {
public:
  explicit AxisClasses(func::FuncOp function) {
    for (Operation &op : function.front().without_terminator())
      TypeSwitch<Operation *>(&op)
          .Case([&](GenericOp generic) { joinGeneric(generic); })
          .Case([&](tensor::ExpandShapeOp expand) {
            joinReshape(expand.getSrc(), expand,
                        expand.getReassociationIndices());
          })
          .Case([&](tensor::CollapseShapeOp collapse) {
            joinReshape(collapse, collapse.getSrc(),
                        collapse.getReassociationIndices());
          })
          .Case([&](tensor::CastOp cast) {
            for (int64_t axis : llvm::seq(getRank(cast)))
              classes.unionSets(getAxis(cast.getSource(), axis),
                                getAxis(cast, axis));
          })
          .Case([](tensor::DimOp) {})
          .Default([&](Operation *other) {
            llvm::for_each(other->getOperands(), [&](Value v) { block(v); });
            llvm::for_each(other->getResults(), [&](Value v) { block(v); });
          });
  }

  /// Returns the axis of `input` that each axis of `value` runs in step with,
  /// or `kNoLoop`.
  Dims match(Value value, Value input) const {
    Dims loops(getRank(value), LoopSpace::kNoLoop);
    for (auto [axis, loop] : llvm::enumerate(loops))
      for (int64_t other : llvm::seq(getRank(input)))
        if (classes.isEquivalent(getAxis(value, axis), getAxis(input, other)))
          loop = other;
    return loops;
  }

  bool isBlocked(Value value, int64_t axis) const {
    return llvm::any_of(blocked, [&](Axis other) {
      return classes.isEquivalent(getAxis(value, axis), other);
    });
  }

private:
  /// An axis of a value, or a dimension of a `norm.generic`.
  using Axis = std::pair<const void *, int64_t>;

  static Axis getAxis(Value value, int64_t axis) {
    return {value.getAsOpaquePointer(), axis};
  }

  void block(Value value) {
    for (int64_t axis : llvm::seq(getRank(value)))
      blocked.push_back(getAxis(value, axis));
  }

  void joinGeneric(GenericOp op) {
    LoopSpace space = getGenericSpace(op);
    auto join = [&](ValueRange values, ArrayRef<Dims> indexings) {
      for (auto [value, indexing] : llvm::zip_equal(values, indexings))
        for (auto [axis, dim] : llvm::enumerate(indexing))
          if (dim != LoopSpace::kNoLoop)
            classes.unionSets(Axis(op, dim), getAxis(value, axis));
    };
    join(op->getOperands(), space.operands);
    join(op->getResults(), space.results);
    for (int64_t dim : toDims(~space.parallel))
      blocked.emplace_back(op, dim);
  }

  /// A tile of a split axis would have to hold whole runs of its inner part.
  void joinReshape(Value merged, Value split,
                   ArrayRef<ReassociationIndices> groups) {
    for (auto [axis, group] : llvm::enumerate(groups)) {
      classes.unionSets(getAxis(merged, axis), getAxis(split, group.front()));
      if (group.size() > 1)
        blocked.push_back(getAxis(merged, axis));
    }
  }

  llvm::EquivalenceClasses<Axis> classes;
  /// Axes whose classes cannot be tiled.
  SmallVector<Axis> blocked;
};
} // namespace

static LoopSpace getNamedSpace(Operation *op) {
  int64_t rank = getRank(op->getOperand(0));
  LoopSpace space;
  space.parallel.resize(rank);
  if (hasCommunicator(op))
    return space;

  OwningOpRef<func::FuncOp> function = outlineGeneralized(op, op->getResults());
  AxisClasses classes(*function);
  Value input = function->getArgument(0);
  for (int64_t axis : llvm::seq(rank))
    space.parallel[axis] = !classes.isBlocked(input, axis);
  for (Value operand : function->getArguments())
    space.operands.push_back(classes.match(operand, input));
  for (Value result : function->front().getTerminator()->getOperands()) {
    space.results.push_back(classes.match(result, input));
    space.parallel &= toDimSet(space.results.back(), rank);
  }
  return space;
}

LoopSpace LoopSpace::get(Operation *op) {
  auto generic = dyn_cast<GenericOp>(op);
  return generic ? getGenericSpace(generic) : getNamedSpace(op);
}
