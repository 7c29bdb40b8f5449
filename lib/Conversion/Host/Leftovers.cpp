//===- Leftovers.cpp - Ops that did not become GPU work -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/Host/HostPasses.h"
#include "Conversion/Host/Signature.h"
#include "Transforms/Fusion/Neighbour.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace mlir::norm;

namespace mlir::norm {
#define GEN_PASS_DEF_HOSTCHECKLEFTOVERSPASS
#define GEN_PASS_DEF_HOSTSKIPFOREIGNPASS
#include "Conversion/Host/HostPasses.h.inc"
} // namespace mlir::norm

/// Returns true if `op` can run on the host while tensors are on the GPU. It
/// goes by name, to keep the headers of five dialects out of this file.
static bool canDriveGPU(Operation *op) {
  static const llvm::StringSet<> onMetadata = {
      "arith.constant",
      "bufferization.to_buffer",
      "bufferization.to_tensor",
      "func.return",
      "gpu.launch_func",
      "memref.alloc",
      "memref.cast",
      "memref.dim",
      "memref.extract_strided_metadata",
      "memref.reinterpret_cast",
      "memref.subview",
      "memref.view",
      "norm_host.all_gather",
      "norm_host.counter",
      "norm_host.fault_flag",
      "norm_host.matmul",
      "norm_host.tensor_map",
      "tensor.cast",
      "tensor.collapse_shape",
      "tensor.dim",
      "tensor.empty",
      "tensor.expand_shape",
      "tensor.extract_slice"};
  static const llvm::StringSet<> onScalars = {
      "affine", "arith", "cf", "index", "math", "norm_host", "scf", "ub"};
  if (onMetadata.contains(op->getName().getStringRef()))
    return true;
  return onScalars.contains(op->getName().getDialectNamespace()) &&
         llvm::none_of(op->getOperandTypes(), llvm::IsaPred<ShapedType>) &&
         llvm::none_of(op->getResultTypes(), llvm::IsaPred<ShapedType>);
}

static SmallVector<Operation *> findLeftovers(func::FuncOp function) {
  SmallVector<Operation *> leftovers;
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (canDriveGPU(op))
      return WalkResult::advance();
    leftovers.push_back(op);
    return WalkResult::skip();
  });
  return leftovers;
}

static StringRef explainLeftover(Operation *op) {
  StringRef obstacle;
  (void)Neighbour::describe(op, &obstacle);
  if (!obstacle.empty())
    return obstacle;
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
      linalgOp && linalgOp.getNumReductionLoops() != 0)
    return llvm::all_of(op->getOpOperands(),
                        [](OpOperand &operand) {
                          return getOperandIndexing(operand).has_value();
                        })
               ? "it reduces by other than a sum, an extremum, `and` or `or` "
                 "of one term"
               : "it slides a window, as a convolution, a pooling or a running "
                 "sum does";
  if (isa<tensor::ExtractOp>(op))
    return "the host would need an element that is in the GPU's memory";
  if (isa<tensor::InsertOp, tensor::InsertSliceOp, tensor::ScatterOp>(op))
    return "it overwrites a part of a tensor";
  if (isa<tensor::ConcatOp>(op))
    return "the axis that it joins is dynamic";
  if (isa<tensor::PadOp>(op))
    return "it pads a dynamic axis, by a dynamic amount, or with other than "
           "one scalar";
  if (isa<RegionBranchOpInterface>(op))
    return "it is control flow that passes tensors on";
  return "no kernel does its work";
}

static void eraseWithDeadOperands(Operation *root) {
  SetVector<Operation *> worklist;
  worklist.insert(root);
  while (!worklist.empty()) {
    Operation *op = worklist.pop_back_val();
    if (op != root && !isOpTriviallyDead(op))
      continue;
    for (Value operand : op->getOperands())
      if (Operation *producer = operand.getDefiningOp())
        worklist.insert(producer);
    op->erase();
  }
}

static void withdraw(Entry entry) {
  SmallVector<Operation *> checks;
  entry.function.walk([&](host::RequireOp op) { checks.push_back(op); });
  llvm::for_each(checks, eraseWithDeadOperands);
  entry.function.setName(entry.op.getSourceName());
  entry.op.erase();
}

/// Returns true if `function` has no norm, and an op that cannot become GPU
/// work without one.
static bool isForeign(func::FuncOp function) {
  WalkResult search = function.walk([](Operation *op) {
    return isa_and_nonnull<NormDialect>(op->getDialect())
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  return !search.wasInterrupted() && !findLeftovers(function).empty();
}

namespace {
struct SkipForeignPass : norm::impl::HostSkipForeignPassBase<SkipForeignPass> {
  void runOnOperation() override {
    for (Entry entry : getEntries(getOperation()))
      if (isForeign(entry.function))
        withdraw(entry);
  }
};

struct CheckLeftoversPass
    : norm::impl::HostCheckLeftoversPassBase<CheckLeftoversPass> {
  using Base::Base;

  void runOnOperation() override {
    for (Entry entry : getEntries(getOperation())) {
      SmallVector<Operation *> leftovers = findLeftovers(entry.function);
      if (leftovers.empty())
        continue;
      if (!wholeFunctions) {
        withdraw(entry);
        continue;
      }
      for (Operation *op : leftovers) {
        InFlightDiagnostic error = emitError(op->getLoc());
        error << "'" << op->getName()
              << "' cannot run on the GPU: " << explainLeftover(op);
        if (op == leftovers.back())
          error.attachNote(entry.function.getLoc())
              << "the CPU target takes more ops";
      }
      signalPassFailure();
    }
  }
};
} // namespace
