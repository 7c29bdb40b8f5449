//===- Graph.h - The mathematics of one element ---------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A graph says what an element of a tensor is, whichever dialect computes it
// and however its steps are spread over ops. It is read from the IR on demand,
// so its cost does not depend on what else the program holds.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_RAISING_GRAPH_H
#define NORMDIALECT_LIB_TRANSFORMS_RAISING_GRAPH_H

#include "Transforms/Raising/Space.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/IR/Value.h"

#include <deque>

namespace mlir::norm::raising {

enum class NodeKind {
  /// Not looked at yet.
  Closed,
  /// Anything that is not listed here.
  Opaque,
  /// `number`.
  Constant,
  /// The run-time size `count`.
  Count,
  /// The same value: a reshape, a transpose, a broadcast, a step into or out of
  /// a linalg body.
  Copy,
  /// The operand in another float type.
  Cast,
  Add,
  Mul,
  /// The operand to the power of `number`.
  Pow,
  Abs,
  /// The greater of two operands.
  Max,
  /// Whether two operands are equal.
  Equal,
  /// The second operand if the first is true, and else the third.
  Select,
  /// The sum of the operand over `bound`, which has `count` points.
  Sum,
  /// The sum of the operand over a window that slides along `centre`. The
  /// operand is read at `bound`, which is `centre` plus an offset below
  /// `count`.
  Window,
  /// The operand at `bound`, with zeros before and after it along `centre`.
  Pad,
};

/// A value of the IR, at a position.
struct Node {
  /// A tensor or a scalar. Null for a step that no value holds by itself.
  Value value;
  /// For a tensor, along its axes. For a scalar in a linalg body, along the
  /// loops that it depends on.
  Access access;

  NodeKind kind = NodeKind::Closed;
  SmallVector<Node *, 2> operands = {};
  double number = 0;
  SymbolicSize count = 1;
  Position bound = {};
  Position centre = {};
  std::pair<int64_t, int64_t> padding = {};
  bool startsFromZero = true;

  bool isTensor() const { return value && isa<TensorType>(value.getType()); }
  /// Null for a step that has no value.
  Type getElementType() const;
};

/// Returns the linalg op in whose body `scalar` is defined, if any.
linalg::LinalgOp getEnclosingLinalgOp(Value scalar);

/// Returns the op that computes `value`, or in whose body it is computed.
Operation *getTensorOp(Value value);

/// Returns true for the ops that can take a root.
bool isRoot(Operation *op);

/// What the graphs of one block share.
struct BlockFacts {
  explicit BlockFacts(Block *block) : block(block) {}

  Block *block;
  SizeAnalysis sizes;
  /// The answers of `getGatheredInOrder`.
  DenseMap<Value, Value> gathers;
};

class Graph {
public:
  explicit Graph(BlockFacts &facts) : facts(facts) {}

  /// Returns `value` at a new position, or null if it is no float that an op of
  /// the block computes from complete elements.
  Node *getRoot(Value value);

  /// Reads the definition of `node`, and returns it.
  Node *open(Node *node);

  /// Returns the next node that certainly has the same value, or null.
  Node *skip(Node *node);

  /// Returns the last node that certainly has the same value.
  Node *strip(Node *node);

  /// Likewise, but also passes casts that round.
  Node *stripRoundings(Node *node);

  /// Returns the constant that `node` is, rounded as its casts say.
  std::optional<double> getConstant(Node *node);

  /// Returns the counters that `node` may vary along.
  Position getCounters(Node *node);

  /// Returns what `node` is the square of, or null.
  Node *getSquared(Node *node);

  /// Succeeds if the nodes have equal values, once the counters `variables` of
  /// `lhs` are renamed.
  LogicalResult unify(Node *lhs, Node *rhs, ArrayRef<Counter> variables = {});

  std::deque<Node> &getNodes() { return nodes; }
  /// Returns the ops that nodes have been read from.
  DenseSet<Operation *> getOpenedOps() const;

  BlockFacts &facts;
  Space space;

private:
  friend class Reader;

  Node *get(Value value, ArrayRef<Position> access);
  Node *createStep(NodeKind kind, ArrayRef<Node *> operands, double number = 0);
  bool isNeutral(Node *node, double neutral);
  LogicalResult collectEquations(Node *lhs, Node *rhs, unsigned depth,
                                 SmallVectorImpl<Space::Equation> &equations);

  std::deque<Node> nodes;
  DenseMap<Value, SmallVector<Node *, 1>> nodesOf;
};

/// Fills in `node` from the op that defines it.
void readDefinition(Graph &graph, Node &node);

/// Returns the loops of `op` that `scalar` depends on. Fails if it depends on a
/// partial result of a reduction.
FailureOr<llvm::SmallBitVector> getLoopsOf(linalg::LinalgOp op, Value scalar);

/// Returns the extent of each loop of `op`.
SmallVector<SymbolicSize> getLoopExtents(SizeAnalysis &sizes,
                                         linalg::LinalgOp op);

/// If `result` is gathered by constant indices, and those take all elements of
/// a tensor in order, returns that tensor. torch-mlir lowers `as_strided` so,
/// which PyTorch's decomposition of GroupNorm uses as a reshape.
Value getGatheredInOrder(OpResult result);

} // namespace mlir::norm::raising

#endif // NORMDIALECT_LIB_TRANSFORMS_RAISING_GRAPH_H
