//===- Pieces.cpp - Tensors that lie in several buffers -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Pieces.h"
#include "mlir/IR/Dominance.h"

using namespace mlir;
using namespace mlir::norm;

static ArrayRef<int64_t> getShape(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getShape();
}

static bool isPlainTensor(Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  return !type.getEncoding() && isSupportedElement(type.getElementType()) &&
         !llvm::is_contained(type.getShape(), 0);
}

/// Fills in where the pieces start. Returns nothing unless they make the whole.
static std::optional<Cut> measure(Cut cut) {
  int64_t end = 0;
  for (Value piece : cut.pieces) {
    int64_t size = getShape(piece)[cut.axis];
    cut.starts.push_back(end);
    if (size <= 0 || !isPlainTensor(piece) || llvm::AddOverflow(end, size, end))
      return std::nullopt;
  }
  if (!isPlainTensor(cut.whole) || end != getShape(cut.whole)[cut.axis])
    return std::nullopt;
  return cut;
}

std::optional<Cut> Cut::ofConcat(Value whole) {
  auto concat = whole.getDefiningOp<tensor::ConcatOp>();
  if (!concat)
    return std::nullopt;
  return measure(
      {whole, static_cast<int64_t>(concat.getDim()), concat.getInputs(), {}});
}

static bool readsElements(OpOperand &use) {
  auto query = dyn_cast<tensor::DimOp>(use.getOwner());
  return !query || !query.getConstantIndex();
}

std::optional<Cut> Cut::ofSlices(Value whole) {
  SizeAnalysis sizes;
  SmallVector<SymbolicSize> shape = sizes.getShape(whole);
  SmallVector<std::pair<int64_t, Value>> found;
  std::optional<int64_t> cutAxis;
  for (OpOperand &use :
       llvm::make_filter_range(whole.getUses(), readsElements)) {
    auto slice = dyn_cast<tensor::ExtractSliceOp>(use.getOwner());
    if (!slice || !slice.hasUnitStride() || slice.getDroppedDims().any())
      return std::nullopt;
    for (int64_t axis : llvm::seq<int64_t>(shape.size())) {
      int64_t offset = slice.getStaticOffsets()[axis];
      if (offset == 0 && sizes.getExtent(slice, axis) == shape[axis])
        continue;
      if (axis != cutAxis.value_or(axis))
        return std::nullopt;
      cutAxis = axis;
      found.emplace_back(offset, slice);
    }
  }
  if (!cutAxis || static_cast<size_t>(llvm::count_if(
                      whole.getUses(), readsElements)) != found.size())
    return std::nullopt;
  llvm::sort(found, llvm::less_first());
  std::optional<Cut> cut = measure(
      {whole, *cutAxis, llvm::to_vector(llvm::make_second_range(found)), {}});
  return cut && hasFewPieces(*cut) &&
                 llvm::equal(cut->starts, llvm::make_first_range(found))
             ? cut
             : std::nullopt;
}

bool norm::hasFewPieces(const Cut &cut) {
  constexpr size_t kMaxPieces = 16;
  SmallVector<Value> pieces = cut.pieces;
  for (size_t next = 0; next < pieces.size() && next < kMaxPieces; ++next)
    if (auto nested = Cut::ofConcat(describeWhole(pieces[next]).root))
      pieces.append(nested->pieces);
  return pieces.size() <= kMaxPieces;
}

bool norm::takesPieces(GenericOp op) {
  auto isProduct = [](GenericOp each) {
    return each && !each.getOps<DotOp>().empty();
  };
  return !isProduct(op) && llvm::none_of(op.getInputs(), [&](Value input) {
    return isProduct(input.getDefiningOp<GenericOp>());
  });
}

Access norm::describeWhole(Value tensor) {
  Dims axes = getOtherDims({}, getShape(tensor).size());
  return Access::ofInput(tensor, axes,
                         llvm::map_to_vector(axes, [&](int64_t axis) {
                           return SymbolicSize::ofAxis(tensor, axis);
                         }));
}

std::optional<SymbolicSize> norm::getPitch(const Access &piece, int64_t axis) {
  ArrayRef<int64_t> axes = piece.indexing;
  SmallVector<Run> runs = piece.getRuns(axes.drop_front(axis));
  if (runs.size() > 1 || (runs.size() == 1 && runs.front().stride != 1))
    return std::nullopt;
  return piece.getStride(axes.take_front(axis));
}

OpOperand *norm::getOnlyRead(Value tensor) {
  auto reads = llvm::make_filter_range(tensor.getUses(), readsElements);
  return llvm::hasSingleElement(reads) ? &*reads.begin() : nullptr;
}

static bool keepsOrder(Operation *op) {
  return isa_and_nonnull<tensor::CastOp, tensor::CollapseShapeOp,
                         tensor::ExpandShapeOp>(op) &&
         isa<RankedTensorType>(op->getOperand(0).getType()) &&
         isa<RankedTensorType>(op->getResult(0).getType());
}

Value norm::followReshapes(Value tensor) {
  OpOperand *read = getOnlyRead(tensor);
  return read && keepsOrder(read->getOwner())
             ? followReshapes(read->getOwner()->getResult(0))
             : tensor;
}

std::optional<SmallVector<SymbolicSize>> norm::getShapeBefore(Operation *op,
                                                              Value tensor) {
  SmallVector<SymbolicSize> shape = SizeAnalysis().getShape(tensor);
  DominanceInfo dominance;
  for (const SymbolicSize &size : shape)
    for (const SymbolicSize::Symbol &symbol : size.getSymbols())
      if (!dominance.properlyDominates(symbol.value, op))
        return std::nullopt;
  return shape;
}

bool norm::isWrittenInPlace(OpOperand &piece) {
  Value result = piece.get();
  while (keepsOrder(result.getDefiningOp()))
    result = result.getDefiningOp()->getOperand(0);
  auto op = result.getDefiningOp<GenericOp>();
  return op && op->getBlock() == piece.getOwner()->getBlock() &&
         takesPieces(op) && getOnlyRead(followReshapes(result)) == &piece &&
         getShapeBefore(op, piece.get());
}

std::optional<Cut> norm::getNestedCut(OpOperand &piece) {
  if (getOnlyRead(piece.get()) != &piece ||
      piece.get().getParentBlock() != piece.getOwner()->getBlock())
    return std::nullopt;
  return Cut::ofConcat(piece.get());
}

bool norm::isAssembled(const Cut &cut) {
  return llvm::all_of(
      cut.whole.getDefiningOp()->getOpOperands(), [](OpOperand &piece) {
        std::optional<Cut> nested = getNestedCut(piece);
        return nested ? isAssembled(*nested) : isWrittenInPlace(piece);
      });
}
