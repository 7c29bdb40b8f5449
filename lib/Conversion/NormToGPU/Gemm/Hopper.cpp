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
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace mlir::norm;

/// The period of the widest swizzle, which is a function of the address.
static constexpr uint64_t kSharedAlignment = 1024;
static constexpr int64_t kMapBytes = 128, kMapAlignment = 64;
static constexpr unsigned kSharedAddressSpace = 3;

/// `gpu.dynamic_shared_memory` would name the same memory, but cannot align it.
static LLVM::GlobalOp declareSharedMemory(SymbolTable &module, Location loc) {
  constexpr StringLiteral kName = "norm_shared";
  if (auto global = module.lookup<LLVM::GlobalOp>(kName))
    return global;
  OpBuilder builder(loc.getContext());
  auto global = LLVM::GlobalOp::create(
      builder, loc, LLVM::LLVMArrayType::get(builder.getI8Type(), 0),
      /*isConstant=*/false, LLVM::Linkage::External, kName, Attribute(),
      kSharedAlignment, kSharedAddressSpace);
  module.insert(global);
  return global;
}

Expr norm::flipBits(Expr value, Expr bits) {
  return value.wrap(arith::XOrIOp::create(value.getBuilder(), value, bits));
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
  return {builder, kernel::ElectOp::create(builder, builder.getI1Type())};
}

void Hopper::setRegisters(unsigned count, bool grows) {
  kernel::SetRegistersOp::create(builder, count, grows);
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

void Hopper::syncWarp() { kernel::WarpBarrierOp::create(builder); }

void Hopper::syncTeam(Expr team, int64_t threads) {
  kernel::PartialBarrierOp::create(builder, team, threads);
}

//===----------------------------------------------------------------------===//
// Barriers in shared memory
//===----------------------------------------------------------------------===//

void Hopper::initBarrier(Expr barrier, int64_t arrivals) {
  kernel::PhaseInitOp::create(builder, getPointer(barrier), arrivals);
}

void Hopper::publishBarriers() { kernel::PhasePublishOp::create(builder); }

void Hopper::wait(Expr barrier, Expr phase) {
  Value pointer = getPointer(barrier), parity = phase & 1;
  kernel::PhaseWaitOp::create(builder, pointer, parity, /*cluster=*/false);
}

void Hopper::waitForCluster(Expr barrier, Expr phase) {
  Value pointer = getPointer(barrier), parity = phase & 1;
  kernel::PhaseWaitOp::create(builder, pointer, parity, /*cluster=*/true);
}

void Hopper::arrive(Expr barrier, Expr condition) {
  kernel::PhaseArriveOp::create(builder, getPointer(barrier),
                                condition.isTrue() ? Value()
                                                   : Value(condition));
}

void Hopper::arriveIn(Expr block, Expr barrier, Expr condition) {
  kernel::PhaseArriveInOp::create(builder, getPointer(barrier), block,
                                  condition);
}

void Hopper::arriveAndExpect(Expr barrier, Expr bytes) {
  kernel::PhaseExpectOp::create(builder, getPointer(barrier), bytes);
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
  kernel::TmaPrefetchOp::create(builder, map, ValueRange());
}

void Hopper::load(const Box &box, Expr target, Expr barrier, int64_t blocks) {
  Value pointer = getPointer(target);
  kernel::TmaLoadOp::create(builder, box.map, box.row, box.column, pointer,
                            getPointer(barrier), blocks);
}

void Hopper::prefetch(const Box &box) {
  kernel::TmaPrefetchOp::create(builder, box.map,
                                ValueRange{box.row, box.column});
}

void Hopper::store(const Box &box, Expr source) {
  kernel::TmaStoreOp::create(builder, box.map, box.row, box.column,
                             getPointer(source));
}

void Hopper::awaitStores(unsigned pending) {
  kernel::TmaWaitOp::create(builder, pending);
}

void Hopper::fenceAsyncProxy() { kernel::ProxyFenceOp::create(builder); }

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

Exprs Hopper::readMatrices(Type element, Expr offset) {
  Type type = LLVM::LLVMStructType::getLiteral(
      builder.getContext(),
      SmallVector<Type>(kMatricesAtOnce, builder.getI32Type()));
  Value words =
      kernel::ReadMatricesOp::create(builder, type, getPointer(offset));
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
  kernel::WriteMatricesOp::create(builder, getPointer(offset), words);
}

void Hopper::send(Expr value, Expr offset, Expr barrier, Expr block) {
  Value pointer = getPointer(offset);
  kernel::PhaseSendOp::create(builder, value, pointer, getPointer(barrier),
                              block);
}

//===----------------------------------------------------------------------===//
// Tensor cores
//===----------------------------------------------------------------------===//

Value Hopper::describe(const SharedMatrix &matrix) {
  constexpr int64_t kUnit = 16, kStartMask = 0x3fff;
  int64_t boxUnits = std::max<int64_t>(matrix.boxBytes / kUnit, 1);
  Expr origin(builder, LLVM::PtrToIntOp::create(builder, builder.getI32Type(),
                                                getPointer(i32(0))));
  Expr low = ((origin / kUnit) & kStartMask) | (boxUnits << 16);
  int64_t constant = 0;
  low = low + takeConstant(matrix.offset, constant) / kUnit;
  return low + constant / kUnit;
}

void Hopper::fenceWgmma() { kernel::WgmmaFenceOp::create(builder); }

Expr Hopper::multiply(Expr sums, const SharedMatrix &lhs,
                      const SharedMatrix &rhs, Type element, int64_t rows,
                      int64_t columns) {
  Type type = LLVM::LLVMStructType::getLiteral(
      builder.getContext(),
      SmallVector<Type>(columns / 2, builder.getF32Type()));
  Value before = sums ? Value(sums) : LLVM::PoisonOp::create(builder, type);
  Value left = describe(lhs), right = describe(rhs);
  return {builder,
          kernel::WgmmaOp::create(builder, type, before, left, right, element,
                                  /*transposed=*/rhs.boxBytes != 0,
                                  /*accumulates=*/bool(sums), rows)};
}

void Hopper::commitWgmma() { kernel::WgmmaCommitOp::create(builder); }

void Hopper::waitForWgmma(unsigned pending) {
  kernel::WgmmaWaitOp::create(builder, pending);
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
