//===- Raise.cpp - Find norms and their gradients -------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Gradients come first. They read the statistics as those were written, and
// once they are gone, fewer ops hold on to a norm's intermediate values.
//
//===----------------------------------------------------------------------===//

#include "NormDialect/Dialect/NormOps.h"
#include "NormDialect/Transforms/Passes.h"
#include "Transforms/Order.h"
#include "Transforms/PassStatistics.h"
#include "Transforms/Raising/Rewrite.h"
#include "Transforms/Raising/Search.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace mlir::norm;

using namespace mlir::norm::raising;

namespace mlir::norm {
#define GEN_PASS_DEF_NORMRAISEPASS
#include "NormDialect/Transforms/Passes.h.inc"
} // namespace mlir::norm

/// How many ops a function may have, with those of its callees, for a norm to
/// be looked for across a call of it.
static constexpr size_t kMaxInlinedOps = 256;

namespace {
struct Remark {
  Location loc;
  StringRef obstacle;
};

class Raiser {
public:
  Raiser(Operation *root, bool reportsRaised)
      : root(root), reportsRaised(reportsRaised) {}

  void run();

  /// By `Form::Op`, then the gradients, and then the look-alikes.
  std::array<unsigned, 9> counts = {};

private:
  using SharedStatistics = DenseMap<Value, FlatStatistics>;

  FunctionOpInterface getCallee(CallOpInterface call);
  Block *getInlinableBody(CallOpInterface call);
  void raiseIn(Operation *scope);
  void measure(FunctionOpInterface function);
  SharedStatistics raiseGradients(Block &block);
  void raiseNorms(Block &block, SharedStatistics shared, Operation *scope);
  void report(Operation *op);

  Operation *root;
  bool reportsRaised;
  SymbolTableCollection symbols;
  /// The look-alikes of each function that has been reached, and of the root.
  llvm::MapVector<Operation *, SmallVector<Remark>> remarks;
  /// The size of each function that may be inlined.
  DenseMap<Operation *, size_t> sizes;
  /// The functions whose roots were judged in a caller.
  DenseSet<Operation *> inlined;
};
} // namespace

static SmallVector<Value> findRoots(Block &block) {
  SmallVector<Value> roots;
  for (Operation &op : block) {
    if (isRoot(&op))
      roots.push_back(op.getResult(0));
    if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op))
      for (Operation &step : *linalgOp.getBlock())
        if (isRoot(&step))
          roots.push_back(step.getResult(0));
  }
  return roots;
}

static SmallVector<Value> findReductions(Block &block) {
  SmallVector<Value> reductions;
  for (Operation &op : block)
    if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
        linalgOp ? linalgOp.getNumReductionLoops() != 0
                 : isa<tosa::ReduceSumOp>(op))
      llvm::append_range(reductions, op.getResults());
  return reductions;
}

void Raiser::report(Operation *op) {
  if (reportsRaised)
    emitRemark(op->getLoc()) << "raised " << op->getName().getStringRef();
}

/// Returns the statistics that the gradients compute, by their roots.
Raiser::SharedStatistics Raiser::raiseGradients(Block &block) {
  BlockRewriter rewriter(
      block, [&](CallOpInterface call) { return getInlinableBody(call); });
  llvm::MapVector<Value, FlatStatistics> computed;
  DenseSet<Operation *> kept;
  for (Value sum : findReductions(block)) {
    std::optional<Gradient> gradient = findGradient(rewriter.facts, sum);
    if (!gradient)
      continue;
    FlatStatistics statistics;
    report(
        rewriter.replace(gradient->match, [&](ImplicitLocOpBuilder &builder) {
          return emitGradient(*gradient, statistics, builder);
        }));
    ++counts[counts.size() - 2];
    if (gradient->match.root &&
        computed.try_emplace(gradient->match.root->value, statistics).second)
      for (Value statistic : statistics)
        if (statistic)
          kept.insert(statistic.getDefiningOp());
  }
  rewriter.sweep(kept);

  // A root that only a gradient needed is gone.
  SharedStatistics shared;
  for (Value each : findRoots(block))
    if (computed.contains(each))
      shared[each] = computed[each];
  return shared;
}

void Raiser::raiseNorms(Block &block, SharedStatistics shared,
                        Operation *scope) {
  BlockRewriter rewriter(
      block, [&](CallOpInterface call) { return getInlinableBody(call); });
  DenseSet<Value> claimed;
  for (Value each : findRoots(block)) {
    StringRef obstacle =
        findNorms(rewriter.facts, claimed, each, [&](Candidate &found) {
          report(
              rewriter.replace(found.match, [&](ImplicitLocOpBuilder &builder) {
                return emitNorm(found.match, found.form,
                                std::exchange(shared[each], {}), builder);
              }));
          ++counts[llvm::to_underlying(found.form.op)];
        });
    if (!obstacle.empty())
      remarks[scope].push_back({getTensorOp(each)->getLoc(), obstacle});
  }
  rewriter.sweep();
}

//===----------------------------------------------------------------------===//
// Functions
//===----------------------------------------------------------------------===//

/// A function outside the root may be changing on another thread.
FunctionOpInterface Raiser::getCallee(CallOpInterface call) {
  if (!root->hasTrait<OpTrait::SymbolTable>())
    return nullptr;
  auto callee = dyn_cast_or_null<FunctionOpInterface>(
      call.resolveCallableInTable(&symbols));
  return callee && callee->hasTrait<OpTrait::IsIsolatedFromAbove>() &&
                 root->isProperAncestor(callee)
             ? callee
             : nullptr;
}

Block *Raiser::getInlinableBody(CallOpInterface call) {
  FunctionOpInterface callee = getCallee(call);
  if (!sizes.contains(callee) ||
      !llvm::equal(call.getArgOperands().getTypes(),
                   callee.getArgumentTypes()) ||
      !llvm::equal(call->getResultTypes(), callee.getResultTypes()))
    return nullptr;
  inlined.insert(callee);
  return &callee.front();
}

/// A function that has its norms stays a function.
void Raiser::measure(FunctionOpInterface function) {
  if (!function.isPrivate() || !function.getFunctionBody().hasOneBlock() ||
      !isOrdered(function.front()) ||
      !function.front().back().hasTrait<OpTrait::ReturnLike>() ||
      !llvm::all_of(function.getResultTypes(), llvm::IsaPred<RankedTensorType>))
    return;
  size_t size = 0;
  for (Operation &op : function.front()) {
    auto call = dyn_cast<CallOpInterface>(op);
    if (call ? !sizes.contains(getCallee(call))
             : !wouldOpBeTriviallyDead(&op) && &op != &function.front().back())
      return;
    if (isa_and_nonnull<NormDialect>(op.getDialect()))
      return;
    size += call ? sizes.at(getCallee(call)) : 1;
  }
  if (size <= kMaxInlinedOps)
    sizes[function] = size;
}

/// Raises in the blocks of `scope`, after those of the functions that it holds
/// or calls.
void Raiser::raiseIn(Operation *scope) {
  if (!remarks.try_emplace(scope).second)
    return;
  SmallVector<Block *> blocks;
  SmallVector<Operation *> functions;
  scope->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto call = dyn_cast<CallOpInterface>(op); call && getCallee(call))
      functions.push_back(getCallee(call));
    if (op != scope && isa<FunctionOpInterface>(op))
      functions.push_back(op);
    else if (!isa<linalg::LinalgOp, GenericOp>(op))
      for (Region &region : llvm::reverse(op->getRegions()))
        llvm::append_range(blocks,
                           llvm::make_pointer_range(llvm::reverse(region)));
    bool isOwn = op == scope ||
                 !isa<FunctionOpInterface, linalg::LinalgOp, GenericOp>(op);
    return isOwn ? WalkResult::advance() : WalkResult::skip();
  });
  for (Operation *function : functions)
    raiseIn(function);

  // An inner block comes first, since sweeping the outer one may erase it.
  for (Block *block : llvm::reverse(blocks))
    if (!block->empty() && isOrdered(*block))
      raiseNorms(*block, raiseGradients(*block), scope);
  if (auto function = dyn_cast<FunctionOpInterface>(scope))
    measure(function);
}

void Raiser::run() {
  raiseIn(root);
  for (auto &[scope, own] : remarks) {
    if (inlined.contains(scope))
      continue;
    for (const Remark &remark : own)
      emitRemark(remark.loc)
          << "did not raise this to a norm: " << remark.obstacle;
    counts.back() += own.size();
  }
}

namespace {
struct RaisePass : norm::impl::NormRaisePassBase<RaisePass> {
  using Base::Base;

  void runOnOperation() override {
    Raiser raiser(getOperation(), remarks);
    raiser.run();
    std::array counters = {&numLayer, &numRMS,       &numL2,
                           &numGroup, &numBatch,     &numBatchInference,
                           &numLRN,   &numGradients, &numLookAlikes};
    std::array names = {"layer-norm", "rms-norm",   "l2-norm",
                        "group-norm", "batch-norm", "batch-norm-inference",
                        "lrn",        "gradients",  "look-alikes"};
    SmallVector<PassCount> counts;
    for (auto [statistic, name, count] :
         llvm::zip_equal(counters, names, raiser.counts)) {
      addTo(*statistic, count);
      counts.push_back({name, count});
    }
    printStatistics(getArgument(), counts, reportsStatistics);
  }
};
} // namespace
