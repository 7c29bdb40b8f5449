//===- Cases.cpp - Emits several schedules for one op ---------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each case is a branch on one size, and all write the same buffers.
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Dispatch.h"
#include "Conversion/NormToGPU/Emitters.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::norm;

LogicalResult norm::emitCases(KernelTarget &target, const BoundOp &op,
                              CasesScheduleAttr cases) {
  HostBuilder &host = target.host;
  SymbolicSize measure = op.analysis.getExtent(op.analysis.getCaseDims());
  Expr size = host.evaluate(measure);
  Attribute last = cases.getSchedules().back();
  auto emitLast = [&] {
    BoundOp bound(op, op.analysis);
    return emitKernels(target, bound, last);
  };

  int64_t below = 0;
  for (auto [limit, schedule] :
       llvm::zip_first(cases.getLimits(), cases.getSchedules())) {
    Expr isReached = size > std::exchange(below, limit);
    llvm::SaveAndRestore restore(host.reservation, {isReached, measure, limit});
    ReductionAnalysis analysis = op.analysis.upTo(limit);
    BoundOp bound(op, analysis);
    KernelTarget own = target;
    own.hasNarrowDomain = hasNarrowDomain(host, analysis);
    auto emit = [&, schedule = schedule] {
      // Equal kernels are merged later, so this fallback adds none.
      return emitKernels(own, bound, schedule, emitLast);
    };
    if (failed(launchIf(isReached & (size <= limit), emit)))
      return failure();
  }

  Expr isReached = size > below;
  isReached = isReached | eq(size, 0);
  llvm::SaveAndRestore restore(host.reservation, {isReached, measure, {}});
  return launchIf(isReached, emitLast);
}
