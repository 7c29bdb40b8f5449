//===- Reader.cpp - Reads linalg, TOSA, arith and math into a graph -------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Raising/Reader.h"
#include "Analysis/Uniform.h"
#include "Support/Scalars.h"
#include "Transforms/Fusion/Neighbour.h"
#include "Transforms/Raising/Graph.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::raising;

/// Returns true for scalars and for plain tensors that can hold an element.
static bool isReadable(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return !isa<ShapedType>(type);
  return !tensor.getEncoding() && !llvm::is_contained(tensor.getShape(), 0) &&
         !isa<ShapedType>(tensor.getElementType());
}

static bool isReadable(Operation *op) {
  auto check = [](Type type) { return isReadable(type); };
  return llvm::all_of(op->getOperandTypes(), check) &&
         llvm::all_of(op->getResultTypes(), check) &&
         !hasConflictingExtents(op);
}

static bool isFloat(Value value) {
  return isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(
      getElementTypeOrSelf(value));
}

/// Returns the entries of a TOSA shape, or none if it is not constant.
static SmallVector<int64_t> getConstantShape(Value shape) {
  auto op = shape.getDefiningOp<tosa::ConstShapeOp>();
  return op ? llvm::to_vector(op.getValues().getValues<int64_t>())
            : SmallVector<int64_t>();
}

void Reader::define(NodeKind kind, ArrayRef<Node *> operands, double number) {
  if (llvm::is_contained(operands, nullptr))
    return;
  node.kind = kind;
  node.operands.assign(operands.begin(), operands.end());
  node.number = number;
}

void Reader::copy(Value source, ArrayRef<Position> access) {
  define(NodeKind::Copy, graph.get(source, access));
}

Node *Reader::getScalar(Graph &graph, linalg::LinalgOp op, Value scalar,
                        Access loops) {
  if (scalar.getParentBlock() != op.getBlock())
    return graph.get(scalar, {});
  FailureOr<llvm::SmallBitVector> used = getLoopsOf(op, scalar);
  if (failed(used))
    return nullptr;
  for (auto [loop, position] : llvm::enumerate(loops))
    if (!used->test(loop))
      position.clear();
  return graph.get(scalar, loops);
}

/// Returns the element of `operand` that an elementwise op reads.
Node *Reader::getOperand(Value operand) {
  if (linalg::LinalgOp op = getEnclosingLinalgOp(node.value))
    return getScalar(graph, op, operand, node.access);
  auto type = dyn_cast<RankedTensorType>(operand.getType());
  if (!type)
    return graph.get(operand, {});
  if (type.getRank() != static_cast<int64_t>(node.access.size()))
    return nullptr;

  bool isTosa =
      isa<tosa::TosaDialect>(node.value.getDefiningOp()->getDialect());
  Access access = node.access;
  for (auto [axis, position] : llvm::enumerate(access)) {
    SymbolicSize extent = sizes.getExtent(operand, axis);
    // In TOSA, an unknown extent may turn out to be 1 and then broadcasts.
    if (isTosa && extent.isOne())
      position.clear();
    else if (isTosa && !extent.isStatic() &&
             !(extent == sizes.getExtent(node.value, axis)))
      return nullptr;
  }
  return graph.get(operand, access);
}

Node *Reader::scale(Node *operand, double factor) {
  if (!operand)
    return nullptr;
  return graph.createStep(
      NodeKind::Mul,
      {operand, graph.createStep(NodeKind::Constant, {}, factor)});
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

void Reader::readConstant() {
  if (auto number = dyn_cast_or_null<FloatAttr>(getUniformValue(node.value)))
    define(NodeKind::Constant, {}, number.getValueAsDouble());
}

void Reader::readPower(Value base, Value exponent) {
  std::optional<double> number;
  APInt integer;
  if (!isFloat(exponent)) {
    if (matchPattern(exponent, m_ConstantInt(&integer)))
      number = integer.signedRoundToDouble();
  } else if (Node *operand = getOperand(exponent)) {
    number = graph.getConstant(operand);
  }
  if (number && std::isfinite(*number))
    define(NodeKind::Pow, getOperand(base), *number);
}

/// Reads a choice that is known, a choice by equality, `a < b ? b : a` and
/// `a > b ? a : b`.
void Reader::readSelect(arith::SelectOp op) {
  using Predicate = arith::CmpFPredicate;
  if (auto known =
          dyn_cast_or_null<IntegerAttr>(getUniformValue(op.getCondition())))
    return define(NodeKind::Copy,
                  getOperand(known.getValue().isZero() ? op.getFalseValue()
                                                       : op.getTrueValue()));
  if (Node *condition = getOperand(op.getCondition());
      condition && graph.strip(condition)->kind == NodeKind::Equal)
    return define(NodeKind::Select, {condition, getOperand(op.getTrueValue()),
                                     getOperand(op.getFalseValue())});
  auto test = op.getCondition().getDefiningOp<arith::CmpFOp>();
  if (!test)
    return;
  Value greater = test.getLhs(), less = test.getRhs();
  if (llvm::is_contained(
          {Predicate::OLT, Predicate::OLE, Predicate::ULT, Predicate::ULE},
          test.getPredicate()))
    std::swap(greater, less);
  else if (!llvm::is_contained(
               {Predicate::OGT, Predicate::OGE, Predicate::UGT, Predicate::UGE},
               test.getPredicate()))
    return;
  if (op.getTrueValue() == greater && op.getFalseValue() == less)
    define(NodeKind::Max, {getOperand(greater), getOperand(less)});
}

void Reader::readClamp(tosa::ClampOp op) {
  auto low = dyn_cast<FloatAttr>(op.getMinVal());
  auto high = dyn_cast<FloatAttr>(op.getMaxVal());
  if (low && high && !high.getValue().isNegative() &&
      (high.getValue().isInfinity() || high.getValue().isLargest()))
    define(NodeKind::Max,
           {getOperand(op.getInput()),
            graph.createStep(NodeKind::Constant, {}, low.getValueAsDouble())});
}

void Reader::readArithmetic(Operation *op) {
  auto operand = [&](unsigned index) {
    return getOperand(op->getOperand(index));
  };
  TypeSwitch<Operation *>(op)
      .Case<arith::AddFOp, tosa::AddOp>(
          [&](auto) { define(NodeKind::Add, {operand(0), operand(1)}); })
      .Case<arith::SubFOp, tosa::SubOp>([&](auto) {
        define(NodeKind::Add, {operand(0), scale(operand(1), -1)});
      })
      .Case<arith::MulFOp, tosa::MulOp>([&](auto) {
        if (isFloat(op->getOperand(0)))
          define(NodeKind::Mul, {operand(0), operand(1)});
      })
      .Case<arith::NegFOp, tosa::NegateOp>(
          [&](auto) { define(NodeKind::Copy, scale(operand(0), -1)); })
      .Case([&](arith::DivFOp) {
        if (Node *divisor = operand(1))
          define(NodeKind::Mul,
                 {operand(0), graph.createStep(NodeKind::Pow, divisor, -1)});
      })
      .Case([&](math::FmaOp) {
        SmallVector<Node *> factors = {operand(0), operand(1)};
        if (!llvm::is_contained(factors, nullptr))
          define(NodeKind::Add,
                 {graph.createStep(NodeKind::Mul, factors), operand(2)});
      })
      .Case([&](tosa::ReciprocalOp) { define(NodeKind::Pow, operand(0), -1); })
      .Case([&](math::SqrtOp) { define(NodeKind::Pow, operand(0), 0.5); })
      .Case<math::RsqrtOp, tosa::RsqrtOp>(
          [&](auto) { define(NodeKind::Pow, operand(0), -0.5); })
      .Case<math::PowFOp, math::FPowIOp, tosa::PowOp>(
          [&](auto) { readPower(op->getOperand(0), op->getOperand(1)); })
      .Case<math::AbsFOp, tosa::AbsOp>(
          [&](auto) { define(NodeKind::Abs, operand(0)); })
      .Case<arith::MaximumFOp, arith::MaxNumFOp, tosa::MaximumOp>(
          [&](auto) { define(NodeKind::Max, {operand(0), operand(1)}); })
      .Case([&](arith::SelectOp select) { readSelect(select); })
      .Case([&](arith::CmpFOp test) {
        if (test.getPredicate() == arith::CmpFPredicate::OEQ &&
            isFloat(test.getLhs()))
          define(NodeKind::Equal, {operand(0), operand(1)});
      })
      .Case([&](tosa::ClampOp clamp) { readClamp(clamp); })
      .Case<arith::ExtFOp, arith::TruncFOp, tosa::CastOp>([&](auto) {
        if (isFloat(op->getOperand(0)) && !op->hasAttr("roundingmode"))
          define(NodeKind::Cast, operand(0));
      })
      .Case<arith::SIToFPOp, arith::UIToFPOp>([&](auto) {
        if (node.isTensor() || !flatten(node.access).empty())
          return;
        SymbolicSize count = sizes.getNumber(op->getOperand(0));
        if (count.isStatic()) {
          Node *exact = graph.createStep(
              NodeKind::Constant, {}, static_cast<double>(count.getFactor()));
          return define(NodeKind::Cast, exact);
        }
        node.count = count;
        define(NodeKind::Count, {});
      })
      .Case([&](tensor::ExtractOp extract) { readExtract(extract); })
      .Default([&](Operation *) {
        if (node.isTensor())
          readMovement(op);
      });
}

//===----------------------------------------------------------------------===//
// Data movement
//===----------------------------------------------------------------------===//

/// Reads a broadcast that is spelled with `linalg.index`.
void Reader::readExtract(tensor::ExtractOp op) {
  linalg::LinalgOp parent = getEnclosingLinalgOp(node.value);
  if (getEnclosingLinalgOp(op.getTensor()))
    return;
  Access access;
  for (auto [axis, operand] : llvm::enumerate(op.getIndices())) {
    SymbolicSize extent = sizes.getExtent(op.getTensor(), axis);
    Value index = operand;
    if (extent.isOne()) {
      access.emplace_back();
      continue;
    }
    // `extent == 1 ? 0 : index` is the index, if that runs over the extent.
    if (auto select = index.getDefiningOp<arith::SelectOp>()) {
      auto test = select.getCondition().getDefiningOp<arith::CmpIOp>();
      if (test && test.getPredicate() == arith::CmpIPredicate::eq &&
          sizes.getNumber(test.getLhs()) == extent &&
          matchPattern(test.getRhs(), m_One()) &&
          matchPattern(select.getTrueValue(), m_Zero()))
        index = select.getFalseValue();
    }
    auto loop = index.getDefiningOp<linalg::IndexOp>();
    if (!loop || !parent ||
        !(getLoopExtents(sizes, parent)[loop.getDim()] == extent))
      return;
    access.push_back(node.access[loop.getDim()]);
  }
  copy(op.getTensor(), access);
}

void Reader::readReshape(Value source) {
  FailureOr<Access> access = space.reshape(node.access, sizes.getShape(source));
  if (succeeded(access))
    copy(source, *access);
}

/// Reads an expansion or a collapse group by group, which needs to know less
/// about dynamic extents than a general reshape.
void Reader::readRegrouping(Value source,
                            ArrayRef<ReassociationIndices> groups) {
  SmallVector<SymbolicSize> shape = sizes.getShape(source);
  if (groups.empty())
    return readReshape(source);
  Access access;
  for (auto [axis, group] : llvm::enumerate(groups)) {
    if (shape.size() <= node.access.size()) {
      access.push_back(
          flatten(ArrayRef(node.access).slice(group.front(), group.size())));
      continue;
    }
    FailureOr<Access> parts = space.reshape(
        node.access[axis], ArrayRef(shape).slice(group.front(), group.size()));
    if (failed(parts))
      return;
    llvm::append_range(access, *parts);
  }
  copy(source, access);
}

void Reader::readTile(tosa::TileOp op) {
  SmallVector<int64_t> multiples = getConstantShape(op.getMultiples());
  if (multiples.size() != node.access.size())
    return;
  Access access;
  for (auto [axis, multiple] : llvm::enumerate(multiples)) {
    if (multiple <= 0)
      return;
    FailureOr<Access> parts = space.reshape(
        node.access[axis],
        {SymbolicSize{multiple}, sizes.getExtent(op.getInput1(), axis)});
    if (failed(parts))
      return;
    access.push_back(parts->back());
  }
  copy(op.getInput1(), access);
}

void Reader::readPad(Value source, ArrayRef<int64_t> low,
                     ArrayRef<int64_t> high) {
  SmallVector<size_t> padded;
  for (size_t axis = 0; axis < node.access.size(); ++axis)
    if (low[axis] != 0 || high[axis] != 0)
      padded.push_back(axis);
  if (padded.empty())
    return copy(source, node.access);
  size_t axis = padded.front();
  if (padded.size() > 1 || low[axis] < 0 || high[axis] < 0)
    return;
  Access access = node.access;
  node.centre = access[axis];
  node.bound = access[axis] = space.create(sizes.getExtent(source, axis));
  node.padding = {low[axis], high[axis]};
  define(NodeKind::Pad, graph.get(source, access));
}

void Reader::readMovement(Operation *op) {
  TypeSwitch<Operation *>(op)
      .Case<tensor::CastOp, tosa::IdentityOp>(
          [&](auto) { copy(op->getOperand(0), node.access); })
      .Case([&](tensor::SplatOp splat) { copy(splat.getInput(), {}); })
      .Case([&](tensor::FromElementsOp list) {
        if (list.getElements().size() == 1)
          copy(list.getElements().front(), {});
      })
      .Case<tensor::ExpandShapeOp, tensor::CollapseShapeOp>([&](auto reshape) {
        readRegrouping(reshape.getSrc(), reshape.getReassociationIndices());
      })
      .Case<tensor::ReshapeOp, tosa::ReshapeOp>(
          [&](auto) { readReshape(op->getOperand(0)); })
      .Case([&](tosa::TransposeOp transpose) {
        Access access(node.access.size());
        for (auto [position, axis] :
             llvm::zip_equal(node.access, transpose.getPerms()))
          access[axis] = position;
        copy(transpose.getInput1(), access);
      })
      .Case([&](tosa::TileOp tile) { readTile(tile); })
      .Case([&](tensor::PadOp pad) {
        Value filler = pad.getConstantPaddingValue();
        if (filler && isUniformZero(filler))
          readPad(pad.getSource(), pad.getStaticLow(), pad.getStaticHigh());
      })
      .Case([&](tosa::PadOp pad) {
        SmallVector<int64_t> sides[2];
        for (auto [index, amount] :
             llvm::enumerate(getConstantShape(pad.getPadding())))
          sides[index % 2].push_back(amount);
        if (sides[1].size() == node.access.size() &&
            matchPattern(pad.getPadConst(), m_AnyZeroFloat()))
          readPad(pad.getInput1(), sides[0], sides[1]);
      })
      .Case([&](tosa::ReduceSumOp sum) { readReduceSum(sum); })
      .Case([&](tosa::AvgPool2dOp pool) { readAveragePool(pool); });
}

//===----------------------------------------------------------------------===//
// Sums
//===----------------------------------------------------------------------===//

void Reader::readReduceSum(tosa::ReduceSumOp op) {
  Access access = node.access;
  node.count = sizes.getExtent(op.getInput(), op.getAxis());
  node.bound = access[op.getAxis()] = space.create(node.count);
  define(node.bound.empty() ? NodeKind::Copy : NodeKind::Sum,
         graph.get(op.getInput(), access));
}

void Reader::readAveragePool(tosa::AvgPool2dOp op) {
  // The op's own padding would lower the divisor at the edges.
  ArrayRef<int64_t> kernel = op.getKernel();
  if (llvm::count(op.getPad(), 0) != 4 || llvm::count(op.getStride(), 1) != 2 ||
      llvm::count(kernel, 1) != 1)
    return;
  int64_t axis = kernel.front() == 1 ? 2 : 1, size = kernel[axis - 1];
  Access access = node.access;
  access[axis] = space.create(sizes.getExtent(op.getInput(), axis));
  Node *window =
      graph.createStep(NodeKind::Window, graph.get(op.getInput(), access));
  window->centre = node.access[axis];
  window->bound = access[axis];
  window->count = {size};
  define(NodeKind::Copy, scale(window, 1 / static_cast<double>(size)));
}

//===----------------------------------------------------------------------===//
// Entry points
//===----------------------------------------------------------------------===//

void Reader::read() {
  Value value = node.value;
  Operation *op = value.getDefiningOp();
  if (!isFloat(value) && !getElementTypeOrSelf(value).isInteger(1))
    return;
  if (op && op->hasTrait<OpTrait::ConstantLike>())
    return readConstant();
  if (!node.isTensor() && unwrap(value) != value)
    return define(NodeKind::Copy, getOperand(unwrap(value)));
  Operation *owner = getTensorOp(value);
  if (!owner || !isReadable(owner) || (op && !isReadable(op)) ||
      (owner->getBlock() != graph.facts.block && !isa<arith::SIToFPOp>(owner)))
    return;
  if (!op)
    return readArgument(cast<linalg::LinalgOp>(owner),
                        cast<BlockArgument>(value));
  if (owner != op && node.isTensor())
    return;

  if (isa<linalg::GenericOp, tosa::GatherOp>(op)) {
    auto [entry, isNew] = graph.facts.gathers.try_emplace(value);
    if (isNew)
      entry->second = getGatheredInOrder(cast<OpResult>(value));
    if (entry->second)
      return readReshape(entry->second);
  }
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op))
    return readLinalg(linalgOp, cast<OpResult>(value));
  if (isFloat(value) || isa<arith::CmpFOp>(op))
    readArithmetic(op);
  // A product stays one, which tells how exact a reciprocal is.
  if (flatten(node.access).empty() &&
      (node.kind == NodeKind::Opaque || node.kind == NodeKind::Add ||
       node.kind == NodeKind::Count))
    readConstant();
}

bool raising::isRoot(Operation *op) {
  return isa<math::SqrtOp, math::RsqrtOp, math::PowFOp, tosa::RsqrtOp,
             tosa::PowOp>(op);
}

void raising::readDefinition(Graph &graph, Node &node) {
  Reader(graph, node).read();
}

Node *Graph::getRoot(Value value) {
  Operation *owner = getTensorOp(value);
  if (!owner || owner->getBlock() != facts.block || !isReadable(owner) ||
      !isFloat(value))
    return nullptr;
  bool isTensor = isa<TensorType>(value.getType());
  if (linalg::LinalgOp op = getEnclosingLinalgOp(value))
    return isTensor ? nullptr
                    : Reader::getScalar(
                          *this, op, value,
                          space.create(getLoopExtents(facts.sizes, op)));
  return get(value,
             isTensor ? space.create(facts.sizes.getShape(value)) : Access());
}
