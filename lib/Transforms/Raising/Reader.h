//===- Reader.h - Reads ops into a graph ----------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_RAISING_READER_H
#define NORMDIALECT_LIB_TRANSFORMS_RAISING_READER_H

#include "Transforms/Raising/Graph.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"

namespace mlir::norm::raising {

/// Defines one node. Where it cannot, the node stays opaque.
class Reader {
public:
  Reader(Graph &graph, Node &node)
      : graph(graph), space(graph.space), sizes(graph.facts.sizes), node(node) {
  }

  void read();

  static Node *getScalar(Graph &graph, linalg::LinalgOp op, Value scalar,
                         Access loops);

private:
  void define(NodeKind kind, ArrayRef<Node *> operands, double number = 0);
  void copy(Value source, ArrayRef<Position> access);
  Node *getOperand(Value operand);
  Node *scale(Node *operand, double factor);

  void readConstant();
  void readArithmetic(Operation *op);
  void readPower(Value base, Value exponent);
  void readSelect(arith::SelectOp op);
  void readClamp(tosa::ClampOp op);
  void readExtract(tensor::ExtractOp op);
  void readMovement(Operation *op);
  void readReshape(Value source);
  void readRegrouping(Value source, ArrayRef<ReassociationIndices> groups);
  void readTile(tosa::TileOp op);
  void readPad(Value source, ArrayRef<int64_t> low, ArrayRef<int64_t> high);
  void readReduceSum(tosa::ReduceSumOp op);
  void readAveragePool(tosa::AvgPool2dOp op);
  void readArgument(linalg::LinalgOp op, BlockArgument argument);
  void readLinalg(linalg::LinalgOp op, OpResult result);
  void readWindow(linalg::LinalgOp op, Value summand, const Access &loops,
                  const SymbolicSize &size);

  Graph &graph;
  Space &space;
  SizeAnalysis &sizes;
  Node &node;
};

} // namespace mlir::norm::raising

#endif // NORMDIALECT_LIB_TRANSFORMS_RAISING_READER_H
