//===- Sweep.cpp - The kernel of #norm.sweep ------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Block b of n takes the work tiles b, b + n, and so on, so the grid moves
// through memory as one front. Where sums keep the samples apart, each sample
// has n blocks of its own.
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Emitters.h"
#include "Conversion/NormToGPU/ReductionEmitter.h"
#include "Support/ControlFlow.h"

using namespace mlir;
using namespace mlir::norm;

/// Returns the inputs that differ from row to row, each with the evaluator that
/// reads it for `tile`.
static SmallVector<std::pair<Evaluator *, Value>>
getRowInputs(ReductionEmitter &emitter, const ReductionAnalysis &analysis,
             Tile &tile) {
  RowAxes axes = analysis.getRowAxes();
  SmallVector<std::pair<Evaluator *, Value>> inputs;
  for (Value input : GenericOp(analysis.op).getBody()->getArguments()) {
    auto variesAlong = [&](ArrayRef<int64_t> dims) {
      return analysis.variation[input].anyCommon(
          toDimSet(dims, analysis.extents.size()));
    };
    if (!variesAlong(
            ArrayRef(axes.groups).drop_front(analysis.getSampleDims().size())))
      continue;
    if (!variesAlong(axes.row))
      inputs.emplace_back(&*emitter.outer, input);
    else
      for (Evaluator *vector : tile.vectors)
        inputs.emplace_back(vector, input);
  }
  return inputs;
}

template <>
LogicalResult norm::emit(KernelTarget &target, const BoundOp &op,
                         SweepScheduleAttr schedule) {
  Tiling tiling = Tiling::of(schedule);
  ReductionEmitter emitter(target, "sweep", op, tiling);
  Kernel &kernel = emitter.kernel;
  int64_t numSplits = schedule.getParts();
  kernel.setResidentGrid(numSplits);

  emitter.paramReductions.start(schedule.getCompensate());
  // A share of the blocks would not grow with a dynamic number of samples, as
  // the workspace must.
  SymbolicSize samples = op.analysis.getExtent(op.analysis.getSampleDims());
  int64_t abreast = std::max<int64_t>(
      numSplits / std::max<int64_t>(samples.getStatic().value_or(numSplits), 1),
      1);
  Expr perSample = emitter.mapping->workTilesPerSample;
  Expr rounds = schedule.getCompensate() && samples.isStatic()
                    ? target.host.constant(1)
                    : ceilDiv(perSample, abreast * kMaxSweepSteps);
  Expr shares = min(rounds * abreast, perSample);
  Expr end = kernel.capture(perSample);
  Expr step = kernel.capture(shares), zero = kernel.constant(0);
  Expr share = kernel.getBlockId(), first = share;
  if (samples != 1) {
    Expr start = share / step * end;
    share = share % step;
    first = start + share;
    end = start + end;
  }
  auto getTile = [&](Expr workTile) {
    emitter.place(workTile, zero);
    return emitter.getTile(zero);
  };
  auto load = [&](Expr workTile) {
    Tile tile = getTile(workTile);
    return Exprs(llvm::map_to_vector(
        getRowInputs(emitter, op.analysis, tile),
        [](auto input) { return input.first->evaluate(input.second); }));
  };

  auto emitStep = [&](Expr workTile, const Exprs &loaded) {
    Exprs next;
    if (!loaded.empty())
      next = choose(
          workTile + step < end, [&] { return load(workTile + step); },
          [&] { return loaded; });
    Tile tile = getTile(workTile);
    for (auto [input, value] :
         llvm::zip(getRowInputs(emitter, op.analysis, tile), loaded))
      input.first->bind(input.second, value);
    Share own = emitter.accumulate(tile);
    emitter.paramReductions.addEarly(tile.vectors,
                                     emitter.outer->getCoordinates().active);
    emitter.reduce(own);
    while (emitter.startNextRound())
      emitter.reduce(emitter.accumulate(tile));
    // This also keeps the parameters from taking registers for the whole loop.
    kernel.keepOrder();
    emitter.prepareResults();
    emitter.writeResults(tile);
    // The next step's warps overwrite what this one's have exchanged.
    if (tiling.threads > kWarpSize)
      kernel.barrier();
    return next;
  };
  emitter.forEachResult(first, end, step,
                        schedule.getPreload() ? load(first) : Exprs(),
                        emitStep);

  emitter.place(first, zero);
  emitter.storeParamReductions(share, shares);
  return emitter.launch(target.host.evaluate(samples) * shares);
}
