//===- Hopper.cpp - The instructions of sm_90a ----------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Gemm/Hopper.h"
#include "Dialect/Host/HostOps.h"
#include "Dialect/Kernel/KernelOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::norm;

/// The period of the widest swizzle, which is a function of the address.
static constexpr uint64_t kSharedAlignment = 1024;
static constexpr int64_t kMapBytes = 128, kMapAlignment = 64;
/// For how many nanoseconds a waiting thread may sleep before it looks again.
static constexpr int64_t kWaitTicks = 10'000'000;

static LLVM::LLVMPointerType getPointerType(Builder &builder,
                                            NVVM::NVVMMemorySpace space) {
  return LLVM::LLVMPointerType::get(builder.getContext(),
                                    static_cast<unsigned>(space));
}

/// `gpu.dynamic_shared_memory` would name the same memory, but cannot align it.
static LLVM::GlobalOp declareSharedMemory(SymbolTable &module, Location loc) {
  constexpr StringLiteral kName = "norm_shared";
  if (auto global = module.lookup<LLVM::GlobalOp>(kName))
    return global;
  OpBuilder builder(loc.getContext());
  auto global = LLVM::GlobalOp::create(
      builder, loc, LLVM::LLVMArrayType::get(builder.getI8Type(), 0),
      /*isConstant=*/false, LLVM::Linkage::External, kName, Attribute(),
      kSharedAlignment, static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared));
  module.insert(global);
  return global;
}

Hopper::Hopper(Kernel &kernel, SymbolTable &module)
    : kernel(kernel), builder(kernel.builder),
      function(builder.getBlock()->getParentOp()),
      shared(LLVM::AddressOfOp::create(
          builder, declareSharedMemory(module, builder.getLoc()))) {}

Expr Hopper::i32(int64_t number) {
  return {builder, arith::ConstantIntOp::create(builder, number, 32)};
}

/// Returns the sum `offset` without its constant terms, which it adds to
/// `constant`. Those then become immediates, where each address of an unrolled
/// tile would otherwise be kept in a register of its own.
static Expr takeConstant(Expr offset, int64_t &constant) {
  if (std::optional<int64_t> number = offset.getConstant()) {
    constant += *number;
    return offset.like(0);
  }
  auto sum = Value(offset).getDefiningOp<arith::AddIOp>();
  if (!sum)
    return offset;
  Expr lhs = takeConstant(offset.wrap(sum.getLhs()), constant);
  return lhs + takeConstant(offset.wrap(sum.getRhs()), constant);
}

Value Hopper::getPointer(Expr offset) {
  auto advance = [&](Value pointer, Value bytes) {
    return LLVM::GEPOp::create(builder, pointer.getType(), builder.getI8Type(),
                               pointer, bytes);
  };
  int64_t constant = 0;
  Value base = advance(shared, takeConstant(offset, constant));
  return advance(base, i32(constant));
}

Value Hopper::getAddress(Expr offset) {
  return LLVM::PtrToIntOp::create(builder, builder.getI32Type(),
                                  getPointer(offset));
}

Value Hopper::getAddressInBlock(Expr offset, Expr block) {
  Value remote = NVVM::MapaOp::create(
      builder, getPointerType(builder, NVVM::NVVMMemorySpace::SharedCluster),
      getPointer(offset), block);
  return LLVM::PtrToIntOp::create(builder, builder.getI32Type(), remote);
}

/// Creates one instruction that the NVVM dialect lacks, or cannot predicate.
static void createInstruction(ImplicitLocOpBuilder &builder, StringRef text,
                              ValueRange operands, Expr predicate = {}) {
  NVVM::InlinePtxOp::create(builder, TypeRange(), operands, ValueRange(), text,
                            predicate && !predicate.isTrue() ? Value(predicate)
                                                             : Value());
}

//===----------------------------------------------------------------------===//
// Threads
//===----------------------------------------------------------------------===//

Expr Hopper::getWarp() {
  Expr warp = kernel.getThreadId().to(builder.getI32Type()) / kWarpSize;
  return warp.wrap(
      gpu::ShuffleOp::create(builder, warp, 0, kWarpSize, gpu::ShuffleMode::IDX)
          .getShuffleResult());
}

Expr Hopper::elect() {
  return {builder, NVVM::ElectSyncOp::create(builder, builder.getI1Type(),
                                             /*membermask=*/Value())};
}

void Hopper::shrinkRegisters(unsigned count) {
  NVVM::SetMaxRegisterOp::create(builder, count,
                                 NVVM::SetMaxRegisterAction::decrease);
}

void Hopper::growRegisters(unsigned count) {
  NVVM::SetMaxRegisterOp::create(builder, count,
                                 NVVM::SetMaxRegisterAction::increase);
}

Expr Hopper::disguise(Expr pair) {
  // The grid has one dimension, which the assembler cannot know.
  Type word = builder.getI32Type();
  Expr zero(builder, gpu::BlockIdOp::create(builder, gpu::Dimension::y));
  Expr bits(builder, LLVM::BitcastOp::create(builder, word, pair));
  return pair.wrap(
      LLVM::BitcastOp::create(builder, pair.getType(), bits | zero.to(word)));
}

Expr Hopper::pin(Expr value) {
  if (value.isConstant())
    return value;
  Expr vector = value.broadcast(1);
  Expr pinned =
      value.wrap(kernel::PinOp::create(builder, vector.getType(), vector));
  return value.isVector() ? pinned : pinned[0];
}

void Hopper::syncWarp() { NVVM::SyncWarpOp::create(builder, i32(-1)); }

void Hopper::syncSome(int64_t threads) {
  // Barrier 0 is the whole block's.
  Value id = i32(1), count = i32(threads);
  NVVM::BarrierOp::create(builder, /*res=*/Type(), id, count,
                          NVVM::BarrierReductionAttr(),
                          /*reductionPredicate=*/Value());
}

//===----------------------------------------------------------------------===//
// Barriers in shared memory
//===----------------------------------------------------------------------===//

void Hopper::initBarrier(Expr barrier, int64_t arrivals) {
  Value pointer = getPointer(barrier);
  NVVM::MBarrierInitOp::create(builder, pointer, i32(arrivals),
                               /*predicate=*/Value());
}

void Hopper::publishBarriers() { NVVM::FenceMbarrierInitOp::create(builder); }

void Hopper::wait(Expr barrier, Expr phase) {
  Value pointer = getPointer(barrier), parity = phase & 1;
  NVVM::MBarrierTryWaitParityOp::create(builder, pointer, parity,
                                        i32(kWaitTicks));
}

/// The op that `wait` uses is the same loop, but cannot take a scope.
void Hopper::waitForCluster(Expr barrier, Expr phase) {
  createInstruction(
      builder,
      "{ .reg .pred done; poll: mbarrier.try_wait.parity.acquire."
      "cluster.shared.b64 done, [$0], $1, $2; @!done bra.uni poll; }",
      {getAddress(barrier), phase & 1, i32(kWaitTicks)});
}

void Hopper::arrive(Expr barrier, Expr condition) {
  createInstruction(builder, "mbarrier.arrive.shared::cta.b64 _, [$0];",
                    getAddress(barrier), condition);
}

void Hopper::arriveAndExpect(Expr barrier, Expr bytes) {
  NVVM::MBarrierArriveExpectTxOp::create(
      builder, /*res=*/Type(), getPointer(barrier), bytes,
      NVVM::MemScopeKind::CTA, /*relaxed=*/false, /*predicate=*/Value());
}

//===----------------------------------------------------------------------===//
// TMA
//===----------------------------------------------------------------------===//

Value Hopper::createMap(Value matrix, int64_t boxRows, int64_t boxColumns) {
  Value map = kernel.capture(host::TensorMapOp::create(
      kernel.getHost().builder,
      LLVM::LLVMPointerType::get(builder.getContext()), matrix, boxRows,
      boxColumns));
  Type bytes = LLVM::LLVMArrayType::get(builder.getI8Type(), kMapBytes);
  cast<gpu::GPUFuncOp>(function).setArgAttrs(
      cast<BlockArgument>(map).getArgNumber(),
      {builder.getNamedAttr(LLVM::LLVMDialect::getAlignAttrName(),
                            builder.getI64IntegerAttr(kMapAlignment)),
       builder.getNamedAttr(LLVM::LLVMDialect::getByValAttrName(),
                            TypeAttr::get(bytes))});
  return map;
}

void Hopper::prefetchMap(Value map) {
  NVVM::PrefetchOp::create(builder, NVVM::PrefetchCacheLevelAttr(),
                           NVVM::CacheEvictionPriorityAttr(), map,
                           /*predicate=*/Value(), /*tensormap=*/true);
}

void Hopper::load(const Box &box, Expr target, Expr barrier) {
  Value destination = LLVM::AddrSpaceCastOp::create(
      builder, getPointerType(builder, NVVM::NVVMMemorySpace::SharedCluster),
      getPointer(target));
  NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
      builder, destination, box.map, ValueRange{box.column, box.row},
      getPointer(barrier), /*im2colOffsets=*/ValueRange(),
      /*multicastMask=*/Value(),
      /*l2CacheHint=*/Value(), NVVM::TMALoadMode::TILE, /*isCTAOnly=*/false,
      NVVM::CTAGroupKindAttr(),
      /*predicate=*/Value());
}

void Hopper::prefetch(const Box &box) {
  NVVM::CpAsyncBulkTensorPrefetchOp::create(
      builder, box.map, ValueRange{box.column, box.row},
      /*im2colOffsets=*/ValueRange(), NVVM::TMALoadMode::TILE,
      /*l2CacheHint=*/Value());
}

void Hopper::store(const Box &box, Expr source) {
  NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(
      builder, box.map, getPointer(source), ValueRange{box.column, box.row},
      /*l2CacheHint=*/Value(), NVVM::TMAStoreMode::TILE, /*predicate=*/Value());
  NVVM::CpAsyncBulkCommitGroupOp::create(builder);
}

void Hopper::awaitStores(unsigned pending) {
  NVVM::CpAsyncBulkWaitGroupOp::create(builder, pending,
                                       /*read=*/builder.getUnitAttr());
}

void Hopper::fenceAsyncProxy() {
  NVVM::FenceProxyOp::create(
      builder, NVVM::ProxyKind::async_shared,
      builder.getAttr<NVVM::SharedSpaceAttr>(NVVM::SharedSpace::shared_cta));
}

//===----------------------------------------------------------------------===//
// Shared memory
//===----------------------------------------------------------------------===//

Expr Hopper::read(Type type, Expr offset) {
  return {builder, LLVM::LoadOp::create(builder, type, getPointer(offset))};
}

void Hopper::write(Expr offset, Expr value) {
  LLVM::StoreOp::create(builder, value, getPointer(offset));
}

static constexpr int64_t kMatricesAtOnce = 4;

static NVVM::LdStMatrixShapeAttr getMatrixShape(Builder &builder) {
  return builder.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8);
}

Exprs Hopper::readMatrices(Type element, Expr offset) {
  Type type = LLVM::LLVMStructType::getLiteral(
      builder.getContext(),
      SmallVector<Type>(kMatricesAtOnce, builder.getI32Type()));
  Value words = NVVM::LdMatrixOp::create(
      builder, type, getPointer(offset), kMatricesAtOnce, NVVM::MMALayout::row,
      getMatrixShape(builder), NVVM::LdStMatrixEltType::B16);
  Exprs pairs;
  for (int64_t index : llvm::seq(kMatricesAtOnce))
    pairs.emplace_back(
        builder, LLVM::BitcastOp::create(
                     builder, VectorType::get(2, element),
                     LLVM::ExtractValueOp::create(builder, words, index)));
  return pairs;
}

void Hopper::writeMatrices(Expr offset, ArrayRef<Expr> pairs) {
  auto words = llvm::map_to_vector(pairs, [&](Expr pair) -> Value {
    return LLVM::BitcastOp::create(builder, builder.getI32Type(), pair);
  });
  NVVM::StMatrixOp::create(builder, getPointer(offset), words,
                           NVVM::MMALayout::row, getMatrixShape(builder),
                           NVVM::LdStMatrixEltType::B16);
}

void Hopper::send(Expr value, Expr offset, Expr barrier, Expr block) {
  createInstruction(
      builder,
      "st.async.shared::cluster.mbarrier::complete_tx::bytes.f32 [$0], $1, "
      "[$2];",
      {getAddressInBlock(offset, block), value,
       getAddressInBlock(barrier, block)});
}

//===----------------------------------------------------------------------===//
// Tensor cores
//===----------------------------------------------------------------------===//

/// A descriptor counts in units of 16 bytes. It has the start in bits 0 to 13,
/// the distance between boxes from bit 16, the distance between groups of 8
/// lines from bit 32, and the swizzle from bit 62.
Value Hopper::describe(const SharedMatrix &matrix) {
  constexpr int64_t kUnit = 16, kLinesPerGroup = 8, kStartMask = 0x3fff;
  constexpr int64_t kSwizzle128 = 1;
  int64_t boxUnits = std::max<int64_t>(matrix.boxBytes / kUnit, 1);
  int64_t high =
      kSwizzle128 << 30 | kLinesPerGroup * SharedMatrix::kLineBytes / kUnit;
  Expr origin(builder, getAddress(i32(0)));
  Expr low = ((origin / kUnit) & kStartMask) | (boxUnits << 16);
  int64_t constant = 0;
  low = low + takeConstant(matrix.offset, constant) / kUnit;
  low = low + constant / kUnit;
  // Arithmetic on the whole would become 64-bit additions, of which ptxas 13.0
  // can lose the upper half.
  return NVVM::InlinePtxOp::create(builder, builder.getI64Type(),
                                   ValueRange{low, i32(high)}, ValueRange(),
                                   "mov.b64 $0, {$1, $2};", Value())
      .getResult(0);
}

void Hopper::fenceWgmma() { NVVM::WgmmaFenceAlignedOp::create(builder); }

Expr Hopper::multiply(Expr sums, const SharedMatrix &lhs,
                      const SharedMatrix &rhs, Type element, int64_t columns) {
  using NVVM::MMALayout, NVVM::WGMMAScaleIn, NVVM::WGMMAScaleOut,
      NVVM::WGMMATypes;
  Type type = LLVM::LLVMStructType::getLiteral(
      builder.getContext(),
      SmallVector<Type>(columns / 2, builder.getF32Type()));
  Value before = sums ? Value(sums) : LLVM::PoisonOp::create(builder, type);
  Value left = describe(lhs), right = describe(rhs);
  WGMMATypes factor = element.isF16() ? WGMMATypes::f16 : WGMMATypes::bf16;
  return {builder,
          NVVM::WgmmaMmaAsyncOp::create(
              builder, type, before, left, right,
              builder.getAttr<NVVM::MMAShapeAttr>(64, columns, kStepDepth),
              factor, factor, WGMMATypes::f32,
              sums ? WGMMAScaleOut::one : WGMMAScaleOut::zero,
              WGMMAScaleIn::one, WGMMAScaleIn::one, MMALayout::row,
              rhs.boxBytes ? MMALayout::row : MMALayout::col,
              NVVM::MMAIntOverflowAttr())};
}

void Hopper::commitWgmma() { NVVM::WgmmaGroupSyncAlignedOp::create(builder); }

void Hopper::waitForWgmma(unsigned pending) {
  NVVM::WgmmaWaitGroupSyncOp::create(builder, pending);
}

Expr Hopper::getPair(Expr sums, int64_t index) {
  Exprs pieces;
  for (int64_t lane : {2 * index, 2 * index + 1})
    pieces.emplace_back(builder,
                        LLVM::ExtractValueOp::create(builder, sums, lane));
  // Nothing else keeps the uses of the sums behind the wait for them.
  Expr pair = concat(pieces);
  return pair.wrap(kernel::OpaqueOp::create(builder, pair.getType(), pair));
}
