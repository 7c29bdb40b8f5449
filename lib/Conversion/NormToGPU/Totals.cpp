//===- Totals.cpp - Sums along other axes than the statistics' ------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Totals.h"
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

TotalsEmitter::TotalsEmitter(Kernel &kernel, const BoundOp &op,
                             const Tiling &tiling)
    : kernel(kernel), op(op), tiling(tiling) {
  if (op.structure.totals.empty())
    return;
  if (tiling.columns) {
    ColumnAxes axes = *op.structure.getColumnAxes();
    samples = axes.batch;
    columns = axes.channels;
  } else {
    columns = op.structure.getRowAxes().row;
  }
  for (const Totals &set : op.structure.totals) {
    std::optional<Segments> segments = Segments::of(op.structure, tiling, set);
    for (SumOp sum : set.sums) {
      Operand &table = sums.emplace_back(Sum{sum, {}, {}, segments}).table;
      if (!segments)
        continue;
      Product entries = op.structure.getExtent(segments->samples) *
                        op.structure.getExtent(segments->kept) *
                        segments->entriesPerStretch;
      table =
          kernel.getHost().allocate(Access::dense(sum.getType(), 0, entries));
    }
  }
  start(/*compensate=*/false);
}

void TotalsEmitter::start(bool compensate) {
  for (Sum &sum : sums) {
    if (sum.segments)
      continue;
    Expr zero = Expr::constant(kernel.builder, sum.op.getType(), 0)
                    .broadcast(tiling.lanes);
    sum.vectors.assign(tiling.columns ? 1 : tiling.vectors,
                       {zero, compensate ? zero : Expr()});
  }
}

/// A team's vectors lie in one stretch, so they are all inside or all outside.
void TotalsEmitter::addSegments(const Sum &own, ArrayRef<Evaluator *> vectors) {
  const Segments &segments = *own.segments;
  Expr column = kernel.getThreadId() % tiling.threads;
  Expr width = kernel.evaluate(op.structure.getExtent(columns));
  for (; !vectors.empty(); vectors = vectors.drop_front(segments.vectors)) {
    Expr total = sumLanes(sum(llvm::map_to_vector(
        vectors.take_front(segments.vectors), [&](Evaluator *vector) {
          return vector->evaluate(SumOp(own.op).getValue())
              .broadcast(tiling.lanes);
        })));
    total = kernel.sumAcross(total, segments.team);

    const Site &site = vectors.front()->getSite();
    when(site.active & eq(column % segments.team, 0), [&] {
      Expr span = site.coordinates.front().index * (width / segments.span);
      span = span + site.coordinates.back().index / segments.span;
      Expr first = span * segments.entriesPerSpan;
      Expr entry = first + column / segments.team % segments.entriesPerSpan;
      storeScalar(kernel.getBuffer(own.table), entry, total);
    });
  }
}

/// One branch takes fewer instructions and registers than a mask on each term.
/// What lies beyond the end of the row needs none, since it is never stored.
void TotalsEmitter::addEarly(ArrayRef<Evaluator *> vectors, Expr isActive) {
  for (Sum &own : sums)
    own.isEarly =
        !own.segments && findReductionsBehind(own.op.getValue()).empty();

  Exprs before = getState();
  auto addAll = [&] {
    std::deque<Evaluator> unmasked;
    for (Evaluator *vector : vectors) {
      Site site = vector->getSite();
      site.active = kernel.truth();
      unmasked.emplace_back(kernel, op, site, vector);
    }
    for (Sum &own : sums)
      if (own.isEarly)
        add(own, llvm::to_vector(llvm::make_pointer_range(unmasked)));
    return getState();
  };
  setState(choose(isActive, addAll, [&] { return before; }));
}

void TotalsEmitter::add(ArrayRef<Evaluator *> vectors) {
  for (Sum &own : sums)
    if (!own.isEarly)
      add(own, vectors);
}

void TotalsEmitter::add(Sum &own, ArrayRef<Evaluator *> vectors) {
  if (own.segments)
    return addSegments(own, vectors);
  Exprs terms = llvm::map_to_vector(vectors, [&](Evaluator *vector) {
    Expr term = vector->evaluate(own.op.getValue());
    // Down the columns, the sums of idle threads are never stored.
    const Site &site = vector->getSite();
    return zeroUnless(tiling.columns ? site.inside : site.active, term);
  });
  if (tiling.columns)
    terms = {sum(terms)};
  for (auto [total, term] : llvm::zip_equal(own.vectors, terms))
    total = total + term;
}

Exprs TotalsEmitter::getState() const {
  Exprs state;
  for (const Sum &sum : sums)
    for (const CompensatedSum &vector : sum.vectors)
      state.append({vector.total, vector.excess});
  return state;
}

void TotalsEmitter::setState(ArrayRef<Expr> state) {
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

/// Adds up `value` over the block's rows of threads, and writes it at `site`.
/// Adjacent threads then take adjacent elements, since the cache is slow to
/// take in parts of sectors.
void TotalsEmitter::storeVector(const Operand &table, Site site, Expr value) {
  Expr column = kernel.getThreadId() % tiling.threads;
  Expr row = kernel.getThreadId() / tiling.threads;
  Expr hasRow = row < tiling.rows;
  int64_t bytes =
      tiling.lanes * value.getElementType().getIntOrFloatBitWidth() / 8;
  bool isScattered = !tiling.columns && bytes > kVectorBytes &&
                     bytes * tiling.threads <= kMaxReorderedBytes;
  if (tiling.rows == 1 && !isScattered) {
    site.active = site.coordinates.back().isInside() & hasRow;
    return norm::store(kernel, table, site, value);
  }

  int64_t lanePitch = getTotalsLanePitch(tiling);
  int64_t pitch = tiling.lanes * lanePitch;
  int64_t elements = tiling.lanes * tiling.threads;
  Value &exchange = exchanges[value.getElementType()];
  if (exchange)
    kernel.barrier();
  else
    exchange =
        kernel.allocateShared(value.getElementType(), tiling.rows * pitch);
  when(hasRow, [&] {
    Expr first = row * pitch + column;
    for (int64_t lane : llvm::seq(tiling.lanes))
      storeScalar(exchange, first + lane * lanePitch, value[lane]);
  });
  kernel.barrier();

  Site own = {site.coordinates, /*lanes=*/1, kernel.truth(), kernel.truth()};
  Coordinate &at = own.coordinates.back();
  Expr start = at.position - column * tiling.lanes;
  Expr extent = kernel.evaluate(op.structure.getExtent(at.dims));
  for (int64_t first = 0; first < elements; first += kernel.getBlockThreads()) {
    Expr element = kernel.getThreadId() + first;
    at.index = at.position = start + element;
    Expr isInTile = element < elements;
    when(isInTile & (at.index < extent), [&] {
      Expr offset = element % tiling.lanes * lanePitch;
      offset = offset + element / tiling.lanes;
      norm::store(kernel, table, own,
                  sumStrided(exchange, offset, tiling.rows, pitch));
    });
  }
}

void TotalsEmitter::store(Mapping &mapping, Expr share, Expr shares) {
  if (sums.empty())
    return;
  kernel.releaseSuccessor();
  numShares = shares;

  // The share counts as one more dimension of the domain.
  SmallVector<Product> extents = op.structure.extents;
  Dims shareDim = {static_cast<int64_t>(extents.size())};
  std::optional<int64_t> known = shares.getConstant();
  extents.push_back(known ? Product(*known) : Product::of(Value(shares)));
  auto indexing =
      llvm::to_vector(llvm::concat<int64_t>(shareDim, samples, columns));

  for (Sum &sum : sums) {
    if (sum.segments)
      continue;
    sum.table = kernel.getHost().allocate(
        Access::dense(sum.op.getType(), indexing, extents));
    for (auto [slot, vector] : llvm::enumerate(sum.vectors)) {
      Site site = tiling.columns ? mapping.getOuterSite()
                                 : mapping.getSite(kernel.constant(0),
                                                   kernel.constant(slot));
      site.coordinates.insert(site.coordinates.begin(),
                              {shareDim, share, share});
      storeVector(sum.table, site, vector.total);
    }
  }
}

/// Sees each table as a matrix with a column per element of the results.
LogicalResult TotalsEmitter::emitMerge(const Totals &set) {
  const Structure &structure = op.structure;
  Host &host = kernel.getHost();
  Dims kept = columns;
  Expr height = numShares;
  // This many successive entries of a column are adjacent in memory.
  int64_t run = 1;
  if (std::optional<Segments> segments = Segments::of(structure, tiling, set)) {
    kept = segments->kept;
    run = segments->entriesPerStretch;
    height = host.evaluate(structure.getExtent(segments->samples) * run);
  } else if (!samples.empty() && set.reduced[samples.front()]) {
    height = height * host.evaluate(structure.getExtent(samples));
  } else {
    kept.insert(kept.begin(), samples.begin(), samples.end());
  }
  Expr width = host.evaluate(structure.getExtent(kept));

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
    Evaluator evaluator(merge, op,
                        {{at}, /*lanes=*/1, merge.truth(), merge.truth()});
    for (auto [sum, buffer] : llvm::zip_equal(own, shared))
      evaluator.bind(sum->op, sumStrided(buffer, column, rows, threads));
    evaluator.storeResults(set.results);
  });
  return merge.launch(ceilDiv(width, threads));
}

LogicalResult TotalsEmitter::emitMerges() {
  for (Sum &sum : sums)
    sum.table.isInput = true;
  return success(llvm::all_of(op.structure.totals, [&](const Totals &set) {
    return succeeded(emitMerge(set));
  }));
}
