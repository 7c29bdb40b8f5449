//===- NormToLinalg.cpp - norm.generic to linalg on tensors ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each reduction of the body becomes a linalg.generic of its own, whose result
// later ones read. Elementwise code is recomputed where it is needed, so no
// temporary has the size of the domain, except around a product or a window.
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToLinalg/NormToLinalg.h"
#include "Conversion/Reductions/Range.h"
#include "Conversion/Reductions/Reducer.h"
#include "Conversion/Windows/WindowLoops.h"
#include "Dialect/Host/HostOps.h"
#include "Dialect/Norm/Precision.h"
#include "Dialect/Norm/RarePath.h"
#include "NormDialect/Conversion/Passes.h"
#include "Support/Expr.h"
#include "Support/Pinning.h"
#include "Transforms/Generalize.h"
#include "Transforms/Reshapes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::norm;

namespace mlir::norm {
#define GEN_PASS_DEF_NORMTOLINALGPASS
#include "NormDialect/Conversion/Passes.h.inc"
} // namespace mlir::norm

namespace {
/// A tensor, or a scalar, that holds a value for every point of the domain.
struct Stored {
  Value tensor;
  Dims indexing;
};

/// What the loop nests of one `norm.generic` share.
struct Lowering {
  Lowering(OpBuilder &outer, GenericOp op)
      : builder(op.getLoc(), outer), op(op), extents(op.getExtents()),
        variation(op), rare(op) {}

  Expr getExtent(ImplicitLocOpBuilder &at, int64_t dim) const {
    return {at, getValueOrCreateConstantIndexOp(at, at.getLoc(), extents[dim])};
  }

  Expr getCount(ImplicitLocOpBuilder &at, ArrayRef<int64_t> dims) const {
    Expr count = Expr::index(at, 1);
    for (int64_t dim : dims)
      count = count * getExtent(at, dim);
    return count;
  }

  Stored createEmpty(Type element, ArrayRef<int64_t> indexing) {
    auto sizes = llvm::map_to_vector(indexing, [&](int64_t dim) {
      return dim == kUnitAxis ? builder.getIndexAttr(1) : extents[dim];
    });
    return {tensor::EmptyOp::create(builder, sizes, element), Dims(indexing)};
  }

  Stored createFilled(Value element, ArrayRef<int64_t> indexing) {
    Stored filled = createEmpty(element.getType(), indexing);
    filled.tensor =
        linalg::FillOp::create(builder, element, filled.tensor).getResult(0);
    return filled;
  }
  Stored createZeros(Type element, ArrayRef<int64_t> indexing) {
    return createFilled(Expr::constant(builder, element, 0), indexing);
  }

  ImplicitLocOpBuilder builder;
  GenericOp op;
  Extents extents;
  Variation variation;
  RarePath rare;
  /// The values of the body that are read rather than computed.
  DenseMap<Value, Stored> stored;
};

/// One `linalg.generic` under construction, with a loop per dimension in
/// `dims`.
class LoopNest {
public:
  LoopNest(Lowering &lowering, const DimSet &dims)
      : lowering(lowering), dims(toDims(dims)),
        body(lowering.op.getLoc(), lowering.op.getContext()) {
    body.setInsertionPointToEnd(block.get());
  }

  Expr read(const Stored &input) {
    if (!isa<TensorType>(input.tensor.getType()))
      return {body, input.tensor};
    inputs.push_back(input);
    return {body, block->insertArgument(inputs.size() - 1,
                                        getElementTypeOrSelf(input.tensor),
                                        body.getLoc())};
  }

  /// Adds an output that starts as `init`, and returns its current element.
  Expr addOutput(const Stored &init) {
    outputs.push_back(init);
    return {body, block->addArgument(getElementTypeOrSelf(init.tensor),
                                     body.getLoc())};
  }

  /// Returns the row-major position along `along`.
  Expr getPosition(ArrayRef<int64_t> along) {
    Expr position = Expr::index(body, 0);
    for (int64_t dim : along) {
      if (getLoop(dim) == kUnitAxis)
        continue;
      position = position * lowering.getExtent(body, dim);
      position =
          position + position.wrap(linalg::IndexOp::create(body, getLoop(dim)));
    }
    return position;
  }

  /// Returns the position along each dimension of the domain.
  Exprs getIndices() {
    return llvm::map_to_vector(llvm::seq<int64_t>(lowering.op.getNumDims()),
                               [&](int64_t dim) { return getPosition(dim); });
  }

  Expr getCount(ArrayRef<int64_t> along) {
    return lowering.getCount(body, along);
  }

  /// Computes a value of the `norm.generic`'s body.
  Expr evaluate(Value value);

  /// Creates the op, and returns what each output holds after it.
  SmallVector<Stored> finish(ArrayRef<Expr> yielded);

private:
  /// Reads or computes `value`, once its operands are there.
  void define(Value value);

  /// Computes `value` at `indices` without the stored windows, from elements
  /// that it extracts, so that it can run under a condition.
  Expr evaluateRare(Value value, Exprs indices);
  Expr evaluateUnlikely(arith::SelectOp select);

  /// A dimension without a loop has extent 1.
  int64_t getLoop(int64_t dim) const {
    const int64_t *loop = llvm::find(dims, dim);
    return loop == dims.end() ? kUnitAxis : loop - dims.begin();
  }

  Lowering &lowering;
  Dims dims;
  SmallVector<Stored> inputs, outputs;
  std::unique_ptr<Block> block = std::make_unique<Block>();
  ImplicitLocOpBuilder body;
  IRMapping values;
};
} // namespace

/// Reads `source` at `indices`, a point of the domain.
static Expr extract(ImplicitLocOpBuilder &builder, const Stored &source,
                    ArrayRef<Expr> indices) {
  if (!isa<TensorType>(source.tensor.getType()))
    return {builder, source.tensor};
  auto own = llvm::map_to_vector(source.indexing, [&](int64_t dim) -> Value {
    return dim == kUnitAxis ? Expr::index(builder, 0) : indices[dim];
  });
  return {builder, tensor::ExtractOp::create(builder, source.tensor, own)};
}

Expr LoopNest::evaluateRare(Value value, Exprs indices) {
  auto getExtent = [&](int64_t dim) { return lowering.getExtent(body, dim); };
  ArrayRef<int64_t> along = lowering.rare.getWindowDims();
  auto evaluate = [&](ValueRange roots, Expr position, WindowSums sums) {
    delinearize(indices, along, position, getExtent);
    IRMapping known;
    for (auto [window, sum] : sums)
      known.map(window, Value(sum));
    auto isStored = [&](Value next) { return lowering.stored.contains(next); };
    auto define = [&](Value next) {
      Operation *op = next.getDefiningOp();
      if (isStored(next))
        known.map(next, Value(extract(body, lowering.stored[next], indices)));
      else if (auto index = dyn_cast<IndexOp>(op))
        known.map(next, Value(linearize(indices, index.getDims(), getExtent)));
      else if (auto count = dyn_cast<CountOp>(op))
        known.map(next, Value(getCount(count.getDims()).to(count.getType())));
      else
        body.clone(*op, known);
    };
    return llvm::map_to_vector(roots, [&](Value root) {
      defineInOrder(
          root, [&](Value next) { return known.contains(next); }, isStored,
          define);
      return position.wrap(known.lookup(root));
    });
  };
  Expr centre = linearize(indices, along, getExtent);
  return evaluateInLoops(value, centre, getCount(along), evaluate).front();
}

Expr LoopNest::evaluateUnlikely(arith::SelectOp select) {
  Expr condition = evaluate(select.getCondition());
  Expr usual = evaluate(select.getFalseValue());
  Exprs indices = getIndices();
  return choose(
             condition,
             [&] {
               return Exprs{evaluateRare(select.getTrueValue(), indices)};
             },
             [&] { return Exprs{usual}; })
      .front();
}

void LoopNest::define(Value value) {
  Operation *op = value.getDefiningOp();
  if (auto it = lowering.stored.find(value); it != lowering.stored.end())
    values.map(value, Value(read(it->second)));
  else if (auto index = dyn_cast<IndexOp>(op))
    values.map(value, Value(getPosition(index.getDims())));
  else if (auto count = dyn_cast<CountOp>(op))
    values.map(value, Value(getCount(count.getDims()).to(count.getType())));
  else if (arith::SelectOp select = lowering.rare.findSelect(value))
    values.map(value, Value(evaluateUnlikely(select)));
  else
    body.clone(*op, values);
}

Expr LoopNest::evaluate(Value value) {
  defineInOrder(
      value, [&](Value next) { return values.contains(next); },
      [&](Value next) {
        return lowering.stored.contains(next) || lowering.rare.findSelect(next);
      },
      [&](Value next) { define(next); });
  return {body, values.lookup(value)};
}

SmallVector<Stored> LoopNest::finish(ArrayRef<Expr> yielded) {
  linalg::YieldOp::create(body, llvm::to_vector_of<Value>(yielded));

  // Linalg takes each loop's extent from an operand.
  for (int64_t dim : dims)
    if (llvm::none_of(llvm::concat<Stored>(inputs, outputs),
                      [&](const Stored &operand) {
                        return llvm::is_contained(operand.indexing, dim);
                      }))
      read(lowering.createEmpty(body.getI8Type(), dim));

  SmallVector<AffineMap> maps;
  for (const Stored &operand : llvm::concat<Stored>(inputs, outputs))
    maps.push_back(getIndexingMap(
        llvm::map_to_vector(operand.indexing,
                            [&](int64_t dim) { return getLoop(dim); }),
        dims.size(), body.getContext()));
  auto iterators = llvm::map_to_vector(dims, [&](int64_t dim) {
    return llvm::is_contained(outputs.front().indexing, dim)
               ? utils::IteratorType::parallel
               : utils::IteratorType::reduction;
  });
  auto getTensors = [](ArrayRef<Stored> operands) {
    return llvm::map_to_vector(
        operands, [](const Stored &operand) { return operand.tensor; });
  };

  SmallVector<Value> inits = getTensors(outputs);
  auto generic =
      linalg::GenericOp::create(lowering.builder, ValueRange(inits).getTypes(),
                                getTensors(inputs), inits, maps, iterators);
  generic.getRegion().push_back(block.release());
  for (auto [output, result] : llvm::zip_equal(outputs, generic.getResults()))
    output.tensor = result;
  return outputs;
}

/// Computes `value` into a tensor that is indexed by `indexing`.
static Stored materialize(Lowering &lowering, Value value,
                          ArrayRef<int64_t> indexing) {
  LoopNest nest(lowering, toDimSet(indexing, lowering.op.getNumDims()));
  nest.addOutput(lowering.createEmpty(value.getType(), indexing));
  return nest.finish(nest.evaluate(value)).front();
}

/// Returns the dimensions that the loops of a reduction run along.
static DimSet getReductionDims(Lowering &lowering, DomainOpInterface op) {
  return lowering.variation[op->getResult(0)] |
         toDimSet(op.getDims(), lowering.op.getNumDims());
}

/// Combines what `getTerms` gives along the dimensions of `statistic`.
static SmallVector<Stored>
combineTerms(Lowering &lowering, Reducer statistic,
             function_ref<Exprs(LoopNest &)> getTerms) {
  Dims kept = toDims(lowering.variation[statistic.op->getResult(0)]);
  LoopNest nest(lowering, getReductionDims(
                              lowering, cast<DomainOpInterface>(statistic.op)));
  Exprs yielded;
  for (Expr term : getTerms(nest)) {
    Expr total = nest.addOutput(
        lowering.createFilled(statistic.getIdentity(lowering.builder), kept));
    Expr excess = nest.addOutput(lowering.createZeros(term.getType(), kept));
    CompensatedSum sum = statistic.combine({total, excess}, term);
    yielded.append({sum.total, sum.excess});
  }
  SmallVector<Stored> outputs = nest.finish(yielded), totals;
  for (size_t index = 0; index < outputs.size(); index += 2)
    totals.push_back(outputs[index]);
  return totals;
}

/// Computes what `compute` gives for each group of `statistic`.
static SmallVector<Stored> mapGroups(Lowering &lowering, Statistic statistic,
                                     function_ref<Exprs(LoopNest &)> compute) {
  const DimSet &kept = lowering.variation[statistic.op->getResult(0)];
  LoopNest nest(lowering, kept);
  Exprs values = compute(nest);
  for (Expr value : values)
    nest.addOutput(lowering.createEmpty(value.getType(), toDims(kept)));
  return nest.finish(values);
}

/// Returns for each group the power of two that brings its largest term near 1.
/// Loop nests cannot branch on a group, so they always work at that scale.
static Stored findScale(Lowering &lowering, Statistic statistic) {
  Type type = statistic.getType();
  Dims kept = toDims(lowering.variation[statistic.op->getResult(0)]);
  LoopNest nest(lowering, getReductionDims(
                              lowering, cast<DomainOpInterface>(statistic.op)));
  Expr peak = nest.addOutput(lowering.createZeros(type, kept));
  Expr term = nest.evaluate(statistic.getTerm());
  Expr magnitude = term.wrap(math::AbsFOp::create(term.getBuilder(), term));
  Stored peaks = nest.finish(max(peak, magnitude)).front();
  return mapGroups(lowering, statistic,
                   [&](LoopNest &group) {
                     return Exprs{getUnitScale(group.read(peaks))};
                   })
      .front();
}

/// For moments, a first pass estimates the mean.
static void lower(Lowering &lowering, Reducer statistic) {
  std::optional<Stored> scale, estimate;
  if (statistic.mayOverflow())
    scale = findScale(lowering, statistic);
  auto getElement = [&](LoopNest &nest) {
    Expr term = nest.evaluate(statistic.getTerm());
    return scale ? term * nest.read(*scale) : term;
  };
  auto getEstimate = [&](LoopNest &nest) {
    return estimate ? nest.read(*estimate) : Expr();
  };
  auto average = [&](LoopNest &nest, ArrayRef<Stored> totals) {
    ArrayRef<int64_t> dims = cast<DomainOpInterface>(statistic.op).getDims();
    return llvm::map_to_vector(totals, [&](const Stored &total) {
      Expr sum = nest.read(total);
      return statistic.hasMean()
                 ? sum / max(nest.getCount(dims), 1).to(sum.getType())
                 : sum;
    });
  };

  if (statistic.hasMean()) {
    SmallVector<Stored> sum =
        combineTerms(lowering, statistic,
                     [&](LoopNest &nest) { return Exprs{getElement(nest)}; });
    estimate = mapGroups(lowering, statistic, [&](LoopNest &nest) {
                 return average(nest, sum);
               }).front();
  }
  SmallVector<Stored> results =
      combineTerms(lowering, statistic, [&](LoopNest &nest) {
        Expr element = getElement(nest);
        return statistic.accumulate(element, getEstimate(nest));
      });
  if (statistic.hasSquares())
    results = mapGroups(lowering, statistic, [&](LoopNest &nest) {
      Exprs values = average(nest, results);
      values = statistic.finish(values, getEstimate(nest));
      return toResults(statistic,
                       scale ? tagScaled(statistic, values, nest.read(*scale))
                             : values);
    });
  for (auto [result, stored] :
       llvm::zip_equal(statistic.op->getResults(), results))
    lowering.stored[result] = stored;
}

/// The sum is left plain, so that other passes see a contraction.
static void lower(Lowering &lowering, DotOp op) {
  LoopNest nest(lowering, getReductionDims(lowering, op));
  Expr sum = nest.addOutput(
      lowering.createZeros(op.getType(), toDims(lowering.variation[op])));
  Expr lhs = nest.evaluate(op.getLhs()).to(op.getType());
  Expr rhs = nest.evaluate(op.getRhs()).to(op.getType());
  lowering.stored[op] = nest.finish(sum + lhs * rhs).front();
}

static void lower(Lowering &lowering, WindowSumOp op) {
  const DimSet &varying = lowering.variation[op];
  Dims dims = toDims(varying);
  Stored terms = materialize(lowering, op.getValue(), dims);

  LoopNest nest(lowering, varying);
  Expr zero = nest.addOutput(lowering.createEmpty(op.getType(), dims)).like(0);
  ImplicitLocOpBuilder &body = zero.getBuilder();
  Expr centre = nest.getPosition(op.getDims());
  Expr first = centre - min(centre, op.getBefore());
  Expr ahead = nest.getCount(op.getDims()) - centre - 1;
  Expr end = centre + min(ahead, op.getAfter()) + 1;
  Exprs indices = nest.getIndices();

  auto addTerm = [&](Expr position, const Exprs &state) {
    delinearize(indices, op.getDims(), position,
                [&](int64_t dim) { return lowering.getExtent(body, dim); });
    CompensatedSum sum =
        CompensatedSum{state[0], state[1]} + extract(body, terms, indices);
    return Exprs{sum.total, sum.excess};
  };
  Exprs sum = forEach(first, end, Expr::index(body, 1), {zero, zero}, addTerm);
  lowering.stored[op] = nest.finish(sum.front()).front();
}

static void lower(Lowering &lowering, TakeOp op) {
  Stored source = lowering.stored.lookup(op.getValue());
  if (!source.tensor)
    source = materialize(lowering, op.getValue(),
                         toDims(lowering.variation[op.getValue()]));
  const DimSet &varying = lowering.variation[op];
  LoopNest nest(lowering, varying);
  ImplicitLocOpBuilder &body =
      nest.addOutput(lowering.createEmpty(op.getType(), toDims(varying)))
          .getBuilder();
  Exprs indices = nest.getIndices();
  delinearize(indices, op.getDims(),
              nest.evaluate(op.getPosition()).to(body.getIndexType()),
              [&](int64_t dim) { return lowering.getExtent(body, dim); });
  lowering.stored[op] = nest.finish(extract(body, source, indices)).front();
}

static void lower(Lowering &lowering, AllReduceOp op) {
  ImplicitLocOpBuilder &builder = lowering.builder;
  Dims indexing(op.getDims());
  if (indexing.empty())
    indexing.push_back(kUnitAxis);
  Value comm = getOuterComm(op);
  Expr ranks = getNumRanks(builder, comm);
  Message sent(op, lowering.getCount(builder, op.getDims()));
  LoopNest pack(lowering, toDimSet(indexing, lowering.op.getNumDims()));
  Exprs fields = sent.getFields(llvm::map_to_vector(
      op.getStatistics(), [&](Value value) { return pack.evaluate(value); }));
  for (Expr field : fields)
    pack.addOutput(lowering.createEmpty(field.getType(), indexing));
  auto statistics = llvm::map_to_vector(
      pack.finish(fields), [](const Stored &field) { return field.tensor; });
  Exprs header =
      sent.getHeader(lowering.getCount(builder, op.getReducedDims()));
  Value received = exchange(comm, header, statistics, sent.getWords() * ranks);

  const DimSet &varying = lowering.variation[op.getCount()];
  LoopNest nest(lowering, varying);
  for (Type type : op.getResultTypes())
    nest.addOutput(lowering.createEmpty(type, toDims(varying)));
  Expr group = nest.getPosition(op.getDims());
  Message message(op, nest.getCount(op.getDims()));
  Exprs merged = message.merge(group.wrap(ranks), group, [&](Expr offset) {
    return offset.wrap(tensor::ExtractOp::create(offset.getBuilder(), received,
                                                 Value(offset)));
  });
  for (auto [result, stored] :
       llvm::zip_equal(op.getResults(), nest.finish(merged)))
    lowering.stored[result] = stored;
}

/// Stores the results of `op` that a user would compute many times over: those
/// that vary, but along fewer dimensions than the user does.
static void storeSharedResults(Lowering &lowering, Operation *op) {
  for (Value result : op->getResults()) {
    const DimSet &varying = lowering.variation[result];
    auto variesMore = [&](Operation *user) {
      return user->getBlock() == op->getBlock() && user->getNumResults() != 0 &&
             lowering.variation[user->getResult(0)].test(varying);
    };
    if (varying.any() && isa<FloatType>(result.getType()) &&
        !isa<CastOpInterface>(op) &&
        llvm::any_of(result.getUsers(), variesMore))
      lowering.stored[result] = materialize(lowering, result, toDims(varying));
  }
}

/// Computes the results, with one loop nest for each set of dimensions.
static SmallVector<Value> computeResults(Lowering &lowering) {
  GenericOp op = lowering.op;
  auto getDims = [&](unsigned index) {
    return toDimSet(getResultIndexing(op, index), op.getNumDims());
  };
  SmallVector<Value> results(op.getNumResults());
  for (unsigned first : llvm::seq(op.getNumResults())) {
    if (results[first])
      continue;
    auto members = llvm::filter_to_vector(
        llvm::seq(op.getNumResults()),
        [&](unsigned index) { return getDims(index) == getDims(first); });
    LoopNest nest(lowering, getDims(first));
    SmallVector<Expr> yielded;
    for (unsigned index : members) {
      yielded.push_back(nest.evaluate(op.getYieldedValues()[index]));
      nest.addOutput(lowering.createEmpty(yielded.back().getType(),
                                          getResultIndexing(op, index)));
    }
    for (auto [index, output] : llvm::zip_equal(members, nest.finish(yielded)))
      results[index] =
          castTensor(lowering.builder, output.tensor, op.getType(index));
  }
  return results;
}

void norm::lowerToLinalg(RewriterBase &rewriter, GenericOp op) {
  rewriter.setInsertionPoint(op);
  Lowering lowering(rewriter, op);
  for (auto [index, input] : llvm::enumerate(op.getInputs()))
    lowering.stored[op.getBody()->getArgument(index)] = {
        input, getInputIndexing(op, index)};
  for (Operation &nested : op.getBody()->without_terminator())
    if (isStatistic(&nested))
      lower(lowering, Statistic(&nested));
    else if (isa<DotOp>(nested) || !lowering.rare.contains(&nested))
      TypeSwitch<Operation *>(&nested)
          .Case<DotOp, WindowSumOp, TakeOp, AllReduceOp>(
              [&](auto reduction) { lower(lowering, reduction); })
          .Default(
              [&](Operation *other) { storeSharedResults(lowering, other); });
  rewriter.replaceOp(op, computeResults(lowering));
}

namespace {
struct NormToLinalgPass : norm::impl::NormToLinalgPassBase<NormToLinalgPass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    generalizeAll(rewriter, getOperation());
    getOperation()->walk([&](GenericOp op) { lowerToLinalg(rewriter, op); });
    if (!isForHost && failed(convertCollectivesToCalls(getOperation())))
      signalPassFailure();
    getOperation()->walk([&](func::FuncOp function) {
      if (isForHost && isBatchInvariant(function))
        for (Block &block : function.getBody())
          pinArithmetic(block, /*approximate=*/false);
    });
  }

  bool isForHost = false;
};
} // namespace

std::unique_ptr<Pass> norm::createNormToLinalgForHostPass() {
  auto pass = std::make_unique<NormToLinalgPass>();
  pass->isForHost = true;
  return pass;
}
