//===- ParamReductions.cpp - Sums along other axes than the statistics' ---===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/ParamReductions.h"
#include "Support/ControlFlow.h"

using namespace mlir;
using namespace mlir::norm;

/// The merge waits for the cache once per step, so a step has many loads and a
/// column many threads. A block still takes a whole sector of each row.
static constexpr int64_t kMergeLoads = 8;
static constexpr int64_t kMaxMergeRows = 64;
static constexpr int64_t kMinMergeColumns = 8;
static constexpr int64_t kMinMergeThreads = 128;

/// The shared memory that a single row of threads may take to order its stores.
static constexpr int64_t kMaxReorderedBytes = 16 << 10;

ParamReductionEmitter::ParamReductionEmitter(Kernel &kernel, const BoundOp &op,
                                             const Tiling &tiling)
    : kernel(kernel), op(op), tiling(tiling) {
  if (op.analysis.paramReductions.empty())
    return;
  if (tiling.columns) {
    ColumnAxes axes = *op.analysis.getColumnAxes();
    samples = axes.batch;
    columns = axes.channels;
  } else {
    samples = op.analysis.getSampleDims();
    columns = op.analysis.getRowAxes().row;
  }
  for (const ParamReduction &set : op.analysis.paramReductions) {
    std::optional<Segments> segments = Segments::of(op.analysis, tiling, set);
    for (SumOp sum : set.sums) {
      Operand &table = sums.emplace_back(Sum{sum, {}, {}, segments}).table;
      if (!segments)
        continue;
      SymbolicSize entries = op.analysis.getExtent(segments->samples) *
                             op.analysis.getExtent(segments->kept) *
                             segments->entriesPerRun;
      table =
          kernel.getHost().allocate(Access::dense(sum.getType(), 0, entries));
    }
  }
  start(/*compensate=*/false);
}

void ParamReductionEmitter::start(bool compensate) {
  for (Sum &sum : sums) {
    if (sum.segments)
      continue;
    Expr zero = Expr::constant(kernel.builder, sum.op.getType(), 0)
                    .broadcast(tiling.vectorWidth);
    sum.vectors.assign(tiling.columns ? 1 : tiling.vectors,
                       {zero, compensate ? zero : Expr()});
  }
}

/// A team's vectors lie in one contiguous run, so they are all inside or all
/// outside.
void ParamReductionEmitter::addSegments(const Sum &own,
                                        ArrayRef<Evaluator *> vectors) {
  const Segments &segments = *own.segments;
  Expr column = kernel.getThreadId() % tiling.threads;
  Expr width = kernel.evaluate(op.analysis.getExtent(columns));
  for (; !vectors.empty(); vectors = vectors.drop_front(segments.vectors)) {
    Expr total = sumElements(sum(llvm::map_to_vector(
        vectors.take_front(segments.vectors), [&](Evaluator *vector) {
          return vector->evaluate(SumOp(own.op).getValue())
              .broadcast(tiling.vectorWidth);
        })));
    total = kernel.reduceAcross(total, segments.numLanes);

    const Coordinates &coords = vectors.front()->getCoordinates();
    when(coords.active & eq(column % segments.numLanes, 0), [&] {
      Expr span = coords.axes.front().index * (width / segments.span);
      span = span + coords.axes.back().index / segments.span;
      Expr first = span * segments.entriesPerSpan;
      Expr entry = first + column / segments.numLanes % segments.entriesPerSpan;
      storeScalar(kernel.getBuffer(own.table), entry, total);
    });
  }
}

/// The coordinates have three axes. The first two number the runs.
void ParamReductionEmitter::addRaggedSegment(const Sum &own,
                                             Evaluator &vector) {
  const Segments &segments = *own.segments;
  const Coordinates &coords = vector.getCoordinates();
  Expr terms = vector.evaluate(SumOp(own.op).getValue());
  Expr total =
      sum(llvm::map_to_vector(llvm::seq(tiling.vectorWidth), [&](int64_t elem) {
        Expr term = terms[elem];
        return coords.overhang ? zeroUnless(coords.isElementInside(elem), term)
                               : term;
      }));
  total =
      kernel.reduceAcross(zeroUnless(coords.active, total), segments.numLanes);

  const Coordinate &outer = coords.axes[0], &inner = coords.axes[1];
  Expr number =
      (coords.axes[2].position + (tiling.vectorWidth - 1)) / tiling.vectorWidth;
  Expr isWriter = eq(number % segments.numLanes, 0);
  number = number / segments.numLanes;
  // A team that lies in the padding of a run still has an entry.
  Expr hasRun = coords.active;
  if (coords.overhang) {
    hasRun = outer.isInside();
    hasRun = hasRun & inner.isInside();
    hasRun = hasRun & (number < segments.entriesPerRun);
  }
  when(hasRun & isWriter, [&] {
    Expr run = outer.index * kernel.evaluate(op.analysis.getExtent(inner.dims));
    storeScalar(kernel.getBuffer(own.table),
                (run + inner.index) * segments.entriesPerRun + number, total);
  });
}

/// One branch takes fewer instructions and registers than a mask on each term.
/// What lies beyond the end of the row needs none, since it is never stored.
void ParamReductionEmitter::addEarly(ArrayRef<Evaluator *> vectors,
                                     Expr isActive) {
  for (Sum &own : sums)
    own.isEarly = !own.segments &&
                  findReductionsBehind(own.op.getValue()).empty() &&
                  !op.analysis.dependOnParts(own.op.getValue());

  Exprs before = getState();
  auto addAll = [&] {
    std::deque<Evaluator> unmasked;
    for (Evaluator *vector : vectors) {
      Coordinates coords = vector->getCoordinates();
      coords.active = kernel.truth();
      unmasked.emplace_back(kernel, op, coords, vector);
    }
    for (Sum &own : sums)
      if (own.isEarly)
        add(own, llvm::to_vector(llvm::make_pointer_range(unmasked)));
    return getState();
  };
  setState(choose(isActive, addAll, [&] { return before; }));
}

void ParamReductionEmitter::add(ArrayRef<Evaluator *> vectors) {
  for (Sum &own : sums)
    if (!own.isEarly)
      add(own, vectors);
}

void ParamReductionEmitter::add(Sum &own, ArrayRef<Evaluator *> vectors) {
  if (own.segments && own.segments->span > 0)
    return addSegments(own, vectors);
  if (own.segments) {
    for (Evaluator *vector : vectors)
      addRaggedSegment(own, *vector);
    return;
  }
  Exprs terms = llvm::map_to_vector(vectors, [&](Evaluator *vector) {
    Expr term = vector->evaluate(own.op.getValue());
    // Down the columns, the sums of idle threads are never stored.
    const Coordinates &coords = vector->getCoordinates();
    return zeroUnless(tiling.columns ? coords.inside : coords.active, term);
  });
  if (tiling.columns)
    terms = {sum(terms)};
  for (auto [total, term] : llvm::zip_equal(own.vectors, terms))
    total = total + term;
}

Exprs ParamReductionEmitter::getState() const {
  Exprs state;
  for (const Sum &sum : sums)
    for (const CompensatedSum &vector : sum.vectors)
      state.append({vector.total, vector.excess});
  return state;
}

void ParamReductionEmitter::setState(ArrayRef<Expr> state) {
  const Expr *next = state.begin();
  for (Sum &sum : sums)
    for (CompensatedSum &vector : sum.vectors)
      vector = {*next++, *next++};
}

/// Returns the sum of `count` elements of `buffer`, `stride` apart.
static Expr sumStrided(Value buffer, Expr first, int64_t count,
                       int64_t stride) {
  Exprs terms;
  for (int64_t index : llvm::seq(count))
    terms.push_back(loadScalar(buffer, first + index * stride));
  return sum(terms);
}

/// Adds up `value` over the block's rows of threads, and writes it at `coords`.
/// Adjacent threads then take adjacent elements, since the cache is slow to
/// take in partial sectors.
void ParamReductionEmitter::storeVector(const Operand &table,
                                        Coordinates coords, Expr value) {
  Expr column = kernel.getThreadId() % tiling.threads;
  Expr row = kernel.getThreadId() / tiling.threads;
  Expr hasRow = row < tiling.rows;
  int64_t bytes =
      tiling.vectorWidth * value.getElementType().getIntOrFloatBitWidth() / 8;
  bool isScattered = !tiling.columns && bytes > kVectorBytes &&
                     bytes * tiling.threads <= kMaxReorderedBytes;
  if (tiling.rows == 1 && !isScattered) {
    coords.active = coords.axes.back().isInside() & hasRow;
    return norm::store(kernel, table, coords, value);
  }

  int64_t elementPitch = getParamPitch(tiling);
  int64_t pitch = tiling.vectorWidth * elementPitch;
  int64_t elements = tiling.vectorWidth * tiling.threads;
  Value &exchange = exchanges[value.getElementType()];
  if (exchange)
    kernel.barrier();
  else
    exchange =
        kernel.allocateShared(value.getElementType(), tiling.rows * pitch);
  when(hasRow, [&] {
    Expr first = row * pitch + column;
    for (int64_t elem : llvm::seq(tiling.vectorWidth))
      storeScalar(exchange, first + elem * elementPitch, value[elem]);
  });
  kernel.barrier();

  Coordinates own = {coords.axes, /*vectorWidth=*/1, kernel.truth(),
                     kernel.truth()};
  Coordinate &at = own.axes.back();
  Expr start = at.position - column * tiling.vectorWidth;
  Expr extent = kernel.evaluate(op.analysis.getExtent(at.dims));
  for (int64_t first = 0; first < elements; first += kernel.getBlockThreads()) {
    Expr element = kernel.getThreadId() + first;
    at.index = at.position = start + element;
    Expr isInTile = element < elements;
    when(isInTile & (at.index < extent), [&] {
      Expr offset = element % tiling.vectorWidth * elementPitch;
      offset = offset + element / tiling.vectorWidth;
      norm::store(kernel, table, own,
                  sumStrided(exchange, offset, tiling.rows, pitch));
    });
  }
}

void ParamReductionEmitter::store(Mapping &mapping, Expr share, Expr shares) {
  if (sums.empty())
    return;
  kernel.launchDependents();
  numShares = shares;

  // The share counts as one more dimension of the domain.
  SmallVector<SymbolicSize> extents = op.analysis.extents;
  Dims shareDim = {static_cast<int64_t>(extents.size())};
  std::optional<int64_t> known = shares.getConstant();
  extents.push_back(known ? SymbolicSize(*known)
                          : SymbolicSize::of(Value(shares)));
  auto indexing =
      llvm::to_vector(llvm::concat<int64_t>(shareDim, samples, columns));

  for (Sum &sum : sums) {
    if (sum.segments)
      continue;
    sum.table = kernel.getHost().allocate(
        Access::dense(sum.op.getType(), indexing, extents));
    for (auto [slot, vector] : llvm::enumerate(sum.vectors)) {
      Coordinates coords = tiling.columns
                               ? mapping.getOuterCoordinates()
                               : mapping.getCoordinates(kernel.constant(0),
                                                        kernel.constant(slot));
      coords.axes.insert(coords.axes.begin(), {shareDim, share, share});
      storeVector(sum.table, coords, vector.total);
    }
  }
}

/// Sees each table as a matrix with a column per element of the results.
LogicalResult ParamReductionEmitter::emitMerge(const ParamReduction &set) {
  const ReductionAnalysis &analysis = op.analysis;
  HostBuilder &host = kernel.getHost();
  Dims kept = columns;
  Expr height = numShares;
  // This many successive entries of a column are adjacent in memory.
  int64_t run = 1;
  if (std::optional<Segments> segments = Segments::of(analysis, tiling, set)) {
    kept = segments->kept;
    run = segments->entriesPerRun;
    height = host.evaluate(analysis.getExtent(segments->samples) * run);
  } else if (!samples.empty() && set.reduced[samples.front()]) {
    height = height * host.evaluate(analysis.getExtent(samples));
  } else {
    kept.insert(kept.begin(), samples.begin(), samples.end());
  }
  Expr width = host.evaluate(analysis.getExtent(kept));

  int64_t rows = std::clamp<int64_t>(
      llvm::PowerOf2Ceil(llvm::divideCeil(
          height.getConstant().value_or(INT32_MAX), kMergeLoads)),
      1, kMaxMergeRows);
  int64_t threads = std::max(kMinMergeColumns, kMinMergeThreads / rows);
  Kernel merge(kernel.getTarget(), "totals", rows * threads);
  Expr column = merge.getThreadId() % threads;
  Expr row = merge.getThreadId() / threads;
  Expr position = merge.getBlockId() * threads + column;
  Expr pitch = merge.capture(width), end = merge.capture(height);
  Coordinate at = {kept, position, min(position, pitch - 1)};

  auto own =
      llvm::filter_to_vector(llvm::make_pointer_range(sums), [&](Sum *sum) {
        return llvm::is_contained(set.sums, sum->op);
      });
  Exprs state;
  for (Sum *sum : own)
    state.append(2, Expr::constant(merge.builder, sum->op.getType(), 0));
  auto addRows = [&](Expr first, const Exprs &before) {
    Exprs after;
    for (auto [index, each] : llvm::enumerate(own)) {
      Exprs terms;
      for (int64_t load : llvm::seq(kMergeLoads)) {
        Expr entry = first + load * rows;
        Expr nearest = min(entry, end - 1);
        Expr offset = (nearest / run * pitch + at.index) * run;
        offset = offset + nearest % run;
        Expr term = loadScalar(merge.getBuffer(each->table), offset);
        terms.push_back(zeroUnless(entry < end, term));
      }
      CompensatedSum total =
          CompensatedSum{before[2 * index], before[2 * index + 1]} + sum(terms);
      after.append({total.total, total.excess});
    }
    return after;
  };
  state = forEach(row, end, merge.constant(kMergeLoads * rows), state, addRows);

  SmallVector<Value> shared;
  for (auto [index, sum] : llvm::enumerate(own)) {
    shared.push_back(merge.allocateShared(sum->op.getType(), rows * threads));
    storeScalar(shared.back(), merge.getThreadId(), state[2 * index]);
  }
  merge.barrier();

  Expr isLeader = eq(row, 0);
  when(isLeader & at.isInside(), [&] {
    Evaluator evaluator(
        merge, op, {{at}, /*vectorWidth=*/1, merge.truth(), merge.truth()});
    for (auto [sum, buffer] : llvm::zip_equal(own, shared))
      evaluator.bind(sum->op, sumStrided(buffer, column, rows, threads));
    evaluator.storeResults(set.results);
  });
  return merge.launch(ceilDiv(width, threads));
}

LogicalResult ParamReductionEmitter::emitMerges() {
  for (Sum &sum : sums)
    sum.table.isInput = true;
  return success(
      llvm::all_of(op.analysis.paramReductions, [&](const ParamReduction &set) {
        return succeeded(emitMerge(set));
      }));
}
