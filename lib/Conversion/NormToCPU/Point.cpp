//===- Point.cpp - The body of an op at one place of a loop nest ----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToCPU/Point.h"
#include "Conversion/NormToCPU/Arithmetic.h"
#include "Support/Division.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::cpu;

/// Returns the elements' numbers and `bound` in i32, where they compare
/// fastest.
static std::pair<Expr, Expr> narrowBound(Expr bound, int64_t vectorWidth) {
  Type i32 = bound.getBuilder().getI32Type();
  Expr numbers = getElementIndices(bound.getBuilder(), i32, vectorWidth);
  return {numbers, min(max(bound, 0), vectorWidth).to(i32)};
}

Expr cpu::areElementsFrom(Expr bound, int64_t vectorWidth) {
  auto [numbers, narrow] = narrowBound(bound, vectorWidth);
  return numbers >= narrow;
}

Expr cpu::areElementsBelow(Expr bound, int64_t vectorWidth) {
  auto [numbers, narrow] = narrowBound(bound, vectorWidth);
  return numbers < narrow;
}

Point Point::at(ArrayRef<int64_t> axis, Expr position) const {
  Point inner = *this;
  inner.fix(axis, position);
  return inner;
}

Point Point::atVector(Expr position, int64_t count) const {
  Point inner = at(nest.vector, position);
  inner.vectorWidth = count;
  return inner;
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

Expr cpu::getOffsetAlong(Task &task, const Access &access,
                         ArrayRef<int64_t> dims, Expr index) {
  Expr offset = task.constant(0);
  SmallVector<Run> runs = access.getRuns(dims);
  for (const Run &run : llvm::reverse(runs)) {
    Expr extent = task.evaluate(run.extent), stride = task.evaluate(run.stride);
    offset = offset + (&run == runs.begin() ? index : index % extent) * stride;
    index = index / extent;
  }
  return offset;
}

Expr Point::getOffset(const Access &access, Expr distance) const {
  Expr offset = distance ? distance : task.constant(0);
  for (const SymbolicSize &term : access.offset)
    offset = offset + task.evaluate(term);
  for (const auto &[axis, position] : coordinates)
    offset = offset + position * task.evaluate(*access.getStride(axis));
  return offset;
}

Expr Point::getElementStride(const Access &access) const {
  return task.evaluate(vectorWidth == 1 ? 0 : *access.getStride(nest.vector));
}

Expr Point::getOffsets(const Access &access) const {
  Expr offset = getOffset(access), stride = getElementStride(access);
  if (stride.getConstant() == 0)
    return offset;
  return getElementIndices(task.builder, offset.getType(), vectorWidth) *
             stride +
         offset;
}

Expr Point::load(const Operand &operand, Expr distance) const {
  if (operand.isScalar())
    return task.import(operand.base).to(getCarrier(operand.access.element));
  Expr offset = getOffset(operand.access, distance);
  Expr stride = getElementStride(operand.access);
  return task.import(operand).load(offset, stride, vectorWidth);
}

void Point::prefetch(const Operand &operand, Expr distance) const {
  const Body &body = nest.body;
  if (vectorWidth > 1 &&
      body.getDimSet(operand.access.indexing) == body.allDims &&
      operand.access.getStride(nest.vector) == SymbolicSize(1))
    task.import(operand).prefetch(getOffset(operand.access, distance),
                                  vectorWidth);
}

void Point::prefetchInputs(Expr distance) const {
  for (const auto &[value, operand] : nest.body.stored)
    if (values.contains(value))
      prefetch(operand, distance);
}

void Point::store(const Operand &operand, Expr value, Expr distance) const {
  Expr offset = getOffset(operand.access, distance);
  Expr stride = getElementStride(operand.access);
  task.import(operand).store(offset, stride, vectorWidth, value);
}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

/// If the window runs along the vector, elements beyond its ends read the slack
/// around the table or another line's terms, and are discarded.
Expr Point::sumWindow(WindowSumOp window) const {
  const Body &body = nest.body;
  Operand terms = body.terms.lookup(window);
  Access positions = body.getPositions(window.getDims());
  int64_t width =
      getElementStride(positions).getConstant() == 0 ? 1 : vectorWidth;
  Expr centre = getOffset(positions);
  Expr remaining = task.evaluate(body.getExtent(window.getDims())) - centre;
  Expr stride = task.evaluate(*terms.access.getStride(window.getDims()));
  auto getTerm = [&](Expr distance) {
    std::optional<int64_t> known = distance.getConstant();
    Expr inside = Expr::boolean(task.builder, true);
    if (width > 1)
      inside = inside.broadcast(width);
    if (known.value_or(-1) < 0) {
      Expr first = 0 - (centre + distance);
      inside =
          inside & (width > 1 ? areElementsFrom(first, width) : first <= 0);
    }
    if (known.value_or(1) > 0) {
      Expr end = remaining - distance;
      inside = inside & (width > 1 ? areElementsBelow(end, width) : end > 0);
    }
    if (width == 1)
      distance = zeroUnless(inside, distance);
    return zeroUnless(inside, load(terms, distance * stride));
  };

  int64_t before = window.getBefore(), after = window.getAfter();
  if (before < kMaxUnrolledWindow - after)
    return sum(llvm::map_to_vector(
        llvm::seq_inclusive(-before, after),
        [&](int64_t distance) { return getTerm(task.constant(distance)); }));

  Expr first = 0 - min(centre + (width - 1), before);
  Expr end = min(remaining - 1, after) + 1;
  Expr zero = Expr::constant(task.builder, window.getType(), 0);
  if (getElementStride(terms.access).getConstant() != 0)
    zero = zero.broadcast(vectorWidth);
  auto add = [&](Expr distance, const Exprs &state) {
    CompensatedSum next =
        CompensatedSum{state[0], state[1]} + getTerm(distance);
    return Exprs{next.total, next.excess};
  };
  return forEach(first, end, task.constant(1), {zero, zero}, add).front();
}

Expr Point::gather(TakeOp take) const {
  const Body &body = nest.body;
  Operand table = body.stored.lookup(take.getValue());
  auto widen = [&](Expr value) {
    return Exprs{vectorWidth > 1 ? value.broadcast(vectorWidth) : value};
  };
  auto loadAt = [&](Expr position) {
    Expr row = position.to(task.builder.getIndexType());
    Expr end = task.evaluate(body.getExtent(take.getDims()));
    Expr isInside = row >= 0;
    isInside = isInside & (row < end);
    auto read = [&] {
      return widen(
          load(table, getOffsetAlong(task, table.access, take.getDims(), row)));
    };
    auto fail = [&] {
      task.import(body.failures.lookup(take)).publish(task.constant(1));
      task.import(body.strayPositions.lookup(take)).publish(position);
      return widen(Expr::constant(task.builder, getCarrier(take.getType()), 0));
    };
    return choose(isInside, read, fail).front();
  };
  Expr position = values.at(take.getPosition());
  if (!position.isVector())
    return loadAt(position);
  return concat(llvm::map_to_vector(llvm::seq(vectorWidth), [&](int64_t elem) {
    return loadAt(position[elem])[elem];
  }));
}

const Operand *Point::findSource(Value value) const {
  for (const Tables *known : {&nest.tables, &nest.body.stored})
    if (const auto *source = known->find(value); source != known->end())
      return &source->second;
  return nullptr;
}

/// Reads or computes `value`, once its operands are there.
void Point::define(Value value) {
  const Body &body = nest.body;
  Operation *op = value.getDefiningOp();
  if (const Operand *source = findSource(value)) {
    values[value] = load(*source);
  } else if (auto window = dyn_cast<WindowSumOp>(op)) {
    values[value] = sumWindow(window);
  } else if (auto take = dyn_cast<TakeOp>(op)) {
    evaluate(take.getPosition());
    Expr gathered = gather(take);
    values[value] = gathered;
  } else if (arith::SelectOp select = body.rare.findSelect(value)) {
    Expr selected = evaluateUnlikely(select);
    values[value] = selected;
  } else if (auto index = dyn_cast<IndexOp>(op)) {
    values[value] = getOffsets(body.getPositions(index.getDims()));
  } else if (auto count = dyn_cast<CountOp>(op)) {
    values[value] =
        task.evaluate(body.getExtent(count.getDims())).to(count.getType());
  } else if (body.subroutines && isPolynomial(op)) {
    values[value] = task.callOutOfLine(
        *body.subroutines, values.at(op->getOperand(0)), [&](Expr operand) {
          return applyOp(operand.getBuilder(), op, {operand}).front();
        });
  } else {
    Exprs operands = llvm::map_to_vector(
        op->getOperands(), [&](Value operand) { return values.at(operand); });
    for (auto [result, expr] :
         llvm::zip_equal(op->getResults(), applyOp(task.builder, op, operands)))
      values[result] = expr;
    // Vectors overlap rather than stick out, so no element is idle.
    if (const auto *flag = body.failures.find(value);
        flag != body.failures.end())
      when(defuseDivision(task.builder, Value(values[value]).getDefiningOp()),
           [&] { task.import(flag->second).publish(task.constant(1)); });
  }
}

Expr Point::evaluate(Value value) {
  defineInOrder(
      value, [&](Value next) { return values.contains(next); },
      [&](Value next) {
        return findSource(next) ||
               isa<WindowSumOp, TakeOp>(next.getDefiningOp()) ||
               nest.body.rare.findSelect(next);
      },
      [&](Value next) { define(next); });
  return values.at(value);
}

void Point::hoist(ArrayRef<int64_t> dims) {
  DimSet along = nest.body.getDimSet(dims);
  auto isFixed = [&](Value value) {
    return !nest.body.getDims(value).anyCommon(along);
  };
  for (Value value : nest.findValues(isFixed))
    if (isFixed(value) && !Body::isGathered(value))
      evaluate(value);
}
