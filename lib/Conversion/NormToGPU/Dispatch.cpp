//===- Dispatch.cpp - Branches that choose a call's kernels ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
#include "Conversion/NormToGPU/Kernel.h"
#include "Dialect/Host/HostOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::norm;

/// Runs `emit`, and returns the GPU work among the ops that it has made.
static FailureOr<SmallVector<Operation *>> collect(OpBuilder &builder,
                                                   WorkEmitter emit) {
  Block::iterator last = std::prev(builder.getInsertionPoint());
  if (failed(emit()))
    return failure();
  return llvm::filter_to_vector(
      llvm::make_pointer_range(
          llvm::make_range(std::next(last), builder.getInsertionPoint())),
      llvm::IsaPred<gpu::LaunchFuncOp, host::AllGatherOp, host::MatmulOp,
                    host::TensorMapOp, host::TryLaunchOp, scf::IfOp>);
}

static void branch(ImplicitLocOpBuilder &builder, Value condition,
                   ArrayRef<Operation *> then,
                   ArrayRef<Operation *> otherwise) {
  auto choice = scf::IfOp::create(builder, condition,
                                  /*withElseRegion=*/!otherwise.empty());
  for (Operation *op : then)
    op->moveBefore(choice.thenYield());
  for (Operation *op : otherwise)
    op->moveBefore(choice.elseYield());
}

LogicalResult norm::launchIf(Expr condition, WorkEmitter emit) {
  if (condition.isFalse())
    return success();
  if (condition.isTrue())
    return emit();
  auto work = collect(condition.getBuilder(), emit);
  if (succeeded(work) && !work->empty())
    branch(condition.getBuilder(), condition, *work, {});
  return work;
}

LogicalResult norm::launchOrElse(ImplicitLocOpBuilder &builder,
                                 WorkEmitter emit, WorkEmitter emitFallback) {
  auto work = collect(builder, emit);
  if (failed(work))
    return failure();
  auto fallback = collect(builder, emitFallback);
  if (failed(fallback))
    return failure();

  ArrayRef<Operation *> launches =
      ArrayRef(*work).drop_until(llvm::IsaPred<gpu::LaunchFuncOp>);
  Operation *first = launches.consume_front();
  OpBuilder inPlace(first);
  auto attempt = host::TryLaunchOp::create(inPlace, first->getLoc());
  Block &body = attempt.getRegion().emplaceBlock();
  first->moveBefore(&body, body.end());
  branch(builder, attempt.getDeclined(), *fallback, launches);
  return success();
}
