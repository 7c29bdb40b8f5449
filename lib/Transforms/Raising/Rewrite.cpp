//===- Rewrite.cpp - Replaces a match by a named op -----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Raising/Rewrite.h"
#include "NormDialect/Dialect/NormOps.h"
#include "Support/Expr.h"
#include "Transforms/Order.h"
#include "Transforms/Raising/Form.h"
#include "Transforms/Raising/Tensors.h"
#include "Transforms/Reshapes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/Format.h"

#include <cfloat>

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::raising;

//===----------------------------------------------------------------------===//
// The named op
//===----------------------------------------------------------------------===//

namespace {
class OpEmitter {
public:
  OpEmitter(Match &match, const Form &form, const SideResults &sides,
            ImplicitLocOpBuilder &builder);

  Operation *emit();

  /// Returns the output in its own layout and element type.
  Value getOutput(Operation *op);

  /// Returns a result of the op in the layout and the type of `node`, or null
  /// if that has more precision.
  Value getStatistic(Value result, Node *node);

private:
  Value getParameter(Node *node);
  FloatAttr getConstant(double number);
  Operation *emitBatchNorm(TypeRange types, Value input, Value scale,
                           Value bias);
  Value applyParameters(Value normalized, ArrayRef<Counter> counters);

  Match &match;
  const Form &form;
  const SideResults &sides;
  ImplicitLocOpBuilder &builder;
  TensorBuilder tensors;
  FloatType computeType;
};
} // namespace

OpEmitter::OpEmitter(Match &match, const Form &form, const SideResults &sides,
                     ImplicitLocOpBuilder &builder)
    : match(match), form(form), sides(sides), builder(builder),
      tensors(*match.graph, builder), computeType(builder.getF32Type()) {}

Value OpEmitter::getParameter(Node *node) {
  if (!node)
    return {};
  Value parameter = tensors.materialize(node, form.parameterLayout);
  if (getElementTypeOrSelf(parameter).isF64())
    computeType = builder.getF64Type();
  return parameter;
}

/// Returns the shortest decimal that the op rounds as it rounds `number`.
FloatAttr OpEmitter::getConstant(double number) {
  for (int digits = 0; computeType.isF32() && digits < FLT_DECIMAL_DIG;
       ++digits) {
    std::string text;
    llvm::raw_string_ostream(text) << llvm::format("%.*e", digits, number);
    double shorter = 0;
    if (!StringRef(text).getAsDouble(shorter) &&
        static_cast<float>(shorter) == static_cast<float>(number))
      return builder.getF64FloatAttr(shorter);
  }
  return builder.getF64FloatAttr(number);
}

Operation *OpEmitter::emitBatchNorm(TypeRange types, Value input, Value scale,
                                    Value bias) {
  Value old[2];
  Type updated[2];
  FloatAttr momentum;
  if (sides.running) {
    for (auto [index, average] : llvm::enumerate(
             std::array{sides.running->mean, sides.running->variance})) {
      old[index] = getParameter(average.old);
      updated[index] = tensors.getType(form.statisticLayout,
                                       average.updated->getElementType());
    }
    momentum = getConstant(sides.running->momentum);
  }
  Type statistic = cast<ShapedType>(types[1]).clone(computeType);
  return BatchNormOp::create(
      builder, types[0], statistic, statistic, updated[0], updated[1], input,
      scale, bias, old[0], old[1], /*dynamic_momentum=*/Value(),
      builder.getDenseI64ArrayAttr(form.axes),
      getConstant(match.denominator.epsilon), momentum,
      sides.running && sides.running->isUnbiased ? builder.getUnitAttr()
                                                 : UnitAttr());
}

Operation *OpEmitter::emit() {
  const Denominator &denominator = match.denominator;
  Value input = tensors.materialize(match.input, form.layout);
  // An op computes in f64 only if an operand has that type.
  Type outputType = match.output->getElementType();
  if (llvm::any_of(ArrayRef{match.output, match.input},
                   [](Node *node) { return node->getElementType().isF64(); }) ||
      getElementTypeOrSelf(input).isF64()) {
    computeType = builder.getF64Type();
    input = tensors.convert(input, form.layout, computeType);
  }
  Value scale = getParameter(form.scale), bias = getParameter(form.bias);
  Value mean = getParameter(match.mean);
  Value variance = getParameter(match.mean ? denominator.input : nullptr);

  Type output =
      tensors.getType(form.layout, form.isComplete ? outputType : computeType);
  Type statistic = tensors.getType(form.statisticLayout, computeType);
  DenseI64ArrayAttr axes = builder.getDenseI64ArrayAttr(form.axes);
  FloatAttr epsilon = getConstant(denominator.epsilon);
  auto getAxis = [&] { return builder.getI64IntegerAttr(form.axes.front()); };
  switch (form.op) {
  case Form::Op::Layer:
    return LayerNormOp::create(builder, output, statistic, statistic,
                               sides.variances.empty() ? Type() : statistic,
                               input, scale, bias, axes, epsilon);
  case Form::Op::RMS:
    return RMSNormOp::create(builder, output, statistic, input, scale, axes,
                             epsilon);
  case Form::Op::L2:
    return L2NormOp::create(builder, output, statistic, input, scale, axes,
                            epsilon, getConstant(denominator.floor));
  case Form::Op::Group:
    return GroupNormOp::create(
        builder, output, statistic, statistic, input, scale, bias,
        builder.getI64IntegerAttr(cast<ShapedType>(statistic).getDimSize(1)),
        getAxis(), epsilon);
  case Form::Op::Batch:
    return emitBatchNorm({output, statistic}, input, scale, bias);
  case Form::Op::BatchInference:
    return BatchNormInferenceOp::create(builder, output, input, mean, variance,
                                        scale, bias, axes, epsilon);
  case Form::Op::LRN:
    return LRNOp::create(
        builder, output, statistic, input, getAxis(),
        builder.getDenseI64ArrayAttr(
            {denominator.reach.first, denominator.reach.second}),
        getConstant(denominator.weight), getConstant(-match.exponent), epsilon);
  }
  llvm_unreachable("all cases return");
}

/// Evaluates a sum of `products`, whose factors are the next of `elements`.
static Expr evaluate(ArrayRef<Monomial> products, ValueRange &elements,
                     Expr like) {
  Expr total;
  for (const Monomial &product : products) {
    Expr term = like.like(product.constant);
    for (const Monomial::Factor &factor : product.factors) {
      Expr element = like.wrap(elements.front()).to(like.getType());
      elements = elements.drop_front();
      for (int count = std::abs(factor.exponent); count > 0; --count)
        term = factor.exponent > 0 ? term * element : term / element;
    }
    total = total ? total + term : term;
  }
  return total;
}

Value OpEmitter::applyParameters(Value normalized, ArrayRef<Counter> counters) {
  SmallVector<TensorBuilder::Operand> operands = {
      {tensors.rearrange(normalized, form.layout, separate(counters)),
       Position(counters)}};
  for (const Monomial &product :
       llvm::concat<Monomial>(match.scale, match.bias)) {
    for (const Monomial::Factor &factor : product.factors) {
      Position own = match.graph->getCounters(factor.node);
      operands.push_back(
          {tensors.materialize(factor.node, separate(own)), own});
    }
  }
  Type type = match.output->getElementType();
  return tensors.map(operands, counters, type,
                     [&](ImplicitLocOpBuilder &body, ValueRange elements) {
                       Expr result(body, elements.front());
                       elements = elements.drop_front();
                       result =
                           result * evaluate(match.scale, elements, result);
                       if (!match.bias.empty())
                         result =
                             result + evaluate(match.bias, elements, result);
                       return result.to(type);
                     });
}

Value OpEmitter::getOutput(Operation *op) {
  Access layout = getOutputLayout(match);
  if (form.isComplete)
    return tensors.rearrange(op->getResult(0), form.layout, layout);
  Position counters = flatten(layout);
  return tensors.rearrange(applyParameters(op->getResult(0), counters),
                           separate(counters), layout);
}

Value OpEmitter::getStatistic(Value result, Node *node) {
  Type type = node->getElementType();
  if (type.isF64() && !getElementTypeOrSelf(result).isF64())
    return {};
  result = tensors.convert(result, form.statisticLayout, type);
  result = tensors.rearrange(result, form.statisticLayout, node->access);
  return castTensor(builder, result, node->value.getType());
}

//===----------------------------------------------------------------------===//
// Replacing
//===----------------------------------------------------------------------===//

/// Moves each of `ops` up to its operands, to be ahead of more of the users of
/// the statistics.
static void hoist(ArrayRef<Operation *> ops) {
  for (Operation *op : ops) {
    Operation *latest = nullptr;
    op->walk([&](Operation *nested) {
      for (Value operand : nested->getOperands())
        if (Operation *source = operand.getDefiningOp();
            source && source->getBlock() == op->getBlock() &&
            (!latest || precedes(latest, source)))
          latest = source;
    });
    if (latest)
      op->moveAfter(latest);
    else
      op->moveBefore(op->getBlock(), op->getBlock()->begin());
  }
}

/// Makes the scalar that was matched one more input of its op.
void BlockRewriter::replaceScalar(Match &match, Value tensor) {
  Value scalar = match.output->value;
  auto op = cast<linalg::GenericOp>(getTensorOp(scalar));
  SmallVector<unsigned> loops;
  for (auto [loop, extent] : llvm::enumerate(getLoopExtents(facts.sizes, op)))
    if (!match.output->access[loop].empty() || extent.isOne())
      loops.push_back(loop);

  unsigned index = op.getInputs().size();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps.insert(maps.begin() + index,
              AffineMap::getMultiDimMapWithTargets(op.getNumLoops(), loops,
                                                   op.getContext()));
  op.getInputsMutable().append(tensor);
  op.setIndexingMapsAttr(Builder(op).getAffineMapArrayAttr(maps));
  scalar.replaceAllUsesWith(
      op.getBody()->insertArgument(index, scalar.getType(), scalar.getLoc()));
  edited.insert(op);
}

Operation *BlockRewriter::replace(Match &match, const Form &form) {
  SideResults sides = findSideResults(match, form);
  Value old = match.output->value;
  Operation *owner = getTensorOp(old);
  // An extent may have to be read from the old tensor, so new uses must stay.
  auto uses = llvm::to_vector(llvm::make_pointer_range(old.getUses()));
  ImplicitLocOpBuilder builder(owner->getLoc(), owner);
  if (match.output->isTensor())
    builder.setInsertionPointAfter(owner);
  Block::iterator end = builder.getInsertionPoint();
  Operation *previous = match.output->isTensor() ? owner : owner->getPrevNode();

  OpEmitter emitter(match, form, sides, builder);
  Operation *op = emitter.emit();
  Value output = emitter.getOutput(op);
  if (match.output->isTensor()) {
    output = castTensor(builder, output, old.getType());
    for (OpOperand *use : uses)
      use->set(output);
  }

  SmallVector<std::pair<Value, Value>> statistics;
  auto offer = [&](unsigned result, ArrayRef<Node *> nodes) {
    for (Node *node : nodes)
      if (Value value = emitter.getStatistic(op->getResult(result), node))
        statistics.emplace_back(node->value, value);
  };
  offer(1, sides.means);
  offer(isa<RMSNormOp, L2NormOp>(op) ? 1 : 2, sides.rstds);
  if (form.op == Form::Op::Layer)
    offer(3, sides.variances);
  if (sides.running) {
    offer(3, sides.running->mean.updated);
    offer(4, sides.running->variance.updated);
  }
  if (!match.output->isTensor())
    replaceScalar(match, output);

  auto created = llvm::to_vector(llvm::make_pointer_range(llvm::make_range(
      previous ? std::next(previous->getIterator()) : facts.block->begin(),
      end)));
  suspects.insert_range(created);
  suspects.insert(owner);
  if (!statistics.empty())
    hoist(created);
  for (auto [statistic, value] : statistics) {
    Operation *source = value.getDefiningOp();
    suspects.insert(statistic.getDefiningOp());
    statistic.replaceUsesWithIf(value, [&](OpOperand &use) {
      Operation *user = facts.block->findAncestorOpInBlock(*use.getOwner());
      return !user || precedes(source, user);
    });
  }
  return op;
}

//===----------------------------------------------------------------------===//
// Sweeping
//===----------------------------------------------------------------------===//

/// If `op` asserts that a value is not zero, returns that value. torch-mlir
/// guards a reciprocal so.
static Value getGuardedDivisor(Operation *op) {
  auto test = isa<cf::AssertOp>(op)
                  ? op->getOperand(0).getDefiningOp<arith::CmpFOp>()
                  : nullptr;
  if (!test || !matchPattern(test.getRhs(), m_AnyZeroFloat()) ||
      (test.getPredicate() != arith::CmpFPredicate::ONE &&
       test.getPredicate() != arith::CmpFPredicate::UNE))
    return {};
  return test.getLhs();
}

static bool isDivisor(Value value) {
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    return isa<arith::DivFOp>(user) && user->getOperand(1) == value;
  });
}

/// Returns the node that is 0 wherever `node` is, behind any roots.
static Node *stripRoots(Graph &graph, Node *node) {
  while ((node = graph.stripRoundings(node))->kind == NodeKind::Pow &&
         node->number > 0)
    node = node->operands.front();
  return node;
}

/// If `op` guards a divisor of a raised norm that cannot be 0, returns that: a
/// constant, or the root of a statistic plus a positive epsilon.
static Value getNeedlessGuard(BlockFacts &facts, Operation *op) {
  Value divisor = getGuardedDivisor(op);
  Graph graph(facts);
  Node *node = divisor ? graph.getRoot(divisor) : nullptr;
  if (!node)
    return {};
  node = stripRoots(graph, node);
  auto isPositive = [&](Node *term) { return graph.getConstant(term) > 0; };
  bool isNeedless = node->kind == NodeKind::Add
                        ? llvm::any_of(node->operands, isPositive)
                        : isPositive(node);
  return isNeedless ? divisor : Value();
}

/// Moves the guards of a dynamic count in front of `op`, as checks of extents.
static void hoistCountGuards(BlockFacts &facts, linalg::GenericOp op) {
  for (auto guard :
       llvm::make_early_inc_range(op.getBody()->getOps<cf::AssertOp>())) {
    Value divisor = getGuardedDivisor(guard);
    Graph graph(facts);
    Node *node = divisor ? graph.getRoot(divisor) : nullptr;
    if (!node || (node = stripRoots(graph, node))->kind != NodeKind::Count)
      continue;
    ImplicitLocOpBuilder builder(guard.getLoc(), op);
    auto get = [&](const SymbolicSize &size) {
      OpFoldResult number = facts.sizes.materialize(builder, op.getLoc(), size);
      return Expr(builder, getValueOrCreateConstantIndexOp(builder, op.getLoc(),
                                                           number));
    };
    Expr holds = ne(get(node->count), 0);
    for (const SymbolicSize &extent : getLoopExtents(facts.sizes, op))
      holds = holds | eq(get(extent), 0);
    cf::AssertOp::create(builder, holds, guard.getMsg());
    guard.erase();
  }
}

static bool isDead(BlockFacts &facts, Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic || !generic.hasPureTensorSemantics())
    return isOpTriviallyDead(op);
  return op->use_empty() &&
         llvm::all_of(*generic.getBody(), [&](Operation &step) {
           Value divisor = getNeedlessGuard(facts, &step);
           return isMemoryEffectFree(&step) || (divisor && isDivisor(divisor));
         });
}

/// Erases the dead steps of `op`, and then the inputs that it no longer reads.
static void prune(BlockFacts &facts, linalg::GenericOp op) {
  DenseSet<Value> divisors;
  for (Operation &step :
       llvm::make_early_inc_range(llvm::reverse(*op.getBody()))) {
    Value guarded = getNeedlessGuard(facts, &step);
    if (!isOpTriviallyDead(&step) &&
        !(divisors.contains(guarded) && !isDivisor(guarded)))
      continue;
    if (isa<arith::DivFOp>(step))
      divisors.insert(step.getOperand(1));
    step.erase();
  }
  for (unsigned index = op.getInputs().size(); index-- > 0;) {
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    maps.erase(maps.begin() + index);
    if (!op.getBody()->getArgument(index).use_empty() ||
        !inversePermutation(concatAffineMaps(maps, op.getContext())))
      continue;
    op.getInputsMutable().erase(index);
    op.getBody()->eraseArgument(index);
    op.setIndexingMapsAttr(Builder(op).getAffineMapArrayAttr(maps));
  }
}

/// If only the shape of the result of `op` is needed, gets it elsewhere.
void BlockRewriter::dropShapeUses(Operation *op) {
  if (op->getNumResults() != 1 || op->use_empty() || isa<tensor::EmptyOp>(op) ||
      !llvm::all_of(op->getUses(), isShapeUse))
    return;
  Value result = op->getResult(0);
  auto type = dyn_cast<RankedTensorType>(result.getType());
  if (!type || type.getEncoding())
    return;
  ImplicitLocOpBuilder builder(op->getLoc(), op->getContext());
  builder.setInsertionPointAfter(op);
  auto uses = llvm::to_vector(llvm::make_pointer_range(op->getUses()));
  auto extents = llvm::map_to_vector(
      facts.sizes.getShape(result), [&](const SymbolicSize &size) {
        return facts.sizes.materialize(builder, op->getLoc(), size);
      });
  Value empty = castTensor(
      builder, tensor::EmptyOp::create(builder, extents, type.getElementType()),
      type);
  for (OpOperand *use : uses)
    use->set(empty);
}

void BlockRewriter::sweep() {
  auto suspectSources = [&](Operation *op) {
    op->walk([&](Operation *nested) {
      for (Value operand : nested->getOperands())
        if (Operation *source = operand.getDefiningOp();
            source && source->getBlock() == facts.block)
          suspects.insert(source);
    });
  };
  // Users come first. What is asked of the sizes concerns earlier ops only.
  for (Operation *op = &facts.block->back(), *next; op; op = next) {
    next = op->getPrevNode();
    if (!suspects.erase(op))
      continue;
    if (auto generic = dyn_cast<linalg::GenericOp>(op))
      hoistCountGuards(facts, generic);
    if (edited.erase(op)) {
      suspectSources(op);
      prune(facts, cast<linalg::GenericOp>(op));
    }
    dropShapeUses(op);
    if (isDead(facts, op)) {
      suspectSources(op);
      op->erase();
    }
  }
}
