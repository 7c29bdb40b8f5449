//===- SplitSums.cpp - Move sums into ops of their own --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Norm/GenericBuilder.h"
#include "NormDialect/Dialect/NormSchedules.h"
#include "NormDialect/Transforms/Passes.h"
#include "Scheduling/Schedule.h"
#include "Transforms/Order.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace mlir::norm;

namespace mlir::norm {
#define GEN_PASS_DEF_NORMSPLITSUMSPASS
#include "NormDialect/Transforms/Passes.h.inc"
} // namespace mlir::norm

/// Replaces each sum of a single term by that term. One that goes to other
/// ranks has more terms there.
static void removeTrivialSums(RewriterBase &rewriter, GenericOp op) {
  DimSet unit = getUnitDims(op);
  for (SumOp sum : llvm::make_early_inc_range(op.getOps<SumOp>()))
    if (!toDimSet(sum.getDims(), op.getNumDims()).test(unit) &&
        llvm::none_of(sum->getUsers(), llvm::IsaPred<AllReduceOp>))
      rewriter.replaceOp(sum, sum.getValue());
}

static void copyResult(GenericBuilder &builder, GenericOp op, unsigned index,
                       Value value) {
  builder.write(value, getResultIndexing(op, index),
                cast<RankedTensorType>(op.getType(index)));
}

/// Gives the op of `analysis` a result that holds `value` of its body at every
/// point. Returns the new op, whose last result that is.
static GenericOp addResult(RewriterBase &rewriter,
                           const ReductionAnalysis &analysis, Value value) {
  GenericOp op = analysis.op;
  GenericBuilder builder(op.getLoc(), op.getExtents());
  IRMapping mapping;
  for (auto [index, yielded] : llvm::enumerate(builder.inlineBody(op, mapping)))
    copyResult(builder, op, index, yielded);
  Dims indexing = analysis.getLead().indexing;
  llvm::erase(indexing, kUnitAxis);
  llvm::append_range(indexing, getOtherDims(indexing, op.getNumDims()));
  builder.write(mapping.lookup(value), indexing);
  rewriter.setInsertionPoint(op);
  GenericOp grown = builder.create(rewriter, op);
  rewriter.replaceOp(op, grown.getResults().drop_back());
  return grown;
}

/// Returns the value to store for a sum that comes after the statistics: its
/// term, before that is widened.
static Value getStoredTerm(SumOp sum) {
  auto widen = sum.getValue().getDefiningOp<arith::ExtFOp>();
  return widen ? widen.getIn() : sum.getValue();
}

/// Takes a step towards an op without `paramReductions`. Returns the ops that
/// result.
static SmallVector<GenericOp> splitOff(RewriterBase &rewriter,
                                       const ReductionAnalysis &analysis,
                                       const ParamReduction &paramReductions) {
  GenericOp op = analysis.op;
  GenericBuilder sums(op.getLoc(), op.getExtents());
  IRMapping mapping;
  rewriter.setInsertionPoint(op);
  for (SumOp sum : paramReductions.sums) {
    if (findReductionsBehind(sum.getValue()).empty())
      continue;
    Value term = getStoredTerm(sum);
    const unsigned *index =
        llvm::find_if(analysis.elementResults, [&](unsigned result) {
          return op.getYieldedValues()[result] == term;
        });
    if (index == analysis.elementResults.end())
      return {addResult(rewriter, analysis, term)};
    mapping.map(term,
                sums.read(op.getResult(*index), getResultIndexing(op, *index)));
    rewriter.setInsertionPointAfter(op);
  }

  SmallVector<Value> yielded = sums.inlineBody(op, mapping);
  for (unsigned index : paramReductions.results)
    copyResult(sums, op, index, yielded[index]);
  GenericOp moved = sums.create(rewriter);
  for (auto [index, result] :
       llvm::zip_equal(paramReductions.results, moved.getResults()))
    rewriter.replaceAllUsesWith(op.getResult(index), result);
  return {moved, pruneUnused(rewriter, op)};
}

namespace {
struct SplitSumsPass : norm::impl::NormSplitSumsPassBase<SplitSumsPass> {
  using Base::Base;

  void runOnOperation() override;
  const ParamReduction *findUncarried(const ReductionAnalysis &analysis,
                                      const Chip &target);
};
} // namespace

const ParamReduction *
SplitSumsPass::findUncarried(const ReductionAnalysis &analysis,
                             const Chip &target) {
  if (analysis.paramReductions.empty())
    return nullptr;
  Attribute chosen = analysis.op->getAttr(NormDialect::kScheduleAttrName);
  // A product's kernel carries no parameter gradients.
  if (isa_and_present<ProductScheduleAttr>(chosen))
    return &analysis.paramReductions.front();
  if (!chosen)
    chosen = chooseForAllSizes(analysis, target, schedule);
  bool fits = findMisfit(analysis, chosen, target).empty();
  const ParamReduction *paramReductions =
      llvm::find_if(analysis.paramReductions, [&](const ParamReduction &set) {
        return !fits || !canCarry(analysis, chosen, target, set);
      });
  return paramReductions == analysis.paramReductions.end() ? nullptr
                                                           : paramReductions;
}

static bool hasSeveralReductions(GenericOp op) {
  return llvm::count_if(llvm::make_pointer_range(*op.getBody()), isStatistic) >
         1;
}

void SplitSumsPass::runOnOperation() {
  if (failed(verifyOrder(getOperation())))
    return signalPassFailure();
  FailureOr<Chip> target = Chip::parse(chip, getOperation()->getLoc());
  if (failed(target))
    return signalPassFailure();

  IRRewriter rewriter(&getContext());
  SmallVector<GenericOp> worklist;
  getOperation()->walk([&](GenericOp op) { worklist.push_back(op); });
  while (!worklist.empty()) {
    GenericOp op = worklist.pop_back_val();
    if (!hasSeveralReductions(op))
      continue;
    removeTrivialSums(rewriter, op);
    FailureOr<ReductionAnalysis> analysis = ReductionAnalysis::analyse(op);
    if (failed(analysis))
      return signalPassFailure();
    const ParamReduction *paramReductions = findUncarried(*analysis, *target);
    if (!paramReductions)
      continue;
    Location loc = op.getLoc();
    SmallVector<GenericOp> ops =
        splitOff(rewriter, *analysis, *paramReductions);
    if (remarks && ops.size() > 1)
      emitRemark(loc, "its schedule cannot carry the sums along other axes, so "
                      "they take a pass of their own");
    llvm::append_range(worklist, ops);
  }
}
