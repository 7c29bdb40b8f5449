//===- Candidates.cpp - The schedules that a search tries -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Candidates.h"
#include "NormDialect/Dialect/NormSchedules.h"
#include "Scheduling/Cases.h"
#include "Scheduling/Heuristics.h"
#include "Scheduling/ScheduleNames.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::norm;

namespace {
/// The parameters of all the schedules. Each kind ignores some.
struct Knobs : Tiling {
  int64_t numSplits = 1, workTiles = 1, inRegisters = 0, inShared = 0, inL2 = 0;
  bool preload = false, reverse = false, evict = false, remerge = false,
       compensate = false;
};
} // namespace

static Knobs readKnobs(Attribute schedule) {
  Knobs k = {Tiling::of(schedule)};
  TypeSwitch<Attribute>(schedule)
      .Case([&](RowScheduleAttr row) {
        k.preload = row.getPreload();
        k.reverse = row.getReverse();
      })
      .Case([&](SlabScheduleAttr slab) { k.preload = slab.getPreload(); })
      .Case([&](StreamScheduleAttr stream) { k.evict = stream.getEvict(); })
      .Case([&](SplitScheduleAttr split) {
        k.numSplits = split.getParts();
        k.evict = split.getEvict();
        k.remerge = split.getRemerge();
      })
      .Case([&](SweepScheduleAttr sweep) {
        k.numSplits = sweep.getParts();
        k.preload = sweep.getPreload();
        k.compensate = sweep.getCompensate();
      })
      .Case([&](GridScheduleAttr grid) {
        k.numSplits = grid.getParts();
        k.workTiles = grid.getUnits();
        k.inRegisters = grid.getKept();
        k.inShared = grid.getStashed();
        k.inL2 = grid.getCached();
        k.evict = grid.getEvict();
        k.remerge = grid.getRemerge();
      });
  return k;
}

/// Returns a schedule of the kind of `like`, or null if it would be invalid.
static Attribute withKnobs(Attribute like, const Knobs &k) {
  MLIRContext *context = like.getContext();
  ScopedDiagnosticHandler silence(context, [](Diagnostic &) {});
  auto error = [&] { return emitError(UnknownLoc::get(context)); };
  auto get = [&](auto kind, auto... own) -> Attribute {
    return decltype(kind)::getChecked(error, context, k.vectorWidth, k.vectors,
                                      k.threads, k.rows, own...);
  };
  return TypeSwitch<Attribute, Attribute>(like)
      .Case([&](RowScheduleAttr a) {
        return get(a, k.blocks, k.preload, k.reverse);
      })
      .Case([&](SlabScheduleAttr a) { return get(a, k.blocks, k.preload); })
      .Case([&](StreamScheduleAttr a) {
        return get(a, k.blocks, k.columns, k.evict);
      })
      .Case([&](SplitScheduleAttr a) {
        return get(a, k.numSplits, k.columns, k.evict, k.remerge);
      })
      .Case([&](SweepScheduleAttr a) {
        return get(a, k.numSplits, k.preload, k.compensate);
      })
      .Case([&](GridScheduleAttr a) {
        return get(a, k.numSplits, k.workTiles, k.inRegisters, k.inShared,
                   k.inL2, k.columns, k.evict, k.remerge);
      })
      .Case([&](PointwiseScheduleAttr a) { return get(a, k.columns); });
}

/// Sets the parameter that follows from the others: the fewest vectors that
/// hold a group, or the most tiles that shared memory has room for. Returns
/// null if nothing fits.
static Attribute complete(const ReductionAnalysis &analysis, const Chip &chip,
                          Attribute like, Knobs knobs) {
  auto tryKnobs = [&] {
    Attribute schedule = withKnobs(like, knobs);
    return schedule && findMisfit(analysis, schedule, chip).empty()
               ? schedule
               : Attribute();
  };
  if (isa<RowScheduleAttr, SlabScheduleAttr, SweepScheduleAttr>(like)) {
    for (knobs.vectors = 1; knobs.vectors <= kMaxVectorsPerThread;
         ++knobs.vectors)
      if (Attribute schedule = tryKnobs())
        return schedule;
    return {};
  }
  knobs.inShared = 0;
  if (!isa<GridScheduleAttr>(like) || !tryKnobs())
    return tryKnobs();
  int64_t steps =
      llvm::divideCeil(getStepsPerWorkTile(analysis, knobs), knobs.numSplits);
  knobs.inShared = std::min(getMaxTilesInShared(analysis, knobs, chip),
                            steps - knobs.inRegisters);
  return tryKnobs();
}

static SmallVector<Knobs> getNearbyKnobs(const Knobs &centre) {
  SmallVector<Knobs> nearby;
  using Number = int64_t Knobs::*;
  for (Number number : std::initializer_list<Number>{
           &Knobs::vectors, &Knobs::threads, &Knobs::rows, &Knobs::blocks,
           &Knobs::numSplits}) {
    nearby.emplace_back(centre).*number *= 2;
    nearby.emplace_back(centre).*number /= 2;
  }
  // These keep the size of a block, of a cluster or of a grid.
  for (auto [one, other] : std::initializer_list<std::pair<Number, Number>>{
           {&Knobs::threads, &Knobs::rows},
           {&Knobs::threads, &Knobs::blocks},
           {&Knobs::rows, &Knobs::blocks},
           {&Knobs::numSplits, &Knobs::workTiles}}) {
    for (auto [doubled, halved] : {std::pair(one, other), {other, one}}) {
      nearby.emplace_back(centre).*doubled *= 2;
      nearby.back().*halved /= 2;
    }
  }
  for (Number number :
       std::initializer_list<Number>{&Knobs::vectors, &Knobs::inRegisters}) {
    ++(nearby.emplace_back(centre).*number);
    --(nearby.emplace_back(centre).*number);
  }
  for (bool Knobs::*flag : {&Knobs::preload, &Knobs::reverse, &Knobs::evict,
                            &Knobs::remerge, &Knobs::compensate})
    nearby.emplace_back(centre).*flag = !(centre.*flag);
  return nearby;
}

SmallVector<Attribute>
norm::getScheduleOfEachKind(const ReductionAnalysis &analysis,
                            const Chip &chip) {
  SetVector<Attribute> schedules;
  Attribute chosen = chooseForAllSizes(analysis, chip);
  auto cases = dyn_cast<CasesScheduleAttr>(chosen);
  for (Attribute schedule : cases ? cases.getSchedules() : ArrayRef(chosen))
    if (findMisfit(analysis, schedule, chip).empty())
      schedules.insert(schedule);
  if (!analysis.statistics.empty())
    for (StringRef name : kScheduleNames)
      if (Attribute schedule = chooseSchedule(analysis, chip, name))
        schedules.insert(schedule);
  return schedules.takeVector();
}

SmallVector<Attribute>
norm::getNearbySchedules(const ReductionAnalysis &analysis, const Chip &chip,
                         Attribute schedule) {
  if (!isa<RowScheduleAttr, SlabScheduleAttr, StreamScheduleAttr,
           SplitScheduleAttr, SweepScheduleAttr, GridScheduleAttr,
           PointwiseScheduleAttr>(schedule))
    return {};
  SetVector<Attribute> schedules;
  for (const Knobs &knobs : getNearbyKnobs(readKnobs(schedule))) {
    // A partition of a GPU may have no room for a larger cluster.
    if (knobs.blocks > kPortableClusterBlocks)
      continue;
    if (Attribute nearby = complete(analysis, chip, schedule, knobs))
      schedules.insert(nearby);
  }
  schedules.remove(schedule);
  return schedules.takeVector();
}
