//===- Candidates.cpp - The schedules that the tuner tries ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Schedule.h"

using namespace mlir;
using namespace mlir::norm;

/// A schedule that holds its groups gets the fewest vectors that do so.
Attribute ScheduleKind::refit(Attribute schedule) const {
  if (!holdsGroups())
    return ifFits(schedule);
  for (int64_t vectors = 1; vectors <= kMaxVectorsPerThread; ++vectors)
    if (Attribute fitted = ifFits(with(schedule, {{"vectors", vectors}})))
      return fitted;
  return {};
}

SmallVector<Attribute> norm::getScheduleOfEachKind(const Planner &planner) {
  const ReductionAnalysis &analysis = planner.analysis;
  SetVector<Attribute> schedules;
  auto add = [&](Attribute schedule) {
    if (schedule && findMisfit(analysis, schedule, planner.chip).empty())
      schedules.insert(addHints(analysis, schedule, planner.chip));
  };
  Attribute chosen = chooseForAllSizes(analysis, planner.chip);
  chosen.walk([&](TiledScheduleAttr tiled) {
    if (!analysis.isBatchInvariant || haveSameOrder(analysis, tiled, chosen))
      add(tiled);
  });
  for (StringRef name : getScheduleNames())
    add(chooseSchedule(planner, name));
  return schedules.takeVector();
}

SmallVector<Attribute> norm::getNearbySchedules(const Planner &planner,
                                                Attribute schedule) {
  auto tiled = dyn_cast<TiledScheduleAttr>(schedule);
  if (!tiled)
    return {};
  ScheduleKindPtr kind = ScheduleKind::of(schedule, planner);
  llvm::StringMap<int64_t> values;
  ScheduleParameters parameters = tiled.getParameters();
  for (ScheduleParameter &parameter : parameters) {
    values[parameter.name] = parameter.value.value_or(0);
    if (parameter.isHint)
      parameter.value.reset();
  }

  // The hints of another layout are decided anew.
  Attribute plain = tiled.withParameters(parameters);
  SetVector<Attribute> schedules;
  auto add = [&](ArrayRef<std::pair<StringRef, int64_t>> changes) {
    Attribute nearby = with(plain, changes);
    // A partition of a GPU may have no room for a larger cluster.
    if (nearby && nearby != plain &&
        Tiling::of(nearby).blocks <= kPortableClusterBlocks &&
        (nearby = kind->refit(nearby)))
      schedules.insert(kind->addHints(nearby));
  };
  for (StringRef name : {"vectors", "threads", "rows", "blocks", "parts"}) {
    add({{name, values[name] * 2}});
    add({{name, values[name] / 2}});
  }
  // These keep the size of a block, of a cluster or of a grid.
  for (auto [one, other] : {std::pair<StringRef, StringRef>("threads", "rows"),
                            {"threads", "blocks"},
                            {"rows", "blocks"},
                            {"parts", "units"}}) {
    add({{one, values[one] * 2}, {other, values[other] / 2}});
    add({{one, values[one] / 2}, {other, values[other] * 2}});
  }
  for (StringRef name : {"vectors", "kept", "occupancy"}) {
    add({{name, values[name] + 1}});
    add({{name, values[name] - 1}});
  }
  for (const ScheduleParameter &flag : parameters)
    if (flag.isFlag && flag.name != "columns")
      add({{flag.name, !values[flag.name]}});
  schedules.remove_if([&](Attribute nearby) {
    return nearby == schedule ||
           (planner.analysis.isBatchInvariant &&
            !haveSameOrder(planner.analysis, nearby, schedule));
  });
  return schedules.takeVector();
}
