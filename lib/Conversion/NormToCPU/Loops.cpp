//===- Loops.cpp - Emits the loop nests of a norm.generic -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToCPU/Loops.h"
#include "Conversion/Collectives/Message.h"
#include "Conversion/NormToCPU/Arithmetic.h"
#include "Dialect/Host/HostOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <map>

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::cpu;

/// The elements in an item of a map. Threads share a long row in such pieces.
constexpr int64_t kMapPiece = 8192;
/// Likewise if each element takes a loop of its own.
constexpr int64_t kCostlyMapPiece = 2 * kMaxVectorWidth;

/// The most statistics in one loop nest, which bounds its registers and its
/// stack.
constexpr size_t kMaxStatisticValues = 4;

Expr Pieces::count(Expr extent) const {
  Expr whole = ceilDiv(max(extent - slack, 0), length);
  return max(whole, min(extent, 1));
}

std::pair<Expr, Expr> Pieces::getRange(Expr extent, Expr index) const {
  if (count(extent).getConstant() == 1)
    return {extent.like(0), extent};
  Expr first = index * length;
  Expr end = first + length;
  return {first, select(end + slack >= extent, extent, end)};
}

VectorStep::VectorStep(const LoopNest &nest, Expr position, Expr end,
                       int64_t vectorWidth)
    : start(position), vectorWidth(vectorWidth) {
  if (nest.body.getExtent(nest.vector).getAlignment(vectorWidth) == vectorWidth)
    return;
  start = min(position, end - vectorWidth);
  overlap = position - start;
}

Expr VectorStep::areNew() const {
  return overlap ? areElementsFrom(overlap, vectorWidth) : Expr();
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

void LoopEmitter::launchGroups() {
  launcher.launch(
      host.evaluate(body.getExtent(body.groupDims.value_or(Dims()))));
}

/// Runs `compute` for each position along `dims` and each combination of
/// pieces, whose numbers are `pieces`. A position handles `work` elements.
void LoopEmitter::emitItems(const LoopNest &nest, ArrayRef<int64_t> dims,
                            ArrayRef<Expr> pieces, const SymbolicSize &work,
                            ItemBody compute) {
  Task task(host);
  SmallVector<Dims> axes = nest.getAxes(dims);
  auto emitVersion = [&](int64_t vectorWidth) {
    task.forEachItem([&](Expr item) {
      auto takeDigit = [&](Expr radix) {
        Expr digit = item % radix;
        item = item / radix;
        return digit;
      };
      Exprs indices = llvm::map_to_vector(
          pieces, [&](Expr count) { return takeDigit(task.import(count)); });
      Point point(task, nest);
      for (const Dims &axis : llvm::reverse(axes))
        point.fix(axis, &axis == axes.begin()
                            ? item
                            : takeDigit(task.evaluate(body.getExtent(axis))));
      compute(point, indices, vectorWidth);
    });
  };
  if (nest.vectorWidth == 1)
    emitVersion(1);
  else
    when(
        task.evaluate(body.getExtent(nest.vector)) >= nest.vectorWidth,
        [&] { emitVersion(nest.vectorWidth); }, [&] { emitVersion(1); });

  bool hasGroups = nest.hasGroups(dims);
  SymbolicSize positions =
      body.getExtent(dims.drop_front(hasGroups ? body.groupDims->size() : 0));
  Expr items = host.evaluate(positions);
  for (Expr count : pieces)
    items = items * count;
  Expr elements = host.evaluate(positions * work);
  if (hasGroups)
    return launcher.add(task, items, elements);
  // A loop nest that needs none of the waiting ones goes ahead of them. One
  // without roots reads tables by itself.
  if (nest.roots.empty() || !nest.readsOnlyInputs())
    launchGroups();
  launcher.launchAlone(task, items, elements);
}

/// Runs `compute` at each vector of `nest`.
void LoopEmitter::emitMap(const LoopNest &nest,
                          const SymbolicSize &workPerPoint,
                          function_ref<void(Point &)> compute) {
  SymbolicSize extent = body.getExtent(nest.vector);
  Pieces pieces = {workPerPoint == 1 ? kMapPiece : kCostlyMapPiece,
                   nest.vectorWidth - 1};
  auto emitPiece = [&](Point &line, ArrayRef<Expr> index, int64_t vectorWidth) {
    Expr first, end;
    std::tie(first, end) =
        pieces.getRange(line.task.evaluate(extent), index.front());
    line.hoist(nest.vector);
    repeat(first, end, vectorWidth, [&](Expr position) {
      Point point = line.atVector(
          VectorStep(nest, position, end, vectorWidth).start, vectorWidth);
      compute(point);
    });
  };
  emitItems(nest, nest.outer, pieces.count(host.evaluate(extent)),
            extent * workPerPoint, emitPiece);
}

//===----------------------------------------------------------------------===//
// Tables and results
//===----------------------------------------------------------------------===//

/// Makes the tables that `nest` wants, which finishes its layout.
void LoopEmitter::emitTables(LoopNest &nest) {
  llvm::MapVector<Dims, SmallVector<Value>, std::map<Dims, unsigned>> alike;
  for (Value value : nest.wanted) {
    Dims dims = llvm::filter_to_vector(
        nest.outer, [&](int64_t dim) { return body.variation[value][dim]; });
    llvm::append_range(dims, nest.vector);
    alike[dims].push_back(value);
    nest.tables[value] = body.createTable(getCarrier(value.getType()), dims);
  }
  for (const auto &[dims, values] : alike)
    emitStores(values,
               llvm::map_to_vector<0>(
                   values, [&](Value value) { return nest.tables[value]; }),
               /*mayTabulate=*/false);
  nest.chooseVectorWidth();
}

/// Writes `values` to `targets`, which all have the same dimensions.
void LoopEmitter::emitStores(ValueRange values, ArrayRef<Operand> targets,
                             bool mayTabulate) {
  LoopNest nest(
      body, body.withoutUnitDims(targets.front().access.indexing), values,
      llvm::map_to_vector<0>(
          targets, [](const Operand &target) { return target.access; }),
      mayTabulate);
  emitTables(nest);
  emitMap(nest, 1, [&](Point &point) {
    for (auto [value, target] : llvm::zip_equal(values, targets)) {
      point.store(target, point.evaluate(value));
      point.prefetch(target, point.task.constant(kPrefetchDistance));
    }
  });
}

void LoopEmitter::emitTerms(WindowSumOp window) {
  // The window's dimensions come together, where the last of them was.
  Dims along = body.withoutUnitDims(window.getDims());
  Dims order = body.getOrder(body.getDims(window), window.getValue());
  auto isAlong = [&](int64_t dim) { return llvm::is_contained(along, dim); };
  Dims inner(llvm::find_if(llvm::reverse(order), isAlong).base(), order.end());
  Dims dims(order.begin(), order.end() - inner.size());
  llvm::erase_if(dims, isAlong);
  if (!body.groupDims)
    body.groupDims = withoutWindows(dims);
  llvm::append_range(dims, llvm::concat<int64_t>(along, inner));

  constexpr int64_t kSlack = kMaxVectorWidth + kMaxUnrolledWindow;
  Expr size = host.evaluate(body.getExtent(dims)) + 2 * kSlack;
  Operand table = body.createArray(window.getType(), size);
  table.access = Access::dense(window.getType(), dims, body.extents);
  table.access.offset.push_back(kSlack);
  emitStores(window.getValue(), table);
  body.terms[window] = table;
}

void LoopEmitter::emitAllReduce(AllReduceOp op) {
  Type type = op.getCount().getType();
  Dims dims = body.withoutUnitDims(op.getDims());
  Access positions = body.getPositions(dims);
  SymbolicSize groups = body.getExtent(dims);
  Value comm = getOuterComm(op);
  Expr ranks = getNumRanks(host.builder, comm);
  Message layout(op, host.evaluate(groups));
  Expr words = layout.getWords();
  Operand sent = body.createArray(type, words);
  Operand received = body.createArray(type, words * ranks);
  auto getBuffer = [](const Operand &array) -> Value {
    return array.base.getDefiningOp<memref::ExtractStridedMetadataOp>()
        .getSource();
  };

  Expr count = host.evaluate(body.getExtent(op.getReducedDims()));
  for (auto [index, word] : llvm::enumerate(layout.getHeader(count)))
    memref::StoreOp::create(host.builder, word, getBuffer(sent),
                            Value(host.constant(index)));
  // Both loop nests keep to one element, which `Message` is written for.
  LoopNest send(body, dims, op.getStatistics(), positions,
                /*mayTabulate=*/false);
  send.chooseVectorWidth();
  send.vectorWidth = 1;
  emitMap(send, 1, [&](Point &point) {
    Message message(op, point.task.evaluate(groups));
    Expr group = point.getOffsets(positions);
    Exprs operands = llvm::map_to_vector(
        op.getStatistics(), [&](Value value) { return point.evaluate(value); });
    for (auto [field, value] : llvm::enumerate(message.getFields(operands))) {
      Expr offset = message.getOffset(field, group);
      point.task.import(sent).store(offset, 1, value);
    }
  });
  launchGroups();
  host::AllGatherOp::create(host.builder, comm, getBuffer(sent),
                            getBuffer(received));

  for (Value result : op.getResults())
    body.stored[result] = body.createTable(type, dims);
  emitMap(LoopNest(body, dims, {}, positions, /*mayTabulate=*/false), 1,
          [&](Point &point) {
            Task &task = point.task;
            Message message(op, task.evaluate(groups));
            Expr group = point.getOffsets(positions);
            Array all = task.import(received);
            Exprs merged =
                message.merge(task.import(ranks), group,
                              [&](Expr offset) { return all.load(offset); });
            for (auto [result, value] :
                 llvm::zip_equal(op.getResults(), merged))
              point.store(body.stored[result], value);
          });
}

//===----------------------------------------------------------------------===//
// The order of loop nests
//===----------------------------------------------------------------------===//

Dims LoopEmitter::withoutWindows(ArrayRef<int64_t> dims) const {
  return llvm::filter_to_vector(dims, [&](int64_t dim) {
    return llvm::none_of(body.op.getOps<WindowSumOp>(),
                         [&](WindowSumOp window) {
                           return llvm::is_contained(window.getDims(), dim);
                         });
  });
}

/// Returns the ops behind `roots` that need loop nests and have had none yet.
SetVector<Operation *> LoopEmitter::findPending(ValueRange roots) const {
  SetVector<Operation *> pending;
  auto descend = [&](Value value) {
    Operation *op = value.getDefiningOp();
    if (!op || body.stored.contains(value) || body.terms.contains(value))
      return false;
    if (isStatistic(op) || isa<WindowSumOp, AllReduceOp>(op))
      pending.insert(op);
    return true;
  };
  body.rare.findUsualSources(roots, descend);
  return pending;
}

/// Returns `first` and the statistics that one loop nest can take along with
/// it.
SmallVector<Operation *> LoopEmitter::findSiblings(Operation *first) const {
  SmallVector<Operation *> siblings = {first};
  size_t values = Statistic(first).getNumValues();
  for (const Statistic &other : body.rounds.of(first).statistics) {
    Value result = other.op->getResult(0);
    if (other.op == first || other.op->use_empty() ||
        body.stored.contains(result) ||
        values + other.getNumValues() > kMaxStatisticValues ||
        body.getDims(result) != body.getDims(first->getResult(0)) ||
        !findPending(other.getTerm()).empty())
      continue;
    siblings.push_back(other.op);
    values += other.getNumValues();
  }
  return siblings;
}

/// Emits the loop nests that must precede one which computes `roots`.
void LoopEmitter::require(ValueRange roots) {
  SetVector<Operation *> pending = findPending(roots);
  for (Operation &op : *body.op.getBody()) {
    if (!pending.contains(&op) || body.stored.contains(op.getResult(0)))
      continue;
    if (auto window = dyn_cast<WindowSumOp>(op))
      emitTerms(window);
    else if (auto collective = dyn_cast<AllReduceOp>(op))
      emitAllReduce(collective);
    else
      emitStatistics(findSiblings(&op));
  }
}

void LoopEmitter::emit(ArrayRef<Operand> results) {
  if (AllReduceOp collective = body.op.getAllReduce())
    require(collective.getResults());

  // The largest results come first, so that their statistics define the groups.
  auto getDims = [&](size_t index) {
    return body.getDimSet(results[index].access.indexing);
  };
  auto left = llvm::to_vector(llvm::seq(results.size()));
  auto isSmaller = [&](size_t lhs, size_t rhs) {
    return getDims(lhs).count() < getDims(rhs).count();
  };
  while (!left.empty()) {
    DimSet dims = getDims(*llvm::max_element(left, isSmaller));
    SmallVector<Value> values;
    SmallVector<Operand, 0> targets;
    for (size_t index : left) {
      if (getDims(index) != dims)
        continue;
      values.push_back(body.op.getYieldedValues()[index]);
      targets.push_back(results[index]);
    }
    llvm::erase_if(left, [&](size_t index) { return getDims(index) == dims; });
    require(values);
    emitStores(values, targets);
  }
  launchGroups();
}
