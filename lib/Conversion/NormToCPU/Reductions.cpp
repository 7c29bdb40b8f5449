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
#include "Conversion/Reductions/Reducer.h"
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
/// The statistics of one loop nest. Lists have one entry per value of theirs,
/// and estimates are null but for a mean.
struct Formulas {
  using Terms = function_ref<Exprs(Expr)>;

  bool hasMoments() const {
    return llvm::any_of(statistics, std::mem_fn(&Statistic::hasMean));
  }
  SmallVector<Value> getResults() const;

  /// Joins what `visit` gives for each statistic, which gets its number, and
  /// its own entries of `first` and of `second`. Those lists may be empty.
  Exprs
  map(ArrayRef<Expr> first, ArrayRef<Expr> second,
      function_ref<Exprs(const Reducer &, size_t, Exprs, Exprs)> visit) const;

  /// Returns the terms of `point`. Without `estimates`, they are those of the
  /// estimates.
  Exprs getTerms(Point &point, const Exprs &factors, const Exprs &estimates,
                 Expr isInside = {}) const;
  Exprs getIdentities(Task &task, int64_t vectorWidth, bool forEstimates) const;
  /// Returns the values of the statistics, from `count` combined terms.
  Exprs finish(const Exprs &combined, const Exprs &estimates, Expr count) const;

  /// Combines into `totals` the terms at every `step`-th position from `first`
  /// up to `end`.
  Exprs combinePlainly(Expr first, Expr end, int64_t step, const Exprs &totals,
                       Terms getTerms) const;
  /// Likewise, with an error that does not grow with the number of terms.
  Exprs combineAccurately(Expr first, Expr end, int64_t step,
                          const Exprs &identities, Terms getTerms) const;
  /// Combines the elements of each vector, by halving it.
  Exprs combineElements(Exprs vectors) const;

  Statistics statistics;
  SmallVector<Reducer> reducers = getReducerOfEachValue(statistics);
};
} // namespace

SmallVector<Value> Formulas::getResults() const {
  SmallVector<Value> results;
  for (const Statistic &statistic : statistics)
    llvm::append_range(results, statistic.op->getResults());
  return results;
}

Exprs Formulas::map(
    ArrayRef<Expr> first, ArrayRef<Expr> second,
    function_ref<Exprs(const Reducer &, size_t, Exprs, Exprs)> visit) const {
  Exprs joined;
  for (auto [index, statistic] : llvm::enumerate(statistics)) {
    auto getOwn = [&, size = statistic.getNumValues()](ArrayRef<Expr> list) {
      return list.empty() ? Exprs(size)
                          : Exprs(list.slice(joined.size(), size));
    };
    joined.append(visit(statistic, index, getOwn(first), getOwn(second)));
  }
  return joined;
}

static Exprs divideEach(Exprs sums, Expr count) {
  for (Expr &sum : sums)
    if (sum)
      sum = sum / count.to(sum.getElementType());
  return sums;
}

Exprs Formulas::getTerms(Point &point, const Exprs &factors,
                         const Exprs &estimates, Expr isInside) const {
  return map(
      estimates, {},
      [&](const Reducer &reducer, size_t index, Exprs own, const Exprs &) {
        if (estimates.empty() && !reducer.hasMean())
          return own;
        Expr element =
            applyFactor(point.evaluate(reducer.getTerm()), factors, index);
        return estimates.empty()
                   ? Exprs{reducer.mask(isInside, element), Expr()}
                   : reducer.accumulate(element, own.front(), isInside);
      });
}

Exprs Formulas::getIdentities(Task &task, int64_t vectorWidth,
                              bool forEstimates) const {
  return map(
      {}, {}, [&](const Reducer &reducer, size_t, Exprs own, const Exprs &) {
        Expr identity = reducer.getIdentity(task.builder);
        std::fill_n(own.begin(), forEstimates ? reducer.hasMean() : own.size(),
                    vectorWidth > 1 ? identity.broadcast(vectorWidth)
                                    : identity);
        return own;
      });
}

Exprs Formulas::finish(const Exprs &combined, const Exprs &estimates,
                       Expr count) const {
  return map(combined, estimates,
             [&](const Reducer &reducer, size_t, const Exprs &own,
                 const Exprs &estimate) {
               return reducer.finish(reducer.hasMean() ? divideEach(own, count)
                                                       : own,
                                     estimate.front());
             });
}

Exprs Formulas::combinePlainly(Expr first, Expr end, int64_t step,
                               const Exprs &totals, Terms getTerms) const {
  return forEach(first, end, first.like(step), totals,
                 [&](Expr position, Exprs state) {
                   for (auto [reducer, total, term] :
                        llvm::zip_equal(reducers, state, getTerms(position)))
                     if (total)
                       total = reducer.combine(Exprs{total, term});
                   return state;
                 });
}

Exprs Formulas::combineAccurately(Expr first, Expr end, int64_t step,
                                  const Exprs &identities,
                                  Terms getTerms) const {
  int64_t span = kPlainTerms * step;
  if ((end - first).getConstant().value_or(INT64_MAX) <= span)
    return combinePlainly(first, end, step, identities, getTerms);
  return combineInLoop(first, end, first.like(span), reducers, identities,
                       [&](Expr start) {
                         return combinePlainly(start, min(start + span, end),
                                               step, identities, getTerms);
                       });
}

Exprs Formulas::combineElements(Exprs vectors) const {
  for (auto [reducer, value] : llvm::zip_equal(reducers, vectors)) {
    for (int64_t half = value ? value.getVectorWidth() / 2 : 0; half > 0;
         half /= 2) {
      Expr low = half > 1 ? value.slice(0, half) : value[0];
      value =
          reducer.combine(low, half > 1 ? value.slice(half, half) : value[1]);
    }
  }
  return vectors;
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
  auto getTerms = [&](Expr position) {
    VectorStep step(nest, position, end, vectorWidth);
    Point point = line.atVector(step.start, vectorWidth);
    Exprs terms = formulas.getTerms(point, factors, estimates, step.areNew());
    // Memory would idle while this piece is worked on in the cache.
    if (!estimates.empty())
      point.prefetchInputs(max(count, kPrefetchDistance));
    return terms;
  };
  Exprs sums = formulas.getIdentities(task, vectorWidth, /*forEstimates=*/true);
  if (formulas.hasMoments())
    sums = formulas.combinePlainly(first, end, vectorWidth, sums, getTerms);
  estimates = divideEach(formulas.combineElements(sums), count);

  sums = formulas.getIdentities(task, vectorWidth, /*forEstimates=*/false);
  sums = formulas.combineAccurately(first, end, vectorWidth, sums, getTerms);
  return formulas.finish(formulas.combineElements(sums), estimates, count);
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
          return formulas.combinePlainly(start, stop, 1, initial,
                                         [&](Expr row) {
                                           Point point = vector.at(axis, row);
                                           return getTerms(point);
                                         });
        });
      });
    });
  }

  const Formulas &formulas;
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
  auto combineRows = [&](const Exprs &estimates) {
    Exprs identities = formulas.getIdentities(
        vector.task, vector.getVectorWidth(), estimates.empty());
    return formulas.combineAccurately(
        top, bottom, 1, identities, [&](Expr row) {
          Point point = vector.at(axis, row);
          return formulas.getTerms(point, factors, estimates);
        });
  };
  Expr count = bottom - top;
  Exprs estimates = divideEach(combineRows({}), count);
  return formulas.finish(combineRows(estimates), estimates, count);
}

void LoopEmitter::Reduction::reduceColumns(Point &outer, Expr piece, Expr tile,
                                           int64_t vectorWidth) const {
  Task &task = outer.task;
  ColumnPiece block = {formulas, outer, nest, axis, vectorWidth};
  std::tie(block.top, block.bottom) =
      pieces.getRange(task.evaluate(nest.body.getExtent(axis)), piece);
  std::tie(block.left, block.right) =
      tiles.getRange(task.evaluate(nest.body.getExtent(nest.vector)), tile);
  Expr count = block.bottom - block.top;

  // The version with one element is for less than a vector.
  int64_t room = vectorWidth < nest.vectorWidth ? nest.vectorWidth
                                                : tiles.length + vectorWidth;
  Exprs noEstimates =
      formulas.getIdentities(task, vectorWidth, /*forEstimates=*/true);
  Exprs identities =
      formulas.getIdentities(task, vectorWidth, /*forEstimates=*/false);
  Exprs empty = RunningTotals::startAt(identities).state;
  Columns estimates(task, noEstimates, room, vectorWidth);
  Columns sums(task, empty, room, vectorWidth);
  block.forEachVector([&](Expr column, Point &) {
    estimates.store(column, noEstimates);
    sums.store(column, empty);
  });

  if (formulas.hasMoments()) {
    block.forEachStrip([&](Expr column, ColumnPiece::Sum sumStrip) {
      auto getValues = [&](Point &point) {
        return formulas.getTerms(point, /*factors=*/{}, /*estimates=*/{});
      };
      estimates.store(column, sumStrip(estimates.load(column), getValues));
    });
    block.forEachVector([&](Expr column, Point &) {
      estimates.store(column, divideEach(estimates.load(column), count));
    });
  }
  block.forEachStrip([&](Expr column, ColumnPiece::Sum sumStrip) {
    Exprs centres = estimates.load(column);
    Exprs terms = sumStrip(identities, [&](Point &point) {
      return formulas.getTerms(point, /*factors=*/{}, centres);
    });
    RunningTotals running = {sums.load(column)};
    running.add(formulas.reducers, terms);
    sums.store(column, running.state);
  });
  block.forEachVector([&](Expr column, Point &vector) {
    Exprs centres = estimates.load(column);
    Exprs totals = RunningTotals{sums.load(column)}.getTotals();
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
  SmallVector<Type> types =
      llvm::map_to_vector(formulas.reducers, std::mem_fn(&Reducer::getType));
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

/// The terms of moments are weighted by the piece's share of the elements.
/// Without `estimates`, that of a mean is the term of its estimate.
Exprs LoopEmitter::Reduction::getMergedTerms(Point &point, Expr part,
                                             const Exprs &factors,
                                             const Exprs &estimates) const {
  Task &task = point.task;
  const Access &layout = partials.front().access;
  Expr offset = getOffsetAlong(task, layout, merged, part);
  Exprs terms = llvm::map_to_vector(partials, [&](const Operand &table) {
    return point.load(table, offset);
  });
  terms = rescale(formulas.statistics, terms, factors);

  Access numbering = layout;
  numbering.strides.assign(layout.strides.size(), 0);
  numbering.strides.back() = 1;
  Expr piece = getOffsetAlong(task, numbering, merged, part);
  Expr first, end;
  std::tie(first, end) =
      pieces.getRange(task.evaluate(nest.body.getExtent(axis)), piece);
  Expr count = task.evaluate(nest.body.getExtent(
      cast<DomainOpInterface>(formulas.statistics.front().op).getDims()));
  return formulas.map(
      terms, estimates,
      [&](const Reducer &reducer, size_t, Exprs own, const Exprs &estimate) {
        Expr share;
        if (reducer.hasMean()) {
          share =
              divideEach({(end - first).to(reducer.getType())}, count).front();
          own[1] = share * own[1];
        }
        return llvm::map_to_vector(llvm::seq(own.size()), [&](size_t index) {
          return reducer.weigh(own, index, share, estimate.front());
        });
      });
}

Exprs LoopEmitter::Reduction::merge(Point &point, const Exprs &factors) const {
  Expr end = point.task.evaluate(parts);
  auto sumParts = [&](const Exprs &estimates, bool forEstimates) {
    Exprs identities = formulas.getIdentities(
        point.task, point.getVectorWidth(), forEstimates);
    return formulas.combineAccurately(
        end.like(0), end, 1, identities, [&](Expr part) {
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
