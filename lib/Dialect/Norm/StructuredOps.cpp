//===- StructuredOps.cpp - norm.generic and the ops of its body -----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A comment such as (3) refers to the constraint of that number in the op's
// description.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Norm/GenericBuilder.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::norm;

//===----------------------------------------------------------------------===//
// GenericOp
//===----------------------------------------------------------------------===//

SmallVector<OpFoldResult> GenericOp::getExtents() {
  return getMixedValues(getStaticExtents(), getDynamicExtents(), getContext());
}

AffineMap GenericOp::getInputMap(unsigned index) {
  return cast<AffineMapAttr>(getInputMaps()[index]).getValue();
}

AffineMap GenericOp::getResultMap(unsigned index) {
  return cast<AffineMapAttr>(getResultMaps()[index]).getValue();
}

OperandRange GenericOp::getYieldedValues() {
  return getBody()->getTerminator()->getOperands();
}

AllReduceOp GenericOp::getAllReduce() {
  auto ops = getOps<AllReduceOp>();
  return ops.empty() ? AllReduceOp() : *ops.begin();
}

/// Verifies the maps of the inputs or of the results, as `kind` says. A dynamic
/// entry of `extents` takes the first static size that is tied to it.
static LogicalResult verifyMaps(GenericOp op, StringRef kind, TypeRange types,
                                ArrayAttr maps,
                                MutableArrayRef<int64_t> extents) {
  if (maps.size() != types.size()) // (1)
    return op.emitOpError() << "has " << types.size() << " " << kind
                            << "s, but " << maps.size() << " maps for them";

  for (size_t index : llvm::seq(types.size())) {
    auto error = [&] { return op.emitOpError() << kind << " " << index; };
    AffineMap map = cast<AffineMapAttr>(maps[index]).getValue();
    ArrayRef<int64_t> shape;
    if (auto tensor = dyn_cast<RankedTensorType>(types[index]))
      shape = tensor.getShape();
    if (map.getNumDims() != op.getNumDims() ||
        map.getNumResults() != shape.size())
      return error() << " needs a map from " << op.getNumDims()
                     << " dimensions to " << shape.size() << " axes, but has "
                     << maps[index];

    std::optional<Dims> indexing = getIndexing(map);
    if (!indexing) // (2)
      return error()
             << " needs a map of distinct dimensions and zeros, but has "
             << maps[index];

    for (auto [axis, dim, size] : llvm::enumerate(*indexing, shape)) { // (3)
      if (dim != kUnitAxis && ShapedType::isDynamic(extents[dim]))
        extents[dim] = size;
      int64_t extent = dim == kUnitAxis ? 1 : extents[dim];
      if (ShapedType::isStatic(size) && size != extent)
        return error() << " has extent " << size << " on axis " << axis
                       << ", but its map gives that axis extent " << extent;
    }
  }
  return success();
}

LogicalResult GenericOp::verify() {
  size_t numDynamic = llvm::count(getStaticExtents(), ShapedType::kDynamic);
  if (numDynamic != getDynamicExtents().size())
    return emitOpError() << "has " << numDynamic << " dynamic dimensions, but "
                         << getDynamicExtents().size() << " extents for them";
  for (int64_t extent : getStaticExtents())
    if (ShapedType::isStatic(extent) && extent < 0)
      return emitOpError() << "has the negative extent " << extent;
  SmallVector<int64_t> extents(getStaticExtents());
  if (failed(verifyMaps(*this, "input", getInputs().getTypes(), getInputMaps(),
                        extents)))
    return failure();
  return verifyMaps(*this, "result", getResultTypes(), getResultMaps(),
                    extents);
}

/// Verifies that `scalars` are the elements of `values`.
static LogicalResult verifyElements(GenericOp op, StringRef kind,
                                    TypeRange values, TypeRange scalars) {
  if (values.size() != scalars.size())
    return op.emitOpError() << "has " << values.size() << " " << kind
                            << "s, but its body has " << scalars.size();
  for (auto [index, value, scalar] : llvm::enumerate(values, scalars))
    if (getElementTypeOrSelf(value) != scalar)
      return op.emitOpError()
             << kind << " " << index << " has element type "
             << getElementTypeOrSelf(value) << ", but the body has " << scalar;
  return success();
}

/// Returns true if `op`, or an op in its regions, works on more than scalars.
static bool hasShapedValues(Operation *op) {
  return op
      ->walk([](Operation *nested) {
        bool isShaped =
            isa<GenericOp>(nested) ||
            llvm::any_of(nested->getOperandTypes(),
                         llvm::IsaPred<ShapedType>) ||
            llvm::any_of(nested->getResultTypes(), llvm::IsaPred<ShapedType>);
        return isShaped ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

/// Verifies the constraints of `op` that concern the body around it.
static LogicalResult verifyInBody(AllReduceOp op, const Variation &variation) {
  GenericOp parent = op.getParentOp();
  for (Value statistic : op.getStatistics()) { // (3)
    DimSet missing = variation[statistic];
    missing.reset(toDimSet(op.getDims(), parent.getNumDims()));
    missing.reset(getUnitDims(parent));
    if (missing.any())
      return op.emitOpError()
             << "has a statistic that varies along dimension "
             << missing.find_first() << ", which 'per' does not name";
  }
  if (!isa<BlockArgument>(op.getComm())) // (4)
    return op.emitOpError("needs an argument of the body as its communicator");
  return success();
}

LogicalResult GenericOp::verifyRegions() {
  if (failed(verifyElements(*this, "input", getInputs().getTypes(), // (4)
                            getBody()->getArgumentTypes())) ||
      failed(verifyElements(*this, "result", getResultTypes(),
                            getYieldedValues().getTypes())))
    return failure();

  AllReduceOp collective = getAllReduce();
  // Dominance is verified after this hook, and `Variation` depends on it.
  for (Operation &op : *getBody()) {
    for (Value operand : getBodyOperands(&op))
      if (Operation *definition = operand.getDefiningOp();
          definition && !definition->isBeforeInBlock(&op))
        return op.emitOpError() << "uses a value before its definition";
    if (isa<AllReduceOp>(op) && &op != collective) // (6)
      return op.emitOpError("is the second collective of its norm.generic");
    if (&op != collective && !isMemoryEffectFree(&op))
      return op.emitOpError() << "has side effects, so it cannot be in the "
                                 "body of a norm.generic";
    if (hasShapedValues(&op))
      return op.emitOpError() << "must work on scalars in the body of a "
                                 "norm.generic";
  }

  Variation variation(*this);
  for (auto [index, value] : llvm::enumerate(getYieldedValues())) { // (5)
    DimSet missing = variation[value];
    missing.reset(toDimSet(getResultIndexing(*this, index), getNumDims()));
    missing.reset(getUnitDims(*this));
    if (missing.any())
      return emitOpError() << "result " << index << " varies along dimension "
                           << missing.find_first() << ", which its map lacks";
  }
  return collective ? verifyInBody(collective, variation) : success();
}

LogicalResult
GenericOp::reifyResultShapes(OpBuilder &builder,
                             ReifiedRankedShapedTypeDims &shapes) {
  Extents domain = getExtents();
  for (auto [index, type] : llvm::enumerate(getResultTypes())) {
    Extents extents;
    for (int64_t dim : getResultIndexing(*this, index))
      extents.push_back(dim == kUnitAxis ? builder.getIndexAttr(1)
                                         : domain[dim]);
    shapes.push_back(
        conformExtents(builder, getLoc(), extents, cast<ShapedType>(type)));
  }
  return success();
}

LogicalResult GenericOp::canonicalize(GenericOp op, PatternRewriter &rewriter) {
  return success(pruneUnused(rewriter, op) != op);
}

//===----------------------------------------------------------------------===//
// Ops of the body
//===----------------------------------------------------------------------===//

LogicalResult norm::detail::verifyDomainOp(Operation *op) {
  ArrayRef<int64_t> dims = cast<DomainOpInterface>(op).getDims();
  int64_t numDims = cast<GenericOp>(op->getParentOp()).getNumDims();
  for (auto [index, dim] : llvm::enumerate(dims)) {
    if (dim < 0 || dim >= numDims)
      return op->emitOpError()
             << "names dimension " << dim << ", but the domain has " << numDims;
    if (llvm::is_contained(dims.take_front(index), dim))
      return op->emitOpError() << "repeats dimension " << dim;
  }
  return success();
}

LogicalResult DotOp::verify() {
  Type expected = norm::detail::getComputeType(*this);
  if (getType() != expected)
    return emitOpError() << "must accumulate in " << expected << ", but gives "
                         << getType();

  auto parent = getParentOp();
  for (Value operand : getOperands()) {
    auto argument = dyn_cast<BlockArgument>(operand);
    if (!argument || argument.getOwner() != parent.getBody() ||
        argument.getArgNumber() >= parent.getInputs().size())
      return emitOpError() << "must multiply arguments of the body";
    Dims indexing = getInputIndexing(parent, argument.getArgNumber());
    for (int64_t dim : getDims())
      if (!llvm::is_contained(indexing, dim))
        return emitOpError()
               << "sums along dimension " << dim << ", which the map of input "
               << argument.getArgNumber() << " lacks";
  }
  return success();
}
