//===- Placement.cpp - The buffers of tensors in pieces -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Placement.h"
#include "Transforms/Fusion/Dependences.h"

using namespace mlir;
using namespace mlir::norm;

static SymbolicSize getProduct(ArrayRef<SymbolicSize> sizes) {
  return getExtent(sizes, getOtherDims({}, sizes.size()));
}

static Access describeDense(Type element, ArrayRef<SymbolicSize> shape) {
  return Access::dense(element, getOtherDims({}, shape.size()), shape);
}

namespace {
/// Builds the operand for `access` to a tensor of some shape, from pieces along
/// one axis.
class Joiner {
public:
  Joiner(HostBuilder &host, const Access &access, ArrayRef<SymbolicSize> shape,
         int64_t axis)
      : host(host), whole{access, {}, host.getSpan(access)},
        inner(getProduct(shape.drop_front(axis + 1))) {
    if (getProduct(shape.take_front(axis)) != 1)
      whole.period = measure(shape[axis] * inner);
  }

  /// Adds the piece from position `start` of the axis on.
  void add(Operand operand, int64_t start, const SymbolicSize &pitch,
           ArrayRef<SymbolicSize> offset) {
    int64_t &alignment = whole.access.alignment;
    alignment = std::min(alignment, operand.access.alignment);
    whole.mayAlias |= operand.mayAlias;
    Piece &piece = whole.pieces.emplace_back(Piece{
        std::move(operand), measure(inner * start), {}, host.constant(0)});
    if (whole.period)
      piece.pitch = measure(pitch);
    for (const SymbolicSize &term : offset)
      piece.offset = piece.offset + measure(term);
  }

  HostBuilder &host;
  Operand whole;
  /// The elements at one position of the axis.
  SymbolicSize inner;

private:
  /// No access may span two pieces, or lose its alignment in one.
  Expr measure(const SymbolicSize &distance) {
    int64_t &alignment = whole.access.alignment;
    alignment =
        (distance * whole.access.getElementBytes()).getAlignment(alignment);
    return host.evaluate(distance);
  }
};
} // namespace

Operand Placement::bindInput(HostBuilder &host, Value input,
                             const Access &access) {
  std::optional<Cut> cut =
      access.root ? Cut::ofConcat(access.root) : std::nullopt;
  if (!cut || !hasFewPieces(*cut) ||
      !llvm::all_of(cut->pieces, [&](Value piece) {
        return getPitch(describeWhole(piece), cut->axis);
      }))
    return host.bindInput(input, access);

  SmallVector<SymbolicSize> shape = describeWhole(cut->pieces.front()).extents;
  shape[cut->axis] = SymbolicSize::ofAxis(cut->whole, cut->axis);
  Joiner joiner(host, access, shape, cut->axis);
  unbuffered.insert(cut->whole.getDefiningOp());
  for (auto [piece, start] : llvm::zip_equal(cut->pieces, cut->starts)) {
    Access own = describeWhole(piece);
    joiner.add(bindInput(host, piece, own), start, *getPitch(own, cut->axis),
               own.offset);
  }
  return joiner.whole;
}

bool Placement::isPlaced(OpOperand *use) const {
  if (!use || !isa<tensor::ConcatOp>(use->getOwner()))
    return false;
  std::optional<Cut> cut = Cut::ofConcat(use->getOwner()->getResult(0));
  return bases.contains(use->getOwner()) || (cut && isAssembled(*cut));
}

/// `shape` is that of `piece`.
Operand Placement::bindPiece(HostBuilder &host, OpOperand &piece,
                             const Access &access,
                             SmallVector<SymbolicSize> shape) {
  auto concat = cast<tensor::ConcatOp>(piece.getOwner());
  Cut cut = *Cut::ofConcat(concat);
  Joiner joiner(host, access, shape, cut.axis);
  shape[cut.axis] = concat.getType().getDimSize(cut.axis);
  Access dense = describeDense(access.element, shape);

  Operand whole;
  OpOperand *use = getOnlyRead(concat);
  auto known = bases.find(concat);
  if (known != bases.end() && known->second) {
    whole = {dense, known->second, host.getSpan(dense)};
  } else if (isPlaced(use)) {
    whole = bindPiece(host, *use, dense, shape);
    unbuffered.insert(concat);
  } else {
    whole = host.allocate(dense, concat.getType());
    OpBuilder::InsertionGuard guard(host.builder);
    host.builder.setInsertionPoint(concat);
    rewriter.replaceAllUsesWith(concat,
                                host.getTensor(whole, concat.getType()));
    assembled.push_back(concat);
  }
  bases[concat] = whole.base;
  joiner.add(whole, /*start=*/0, joiner.inner * shape[cut.axis],
             joiner.inner * cut.starts[piece.getOperandNumber()]);
  return joiner.whole;
}

std::optional<Operand> Placement::bindResult(HostBuilder &host, OpResult result,
                                             const Access &access) {
  Value tensor = followReshapes(result);
  OpOperand *use = getOnlyRead(tensor);
  std::optional<Cut> cut = Cut::ofSlices(tensor);
  if (!cut && !isPlaced(use))
    return std::nullopt;
  auto shape = getShapeBefore(result.getOwner(), tensor);
  if (!shape)
    return std::nullopt;
  if (!cut)
    return bindPiece(host, *use, access, *shape);

  Joiner joiner(host, access, *shape, cut->axis);
  for (auto [piece, start] : llvm::zip_equal(cut->pieces, cut->starts)) {
    auto type = cast<RankedTensorType>(piece.getType());
    int64_t size = type.getDimSize(cut->axis);
    (*shape)[cut->axis] = size;
    Operand own = host.allocate(describeDense(access.element, *shape), type);
    slices.emplace_back(piece, own);
    joiner.add(own, start, joiner.inner * size, {});
  }
  return joiner.whole;
}

void Placement::release(HostBuilder &host, GenericOp op) {
  for (auto &[slice, operand] : slices)
    rewriter.replaceAllUsesWith(slice,
                                host.getTensor(operand, slice.getType()));
  for (Operation *concat : unbuffered.takeVector())
    detachShapeQueries(rewriter, concat);
  detachShapeQueries(rewriter, op);
  for (Value slice : llvm::make_first_range(slices))
    eraseWithDeadOperands(rewriter, slice.getDefiningOp());
  slices.clear();
  for (Value result : op.getResults())
    if (!result.use_empty())
      rewriter.replaceAllUsesWith(
          result, UnrealizedConversionCastOp::create(
                      host.builder, result.getType(), ValueRange())
                      .getResult(0));
}

void Placement::finish() {
  for (Operation *concat : assembled)
    eraseWithDeadOperands(rewriter, concat);
}
