//===- ProgramBuilder.cpp - Builds a random function and its arguments ----===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A seed must give one program under every compiler, so no two operands of a
// call both draw from `random` or create ops.
//
//===----------------------------------------------------------------------===//

#include "ProgramBuilder.h"
#include "NormDialect/Dialect/NormDialect.h"
#include "NormDialect/Dialect/NormOps.h"
#include "Reference/Array.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::test;
using reference::getComplement;

/// Keeps the reference's matrix products, and their operands, small.
constexpr int64_t kMaxMultiplies = 1 << 21;

Axes test::select(ArrayRef<Axis> axes, ArrayRef<int64_t> positions) {
  return llvm::map_to_vector(positions,
                             [&](int64_t position) { return axes[position]; });
}

Shape test::getExtents(ArrayRef<Axis> axes) {
  return llvm::map_to_vector(axes, [](Axis axis) { return axis.extent; });
}

RankedTensorType test::getTensorType(ArrayRef<Axis> axes, Type element) {
  Shape shape;
  for (Axis axis : axes)
    shape.push_back(axis.dynamic ? ShapedType::kDynamic : axis.extent);
  return RankedTensorType::get(shape, element);
}

AffineMap test::getMap(ArrayRef<int64_t> dims, int64_t rank,
                       MLIRContext *context) {
  return AffineMap::getMultiDimMapWithTargets(
      rank, SmallVector<unsigned>(dims.begin(), dims.end()), context);
}

//===----------------------------------------------------------------------===//
// Arguments and results
//===----------------------------------------------------------------------===//

ProgramBuilder::ProgramBuilder(MLIRContext &context, uint64_t seed)
    : random(seed), builder(UnknownLoc::get(&context), &context) {
  context.loadDialect<NormDialect, func::FuncDialect, linalg::LinalgDialect,
                      math::MathDialect, scf::SCFDialect>();
  program.module = ModuleOp::create(builder.getLoc());
  builder.setInsertionPointToStart(program.module->getBody());
  function =
      func::FuncOp::create(builder, "random", builder.getFunctionType({}, {}));
  builder.setInsertionPointToStart(function.addEntryBlock());
}

Type ProgramBuilder::pickFloatType() {
  Type f32 = builder.getF32Type(), bf16 = builder.getBF16Type();
  return random.pick<Type>(
      {builder.getF16Type(), bf16, f32, f32, builder.getF64Type()});
}

Value ProgramBuilder::addScalarArgument(Type type,
                                        const Distribution &distribution) {
  program.arguments.push_back(
      generate(NumberType::get(type).value_or(kF32), {}, distribution, random));
  return function.front().addArgument(type, builder.getLoc());
}

Tensor ProgramBuilder::addArgument(const Axes &axes, Type element,
                                   const Distribution &distribution) {
  program.arguments.push_back(generate(NumberType::get(element).value_or(kF32),
                                       getExtents(axes), distribution, random));
  return {function.front().addArgument(getTensorType(axes, element),
                                       builder.getLoc()),
          axes};
}

Tensor ProgramBuilder::addHostileArgument(const Axes &axes, Type element) {
  // The greatest offset that leaves some bits for the deviations.
  double offset = element.isBF16()  ? 30
                  : element.isF16() ? 200
                  : element.isF32() ? 1e4
                                    : 1e10;
  // Squares of the first overflow, and those of the second underflow.
  double huge = element.isF16() ? 4e3 : element.isF64() ? 1e300 : 1e30;
  double tiny = 1 / huge;
  Tensor tensor = addArgument(
      axes, element,
      random.pick<Distribution>({{0, huge, huge},
                                 {0, tiny, tiny},
                                 {0, 1, 2},
                                 {0, 1, 2},
                                 {0, 1, offset / 8},
                                 {offset, 1, 0},
                                 {-offset, 1, 1},
                                 {0, 1e-3, 1e-3},
                                 {element.isF16() ? 1234 : 1e10, 0, 0},
                                 {0.1, 0, 0}}));
  HostTensor &data = program.arguments.back();
  if (data.size() > 0 && random.chance(20)) {
    int64_t index = random.chance(30) ? 0 : random.below(data.size());
    data.set(index,
             random.pick<Real>({8000, -8000, 1000, huge, NAN, INFINITY}));
  }
  return tensor;
}

void ProgramBuilder::chooseLayout(unsigned index) {
  auto type = dyn_cast<RankedTensorType>(function.getArgument(index).getType());
  if (!type)
    return;
  const HostTensor &data = program.arguments[index];
  if (random.chance(8) && type.getRank() > 0) {
    Shape order = random.chance(25) ? random.permutation(type.getRank())
                                    : getComplement({}, type.getRank());
    Shape strides(order.size());
    int64_t stride = random.chance(15) ? 2 : 1;
    for (int64_t axis : llvm::reverse(order)) {
      strides[axis] = stride;
      stride *= std::max<int64_t>(data.getShape()[axis], 1);
      stride += random.pick<int64_t>({0, 1, 8, 16});
    }
    function.setArgAttr(index, NormDialect::kStridesAttrName,
                        builder.getDenseI64ArrayAttr(strides));
  } else if (random.chance(8)) {
    auto least = static_cast<int64_t>(data.getType().getBytes());
    function.setArgAttr(index, NormDialect::kAlignmentAttrName,
                        builder.getI64IntegerAttr(
                            std::max<int64_t>(least, random.pick({1, 4, 8}))));
  }
}

/// Makes some of the norms collectives, which then run on a single rank.
static void addCommunicator(func::FuncOp function, Random &random) {
  Value comm = function.front().addArgument(
      CommType::get(function.getContext()), function.getLoc());
  function.setType(function.getFunctionType().clone(
      function.front().getArgumentTypes(), function.getResultTypes()));
  function.walk([&](Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case<LayerNormOp, RMSNormOp, L2NormOp, GroupNormOp, LayerNormGradOp,
              RMSNormGradOp, L2NormGradOp, GroupNormGradOp>([&](auto sharded) {
          if (random.chance(75))
            sharded.getCommAndScaleMutable().assign(
                norm::detail::getPresent({comm, sharded.getScale()}));
        });
  });
}

Program ProgramBuilder::finish() {
  SmallVector<Value> values =
      llvm::map_to_vector(results, [](const Tensor &t) { return t.value; });
  func::ReturnOp::create(builder, values);
  function.setType(builder.getFunctionType(function.front().getArgumentTypes(),
                                           ValueRange(values).getTypes()));

  SmallVector<bool> taken(results.size());
  for (BlockArgument argument : function.getArguments()) {
    unsigned index = argument.getArgNumber();
    int64_t result = random.below(static_cast<int64_t>(results.size()));
    if (taken[result] || values[result].getType() != argument.getType() ||
        program.arguments[index].getShape() !=
            ArrayRef(getExtents(results[result].axes)) ||
        !random.chance(50)) {
      chooseLayout(index);
      continue;
    }
    taken[result] = true;
    function.setArgAttr(index, NormDialect::kInplaceAttrName,
                        builder.getI64IntegerAttr(result));
  }
  if (random.chance(12)) {
    addCommunicator(function, random);
    program.arguments.emplace_back(kF32, Shape());
  }
  return std::move(program);
}

//===----------------------------------------------------------------------===//
// Destinations and broadcasts
//===----------------------------------------------------------------------===//

Value ProgramBuilder::createEmpty(ArrayRef<OpFoldResult> sizes,
                                  const Axes &axes, Type type) {
  SmallVector<Value> dynamicSizes;
  for (auto [size, axis] : llvm::zip_equal(sizes, axes))
    if (axis.dynamic)
      dynamicSizes.push_back(cast<Value>(size));
  return tensor::EmptyOp::create(builder, getTensorType(axes, type),
                                 dynamicSizes);
}

static SmallVector<OpFoldResult> getSizes(ImplicitLocOpBuilder &builder,
                                          const Tensor &tensor) {
  SmallVector<OpFoldResult> sizes;
  for (auto [position, axis] : llvm::enumerate(tensor.axes))
    sizes.push_back(axis.dynamic ? OpFoldResult(tensor::DimOp::create(
                                       builder, tensor.value,
                                       static_cast<int64_t>(position)))
                                 : builder.getIndexAttr(axis.extent));
  return sizes;
}

Value ProgramBuilder::createEmptyLike(const Tensor &tensor, Type element) {
  return createEmpty(getSizes(builder, tensor), tensor.axes, element);
}

Value ProgramBuilder::createReduced(const Tensor &input,
                                    ArrayRef<int64_t> positions, Type element) {
  Shape kept = getComplement(positions, input.getRank());
  SmallVector<OpFoldResult> sizes = getSizes(builder, input);
  return createEmpty(
      llvm::map_to_vector(kept, [&](int64_t axis) { return sizes[axis]; }),
      select(input.axes, kept), element);
}

Value ProgramBuilder::createFilled(Value empty, double number) {
  auto type = cast<ShapedType>(empty.getType());
  FloatAttr attr = builder.getFloatAttr(type.getElementType(), number);
  if (type.hasStaticShape() && random.chance(50))
    return arith::ConstantOp::create(builder,
                                     DenseElementsAttr::get(type, attr));
  Value scalar = arith::ConstantOp::create(builder, attr);
  return linalg::FillOp::create(builder, scalar, empty).getResult(0);
}

Value ProgramBuilder::broadcastLike(const Tensor &part,
                                    ArrayRef<int64_t> positions,
                                    const Tensor &whole) {
  if (part.getRank() == whole.getRank())
    return part.value;
  Value empty = createEmptyLike(whole, part.getElementType());
  return linalg::BroadcastOp::create(builder, part.value, empty,
                                     getComplement(positions, whole.getRank()))
      ->getResult(0);
}

//===----------------------------------------------------------------------===//
// Ops that move elements
//===----------------------------------------------------------------------===//

Tensor ProgramBuilder::transpose(const Tensor &input,
                                 ArrayRef<int64_t> permutation) {
  // Upstream's verifier crashes on a transpose of rank 0.
  if (permutation.empty())
    return input;
  Axes axes = select(input.axes, permutation);
  SmallVector<OpFoldResult> sizes = getSizes(builder, input);
  Value empty = createEmpty(applyPermutation(sizes, permutation), axes,
                            input.getElementType());
  return {linalg::TransposeOp::create(builder, input.value, empty, permutation)
              ->getResult(0),
          axes};
}

static Axis operator*(Axis a, Axis b) {
  return {a.extent * b.extent, a.dynamic || b.dynamic};
}

/// Returns `axes` with those at `position` and after it as one.
static Axes mergeAxes(Axes axes, int64_t position) {
  axes[position] = axes[position] * axes[position + 1];
  axes.erase(axes.begin() + position + 1);
  return axes;
}

static SmallVector<ReassociationIndices> pairUp(int64_t position,
                                                int64_t mergedRank) {
  SmallVector<ReassociationIndices> groups;
  for (int64_t axis = 0; axis < mergedRank; ++axis)
    groups.push_back({axis + (axis > position)});
  groups[position].push_back(position + 1);
  return groups;
}

Tensor ProgramBuilder::merge(const Tensor &input, int64_t position) {
  return {tensor::CollapseShapeOp::create(
              builder, input.value, pairUp(position, input.getRank() - 1)),
          mergeAxes(input.axes, position)};
}

/// Returns true if one of the two extents follows from their product.
static bool canSplit(Axis outer, Axis inner) {
  return (!outer.dynamic && (outer.extent > 0 || !inner.dynamic)) ||
         (!inner.dynamic && inner.extent > 0);
}

Tensor ProgramBuilder::split(const Tensor &input, int64_t position, Axis outer,
                             Axis inner) {
  SmallVector<OpFoldResult> sizes = getSizes(builder, input);
  auto getSize = [&](Axis axis, Axis other) -> OpFoldResult {
    if (!axis.dynamic)
      return builder.getIndexAttr(axis.extent);
    Value divisor = arith::ConstantIndexOp::create(builder, other.extent);
    return arith::DivSIOp::create(builder, cast<Value>(sizes[position]),
                                  divisor)
        .getResult();
  };
  OpFoldResult innerSize = getSize(inner, outer);
  sizes[position] = getSize(outer, inner);
  sizes.insert(sizes.begin() + position + 1, innerSize);
  Axes axes = input.axes;
  axes[position] = outer;
  axes.insert(axes.begin() + position + 1, inner);
  return {tensor::ExpandShapeOp::create(
              builder, getTensorType(axes, input.getElementType()), input.value,
              pairUp(position, input.getRank()), sizes),
          axes};
}

/// The verifier refuses any slice of an empty tensor.
static bool canSlice(ArrayRef<Axis> axes) {
  return getNumElements(getExtents(axes)) > 0;
}

Tensor ProgramBuilder::slice(const Tensor &input, int64_t position,
                             int64_t offset, int64_t extent, int64_t step) {
  SmallVector<OpFoldResult> sizes = getSizes(builder, input);
  SmallVector<OpFoldResult> offsets(sizes.size(), builder.getIndexAttr(0));
  SmallVector<OpFoldResult> steps(sizes.size(), builder.getIndexAttr(1));
  offsets[position] = builder.getIndexAttr(offset);
  sizes[position] = builder.getIndexAttr(extent);
  steps[position] = builder.getIndexAttr(step);
  Axes axes = input.axes;
  axes[position] = {extent};
  return {tensor::ExtractSliceOp::create(builder, input.value, offsets, sizes,
                                         steps),
          axes};
}

Value ProgramBuilder::addAngles(const Tensor &input) {
  int64_t last = input.getRank() - 1;
  if (last == 0 || random.chance(50)) {
    Shape positions = random.subset(last, 50);
    positions.push_back(last);
    return broadcastLike(addOperand(input, positions), positions, input);
  }
  // Random integers are from -8 to 8.
  Value table = addArgument({{17, random.chance(30)}, input.axes[last]},
                            input.getElementType())
                    .value;
  Shape along = random.chance(80) ? Shape{0} : Shape{last};
  Type integer = builder.getIntegerType(random.pick({32, 64}));
  Value positions = addArgument(select(input.axes, along), integer).value;
  auto lookUp = [&](OpBuilder &inner, Location loc, ValueRange scalars) {
    Value middle = arith::ConstantIntOp::create(inner, loc, integer, 8);
    Value row = arith::AddIOp::create(inner, loc, scalars[0], middle);
    row = arith::IndexCastOp::create(inner, loc, inner.getIndexType(), row);
    Value column = linalg::IndexOp::create(inner, loc, last);
    linalg::YieldOp::create(
        inner, loc,
        tensor::ExtractOp::create(inner, loc, table, {row, column})
            .getResult());
  };
  Value empty = createEmptyLike(input, input.getElementType());
  SmallVector<AffineMap> maps = {getMap(along, last + 1, builder.getContext()),
                                 builder.getMultiDimIdentityMap(last + 1)};
  return linalg::GenericOp::create(builder, empty.getType(), positions, empty,
                                   maps,
                                   SmallVector<utils::IteratorType>(
                                       last + 1, utils::IteratorType::parallel),
                                   lookUp)
      .getResult(0);
}

Tensor ProgramBuilder::rotate(const Tensor &input) {
  int64_t last = input.getRank() - 1, half = input.axes[last].extent / 2;
  if (input.axes[last].dynamic || input.axes[last].extent % 2 != 0 ||
      !canSlice(input.axes))
    return input;
  if (half % 2 == 0 && random.chance(20)) {
    // Only the first half turns.
    Value front = rotate(slice(input, last, 0, half, 1)).value;
    Value back = slice(input, last, half, half, 1).value;
    return {tensor::ConcatOp::create(builder, last, {front, back}), input.axes};
  }
  auto join = [&](int64_t axis, const Tensor &first,
                  const Tensor &second) -> Value {
    Value negated = arith::NegFOp::create(builder, second.value);
    return tensor::ConcatOp::create(builder, axis, {negated, first.value});
  };
  Value turned;
  if (random.chance(50)) {
    Tensor front = slice(input, last, 0, half, 1);
    turned = join(last, front, slice(input, last, half, half, 1));
  } else {
    Tensor pairs = split(input, last, {half}, {2});
    bool isStrided = random.chance(50);
    auto getEach = [&](int64_t member) {
      return isStrided
                 ? split(slice(input, last, member, half, 2), last, {half}, {1})
                 : slice(pairs, last + 1, member, 1, 1);
    };
    Tensor even = getEach(0);
    turned = merge({join(last + 1, even, getEach(1)), pairs.axes}, last).value;
  }
  Value first = arith::MulFOp::create(builder, input.value, addAngles(input));
  Value second = arith::MulFOp::create(builder, turned, addAngles(input));
  return {arith::AddFOp::create(builder, first, second), input.axes};
}

Tensor ProgramBuilder::enlarge(const Tensor &input) {
  int64_t position = random.below(input.getRank() + 1);
  Axes axes = input.axes;
  axes.insert(axes.begin() + position, {2});
  Tensor addend = addArgument(axes, input.getElementType());
  Value repeated =
      broadcastLike(input, getComplement({position}, addend.getRank()), addend);
  return {arith::AddFOp::create(builder, repeated, addend.value), axes};
}

//===----------------------------------------------------------------------===//
// Producers and consumers
//===----------------------------------------------------------------------===//

Tensor ProgramBuilder::produceProduct(const Axes &axes, Type element) {
  auto rank = static_cast<int64_t>(axes.size());
  if (rank > 2 && canSplit(axes[0], axes[1]) && (rank > 3 || random.chance(60)))
    return split(produceProduct(mergeAxes(axes, 0), element), 0, axes[0],
                 axes[1]);
  Axis k = {random.pick<int64_t>({0, 1, 3, 8, 16, 17, 40, 64}),
            random.chance(15)};
  if (rank < 2 || rank > 3 ||
      getNumElements(getExtents(axes)) * k.extent > kMaxMultiplies)
    return addArgument(axes, element);

  // The loops are (batch,) m, n and k.
  Axes loops = axes;
  loops.push_back(k);
  int64_t m = rank - 2, n = rank - 1;
  SmallVector<Shape> dims = {{m, rank}, {rank, n}, {m, n}};
  if (random.chance(10))
    std::swap(dims[0][0], dims[0][1]);
  if (random.chance(50))
    std::swap(dims[1][0], dims[1][1]);
  SmallVector<AffineMap> maps;
  for (Shape &positions : dims) {
    positions.insert(positions.begin(), rank - 2, 0);
    maps.push_back(getMap(positions, rank + 1, builder.getContext()));
  }

  Type factor =
      element.isF32() && random.chance(30)
          ? random.pick<Type>({builder.getF16Type(), builder.getBF16Type()})
          : element;
  Tensor lhs = random.chance(20)
                   ? produce(select(loops, dims[0]), factor, 1, false)
                   : addArgument(select(loops, dims[0]), factor);
  Tensor rhs = addArgument(select(loops, dims[1]), factor, {0, 0.25});
  SmallVector<OpFoldResult> sizes(loops.size());
  for (auto [tensor, positions] : {std::pair(rhs, dims[1]), {lhs, dims[0]}})
    for (auto [size, dim] : llvm::zip(getSizes(builder, tensor), positions))
      sizes[dim] = size;
  Tensor init = {createEmpty(ArrayRef(sizes).drop_back(), axes, element), axes};
  if (random.chance(70)) {
    init.value = createFilled(init.value, random.chance(85) ? 0 : 1.5);
  } else {
    Shape positions = random.chance(60) ? Shape{n} : getComplement({}, rank);
    init.value = broadcastLike(addOperand(init, positions), positions, init);
  }

  SmallVector<Value> factors = {lhs.value, rhs.value};
  NamedAttribute attr("indexing_maps", builder.getAffineMapArrayAttr(maps));
  Operation *product =
      rank == 2
          ? linalg::MatmulOp::create(builder, factors, init.value, attr)
          : linalg::BatchMatmulOp::create(builder, factors, init.value, attr)
                .getOperation();
  return {product->getResult(0), axes};
}

Tensor ProgramBuilder::produceLayout(const Axes &axes, Type element, int depth,
                                     bool hostile) {
  auto from = [&](const Axes &source) {
    return produce(source, element, depth, hostile);
  };
  auto rank = static_cast<int64_t>(axes.size());
  int64_t position = random.below(rank);
  Axis axis = axes[position];
  Axes source = axes;
  switch (random.below(5)) {
  case 0:
    if (position + 1 == rank || !canSplit(axis, axes[position + 1]))
      break;
    return split(from(mergeAxes(axes, position)), position, axis,
                 axes[position + 1]);
  case 1: {
    int64_t inner = random.pick<int64_t>({2, 3, 4, 8});
    inner = axis.extent % inner == 0 ? inner : 1;
    source[position].extent /= inner;
    source.insert(source.begin() + position + 1, {inner});
    return merge(from(source), position);
  }
  case 2: {
    if (axis.dynamic || !canSlice(axes))
      break;
    int64_t offset = random.pick<int64_t>({0, 1, 8, axis.extent});
    int64_t step = random.chance(15) ? 2 : 1;
    source[position].extent =
        offset + axis.extent * step + random.pick<int64_t>({0, 3, 8});
    return slice(from(source), position, offset, axis.extent, step);
  }
  case 3: {
    if (axis.dynamic || axis.extent < 2 || !canSlice(axes))
      break;
    int64_t more = random.chance(50) ? axis.extent / 2
                                     : random.between(1, axis.extent - 1);
    source[position].extent -= more;
    return extend(from(source), position, more);
  }
  default:
    break;
  }
  Shape permutation = random.permutation(rank);
  return transpose(from(select(axes, invertPermutationVector(permutation))),
                   permutation);
}

Tensor ProgramBuilder::produce(const Axes &axes, Type element, int depth,
                               bool hostile) {
  if (depth == 0 && hostile)
    return random.chance(18) ? produceProduct(axes, element)
                             : addHostileArgument(axes, element);
  if (depth == 0)
    return addArgument(axes, element);

  Tensor result;
  if (random.chance(25) && !axes.empty()) {
    result = produceLayout(axes, element, depth - 1, hostile);
  } else {
    bool converts = random.chance(15);
    Type source = converts ? pickFloatType() : element;
    Tensor input = produce(axes, source, depth - 1, hostile);
    maybeShare(input);
    result = converts ? convert(input, element) : applyElementwise(input);
  }
  return result;
}

Tensor ProgramBuilder::produce(const Axes &axes, Type element, bool hostile) {
  int depth = hostile ? random.pick({0, 0, 1, 1, 2, 3})
                      : random.pick({0, 0, 0, 0, 0, 0, 1});
  return produce(axes, element, depth, hostile);
}

Tensor ProgramBuilder::consume(Tensor input) {
  for (int steps = random.pick({0, 0, 1, 1, 2, 3}); steps > 0; --steps) {
    maybeShare(input);
    int64_t rank = input.getRank();
    int64_t position = random.below(std::max<int64_t>(rank, 1));
    int64_t kind = random.below(rank == 0 ? 14 : 22);
    if (kind < 11) {
      input = applyElementwise(input);
    } else if (kind < 13) {
      input = convert(input, pickFloatType());
    } else if (kind < 14) {
      input = enlarge(input);
    } else if (kind < 16) {
      input = transpose(input, random.permutation(rank));
    } else if (kind < 18 && position + 1 < rank) {
      input = merge(input, position);
    } else if (kind >= 20 && !input.axes[position].dynamic &&
               canSlice(input.axes)) {
      input = extend(input, position, random.pick<int64_t>({1, 2, 8}));
    } else if (Axis axis = input.axes[position]; axis.extent % 2 == 0) {
      input = split(input, position, {axis.extent / 2, axis.dynamic}, {2});
    } else if (canSlice(input.axes)) {
      input = slice(input, position, axis.extent / 3, (axis.extent + 1) / 2, 1);
    }
  }
  return input;
}

void ProgramBuilder::maybeShare(const Tensor &tensor) {
  if (random.chance(isa<BlockArgument>(tensor.value) ? 3 : 20))
    addResult(random.chance(50) ? tensor : applyElementwise(tensor));
}
