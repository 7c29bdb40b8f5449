//===- PipelineOps.cpp - The ops of a GEMM's pipeline, in NVVM ------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/KernelToNVVM/Patterns.h"
#include "Dialect/Kernel/KernelOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/PatternMatch.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::norm;

using namespace mlir::norm::kernel;

/// Creates one instruction that the NVVM dialect lacks, or cannot predicate.
static void createInstruction(ImplicitLocOpBuilder &b, StringRef text,
                              ValueRange operands, Value predicate = {}) {
  NVVM::InlinePtxOp::create(b, TypeRange(), operands, ValueRange(), text,
                            predicate);
}

static Value getAddress(ImplicitLocOpBuilder &b, Value pointer) {
  return LLVM::PtrToIntOp::create(b, b.getI32Type(), pointer);
}

static Type getClusterPointerType(ImplicitLocOpBuilder &b) {
  return LLVM::LLVMPointerType::get(
      b.getContext(),
      static_cast<unsigned>(NVVM::NVVMMemorySpace::SharedCluster));
}

static Value getAddressIn(ImplicitLocOpBuilder &b, Value pointer, Value block) {
  return getAddress(
      b, NVVM::MapaOp::create(b, getClusterPointerType(b), pointer, block));
}

//===----------------------------------------------------------------------===//
// Threads
//===----------------------------------------------------------------------===//

static Value lower(ImplicitLocOpBuilder &b, ElectOp op) {
  return NVVM::ElectSyncOp::create(b, op.getType(), /*membermask=*/Value());
}

static void lower(ImplicitLocOpBuilder &b, SetRegistersOp op) {
  NVVM::SetMaxRegisterOp::create(b, op.getCount(),
                                 op.getGrows()
                                     ? NVVM::SetMaxRegisterAction::increase
                                     : NVVM::SetMaxRegisterAction::decrease);
}

static void lower(ImplicitLocOpBuilder &b, WarpBarrierOp) {
  NVVM::SyncWarpOp::create(b, createI32(b, -1));
}

static void lower(ImplicitLocOpBuilder &b, PartialBarrierOp op) {
  // Barrier 0 is the whole block's.
  Value id = LLVM::AddOp::create(b, op.getTeam(), createI32(b, 1));
  Value count = createI32(b, op.getThreads());
  NVVM::BarrierOp::create(b, /*res=*/Type(), id, count,
                          NVVM::BarrierReductionAttr(),
                          /*reductionPredicate=*/Value());
}

//===----------------------------------------------------------------------===//
// Barriers with phases
//===----------------------------------------------------------------------===//

static void lower(ImplicitLocOpBuilder &b, PhaseInitOp op) {
  NVVM::MBarrierInitOp::create(b, op.getBarrier(),
                               createI32(b, op.getArrivals()),
                               /*predicate=*/Value());
}

static void lower(ImplicitLocOpBuilder &b, PhasePublishOp) {
  NVVM::FenceMbarrierInitOp::create(b);
}

static void lower(ImplicitLocOpBuilder &b, PhaseArriveOp op) {
  createInstruction(b, "mbarrier.arrive.shared::cta.b64 _, [$0];",
                    getAddress(b, op.getBarrier()), op.getCondition());
}

static void lower(ImplicitLocOpBuilder &b, PhaseArriveInOp op) {
  createInstruction(b, "mbarrier.arrive.shared::cluster.b64 _, [$0];",
                    getAddressIn(b, op.getBarrier(), op.getBlock()),
                    op.getCondition());
}

static void lower(ImplicitLocOpBuilder &b, PhaseExpectOp op) {
  NVVM::MBarrierArriveExpectTxOp::create(
      b, /*res=*/Type(), op.getBarrier(), op.getBytes(),
      NVVM::MemScopeKind::CTA, /*relaxed=*/false, /*predicate=*/Value());
}

static void lower(ImplicitLocOpBuilder &b, PhaseWaitOp op) {
  // For how many nanoseconds a waiting thread may sleep before it looks again.
  Value ticks = createI32(b, 10'000'000);
  if (!op.getCluster()) {
    NVVM::MBarrierTryWaitParityOp::create(b, op.getBarrier(), op.getParity(),
                                          ticks);
    return;
  }
  // That op is the same loop, but cannot take a scope.
  createInstruction(
      b,
      "{ .reg .pred done; poll: mbarrier.try_wait.parity.acquire."
      "cluster.shared.b64 done, [$0], $1, $2; @!done bra.uni poll; }",
      {getAddress(b, op.getBarrier()), op.getParity(), ticks});
}

static void lower(ImplicitLocOpBuilder &b, PhaseSendOp op) {
  createInstruction(
      b,
      "st.async.shared::cluster.mbarrier::complete_tx::bytes.f32 [$0], $1, "
      "[$2];",
      {getAddressIn(b, op.getTarget(), op.getBlock()), op.getValue(),
       getAddressIn(b, op.getBarrier(), op.getBlock())});
}

//===----------------------------------------------------------------------===//
// TMA
//===----------------------------------------------------------------------===//

static void lower(ImplicitLocOpBuilder &b, TmaLoadOp op) {
  Value target = LLVM::AddrSpaceCastOp::create(b, getClusterPointerType(b),
                                               op.getTarget());
  Value mask;
  if (op.getBlocks() > 1)
    mask =
        LLVM::ConstantOp::create(b, b.getI16Type(), (1 << op.getBlocks()) - 1);
  NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
      b, target, op.getMap(), ValueRange{op.getColumn(), op.getRow()},
      op.getBarrier(), /*im2colOffsets=*/ValueRange(), mask,
      /*l2CacheHint=*/Value(), NVVM::TMALoadMode::TILE, /*isCTAOnly=*/false,
      NVVM::CTAGroupKindAttr(),
      /*predicate=*/Value());
}

static void lower(ImplicitLocOpBuilder &b, TmaStoreOp op) {
  NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(
      b, op.getMap(), op.getSource(), ValueRange{op.getColumn(), op.getRow()},
      /*l2CacheHint=*/Value(), NVVM::TMAStoreMode::TILE, /*predicate=*/Value());
  NVVM::CpAsyncBulkCommitGroupOp::create(b);
}

static void lower(ImplicitLocOpBuilder &b, TmaWaitOp op) {
  NVVM::CpAsyncBulkWaitGroupOp::create(b, op.getPending(),
                                       /*read=*/b.getUnitAttr());
}

static void lower(ImplicitLocOpBuilder &b, TmaPrefetchOp op) {
  if (op.getRowAndColumn().empty())
    NVVM::PrefetchOp::create(b, NVVM::PrefetchCacheLevelAttr(),
                             NVVM::CacheEvictionPriorityAttr(), op.getMap(),
                             /*predicate=*/Value(), /*tensormap=*/true);
  else
    NVVM::CpAsyncBulkTensorPrefetchOp::create(
        b, op.getMap(), llvm::to_vector(llvm::reverse(op.getRowAndColumn())),
        /*im2colOffsets=*/ValueRange(), NVVM::TMALoadMode::TILE,
        /*l2CacheHint=*/Value());
}

static void lower(ImplicitLocOpBuilder &b, ProxyFenceOp) {
  NVVM::FenceProxyOp::create(
      b, NVVM::ProxyKind::async_shared,
      b.getAttr<NVVM::SharedSpaceAttr>(NVVM::SharedSpace::shared_cta));
}

//===----------------------------------------------------------------------===//
// Tensor cores
//===----------------------------------------------------------------------===//

static int countFields(Value record) {
  return static_cast<int>(
      cast<LLVM::LLVMStructType>(record.getType()).getBody().size());
}

static Value lower(ImplicitLocOpBuilder &b, ReadMatricesOp op) {
  return NVVM::LdMatrixOp::create(
      b, op.getType(), op.getRow(), countFields(op), NVVM::MMALayout::row,
      b.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8), NVVM::LdStMatrixEltType::B16);
}

static void lower(ImplicitLocOpBuilder &b, WriteMatricesOp op) {
  NVVM::StMatrixOp::create(b, op.getRow(), op.getWords(), NVVM::MMALayout::row,
                           b.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8),
                           NVVM::LdStMatrixEltType::B16);
}

/// The high word has the distance between groups of 8 lines, in units of 16
/// bytes, and from bit 30 the swizzle.
static Value describe(ImplicitLocOpBuilder &b, Value low) {
  constexpr int64_t kGroupUnits = 8 * 128 / 16, kSwizzle128 = 1;
  // Arithmetic on the whole would become 64-bit additions, of which ptxas 13.0
  // can lose the upper half.
  return NVVM::InlinePtxOp::create(
             b, b.getI64Type(),
             ValueRange{low, createI32(b, kSwizzle128 << 30 | kGroupUnits)},
             ValueRange(), "mov.b64 $0, {$1, $2};", Value())
      .getResult(0);
}

static void lower(ImplicitLocOpBuilder &b, WgmmaFenceOp) {
  NVVM::WgmmaFenceAlignedOp::create(b);
}

static Value lower(ImplicitLocOpBuilder &b, WgmmaOp op) {
  using NVVM::MMALayout, NVVM::WGMMAScaleIn, NVVM::WGMMAScaleOut,
      NVVM::WGMMATypes;
  Value lhs = describe(b, op.getLhs()), rhs = describe(b, op.getRhs());
  WGMMATypes factor =
      op.getElement().isF16() ? WGMMATypes::f16 : WGMMATypes::bf16;
  return NVVM::WgmmaMmaAsyncOp::create(
      b, op.getType(), op.getSums(), lhs, rhs,
      b.getAttr<NVVM::MMAShapeAttr>(64, 2 * countFields(op), 16), factor,
      factor, WGMMATypes::f32,
      op.getAccumulates() ? WGMMAScaleOut::one : WGMMAScaleOut::zero,
      WGMMAScaleIn::one, WGMMAScaleIn::one, MMALayout::row,
      op.getTransposed() ? MMALayout::row : MMALayout::col,
      NVVM::MMAIntOverflowAttr());
}

static void lower(ImplicitLocOpBuilder &b, WgmmaCommitOp) {
  NVVM::WgmmaGroupSyncAlignedOp::create(b);
}

static void lower(ImplicitLocOpBuilder &b, WgmmaWaitOp op) {
  NVVM::WgmmaWaitGroupSyncOp::create(b, op.getPending());
}

void norm::lowerPipelineOps(Operation *root) {
  root->walk([](Operation *op) {
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    TypeSwitch<Operation *>(op)
        .Case<ElectOp, ReadMatricesOp, WgmmaOp>([&](auto each) {
          each.replaceAllUsesWith(lower(builder, each));
          each.erase();
        })
        .Case<SetRegistersOp, WarpBarrierOp, PartialBarrierOp, PhaseInitOp,
              PhasePublishOp, PhaseArriveOp, PhaseArriveInOp, PhaseExpectOp,
              PhaseWaitOp, PhaseSendOp, TmaLoadOp, TmaStoreOp, TmaWaitOp,
              TmaPrefetchOp, ProxyFenceOp, WriteMatricesOp, WgmmaFenceOp,
              WgmmaCommitOp, WgmmaWaitOp>([&](auto each) {
          lower(builder, each);
          each.erase();
        });
  });
}
