//===- Sweep.cpp - The kernel of #norm.sweep ------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Block b of n takes the units b, b + n, and so on, so the grid moves through
// memory as one front.
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Emitters.h"
#include "Conversion/NormToGPU/Phases.h"
#include "Support/ControlFlow.h"

using namespace mlir;
using namespace mlir::norm;

/// Returns the inputs that differ from row to row, each with the evaluator that
/// reads it for `tile`.
static SmallVector<std::pair<Evaluator *, Value>>
getRowInputs(Phases &phases, const Structure &structure, Tile &tile) {
  RowAxes axes = structure.getRowAxes();
  SmallVector<std::pair<Evaluator *, Value>> inputs;
  for (Value input : GenericOp(structure.op).getBody()->getArguments()) {
    auto variesAlong = [&](const Dims &dims) {
      return structure.variation[input].anyCommon(
          toDimSet(dims, structure.extents.size()));
    };
    if (!variesAlong(axes.groups))
      continue;
    if (!variesAlong(axes.row))
      inputs.emplace_back(&*phases.outer, input);
    else
      for (Evaluator *vector : tile.vectors)
        inputs.emplace_back(vector, input);
  }
  return inputs;
}

LogicalResult norm::emitSweep(KernelTarget &target, const BoundOp &op,
                              SweepScheduleAttr schedule) {
  Tiling tiling = Tiling::of(schedule);
  Phases phases(target, "sweep", op, tiling);
  Kernel &kernel = phases.kernel;
  int64_t parts = schedule.getParts();
  kernel.setResidentGrid(parts);

  phases.totals.start(schedule.getCompensate());
  Expr rounds = schedule.getCompensate()
                    ? target.host.constant(1)
                    : ceilDiv(phases.mapping->units, parts * kMaxSweepSteps);
  Expr blocks = min(rounds * parts, phases.mapping->units);
  Expr units = kernel.capture(phases.mapping->units);
  Expr step = kernel.capture(blocks), zero = kernel.constant(0);
  auto getTile = [&](Expr unit) {
    phases.place(unit, zero);
    return phases.getTile(zero);
  };
  auto load = [&](Expr unit) {
    Tile tile = getTile(unit);
    return Exprs(llvm::map_to_vector(
        getRowInputs(phases, op.structure, tile),
        [](auto input) { return input.first->evaluate(input.second); }));
  };

  auto emitStep = [&](Expr unit, const Exprs &loaded) {
    Exprs next;
    if (!loaded.empty())
      next = choose(
          unit + step < units, [&] { return load(unit + step); },
          [&] { return loaded; });
    Tile tile = getTile(unit);
    for (auto [input, value] :
         llvm::zip(getRowInputs(phases, op.structure, tile), loaded))
      input.first->bind(input.second, value);
    Share own = phases.accumulate(tile);
    phases.totals.addEarly(tile.vectors, phases.outer->getSite().active);
    phases.reduce(own);
    // This also keeps the parameters from taking registers for the whole loop.
    kernel.keepOrder();
    phases.prepareResults();
    phases.writeResults(tile);
    // The next step's warps overwrite what this one's have exchanged.
    if (tiling.threads > kWarpSize)
      kernel.barrier();
    return next;
  };
  Expr block = kernel.getBlockId();
  phases.forEachResult(block, units, step,
                       schedule.getPreload() ? load(block) : Exprs(), emitStep);

  phases.place(block, zero);
  phases.storeTotals(block, blocks);
  return phases.launch(blocks);
}
