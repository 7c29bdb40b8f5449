//===- Graph.cpp - The mathematics of one element -------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Raising/Graph.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::raising;

/// A graph opens no more nodes once it has this many. A norm has about 200,
/// and its gradient about 1000.
static constexpr size_t kMaxNodes = 4096;
/// How many steps of two separate computations are compared.
static constexpr unsigned kMaxComparedDepth = 8;

Type Node::getElementType() const {
  return value ? getElementTypeOrSelf(value) : Type();
}

linalg::LinalgOp raising::getEnclosingLinalgOp(Value scalar) {
  return dyn_cast_or_null<linalg::LinalgOp>(
      scalar.getParentBlock()->getParentOp());
}

Operation *raising::getTensorOp(Value value) {
  linalg::LinalgOp op = getEnclosingLinalgOp(value);
  return op ? op.getOperation() : value.getDefiningOp();
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

FailureOr<llvm::SmallBitVector> raising::getLoopsOf(linalg::LinalgOp op,
                                                    Value scalar) {
  llvm::SmallBitVector loops(op.getNumLoops());
  SetVector<Value> reached;
  reached.insert(scalar);
  for (size_t index = 0; index < reached.size(); ++index) {
    Value value = reached[index];
    if (value.getParentBlock() != op.getBlock())
      continue;
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      OpOperand &operand = op->getOpOperand(argument.getArgNumber());
      AffineMap map = op.getMatchingIndexingMap(&operand);
      SmallVector<int64_t> ranges = op.getStaticLoopRanges();
      for (unsigned loop = 0; loop < loops.size(); ++loop) {
        if (map.isFunctionOfDim(loop))
          loops.set(loop);
        else if (op.isDpsInit(&operand) && ranges[loop] != 1)
          return failure();
      }
    } else if (auto position = value.getDefiningOp<linalg::IndexOp>()) {
      loops.set(position.getDim());
    } else if (Operation *step = value.getDefiningOp();
               step->getNumRegions() == 0 && isMemoryEffectFree(step)) {
      reached.insert_range(step->getOperands());
    } else {
      return failure();
    }
  }
  return loops;
}

SmallVector<SymbolicSize> raising::getLoopExtents(SizeAnalysis &sizes,
                                                  linalg::LinalgOp op) {
  SmallVector<std::optional<SymbolicSize>> extents(op.getNumLoops());
  for (OpOperand &operand : op->getOpOperands()) {
    for (auto [axis, expr] :
         llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults())) {
      auto loop = dyn_cast<AffineDimExpr>(expr);
      if (!loop)
        continue;
      SymbolicSize extent = sizes.getExtent(operand.get(), axis);
      std::optional<SymbolicSize> &known = extents[loop.getPosition()];
      if (!known || extent.isStatic())
        known = extent;
    }
  }
  // The verifier requires that each loop is an axis of some operand.
  return llvm::map_to_vector(
      extents,
      [](const std::optional<SymbolicSize> &extent) { return *extent; });
}

//===----------------------------------------------------------------------===//
// Nodes
//===----------------------------------------------------------------------===//

Node *Graph::get(Value value, ArrayRef<Position> access) {
  Access resolved = space.resolve(Access(access));
  SmallVector<Node *, 1> &instances = nodesOf[value];
  for (Node *node : instances)
    if (space.resolve(node->access) == resolved)
      return node;
  nodes.push_back({value, resolved});
  return instances.emplace_back(&nodes.back());
}

Node *Graph::createStep(NodeKind kind, ArrayRef<Node *> operands,
                        double number) {
  nodes.push_back({{}, {}, kind, SmallVector<Node *, 2>(operands), number});
  return &nodes.back();
}

Node *Graph::open(Node *node) {
  if (node->kind != NodeKind::Closed)
    return node;
  node->kind = NodeKind::Opaque;
  if (nodes.size() < kMaxNodes)
    readDefinition(*this, *node);
  return node;
}

DenseSet<Operation *> Graph::getOpenedOps() const {
  DenseSet<Operation *> ops;
  for (const Node &node : nodes)
    if (node.value && node.kind != NodeKind::Closed)
      ops.insert(getTensorOp(node.value));
  return ops;
}

static bool holdsAllOf(Type wide, Type narrow) {
  return wide == narrow ||
         APFloat::isRepresentableBy(cast<FloatType>(narrow).getFloatSemantics(),
                                    cast<FloatType>(wide).getFloatSemantics());
}

std::optional<double> Graph::getConstant(Node *node) {
  SmallVector<FloatType> roundings;
  for (; open(node)->kind == NodeKind::Copy || node->kind == NodeKind::Cast;
       node = node->operands.front())
    if (node->kind == NodeKind::Cast)
      roundings.push_back(cast<FloatType>(node->getElementType()));
  if (node->kind != NodeKind::Constant)
    return std::nullopt;
  APFloat number(node->number);
  bool losesInfo = false;
  for (FloatType type : llvm::reverse(roundings))
    number.convert(type.getFloatSemantics(), APFloat::rmNearestTiesToEven,
                   &losesInfo);
  number.convert(APFloat::IEEEdouble(), APFloat::rmNearestTiesToEven,
                 &losesInfo);
  return number.convertToDouble();
}

bool Graph::isNeutral(Node *node, double neutral) {
  // A subtraction is the addition of a product with -1.
  if (!node->value && node->kind == NodeKind::Mul && neutral == 0)
    node = node->operands.front();
  return getConstant(node) == neutral;
}

Node *Graph::skip(Node *node) {
  switch (open(node)->kind) {
  case NodeKind::Copy:
    return node->operands.front();
  case NodeKind::Cast:
    // The cast is exact if its type holds what an earlier one has widened.
    for (Node *source = node->operands.front();;
         source = source->operands.front()) {
      if (!source->value)
        return nullptr;
      if (holdsAllOf(node->getElementType(), source->getElementType()))
        return node->operands.front();
      if (open(source)->kind != NodeKind::Copy &&
          !(source->kind == NodeKind::Cast && source->operands.front()->value &&
            holdsAllOf(source->getElementType(),
                       source->operands.front()->getElementType())))
        return nullptr;
    }
  case NodeKind::Add:
  case NodeKind::Mul:
    for (unsigned index : {0, 1})
      if (isNeutral(node->operands[index], node->kind == NodeKind::Mul) &&
          node->operands[1 - index]->value)
        return node->operands[1 - index];
    return nullptr;
  case NodeKind::Pow:
    return node->number == 1 ? node->operands.front() : nullptr;
  default:
    return nullptr;
  }
}

Node *Graph::strip(Node *node) {
  while (Node *next = skip(node))
    node = next;
  return node;
}

Node *Graph::stripRoundings(Node *node) {
  while ((node = strip(node))->kind == NodeKind::Cast)
    node = node->operands.front();
  return node;
}

Position Graph::getCounters(Node *node) {
  node = strip(node);
  if (node->kind == NodeKind::Constant || node->kind == NodeKind::Count)
    return {};
  if (node->value)
    return space.resolve(flatten(node->access));
  SetVector<Counter> counters;
  for (Node *operand : node->operands)
    counters.insert_range(getCounters(operand));
  return Position(counters.begin(), counters.end());
}

//===----------------------------------------------------------------------===//
// Equality
//===----------------------------------------------------------------------===//

/// Returns true for two copies of one op that gives the same result each time.
static bool isDuplicate(Value lhs, Value rhs) {
  auto left = dyn_cast<OpResult>(lhs), right = dyn_cast<OpResult>(rhs);
  return left && right && isa<TensorType>(lhs.getType()) &&
         left.getResultNumber() == right.getResultNumber() &&
         left.getOwner()->getNumRegions() == 0 &&
         isMemoryEffectFree(left.getOwner()) &&
         OperationEquivalence::isEquivalentTo(
             left.getOwner(), right.getOwner(),
             OperationEquivalence::exactValueMatch, nullptr,
             OperationEquivalence::IgnoreLocations);
}

LogicalResult
Graph::collectEquations(Node *lhs, Node *rhs, unsigned depth,
                        SmallVectorImpl<Space::Equation> &equations) {
  lhs = strip(lhs);
  rhs = strip(rhs);
  if (lhs->kind == NodeKind::Constant && rhs->kind == NodeKind::Constant)
    return success(lhs->number == rhs->number);
  if (lhs->value && rhs->value &&
      (lhs->value == rhs->value || isDuplicate(lhs->value, rhs->value))) {
    for (auto [left, right] : llvm::zip_equal(lhs->access, rhs->access))
      equations.emplace_back(left, right);
    return success();
  }

  if (depth == kMaxComparedDepth || lhs->kind != rhs->kind ||
      lhs->getElementType() != rhs->getElementType() ||
      lhs->number != rhs->number || !(lhs->count == rhs->count))
    return failure();
  switch (lhs->kind) {
  case NodeKind::Add:
  case NodeKind::Cast:
  case NodeKind::Count:
  case NodeKind::Mul:
  case NodeKind::Pow:
    for (auto [left, right] : llvm::zip_equal(lhs->operands, rhs->operands))
      if (failed(collectEquations(left, right, depth + 1, equations)))
        return failure();
    return success();
  default:
    return failure();
  }
}

LogicalResult Graph::unify(Node *lhs, Node *rhs, ArrayRef<Counter> variables) {
  // Opening a node may split counters, so none is opened while solving.
  SmallVector<Space::Equation> equations;
  if (failed(collectEquations(lhs, rhs, 0, equations)))
    return failure();
  // A variable that has been renamed is one no longer.
  Position fixed = variables.empty() ? Position() : getCounters(rhs);
  Position open = space.resolve(variables);
  llvm::erase_if(open, [&](Counter c) { return llvm::is_contained(fixed, c); });
  return space.solve(equations, open);
}

Node *Graph::getSquared(Node *node) {
  node = strip(node);
  if (node->kind == NodeKind::Pow
          ? node->number != 2
          : node->kind != NodeKind::Mul ||
                failed(unify(node->operands[0], node->operands[1])))
    return nullptr;
  Node *base = strip(node->operands.front());
  return (base->kind == NodeKind::Abs ? base : node)->operands.front();
}
