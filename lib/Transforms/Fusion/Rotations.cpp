//===- Rotations.cpp - Slices of a row that are joined again --------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Fusion/Rotations.h"
#include "Analysis/Rounds.h"
#include "Analysis/Sizes.h"
#include "Support/Expr.h"
#include "Transforms/Fusion/Dependences.h"
#include "Transforms/Fusion/Refinement.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Tosa/Utils/ConversionUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace mlir::norm;

static ArrayRef<int64_t> getShape(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getShape();
}

namespace {
/// One of `count` equal slices of a tensor along `axis`.
struct Slice {
  static std::optional<Slice> match(Operation *op);

  Value source;
  int64_t axis, count, number;
  /// Whether it has every `count`-th element, rather than adjacent ones.
  bool isStrided;
  /// The axes of the source that the result lacks.
  llvm::SmallBitVector dropped;
};
} // namespace

std::optional<Slice> Slice::match(Operation *op) {
  if (!isa<tensor::ExtractSliceOp, tosa::SliceOp>(op) ||
      !isSupportedOperand(op->getOperand(0).getType()) ||
      !isSupportedOperand(op->getResult(0).getType()))
    return std::nullopt;
  Value source = op->getOperand(0), result = op->getResult(0);
  ArrayRef<int64_t> shape = getShape(source);
  SmallVector<int64_t> offsets, strides(shape.size(), 1);
  llvm::SmallBitVector dropped(shape.size());
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op)) {
    offsets.assign(slice.getStaticOffsets());
    strides.assign(slice.getStaticStrides());
    dropped = slice.getDroppedDims();
  } else if (!tosa::getConstShapeValues(op->getOperand(1).getDefiningOp(),
                                        offsets) ||
             offsets.size() != shape.size() ||
             getShape(result).size() != shape.size()) {
    return std::nullopt;
  }

  SizeAnalysis sizes;
  std::optional<Slice> found;
  int64_t kept = 0;
  for (int64_t axis : llvm::seq<int64_t>(shape.size())) {
    SymbolicSize size =
        dropped[axis] ? SymbolicSize(1) : sizes.getExtent(result, kept++);
    int64_t offset = offsets[axis], stride = size.isOne() ? 1 : strides[axis];
    if (offset == 0 && stride == 1 && size == sizes.getExtent(source, axis))
      continue;
    int64_t length = size.getStatic().value_or(0);
    if (found || length <= 0 || shape[axis] <= 0 || shape[axis] % length != 0 ||
        offset < 0)
      return std::nullopt;
    int64_t count = shape[axis] / length;
    int64_t number = stride == 1 ? offset / length : offset;
    if (number >= count ||
        (stride == 1 ? offset % length != 0 : stride != count))
      return std::nullopt;
    found = {source, axis, count, number, stride != 1, dropped};
  }
  return found;
}

static int64_t getJoinedAxis(Operation *concat) {
  auto own = dyn_cast<tensor::ConcatOp>(concat);
  return own ? static_cast<int64_t>(own.getDim())
             : cast<tosa::ConcatOp>(concat).getAxis();
}

bool Rotations::joinsEqualPieces(Operation *op) {
  return isa<tensor::ConcatOp, tosa::ConcatOp>(op) &&
         op->getNumOperands() > 1 && llvm::all_equal(op->getOperandTypes()) &&
         isSupportedOperand(op->getOperand(0).getType()) &&
         isSupportedOperand(op->getResult(0).getType()) &&
         ShapedType::isStatic(getShape(op->getOperand(0))[getJoinedAxis(op)]);
}

/// Returns true if what `op` joins could be a part of a row.
static bool joinsPart(Operation *op) {
  if (!Rotations::joinsEqualPieces(op))
    return false;
  uint64_t size = op->getNumOperands();
  for (int64_t extent :
       getShape(op->getOperand(0)).drop_front(getJoinedAxis(op)))
    size = llvm::SaturatingMultiply<uint64_t>(size, extent);
  return makesParts({}, static_cast<int64_t>(size), {});
}

void Rotations::findBehind(GenericOp op) {
  // Each op, and whether a slice lies on the way to it.
  SetVector<std::pair<Operation *, unsigned>> found;
  found.insert({op, false});
  for (size_t next = 0; next < found.size(); ++next) {
    auto [current, isSliced] = found[next];
    for (Operation *user : current->getUsers()) {
      if (user->getBlock() != op->getBlock() || user->use_empty())
        continue;
      if (Slice::match(user)) {
        slices.insert(user);
        found.insert({user, true});
      } else if (isSliced && joinsPart(user)) {
        concats.insert(user);
        found.insert({user, true});
      } else if (std::optional<Neighbour> neighbour = Neighbour::describe(user);
                 neighbour ? !neighbour->isProduct() : isReshape(user)) {
        found.insert({user, isSliced});
      }
    }
  }
}

void Rotations::findAhead(GenericOp op) {
  // Each op, and the last concatenation on the way to it.
  SetVector<std::pair<Operation *, Operation *>> found;
  found.insert({op, nullptr});
  for (size_t next = 0; next < found.size(); ++next) {
    auto [current, concat] = found[next];
    for (Value operand : current->getOperands()) {
      Operation *source = operand.getDefiningOp();
      if (!source || source->getBlock() != op->getBlock())
        continue;
      if (concat && Slice::match(source)) {
        slices.insert(source);
        concats.insert(concat);
      } else if (joinsPart(source)) {
        found.insert({source, source});
      } else if (std::optional<Neighbour> neighbour =
                     Neighbour::describe(source);
                 neighbour ? !neighbour->isProduct() : isReshape(source)) {
        found.insert({source, concat});
      }
    }
  }
}

GenericOp Rotations::convertConcat(RewriterBase &rewriter, Operation *concat) {
  rewriter.setInsertionPoint(concat);
  ImplicitLocOpBuilder builder(concat->getLoc(), rewriter);
  int64_t axis = getJoinedAxis(concat);
  AxisSplits splits = getTrivialSplits(
      tensor::getMixedSizes(builder, builder.getLoc(), concat->getOperand(0)));
  splits[axis].insert(splits[axis].begin(),
                      builder.getIndexAttr(concat->getNumOperands()));

  GenericBuilder generic(
      NameLoc::get(concat->getName().getIdentifier(), concat->getLoc()),
      flatten(splits));
  ImplicitLocOpBuilder &body = generic.body();
  unsigned numDims = splits.size() + 1;
  Expr number =
      Expr(body, IndexOp::create(body, body.getIndexType(), ArrayRef(axis)))
          .to(body.getI32Type());
  Expr element;
  for (auto [index, piece] : llvm::enumerate(concat->getOperands())) {
    Expr own(body, generic.read(piece, getOtherDims(axis, numDims)));
    element = element ? select(eq(number, index), own, element) : own;
  }
  generic.write(element, getOtherDims({}, numDims));
  GenericOp op = generic.create(builder);
  rewriter.replaceOp(concat, mergeAxes(builder, op.getResult(0), splits,
                                       concat->getResult(0).getType()));
  return op;
}

/// Returns input `index` of `op`, which `slice` gives, as a `norm.take` in the
/// body of `generic`; or null if no dimension of `op` can number the slices.
static Value takeSlice(ImplicitLocOpBuilder &builder, GenericBuilder &generic,
                       GenericOp op, unsigned index, const Slice &slice) {
  Dims own = getInputIndexing(op, index);
  Refinement refinement(op);
  FailureOr<Refinement::Axes> axes = refinement.follow(
      own,
      llvm::to_vector(llvm::reverse(getReshapeChain(op.getInputs()[index]))));
  Dims all = getOtherDims({}, op.getNumDims());
  if (failed(axes) || refinement.resolve(all) != all)
    return {};
  for (int64_t axis : slice.dropped.set_bits())
    axes->insert(axes->begin() + axis, Dims());

  // It lies beside the dimensions of the slice, as it does in the source.
  Dims &run = (*axes)[slice.axis];
  Dims spare = llvm::filter_to_vector(
      getOtherDims(own, op.getNumDims()), [&](int64_t dim) {
        return op.getStaticExtents()[dim] == slice.count &&
               (run.empty() ||
                dim == (slice.isStrided ? run.back() + 1 : run.front() - 1));
      });
  if (spare.empty())
    return {};
  run.insert(slice.isStrided ? run.end() : run.begin(), spare.back());

  Dims indexing;
  AxisSplits splits;
  for (const Dims &dims : *axes) {
    llvm::append_range(indexing, dims.empty() ? Dims{kUnitAxis} : dims);
    splits.push_back(llvm::map_to_vector(
        dims, [&](int64_t dim) { return generic.getExtents()[dim]; }));
    if (dims.empty())
      splits.back().push_back(builder.getIndexAttr(1));
  }
  Value whole =
      generic.read(splitAxes(builder, slice.source, splits), indexing);
  ImplicitLocOpBuilder &body = generic.body();
  Value number = arith::ConstantIntOp::create(body, slice.number, 64);
  return TakeOp::create(body, whole.getType(), whole, number,
                        ArrayRef(spare.back()));
}

GenericOp Rotations::takeSlices(RewriterBase &rewriter, GenericOp op) const {
  for (unsigned index : llvm::seq(op.getInputs().size())) {
    Operation *source =
        getReshapeChain(op.getInputs()[index]).front().getDefiningOp();
    std::optional<Slice> slice =
        slices.contains(source) ? Slice::match(source) : std::nullopt;
    if (!slice)
      continue;
    if (isa<tensor::ExtractSliceOp>(source))
      detachShapeQueries(rewriter, source);
    rewriter.setInsertionPoint(op);
    ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
    GenericBuilder generic(op.getLoc(), op.getExtents());
    Value element = takeSlice(builder, generic, op, index, *slice);
    if (!element)
      continue;
    IRMapping mapping;
    mapping.map(op.getBody()->getArgument(index), element);
    for (auto [result, value] :
         llvm::enumerate(generic.inlineBody(op, mapping)))
      generic.write(value, getResultIndexing(op, result),
                    cast<RankedTensorType>(op.getType(result)));
    GenericOp replacement = generic.create(builder, op);
    rewriter.replaceAllOpUsesWith(op, replacement);
    eraseWithDeadOperands(rewriter, op);
    // What was sliced may be a slice itself.
    return takeSlices(rewriter, replacement);
  }
  return op;
}
