//===- GemmPaths.cpp - Each call's choice among kernels and cuBLASLt ------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Emitters.h"
#include "Conversion/NormToGPU/Gemm/GemmBlock.h"
#include "Conversion/NormToGPU/Gemm/LibraryCall.h"

#include <map>

using namespace mlir;
using namespace mlir::norm;

/// Returns false if `schedule` leaves a call with `rows` to its `otherwise`.
static Expr takesCall(ProductScheduleAttr schedule, Expr rows) {
  if (!schedule.getOtherwise())
    return Expr::boolean(rows.getBuilder(), true);
  Expr takes = rows >= schedule.getFromRows();
  DenseI64ArrayAttr except = schedule.getExcept();
  for (int64_t index = 0; except && index < except.size(); index += 2) {
    Expr isBelow = rows < except[index];
    takes = takes & (isBelow | (rows > except[index + 1]));
  }
  return takes;
}

/// Returns the schedule behind cuBLASLt on a GPU that has no room for the
/// clusters: a warp for each row.
static StreamScheduleAttr getUnfusedSchedule(MLIRContext *context) {
  return StreamScheduleAttr::get(
      context, kVectorBytes / GemmTiling::kElementBytes, /*vectors=*/1,
      kWarpSize, /*rows=*/4, /*blocks=*/1, /*columns=*/false, /*evict=*/false);
}

FailureOr<SmallVector<Value>>
norm::emitFusedGemm(KernelTarget &target, GenericOp op,
                    ProductScheduleAttr schedule) {
  FailureOr<ReductionAnalysis> analysis = ReductionAnalysis::analyse(op);
  if (failed(analysis))
    return failure();
  std::optional<FusedGemm> fused =
      matchSchedule(*analysis, schedule, target.chip);
  if (!fused)
    return failure();

  // All paths write the same buffers.
  HostBuilder &host = target.host;
  Expr rows = host.evaluate(fused->m);
  SmallVector<std::pair<ProductScheduleAttr, Expr>> kernels;
  Attribute rest = schedule;
  Expr isRest = Expr::boolean(host.builder, true);
  while (auto next = dyn_cast_if_present<ProductScheduleAttr>(rest)) {
    rest = next.getOtherwise();
    Expr isOwn = takesCall(next, rows);
    kernels.emplace_back(next, isRest & isOwn);
    isRest = isRest & eq(isOwn, 0);
  }

  auto mayBeDeclined = [](const std::pair<ProductScheduleAttr, Expr> &path) {
    return path.first.getBlocks() > kSafeClusterBlocks;
  };
  std::optional<LibraryEpilogue> epilogue;
  std::map<Operation *, LibraryCall> calls;
  SmallVector<LibraryCall *> ordered;
  if (!isRest.isFalse() || llvm::any_of(kernels, mayBeDeclined)) {
    epilogue =
        LibraryEpilogue::match(fused->products.front().dot.getParentOp());
    for (FusedGemm::Product &product : fused->products) {
      auto [call, isNew] = calls.try_emplace(product.dot, host, product.dot,
                                             target.chip, /*isDeferred=*/true);
      call->second.feed(*analysis, product.input);
      if (isNew)
        ordered.push_back(&call->second);
    }
  }
  BoundOp bound(host, *analysis);
  auto emitApart = [&](Attribute rest, bool isRare) {
    for (LibraryCall *call : ordered)
      call->emitCall(isRare);
    Expr isNeeded = epilogue ? ordered.front()->addEpilogue(*epilogue, bound)
                             : Expr::boolean(host.builder, true);
    return launchIf(isNeeded, [&] { return emitKernels(target, bound, rest); });
  };
  if (failed(
          launchIf(isRest, [&] { return emitApart(rest, /*isRare=*/false); })))
    return failure();
  for (const std::pair<ProductScheduleAttr, Expr> &path : kernels) {
    auto emitFused = [&] {
      return emitGemmKernel(target, bound, {*fused, path.first});
    };
    auto emitFallback = [&] {
      return emitApart(getUnfusedSchedule(op.getContext()), /*isRare=*/true);
    };
    auto emit = [&] {
      return mayBeDeclined(path)
                 ? launchOrElse(host.builder, emitFused, emitFallback)
                 : emitFused();
    };
    if (failed(launchIf(path.second, emit)))
      return failure();
  }
  return bound.getTensors(host);
}
