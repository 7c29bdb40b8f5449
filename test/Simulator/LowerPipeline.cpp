//===- LowerPipeline.cpp - The ops of a GEMM's pipeline as calls of hooks -===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Kernel/KernelOps.h"
#include "Simulator/HookBuilder.h"
#include "Simulator/Hooks.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::sim;

using namespace mlir::norm::kernel;

/// Returns a variable of the thread, which each use of `op` shares.
static Value allocate(HookBuilder &b, Operation *op, Type type) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(&op->getParentOfType<LLVM::LLVMFuncOp>().front());
  return LLVM::AllocaOp::create(b, b.pointerType, type, b.constant(1));
}

static void lowerWgmma(HookBuilder &b, WgmmaOp op) {
  auto type = cast<LLVM::LLVMStructType>(op.getType());
  Value sums = allocate(b, op, type);
  LLVM::StoreOp::create(b,
                        op.getAccumulates() ? Value(op.getSums())
                                            : LLVM::ZeroOp::create(b, type),
                        sums);
  b.call("wgmma", {b.where(), sums, b.constant(type.getBody().size()),
                   b.toBits(op.getLhs()), b.toBits(op.getRhs()),
                   b.constant(op.getElement().isBF16()),
                   b.constant(op.getTransposed()), b.constant(op.getRows())});
  op.replaceAllUsesWith(Value(LLVM::LoadOp::create(b, type, sums)));
}

static void lowerWrite(HookBuilder &b, WriteMatricesOp op, int64_t site) {
  Type type = LLVM::LLVMArrayType::get(b.getI32Type(), op.getWords().size());
  Value all = LLVM::PoisonOp::create(b, type), words = allocate(b, op, type);
  for (auto [index, word] : llvm::enumerate(op.getWords()))
    all = LLVM::InsertValueOp::create(b, all, word, index);
  LLVM::StoreOp::create(b, all, words);
  b.call("moveMatrices", {b.where(), b.constant(site), op->getOperand(0), words,
                          b.constant(true)});
}

LogicalResult sim::lowerPipelineOp(HookBuilder &b, Operation *op,
                                   int64_t site) {
  // Calls `hook` with the location, the operands of the op, and `more`.
  auto forward = [&](StringRef hook, ArrayRef<int64_t> more = {}) {
    SmallVector<Value> arguments = {b.where()};
    for (Value operand : op->getOperands())
      arguments.push_back(
          operand.getType() == b.pointerType ? operand : b.toBits(operand));
    for (int64_t number : more)
      arguments.push_back(b.constant(number));
    b.call(hook, arguments);
  };
  bool isKnown = true;
  TypeSwitch<Operation *>(op)
      .Case<SetRegistersOp, PhasePublishOp, TmaPrefetchOp, WgmmaFenceOp>(
          [](auto) {})
      .Case([&](ElectOp elect) {
        Value lane = b.call("index", {b.constant(Index::LaneId), b.constant(0)},
                            b.getI64Type());
        elect.replaceAllUsesWith(Value(LLVM::ICmpOp::create(
            b, LLVM::ICmpPredicate::eq, lane, b.constant(0))));
      })
      .Case([&](WarpBarrierOp) { forward("warpBarrier", site); })
      .Case([&](PartialBarrierOp barrier) {
        forward("partialBarrier", {site, barrier.getThreads()});
      })
      .Case([&](PhaseInitOp init) { forward("phaseInit", init.getArrivals()); })
      .Case([&](PhaseArriveOp arrive) {
        Value arrives = arrive.getCondition() ? b.toBits(arrive.getCondition())
                                              : b.constant(true);
        b.call("phaseArrive",
               {b.where(), op->getOperand(0), arrives, b.constant(0)});
      })
      .Case([&](PhaseExpectOp expect) {
        b.call("phaseArrive", {b.where(), op->getOperand(0), b.constant(true),
                               b.toBits(expect.getBytes())});
      })
      .Case([&](PhaseArriveInOp) { forward("phaseArriveIn"); })
      .Case([&](PhaseWaitOp) { forward("phaseWait"); })
      .Case([&](PhaseSendOp) { forward("phaseSend"); })
      .Case([&](TmaLoadOp load) { forward("tmaLoad", load.getBlocks()); })
      .Case([&](TmaStoreOp) { forward("tmaStore"); })
      .Case([&](TmaWaitOp wait) {
        b.call("tmaWait", b.constant(wait.getPending()));
      })
      .Case([&](ProxyFenceOp) { b.call("proxyFence", {}); })
      .Case([&](ReadMatricesOp read) {
        Value words = allocate(b, op, read.getType());
        b.call("moveMatrices", {b.where(), b.constant(site), op->getOperand(0),
                                words, b.constant(false)});
        read.replaceAllUsesWith(
            Value(LLVM::LoadOp::create(b, read.getType(), words)));
      })
      .Case([&](WriteMatricesOp write) { lowerWrite(b, write, site); })
      .Case([&](WgmmaOp wgmma) { lowerWgmma(b, wgmma); })
      .Case([&](WgmmaCommitOp) { b.call("wgmmaCommit", {}); })
      .Case([&](WgmmaWaitOp wait) {
        b.call("wgmmaWait", b.constant(wait.getPending()));
      })
      .Default([&](Operation *) { isKnown = false; });
  return success(isKnown);
}
