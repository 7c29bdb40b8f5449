//===- Reductions.cpp - Sums and moments on the CPU -----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// One loop nest reduces pieces of the domain that fit the cache, and a second
// merges their partial results. The pieces follow from the extents alone, so
// the bits of a result do not depend on which thread took which.
//
// Moments take two passes, over a piece and again over the partial results. The
// first estimates the mean, and the second sums the deviations from that.
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToCPU/Loops.h"
#include "Conversion/Reductions/Range.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::cpu;

/// How many terms are added plainly before a compensated sum takes their total.
/// The error grows with it. Down columns, each term is also a stream of memory.
constexpr int64_t kPlainTerms = 16;
constexpr int64_t kPlainRows = 8;

/// The elements in a piece of a row.
constexpr int64_t kRowPiece = 8192;

/// A piece of columns has rows of up to this many bytes of sums, on the stack.
constexpr int64_t kColumnPieceBytes = 4096;
/// It has about this many elements, but enough rows to keep the table of
/// partial results small, and few enough for an estimate from a plain sum.
constexpr int64_t kColumnPiece = 32768;
constexpr int64_t kMinPieceRows = 64, kMaxPieceRows = 512;

namespace {
/// The formulas of some statistics. Lists have one entry per value of theirs,
/// and estimates are null but for a mean.
struct Formulas {
  using Terms = function_ref<Exprs(Expr)>;

  bool hasMoments() const {
    return llvm::any_of(statistics, std::mem_fn(&Statistic::hasMean));
  }

  SmallVector<Value> getResults() const;
  SmallVector<Type> getValueTypes() const;
  /// Returns the places of the means. The variance follows each.
  SmallVector<size_t> getMeans() const;

  /// Returns the terms of the estimates.
  Exprs getValues(Point &point, const Exprs &factors) const;
  Exprs getTerms(Point &point, const Exprs &factors, const Exprs &estimates,
                 const VectorStep *step = nullptr) const;
  Exprs getZeros(Task &task, int64_t vectorWidth, bool forEstimates) const;

  /// Returns the statistics, from the sums of `count` terms.
  Exprs finish(Exprs sums, const Exprs &estimates, Expr count) const;

  Statistics statistics;
};
} // namespace

SmallVector<Value> Formulas::getResults() const {
  SmallVector<Value> results;
  for (const Statistic &statistic : statistics)
    llvm::append_range(results, statistic.op->getResults());
  return results;
}

SmallVector<Type> Formulas::getValueTypes() const {
  SmallVector<Type> types;
  for (const Statistic &statistic : statistics)
    types.append(statistic.getNumValues(), statistic.getType());
  return types;
}

SmallVector<size_t> Formulas::getMeans() const {
  SmallVector<size_t> means;
  size_t place = 0;
  for (const Statistic &statistic : statistics) {
    if (statistic.hasMean())
      means.push_back(place);
    place += statistic.getNumValues();
  }
  return means;
}

/// Returns `values` with `transform` applied to each one that is not null.
static Exprs mapPresent(Exprs values, function_ref<Expr(Expr)> transform) {
  for (Expr &value : values)
    if (value)
      value = transform(value);
  return values;
}

static Exprs divide(const Exprs &sums, Expr count) {
  return mapPresent(
      sums, [&](Expr sum) { return sum / count.to(sum.getElementType()); });
}

Exprs Formulas::getValues(Point &point, const Exprs &factors) const {
  Exprs values;
  for (auto [index, statistic] : llvm::enumerate(statistics)) {
    if (statistic.hasMean())
      values.push_back(
          applyFactor(point.evaluate(statistic.getTerm()), factors, index));
    values.emplace_back();
  }
  return values;
}

Exprs Formulas::getTerms(Point &point, const Exprs &factors,
                         const Exprs &estimates, const VectorStep *step) const {
  Exprs terms;
  for (auto [index, statistic] : llvm::enumerate(statistics)) {
    Expr term =
        applyFactor(point.evaluate(statistic.getTerm()), factors, index);
    if (statistic.hasMean())
      term = term - estimates[terms.size()];
    if (step)
      term = step->withoutRepeats(term);
    if (statistic.hasMean())
      terms.push_back(term);
    terms.push_back(statistic.hasSquares() ? fusableMul(term, term) : term);
  }
  return terms;
}

Exprs Formulas::getZeros(Task &task, int64_t vectorWidth,
                         bool forEstimates) const {
  Exprs zeros;
  for (auto [index, type] : llvm::enumerate(getValueTypes())) {
    Expr &zero = zeros.emplace_back();
    if (forEstimates && !llvm::is_contained(getMeans(), index))
      continue;
    zero = Expr::constant(task.builder, type, 0);
    zero = vectorWidth > 1 ? zero.broadcast(vectorWidth) : zero;
  }
  return zeros;
}

Exprs Formulas::finish(Exprs sums, const Exprs &estimates, Expr count) const {
  for (size_t index : getMeans()) {
    Exprs averages = divide({sums[index], sums[index + 1]}, count);
    Expr shift = averages[0];
    sums[index] = estimates[index] + shift;
    sums[index + 1] = subtractSquares(averages[1], shift * shift);
  }
  return sums;
}

//===----------------------------------------------------------------------===//
// Sums
//===----------------------------------------------------------------------===//

/// Sums the terms at every `step`-th position from `first` up to `end`.
static Exprs sumPlainly(Expr first, Expr end, int64_t step, const Exprs &zeros,
                        Formulas::Terms getTerms) {
  return forEach(
      first, end, first.like(step), zeros, [&](Expr position, Exprs sums) {
        for (auto [sum, term] : llvm::zip_equal(sums, getTerms(position)))
          if (sum)
            sum = fusableAdd(sum, term);
        return sums;
      });
}

/// Adds `terms` to compensated sums. `state` has their totals, and then their
/// excesses.
static Exprs addCompensated(Exprs state, const Exprs &terms) {
  for (auto [index, term] : llvm::enumerate(terms)) {
    Expr &total = state[index], &excess = state[terms.size() + index];
    if (!total)
      continue;
    CompensatedSum next = CompensatedSum{total, excess} + term;
    total = next.total;
    excess = next.excess;
  }
  return state;
}

static Exprs getEmptyState(const Exprs &zeros) {
  return llvm::to_vector_of<Expr>(llvm::concat<const Expr>(zeros, zeros));
}

static Exprs getTotals(Exprs state) {
  state.truncate(state.size() / 2);
  return state;
}

/// As `sumPlainly`, with an error that does not grow with the number of terms.
static Exprs sumAccurately(Expr first, Expr end, int64_t step,
                           const Exprs &zeros, Formulas::Terms getTerms) {
  int64_t span = kPlainTerms * step;
  if ((end - first).getConstant().value_or(INT64_MAX) <= span)
    return sumPlainly(first, end, step, zeros, getTerms);
  auto addBlock = [&](Expr start, const Exprs &state) {
    Expr stop = min(start + span, end);
    return addCompensated(state,
                          sumPlainly(start, stop, step, zeros, getTerms));
  };
  return getTotals(
      forEach(first, end, first.like(span), getEmptyState(zeros), addBlock));
}

/// Sums the elements of `value` by halving it.
static Expr sumHalves(Expr value) {
  for (int64_t half = value.getVectorWidth() / 2; half > 1; half /= 2) {
    Expr low = value.slice(0, half);
    value = low + value.slice(half, half);
  }
  return sumElements(value);
}

static Expr anyElement(Expr condition) {
  if (!condition.isVector())
    return condition;
  return condition.wrap(vector::ReductionOp::create(
      condition.getBuilder(), vector::CombiningKind::OR, condition));
}

//===----------------------------------------------------------------------===//
// Partial results
//===----------------------------------------------------------------------===//

/// A reduction on its way from pieces to statistics.
struct LoopEmitter::Reduction {
  void choosePieces();
  Exprs reduceRow(Point &line, Expr piece, int64_t vectorWidth,
                  const Exprs &factors) const;
  Exprs reduceVector(const Point &vector, Expr top, Expr bottom,
                     const Exprs &factors) const;
  void reduceColumns(Point &outer, Expr piece, Expr tile,
                     int64_t vectorWidth) const;
  void storePartials(Point &point, Expr piece, const Exprs &values) const;
  Exprs getMergedTerms(Point &point, Expr part, const Exprs &factors,
                       const Exprs &estimates) const;
  Exprs merge(Point &point, const Exprs &factors) const;

  Formulas formulas;
  LoopNest nest;
  DimSet kept;
  /// Whether the vector runs along reduced dimensions alone.
  bool isAlongRows = false;
  /// The axis that is cut into `pieces`: the vector's, or the columns' own. In
  /// the latter case the vector's is cut into `tiles`.
  Dims axis = {};
  Pieces pieces = {}, tiles = {};
  /// The tagged values of each piece, or the results if a group is one piece.
  /// The pieces are numbered along one more dimension than the domain has.
  SmallVector<Operand, 0> partials = {};
  /// The dimensions of those that are left to reduce, and their extent.
  Dims merged = {};
  SymbolicSize parts = 1;
};

void LoopEmitter::Reduction::storePartials(Point &point, Expr piece,
                                           const Exprs &values) const {
  for (auto [table, value] : llvm::zip_equal(
           partials,
           parts == 1 ? toResults(formulas.statistics, values) : values))
    point.store(table, value,
                piece * point.task.evaluate(table.access.strides.back()));
}

Exprs LoopEmitter::Reduction::reduceRow(Point &line, Expr piece,
                                        int64_t vectorWidth,
                                        const Exprs &factors) const {
  Task &task = line.task;
  Expr first, end;
  std::tie(first, end) =
      pieces.getRange(task.evaluate(nest.body.getExtent(axis)), piece);
  Expr count = end - first;
  line.hoist(axis);

  Exprs estimates;
  if (formulas.hasMoments()) {
    auto getValues = [&](Expr position) {
      VectorStep step(nest, position, end, vectorWidth);
      Point point = line.atVector(step.start, vectorWidth);
      return mapPresent(formulas.getValues(point, factors),
                        [&](Expr value) { return step.withoutRepeats(value); });
    };
    Exprs zeros = formulas.getZeros(task, vectorWidth, /*forEstimates=*/true);
    Exprs sums = sumPlainly(first, end, vectorWidth, zeros, getValues);
    estimates = divide(mapPresent(sums, sumHalves), count);
  }
  auto getTerms = [&](Expr position) {
    VectorStep step(nest, position, end, vectorWidth);
    Point point = line.atVector(step.start, vectorWidth);
    Exprs terms = formulas.getTerms(point, factors, estimates, &step);
    // Memory would idle while this piece is worked on in the cache.
    point.prefetchInputs(max(count, kPrefetchDistance));
    return terms;
  };
  Exprs zeros = formulas.getZeros(task, vectorWidth, /*forEstimates=*/false);
  Exprs sums = sumAccurately(first, end, vectorWidth, zeros, getTerms);
  return formulas.finish(mapPresent(sums, sumHalves), estimates, count);
}

namespace {
/// One array on the stack for each value of a list that is not null.
class Columns {
public:
  Columns(Task &task, const Exprs &model, int64_t width, int64_t vectorWidth)
      : vectorWidth(vectorWidth) {
    for (Expr value : model)
      arrays.push_back(value ? task.allocate(value.getElementType(), width)
                             : Array());
  }

  Exprs load(Expr column) const {
    return llvm::map_to_vector(arrays, [&](const Array &array) {
      return array.pointer ? array.load(column, vectorWidth) : Expr();
    });
  }

  void store(Expr column, const Exprs &values) const {
    for (auto [array, value] : llvm::zip_equal(arrays, values))
      if (array.pointer)
        array.store(column, vectorWidth, value);
  }

private:
  SmallVector<Array> arrays;
  int64_t vectorWidth;
};

/// Some rows of some columns. Callbacks get a column's number within the piece.
struct ColumnPiece {
  using Terms = function_ref<Exprs(Point &)>;
  /// Adds the terms of a strip to the given sums.
  using Sum = function_ref<Exprs(const Exprs &, Terms)>;

  void forEachVector(function_ref<void(Expr, Point &)> visit) const {
    Expr first = left.like(0);
    repeat(first, right - left, vectorWidth, [&](Expr column) {
      VectorStep step(nest, left + column, right, vectorWidth);
      Point vector = outer.atVector(step.start, vectorWidth);
      visit(column, vector);
    });
  }

  /// A strip is a few rows of one vector. All those of these rows come first,
  /// so that memory is read nearly in order.
  void forEachStrip(function_ref<void(Expr, Sum)> visit) const {
    repeat(top, bottom, kPlainRows, [&](Expr start) {
      Expr stop = min(start + kPlainRows, bottom);
      forEachVector([&](Expr column, Point &vector) {
        vector.hoist(axis);
        visit(column, [&](const Exprs &initial, Terms getTerms) {
          return sumPlainly(start, stop, 1, initial, [&](Expr row) {
            Point point = vector.at(axis, row);
            return getTerms(point);
          });
        });
      });
    });
  }

  const Point &outer;
  const LoopNest &nest;
  ArrayRef<int64_t> axis;
  int64_t vectorWidth;
  Expr top = {}, bottom = {}, left = {}, right = {};
};
} // namespace

/// Reduces the rows from `top` up to `bottom` of one vector by itself, which
/// suits the few whose squares are out of range.
Exprs LoopEmitter::Reduction::reduceVector(const Point &vector, Expr top,
                                           Expr bottom,
                                           const Exprs &factors) const {
  auto sumRows = [&](bool forEstimates, ColumnPiece::Terms getTerms) {
    Exprs zeros =
        formulas.getZeros(vector.task, vector.getVectorWidth(), forEstimates);
    return sumAccurately(top, bottom, 1, zeros, [&](Expr row) {
      Point point = vector.at(axis, row);
      return getTerms(point);
    });
  };
  Expr count = bottom - top;
  Exprs estimates = divide(
      sumRows(/*forEstimates=*/true,
              [&](Point &point) { return formulas.getValues(point, factors); }),
      count);
  Exprs sums = sumRows(/*forEstimates=*/false, [&](Point &point) {
    return formulas.getTerms(point, factors, estimates);
  });
  return formulas.finish(sums, estimates, count);
}

void LoopEmitter::Reduction::reduceColumns(Point &outer, Expr piece, Expr tile,
                                           int64_t vectorWidth) const {
  Task &task = outer.task;
  ColumnPiece block = {outer, nest, axis, vectorWidth};
  std::tie(block.top, block.bottom) =
      pieces.getRange(task.evaluate(nest.body.getExtent(axis)), piece);
  std::tie(block.left, block.right) =
      tiles.getRange(task.evaluate(nest.body.getExtent(nest.vector)), tile);
  Expr count = block.bottom - block.top;

  // The version with one element is for less than a vector.
  int64_t room = vectorWidth < nest.vectorWidth ? nest.vectorWidth
                                                : tiles.length + vectorWidth;
  Exprs noEstimates =
      formulas.getZeros(task, vectorWidth, /*forEstimates=*/true);
  Exprs zeros = formulas.getZeros(task, vectorWidth, /*forEstimates=*/false);
  Columns estimates(task, noEstimates, room, vectorWidth);
  Columns sums(task, getEmptyState(zeros), room, vectorWidth);
  block.forEachVector([&](Expr column, Point &) {
    estimates.store(column, noEstimates);
    sums.store(column, getEmptyState(zeros));
  });

  if (formulas.hasMoments()) {
    block.forEachStrip([&](Expr column, ColumnPiece::Sum sumStrip) {
      auto getValues = [&](Point &point) {
        return formulas.getValues(point, /*factors=*/{});
      };
      estimates.store(column, sumStrip(estimates.load(column), getValues));
    });
    block.forEachVector([&](Expr column, Point &) {
      estimates.store(column, divide(estimates.load(column), count));
    });
  }
  block.forEachStrip([&](Expr column, ColumnPiece::Sum sumStrip) {
    Exprs centres = estimates.load(column);
    Exprs terms = sumStrip(zeros, [&](Point &point) {
      return formulas.getTerms(point, /*factors=*/{}, centres);
    });
    sums.store(column, addCompensated(sums.load(column), terms));
  });
  block.forEachVector([&](Expr column, Point &vector) {
    Exprs centres = estimates.load(column);
    Exprs totals = getTotals(sums.load(column));
    auto again = [&](const Exprs &factors) {
      return reduceVector(vector, block.top, block.bottom, factors);
    };
    storePartials(vector, piece,
                  keepInRange(formulas.statistics,
                              formulas.finish(totals, centres, count), again,
                              anyElement));
  });
}

void LoopEmitter::Reduction::choosePieces() {
  const Body &body = nest.body;
  isAlongRows = !kept.anyCommon(body.getDimSet(nest.vector));
  if (isAlongRows) {
    axis = nest.vector;
    pieces = {kRowPiece, nest.vectorWidth - 1};
    return;
  }
  SmallVector<Dims> axes = nest.getAxes(llvm::filter_to_vector(
      nest.outer, [&](int64_t dim) { return !kept.test(dim); }));
  if (!axes.empty())
    axis = axes.back();
  bool hasDoubles = llvm::any_of(formulas.getResults(), [](Value result) {
    return result.getType().isF64();
  });
  int64_t tile = kColumnPieceBytes / (hasDoubles ? 8 : 4);
  int64_t width = body.getExtent(nest.vector).getStatic().value_or(tile);
  int64_t rows = std::clamp(kColumnPiece / width, kMinPieceRows, kMaxPieceRows);
  tiles = {tile, nest.vectorWidth - 1};
  pieces = {rows - rows % kPlainRows};
}

void LoopEmitter::emitPartials(Reduction &reduction) {
  const LoopNest &nest = reduction.nest;
  SymbolicSize width = body.getExtent(nest.vector);
  SymbolicSize length = body.getExtent(reduction.axis);
  Exprs counts = {reduction.pieces.count(host.evaluate(length))};
  Dims dims = llvm::filter_to_vector(nest.outer, [&](int64_t dim) {
    return !llvm::is_contained(reduction.axis, dim);
  });
  SmallVector<SymbolicSize> extents = body.extents;
  extents.push_back(SymbolicSize::of(Value(counts.front())));
  Dims indexing = dims;
  indexing.push_back(body.extents.size());
  if (!reduction.isAlongRows) {
    llvm::append_range(indexing, nest.vector);
    counts.insert(counts.begin(), reduction.tiles.count(host.evaluate(width)));
  }
  for (int64_t dim : indexing) {
    if (dim < body.op.getNumDims() && reduction.kept[dim])
      continue;
    reduction.merged.push_back(dim);
    reduction.parts = reduction.parts * extents[dim];
  }
  const Formulas &formulas = reduction.formulas;
  SmallVector<Type> types = formulas.getValueTypes();
  if (reduction.parts == 1)
    types = llvm::map_to_vector(formulas.getResults(),
                                std::mem_fn(&Value::getType));
  for (Type type : types)
    reduction.partials.push_back(
        host.allocate(Access::dense(type, indexing, extents)));

  emitItems(nest, dims, counts, reduction.isAlongRows ? width : length * width,
            [&](Point &point, ArrayRef<Expr> index, int64_t vectorWidth) {
              if (!reduction.isAlongRows)
                return reduction.reduceColumns(point, index[1], index[0],
                                               vectorWidth);
              auto attempt = [&](const Exprs &factors) {
                return reduction.reduceRow(point, index[0], vectorWidth,
                                           factors);
              };
              reduction.storePartials(
                  point, index[0],
                  keepInRange(formulas.statistics, attempt({}), attempt));
            });
}

//===----------------------------------------------------------------------===//
// Merging
//===----------------------------------------------------------------------===//

/// Returns the offset in `access` of the `index`-th position along `dims`.
static Expr getOffset(Task &task, const Access &access, ArrayRef<int64_t> dims,
                      Expr index) {
  Expr offset = task.constant(0);
  SmallVector<Run> runs = access.getRuns(dims);
  for (const Run &run : llvm::reverse(runs)) {
    Expr extent = task.evaluate(run.extent), stride = task.evaluate(run.stride);
    offset = offset + (&run == runs.begin() ? index : index % extent) * stride;
    index = index / extent;
  }
  return offset;
}

/// The terms of moments are weighted by the piece's share of the elements.
/// Without `estimates`, that of a mean is the term of its estimate.
Exprs LoopEmitter::Reduction::getMergedTerms(Point &point, Expr part,
                                             const Exprs &factors,
                                             const Exprs &estimates) const {
  Task &task = point.task;
  const Access &layout = partials.front().access;
  Expr offset = getOffset(task, layout, merged, part);
  Exprs terms = llvm::map_to_vector(partials, [&](const Operand &table) {
    return point.load(table, offset);
  });
  terms = rescale(formulas.statistics, terms, factors);

  Access numbering = layout;
  numbering.strides.assign(layout.strides.size(), 0);
  numbering.strides.back() = 1;
  Expr piece = getOffset(task, numbering, merged, part);
  auto [first, end] =
      pieces.getRange(task.evaluate(nest.body.getExtent(axis)), piece);
  Expr count = task.evaluate(nest.body.getExtent(
      cast<DomainOpInterface>(formulas.statistics.front().op).getDims()));
  for (size_t index : formulas.getMeans()) {
    Expr share =
        divide({(end - first).to(terms[index].getElementType())}, count)
            .front();
    Expr deviation =
        estimates.empty() ? terms[index] : terms[index] - estimates[index];
    Expr within = share * terms[index + 1];
    terms[index] = share * deviation;
    terms[index + 1] = mulAdd(terms[index], deviation, within);
  }
  return terms;
}

Exprs LoopEmitter::Reduction::merge(Point &point, const Exprs &factors) const {
  Expr end = point.task.evaluate(parts);
  auto sumParts = [&](const Exprs &estimates, bool forEstimates) {
    Exprs zeros =
        formulas.getZeros(point.task, point.getVectorWidth(), forEstimates);
    return sumAccurately(end.like(0), end, 1, zeros, [&](Expr part) {
      return getMergedTerms(point, part, factors, estimates);
    });
  };
  Exprs estimates;
  if (formulas.hasMoments())
    estimates = sumParts({}, /*forEstimates=*/true);
  Exprs sums = sumParts(estimates, /*forEstimates=*/false);
  return formulas.finish(sums, estimates, /*count=*/end.like(1));
}

void LoopEmitter::emitMerge(Reduction &reduction) {
  SmallVector<Value> results = reduction.formulas.getResults();
  const Access &layout = reduction.partials.front().access;
  Dims kept = llvm::filter_to_vector(layout.indexing, [&](int64_t dim) {
    return !llvm::is_contained(reduction.merged, dim);
  });
  if (reduction.parts == 1) {
    for (auto [result, partial] : llvm::zip_equal(results, reduction.partials))
      (body.stored[result] = partial).access.indexing = kept;
    return;
  }

  for (Value result : results)
    body.stored[result] = body.createTable(result.getType(), kept);
  LoopNest nest(body, kept, {}, {layout, body.stored[results.front()].access},
                /*mayTabulate=*/false);
  nest.chooseVectorWidth();
  emitMap(nest, reduction.parts, [&](Point &point) {
    auto attempt = [&](const Exprs &factors) {
      return reduction.merge(point, factors);
    };
    ArrayRef<Statistic> statistics = reduction.formulas.statistics;
    Exprs values = toResults(
        statistics, keepInRange(statistics, attempt({}), attempt, anyElement));
    for (auto [result, value] : llvm::zip_equal(results, values))
      point.store(body.stored[result], value);
  });
}

void LoopEmitter::emitStatistics(ArrayRef<Operation *> statistics) {
  auto first = cast<DomainOpInterface>(statistics.front());
  DimSet kept = body.getDims(first->getResult(0));
  auto roots = llvm::map_to_vector(
      statistics, [](Operation *op) { return op->getOperand(0); });
  Dims order = body.getOrder(kept | body.getDimSet(first.getDims()), roots);
  auto layOut = [&] {
    return LoopNest(body, order, roots, {}, /*mayTabulate=*/true, kept);
  };
  if (!body.groupDims)
    body.groupDims = withoutWindows(llvm::filter_to_vector(
        layOut().outer, [&](int64_t dim) { return kept.test(dim); }));

  Reduction reduction = {
      {Statistics(statistics.begin(), statistics.end())}, layOut(), kept};
  emitTables(reduction.nest);
  reduction.choosePieces();
  emitPartials(reduction);
  emitMerge(reduction);
}
