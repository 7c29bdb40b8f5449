//===- Neighbour.cpp - Upstream ops that fusion can absorb ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Fusion/Neighbour.h"
#include "Analysis/Rounds.h"
#include "Analysis/Uniform.h"
#include "Support/Expr.h"
#include "Support/Float8.h"
#include "Support/Scalars.h"
#include "Transforms/Fusion/Refinement.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::norm;

Dims norm::substitute(ArrayRef<int64_t> dims,
                      const Substitution &substitution) {
  Dims result;
  for (int64_t dim : dims)
    if (dim != kUnitAxis)
      llvm::append_range(result, substitution[dim]);
  return result;
}

//===----------------------------------------------------------------------===//
// Recognition
//===----------------------------------------------------------------------===//

bool norm::isSupportedOperand(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? !tensor.getEncoding() &&
                      isSupportedElement(tensor.getElementType())
                : isSupportedElement(type);
}

static TypedAttr getSplatValue(Operation *op) {
  SplatElementsAttr splat;
  if (!matchPattern(op, m_Constant(&splat)))
    return {};
  return dyn_cast<TypedAttr>(splat.getSplatValue<Attribute>());
}

bool norm::isZeroOrEmpty(Value init) {
  Operation *op = init.getDefiningOp();
  if (isa_and_nonnull<tensor::ExpandShapeOp, tensor::CollapseShapeOp,
                      tensor::CastOp, linalg::FillOp>(op))
    return isZeroOrEmpty(op->getOperand(0));
  return isa_and_nonnull<tensor::EmptyOp>(op) || isUniformZero(init);
}

bool norm::hasConflictingExtents(Operation *op) {
  auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
  if (!linalgOp)
    return false;
  llvm::SmallDenseMap<AffineExpr, int64_t> extents;
  for (OpOperand &operand : op->getOpOperands())
    for (auto [expr, size] :
         llvm::zip(linalgOp.getMatchingIndexingMap(&operand).getResults(),
                   linalgOp.getShape(&operand)))
      if (isa<AffineDimExpr>(expr) && ShapedType::isStatic(size) &&
          extents.try_emplace(expr, size).first->second != size)
        return true;
  return false;
}

bool norm::isMultiplyAdd(Block &body) {
  if (body.getNumArguments() != 3 || body.back().getNumOperands() != 1 ||
      !llvm::all_of(llvm::make_pointer_range(body), isMemoryEffectFree))
    return false;
  Value lhs = body.getArgument(0), rhs = body.getArgument(1);
  Value out = body.getArgument(2);
  auto [add, term] = matchCombiner(body.back().getOperand(0), out);
  if (!isa_and_nonnull<arith::AddFOp>(add))
    return false;
  auto mul = term.getDefiningOp<arith::MulFOp>();
  if (!mul || lhs.getType() != rhs.getType() || isFloat8(lhs.getType()) ||
      out.getType().isF64() != lhs.getType().isF64())
    return false;
  auto factors = llvm::map_to_vector(mul->getOperands(), [](Value factor) {
    auto widen = factor.getDefiningOp<arith::ExtFOp>();
    return widen ? widen.getIn() : factor;
  });
  return llvm::is_contained(factors, lhs) && llvm::is_contained(factors, rhs);
}

/// Returns why the body of an elementwise linalg op cannot move, if it cannot.
static StringRef findObstacleInBody(Block &body) {
  StringRef obstacle;
  body.walk([&](Operation *op) {
    if ((isa<tensor::ExtractOp>(op) || isWrapping(op)) &&
        op->getBlock() == &body)
      return;
    if (!isMemoryEffectFree(op))
      obstacle = "its body has side effects";
    else if (!llvm::all_of(op->getOperandTypes(), isSupportedElement) ||
             !llvm::all_of(op->getResultTypes(), isSupportedElement))
      obstacle = "its body uses a value that is not a supported scalar";
  });
  return obstacle;
}

/// A constant 0 on a longer axis would take a slice.
std::optional<Dims> norm::getOperandIndexing(OpOperand &operand) {
  auto op = cast<linalg::LinalgOp>(operand.getOwner());
  std::optional<Dims> indexing =
      getIndexing(op.getMatchingIndexingMap(&operand));
  if (!indexing)
    return std::nullopt;
  for (auto [dim, size] : llvm::zip(*indexing, op.getShape(&operand)))
    if (dim == kUnitAxis && size != 1)
      return std::nullopt;
  return indexing;
}

LogicalResult Neighbour::describeElementwise() {
  numDims = cast<ShapedType>(op->getResult(0).getType()).getRank();
  Dims identity = getOtherDims({}, numDims);
  for (Value operand : op->getOperands())
    inputs.push_back(
        {operand, isa<TensorType>(operand.getType()) ? identity : Dims()});
  results.assign(op->getNumResults(), identity);
  return success(op->getNumRegions() == 0 && isMemoryEffectFree(op));
}

LogicalResult Neighbour::describeLinalg(StringRef &obstacle) {
  auto linalgOp = cast<linalg::LinalgOp>(op);
  Block &body = *linalgOp.getBlock();
  numDims = linalgOp.getNumLoops();
  Dims loops = getReductionLoops(op);
  if (isMultiplyAdd(body) || !reducesOneTerm(op))
    contracted = loops;
  if (isProduct() && !isMultiplyAdd(body)) {
    if (linalg::isaContractionOpInterface(linalgOp))
      obstacle = "it multiplies an unsupported combination of types";
    return failure();
  }

  for (OpOperand &operand : op->getOpOperands()) {
    std::optional<Dims> indexing = getOperandIndexing(operand);
    if (!indexing) {
      if (!isProduct()) // A convolution is no candidate.
        obstacle = "one of its maps is not a transpose or a broadcast";
      return failure();
    }
    DimSet dims = toDimSet(*indexing, numDims);
    DimSet summed = toDimSet(contracted, numDims);
    bool isInit = linalgOp.isDpsInit(&operand);
    if (isInit ? dims != ~toDimSet(loops, numDims) : summed.test(dims))
      return failure();
    if (isInit)
      results.push_back(*indexing);
    // The interface would claim that no linalg.map reads its destination.
    unsigned position = operand.getOperandNumber();
    if (position >= body.getNumArguments() ||
        body.getArgument(position).use_empty() ||
        (isInit && isProduct() && isZeroOrEmpty(operand.get())))
      continue;
    inputs.push_back({operand.get(), *indexing});
    aliases.push_back(body.getArgument(position));
  }
  return isProduct() ? success() : describeBody(obstacle);
}

LogicalResult Neighbour::describeBody(StringRef &obstacle) {
  Block &body = *cast<linalg::LinalgOp>(op).getBlock();
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op->getRegions(), captured);
  for (Value value : captured) {
    if (isa<TensorType>(value.getType()))
      continue;
    inputs.push_back({value, {}});
    aliases.push_back(value);
  }
  obstacle = findObstacleInBody(body);
  for (auto extract : body.getOps<tensor::ExtractOp>())
    if (obstacle.empty() && !isWrapping(extract) &&
        failed(describeGather(extract)))
      obstacle = "it gathers along more than one axis";
  return success(obstacle.empty());
}

std::optional<Neighbour> Neighbour::describe(Operation *op,
                                             StringRef *obstacle) {
  if (op->getNumResults() == 0 ||
      !llvm::all_of(op->getResultTypes(), llvm::IsaPred<RankedTensorType>))
    return std::nullopt;

  Neighbour neighbour(op);
  StringRef reason;
  bool described = false;
  if (isa<linalg::LinalgOp>(op))
    described = succeeded(neighbour.describeLinalg(reason));
  else if (OpTrait::hasElementwiseMappableTraits(op) || getSplatValue(op) ||
           isa<tensor::SplatOp>(op))
    described = succeeded(neighbour.describeElementwise());
  else if (isa<tosa::TosaOp>(op))
    described = succeeded(neighbour.describeTosa(reason));

  auto isSupportedOrShape = [](Type type) {
    return isSupportedOperand(type) || isa<tosa::shapeType>(type);
  };
  if (described && !(llvm::all_of(op->getOperandTypes(), isSupportedOrShape) &&
                     llvm::all_of(op->getResultTypes(), isSupportedOperand))) {
    described = false;
    reason = "it has an operand or a result of an unsupported type";
  }
  // A kernel reads a tensor of rank 0 itself, which the host could not.
  for (Input &input : neighbour.inputs)
    if (auto extract = input.value.getDefiningOp<tensor::ExtractOp>();
        extract && extract.getIndices().empty() &&
        isSupportedOperand(extract.getTensor().getType()))
      input.value = extract.getTensor();
  if (obstacle)
    *obstacle = reason;
  return described ? std::optional(neighbour) : std::nullopt;
}

std::optional<Neighbour> Neighbour::describeGeneric(GenericOp op) {
  if (op->hasAttr(NormDialect::kScheduleAttrName) ||
      llvm::any_of(op.getOps<DomainOpInterface>(),
                   llvm::IsaPred<AllReduceOp, DotOp, WindowSumOp>))
    return std::nullopt;
  Neighbour generic(op);
  generic.numDims = op.getNumDims();
  for (auto [index, input] : llvm::enumerate(op.getInputs()))
    generic.inputs.push_back({input, getInputIndexing(op, index)});
  for (unsigned index : llvm::seq(op.getNumResults()))
    generic.results.push_back(norm::getResultIndexing(op, index));
  return generic;
}

std::optional<Neighbour> Neighbour::describePointwise(GenericOp op,
                                                      bool mayTake) {
  bool isPointwise =
      llvm::all_of(op.getOps<DomainOpInterface>(),
                   [&](Operation *each) {
                     return isa<IndexOp>(each) ||
                            (mayTake && isa<TakeOp>(each) &&
                             !isGather(cast<TakeOp>(each)));
                   }) &&
      llvm::all_of(llvm::seq(op.getNumResults()),
                   [&](unsigned index) { return isFullSizeResult(op, index); });
  return isPointwise ? describeGeneric(op) : std::nullopt;
}

void Neighbour::readThroughBroadcasts(Operation *source) {
  for (Input &input : inputs) {
    Operation *producer = input.value.getDefiningOp();
    std::optional<Neighbour> move =
        producer ? describe(producer) : std::nullopt;
    if (!move || !move->onlyMovesData() ||
        getReshapeChain(move->inputs.front().value).front().getDefiningOp() !=
            source)
      continue;
    Dims own(move->numDims, kUnitAxis);
    for (auto [dim, ours] :
         llvm::zip_equal(move->results.front(), input.indexing))
      if (dim != kUnitAxis)
        own[dim] = ours;
    input = move->inputs.front();
    for (int64_t &dim : input.indexing)
      dim = dim == kUnitAxis ? dim : own[dim];
  }
}

//===----------------------------------------------------------------------===//
// Queries and code
//===----------------------------------------------------------------------===//

bool Neighbour::isUniform() const {
  return llvm::none_of(inputs, [](const Input &input) {
    return isa<TensorType>(input.value.getType());
  });
}

bool Neighbour::onlyMovesData() const {
  if (isa<tosa::IdentityOp, tosa::TileOp, tosa::TransposeOp>(op))
    return true;
  auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
  return linalgOp && inputs.size() == 1 &&
         isa<BlockArgument>(aliases.front()) &&
         llvm::equal(linalgOp.getBlock()->back().getOperands(), aliases);
}

OpFoldResult Neighbour::getExtent(OpBuilder &builder, int64_t dim) const {
  for (const Input &input : inputs)
    if (std::optional<int64_t> axis = findAxis(input.indexing, dim))
      return tensor::getMixedSize(builder, op->getLoc(), input.value, *axis);
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op))
    return tensor::getMixedSize(builder, op->getLoc(),
                                linalgOp.getDpsInits()[0],
                                *findAxis(results.front(), dim));
  ArrayRef<int64_t> shape =
      cast<ShapedType>(op->getResult(0).getType()).getShape();
  auto splat = dyn_cast<tensor::SplatOp>(op);
  return getMixedValues(shape, splat ? splat.getDynamicSizes() : ValueRange(),
                        builder.getContext())[dim];
}

SmallVector<Value> Neighbour::emit(GenericBuilder &generic, ValueRange elements,
                                   const Substitution &substitution) const {
  ImplicitLocOpBuilder &body = generic.body();
  Location loc = op->getLoc();
  auto types = llvm::map_to_vector(op->getResultTypes(), [](Type type) {
    return getElementTypeOrSelf(type);
  });

  if (TypedAttr value = getSplatValue(op))
    return {arith::ConstantOp::create(body, loc, value)};
  if (isa<tensor::SplatOp>(op))
    return {elements.front()};

  if (isProduct()) {
    Type type = types.front().isF64() ? types.front() : body.getF32Type();
    Expr sum(body, DotOp::create(body, loc, type, elements[0], elements[1],
                                 substitute(contracted, substitution)));
    if (elements.size() == 3)
      sum = sum + sum.wrap(elements[2]).to(type);
    return {sum.to(types.front())};
  }

  if (isReduction()) {
    // The other results are unused.
    SmallVector<Value> values(types.size());
    Value element = term ? emitBody(body, elements, substitution, term).front()
                         : elements.front();
    values.front() =
        emitReduction(body, element, readsInit ? elements.back() : Value(),
                      substitute(reduced, substitution));
    return values;
  }
  if (auto other = dyn_cast<GenericOp>(op)) {
    IRMapping mapping;
    mapping.map(other.getBody()->getArguments(), elements);
    SmallVector<Value> yielded = generic.inlineBody(other, mapping);
    for (auto original : other.getOps<DomainOpInterface>())
      cast<DomainOpInterface>(mapping.lookup(original.getOperation()))
          .setDims(substitute(original.getDims(), substitution));
    return yielded;
  }
  if (isa<tosa::TosaOp>(op))
    return {emitTosa(body, elements)};

  auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
  if (!linalgOp) {
    Operation *scalar = body.clone(*op);
    scalar->setOperands(elements);
    for (auto [result, type] : llvm::zip_equal(scalar->getResults(), types))
      result.setType(type);
    return scalar->getResults();
  }

  return emitBody(body, elements, substitution,
                  linalgOp.getBlock()->back().getOperands());
}

SmallVector<Value> Neighbour::emitBody(ImplicitLocOpBuilder &body,
                                       ValueRange elements,
                                       const Substitution &substitution,
                                       ValueRange outputs) const {
  IRMapping mapping;
  mapping.map(aliases, elements.take_front(aliases.size()));
  for (Operation &nested :
       cast<linalg::LinalgOp>(op).getBlock()->without_terminator()) {
    if (llvm::is_contained(accumulating, &nested) ||
        (nested.getNumResults() == 1 && mapping.contains(nested.getResult(0))))
      continue;
    if (isWrapping(&nested))
      mapping.map(nested.getResult(0),
                  mapping.lookupOrDefault(nested.getOperand(0)));
    else if (auto index = dyn_cast<linalg::IndexOp>(nested))
      mapping.map(index.getResult(),
                  IndexOp::create(body, index.getLoc(), body.getIndexType(),
                                  substitution[index.getDim()])
                      .getResult());
    else if (const auto *found = gathers.find(&nested); found != gathers.end())
      mapping.map(
          nested.getResult(0),
          emitGather(body, found->second, elements[found->second.input],
                     mapping.lookup(nested.getOperand(1 + found->second.axis)),
                     substitution));
    else
      body.clone(nested, mapping);
  }
  return llvm::map_to_vector(
      outputs, [&](Value value) { return mapping.lookup(value); });
}
