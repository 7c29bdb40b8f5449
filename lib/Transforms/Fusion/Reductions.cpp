//===- Reductions.cpp - Sums and extrema as neighbours --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Expr.h"
#include "Support/Scalars.h"
#include "Transforms/Fusion/Neighbour.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::norm;

using arith::AtomicRMWKind;

Dims norm::getReductionLoops(Operation *op) {
  SmallVector<unsigned> loops;
  cast<linalg::LinalgOp>(op).getReductionDims(loops);
  return Dims(loops.begin(), loops.end());
}

bool norm::reducesOneTerm(Operation *op) {
  auto linalgOp = cast<linalg::LinalgOp>(op);
  SmallVector<int64_t> extents = linalgOp.getStaticLoopRanges();
  return llvm::all_of(getReductionLoops(op),
                      [&](int64_t loop) { return extents[loop] == 1; }) &&
         llvm::none_of(linalgOp.getDpsInits(), [](Value init) {
           return init.getDefiningOp<tensor::EmptyOp>();
         });
}

/// Integers are reduced as floats, so those must hold them.
static std::optional<AtomicRMWKind> getCombiner(Operation *op) {
  using Result = std::optional<AtomicRMWKind>;
  Type type = op->getResult(0).getType();
  auto upTo = [&](unsigned bits, AtomicRMWKind kind) {
    return type.isInteger() && type.getIntOrFloatBitWidth() <= bits
               ? Result(kind)
               : std::nullopt;
  };
  return TypeSwitch<Operation *, Result>(op)
      .Case([](arith::AddFOp) { return AtomicRMWKind::addf; })
      .Case([](arith::MaximumFOp) { return AtomicRMWKind::maximumf; })
      .Case([](arith::MinimumFOp) { return AtomicRMWKind::minimumf; })
      .Case([](arith::MaxNumFOp) { return AtomicRMWKind::maxnumf; })
      .Case([](arith::MinNumFOp) { return AtomicRMWKind::minnumf; })
      .Case([&](arith::AddIOp) { return upTo(64, AtomicRMWKind::addi); })
      .Case([&](arith::MaxSIOp) { return upTo(32, AtomicRMWKind::maxs); })
      .Case([&](arith::MinSIOp) { return upTo(32, AtomicRMWKind::mins); })
      .Case([&](arith::AndIOp) { return upTo(1, AtomicRMWKind::andi); })
      .Case([&](arith::OrIOp) { return upTo(1, AtomicRMWKind::ori); })
      .Default(std::nullopt);
}

/// PyTorch's `amax` comes with a position too, which nothing reads.
LogicalResult Neighbour::describeLinalgReduction() {
  auto linalgOp = cast<linalg::LinalgOp>(op);
  Block &body = *linalgOp.getBlock();
  numDims = linalgOp.getNumLoops();
  reduced = getReductionLoops(op);
  if (!isReduction() || reducesOneTerm(op) ||
      body.getNumArguments() != op->getNumOperands() ||
      !op->getResults().drop_front().use_empty())
    return failure();

  OpOperand &init = *linalgOp.getDpsInitOperand(0);
  Operation *combine = nullptr;
  std::tie(combine, term) = matchCombiner(
      body.back().getOperand(0), linalgOp.getMatchingBlockArgument(&init));
  std::optional<Combiner> found = combine ? getCombiner(combine) : std::nullopt;
  std::optional<Dims> total = getOperandIndexing(init);
  if (!found || !total ||
      toDimSet(*total, numDims) != ~toDimSet(reduced, numDims))
    return failure();
  combiner = *found;
  results.assign(op->getNumResults(), *total);

  DenseSet<Value> partials(llvm::from_range, linalgOp.getRegionOutputArgs());
  for (Operation &step : body.without_terminator()) {
    if (step.getNumRegions() != 0 ||
        (isa<tensor::ExtractOp>(step) && !isWrapping(&step)))
      return failure();
    if (llvm::none_of(step.getOperands(), [&](Value operand) {
          return partials.contains(operand);
        }))
      continue;
    partials.insert_range(step.getResults());
    accumulating.push_back(&step);
  }

  auto spansAll = [&](const Input &input) {
    return toDimSet(input.indexing, numDims).all();
  };
  for (OpOperand *operand : linalgOp.getDpsInputOperands()) {
    std::optional<Dims> indexing = getOperandIndexing(*operand);
    if (!indexing)
      return failure();
    Input input = {operand->get(), *indexing};
    size_t place =
        inputs.empty() || spansAll(inputs.front()) ? inputs.size() : 0;
    inputs.insert(inputs.begin() + place, input);
    aliases.insert(aliases.begin() + place,
                   linalgOp.getMatchingBlockArgument(operand));
  }
  // A matrix product reuses an operand, and never rounds a term to a half type.
  bool isMatmul =
      isMultiplyAdd(body) && (!llvm::all_of(inputs, spansAll) ||
                              !isa<Float32Type, Float64Type>(term.getType()));
  StringRef obstacle;
  if (partials.contains(term) || inputs.empty() || !spansAll(inputs.front()) ||
      isMatmul || failed(describeBody(obstacle)))
    return failure();
  readsInit = !isSum() || !isZeroOrEmpty(init.get());
  if (readsInit)
    inputs.push_back({init.get(), *total});
  return success();
}

LogicalResult Neighbour::describeTosaReduction() {
  auto input = cast<RankedTensorType>(op->getOperand(0).getType());
  auto mode = op->getAttrOfType<tosa::NanPropagationModeAttr>("nan_mode");
  bool ignoresNaN = mode && mode.getValue() == tosa::NanPropagationMode::IGNORE;
  if (isa<tosa::ReduceMaxOp>(op))
    combiner = ignoresNaN ? Combiner::maxnumf : Combiner::maximumf;
  if (isa<tosa::ReduceMinOp>(op))
    combiner = ignoresNaN ? Combiner::minnumf : Combiner::minimumf;
  numDims = input.getRank();
  reduced = {op->getAttrOfType<IntegerAttr>("axis").getInt()};
  inputs = {{op->getOperand(0), getOtherDims({}, numDims)}};
  results = {inputs.front().indexing};
  SmallVector<int64_t> shape(input.getShape());
  if (reduced.front() >= numDims || !isa<FloatType>(input.getElementType()))
    return failure();
  results.front()[reduced.front()] = kUnitAxis;
  shape[reduced.front()] = 1;
  return verifyCompatibleShape(
      shape, cast<ShapedType>(op->getResult(0).getType()).getShape());
}

std::optional<Neighbour> Neighbour::describeReduction(Operation *op) {
  bool isTosa =
      isa<tosa::ReduceSumOp, tosa::ReduceMaxOp, tosa::ReduceMinOp>(op);
  if ((!isTosa && !isa<linalg::LinalgOp>(op)) || op->getNumResults() == 0 ||
      !llvm::all_of(op->getOperandTypes(), isSupportedOperand) ||
      !llvm::all_of(op->getResultTypes(), isSupportedOperand))
    return std::nullopt;
  Neighbour reduction(op);
  if (failed(isTosa ? reduction.describeTosaReduction()
                    : reduction.describeLinalgReduction()))
    return std::nullopt;
  return reduction;
}

/// Sums integers modulo their range. The digits of each place are summed in
/// f64, which is exact for up to 2^37 of them.
static Expr sumIntegers(Expr term, ArrayRef<int64_t> dims) {
  constexpr unsigned kDigitBits = 16;
  ImplicitLocOpBuilder &body = term.getBuilder();
  Type i64 = body.getI64Type(), f64 = body.getF64Type();
  Expr bits = term.wrap(convertScalarToDtype(body, body.getLoc(), term, i64,
                                             /*isUnsignedCast=*/true));
  Expr total = bits.like(0);
  for (unsigned place = 0; place < term.getType().getIntOrFloatBitWidth();
       place += kDigitBits) {
    Expr digit =
        bits.wrap(arith::ShRUIOp::create(body, bits, bits.like(place))) &
        ((1 << kDigitBits) - 1);
    Value sum = SumOp::create(body, f64,
                              arith::SIToFPOp::create(body, f64, digit), dims);
    total =
        total + (bits.wrap(arith::FPToSIOp::create(body, i64, sum)) << place);
  }
  return term.wrap(convertScalarToDtype(
      body, body.getLoc(), total, term.getType(), /*isUnsignedCast=*/true));
}

/// Takes an extremum of integers, which starts from `init`. True is the greater
/// of the two truth values.
static Expr findIntegerExtremum(Expr term, Expr init, bool isMax, bool isSigned,
                                ArrayRef<int64_t> dims) {
  ImplicitLocOpBuilder &body = term.getBuilder();
  Type type = term.getType().getIntOrFloatBitWidth() > 16 ? body.getF64Type()
                                                          : body.getF32Type();
  auto convert = [&](Value value, Type to) {
    return term.wrap(
        convertScalarToDtype(body, body.getLoc(), value, to, !isSigned));
  };
  Expr number = convert(term, type), start = convert(init, type);
  return convert(
      isMax ? max(term.wrap(MaxOp::create(body, type, number, dims)), start)
            : min(term.wrap(MinOp::create(body, type, number, dims)), start),
      term.getType());
}

Value Neighbour::emitReduction(ImplicitLocOpBuilder &outer, Value element,
                               Value init, ArrayRef<int64_t> dims) const {
  ImplicitLocOpBuilder body(op->getLoc(), outer);
  Type result = getElementTypeOrSelf(op->getResult(0));
  bool isMax = llvm::is_contained(
      {Combiner::maximumf, Combiner::maxnumf, Combiner::maxs, Combiner::ori},
      combiner);
  auto combine = [&](Value lhs, Value rhs) {
    return Expr(body,
                arith::getReductionOp(combiner, body, body.getLoc(), lhs, rhs));
  };
  if (result.isInteger() && dims.empty())
    return combine(element, init);
  if (combiner == Combiner::addi)
    return combine(sumIntegers({body, element}, dims), init);
  if (result.isInteger())
    return findIntegerExtremum(
        {body, element}, {body, init}, isMax,
        combiner == Combiner::maxs || combiner == Combiner::mins, dims);

  Type type = result.isF64() ? result : body.getF32Type();
  auto reduce = [&](Expr number) {
    if (dims.empty())
      return number;
    if (isSum())
      return number.wrap(SumOp::create(body, type, number, dims));
    return number.wrap(isMax ? Value(MaxOp::create(body, type, number, dims))
                             : MinOp::create(body, type, number, dims));
  };
  Expr number = Expr(body, element).to(type), total;
  if (combiner == Combiner::maxnumf || combiner == Combiner::minnumf) {
    // These skip NaNs, and give one only if there is no number.
    Expr isNumber = eq(number, number);
    Expr none = number.like(isMax ? -HUGE_VAL : HUGE_VAL);
    Expr extremum = reduce(select(isNumber, number, none));
    Expr witness = reduce(select(isNumber, number.like(0), none));
    Expr hasNumber = eq(witness, 0);
    total = select(hasNumber, extremum, number.like(NAN));
  } else {
    total = reduce(number);
  }
  if (init)
    total = combine(total, total.wrap(init).to(type));
  return total.to(result);
}
