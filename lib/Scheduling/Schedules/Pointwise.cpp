//===- Pointwise.cpp - Planning #norm.pointwise ---------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Schedule.h"

using namespace mlir;
using namespace mlir::norm;

namespace {
struct Pointwise final : ScheduleKind {
  using ScheduleKind::ScheduleKind;
  Attribute plan(StringRef) const override;
  Attribute propose() const override {
    return analysis.statistics.empty() ? plan({}) : Attribute();
  }
};
} // namespace

Attribute Pointwise::plan(StringRef) const {
  Tiling tiling;
  if (!analysis.windowDims.empty() && columns->pixels == analysis.windowDims) {
    // Each vector of a thread's run spreads the cost of the halo further.
    // Narrow accesses need more threads and more loads for the same traffic.
    bool isNarrow = getColumnVectorWidth() * 2 < maxVectorWidth;
    // Where instructions are the bound, small blocks even out.
    int64_t threads = 2 * kWarpSize;
    if (isNarrow)
      threads = 3 * (analysis.getLead().getElementBytes() > 2 ? kSmallBlock
                                                              : kWarpSize);
    tiling = getColumnTiling(threads * kVectorBytes, threads);
    int64_t run = kComfortableLoads + (isNarrow ? kVectors : 0);
    if (isNarrow && inputBytes < chip.fillBytes)
      run = kVectors;
    tiling.vectors = std::min(estimate(columns->pixels), run);
  } else if (analysis.hasShortPlanes() && prefersColumns()) {
    // Each element gathers its own parameters, which several samples then
    // share.
    tiling = getColumnTiling(kSmallBlock * kVectorBytes, kSmallBlock);
  } else if (!analysis.windowDims.empty() ||
             (analysis.hasParameterAlong(columns->channels) &&
              prefersColumns())) {
    tiling = getColumnTiling(kWarpSize * kVectorBytes, kSmallBlock);
    if (tiling.vectorWidth == maxVectorWidth)
      tiling.vectors = std::min(tiling.vectors, kLatencyVectors);
  } else {
    tiling = getRowTiling(std::min(getRowThreads(/*blocks=*/1), kSmallBlock));
  }
  return PointwiseScheduleAttr::get(context, tiling.vectorWidth, tiling.vectors,
                                    tiling.threads, tiling.rows,
                                    tiling.columns);
}

template <>
ScheduleKindPtr
norm::createKind<PointwiseScheduleAttr>(const Planner &planner) {
  return std::make_unique<Pointwise>(planner);
}
