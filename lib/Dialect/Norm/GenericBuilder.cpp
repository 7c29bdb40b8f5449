//===- GenericBuilder.cpp - Assembles a norm.generic ----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Norm/GenericBuilder.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::norm;

GenericBuilder::GenericBuilder(Location loc, ArrayRef<OpFoldResult> extents)
    : bodyBuilder(loc, loc.getContext()) {
  bodyBuilder.setInsertionPointToEnd(block.get());
  for (OpFoldResult extent : extents)
    addDim(extent);
}

int64_t GenericBuilder::addDim(OpFoldResult extent) {
  std::optional<int64_t> size = getConstantIntValue(extent);
  extents.push_back(size && *size >= 0 ? bodyBuilder.getIndexAttr(*size)
                                       : extent);
  return extents.size() - 1;
}

void GenericBuilder::refineExtents(Type type, ArrayRef<int64_t> indexing) {
  auto shaped = dyn_cast<ShapedType>(type);
  if (!shaped)
    return;
  for (auto [dim, size] : llvm::zip_equal(indexing, shaped.getShape()))
    if (dim != kUnitAxis && ShapedType::isStatic(size))
      extents[dim] = bodyBuilder.getIndexAttr(size);
}

Value GenericBuilder::read(Value input, ArrayRef<int64_t> indexing) {
  for (auto [index, known] : llvm::enumerate(inputs))
    if (known.value == input && ArrayRef(known.indexing) == indexing)
      return block->getArgument(index);
  refineExtents(input.getType(), indexing);
  inputs.push_back({input, Dims(indexing)});
  return block->addArgument(getElementTypeOrSelf(input), input.getLoc());
}

void GenericBuilder::write(Value value, ArrayRef<int64_t> indexing,
                           RankedTensorType type) {
  refineExtents(type, indexing);
  results.push_back({value, Dims(indexing)});
  resultTypes.push_back(type);
}

void GenericBuilder::write(Value value, ArrayRef<int64_t> indexing) {
  auto shape = llvm::map_to_vector(indexing, [&](int64_t dim) {
    if (dim == kUnitAxis)
      return int64_t{1};
    return isa<Value>(extents[dim]) ? ShapedType::kDynamic
                                    : *getConstantIntValue(extents[dim]);
  });
  write(value, indexing, RankedTensorType::get(shape, value.getType()));
}

SmallVector<Value> GenericBuilder::inlineBody(GenericOp op,
                                              IRMapping &mapping) {
  for (auto [index, argument] : llvm::enumerate(op.getBody()->getArguments()))
    if (!mapping.contains(argument))
      mapping.map(argument,
                  read(op.getInputs()[index], getInputIndexing(op, index)));
  for (Operation &nested : op.getBody()->without_terminator())
    if (nested.getNumResults() != 0 && !mapping.contains(nested.getResult(0)))
      bodyBuilder.clone(nested, mapping);
  return llvm::map_to_vector(op.getYieldedValues(), [&](Value value) {
    return mapping.lookup(value);
  });
}

namespace {
/// Identifies the ops that compute the same values.
struct SameComputation : DenseMapInfo<Operation *> {
  static unsigned getHashValue(const Operation *op) {
    return OperationEquivalence::computeHash(
        const_cast<Operation *>(op), OperationEquivalence::directHashValue,
        OperationEquivalence::ignoreHashValue,
        OperationEquivalence::IgnoreLocations);
  }
  static bool isEqual(const Operation *lhs, const Operation *rhs) {
    auto isOp = [](const Operation *op) {
      return op != getEmptyKey() && op != getTombstoneKey();
    };
    return lhs == rhs ||
           (isOp(lhs) && isOp(rhs) &&
            OperationEquivalence::isEquivalentTo(
                const_cast<Operation *>(lhs), const_cast<Operation *>(rhs),
                OperationEquivalence::IgnoreLocations));
  }
};
} // namespace

/// Redirects the users of each op that repeats an earlier one. Upstream's CSE
/// works on a whole op, which does not exist yet.
static void shareRepeatedValues(Block &block) {
  DenseSet<Operation *, SameComputation> known;
  for (Operation &op : block.without_terminator())
    if (op.getNumRegions() == 0 && isMemoryEffectFree(&op))
      if (auto [first, isNew] = known.insert(&op); !isNew)
        op.replaceAllUsesWith(*first);
}

void GenericBuilder::closeBody() {
  if (!block->mightHaveTerminator())
    YieldOp::create(bodyBuilder,
                    llvm::map_to_vector(results, std::mem_fn(&Access::value)));
  shareRepeatedValues(*block);
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*block)))
    if (op.use_empty() && !isa<AllReduceOp, YieldOp>(op))
      op.erase();
  for (size_t index : llvm::reverse(llvm::seq(inputs.size()))) {
    if (!block->getArgument(index).use_empty())
      continue;
    block->eraseArgument(index);
    inputs.erase(inputs.begin() + index);
  }
}

void GenericBuilder::dropUnusedDims() {
  closeBody();
  DimSet used(extents.size());
  for (const Access &access : llvm::concat<Access>(inputs, results))
    used |= toDimSet(access.indexing, extents.size());
  for (auto op : block->getOps<DomainOpInterface>())
    used |= toDimSet(op.getDims(), extents.size());

  Dims kept = toDims(used);
  auto renumber = [&](ArrayRef<int64_t> dims) {
    return llvm::map_to_vector(dims, [&](int64_t dim) -> int64_t {
      return dim == kUnitAxis ? dim : llvm::find(kept, dim) - kept.begin();
    });
  };
  for (Access &access : llvm::concat<Access>(inputs, results))
    access.indexing = renumber(access.indexing);
  for (auto op : block->getOps<DomainOpInterface>())
    op.setDims(renumber(op.getDims()));
  extents =
      llvm::map_to_vector(kept, [&](int64_t dim) { return extents[dim]; });
}

GenericOp GenericBuilder::create(OpBuilder &builder, Operation *origin) {
  auto getMaps = [&](ArrayRef<Access> accesses) {
    return builder.getAffineMapArrayAttr(
        llvm::map_to_vector(accesses, [&](const Access &access) {
          return getIndexingMap(access.indexing, extents.size(),
                                builder.getContext());
        }));
  };

  closeBody();

  SmallVector<Value> dynamicExtents;
  SmallVector<int64_t> staticExtents;
  dispatchIndexOpFoldResults(extents, dynamicExtents, staticExtents);
  auto op = GenericOp::create(
      builder, bodyBuilder.getLoc(), resultTypes, dynamicExtents,
      llvm::map_to_vector(inputs, std::mem_fn(&Access::value)), staticExtents,
      getMaps(inputs), getMaps(results));
  op.getRegion().push_back(block.release());
  if (origin)
    op->setDiscardableAttrs(origin->getDiscardableAttrDictionary());
  return op;
}

GenericOp norm::pruneUnused(RewriterBase &rewriter, GenericOp op) {
  auto isUnused = [](Value value) { return value.use_empty(); };
  if (llvm::none_of(op.getResults(), isUnused) &&
      llvm::none_of(op.getBody()->getArguments(), isUnused))
    return op;

  GenericBuilder pruned(op.getLoc(), op.getExtents());
  IRMapping mapping;
  SmallVector<Value> yielded = pruned.inlineBody(op, mapping);
  SmallVector<Value> used;
  for (auto [index, result] : llvm::enumerate(op.getResults())) {
    if (isUnused(result))
      continue;
    pruned.write(yielded[index], getResultIndexing(op, index),
                 cast<RankedTensorType>(result.getType()));
    used.push_back(result);
  }
  rewriter.setInsertionPoint(op);
  GenericOp replacement = pruned.create(rewriter, op);
  rewriter.replaceAllUsesWith(used, replacement.getResults());
  rewriter.eraseOp(op);
  return replacement;
}

Value norm::createCopy(OpBuilder &builder, Location loc, Value tensor,
                       ArrayRef<int64_t> permutation) {
  auto type = cast<RankedTensorType>(tensor.getType());
  GenericBuilder copy(loc, tensor::getMixedSizes(builder, loc, tensor));
  Dims all = getOtherDims({}, type.getRank());
  Value element = copy.read(tensor, all);
  if (permutation.empty())
    copy.write(element, all, type);
  else
    copy.write(element, permutation);
  return copy.create(builder).getResult(0);
}
