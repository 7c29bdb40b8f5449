//===- LinalgOps.cpp - Structured linalg ops, by their maps and bodies ----===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Reference/Interpreter.h"
#include "Reference/Reductions.h"
#include "Support/Scalars.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::reference;

using linalg::LinalgOp;

/// Returns the extents of the loops, on which all operands must agree.
static FailureOr<Shape> getDomain(LinalgOp op, const Frame &frame) {
  Shape domain(op.getNumLoops(), -1);
  for (OpOperand &operand : op->getOpOperands()) {
    Array array = frame[operand.get()];
    Shape expected(array.getShape());
    for (auto [expr, extent] : llvm::zip(
             op.getMatchingIndexingMap(&operand).getResults(), expected)) {
      auto dim = dyn_cast<AffineDimExpr>(expr);
      if (!dim)
        continue;
      int64_t &known = domain[dim.getPosition()];
      extent = known = known < 0 ? extent : known;
    }
    if (failed(expectShape(op, "operand " + Twine(operand.getOperandNumber()),
                           array.getShape(), expected)))
      return failure();
  }
  return domain;
}

static bool isLinear(AffineMap map) {
  bool linear = true;
  map.walkExprs([&](AffineExpr expr) {
    linear &= !isa<AffineBinaryOpExpr>(expr) ||
              expr.getKind() == AffineExprKind::Add ||
              expr.getKind() == AffineExprKind::Mul;
  });
  return linear;
}

/// Returns the offset of the element at `map(point)`, if that is in bounds.
static std::optional<int64_t> locate(const Array &array, AffineMap map,
                                     ArrayRef<int64_t> point) {
  int64_t offset = 0;
  for (auto [expr, extent, stride] :
       llvm::zip(map.getResults(), array.getShape(), array.getStrides())) {
    std::optional<int64_t> index = evaluate(expr, point);
    if (!index || *index < 0 || *index >= extent)
      return std::nullopt;
    offset += *index * stride;
  }
  return offset;
}

/// Returns `array` as seen through a linear map, if that stays in bounds.
static std::optional<Array> viewThrough(const Array &array, AffineMap map,
                                        ArrayRef<int64_t> domain) {
  bool empty = getNumElements(domain) == 0;
  Shape point(domain.size()), strides(domain.size());
  int64_t shift = 0;
  for (auto [expr, extent, stride] :
       llvm::zip(map.getResults(), array.getShape(), array.getStrides())) {
    int64_t origin = evaluate(expr, point).value_or(0);
    int64_t least = origin, most = origin;
    for (size_t dim = 0; dim < domain.size(); ++dim) {
      point[dim] = 1;
      int64_t step = evaluate(expr, point).value_or(0) - origin;
      point[dim] = 0;
      (step < 0 ? least : most) += step * (domain[dim] - 1);
      strides[dim] += step * stride;
    }
    if (!empty && (least < 0 || most >= extent))
      return std::nullopt;
    shift += origin * stride;
  }
  return array.view(domain, strides, shift);
}

/// Copies `array` as seen through any map, if that stays in bounds.
static std::optional<Array> gather(const Array &array, AffineMap map,
                                   ArrayRef<int64_t> domain) {
  Array result = Array::dense(domain);
  bool inBounds = true;
  forEachPoint({result}, 0, result.size(),
               [&](ArrayRef<int64_t> point, ArrayRef<Number *> elements) {
                 if (std::optional<int64_t> offset = locate(array, map, point))
                   *elements[0] = array.data()[*offset];
                 else
                   inBounds = false;
               });
  return inBounds ? std::optional(result) : std::nullopt;
}

/// Returns `array`, the value of `operand`, with one axis per loop.
static FailureOr<Array> spread(LinalgOp op, OpOperand &operand,
                               const Array &array, ArrayRef<int64_t> domain) {
  AffineMap map = op.getMatchingIndexingMap(&operand);
  if (!isLinear(map)) {
    if (op.isDpsInit(&operand))
      return emitUnsupported(op) << " with a result map that divides";
    if (failed(checkShape(op.getLoc(), domain)))
      return failure();
  }
  std::optional<Array> result = isLinear(map) ? viewThrough(array, map, domain)
                                              : gather(array, map, domain);
  if (!result)
    return op.emitOpError()
           << "leaves the bounds of operand " << operand.getOperandNumber()
           << ", which has shape " << formatShape(array.getShape());
  return *result;
}

/// Returns the input that `factor` is, directly or through a cast.
static BlockArgument getInput(LinalgOp op, Value factor) {
  if (isa_and_nonnull<arith::ExtFOp, arith::TruncFOp, arith::SIToFPOp,
                      arith::UIToFPOp>(factor.getDefiningOp()))
    factor = factor.getDefiningOp()->getOperand(0);
  auto argument = dyn_cast<BlockArgument>(factor);
  return argument && llvm::is_contained(op.getRegionInputArgs(), argument)
             ? argument
             : nullptr;
}

/// Returns what the op adds to its one result at each point, if it is a sum.
static Value getSummand(LinalgOp op) {
  if (op.getNumDpsInits() != 1 || op.getNumReductionLoops() == 0)
    return nullptr;
  Value accumulator = op.getRegionOutputArgs().front();
  auto [add, summand] =
      matchCombiner(op.getBlock()->back().getOperand(0), accumulator);
  return isa_and_nonnull<arith::AddFOp>(add) && accumulator.hasOneUse()
             ? summand
             : nullptr;
}

/// Returns `summand`, if it is a product of two inputs.
static arith::MulFOp matchContraction(LinalgOp op, Value summand) {
  auto product = summand ? summand.getDefiningOp<arith::MulFOp>() : nullptr;
  return product && getInput(op, product.getLhs()) &&
                 getInput(op, product.getRhs())
             ? product
             : nullptr;
}

static LogicalResult runContraction(LinalgOp op, arith::MulFOp product,
                                    const Array &accumulator,
                                    const Frame &frame) {
  SmallVector<Array> factors;
  for (Value factor : product->getOperands()) {
    BlockArgument argument = getInput(op, factor);
    OpOperand *operand = op.getMatchingOpOperand(argument);
    Array array = frame[operand->get()];
    if (Operation *cast = factor.getDefiningOp()) {
      FailureOr<ScalarProgram> program =
          ScalarProgram::get({cast}, argument, factor, frame);
      if (failed(program))
        return failure();
      array = program->map(array.getShape(), {array}).front();
    }
    FailureOr<Array> view = spread(op, *operand, array, accumulator.getShape());
    if (failed(view))
      return failure();
    factors.push_back(*view);
  }
  SmallVector<unsigned> dims;
  op.getReductionDims(dims);
  contract(factors[0], factors[1], accumulator, Shape(dims.begin(), dims.end()),
           getNumberType(product));
  return success();
}

/// Runs the body at each point of `views`, one for each operand. The last ones
/// receive `outputs`.
static LogicalResult runBody(LinalgOp op, ArrayRef<Array> views,
                             ValueRange outputs, const Frame &frame) {
  Block *body = op.getBlock();
  SmallVector<Value> inputs(body->getArguments());
  SmallVector<int64_t> indexDims;
  body->walk([&](Operation *nested) {
    if (nested->getName().getStringRef() != "linalg.index")
      return;
    inputs.push_back(nested->getResult(0));
    indexDims.push_back(nested->getAttrOfType<IntegerAttr>("dim").getInt());
  });
  // An assertion changes no value.
  auto steps = llvm::filter_to_vector(
      llvm::make_pointer_range(body->without_terminator()), [](Operation *op) {
        return op->getName().getStringRef() != "cf.assert";
      });
  FailureOr<ScalarProgram> program =
      ScalarProgram::get(steps, inputs, outputs, frame);
  if (failed(program))
    return failure();

  size_t numArguments = body->getNumArguments();
  size_t numResults = outputs.size();
  auto runRange = [&](int64_t begin, int64_t end) {
    ScalarProgram copy = *program;
    forEachPoint(views, begin, end,
                 [&](ArrayRef<int64_t> point, ArrayRef<Number *> elements) {
                   for (size_t i = 0; i < numArguments; ++i)
                     copy.getInput(i) = *elements[i];
                   for (size_t i = 0; i < indexDims.size(); ++i)
                     copy.getInput(numArguments + i) =
                         Real(point[indexDims[i]]);
                   copy.run();
                   for (size_t i = 0; i < numResults; ++i)
                     *elements.take_back(numResults)[i] = copy.getOutput(i);
                 });
  };
  // Threads may share the work only if no two points write the same element.
  if (llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &init) {
        return op.getMatchingIndexingMap(&init).isPermutation();
      }))
    forEachRange(views.front().size(), 1, runRange);
  else
    runRange(0, views.front().size());
  return success();
}

/// Makes the bounds of a sum that ran in order admit any other order too.
static void admitAnyOrder(LinalgOp op, const Array &terms, const Array &init,
                          const Array &totals) {
  NumberType type = getNumberType(op->getResult(0));
  NumberType computeType = getComputeType(type);
  SmallVector<unsigned> dims;
  op.getReductionDims(dims);
  forEachGroup(
      {terms, init, totals}, Shape(dims.begin(), dims.end()),
      [&](ArrayRef<Group> g) {
        // Integers add up exactly, while every partial sum is representable.
        Real magnitude = 0;
        bool isCount = true;
        for (int64_t i = 0; i <= g[0].size(); ++i) {
          const Number &term = i < g[0].size() ? g[0][i] : g[1].shared();
          magnitude += term.getReach();
          isCount &= term.isExact() && term.value == std::trunc(term.value);
        }
        if (!isCount || magnitude * getUnitRoundoff(type) > 1)
          g[2].shared() =
              admitBoth(g[2].shared(),
                        roundTo(sum(g[0], computeType) + g[1].shared(), type));
      });
}

/// Has the steps and the roundings of upstream's decomposition.
static LogicalResult runSoftmax(linalg::SoftmaxOp op, Frame &frame) {
  Array x = frame[op.getInput()], y = Array::dense(x.getShape());
  NumberType type = getNumberType(op.getInput());
  ScalarFunction subtract = getFloatFunction("arith.subf", type),
                 exp = getFloatFunction("math.exp", type),
                 divide = getFloatFunction("arith.divf", type);
  forEachGroup({x, y}, static_cast<int64_t>(op.getDimension()),
               [&](ArrayRef<Group> g) {
                 Number peak = fold("arith.maxnumf", NAN, g[0]);
                 for (int64_t i = 0; i < g[0].size(); ++i)
                   g[1][i] = exp(subtract({g[0][i], peak}));
                 Number total = roundTo(sum(g[1], getComputeType(type)), type);
                 for (int64_t i = 0; i < g[0].size(); ++i)
                   g[1][i] = divide({g[1][i], total});
               });
  frame.set(op->getResult(0), y);
  return expectShape(op, "operand 1", frame[op.getOutput()].getShape(),
                     x.getShape());
}

LogicalResult reference::evaluateLinalgOp(Operation *operation, Frame &frame) {
  if (auto softmax = dyn_cast<linalg::SoftmaxOp>(operation);
      softmax && softmax->getNumResults() == 1 &&
      getNumberType(softmax.getInput()).isFloat())
    return runSoftmax(softmax, frame);
  auto op = dyn_cast<LinalgOp>(operation);
  if (!op || op->getNumResults() == 0)
    return emitUnsupported(operation);
  FailureOr<Shape> domain = getDomain(op, frame);
  if (failed(domain))
    return failure();

  SmallVector<Array> views;
  for (OpOperand &operand : op->getOpOperands()) {
    Array array = frame[operand.get()];
    if (op.isDpsInit(&operand)) {
      array = array.clone();
      frame.set(op.getTiedOpResult(&operand), array);
    }
    FailureOr<Array> view = spread(op, operand, array, *domain);
    if (failed(view))
      return failure();
    views.push_back(*view);
  }
  Value summand = getSummand(op);
  Array totals = views.back();
  if (arith::MulFOp product = matchContraction(op, summand))
    return runContraction(op, product, totals, frame);
  SmallVector<Value> outputs(op.getBlock()->back().getOperands());
  if (!summand)
    return runBody(op, views, outputs, frame);

  BlockArgument input = getInput(op, summand);
  if (!input) {
    if (failed(checkShape(op.getLoc(), *domain)))
      return failure();
    views.push_back(Array::dense(*domain));
    outputs.push_back(summand);
  }
  OpOperand &init = *op.getDpsInitOperand(0);
  FailureOr<Array> initial = spread(op, init, frame[init.get()], *domain);
  if (failed(initial) || failed(runBody(op, views, outputs, frame)))
    return failure();
  admitAnyOrder(op, input ? views[input.getArgNumber()] : views.back(),
                *initial, totals);
  return success();
}
