//===- LoopNest.cpp - The loop nests of a norm.generic --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToCPU/LoopNest.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::cpu;

/// Vectors cross from one run of elements to the next, such as from group to
/// group of a channels-last image, if the runs are shorter than this.
constexpr int64_t kShortRun = 128;
/// That takes tables with an entry per element. They must fit the cache, and
/// be read often enough to pay for their making.
constexpr int64_t kMaxWidenedExtent = 8192;
constexpr int64_t kMinTableUses = 16;

//===----------------------------------------------------------------------===//
// Body
//===----------------------------------------------------------------------===//

Body::Body(HostBuilder &host, GenericOp op, int64_t vectorBits)
    : host(host), op(op), variation(op), rare(op), rounds(op),
      extents(llvm::map_to_vector(op.getExtents(), SymbolicSize::of)),
      allDims(op.getNumDims()), tableDims(getTableDims(op)) {
  for (auto [dim, extent] : llvm::enumerate(extents))
    allDims[dim] = extent != 1;
  allDims.reset(tableDims);
  bool hasDoubles = llvm::any_of(*op.getBody(), [&](Operation &nested) {
    return !rare.contains(&nested) &&
           llvm::any_of(nested.getOperandTypes(), llvm::IsaPred<Float64Type>);
  });
  vectorWidth =
      std::min(2 * vectorBits / (hasDoubles ? 64 : 32), kMaxVectorWidth);
}

bool Body::isGathered(Value value) {
  return llvm::any_of(value.getUses(), [](OpOperand &use) {
    return isa<TakeOp>(use.getOwner()) && use.getOperandNumber() == 0;
  });
}

DimSet Body::getDimSet(ArrayRef<int64_t> dims) const {
  return toDimSet(dims, extents.size()) & allDims;
}

Dims Body::withoutUnitDims(ArrayRef<int64_t> dims) const {
  return llvm::filter_to_vector(
      dims, [&](int64_t dim) { return dim != kUnitAxis && allDims[dim]; });
}

SymbolicSize Body::getExtent(ArrayRef<int64_t> dims) const {
  return norm::getExtent(extents, dims);
}

Access Body::getPositions(ArrayRef<int64_t> dims) const {
  return Access::dense(host.builder.getIndexType(), dims, extents);
}

Dims Body::getOrder(const DimSet &dims, ValueRange roots) const {
  auto isAlong = [&](Value value) { return getDims(value) == dims; };
  auto descend = [&](Value value) {
    return isAlong(value) && !stored.contains(value);
  };
  for (Value value : findSources(roots, descend)) {
    const auto *source = stored.find(value);
    if (source == stored.end() || !isAlong(value))
      continue;
    const Access &access = source->second.access;
    Dims order = withoutUnitDims(access.indexing);
    // Declared strides may put the contiguous axis anywhere.
    auto *dense = llvm::find_if(
        order, [&](int64_t dim) { return access.strides[dim] == 1; });
    if (dense != order.end())
      std::rotate(dense, std::next(dense), order.end());
    return order;
  }
  return toDims(dims);
}

Operand Body::createTable(Type element, ArrayRef<int64_t> indexing) {
  return host.allocate(Access::dense(element, indexing, extents));
}

Operand Body::createArray(Type element, Expr size) {
  return host.allocate(
      Access::dense(element, 0, SymbolicSize::of(Value(size))));
}

//===----------------------------------------------------------------------===//
// Loop nest
//===----------------------------------------------------------------------===//

static bool areEven(ArrayRef<Access> accesses, ArrayRef<int64_t> dims) {
  return llvm::all_of(accesses, [&](const Access &access) {
    return access.getStride(dims).has_value();
  });
}

SetVector<Value> LoopNest::findValues(function_ref<bool(Value)> stopsAt) const {
  return body.rare.findUsualSources(roots, [&](Value value) {
    return !(stopsAt && stopsAt(value)) && !tables.contains(value) &&
           !body.stored.contains(value) && !body.terms.contains(value);
  });
}

void LoopNest::appendAccesses(Value value,
                              SmallVector<Access, 0> &found) const {
  for (const Tables *known : {&tables, &body.stored})
    if (const auto *source = known->find(value); source != known->end())
      return found.push_back(source->second.access);
  if (auto window = value.getDefiningOp<WindowSumOp>())
    found.append(
        {body.terms.lookup(value).access, body.getPositions(window.getDims())});
  if (auto index = value.getDefiningOp<IndexOp>())
    found.push_back(body.getPositions(index.getDims()));
}

/// Returns true if `value` lacks one of `dims`, and could be spread over a
/// table.
bool LoopNest::isPartial(Value value, const DimSet &dims) const {
  return mayTabulate && dims.test(body.getDims(value)) &&
         !Body::isGathered(value);
}

/// Returns the values of the loop nest, down to those that are partial.
SetVector<Value> LoopNest::findValuesAlong(const DimSet &dims) const {
  return findValues([&](Value value) { return isPartial(value, dims); });
}

/// Returns how many of the last of `order` the vectors run along. No other
/// dimensions than the `seen` ones have a say.
size_t LoopNest::countVectorDims(ArrayRef<int64_t> order, const DimSet &seen,
                                 std::optional<DimSet> kept) const {
  // These are read where they lie.
  SmallVector<Access, 0> whole(accesses);
  SmallVector<DimSet> partial;
  if (kept)
    partial.push_back(*kept);
  for (Value value : findValuesAlong(seen)) {
    if (isPartial(value, seen))
      partial.push_back(body.getDims(value));
    else
      appendAccesses(value, whole);
  }

  // Returns the dimensions of the tables that `count` dimensions would take.
  auto getSpread = [&](size_t count) {
    DimSet along = body.getDimSet(order.take_back(count));
    DimSet spread(along.size());
    for (const DimSet &dims : partial)
      if (dims.anyCommon(along) && along.test(dims))
        spread |= dims | along;
    return spread;
  };
  auto canTake = [&](size_t count) {
    return count <= order.size() && seen[order[order.size() - count]] &&
           areEven(whole, order.take_back(count));
  };
  auto getLength = [&](size_t count) {
    return body.getExtent(order.take_back(count)).getStatic();
  };

  size_t count = 0;
  while (canTake(count + 1) && getSpread(count + 1).none())
    ++count;
  for (; mayTabulate && canTake(count + 1); ++count) {
    int64_t next = order[order.size() - count - 1];
    bool separatesRuns =
        llvm::any_of(partial, [&](const DimSet &dims) { return dims[next]; });
    SymbolicSize uses = body.getExtent(toDims(~getSpread(count + 1) & seen));
    if (getLength(count + 1).value_or(INT64_MAX) > kMaxWidenedExtent ||
        getLength(count) >= (separatesRuns ? kShortRun : body.vectorWidth) ||
        uses.getStatic().value_or(kMinTableUses) < kMinTableUses)
      break;
  }
  return count;
}

/// Returns true if a table of `value` would be no faster than its source.
bool LoopNest::isReadInPlace(Value value) const {
  if (auto widen = value.getDefiningOp<arith::ExtFOp>())
    value = widen.getIn();
  const auto *source = body.stored.find(value);
  return source != body.stored.end() &&
         source->second.access.getStride(vector) == SymbolicSize(1);
}

LoopNest::LoopNest(const Body &body, ArrayRef<int64_t> order, ValueRange roots,
                   ArrayRef<Access> targets, bool mayTabulate,
                   std::optional<DimSet> kept)
    : body(body), roots(roots),
      isFullSize(body.getDimSet(order) == body.allDims),
      mayTabulate(mayTabulate && isFullSize), accesses(targets) {
  // The vectors decide the order of a sum. The batch is the kept dimensions
  // outside all the reduced ones.
  DimSet seen = body.allDims;
  if (kept && body.host.isBatchInvariant) {
    auto isKept = [&](int64_t dim) { return kept->test(dim); };
    if (!llvm::all_of(order, isKept))
      seen.reset(body.getDimSet(order.take_while(isKept)));
  }

  if (hasGroups(order))
    outer = *body.groupDims;
  Dims rest = llvm::filter_to_vector(
      order, [&](int64_t dim) { return !llvm::is_contained(outer, dim); });
  size_t count = countVectorDims(rest, seen, kept);
  llvm::append_range(outer, ArrayRef(rest).drop_back(count));
  vector = Dims(ArrayRef(rest).take_back(count));

  for (Value value : findValuesAlong(body.allDims))
    if (isPartial(value, body.allDims) && !isReadInPlace(value) &&
        body.getDims(value).anyCommon(body.getDimSet(vector)))
      wanted.push_back(value);
}

void LoopNest::chooseVectorWidth() {
  bool needsScalars = false;
  for (Value value : findValues()) {
    appendAccesses(value, accesses);
    // The elements of a window along the vector must be its neighbours.
    if (value.getDefiningOp<WindowSumOp>() && !tables.contains(value))
      needsScalars |=
          accesses.back().getStride(vector) != SymbolicSize(0) &&
          llvm::any_of(ArrayRef(accesses).take_back(2),
                       [&](const Access &access) {
                         return access.getStride(vector) != SymbolicSize(1);
                       });
  }

  // Gathers, and the second version that a dynamic extent needs, would cost a
  // small loop nest more in compile time than they save.
  std::optional<int64_t> extent = body.getExtent(vector).getStatic();
  bool hasGathers = llvm::any_of(accesses, [&](const Access &access) {
    SymbolicSize stride = *access.getStride(vector);
    return stride != 0 && stride != 1;
  });
  needsScalars |= !isFullSize && (!extent || hasGathers);
  vectorWidth = needsScalars ? 1 : body.vectorWidth;
  if (extent)
    vectorWidth =
        std::min<int64_t>(vectorWidth, llvm::bit_floor<uint64_t>(*extent));
}

bool LoopNest::hasGroups(ArrayRef<int64_t> dims) const {
  return body.groupDims && !body.groupDims->empty() &&
         !body.getDimSet(*body.groupDims).test(body.getDimSet(dims));
}

bool LoopNest::readsOnlyInputs() const {
  return tables.empty() && llvm::none_of(findValues(), [&](Value value) {
           return body.terms.contains(value) ||
                  (body.stored.contains(value) && !isa<BlockArgument>(value));
         });
}

SmallVector<Dims> LoopNest::getAxes(ArrayRef<int64_t> dims) const {
  auto isOfGroups = [&](int64_t dim) {
    return body.groupDims && llvm::is_contained(*body.groupDims, dim);
  };
  SmallVector<Dims> axes;
  while (!dims.empty()) {
    size_t count = 1;
    while (count < dims.size() &&
           isOfGroups(dims[dims.size() - count - 1]) ==
               isOfGroups(dims.back()) &&
           areEven(accesses, dims.take_back(count + 1)))
      ++count;
    axes.insert(axes.begin(), Dims(dims.take_back(count)));
    dims = dims.drop_back(count);
  }
  return axes;
}
