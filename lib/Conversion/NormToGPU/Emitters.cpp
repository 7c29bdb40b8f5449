//===- Emitters.cpp - From a schedule to its kernels ----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Emitters.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::norm;

bool norm::hasNarrowDomain(const HostBuilder &host,
                           const ReductionAnalysis &analysis) {
  SymbolicSize points = analysis.getNumPoints();
  auto findIndex = [](Operation *op) {
    // A position itself is within the domain.
    if (isa<IndexOp>(op) || (isa<arith::IndexCastOp>(op) &&
                             op->getOperand(0).getDefiningOp<IndexOp>()))
      return WalkResult::advance();
    return llvm::any_of(op->getResultTypes(), llvm::IsaPred<IndexType>) ||
                   llvm::any_of(op->getOperandTypes(), llvm::IsaPred<IndexType>)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return points.getFactor() > 0 && host.getBound(points) <= kMaxNarrowIndex &&
         !hasWideWindow(analysis) &&
         !analysis.op->getRegion(0).walk(findIndex).wasInterrupted();
}

static LogicalResult emitTiled(KernelTarget &target, const BoundOp &op,
                               Attribute schedule) {
  LogicalResult result = failure();
  forEachKind([&](auto kind) {
    if (auto own = dyn_cast<decltype(kind)>(schedule))
      result = emit(target, op, own);
  });
  return result;
}

/// Each case is a branch on one size, and all write the same buffers.
static LogicalResult emitCases(KernelTarget &target, const BoundOp &op,
                               CasesScheduleAttr cases) {
  HostBuilder &host = target.host;
  SymbolicSize measure = op.analysis.getExtent(op.analysis.getCaseDims());
  Expr size = host.evaluate(measure);
  Attribute last = cases.getSchedules().back();
  auto emitLast = [&] { return emitKernels(target, op, last); };

  int64_t below = 0;
  for (auto [limit, schedule] :
       llvm::zip_first(cases.getLimits(), cases.getSchedules())) {
    Expr isReached = size > std::exchange(below, limit);
    llvm::SaveAndRestore restore(host.reservation, {isReached, measure, limit});
    ReductionAnalysis analysis = op.analysis.upTo(limit);
    BoundOp bound(op, analysis);
    KernelTarget own = target;
    own.hasNarrowDomain = hasNarrowDomain(host, analysis);
    auto emitCase = [&, schedule = schedule] {
      // Equal kernels are merged later, so this fallback adds none.
      return emitKernels(own, bound, schedule, emitLast);
    };
    if (failed(launchIf(isReached & (size <= limit), emitCase)))
      return failure();
  }

  Expr isReached = size > below;
  isReached = isReached | eq(size, 0);
  llvm::SaveAndRestore restore(host.reservation, {isReached, measure, {}});
  return launchIf(isReached, emitLast);
}

static LogicalResult emitAligned(KernelTarget &target, const BoundOp &op,
                                 AlignedScheduleAttr schedule) {
  HostBuilder &host = target.host;
  Dims run = op.analysis.getRunDims();
  ReductionAnalysis analysis =
      *op.analysis.inMultiplesOf(schedule.getMultiple());
  int64_t factor = analysis.getExtent(run).getFactor();
  Expr length = host.evaluate(op.analysis.getExtent(run));
  host.quotient = length / factor;
  Expr rest = length % factor;
  BoundOp bound(op, analysis);
  auto emitWhole = [&] {
    return emitKernels(target, bound, schedule.getSchedule());
  };
  auto emitRagged = [&] {
    return emitKernels(target, op, schedule.getOtherwise());
  };
  return failure(failed(launchIf(eq(rest, 0), emitWhole)) ||
                 failed(launchIf(ne(rest, 0), emitRagged)));
}

LogicalResult norm::emitKernels(KernelTarget &target, const BoundOp &op,
                                Attribute schedule, WorkEmitter emitFallback) {
  if (auto cases = dyn_cast<CasesScheduleAttr>(schedule))
    return emitCases(target, op, cases);
  if (auto aligned = dyn_cast<AlignedScheduleAttr>(schedule))
    return emitAligned(target, op, aligned);
  // The sums come first, since a result may overwrite an input.
  if (isa<PassesScheduleAttr>(schedule))
    return success(llvm::all_of(
        getBranches(op.analysis, schedule), [&](const Branch &pass) {
          return succeeded(
              emitKernels(target, BoundOp(op, pass.analysis), pass.schedule));
        }));
  Attribute fallback = ScheduleKind::of(schedule, {op.analysis, target.chip})
                           ->getFallback(schedule);
  if (!fallback)
    return emitTiled(target, op, schedule);
  return launchOrElse(
      target.host.builder, [&] { return emitTiled(target, op, schedule); },
      [&] {
        return emitFallback ? emitFallback() : emitTiled(target, op, fallback);
      });
}
