//===- Tensors.h - Builds the tensor that holds a node --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_RAISING_TENSORS_H
#define NORMDIALECT_LIB_TRANSFORMS_RAISING_TENSORS_H

#include "Transforms/Raising/Graph.h"

namespace mlir::norm::raising {

/// Returns the nodes, from `node` on, that certainly have its value and no
/// counter that this does not vary along.
SmallVector<Node *> getViews(Graph &graph, Node *node);

/// Gives tensors a layout: an `Access` that has each of their counters once.
class TensorBuilder {
public:
  TensorBuilder(Graph &graph, ImplicitLocOpBuilder &builder)
      : graph(graph), space(graph.space), builder(builder) {}

  /// Returns the values of `node` in the narrowest type that the IR has them
  /// in. It takes an existing tensor if it can.
  Value materialize(Node *node, ArrayRef<Position> layout);

  /// Reshapes and transposes `tensor`.
  Value rearrange(Value tensor, ArrayRef<Position> from, ArrayRef<Position> to);

  Value convert(Value tensor, ArrayRef<Position> layout, Type elementType);

  /// An operand of `map`, which has an axis for each of `counters`.
  struct Operand {
    Value tensor;
    Position counters;
  };

  /// Builds an elementwise op with one loop for each of `counters`.
  Value map(ArrayRef<Operand> operands, ArrayRef<Counter> counters,
            Type elementType,
            function_ref<Value(ImplicitLocOpBuilder &, ValueRange)> body);

  RankedTensorType getType(ArrayRef<Position> layout, Type elementType);

private:
  SmallVector<OpFoldResult> getExtents(ArrayRef<Position> layout);
  Value createEmpty(ArrayRef<Position> layout, Type elementType);
  Value reshape(Value tensor, const Access &from, const Access &to);
  std::pair<Value, Access> extractFromBody(Node *node);

  Graph &graph;
  Space &space;
  ImplicitLocOpBuilder &builder;
};

/// Returns the layout that has an axis for each counter.
Access separate(ArrayRef<Counter> counters);

} // namespace mlir::norm::raising

#endif // NORMDIALECT_LIB_TRANSFORMS_RAISING_TENSORS_H
