//===- Tensors.cpp - Builds the tensor that holds a node ------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Raising/Tensors.h"
#include "Support/Expr.h"
#include "Transforms/Reshapes.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::raising;

Access raising::separate(ArrayRef<Counter> counters) {
  return llvm::map_to_vector<4>(
      counters, [](Counter counter) { return Position{counter}; });
}

SmallVector<Node *> raising::getViews(Graph &graph, Node *node) {
  Position counters = graph.getCounters(node);
  SmallVector<Node *> views;
  for (; node; node = graph.skip(node))
    if (node->value &&
        containsAll(counters, graph.space.resolve(flatten(node->access))))
      views.push_back(node);
  return views;
}

RankedTensorType TensorBuilder::getType(ArrayRef<Position> layout,
                                        Type elementType) {
  auto shape = llvm::map_to_vector(layout, [&](const Position &position) {
    SymbolicSize size = *space.getExtent(position);
    return size.isStatic() ? size.getFactor() : ShapedType::kDynamic;
  });
  return RankedTensorType::get(shape, elementType);
}

SmallVector<OpFoldResult> TensorBuilder::getExtents(ArrayRef<Position> layout) {
  return llvm::map_to_vector(layout, [&](const Position &position) {
    return graph.facts.sizes.materialize(builder, builder.getLoc(),
                                         *space.getExtent(position));
  });
}

Value TensorBuilder::createEmpty(ArrayRef<Position> layout, Type elementType) {
  return tensor::EmptyOp::create(builder, getExtents(layout), elementType);
}

//===----------------------------------------------------------------------===//
// Layouts
//===----------------------------------------------------------------------===//

/// Returns the axes of `fine` that make up each axis of `coarse`, if they do.
static std::optional<SmallVector<ReassociationIndices>>
getGroups(const Access &coarse, const Access &fine) {
  SmallVector<ReassociationIndices> groups;
  size_t next = 0;
  for (const Position &position : coarse) {
    ReassociationIndices &group = groups.emplace_back();
    size_t taken = 0;
    while (next < fine.size() && (group.empty() || taken < position.size())) {
      taken += fine[next].size();
      group.push_back(static_cast<int64_t>(next++));
    }
    if (group.empty() || taken != position.size())
      return std::nullopt;
  }
  // Only unit axes are left.
  for (; next < fine.size() && !groups.empty(); ++next)
    groups.back().push_back(static_cast<int64_t>(next));
  return groups;
}

/// Returns the finest layout that both collapse into.
static Access getCommonLayout(const Access &lhs, const Access &rhs) {
  auto starts = [](const Access &layout, Counter counter) {
    return llvm::any_of(layout, [&](const Position &position) {
      return !position.empty() && position.front() == counter;
    });
  };
  Access common;
  for (Counter counter : flatten(lhs)) {
    if (starts(lhs, counter) && starts(rhs, counter))
      common.emplace_back();
    common.back().push_back(counter);
  }
  return common;
}

/// The layouts list their counters in the same order.
Value TensorBuilder::reshape(Value tensor, const Access &from,
                             const Access &to) {
  Type elementType = getElementTypeOrSelf(tensor);
  if (from == to)
    return tensor;
  if (auto groups = getGroups(to, from)) {
    tensor = castTensor(builder, tensor, getType(from, elementType));
    return tensor::CollapseShapeOp::create(builder, tensor, *groups);
  }
  if (auto groups = getGroups(from, to)) {
    tensor = castTensor(builder, tensor, getType(from, elementType));
    return tensor::ExpandShapeOp::create(builder, getType(to, elementType),
                                         tensor, *groups, getExtents(to));
  }
  Access common = getCommonLayout(from, to);
  return reshape(reshape(tensor, from, common), common, to);
}

Value TensorBuilder::rearrange(Value tensor, ArrayRef<Position> fromLayout,
                               ArrayRef<Position> toLayout) {
  Access from = space.resolve(Access(fromLayout)),
         to = space.resolve(Access(toLayout));
  Position before = flatten(from), after = flatten(to);
  if (before == after)
    return reshape(tensor, from, to);

  Access source = from, target = to;
  if (!std::is_permutation(from.begin(), from.end(), to.begin(), to.end())) {
    source = separate(before);
    target = separate(after);
  }
  SmallVector<int64_t> permutation;
  for (const Position &position : target)
    permutation.push_back(
        *llvm::find_if(llvm::seq<int64_t>(source.size()), [&](int64_t axis) {
          return source[axis] == position &&
                 !llvm::is_contained(permutation, axis);
        }));
  Type elementType = getElementTypeOrSelf(tensor);
  tensor = reshape(tensor, from, source);
  tensor = castTensor(builder, tensor, getType(source, elementType));
  Value empty = createEmpty(target, elementType);
  tensor = linalg::TransposeOp::create(builder, tensor, empty, permutation)
               ->getResult(0);
  return reshape(tensor, target, to);
}

//===----------------------------------------------------------------------===//
// Elementwise ops
//===----------------------------------------------------------------------===//

static Value
createParallelOp(ImplicitLocOpBuilder &builder, ValueRange inputs,
                 SmallVector<AffineMap> maps, Value init,
                 function_ref<Value(ImplicitLocOpBuilder &, ValueRange)> body) {
  int64_t rank = cast<ShapedType>(init.getType()).getRank();
  maps.push_back(builder.getMultiDimIdentityMap(rank));
  SmallVector<utils::IteratorType> kinds(rank, utils::IteratorType::parallel);
  return linalg::GenericOp::create(
             builder, init.getType(), inputs, init, maps, kinds,
             [&](OpBuilder &nested, Location loc, ValueRange elements) {
               ImplicitLocOpBuilder inner(loc, nested);
               linalg::YieldOp::create(inner,
                                       body(inner, elements.drop_back()));
             })
      .getResult(0);
}

Value TensorBuilder::map(
    ArrayRef<Operand> operands, ArrayRef<Counter> counters, Type elementType,
    function_ref<Value(ImplicitLocOpBuilder &, ValueRange)> body) {
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
  for (const Operand &operand : operands) {
    inputs.push_back(operand.tensor);
    auto loops = llvm::map_to_vector(operand.counters, [&](Counter counter) {
      return static_cast<unsigned>(llvm::find(counters, counter) -
                                   counters.begin());
    });
    maps.push_back(AffineMap::getMultiDimMapWithTargets(counters.size(), loops,
                                                        builder.getContext()));
  }
  return createParallelOp(builder, inputs, maps,
                          createEmpty(separate(counters), elementType), body);
}

Value TensorBuilder::convert(Value tensor, ArrayRef<Position> layout,
                             Type elementType) {
  if (getElementTypeOrSelf(tensor) == elementType)
    return tensor;
  return createParallelOp(builder, tensor,
                          {builder.getMultiDimIdentityMap(layout.size())},
                          createEmpty(layout, elementType),
                          [&](ImplicitLocOpBuilder &body, ValueRange elements) {
                            return Expr(body, elements[0]).to(elementType);
                          });
}

/// Copies the part of a linalg body that computes `node` into an op of its own,
/// with only the loops that this depends on.
std::pair<Value, Access> TensorBuilder::extractFromBody(Node *node) {
  linalg::LinalgOp op = getEnclosingLinalgOp(node->value);
  llvm::SmallBitVector loops = *getLoopsOf(op, node->value);
  Access layout;
  for (int loop : loops.set_bits())
    layout.push_back(node->access[loop]);
  llvm::SmallBitVector unused = ~loops;

  SetVector<Value> needed;
  needed.insert(node->value);
  for (Operation &step : llvm::reverse(*op.getBlock()))
    if (llvm::any_of(step.getResults(),
                     [&](Value result) { return needed.contains(result); }))
      needed.insert_range(step.getOperands());
  SmallVector<Value> arguments, inputs;
  SmallVector<AffineMap> maps;
  for (BlockArgument argument : op.getBlock()->getArguments()) {
    if (!needed.contains(argument))
      continue;
    OpOperand &operand = op->getOpOperand(argument.getArgNumber());
    arguments.push_back(argument);
    inputs.push_back(operand.get());
    maps.push_back(compressDims(op.getMatchingIndexingMap(&operand), unused));
  }

  auto copySteps = [&](ImplicitLocOpBuilder &body, ValueRange elements) {
    IRMapping mapping;
    mapping.map(arguments, elements);
    for (Operation &step : *op.getBlock()) {
      if (llvm::none_of(step.getResults(),
                        [&](Value result) { return needed.contains(result); }))
        continue;
      if (auto index = dyn_cast<linalg::IndexOp>(body.clone(step, mapping)))
        index.setDim(llvm::count_if(loops.set_bits(), [&](unsigned loop) {
          return loop < index.getDim();
        }));
    }
    return mapping.lookup(node->value);
  };
  return {createParallelOp(builder, inputs, maps,
                           createEmpty(layout, node->getElementType()),
                           copySteps),
          layout};
}

Value TensorBuilder::materialize(Node *node, ArrayRef<Position> layout) {
  SmallVector<Node *> views = getViews(graph, node);
  Access wanted = space.resolve(Access(layout));
  auto getCost = [&](Node *view) {
    Access access = space.resolve(view->access);
    return std::tuple(view->getElementType().getIntOrFloatBitWidth(),
                      !view->isTensor(), access != wanted,
                      flatten(access) != flatten(wanted));
  };
  // Of equals, the earliest in the program leaves the most dead code.
  Node *best = *llvm::min_element(llvm::reverse(views), [&](Node *a, Node *b) {
    return getCost(a) < getCost(b);
  });

  if (best->isTensor())
    return rearrange(best->value, best->access, layout);
  if (getEnclosingLinalgOp(best->value)) {
    auto [tensor, access] = extractFromBody(best);
    return rearrange(tensor, access, layout);
  }
  Value tensor = tensor::FromElementsOp::create(
      builder, getType({}, best->getElementType()), best->value);
  return rearrange(tensor, {}, layout);
}
