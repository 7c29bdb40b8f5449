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
#include "Transforms/SplitBody.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace mlir::norm;

namespace mlir::norm {
#define GEN_PASS_DEF_NORMSPLITSUMSPASS
#include "NormDialect/Transforms/Passes.h.inc"
} // namespace mlir::norm

/// Replaces each sum or extremum of a single term by that term. One that goes
/// to other ranks has more terms there.
static void removeTrivialStatistics(RewriterBase &rewriter, GenericOp op) {
  DimSet unit = getUnitDims(op);
  for (auto each : llvm::make_early_inc_range(op.getOps<DomainOpInterface>()))
    if (isa<SumOp, MaxOp, MinOp>(*each) &&
        !toDimSet(each.getDims(), op.getNumDims()).test(unit) &&
        llvm::none_of(each->getUsers(), llvm::IsaPred<AllReduceOp>))
      rewriter.replaceOp(each, each->getOperand(0));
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
  /// These return the ops that may need another step.
  SmallVector<GenericOp> legalize(RewriterBase &rewriter, GenericOp op,
                                  const Chip &target);
  SmallVector<GenericOp> splitRound(RewriterBase &rewriter, GenericOp op,
                                    const Chip &target, StringRef reason);
};
} // namespace

SmallVector<GenericOp> SplitSumsPass::splitRound(RewriterBase &rewriter,
                                                 GenericOp op,
                                                 const Chip &target,
                                                 StringRef reason) {
  Location loc = op.getLoc();
  SmallVector<GenericOp> ops = splitAtTake(rewriter, op);
  bool isFirstLegal = ops.empty();
  if (ops.empty())
    ops = splitFirstRound(rewriter, op);
  if (ops.empty())
    return {};
  if (remarks && ops.size() > 1)
    emitRemark(loc, "it takes more than one op, since ") << reason;

  // A schedule that is forced on a norm was meant for its own statistics.
  GenericOp first = ops.front();
  auto forced = first->getAttr(NormDialect::kScheduleAttrName);
  auto analysis = llvm::expectedToOptional(ReductionAnalysis::match(first));
  if (forced && analysis && !isa<ProductScheduleAttr>(forced) &&
      !findMisfit(*analysis, forced, target).empty()) {
    emitRemark(first.getLoc()) << forced
                               << " does not fit the first of the ops that "
                                  "this one takes, so it gets the default";
    first->removeAttr(NormDialect::kScheduleAttrName);
  }
  return llvm::to_vector(llvm::drop_begin(ops, isFirstLegal));
}

SmallVector<GenericOp> SplitSumsPass::legalize(RewriterBase &rewriter,
                                               GenericOp op,
                                               const Chip &target) {
  if (llvm::count_if(llvm::make_pointer_range(*op.getBody()), isStatistic) > 1)
    removeTrivialStatistics(rewriter, op);
  llvm::Expected<ReductionAnalysis> analysis = ReductionAnalysis::match(op);
  if (!analysis)
    return splitRound(rewriter, op, target, toString(analysis.takeError()));
  if (analysis->paramReductions.empty() && !analysis->hasSeveralRounds())
    return {};

  Attribute chosen = op->getAttr(NormDialect::kScheduleAttrName);
  if (!chosen)
    chosen = chooseForAllSizes(*analysis, target, schedule);
  // A product's kernel carries neither parameter gradients nor more rounds.
  bool fits = !isa<ProductScheduleAttr>(chosen) &&
              findMisfit(*analysis, chosen, target).empty();
  for (const ParamReduction &sums : analysis->paramReductions) {
    if (fits && canCarry(*analysis, chosen, target, sums))
      continue;
    Location loc = op.getLoc();
    SmallVector<GenericOp> ops = splitOff(rewriter, *analysis, sums);
    if (remarks && ops.size() > 1)
      emitRemark(loc, "its schedule cannot carry the sums along other axes, so "
                      "they take a pass of their own");
    return ops;
  }
  if (fits)
    return {};
  return splitRound(rewriter, op, target,
                    "its schedule cannot carry all its rounds of statistics");
}

void SplitSumsPass::runOnOperation() {
  if (failed(verifyOrder(getOperation())))
    return signalPassFailure();
  FailureOr<Chip> target = Chip::parse(chip, getOperation()->getLoc());
  if (failed(target))
    return signalPassFailure();
  IRRewriter rewriter(&getContext());
  SmallVector<GenericOp> worklist;
  getOperation()->walk([&](GenericOp op) {
    if (op.getOps<DotOp>().empty())
      worklist.push_back(op);
  });
  while (!worklist.empty())
    worklist.append(legalize(rewriter, worklist.pop_back_val(), *target));
}
