//===- Absorb.cpp - Merges one neighbour into a norm.generic --------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Fusion/Absorb.h"
#include "Analysis/Rounds.h"
#include "Transforms/Fusion/Dependences.h"
#include "Transforms/Fusion/Refinement.h"
#include "Transforms/Order.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::norm;

static constexpr StringLiteral kReshapeObstacle =
    "a reshape between them mixes the axes";

static constexpr StringLiteral kGatherObstacle =
    "a gather reads its table from memory";

namespace {
/// Builds the op that replaces a `norm.generic` and a neighbour. Both keep
/// their own indexings, and a substitution takes those to the common domain.
class Merger {
public:
  Merger(RewriterBase &rewriter, Location loc, ArrayRef<OpFoldResult> extents)
      : rewriter(rewriter), builder(loc, rewriter), generic(loc, extents) {}

  /// The factor of a product keeps its own map, which has all that is summed.
  Value read(Value input, ArrayRef<int64_t> indexing,
             const Substitution &substitution, bool isFactor) {
    if (!isa<TensorType>(input.getType()) && matchPattern(input, m_Constant()))
      return generic.body().clone(*input.getDefiningOp())->getResult(0);
    auto [dims, splits] = translate(indexing, substitution);
    if (isFactor)
      return generic.read(splitAxes(builder, input, splits), dims);

    // Two reshapes of one tensor along the same dimensions are one input.
    Value tensor = getReshapeChain(input).front();
    Dims order = llvm::filter_to_vector(dims, [&](int64_t dim) {
      return dim != kUnitAxis && !isOneInteger(generic.getExtents()[dim]);
    });
    for (const Read &known : reads)
      if (known.tensor == tensor && known.order == order)
        return known.element;
    Value element = generic.read(splitAxes(builder, input, splits), dims);
    reads.push_back({tensor, order, element});
    return element;
  }

  /// Makes `element` the new definition of `result`, if that is used.
  void write(Value result, Value element, ArrayRef<int64_t> indexing,
             const Substitution &substitution) {
    if (result.use_empty())
      return;
    auto [dims, splits] = translate(indexing, substitution);
    if (dims.size() == indexing.size())
      generic.write(element, dims, cast<RankedTensorType>(result.getType()));
    else
      generic.write(element, dims);
    replaced.emplace_back(result, splits);
  }

  /// Appends the body of `op` and writes its results. `mapping` has the
  /// arguments that are computed rather than read.
  SmallVector<Value> append(GenericOp op, const Substitution &substitution,
                            IRMapping mapping = {}) {
    for (auto [index, argument] : llvm::enumerate(op.getBody()->getArguments()))
      if (!mapping.contains(argument))
        mapping.map(argument, read(op.getInputs()[index],
                                   getInputIndexing(op, index), substitution,
                                   llvm::any_of(argument.getUsers(),
                                                llvm::IsaPred<DotOp>)));
    SmallVector<Value> elements = generic.inlineBody(op, mapping);
    for (auto original : op.getBody()->getOps<DomainOpInterface>())
      cast<DomainOpInterface>(mapping.lookup(original.getOperation()))
          .setDims(substitute(original.getDims(), substitution));
    for (auto [index, result] : llvm::enumerate(op.getResults()))
      write(result, elements[index], getResultIndexing(op, index),
            substitution);
    return elements;
  }

  /// Appends the code of `neighbour`. The inputs that `elements` does not give
  /// are read.
  SmallVector<Value> append(const Neighbour &neighbour,
                            Substitution substitution,
                            SmallVector<Value> elements = {}) {
    Dims own = neighbour.getTableDims();
    llvm::append_range(own, neighbour.getContractedDims());
    for (int64_t dim : own)
      substitution[dim] = {generic.addDim(neighbour.getExtent(builder, dim))};
    elements.resize(neighbour.getInputs().size());
    for (auto [input, element] : llvm::zip(neighbour.getInputs(), elements))
      if (!element)
        element = read(input.value, input.indexing, substitution,
                       neighbour.isProduct());
    return neighbour.emit(generic, elements, substitution);
  }

  void writeAll(const Neighbour &neighbour, ArrayRef<Value> elements,
                const Substitution &substitution) {
    for (auto [index, result] :
         llvm::enumerate(neighbour.getOp()->getResults()))
      write(result, elements[index], neighbour.getResultIndexing(index),
            substitution);
  }

  /// Creates the op, and redirects the users of everything that was written.
  GenericOp finish(Operation *origin, Dependents *dependents = nullptr) {
    GenericOp fused = generic.create(builder, origin);
    SmallVector<Value> values;
    for (auto [result, old] : llvm::zip_equal(fused.getResults(), replaced))
      values.push_back(
          mergeAxes(builder, result, old.second, old.first.getType()));
    if (dependents)
      dependents->moveAfter(rewriter, &*std::prev(builder.getInsertionPoint()));
    for (auto [value, old] : llvm::zip_equal(values, replaced))
      rewriter.replaceAllUsesWith(old.first, value);
    return fused;
  }

private:
  struct Read {
    Value tensor;
    /// The dimensions that its elements lie along, in row-major order.
    Dims order;
    Value element;
  };

  std::pair<Dims, AxisSplits> translate(ArrayRef<int64_t> indexing,
                                        const Substitution &substitution) {
    Dims dims;
    AxisSplits splits;
    for (int64_t own : indexing) {
      Extents &split = splits.emplace_back();
      for (int64_t dim : substitute(own, substitution)) {
        dims.push_back(dim);
        split.push_back(generic.getExtents()[dim]);
      }
      if (split.empty()) {
        dims.push_back(kUnitAxis);
        split.push_back(builder.getIndexAttr(1));
      }
    }
    return {dims, splits};
  }

  RewriterBase &rewriter;
  ImplicitLocOpBuilder builder;
  GenericBuilder generic;
  SmallVector<Read> reads;
  SmallVector<std::pair<Value, AxisSplits>> replaced;
};

/// A result of one of the two ops, which the other reads as its input `input`.
struct Link {
  unsigned input;
  ReshapeChain chain;
  /// What the neighbour's side of the link runs along.
  Refinement::Axes axes = {};

  unsigned getResult() const {
    return cast<OpResult>(chain.front()).getResultNumber();
  }
};
} // namespace

/// Returns the links from `source` into `inputs`.
static SmallVector<Link> findLinks(Operation *source, ValueRange inputs) {
  SmallVector<Link> links;
  for (auto [index, input] : llvm::enumerate(inputs)) {
    ReshapeChain chain = getReshapeChain(input);
    if (chain.front().getDefiningOp() == source)
      links.push_back({static_cast<unsigned>(index), chain});
  }
  return links;
}

/// Returns why the ops between the two cannot move behind the fused op, if they
/// cannot. `inputs` and `extents` are the operands of the second op.
static StringRef findOrderObstacle(const Dependents &dependents,
                                   ArrayRef<Link> links, ValueRange inputs,
                                   ValueRange extents = {}) {
  SmallVector<Value> needed(extents);
  for (auto [index, input] : llvm::enumerate(inputs))
    if (!llvm::is_contained(llvm::map_range(links, std::mem_fn(&Link::input)),
                            index))
      needed.push_back(input);
  for (const Link &link : links)
    for (Value reshaped : llvm::drop_begin(link.chain))
      llvm::append_range(needed,
                         reshaped.getDefiningOp()->getOperands().drop_front());

  if (llvm::any_of(needed, [&](Value v) { return dependents.affect(v); }))
    return "another path leads from one to the other";
  if (!dependents.canMove())
    return "an op with side effects between them needs the earlier result";
  return {};
}

/// Returns the refined extents, with no use of `first` among them.
static Extents getExtents(RewriterBase &rewriter, const Refinement &refinement,
                          Operation *first) {
  // The cast keeps track of the extents while queries are replaced.
  Extents extents = refinement.getExtents(rewriter);
  auto [sizes, values] = decomposeMixedValues(extents);
  auto handle = UnrealizedConversionCastOp::create(rewriter, first->getLoc(),
                                                   TypeRange(), values);
  detachShapeQueries(rewriter, first);
  extents = getMixedValues(sizes, handle.getInputs(), rewriter.getContext());
  rewriter.eraseOp(handle);
  return extents;
}

static Substitution getSubstitution(const Neighbour &neighbour,
                                    ArrayRef<int64_t> indexing,
                                    const Refinement &refinement,
                                    const Refinement::Axes &axes) {
  Substitution substitution(neighbour.getNumDims());
  for (auto [dim, pieces] : llvm::zip_equal(indexing, axes))
    if (dim != kUnitAxis)
      substitution[dim] = refinement.resolve(pieces);
  return substitution;
}

static bool containsAll(ArrayRef<int64_t> dims, ArrayRef<int64_t> wanted) {
  return llvm::all_of(
      wanted, [&](int64_t dim) { return llvm::is_contained(dims, dim); });
}

//===----------------------------------------------------------------------===//
// Producers
//===----------------------------------------------------------------------===//

/// Returns true if something other than `op` reads `value` or a reshape of it.
static bool hasOtherUser(Value value, Operation *op) {
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    return isReshape(user) ? hasOtherUser(user->getResult(0), op) : user != op;
  });
}

/// Returns true if `producer` reads an input at each point of `dims`.
static bool readsAllOf(const Neighbour &producer, ArrayRef<int64_t> dims,
                       const Substitution &substitution) {
  return llvm::any_of(producer.getInputs(), [&](const Neighbour::Input &input) {
    return containsAll(substitute(input.indexing, substitution), dims);
  });
}

Absorption norm::absorbProducer(RewriterBase &rewriter, GenericOp op,
                                const Neighbour &producer) {
  Operation *source = producer.getOp();
  if (producer.isReduction())
    return {};
  bool isUniform = producer.isUniform();
  if (source->getBlock() != op->getBlock() && !isUniform)
    return {{}, "it is in another block"};

  Refinement refinement(op);
  SmallVector<Link> links = findLinks(source, op.getInputs());
  for (Link &link : links) {
    FailureOr<Refinement::Axes> axes =
        refinement.follow(getInputIndexing(op, link.input),
                          llvm::to_vector(llvm::reverse(link.chain)));
    if (failed(axes))
      return {{}, kReshapeObstacle};
    link.axes = *axes;
  }
  auto substitutions = llvm::map_to_vector(links, [&](const Link &link) {
    return getSubstitution(producer,
                           producer.getResultIndexing(link.getResult()),
                           refinement, link.axes);
  });

  for (const Link &link : links)
    if (getTableDims(op).anyCommon(
            toDimSet(getInputIndexing(op, link.input), op.getNumDims())))
      return {{}, kGatherObstacle};

  for (const Substitution &substitution : substitutions)
    if (StringRef obstacle =
            findObstacleToTakes(op, producer, substitution, refinement);
        !obstacle.empty())
      return {{}, obstacle};

  // The operands of a product must stay in memory, where a library finds them.
  Dims contracted = refinement.resolve(getContractedDims(op));
  for (auto [link, substitution] : llvm::zip_equal(links, substitutions))
    if (llvm::any_of(op.getBody()->getArgument(link.input).getUsers(),
                     llvm::IsaPred<DotOp>) &&
        !(producer.onlyMovesData() && !isUniform &&
          readsAllOf(producer, contracted, substitution)))
      return {{}, "a matrix product reads its result from memory"};

  Dims points = refinement.resolve(toDims(getElementDims(op)));
  auto spansDomain = [&](const Substitution &substitution) {
    return containsAll(substitute(producer.getResultIndexing(0), substitution),
                       points);
  };
  if (producer.isProduct()) {
    // Two make a gated activation.
    if (llvm::range_size(op.getOps<DotOp>()) >=
        (Rounds(op).getAll().empty() ? 2 : 1))
      return {{}, "the fused op already has a matrix product"};
    if (!llvm::all_equal(substitutions) || !spansDomain(substitutions.front()))
      return {{}, "its elements are each used more than once"};
  }

  // A result that others need is written by the fused op, unless computing it
  // twice moves less data.
  detachShapeQueries(rewriter, source);
  const Substitution *written = llvm::find_if(substitutions, spansDomain);
  bool takesOver =
      written != substitutions.end() && !isUniform &&
      !producer.onlyMovesData() &&
      (producer.isProduct() || readsAllOf(producer, points, *written)) &&
      llvm::any_of(source->getResults(),
                   [&](Value result) { return hasOtherUser(result, op); });
  std::optional<Dependents> dependents;
  if (takesOver) {
    dependents.emplace(source, op);
    StringRef obstacle = findOrderObstacle(*dependents, links, op.getInputs(),
                                           op.getDynamicExtents());
    if (!obstacle.empty())
      return {{}, obstacle};
  }

  rewriter.setInsertionPoint(op);
  Merger merger(rewriter, op.getLoc(),
                getExtents(rewriter, refinement, source));
  SmallVector<SmallVector<Value>> elements;
  IRMapping mapping;
  for (auto [link, substitution] : llvm::zip_equal(links, substitutions)) {
    size_t same =
        llvm::find(substitutions, substitution) - substitutions.begin();
    SmallVector<Value> computed = same < elements.size()
                                      ? elements[same]
                                      : merger.append(producer, substitution);
    mapping.map(op.getBody()->getArgument(link.input),
                computed[link.getResult()]);
    elements.push_back(std::move(computed));
  }
  merger.append(op, refinement.getSubstitution(), mapping);
  if (takesOver)
    merger.writeAll(producer, elements[written - substitutions.begin()],
                    *written);
  GenericOp fused = merger.finish(op, takesOver ? &*dependents : nullptr);

  // Any other producer goes as a dead operand.
  bool isGeneric = isa<GenericOp>(source);
  eraseWithDeadOperands(rewriter, op);
  if (takesOver || (isGeneric && source->use_empty()))
    eraseWithDeadOperands(rewriter, source);
  return {fused, {}};
}

//===----------------------------------------------------------------------===//
// Consumers
//===----------------------------------------------------------------------===//

/// Returns the dimensions of `consumer` that may have another extent than 1.
static DimSet getSpannedDims(const Neighbour &consumer) {
  if (auto generic = dyn_cast<GenericOp>(consumer.getOp()))
    return getElementDims(generic);
  auto [tensor, indexing] =
      consumer.isReduction() ? consumer.getInputs().front()
                             : Neighbour::Input{consumer.getOp()->getResult(0),
                                                consumer.getResultIndexing(0)};
  DimSet dims(consumer.getNumDims());
  for (auto [dim, size] :
       llvm::zip_equal(indexing, cast<ShapedType>(tensor.getType()).getShape()))
    if (dim != kUnitAxis && size != 1)
      dims.set(dim);
  return dims;
}

/// A consumer that reads only statistics of `op` may still cover its domain, as
/// `x - max(x)` does. Returns `links`, and those through the tensors that both
/// read, as far as they place more of the consumer's dimensions.
static SmallVector<Link> addSharedInputs(SmallVector<Link> links, GenericOp op,
                                         const Neighbour &consumer,
                                         Refinement &refinement) {
  auto getDims = [&](unsigned input) {
    return toDimSet(consumer.getInputs()[input].indexing,
                    consumer.getNumDims());
  };
  DimSet open = getSpannedDims(consumer);
  DimSet tables = toDimSet(consumer.getTableDims(), consumer.getNumDims());
  for (const Link &link : links)
    open.reset(getDims(link.input));
  for (auto [index, input] : llvm::enumerate(consumer.getInputs())) {
    ReshapeChain chain = getReshapeChain(input.value);
    for (BlockArgument argument : op.getBody()->getArguments()) {
      unsigned own = argument.getArgNumber();
      ReshapeChain path = getReshapeChain(op.getInputs()[own]);
      if (!open.anyCommon(getDims(index)) || path.front() != chain.front() ||
          getDims(index).anyCommon(tables) ||
          llvm::any_of(argument.getUsers(), llvm::IsaPred<DotOp, TakeOp>))
        continue;
      std::reverse(path.begin(), path.end());
      path.append(chain.begin() + 1, chain.end());
      FailureOr<Refinement::Axes> axes =
          refinement.follow(getInputIndexing(op, own), path);
      if (failed(axes))
        return links;
      links.push_back({static_cast<unsigned>(index), chain, *axes});
      open.reset(getDims(index));
    }
  }
  return links;
}

/// Returns where the dimensions of `consumer` lie in the refined domain, or why
/// they lie nowhere.
static StringRef placeConsumer(const Neighbour &consumer, ArrayRef<Link> links,
                               const Refinement &refinement,
                               Substitution &placed) {
  static constexpr StringRef kMisaligned =
      "it reads the results at other positions than those they are computed at";
  unsigned numDims = consumer.getNumDims();
  placed.assign(numDims, {});
  DimSet known(numDims);
  for (const Link &link : links) {
    const Dims &indexing = consumer.getInputs()[link.input].indexing;
    for (auto [dim, pieces] : llvm::zip_equal(indexing, link.axes)) {
      Dims dims = refinement.resolve(pieces);
      if (dim == kUnitAxis ? !dims.empty() : known[dim] && placed[dim] != dims)
        return kMisaligned;
      if (dim != kUnitAxis) {
        placed[dim] = dims;
        known.set(dim);
      }
    }
  }

  if (getSpannedDims(consumer).test(known))
    return "it enlarges the result";

  Dims all = substitute(getOtherDims({}, numDims), placed);
  llvm::sort(all);
  return llvm::adjacent_find(all) == all.end() ? StringRef() : kMisaligned;
}

/// Moves `first`, and what depends on it, behind `second` unless that does.
static LogicalResult moveBehind(RewriterBase &rewriter, Operation *first,
                                Operation *second) {
  Dependents dependents(first, second);
  if (!findOrderObstacle(dependents, {}, second->getOperands()).empty())
    return failure();
  dependents.moveAfter(rewriter, second);
  rewriter.moveOpAfter(first, second);
  return success();
}

Absorption norm::absorbConsumer(RewriterBase &rewriter, GenericOp op,
                                const Neighbour &user) {
  Neighbour consumer = user;
  consumer.readThroughBroadcasts(op);
  Operation *sink = consumer.getOp();
  auto inputs = llvm::map_to_vector(
      consumer.getInputs(),
      [](const Neighbour::Input &input) { return input.value; });
  SmallVector<Link> links = findLinks(op, inputs);
  if (consumer.isProduct() ||
      (!links.empty() && consumer.isInit(links.back().input)))
    return {};
  if (sink->getBlock() != op->getBlock())
    return {{}, "it is in another block"};

  for (const Link &link : links)
    for (int64_t dim : consumer.getTableDims())
      if (llvm::is_contained(consumer.getInputs()[link.input].indexing, dim))
        return {{}, kGatherObstacle};

  Refinement refinement(op);
  for (Link &link : links) {
    FailureOr<Refinement::Axes> axes =
        refinement.follow(getResultIndexing(op, link.getResult()), link.chain);
    if (failed(axes))
      return {{}, kReshapeObstacle};
    link.axes = *axes;
  }
  Substitution substitution;
  SmallVector<Link> ties = addSharedInputs(links, op, consumer, refinement);
  StringRef obstacle = placeConsumer(consumer, ties, refinement, substitution);
  if (links.empty() &&
      (!obstacle.empty() ||
       !containsAll(
           substitute(getOtherDims({}, substitution.size()), substitution),
           refinement.resolve(toDims(getElementDims(op))))))
    return {};
  if (obstacle.empty())
    obstacle = findObstacleInRounds(
        op, llvm::map_to_vector(links, std::mem_fn(&Link::getResult)), consumer,
        substitution, refinement);
  if (!obstacle.empty())
    return {{}, obstacle};

  if (precedes(op, sink) && wouldReorderCollective(op, sink))
    return {{}, "the collective would pass another op with side effects"};

  if (precedes(sink, op) && failed(moveBehind(rewriter, sink, op)))
    return {};
  detachShapeQueries(rewriter, op);
  Dependents dependents(op, sink);
  obstacle = findOrderObstacle(dependents, links, inputs);
  if (!obstacle.empty())
    return {{}, obstacle};

  rewriter.setInsertionPoint(sink);
  Merger merger(rewriter, op.getLoc(), getExtents(rewriter, refinement, op));
  SmallVector<Value> results = merger.append(op, refinement.getSubstitution());
  SmallVector<Value> elements(inputs.size());
  for (const Link &link : links)
    elements[link.input] = results[link.getResult()];
  merger.writeAll(consumer, merger.append(consumer, substitution, elements),
                  substitution);
  GenericOp fused = merger.finish(op, &dependents);

  eraseWithDeadOperands(rewriter, sink);
  eraseWithDeadOperands(rewriter, op);
  return {fused, {}};
}

GenericOp norm::convertToGeneric(RewriterBase &rewriter,
                                 const Neighbour &neighbour) {
  Operation *op = neighbour.getOp();
  rewriter.setInsertionPoint(op);
  Extents extents;
  Substitution substitution(neighbour.getNumDims());
  for (int64_t dim : neighbour.isReduction()
                         ? neighbour.getInputs().front().indexing
                         : neighbour.getResultIndexing(0)) {
    if (dim == kUnitAxis)
      continue;
    substitution[dim] = {static_cast<int64_t>(extents.size())};
    extents.push_back(neighbour.getExtent(rewriter, dim));
  }
  Merger merger(rewriter, op->getLoc(), extents);
  merger.writeAll(neighbour, merger.append(neighbour, substitution),
                  substitution);
  GenericOp generic = merger.finish(/*origin=*/nullptr);
  eraseWithDeadOperands(rewriter, op);
  return generic;
}
