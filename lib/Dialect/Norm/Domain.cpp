//===- Domain.cpp - Dimensions of a structured op's domain ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Norm/Domain.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::norm;

std::optional<Dims> norm::getIndexing(AffineMap map) {
  if (map.getNumSymbols() != 0)
    return std::nullopt;
  Dims indexing;
  for (AffineExpr expr : map.getResults()) {
    auto dim = dyn_cast<AffineDimExpr>(expr);
    if (dim && !llvm::is_contained(indexing, dim.getPosition()))
      indexing.push_back(dim.getPosition());
    else if (expr == 0)
      indexing.push_back(kUnitAxis);
    else
      return std::nullopt;
  }
  return indexing;
}

AffineMap norm::getIndexingMap(ArrayRef<int64_t> indexing, unsigned numDims,
                               MLIRContext *context) {
  auto results = llvm::map_to_vector(indexing, [&](int64_t dim) {
    return dim == kUnitAxis ? getAffineConstantExpr(0, context)
                            : getAffineDimExpr(dim, context);
  });
  return AffineMap::get(numDims, /*symbolCount=*/0, results, context);
}

Dims norm::getInputIndexing(GenericOp op, unsigned index) {
  return *getIndexing(op.getInputMap(index));
}

Dims norm::getResultIndexing(GenericOp op, unsigned index) {
  return *getIndexing(op.getResultMap(index));
}

std::optional<int64_t> norm::findAxis(const Dims &indexing, int64_t dim) {
  const int64_t *found = llvm::find(indexing, dim);
  return found == indexing.end() ? std::nullopt
                                 : std::optional(found - indexing.begin());
}

DimSet norm::toDimSet(ArrayRef<int64_t> dims, unsigned numDims) {
  DimSet set(numDims);
  for (int64_t dim : dims)
    if (dim != kUnitAxis)
      set.set(dim);
  return set;
}

Dims norm::toDims(const DimSet &set) {
  return llvm::to_vector_of<int64_t>(set.set_bits());
}

Dims norm::getOtherDims(ArrayRef<int64_t> dims, unsigned numDims) {
  return llvm::filter_to_vector(llvm::seq<int64_t>(numDims), [&](int64_t dim) {
    return !llvm::is_contained(dims, dim);
  });
}

Extents norm::conformExtents(OpBuilder &builder, Location loc,
                             ArrayRef<OpFoldResult> extents, ShapedType type) {
  Extents result;
  for (auto [extent, size] : llvm::zip_equal(extents, type.getShape())) {
    if (ShapedType::isStatic(size))
      result.push_back(builder.getIndexAttr(size));
    else if (isa<Value>(extent))
      result.push_back(extent);
    else
      result.push_back(arith::ConstantIndexOp::create(
                           builder, loc, *getConstantIntValue(extent))
                           .getResult());
  }
  return result;
}

bool norm::isSupportedElement(Type type) {
  // In memory, an integer must fill its bytes or be a truth value.
  if (type.isSignlessInteger())
    return llvm::is_contained({1U, 8U, 16U, 32U, 64U},
                              type.getIntOrFloatBitWidth());
  return isa<Float8E4M3FNType, Float8E5M2Type, Float8E8M0FNUType, Float16Type,
             BFloat16Type, Float32Type, Float64Type, IndexType>(type);
}

int64_t norm::getElementBytes(Type type) {
  if (type.isIndex())
    return sizeof(int64_t);
  return llvm::PowerOf2Ceil(llvm::divideCeil(type.getIntOrFloatBitWidth(), 8));
}

DimSet norm::getUnitDims(GenericOp op) {
  DimSet dims(op.getNumDims());
  for (auto [dim, extent] : llvm::enumerate(op.getStaticExtents()))
    dims[dim] = extent == 1;
  return dims;
}

Dims norm::getContractedDims(GenericOp op) {
  Dims dims;
  for (DotOp dot : op.getOps<DotOp>())
    llvm::append_range(dims, dot.getDims());
  return dims;
}

DimSet norm::getTableDims(GenericOp op) {
  DimSet taken(op.getNumDims()), others = getUnitDims(op);
  for (auto each : op.getOps<DomainOpInterface>())
    (isa<TakeOp>(*each) ? taken : others) |=
        toDimSet(each.getDims(), op.getNumDims());
  for (unsigned index : llvm::seq(taken.any() ? op.getNumResults() : 0))
    others |= toDimSet(getResultIndexing(op, index), op.getNumDims());
  return taken.reset(others);
}

bool norm::isGather(TakeOp take) {
  GenericOp op = take.getParentOp();
  return isa<BlockArgument>(take.getValue()) &&
         !toDimSet(take.getDims(), op.getNumDims())
              .test(getTableDims(op) | getUnitDims(op));
}

DimSet norm::getElementDims(GenericOp op) {
  return ~(getUnitDims(op) | getTableDims(op) |
           toDimSet(getContractedDims(op), op.getNumDims()));
}

SmallVector<Value> norm::getBodyOperands(Operation *op) {
  SmallVector<Value> values;
  op->walk([&](Operation *nested) {
    for (Value operand : nested->getOperands())
      if (operand.getParentBlock() == op->getBlock())
        values.push_back(operand);
  });
  return values;
}

SetVector<Value>
norm::findSources(ValueRange roots, function_ref<bool(Value)> descend,
                  function_ref<SmallVector<Value>(Operation *)> getOperands) {
  SetVector<Value> found(llvm::from_range, roots);
  for (size_t next = 0; next < found.size(); ++next)
    if (Value value = found[next]; descend(value) && value.getDefiningOp())
      found.insert_range(getOperands(value.getDefiningOp()));
  return found;
}

SetVector<Operation *>
norm::findOpsBehind(ValueRange roots, function_ref<bool(Operation *)> wanted) {
  SetVector<Operation *> ops;
  findSources(roots, [&](Value value) {
    Operation *op = value.getDefiningOp();
    if (!op || !wanted(op))
      return true;
    ops.insert(op);
    return false;
  });
  return ops;
}

/// Uses a stack of its own, since a body may be arbitrarily deep.
void norm::defineInOrder(Value root, function_ref<bool(Value)> isKnown,
                         function_ref<bool(Value)> isLeaf,
                         function_ref<void(Value)> define) {
  SmallVector<Value> pending = {root};
  while (!pending.empty()) {
    Value next = pending.back();
    if (isKnown(next)) {
      pending.pop_back();
      continue;
    }
    if (!isLeaf(next))
      for (Value operand : getBodyOperands(next.getDefiningOp()))
        if (!isKnown(operand))
          pending.push_back(operand);
    if (pending.back() == next)
      define(next);
  }
}

Variation::Variation(GenericOp op) {
  unsigned numDims = op.getNumDims();
  for (BlockArgument argument : op.getBody()->getArguments())
    dims[argument] =
        toDimSet(getInputIndexing(op, argument.getArgNumber()), numDims);

  for (Operation &nested : op.getBody()->without_terminator()) {
    DimSet varying(numDims);
    for (Value operand : getBodyOperands(&nested))
      varying |= dims.at(operand);
    if (auto domainOp = dyn_cast<DomainOpInterface>(nested)) {
      DimSet along = toDimSet(domainOp.getDims(), numDims);
      if (isa<AllReduceOp, IndexOp, WindowSumOp>(nested))
        varying |= along;
      else
        varying.reset(along);
    }
    if (auto take = dyn_cast<TakeOp>(nested))
      varying |= dims.at(take.getPosition());
    for (Value result : nested.getResults())
      dims[result] = varying;
  }
}
