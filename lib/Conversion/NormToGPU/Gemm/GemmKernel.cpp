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

/// The three warpgroups start with 168 registers a thread, and then share out
/// the same total. The producers give up more only where the consumers need it.
static constexpr unsigned kRegistersInAll = 3 * 168;
static constexpr unsigned kUsualRegisters = 232, kMostRegisters = 240;
static constexpr int64_t kMaxUsualElementRegisters = 160;

static unsigned getConsumerRegisters(const GemmTiling &tiling) {
  return tiling.getElementRegisters() > kMaxUsualElementRegisters
             ? kMostRegisters
             : kUsualRegisters;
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

/// `factors` are the left one, and the weight of each product.
static void mapFactors(GemmBlock &block, ArrayRef<Operand> factors) {
  const MatmulForm &form = block.fused.getForm();
  block.lhsMap =
      createMap(block, factors.front(), form.m, form.k, block.tiling.rows);
  int64_t boxRows = getRhsBoxRows(block.tiling);
  for (const Operand &weight : factors.drop_front())
    block.rhsMaps.push_back(
        block.fused.isWeightAlongK
            ? createMap(block, weight, form.n, form.k, boxRows)
            : createMap(block, weight, form.k, form.n, boxRows));
}

/// Lists the moves of `epilogue`, in the order in which a consumer makes them.
static void planMoves(GemmBlock &block,
                      const FusedGemm::EpiloguePass &epilogue) {
  const GemmTiling &tiling = block.tiling;
  DenseMap<std::pair<const Operand *, int64_t>, Value> maps;
  auto add = [&](const Operand &operand, Move move) {
    int64_t columns = tiling.getChunkColumns(move.chunk);
    Value &map = maps[{&operand, columns}];
    if (!map)
      map = createMap(block, operand, block.fused.rowDims,
                      block.fused.columnDims, GemmTiling::kBandRows, columns);
    move.map = map;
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
    when(thread < count, [&] {
      block.hopper.initBarrier(block.getBarrier(first, thread), arrivals);
    });
  };
  int64_t consumers = tiling.getConsumers();
  init(tiling.shared.stageFull, tiling.stages, 1);
  init(tiling.shared.stageFree, tiling.stages,
       kGroupWarps * tiling.getTeamSize() * tiling.getSharers());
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
  int64_t consumers = block.tiling.getConsumers();
  block.hopper.shrinkRegisters(kRegistersInAll -
                               consumers * getConsumerRegisters(block.tiling));
  block.place();
  when(block.hopper.elect(), [&] {
    when(
        block.warp < consumers, [&] { emitEpilogueWarp(block, block.warp); },
        [&] { when(eq(block.warp, consumers), [&] { emitLoader(block); }); });
  });
}

static void emitRoles(GemmBlock &block) {
  block.kernel.setResidentBlocks(1);
  block.kernel.launchDependents();
  when(
      block.warp < kGroupWarps, [&] { emitProducers(block); },
      [&] {
        block.hopper.growRegisters(getConsumerRegisters(block.tiling));
        block.place();
        emitConsumer(block, block.warp / kGroupWarps - 1);
      });
}

/// It leaves half of an SM to the next kernel, which can then prefetch its
/// weight.
static void emitDirectRoles(GemmBlock &block) {
  block.kernel.setResidentBlocks(2);
  block.place();
  when(
      block.warp >= kGroupWarps, [&] { emitDirectConsumer(block); },
      [&] {
        when(eq(block.warp, 0),
             [&] { when(block.hopper.elect(), [&] { emitLoader(block); }); });
      });
}

LogicalResult norm::emitGemmKernel(KernelTarget &target, const BoundOp &op,
                                   const GemmTiling &tiling) {
  HostBuilder &host = target.host;
  const Access &lhs = tiling.fused.getForm().operands[0];
  std::vector<Operand> factors = {host.bindInput(lhs.root, lhs)};
  for (const FusedGemm::Product &product : tiling.fused.products)
    factors.push_back(host.bindInput(product.weight.root, product.weight));
  GemmBlock block(target, op, tiling);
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
  tiling.isDirect() ? emitDirectRoles(block) : emitRoles(block);
  Expr tiles = TileScheduler::countTiles(tiling, host.evaluate(tiling.fused.m));
  return kernel.launch(tiling.isDirect() ? min(tiles, target.chip.numSMs)
                                         : tiles * tiling.getClusterBlocks());
}
