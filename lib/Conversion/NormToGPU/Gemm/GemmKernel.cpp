//===- GemmKernel.cpp - One kernel for a matmul and a norm ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Emitters.h"
#include "Conversion/NormToGPU/Gemm/GemmBlock.h"
#include "Conversion/NormToGPU/Gemm/LibraryCall.h"
#include "Conversion/NormToGPU/Kernel.h"
#include "Dialect/Kernel/KernelOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::norm;

static constexpr int64_t kConsumers = GemmTiling::kConsumers;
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
                       const Dims &rows, const Dims &columns, int64_t boxRows) {
  // The launch must name each buffer, or its memory would count as free.
  block.kernel.getBuffer(operand);
  Value matrix = viewAsMatrix(block.kernel.getHost(), operand, rows, columns,
                              *getRowStride(operand.access, rows, columns));
  Value map = block.hopper.createMap(
      matrix, boxRows, SharedMatrix::kLineBytes / GemmTiling::kElementBytes);
  when(eq(block.kernel.getThreadId(), 0),
       [&] { block.hopper.prefetchMap(map); });
  return map;
}

static void mapFactors(GemmBlock &block, const Operand &lhs,
                       const Operand &rhs) {
  constexpr int64_t kDepth = GemmTiling::kDepth;
  const MatmulForm &form = block.fused.form;
  block.lhsMap = createMap(block, lhs, form.m, form.k, block.tiling.rows);
  block.rhsMap =
      block.fused.isWeightAlongK
          ? createMap(block, rhs, form.n, form.k, block.tiling.columns)
          : createMap(block, rhs, form.k, form.n, kDepth);
}

/// Lists the moves of `epilogue`, in the order in which a consumer makes them.
static void planMoves(GemmBlock &block,
                      const FusedGemm::EpiloguePass &epilogue) {
  SmallVector<Move> perChunk;
  auto add = [&](const Operand &operand, bool isStore) {
    Value map = createMap(block, operand, block.fused.rowDims,
                          block.fused.columnDims, GemmTiling::kGroupRows);
    perChunk.push_back({map, /*chunk=*/0, isStore});
  };
  for (unsigned index : epilogue.stagedInputs)
    add(block.op.inputs[index], /*isStore=*/false);
  for (unsigned index : epilogue.stagedResults)
    add(block.op.results[index], /*isStore=*/true);
  for (int64_t chunk : llvm::seq(block.tiling.getChunks()))
    for (const Move &move : perChunk)
      block.moves.push_back({move.map, chunk, move.isStore});
}

static void initBarriers(GemmBlock &block) {
  const GemmTiling &tiling = block.tiling;
  Expr thread = block.kernel.getThreadId().to(block.warp.getType());
  auto init = [&](int64_t first, int64_t count, int64_t arrivals) {
    when(thread < count, [&] {
      block.hopper.initBarrier(block.getBarrier(first, thread), arrivals);
    });
  };
  int64_t readers = kGroupWarps * (tiling.takesTurns() ? 1 : kConsumers);
  init(tiling.shared.stageFull, tiling.stages, 1);
  init(tiling.shared.stageFree, tiling.stages, readers);
  init(tiling.shared.slotReady, kConsumers * tiling.slots, 1);
  init(tiling.shared.slotDone, kConsumers * tiling.slots, kGroupWarps);
  init(tiling.shared.started, 1, 1);
  init(tiling.shared.turn, kConsumers, kGroupWarps);
  if (tiling.blocks > 1)
    init(tiling.shared.exchangeFull,
         kConsumers * kGroupWarps * GemmTiling::kExchangesPerWarp, 1);
  block.hopper.publishBarriers();
  block.kernel.barrier();
  if (tiling.blocks > 1) {
    kernel::ClusterArriveOp::create(block.kernel.builder);
    kernel::ClusterWaitOp::create(block.kernel.builder);
  }
}

static void emitProducers(GemmBlock &block) {
  block.hopper.shrinkRegisters(kRegistersInAll -
                               kConsumers * getConsumerRegisters(block.tiling));
  block.place();
  when(block.hopper.elect(), [&] {
    when(
        block.warp < kConsumers, [&] { emitEpilogueWarp(block, block.warp); },
        [&] { when(eq(block.warp, kConsumers), [&] { emitLoader(block); }); });
  });
}

static LogicalResult emitKernel(KernelTarget &target, const BoundOp &op,
                                const GemmTiling &tiling) {
  auto &[left, right] = tiling.fused.form.operands;
  Operand lhs = target.host.bindInput(left.root, left);
  Operand rhs = target.host.bindInput(right.root, right);
  GemmBlock block(target, op, tiling);
  mapFactors(block, lhs, rhs);
  planMoves(block, tiling.fused.early);
  planMoves(block, tiling.fused.late);

  Kernel &kernel = block.kernel;
  kernel.setResidentBlocks(1);
  kernel.setPersistent();
  kernel.reserveDynamicShared(tiling.shared.end);
  // The first warp is busy with the maps and the barriers.
  when(eq(kernel.getThreadId(), kWarpSize), [&] {
    block.place();
    emitPrefetches(block);
  });
  initBarriers(block);
  kernel.waitForDependenciesHere();
  kernel.launchDependents();
  when(
      block.warp < kGroupWarps, [&] { emitProducers(block); },
      [&] {
        block.hopper.growRegisters(getConsumerRegisters(tiling));
        block.place();
        emitConsumer(block, block.warp / kGroupWarps - 1);
      });
  Expr tiles = ceilDiv(target.host.evaluate(tiling.fused.m), tiling.rows);
  return kernel.launch(tiles * tiling.blocks);
}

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
  std::optional<LibraryCall> library;
  if (!isRest.isFalse() || llvm::any_of(kernels, mayBeDeclined))
    library.emplace(host, fused->dot, target.chip, /*isDeferred=*/true)
        .feed(*analysis, fused->input);
  BoundOp bound(host, *analysis);
  auto emitApart = [&](Attribute norm, bool isRare) {
    library->emitCall(isRare);
    return emitKernels(target, bound, norm);
  };
  if (failed(
          launchIf(isRest, [&] { return emitApart(rest, /*isRare=*/false); })))
    return failure();
  for (const std::pair<ProductScheduleAttr, Expr> &path : kernels) {
    auto emitFused = [&] {
      return emitKernel(target, bound, {*fused, path.first});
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
