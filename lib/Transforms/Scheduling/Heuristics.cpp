//===- Heuristics.cpp - Chooses schedules from shapes ---------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Scheduling/Heuristics.h"
#include "NormDialect/Dialect/NormSchedules.h"
#include <numeric>

using namespace mlir;
using namespace mlir::norm;
using llvm::divideCeilSigned;

static int64_t getWidestLanes(const Structure &s) {
  int64_t bytes = 8;
  for (const Access *a : s.getFullSizeOperands())
    bytes = std::min(bytes, std::max<int64_t>(a->getElementBytes(), 2));
  return kVectorBytes / bytes;
}
static int64_t getRowLanes(const Structure &s) {
  int64_t lanes = getWidestLanes(s);
  SmallVector<Run> runs = s.getLead().getRuns(s.getRowAxes().row);
  if (runs.empty() || runs.back().stride != 1)
    return 1;
  Product e = runs.back().extent;
  if (runs.size() == 1 && e.getStatic().value_or(1 << 20) >= 8 * lanes)
    return lanes;
  return e.getAlignment(lanes);
}
static int64_t est(const Structure &s, const Dims &d) {
  Product p = s.getExtent(d);
  return p.isStatic() ? p.getFactor() : p.getFactor() * 1024;
}
static Attribute row(const Structure &s, const Chip &chip, int64_t lo,
                     int64_t hi, int64_t blocks) {
  int64_t lanes = getRowLanes(s);
  int64_t w = s.getExtent(s.getRowAxes().row).getStatic().value_or(0);
  if (!w)
    return {};
  int64_t n = divideCeilSigned(w + getMaxRowShift(s, lanes), lanes);
  while (blocks > 1 && blocks < 8 && n > blocks * 2048)
    blocks *= 2;
  int64_t t = std::clamp<int64_t>(
      llvm::PowerOf2Ceil(divideCeilSigned(n, 4 * blocks)), lo, hi);
  int64_t v = divideCeilSigned(n, t * blocks);
  if (v > 32)
    return {};
  return RowScheduleAttr::get(s.op->getContext(), lanes, v, t,
                              blocks > 1 ? 1 : std::max<int64_t>(128 / t, 1),
                              blocks, false, false);
}
static std::optional<Tiling> cols(const Structure &s) {
  auto axes = s.getColumnAxes();
  if (!axes)
    return {};
  Tiling t;
  t.columns = true;
  t.lanes = s.getExtent(axes->channels).getAlignment(getWidestLanes(s));
  if (hasWideWindow(s))
    t.lanes = 1;
  int64_t unit = std::lcm(axes->groupWidth, t.lanes) / t.lanes;
  if (unit > 256)
    return {};
  t.threads =
      std::max(unit, std::min<int64_t>(llvm::alignTo(8, unit),
                                       est(s, axes->channels) / t.lanes));
  t.rows = 256 / t.threads;
  t.vectors = 4;
  return t;
}
Attribute norm::chooseSchedule(const Structure &s, const Chip &chip,
                               StringRef name) {
  MLIRContext *c = s.op->getContext();
  Attribute a;
  auto ct = cols(s);
  bool useCols = ct && !s.getColumnAxes()->pixels.empty() &&
                 s.getColumnAxes()->groupWidth < 64;
  Tiling t = useCols ? *ct : Tiling{getRowLanes(s), 4, 256, 1};
  if (name == "subwarp")
    a = row(s, chip, 1, 16, 1);
  if (name == "warp")
    a = row(s, chip, 32, 32, 1);
  if (name == "block")
    a = row(s, chip, 64, 512, 1);
  if (name == "cluster")
    a = row(s, chip, 32, 256, 2);
  if (name == "stream")
    a = StreamScheduleAttr::get(c, t.lanes, t.vectors, t.threads, t.rows, 1,
                                t.columns, false);
  if (name == "split")
    a = SplitScheduleAttr::get(c, t.lanes, t.vectors, t.threads, t.rows, 8, 1,
                               t.columns, false);
  if (name == "slab" && ct) {
    int64_t p = est(s, s.getColumnAxes()->pixels), b = 1;
    while (b < std::min<int64_t>(8, chip.getMaxClusterBlocks()) &&
           p > b * ct->rows * 4)
      b *= 2;
    int64_t v = divideCeilSigned(p, b * ct->rows);
    if (v >= 1 && v <= 16)
      a = SlabScheduleAttr::get(c, ct->lanes, v, ct->threads, ct->rows, b,
                                false);
  }
  return a && findMisfit(s, a, chip).empty() ? a : Attribute();
}
Attribute norm::chooseSchedule(const Structure &s, const Chip &chip) {
  MLIRContext *c = s.op->getContext();
  if (s.statistics.empty()) {
    if (!s.windowDims.empty()) {
      Tiling t = *cols(s);
      return PointwiseScheduleAttr::get(c, t.lanes, t.vectors, t.threads,
                                        t.rows, true);
    }
    return PointwiseScheduleAttr::get(c, getRowLanes(s), 2, 128, 1, false);
  }
  int64_t n = est(s, s.getRowAxes().row) / getRowLanes(s);
  Attribute a;
  if (n <= 2048)
    a = row(s, chip, 1, 512, 1);
  else
    a = chooseSchedule(s, chip, "cluster");
  return a ? a : chooseSchedule(s, chip, "stream");
}
