//===- CheckShapes.cpp - Run-time checks of what ops require of extents ---===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/Host/ShapeChecker.h"
#include "Support/Division.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::norm;

//===----------------------------------------------------------------------===//
// Extents
//===----------------------------------------------------------------------===//

ShapeChecker::ShapeChecker(Entry entry)
    : function(entry.function), signature(entry.op),
      builder(function.getLoc(), function.getContext()) {}

static bool keepsShape(Operation *op) {
  return op->hasTrait<OpTrait::Elementwise>() ||
         isa<tensor::CastOp, tensor::BitcastOp>(op);
}

Extents ShapeChecker::getExtents(Value tensor) {
  auto [it, isNew] = extents.try_emplace(tensor);
  if (isNew) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointAfterValue(tensor);
    it->second = tensor::getMixedSizes(builder, tensor.getLoc(), tensor);
  }
  return it->second;
}

void ShapeChecker::resolve(tensor::DimOp dim) {
  std::optional<int64_t> axis = getConstantIntValue(dim.getIndex());
  auto it = extents.find(dim.getSource());
  if (!axis || it == extents.end() ||
      static_cast<size_t>(*axis) >= it->second.size())
    return;
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(dim);
  Value known = get(it->second[*axis]);
  if (known != dim)
    dims[dim] = known;
}

OpFoldResult ShapeChecker::lookUp(OpFoldResult number) const {
  auto it = dims.find(dyn_cast<Value>(number));
  return it == dims.end() ? number : it->second;
}

std::optional<Extents> ShapeChecker::infer(OpResult result) {
  Operation *op = result.getOwner();
  if (keepsShape(op)) {
    auto operand = llvm::find_if(op->getOperands(), isRankedTensor);
    if (operand == op->getOperands().end())
      return std::nullopt;
    return getExtents(*operand);
  }
  if (auto destinations = dyn_cast<DestinationStyleOpInterface>(op))
    return getExtents(destinations.getTiedOpOperand(result)->get());
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op))
    return expand.getMixedOutputShape();
  if (auto reshape = dyn_cast<tensor::ReshapeOp>(op))
    return llvm::map_to_vector(
        llvm::seq(getRank(result)), [&](int64_t axis) -> OpFoldResult {
          Value size = fold<tensor::ExtractOp>(reshape.getShape(), get(axis));
          return getValueOrCreateCastToIndexLike(builder, builder.getLoc(),
                                                 builder.getIndexType(), size);
        });

  Operation *previous = op->getPrevNode();
  ReifiedRankedShapedTypeDims shapes;
  if (failed(reifyResultShapes(builder, op, shapes)) ||
      shapes.size() != op->getNumResults())
    return std::nullopt;
  for (Operation *made = op->getPrevNode(); made != previous;
       made = made->getPrevNode()) {
    if (auto dim = dyn_cast<tensor::DimOp>(made)) {
      resolve(dim);
      if (Value known = dims.lookup(dim))
        dim.replaceAllUsesWith(known);
    }
  }
  return shapes[result.getResultNumber()];
}

void ShapeChecker::inferResults(Operation *op) {
  for (OpResult result : op->getResults()) {
    auto type = dyn_cast<RankedTensorType>(result.getType());
    if (!type || type.hasStaticShape())
      continue;
    std::optional<Extents> inferred = infer(result);
    if (!inferred)
      continue;
    for (auto [extent, size] : llvm::zip_equal(*inferred, type.getShape()))
      extent = ShapedType::isStatic(size) ? builder.getIndexAttr(size)
                                          : lookUp(extent);
    extents[result] = *inferred;
  }
}

Quantity ShapeChecker::getQuantity(OpFoldResult value, const Twine &otherwise) {
  value = lookUp(value);
  if (std::optional<int64_t> number = getConstantIntValue(value))
    value = builder.getIndexAttr(*number);
  auto it = names.find(value);
  return {value, it != names.end() ? it->second : otherwise.str()};
}

Quantity ShapeChecker::getAxis(Value tensor, int64_t axis) {
  std::string owner = "an intermediate tensor";
  auto argument = dyn_cast<BlockArgument>(tensor);
  if (argument && argument.getOwner() == &function.front())
    owner = "argument " + std::to_string(argument.getArgNumber()) + " (" +
            signature.arguments[argument.getArgNumber()].name + ")";
  return getQuantity(getExtents(tensor)[axis],
                     "axis " + Twine(axis) + " of " + owner);
}

Value ShapeChecker::multiply(ArrayRef<OpFoldResult> factors) {
  Value product = get(1);
  for (OpFoldResult factor : factors)
    product = fold<arith::MulIOp>(product, get(factor));
  return product;
}

//===----------------------------------------------------------------------===//
// Conditions
//===----------------------------------------------------------------------===//

void ShapeChecker::require(Value condition, const Twine &message,
                           OpFoldResult first, OpFoldResult second) {
  if (matchPattern(condition, m_One()))
    return;
  Value firstValue = get(first);
  host::RequireOp::create(builder, condition,
                          withPlace(message, builder.getLoc()), firstValue,
                          get(second));
}

/// Takes note of an equality that an earlier pass has required.
void ShapeChecker::learn(host::RequireOp op) {
  auto test = op.getCondition().getDefiningOp<arith::CmpIOp>();
  if (test && test.getPredicate() == Predicate::eq &&
      op->getBlock() == &function.front())
    knownEqual.insert({getQuantity(test.getLhs(), "").value,
                       getQuantity(test.getRhs(), "").value});
}

void ShapeChecker::requireEqual(Quantity lhs, Quantity rhs) {
  if (lhs.value == rhs.value || knownEqual.contains({lhs.value, rhs.value}) ||
      knownEqual.contains({rhs.value, lhs.value}))
    return;
  if (builder.getBlock() == &function.front())
    knownEqual.insert({lhs.value, rhs.value});
  if (isa<Attribute>(lhs.value))
    std::swap(lhs, rhs);
  std::string expected =
      isa<Attribute>(rhs.value) ? "be {1}" : "equal " + rhs.name + ", {1}";
  Value value = get(lhs.value);
  require(compare(Predicate::eq, value, get(rhs.value)),
          lhs.name + " is {0}, but must " + expected, lhs.value, rhs.value);
}

void ShapeChecker::requireMultiple(const Quantity &quantity, int64_t divisor) {
  if (divisor <= 1)
    return;
  Value value = get(quantity.value);
  require(isZero(fold<arith::RemUIOp>(value, get(divisor))),
          quantity.name + " is {0}, but must be a multiple of {1}", value,
          builder.getIndexAttr(divisor));
}

void ShapeChecker::requireNonNegative(OpFoldResult number, const Twine &name) {
  if (names.contains(lookUp(number)))
    return;
  Value value = get(number);
  require(compare(Predicate::sge, value, get(0)),
          name + " is {0}, but must not be negative", value, value);
}

void ShapeChecker::requireWithin(Value position, const Quantity &axis,
                                 Value unused) {
  // Unsigned, so that a negative position fails too.
  Value within = compare(Predicate::ult, position, get(axis.value));
  require(unused ? fold<arith::OrIOp>(within, unused) : within,
          axis.name + " is {0}, which does not include position {1}",
          axis.value, position);
}

//===----------------------------------------------------------------------===//
// What each op requires
//===----------------------------------------------------------------------===//

void ShapeChecker::checkSameShapes(Operation *op) {
  auto tensors = llvm::filter_to_vector(op->getOperands(), isRankedTensor);
  if (tensors.empty())
    return;
  llvm::append_range(tensors,
                     llvm::make_filter_range(op->getResults(), isRankedTensor));
  for (Value tensor : llvm::drop_begin(tensors)) {
    for (int64_t axis : llvm::seq(getRank(tensor))) {
      Quantity expected = getAxis(tensors.front(), axis);
      requireEqual(getAxis(tensor, axis), expected);
    }
  }
}

void ShapeChecker::checkGeneric(GenericOp op) {
  Extents domain = op.getExtents();
  auto checkAxes = [&](Value tensor, ArrayRef<int64_t> indexing) {
    for (auto [axis, dim] : llvm::enumerate(indexing))
      requireEqual(
          getAxis(tensor, axis),
          getQuantity(dim == kUnitAxis ? builder.getIndexAttr(1) : domain[dim],
                      "the extent of the other operands"));
  };
  for (auto [index, input] : llvm::enumerate(op.getInputs()))
    checkAxes(input, getInputIndexing(op, index));
  for (auto [index, result] : llvm::enumerate(op.getResults()))
    checkAxes(result, getResultIndexing(op, index));
}

void ShapeChecker::checkIndexingMaps(IndexingMapOpInterface op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  if (maps.empty() || maps.size() != op->getNumOperands())
    return;
  SmallVector<Quantity> loops(maps.front().getNumDims());
  SmallVector<std::pair<AffineExpr, Quantity>> compound;
  for (auto [operand, map] : llvm::zip_equal(op->getOperands(), maps)) {
    if (!isRankedTensor(operand))
      continue;
    for (auto [position, expr] : llvm::enumerate(map.getResults())) {
      Quantity axis = getAxis(operand, position);
      auto dim = dyn_cast<AffineDimExpr>(expr);
      if (!dim)
        compound.emplace_back(expr, axis);
      else if (Quantity &loop = loops[dim.getPosition()]; loop.value)
        requireEqual(axis, loop);
      else
        loop = axis;
    }
  }
  if (compound.empty() ||
      llvm::any_of(loops, [](const Quantity &loop) { return !loop.value; }))
    return;

  // An index such as a convolution's is extreme at the domain's corners.
  Value empty = arith::ConstantIntOp::create(builder, 0, 1);
  Extents first(loops.size(), builder.getIndexAttr(0)), last;
  for (const Quantity &loop : loops) {
    Value extent = get(loop.value);
    empty = fold<arith::OrIOp>(empty, isZero(extent));
    last.push_back(fold<arith::SubIOp>(extent, get(1)));
  }
  for (const auto &[expr, axis] : compound) {
    for (const Extents &corner : {last, first}) {
      OpFoldResult position = affine::makeComposedFoldedAffineApply(
          builder, builder.getLoc(), AffineMap::get(loops.size(), 0, expr),
          corner);
      requireWithin(get(position), axis, empty);
    }
  }
}

void ShapeChecker::checkExpand(tensor::ExpandShapeOp op) {
  Extents sizes = getExtents(op);
  for (auto [position, group] : llvm::enumerate(op.getReassociationIndices())) {
    Quantity axis = getAxis(op.getSrc(), position);
    auto parts = ArrayRef(sizes).slice(group.front(), group.size());
    int64_t divisor = 1;
    for (OpFoldResult part : parts) {
      requireNonNegative(part, "a part of " + axis.name);
      divisor *= getConstantIntValue(part).value_or(1);
    }
    requireMultiple(axis, divisor);
    requireEqual(axis, getQuantity(multiply(parts),
                                   "the product that it is split into"));
  }
}

void ShapeChecker::checkReshape(tensor::ReshapeOp op) {
  if (!isRankedTensor(op.getSource()) || !isRankedTensor(op))
    return;
  Quantity before = getQuantity(multiply(getExtents(op.getSource())),
                                "the number of elements to reshape");
  requireEqual(before, getQuantity(multiply(getExtents(op)),
                                   "the number in the new shape"));
}

void ShapeChecker::checkSlice(OffsetSizeAndStrideOpInterface op, Value whole) {
  for (auto [position, offset, size, stride] : llvm::enumerate(
           op.getMixedOffsets(), op.getMixedSizes(), op.getMixedStrides())) {
    Quantity axis = getAxis(whole, position);
    if (isZeroInteger(offset) && isOneInteger(stride) &&
        lookUp(size) == axis.value)
      continue;
    requireNonNegative(size, "the size of a slice of " + axis.name);
    Value first = get(offset), count = get(size);
    Value steps = fold<arith::SubIOp>(count, get(1));
    Value last =
        fold<arith::AddIOp>(first, fold<arith::MulIOp>(steps, get(stride)));
    Value empty = isZero(count);
    requireWithin(last, axis, empty);
    requireWithin(first, axis, empty);
  }
}

void ShapeChecker::checkInsertSlice(tensor::InsertSliceOp op) {
  checkSlice(op, op.getDest());
  llvm::SmallBitVector dropped = op.getDroppedDims();
  int64_t axis = 0;
  for (auto [position, size] : llvm::enumerate(op.getMixedSizes()))
    if (!dropped[position])
      requireEqual(getAxis(op.getSource(), axis++),
                   getQuantity(size, "the size of the slice that it fills"));
}

void ShapeChecker::checkPad(tensor::PadOp op) {
  for (auto [position, low, high] :
       llvm::enumerate(op.getMixedLowPad(), op.getMixedHighPad())) {
    Quantity axis = getAxis(op.getSource(), position);
    requireNonNegative(low, "the padding before " + axis.name);
    requireNonNegative(high, "the padding after " + axis.name);
    if (op.getType().isDynamicDim(position))
      continue;
    Value padded = get(axis.value);
    padded = fold<arith::AddIOp>(padded, get(low));
    padded = fold<arith::AddIOp>(padded, get(high));
    Quantity actual = getQuantity(padded, "the padded " + axis.name);
    requireEqual(actual, getAxis(op, position));
  }
}

void ShapeChecker::checkConcat(tensor::ConcatOp op) {
  int64_t joined = op.getDim();
  Value total = get(0);
  for (Value input : op.getInputs()) {
    for (int64_t axis : llvm::seq(op.getRank())) {
      Quantity extent = getAxis(input, axis);
      if (axis == joined)
        total = fold<arith::AddIOp>(total, get(extent.value));
      else
        requireEqual(extent, getAxis(op, axis));
    }
  }
  requireEqual(getQuantity(total, "the length of a concatenation"),
               getAxis(op, joined));
}

void ShapeChecker::checkElement(Value tensor, ValueRange indices) {
  for (auto [axis, index] : llvm::enumerate(indices))
    requireWithin(index, getAxis(tensor, axis), nullptr);
}

void ShapeChecker::checkDivisors(Operation *op) {
  if (mayFailToDivide(op)) {
    OpFoldResult unused = builder.getIndexAttr(0);
    require(eq(checkDivision(builder, op), 0), describeFailedDivision(op),
            unused, unused);
  }
  if (!isa<affine::AffineApplyOp, affine::AffineMaxOp, affine::AffineMinOp>(op))
    return;
  AffineMap map = op->getAttrOfType<AffineMapAttr>("map").getValue();
  map.walkExprs([&](AffineExpr expr) {
    if (!llvm::is_contained({AffineExprKind::Mod, AffineExprKind::FloorDiv,
                             AffineExprKind::CeilDiv},
                            expr.getKind()))
      return;
    Value divisor = fold<affine::AffineApplyOp>(
        AffineMap::get(map.getNumDims(), map.getNumSymbols(),
                       cast<AffineBinaryOpExpr>(expr).getRHS()),
        op->getOperands());
    require(compare(Predicate::sgt, divisor, get(0)),
            "a divisor of an affine map is {0}, but must be positive", divisor,
            divisor);
  });
}

void ShapeChecker::check(Operation *op) {
  if (keepsShape(op))
    return checkSameShapes(op);
  TypeSwitch<Operation *>(op)
      .Case([&](host::RequireOp earlier) { learn(earlier); })
      .Case([&](GenericOp generic) { checkGeneric(generic); })
      .Case([&](IndexingMapOpInterface mapped) { checkIndexingMaps(mapped); })
      .Case([&](tensor::ExpandShapeOp expand) { checkExpand(expand); })
      .Case([&](tensor::ReshapeOp reshape) { checkReshape(reshape); })
      .Case([&](tensor::ExtractSliceOp slice) {
        checkSlice(slice, slice.getSource());
      })
      .Case([&](tensor::InsertSliceOp slice) { checkInsertSlice(slice); })
      .Case([&](tensor::PadOp pad) { checkPad(pad); })
      .Case([&](tensor::ConcatOp concat) { checkConcat(concat); })
      .Case([&](tensor::ExtractOp extract) {
        checkElement(extract.getTensor(), extract.getIndices());
      })
      .Case([&](tensor::InsertOp insert) {
        checkElement(insert.getDest(), insert.getIndices());
      })
      .Case([&](tensor::EmptyOp empty) {
        for (Value size : empty.getDynamicSizes())
          requireNonNegative(size, "an extent of a new tensor");
      });
}
