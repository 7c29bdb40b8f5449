//===- Reductions.cpp - Sums and extrema as neighbours --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Expr.h"
#include "Transforms/Fusion/Neighbour.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::norm;

using arith::AtomicRMWKind;

/// Returns how a linalg body combines its input, which it may widen first, into
/// its first output.
static std::optional<AtomicRMWKind> getCombiner(Block &body) {
  Value out = body.getArgument(1);
  Operation *op = body.back().getOperand(0).getDefiningOp();
  if (!op || op->getNumOperands() != 2 ||
      !llvm::is_contained(op->getOperands(), out) ||
      !llvm::all_of(llvm::make_pointer_range(body), isMemoryEffectFree))
    return std::nullopt;
  Value term = op->getOperand(op->getOperand(0) == out ? 1 : 0);
  auto widen = term.getDefiningOp<arith::ExtFOp>();
  if ((widen ? widen.getIn() : term) != body.getArgument(0))
    return std::nullopt;
  return TypeSwitch<Operation *, std::optional<AtomicRMWKind>>(op)
      .Case([](arith::AddFOp) { return AtomicRMWKind::addf; })
      .Case([](arith::MaximumFOp) { return AtomicRMWKind::maximumf; })
      .Case([](arith::MinimumFOp) { return AtomicRMWKind::minimumf; })
      .Case([](arith::MaxNumFOp) { return AtomicRMWKind::maxnumf; })
      .Case([](arith::MinNumFOp) { return AtomicRMWKind::minnumf; })
      .Default(std::nullopt);
}

/// PyTorch's `amax` comes with a position too, which nothing reads.
LogicalResult Neighbour::describeLinalgReduction() {
  auto linalgOp = cast<linalg::LinalgOp>(op);
  Block &body = *linalgOp.getBlock();
  if (linalgOp.getNumDpsInputs() != 1 || body.getNumArguments() < 2 ||
      !op->getResults().drop_front().use_empty())
    return failure();
  numDims = linalgOp.getNumLoops();
  for (auto [dim, kind] : llvm::enumerate(linalgOp.getIteratorTypesArray()))
    if (kind == utils::IteratorType::reduction)
      reduced.push_back(dim);
  std::optional<Combiner> found = getCombiner(body);
  std::optional<Dims> terms = getOperandIndexing(op->getOpOperand(0));
  std::optional<Dims> total = getOperandIndexing(op->getOpOperand(1));
  if (!isReduction() || !found || !terms || !total ||
      !toDimSet(*terms, numDims).all() ||
      toDimSet(*total, numDims) != ~toDimSet(reduced, numDims))
    return failure();
  combiner = *found;
  inputs.push_back({op->getOperand(0), *terms});
  if (!isSum() || !isZeroOrEmpty(op->getOperand(1)))
    inputs.push_back({op->getOperand(1), *total});
  results.assign(op->getNumResults(), *total);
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

Value Neighbour::emitReduction(ImplicitLocOpBuilder &outer, ValueRange elements,
                               ArrayRef<int64_t> dims) const {
  ImplicitLocOpBuilder body(op->getLoc(), outer);
  Type result = getElementTypeOrSelf(op->getResult(0));
  Type type = result.isF64() ? result : body.getF32Type();
  bool isMax = combiner == Combiner::maximumf || combiner == Combiner::maxnumf;
  auto reduce = [&](Expr term) {
    if (dims.empty())
      return term;
    if (isSum())
      return term.wrap(SumOp::create(body, type, term, dims));
    return term.wrap(isMax ? Value(MaxOp::create(body, type, term, dims))
                           : MinOp::create(body, type, term, dims));
  };

  Expr term = Expr(body, elements[0]).to(type), total;
  if (combiner == Combiner::maxnumf || combiner == Combiner::minnumf) {
    // These skip NaNs, and give one only if there is no number.
    Expr isNumber = eq(term, term);
    Expr none = term.like(isMax ? -HUGE_VAL : HUGE_VAL);
    Expr extremum = reduce(select(isNumber, term, none));
    Expr witness = reduce(select(isNumber, term.like(0), none));
    Expr hasNumber = eq(witness, 0);
    total = select(hasNumber, extremum, term.like(NAN));
  } else {
    total = reduce(term);
  }
  if (elements.size() == 2)
    total =
        total.wrap(arith::getReductionOp(combiner, body, body.getLoc(), total,
                                         total.wrap(elements[1]).to(type)));
  return total.to(result);
}
