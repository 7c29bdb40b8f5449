//===- TilingModel.cpp - Tiling along the kept axes -----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A tile is the same op on slices of the operands. It spans every loop that is
// not parallel, since a part of a group would have other statistics.
//
//===----------------------------------------------------------------------===//

#include "Interfaces/Models.h"
#include "NormDialect/Interfaces/ExternalModels.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Interfaces/TilingInterface.h"

using namespace mlir;
using namespace mlir::norm;

static Extents getLoopExtents(OpBuilder &builder, Operation *op) {
  if (auto generic = dyn_cast<GenericOp>(op))
    return generic.getExtents();
  return tensor::getMixedSizes(builder, op->getLoc(), op->getOperand(0));
}

static Extents getResultExtents(OpBuilder &builder, Operation *op,
                                unsigned index) {
  ReifiedRankedShapedTypeDims shapes;
  (void)reifyResultShapes(builder, op, shapes);
  return shapes[index];
}

/// Returns true if `size` is a `tensor.dim` of that axis.
static bool isDimOf(OpFoldResult size, Value tensor, int64_t axis) {
  auto value = dyn_cast<Value>(size);
  auto dim = value ? value.getDefiningOp<tensor::DimOp>() : nullptr;
  return dim && dim.getSource() == tensor && dim.getConstantIndex() == axis;
}

static bool isSameExtent(OpFoldResult size, OpFoldResult extent) {
  if (isEqualConstantIntOrValue(size, extent))
    return true;
  auto value = dyn_cast<Value>(extent);
  auto dim = value ? value.getDefiningOp<tensor::DimOp>() : nullptr;
  return dim && dim.getConstantIndex() &&
         isDimOf(size, dim.getSource(), *dim.getConstantIndex());
}

namespace {
/// A part of an op's loops, or of a tensor's axes.
struct Box {
  Extents offsets, sizes;
};

class Tiler {
public:
  Tiler(OpBuilder &builder, Operation *op)
      : builder(builder), op(op), space(LoopSpace::get(op)) {}

  /// Reports a loop that `tile` must span, and may not.
  LogicalResult verify(const Box &tile) const;

  /// Returns the part of a result that `tile` computes.
  Box getResultPart(unsigned index, const Box &tile) const {
    return getPart(space.results[index], getResultExtents(builder, op, index),
                   tile);
  }

  /// Returns the tile that computes exactly `part` of a result, if one does.
  FailureOr<Box> getTile(unsigned index, const Box &part) const;

  TilingResult create(const Box &tile) const;

private:
  bool isParallel(int64_t loop) const {
    return loop != LoopSpace::kNoLoop && space.parallel[loop];
  }

  Box getWhole(Extents extents) const {
    return {Extents(extents.size(), builder.getIndexAttr(0)), extents};
  }

  /// Returns what `tile` touches of a tensor whose axes have `loops`.
  Box getPart(ArrayRef<int64_t> loops, Extents extents, const Box &tile) const;

  OpBuilder &builder;
  Operation *op;
  LoopSpace space;
};
} // namespace

LogicalResult Tiler::verify(const Box &tile) const {
  if (hasCommunicator(op))
    return op->emitOpError() << "has a communicator, so it cannot be tiled";
  Extents extents = getLoopExtents(builder, op);
  for (int64_t loop : toDims(~space.parallel))
    if (!isZeroInteger(tile.offsets[loop]) ||
        !isSameExtent(tile.sizes[loop], extents[loop]))
      return op->emitOpError() << "cannot be tiled along loop " << loop
                               << ", whose iterations are not independent";
  return success();
}

Box Tiler::getPart(ArrayRef<int64_t> loops, Extents extents,
                   const Box &tile) const {
  Box part = getWhole(std::move(extents));
  for (auto [axis, loop] : llvm::enumerate(loops)) {
    if (!isParallel(loop))
      continue;
    part.offsets[axis] = tile.offsets[loop];
    part.sizes[axis] = tile.sizes[loop];
  }
  return part;
}

FailureOr<Box> Tiler::getTile(unsigned index, const Box &part) const {
  if (hasCommunicator(op))
    return failure();
  Box tile = getWhole(getLoopExtents(builder, op));
  Extents extents = getResultExtents(builder, op, index);
  for (auto [axis, loop, offset, size] :
       llvm::enumerate(space.results[index], part.offsets, part.sizes)) {
    if (isParallel(loop)) {
      tile.offsets[loop] = offset;
      tile.sizes[loop] = size;
    } else if (!isZeroInteger(offset) ||
               !(isSameExtent(size, extents[axis]) ||
                 isDimOf(size, op->getResult(index), axis))) {
      return failure();
    }
  }
  return tile;
}

TilingResult Tiler::create(const Box &tile) const {
  TilingResult tiled;
  SmallVector<Value> operands = op->getOperands();
  for (auto [operand, loops] : llvm::zip_equal(operands, space.operands)) {
    if (llvm::none_of(loops, [&](int64_t loop) { return isParallel(loop); }))
      continue;
    Box part = getPart(
        loops, tensor::getMixedSizes(builder, op->getLoc(), operand), tile);
    operand = tensor::ExtractSliceOp::create(
        builder, op->getLoc(), operand, part.offsets, part.sizes,
        Extents(loops.size(), builder.getIndexAttr(1)));
    tiled.generatedSlices.push_back(operand.getDefiningOp());
  }

  Operation *copy = op->clone();
  copy->setOperands(operands);
  for (OpResult result : copy->getResults()) {
    Box part = getResultPart(result.getResultNumber(), tile);
    result.setType(cast<RankedTensorType>(result.getType())
                       .clone(decomposeMixedValues(part.sizes).first));
  }
  if (auto generic = dyn_cast<GenericOp>(copy)) {
    Dims loops = getOtherDims({}, generic.getNumDims());
    auto [constants, values] =
        decomposeMixedValues(getPart(loops, generic.getExtents(), tile).sizes);
    generic.setStaticExtents(constants);
    generic.getDynamicExtentsMutable().assign(values);
  }
  tiled.tiledOps.push_back(builder.insert(copy));
  llvm::append_range(tiled.tiledValues, copy->getResults());
  return tiled;
}

namespace {
template <typename OpTy>
struct TilingModel : TilingInterface::ExternalModel<TilingModel<OpTy>, OpTy> {
  using Folds = ArrayRef<OpFoldResult>;

  SmallVector<utils::IteratorType> getLoopIteratorTypes(Operation *op) const {
    DimSet parallel = LoopSpace::get(op).parallel;
    return llvm::map_to_vector(llvm::seq(parallel.size()), [&](size_t loop) {
      return parallel[loop] ? utils::IteratorType::parallel
                            : utils::IteratorType::reduction;
    });
  }

  SmallVector<Range> getIterationDomain(Operation *op,
                                        OpBuilder &builder) const {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPoint(op);
    return llvm::map_to_vector(getLoopExtents(builder, op),
                               [&](OpFoldResult extent) {
                                 return Range{builder.getIndexAttr(0), extent,
                                              builder.getIndexAttr(1)};
                               });
  }

  FailureOr<TilingResult> getTiledImplementation(Operation *op,
                                                 OpBuilder &builder,
                                                 Folds offsets,
                                                 Folds sizes) const {
    Tiler tiler(builder, op);
    Box tile = {Extents(offsets), Extents(sizes)};
    if (failed(tiler.verify(tile)))
      return failure();
    return tiler.create(tile);
  }

  LogicalResult getResultTilePosition(Operation *op, OpBuilder &builder,
                                      unsigned index, Folds offsets,
                                      Folds sizes, Extents &resultOffsets,
                                      Extents &resultSizes) const {
    if (hasCommunicator(op))
      return failure();
    Box part = Tiler(builder, op)
                   .getResultPart(index, {Extents(offsets), Extents(sizes)});
    resultOffsets = std::move(part.offsets);
    resultSizes = std::move(part.sizes);
    return success();
  }

  LogicalResult getIterationDomainTileFromResultTile(
      Operation *op, OpBuilder &builder, unsigned index, Folds offsets,
      Folds sizes, SmallVectorImpl<OpFoldResult> &loopOffsets,
      SmallVectorImpl<OpFoldResult> &loopSizes) const {
    FailureOr<Box> tile =
        Tiler(builder, op).getTile(index, {Extents(offsets), Extents(sizes)});
    if (failed(tile))
      return failure();
    loopOffsets = std::move(tile->offsets);
    loopSizes = std::move(tile->sizes);
    return success();
  }

  FailureOr<TilingResult> generateResultTileValue(Operation *op,
                                                  OpBuilder &builder,
                                                  unsigned index, Folds offsets,
                                                  Folds sizes) const {
    Tiler tiler(builder, op);
    FailureOr<Box> tile =
        tiler.getTile(index, {Extents(offsets), Extents(sizes)});
    if (failed(tile))
      return failure();
    TilingResult tiled = tiler.create(*tile);
    tiled.tiledValues = {tiled.tiledValues[index]};
    return tiled;
  }
};
} // namespace

void norm::registerTilingInterfaceExternalModels(DialectRegistry &registry) {
  attachToNormOps<TilingModel>(registry);
}
