//===- FoldBatchNorm.cpp - Fold BatchNorm into constant weights -----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A *channel* is a position along the axes that the BatchNorm keeps. The pass
// follows those axes back to a product, and through its maps to the weights, so
// it knows no op by name.
//
//===----------------------------------------------------------------------===//

#include "NormDialect/Transforms/Passes.h"
#include "Transforms/Constants.h"
#include "Transforms/Fusion/Dependences.h"
#include "Transforms/Fusion/Refinement.h"
#include "Transforms/Order.h"
#include "Transforms/PassStatistics.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::norm;

namespace mlir::norm {
#define GEN_PASS_DEF_NORMFOLDBATCHNORMPASS
#include "NormDialect/Transforms/Passes.h.inc"
} // namespace mlir::norm

static ArrayRef<int64_t> getShape(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getShape();
}

static Dims gather(ArrayRef<int64_t> values, ArrayRef<int64_t> positions) {
  return llvm::map_to_vector(
      positions, [&](int64_t position) { return values[position]; });
}

static Dims withoutUnitAxes(ArrayRef<int64_t> axes, Value tensor) {
  return llvm::filter_to_vector(
      axes, [&](int64_t axis) { return getShape(tensor)[axis] != 1; });
}

//===----------------------------------------------------------------------===//
// The path from the product to the BatchNorm
//===----------------------------------------------------------------------===//

namespace {
/// An op that reshapes or transposes `source`, or adds a constant to it.
struct Step {
  Operation *op;
  Value source;
  /// Other than for a reshape: the dimensions of the source and of the result.
  Dims from = {}, to = {};
  /// For an addition: the constant and its dimensions.
  std::optional<ConstantView> added = std::nullopt;
  Dims addedDims = {};
};
} // namespace

static bool isAddition(const Neighbour &neighbour) {
  Operation *op = neighbour.getOp();
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op)) {
    Block &body = *linalgOp.getBlock();
    op = &body.front();
    if (op->getNextNode() != &body.back() ||
        !llvm::equal(op->getResults(), body.back().getOperands()))
      return false;
  }
  return isa<arith::AddFOp>(op) && neighbour.getInputs().size() == 2;
}

static std::optional<Step> matchStep(Operation *op) {
  if (isReshape(op))
    return Step{op, op->getOperand(0)};
  std::optional<Neighbour> neighbour =
      op ? Neighbour::describe(op) : std::nullopt;
  if (!neighbour)
    return std::nullopt;
  ArrayRef<Neighbour::Input> inputs = neighbour->getInputs();
  const Dims &result = neighbour->getResultIndexing(0);
  if (neighbour->onlyMovesData())
    return Step{op, inputs[0].value, inputs[0].indexing, result};
  if (!isAddition(*neighbour))
    return std::nullopt;
  for (unsigned index : {0, 1}) {
    const Neighbour::Input &source = inputs[index], &other = inputs[1 - index];
    if (auto added = ConstantView::match(other.value);
        added && source.indexing == result)
      return Step{op, source.value, result, result, added, other.indexing};
  }
  return std::nullopt;
}

static linalg::LinalgOp matchProduct(Value value) {
  auto op = value.getDefiningOp<linalg::LinalgOp>();
  bool isProduct = op && op.hasPureTensorSemantics() &&
                   op.getNumReductionLoops() != 0 &&
                   isMultiplyAdd(*op.getBlock());
  return isProduct ? op : linalg::LinalgOp();
}

/// Returns the axes of the source of `step` that its result's `axes` are made
/// of, in order, if they are made of whole axes.
static std::optional<Dims> getSourceAxes(const Step &step, const Dims &axes) {
  Dims sources;
  if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(step.op)) {
    for (int64_t axis : axes)
      llvm::append_range(sources, collapse.getReassociationIndices()[axis]);
  } else if (auto expand = dyn_cast<tensor::ExpandShapeOp>(step.op)) {
    auto groups = expand.getReassociationIndices();
    for (ArrayRef<int64_t> rest = axes; !rest.empty();) {
      auto *group = llvm::find_if(groups, [&](ArrayRef<int64_t> members) {
        return llvm::is_contained(members, rest.front());
      });
      Dims whole = withoutUnitAxes(*group, expand);
      if (rest.take_front(whole.size()) != ArrayRef(whole))
        return std::nullopt;
      rest = rest.drop_front(whole.size());
      sources.push_back(group - groups.begin());
    }
  } else if (isa<tensor::CastOp>(step.op)) {
    sources = axes;
  } else {
    for (int64_t axis : axes) {
      const int64_t *source = llvm::find(step.from, step.to[axis]);
      if (source == step.from.end())
        return std::nullopt;
      sources.push_back(source - step.from.begin());
    }
  }
  return withoutUnitAxes(sources, step.source);
}

/// Returns true if `use` is a destination that only gives a shape.
static bool isOverwritten(OpOperand &use) {
  std::optional<Neighbour> user = Neighbour::describe(use.getOwner());
  auto linalgOp = dyn_cast<linalg::LinalgOp>(use.getOwner());
  return user && linalgOp && linalgOp.isDpsInit(&use) &&
         linalgOp.getMatchingBlockArgument(&use).use_empty();
}

/// Returns true if more than one use reads the elements of `tensor`.
static bool isShared(Value tensor) {
  return llvm::count_if(tensor.getUses(), [](OpOperand &use) {
           Operation *user = use.getOwner();
           return !isa<tensor::DimOp>(user) && !isOverwritten(use);
         }) > 1;
}

//===----------------------------------------------------------------------===//
// Folding
//===----------------------------------------------------------------------===//

namespace {
/// Folds one BatchNorm. All but `rewrite` leave the IR as it is, and return the
/// obstacle if they meet one.
class Folder {
public:
  explicit Folder(BatchNormInferenceOp op) : op(op) {}

  /// Returns true if the input comes from a product.
  bool findMatmul();
  StringRef prepare();
  void rewrite(RewriterBase &rewriter);

private:
  StringRef readParameters();
  StringRef followChannels();
  StringRef scaleWeights();
  StringRef computeInit();

  /// Adds `view`, whose axes are the dimensions `dims`, to the constant that
  /// reaches the BatchNorm. The channels run along `channelDims`.
  LogicalResult addOffset(const ConstantView &view, ArrayRef<int64_t> dims,
                          ArrayRef<int64_t> channelDims,
                          ArrayRef<int64_t> channelShape);

  BatchNormInferenceOp op;
  linalg::LinalgOp product;
  /// From the BatchNorm backwards.
  std::vector<Step> steps;
  /// Per channel, the output is (product + offset) * factor + bias.
  std::vector<double> offsets, factors, biases;
  /// The axes of the product that the channels run along, and their extents.
  Dims axes, extents;
  OpOperand *weights = nullptr;
  TypedAttr newWeights, newInit;
};
} // namespace

bool Folder::findMatmul() {
  Value value = op.getInput();
  while (std::optional<Step> step = matchStep(value.getDefiningOp())) {
    steps.push_back(*step);
    value = step->source;
  }
  product = matchProduct(value);
  return static_cast<bool>(product);
}

StringRef Folder::readParameters() {
  std::vector<double> variances;
  for (auto [parameter, elements] :
       {std::pair<Value, std::vector<double> *>(op.getMean(), &offsets),
        {op.getVariance(), &variances},
        {op.getScale(), &factors},
        {op.getBias(), &biases}}) {
    if (!parameter)
      continue;
    std::optional<ConstantView> view = ConstantView::match(parameter);
    if (!view || !view->hasStaticShape())
      return "a parameter is not a constant";
    *elements = view->getElements();
  }
  factors.resize(offsets.size(), 1);
  biases.resize(offsets.size(), 0);
  double epsilon = op.getEpsilon().convertToDouble();
  for (auto [offset, factor, variance] :
       llvm::zip_equal(offsets, factors, variances)) {
    offset = -offset;
    factor /= std::sqrt(variance + epsilon);
  }
  return {};
}

LogicalResult Folder::addOffset(const ConstantView &view,
                                ArrayRef<int64_t> dims,
                                ArrayRef<int64_t> channelDims,
                                ArrayRef<int64_t> channelShape) {
  ConstantView channels = view;
  channels.shape = llvm::to_vector(channelShape);
  channels.strides.assign(channelDims.size(), 0);
  for (auto [dim, size, stride] :
       llvm::zip_equal(dims, view.shape, view.strides)) {
    if (size == 1 || stride == 0)
      continue;
    size_t axis = llvm::find(channelDims, dim) - channelDims.begin();
    if (axis == channelDims.size() || channelShape[axis] != size)
      return failure();
    channels.strides[axis] = stride;
  }
  if (!channels.hasStaticShape() || ShapedType::getNumElements(channelShape) !=
                                        static_cast<int64_t>(offsets.size()))
    return failure();
  for (auto [offset, term] : llvm::zip_equal(offsets, channels.getElements()))
    offset += term;
  return success();
}

StringRef Folder::followChannels() {
  Value input = op.getInput();
  if (isShared(input))
    return "the product has another user";
  axes = withoutUnitAxes(getOtherDims(op.getAxes(), getShape(input).size()),
                         input);
  for (const Step &step : steps) {
    if (isShared(step.source))
      return "the product has another user";
    if (step.added &&
        failed(addOffset(*step.added, step.addedDims, gather(step.to, axes),
                         gather(getShape(step.source), axes))))
      return "the constant added to the product is not one per channel";
    std::optional<Dims> sources = getSourceAxes(step, axes);
    if (!sources)
      return "its channels are not whole axes of the product";
    axes = *sources;
  }
  return {};
}

/// Returns the axis of `operand` that each of the product's `axes` indexes, if
/// it has them all.
static std::optional<Dims> getOperandAxes(linalg::LinalgOp product,
                                          OpOperand *operand,
                                          ArrayRef<int64_t> axes) {
  AffineMap resultMap =
      product.getMatchingIndexingMap(product.getDpsInitOperand(0));
  AffineMap map = product.getMatchingIndexingMap(operand);
  Dims found;
  for (int64_t axis : axes) {
    std::optional<unsigned> position =
        map.getResultPosition(resultMap.getResult(axis));
    if (!position || llvm::is_contained(found, *position))
      return std::nullopt;
    found.push_back(*position);
  }
  return found;
}

StringRef Folder::scaleWeights() {
  StringRef obstacle = "neither operand of the product is a constant";
  for (OpOperand *operand :
       llvm::to_vector(llvm::reverse(product.getDpsInputOperands()))) {
    auto type = dyn_cast<RankedTensorType>(operand->get().getType());
    std::optional<ConstantView> view = ConstantView::match(operand->get());
    if (!type || !view || !view->hasStaticShape())
      continue;
    obstacle = "the weights do not vary along its channels";
    std::optional<Dims> weightAxes = getOperandAxes(product, operand, axes);
    if (!weightAxes)
      continue;
    extents = gather(view->shape, *weightAxes);
    if (ShapedType::getNumElements(extents) !=
        static_cast<int64_t>(factors.size()))
      continue;

    SmallVector<int64_t> channelStrides(type.getRank());
    for (auto [axis, stride] :
         llvm::zip_equal(*weightAxes, computeSuffixProduct(extents)))
      channelStrides[axis] = stride;
    std::vector<double> elements = view->getElements();
    auto element = elements.begin();
    forEachOffset(view->shape, channelStrides,
                  [&](int64_t channel) { *element++ *= factors[channel]; });
    weights = operand;
    newWeights = roundToConstant(elements, type, view->resource);
    return newWeights ? "" : "a folded weight would not be finite";
  }
  return obstacle;
}

StringRef Folder::computeInit() {
  Value init = product.getDpsInits().front();
  if (!isZeroOrEmpty(init)) {
    std::optional<ConstantView> view = ConstantView::match(init);
    if (!view || failed(addOffset(*view, getOtherDims({}, view->shape.size()),
                                  axes, extents)))
      return "the product does not start from one constant per channel";
  }
  std::vector<double> elements;
  for (auto [offset, factor, bias] : llvm::zip_equal(offsets, factors, biases))
    elements.push_back(offset * factor + bias);
  newInit = roundToConstant(
      elements, RankedTensorType::get(extents, getElementTypeOrSelf(init)));
  return newInit ? "" : "a folded bias would not be finite";
}

StringRef Folder::prepare() {
  Type from = getElementTypeOrSelf(op.getInput()),
       to = getElementTypeOrSelf(op.getOutput());
  if (from != to && from.getIntOrFloatBitWidth() <= to.getIntOrFloatBitWidth())
    return "the product's type cannot hold its output";
  for (auto stage : {&Folder::readParameters, &Folder::followChannels,
                     &Folder::scaleWeights, &Folder::computeInit})
    if (StringRef obstacle = (this->*stage)(); !obstacle.empty())
      return obstacle;
  return {};
}

/// Broadcasts `constant` to the type of `like`, where it runs along `axes`.
static Value broadcastLike(ImplicitLocOpBuilder &builder, TypedAttr constant,
                           ArrayRef<int64_t> axes, Value like) {
  auto type = cast<RankedTensorType>(like.getType());
  Value source = arith::ConstantOp::create(builder, constant);
  Value empty = tensor::EmptyOp::create(
      builder, tensor::getMixedSizes(builder, builder.getLoc(), like),
      type.getElementType(), type.getEncoding());
  SmallVector<AffineMap> maps = {
      getIndexingMap(axes, type.getRank(), builder.getContext()),
      builder.getMultiDimIdentityMap(type.getRank())};
  SmallVector<utils::IteratorType> iterators(type.getRank(),
                                             utils::IteratorType::parallel);
  return linalg::GenericOp::create(
             builder, TypeRange(type), source, empty, maps, iterators,
             [](OpBuilder &body, Location loc, ValueRange elements) {
               linalg::YieldOp::create(body, loc, elements.front());
             })
      .getResult(0);
}

void Folder::rewrite(RewriterBase &rewriter) {
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  auto replace = [&](Operation *old, Value value) {
    rewriter.replaceAllOpUsesWith(
        old, castTensor(builder, value, old->getResult(0).getType()));
    eraseWithDeadOperands(rewriter, old);
  };

  builder.setInsertionPoint(op);
  Value output = op.getInput();
  auto type =
      op.getInput().getType().clone(getElementTypeOrSelf(op.getOutput()));
  if (type != output.getType())
    output = arith::TruncFOp::create(builder, type, output);
  replace(op, output);

  for (const Step &step : steps) {
    if (!step.added)
      continue;
    builder.setInsertionPoint(step.op);
    replace(step.op, step.source);
  }

  builder.setInsertionPoint(product);
  SmallVector<Value> operands = product->getOperands();
  operands[weights->getOperandNumber()] =
      arith::ConstantOp::create(builder, newWeights);
  operands.back() = broadcastLike(builder, newInit, axes, operands.back());
  Operation *folded = builder.clone(*product);
  folded->setOperands(operands);
  replace(product, folded->getResult(0));
}

namespace {
struct FoldBatchNormPass
    : norm::impl::NormFoldBatchNormPassBase<FoldBatchNormPass> {
  void runOnOperation() override {
    if (failed(verifyOrder(getOperation())))
      return signalPassFailure();
    IRRewriter rewriter(&getContext());
    getOperation()->walk([&](BatchNormInferenceOp op) {
      Folder folder(op);
      if (op->use_empty() || !folder.findMatmul())
        return;
      if (StringRef obstacle = folder.prepare(); !obstacle.empty()) {
        emitRemark(op.getLoc())
            << "did not fold " << op->getName().getStringRef() << ": "
            << obstacle;
        return;
      }
      folder.rewrite(rewriter);
      addTo(numFolded, 1);
    });
  }
};
} // namespace
