//===- GemmKernel.cpp - One kernel for a matmul and a norm ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Gemm/GemmBlock.h"
#include "Conversion/NormToGPU/Gemm/LibraryCall.h"
#include "Conversion/NormToGPU/Kernel.h"
#include "Dialect/Kernel/KernelOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::norm;

static constexpr int64_t kGroupWarps = GemmTiling::kGroupWarps;

namespace {
/// The registers of a thread in each role. The warpgroups start with equal
/// shares of an SM's, and then share out the same total.
struct Registers {
  unsigned consumer, producer, prologue = 0;
};
} // namespace

static Registers shareRegisters(const GemmTiling &tiling) {
  // The producers give up more only where the consumers need it.
  constexpr int64_t kMaxUsualElementRegisters = 160;
  if (tiling.panels > 0)
    return {184, 40, 104};
  // An elementwise op's sums take half of theirs once they are rounded.
  bool shrinks = !tiling.fused.hasStatistics() &&
                 isHalf(tiling.fused.getElements().front().getType());
  return tiling.getElementRegisters() > kMaxUsualElementRegisters && !shrinks
             ? Registers{240, 24}
             : Registers{232, 40};
}

/// Each row of a box is one line of shared memory.
static Value createMap(GemmBlock &block, const Operand &operand,
                       const Dims &rows, const Dims &columns, int64_t boxRows,
                       int64_t boxColumns = GemmTiling::kSlabDepth) {
  // The launch must name each buffer, or its memory would count as free.
  block.kernel.getBuffer(operand);
  Value matrix = viewAsMatrix(block.kernel.getHost(), operand, rows, columns,
                              *getRowStride(operand.access, rows, columns));
  Value map = block.hopper.createMap(matrix, boxRows, boxColumns);
  when(eq(block.kernel.getThreadId(), 0),
       [&] { block.hopper.prefetchMap(map); });
  return map;
}

/// `factors` are each product's weight in each section, and then any left one.
static void mapFactors(GemmBlock &block, ArrayRef<Operand> factors) {
  const MatmulForm &form = block.fused.getForm();
  if (block.tiling.panels == 0)
    block.lhsMap =
        createMap(block, factors.back(), form.m, form.k, block.tiling.rows);
  int64_t boxRows = getRhsBoxRows(block.tiling);
  size_t sections = block.sectionStarts.size();
  for (auto [index, product] : llvm::enumerate(block.fused.products)) {
    auto [rows, columns] = block.fused.getWeightDims(product.form);
    SectionMaps &maps = block.rhsMaps.emplace_back();
    for (const Operand &weight : factors.slice(index * sections, sections))
      maps.push_back(createMap(block, weight, rows, columns, boxRows));
  }
}

/// Returns the maps for the chunks of a staged operand that have `width`.
static SectionMaps mapChunks(GemmBlock &block, const Operand &operand,
                             int64_t width) {
  auto map = [&](const Operand &matrix, const Dims &rows, const Dims &columns) {
    return createMap(block, matrix, rows, columns, GemmTiling::kBandRows,
                     width);
  };
  const FusedGemm &fused = block.fused;
  if (operand.pieces.empty())
    return {map(operand, fused.rowDims, fused.columnDims)};
  // A piece is described by its own axes, and not by the op's domain.
  auto toAxes = [&](const Dims &dims) {
    return llvm::to_vector_of<int64_t>(llvm::map_range(dims, [&](int64_t dim) {
      return *findAxis(operand.access.indexing, dim);
    }));
  };
  return llvm::map_to_vector<1>(operand.pieces, [&](const Piece &piece) {
    return map(piece.operand, toAxes(fused.rowDims), toAxes(fused.columnDims));
  });
}

/// Lists the moves of `epilogue`, in the order in which a consumer makes them.
static void planMoves(GemmBlock &block,
                      const FusedGemm::EpiloguePass &epilogue) {
  const GemmTiling &tiling = block.tiling;
  DenseMap<std::pair<const Operand *, int64_t>, SectionMaps> known;
  auto add = [&](const Operand &operand, Move move) {
    int64_t columns = tiling.getChunkColumns(move.chunk);
    SectionMaps &maps = known[{&operand, columns}];
    if (maps.empty())
      maps = mapChunks(block, operand, columns);
    move.maps = maps;
    block.moves.push_back(move);
  };
  for (int64_t band : llvm::seq(tiling.getBands())) {
    for (int64_t chunk : llvm::seq(tiling.getChunks())) {
      for (unsigned index : epilogue.stagedInputs)
        add(block.op.inputs[index], {{}, band, chunk, /*isStore=*/false});
      for (unsigned index : epilogue.stagedResults)
        add(block.op.results[index], {{}, band, chunk, /*isStore=*/true});
    }
  }
}

static void initBarriers(GemmBlock &block) {
  const GemmTiling &tiling = block.tiling;
  Expr thread = block.kernel.getThreadId().to(block.warp.getType());
  auto init = [&](int64_t first, int64_t count, int64_t arrivals) {
    if (count > 0)
      when(thread < count, [&] {
        block.hopper.initBarrier(block.getBarrier(first, thread), arrivals);
      });
  };
  int64_t consumers = tiling.getConsumers();
  init(tiling.shared.stageFull, tiling.stages, 1);
  init(tiling.shared.stageFree, tiling.stages,
       kGroupWarps * tiling.getTeamSize() * tiling.getSharers());
  init(tiling.shared.panelFull, tiling.panels, kGroupWarps);
  init(tiling.shared.panelFree, tiling.panels,
       kGroupWarps * tiling.getTeamSize() * tiling.getRunTiles());
  if (!tiling.isDirect()) {
    init(tiling.shared.slotReady, consumers * tiling.slots, 1);
    init(tiling.shared.slotDone, consumers * tiling.slots, kGroupWarps);
    init(tiling.shared.started, 1, 1);
    init(tiling.shared.turn, consumers, kGroupWarps);
  }
  if (tiling.blocks > 1)
    init(tiling.shared.exchangeFull,
         consumers * kGroupWarps * GemmTiling::kExchangesPerWarp, 1);
  block.hopper.publishBarriers();
  block.kernel.barrier();
  if (tiling.getClusterBlocks() > 1) {
    kernel::ClusterArriveOp::create(block.kernel.builder);
    kernel::ClusterWaitOp::create(block.kernel.builder);
  }
}

static void emitProducers(GemmBlock &block) {
  const GemmTiling &tiling = block.tiling;
  Expr warp = block.warp - tiling.getFirstProducerWarp();
  when(block.hopper.elect(), [&] {
    if (tiling.isDirect())
      return emitLoader(block);
    when(
        warp < tiling.getConsumers(), [&] { emitEpilogueWarp(block, warp); },
        [&] {
          when(eq(warp, tiling.getConsumers()), [&] { emitLoader(block); });
        });
  });
}

static void emitRoles(GemmBlock &block, const BoundPrologue *prologue) {
  const GemmTiling &tiling = block.tiling;
  Registers registers = shareRegisters(tiling);
  auto takeRole = [&](unsigned count) {
    if (!tiling.isDirect())
      block.hopper.setRegisters(count, /*grows=*/count == registers.consumer);
    block.place();
  };
  auto compute = [&] {
    takeRole(registers.consumer);
    Expr warp = block.warp - tiling.getFirstConsumerWarp();
    tiling.isDirect() ? emitDirectConsumer(block)
                      : emitConsumer(block, warp / kGroupWarps);
  };
  auto normalize = [&] {
    takeRole(registers.prologue);
    emitPrologue(block, *prologue);
  };
  when(
      block.warp >= tiling.getFirstProducerWarp(),
      [&] {
        takeRole(registers.producer);
        emitProducers(block);
      },
      [&] {
        tiling.panels > 0 ? when(block.warp < kGroupWarps, normalize, compute)
                          : compute();
      });
}

LogicalResult norm::emitGemmKernel(KernelTarget &target, const BoundOp &op,
                                   const BoundPrologue *prologue,
                                   const Sections *sections,
                                   const GemmTiling &tiling) {
  HostBuilder &host = target.host;
  const Access &lhs = tiling.fused.getForm().operands[0];
  std::vector<Operand> factors;
  for (const FusedGemm::Product &product : tiling.fused.products)
    for (const Access &weight :
         sections ? ArrayRef(sections->weights) : ArrayRef(product.weight))
      factors.push_back(host.bindInput(weight.root, weight));
  if (tiling.panels == 0)
    factors.push_back(host.bindInput(lhs.root, lhs));
  GemmBlock block(target, op, tiling);
  if (sections)
    block.sectionStarts = sections->starts;
  mapFactors(block, factors);
  if (!tiling.isDirect()) {
    planMoves(block, tiling.fused.early);
    planMoves(block, tiling.fused.late);
  }

  Kernel &kernel = block.kernel;
  kernel.setPersistent();
  kernel.reserveDynamicShared(tiling.shared.end);
  // The first warp is busy with the maps and the barriers.
  when(eq(kernel.getThreadId(), kWarpSize), [&] {
    block.place();
    emitPrefetches(block);
  });
  initBarriers(block);
  kernel.waitForDependenciesHere();
  if (!tiling.isDirect())
    kernel.launchDependents();
  emitRoles(block, prologue);
  // With few rows, half of an SM is left to the next kernel, which can then
  // prefetch its weight.
  kernel.setResidentBlocks(tiling.isDirect() ? 2 : 1);
  Expr tiles = TileScheduler::countRuns(tiling, host.evaluate(tiling.fused.m));
  return kernel.launch(tiling.isDirect() ? min(tiles, target.chip.numSMs)
                                         : tiles * tiling.getClusterBlocks());
}
