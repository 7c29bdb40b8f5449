//===- CheckShapes.cpp - Run-time checks of what ops require of extents ---===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// One walk in program order gives each tensor's extents as index arithmetic on
// the extents of the arguments, and checks each op against those.
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToHost/HostPasses.h"
#include "Conversion/NormToHost/Signature.h"
#include "Dialect/Norm/Domain.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Interfaces/IndexingMapOpInterface.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::norm;
using Predicate = arith::CmpIPredicate;

namespace mlir::norm {
#define GEN_PASS_DEF_HOSTCHECKSHAPESPASS
#include "Conversion/NormToHost/HostPasses.h.inc"
} // namespace mlir::norm

/// An OpFoldResult as the key of a map.
using Number = llvm::PointerUnion<Attribute, Value>;

namespace {
/// A number, and what a message calls it.
struct Quantity {
  OpFoldResult value;
  std::string name;
};

class ShapeChecker {
public:
  explicit ShapeChecker(Entry entry);
  void run();

private:
  void inferResults(Operation *op);
  std::optional<Extents> infer(OpResult result);
  Extents getExtents(Value tensor);
  Value resolve(tensor::DimOp dim);
  Quantity getAxis(Value tensor, int64_t axis);
  Quantity getQuantity(OpFoldResult value, const Twine &otherwise);

  void simplify(tensor::ReshapeOp op);

  void check(Operation *op);
  void checkSameShapes(Operation *op);
  void checkGeneric(GenericOp op);
  void checkIndexingMaps(IndexingMapOpInterface op);
  void checkExpand(tensor::ExpandShapeOp op);
  void checkReshape(tensor::ReshapeOp op);
  void checkSlice(OffsetSizeAndStrideOpInterface op, Value whole);
  void checkInsertSlice(tensor::InsertSliceOp op);
  void checkPad(tensor::PadOp op);
  void checkConcat(tensor::ConcatOp op);
  void checkElement(Value tensor, ValueRange indices);

  void require(Value condition, const Twine &message, OpFoldResult first,
               OpFoldResult second);
  void requireEqual(Quantity lhs, Quantity rhs);
  void requireNonNegative(OpFoldResult number, const Twine &name);
  /// Checks that `position` is within `axis`, unless `unused` holds.
  void requireWithin(Value position, const Quantity &axis, Value unused);

  Value get(OpFoldResult value) {
    return getValueOrCreateConstantIndexOp(builder, builder.getLoc(), value);
  }
  Value get(int64_t number) { return get(builder.getIndexAttr(number)); }
  template <typename OpTy, typename... Args>
  Value fold(Args... args) {
    return builder.createOrFold<OpTy>(args...);
  }
  Value compare(Predicate predicate, Value lhs, Value rhs) {
    return fold<arith::CmpIOp>(predicate, lhs, rhs);
  }
  Value isZero(Value value) { return compare(Predicate::eq, value, get(0)); }
  Value multiply(ArrayRef<OpFoldResult> factors);

  func::FuncOp function;
  Signature signature;
  ImplicitLocOpBuilder builder;
  DenseMap<Value, Extents> extents;
  /// The names of the arguments' dynamic extents.
  DenseMap<Number, std::string> names;
  /// The pairs that a check outside any control flow has compared.
  DenseSet<std::pair<Number, Number>> knownEqual;
};
} // namespace

//===----------------------------------------------------------------------===//
// Extents
//===----------------------------------------------------------------------===//

ShapeChecker::ShapeChecker(Entry entry)
    : function(entry.function), signature(entry.op),
      builder(function.getLoc(), function.getContext()) {}

static bool isRankedTensor(Value value) {
  return isa<RankedTensorType>(value.getType());
}

static int64_t getRank(Value tensor) {
  return cast<RankedTensorType>(tensor.getType()).getRank();
}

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

/// Gives the users of `dim` what is known of it, and returns that.
Value ShapeChecker::resolve(tensor::DimOp dim) {
  std::optional<int64_t> axis = getConstantIntValue(dim.getIndex());
  auto it = extents.find(dim.getSource());
  if (!axis || it == extents.end() ||
      static_cast<size_t>(*axis) >= it->second.size())
    return dim;
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(dim);
  Value known = get(it->second[*axis]);
  if (known != dim)
    dim.replaceAllUsesWith(known);
  return known;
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
  Extents inferred = shapes[result.getResultNumber()];
  for (Operation *made = op->getPrevNode(); made != previous;
       made = made->getPrevNode()) {
    if (auto dim = dyn_cast<tensor::DimOp>(made))
      llvm::replace(inferred, OpFoldResult(dim.getResult()),
                    OpFoldResult(resolve(dim)));
  }
  return inferred;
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
      if (ShapedType::isStatic(size))
        extent = builder.getIndexAttr(size);
    extents[result] = *inferred;
  }
}

Quantity ShapeChecker::getQuantity(OpFoldResult value, const Twine &otherwise) {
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
  std::string text = message.str();
  if (auto at = builder.getLoc()->findInstanceOf<FileLineColLoc>())
    text += (" (for the op at " + llvm::sys::path::filename(at.getFilename()) +
             ":" + Twine(at.getLine()) + ")")
                .str();
  Value firstValue = get(first);
  host::RequireOp::create(builder, condition, text, firstValue, get(second));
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

void ShapeChecker::requireNonNegative(OpFoldResult number, const Twine &name) {
  if (names.contains(number))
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
    if (divisor > 1) {
      Value extent = get(axis.value);
      require(isZero(fold<arith::RemUIOp>(extent, get(divisor))),
              axis.name + " is {0}, but must be a multiple of {1}", extent,
              builder.getIndexAttr(divisor));
    }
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
    if (isZeroInteger(offset) && isOneInteger(stride) && size == axis.value)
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

void ShapeChecker::check(Operation *op) {
  if (keepsShape(op))
    return checkSameShapes(op);
  TypeSwitch<Operation *>(op)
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

//===----------------------------------------------------------------------===//
// The walk
//===----------------------------------------------------------------------===//

static void eraseDeadOps(func::FuncOp function) {
  function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });
}

/// Takes the shape out of its tensor, where no later pass could follow it.
void ShapeChecker::simplify(tensor::ReshapeOp op) {
  Value source = op.getSource();
  if (!isRankedTensor(source) || !isRankedTensor(op) || getRank(source) == 0 ||
      getRank(op) == 0)
    return;
  auto type = cast<RankedTensorType>(op.getType());
  auto joinAll = [](Value tensor) {
    return SmallVector<ReassociationIndices>{
        llvm::to_vector<2>(llvm::seq(getRank(tensor)))};
  };
  builder.setLoc(op.getLoc());
  builder.setInsertionPoint(op);
  if (getRank(source) > 1)
    source = tensor::CollapseShapeOp::create(builder, source, joinAll(source));
  Value result = fold<tensor::CastOp>(type.clone(type.hasStaticShape()
                                                     ? type.getNumElements()
                                                     : ShapedType::kDynamic),
                                      source);
  if (type.getRank() > 1)
    result = tensor::ExpandShapeOp::create(
        builder, type, result, joinAll(op),
        conformExtents(builder, op.getLoc(), getExtents(op), type));
  op.replaceAllUsesWith(result);
  op.erase();
}

void ShapeChecker::run() {
  // A check in the scalar body of an op would keep that op from fusing.
  SmallVector<Operation *> ops;
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!op->hasTrait<OpTrait::IsTerminator>())
      ops.push_back(op);
    return isa<RegionBranchOpInterface>(op) ? WalkResult::advance()
                                            : WalkResult::skip();
  });

  for (Value argument : llvm::reverse(function.getArguments()))
    if (isRankedTensor(argument))
      for (auto [axis, extent] : llvm::enumerate(getExtents(argument)))
        if (isa<Value>(extent))
          names.insert({extent, getAxis(argument, axis).name});

  for (Operation *op : ops) {
    builder.setLoc(op->getLoc());
    if (auto dim = dyn_cast<tensor::DimOp>(op)) {
      resolve(dim);
      continue;
    }
    builder.setInsertionPoint(op);
    inferResults(op);
    check(op);
  }
  for (Operation *op : ops)
    if (auto reshape = dyn_cast<tensor::ReshapeOp>(op))
      simplify(reshape);
  eraseDeadOps(function);
}

namespace {
struct CheckShapesPass : norm::impl::HostCheckShapesPassBase<CheckShapesPass> {
  void runOnOperation() override {
    for (Entry entry : getEntries(getOperation()))
      ShapeChecker(entry).run();
  }
};
} // namespace
