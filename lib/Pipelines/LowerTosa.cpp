//===- LowerTosa.cpp - Lowers what is left of TOSA ------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Pipelines/Pipelines.h"
#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToSCF/TosaToSCF.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::norm;

static OpPassManager getPassesForArithmetic() {
  OpPassManager pm(func::FuncOp::getOperationName());
  pm.addPass(tosa::createTosaOptionalDecompositionsPass());
  pm.addPass(tosa::createTosaToLinalgNamed());
  pm.addPass(tosa::createTosaToLinalg());
  return pm;
}

static OpPassManager getPassesForTheRest() {
  OpPassManager pm(func::FuncOp::getOperationName());
  pm.addPass(createTosaToSCFPass());
  pm.addPass(createTosaToArithPass({/*includeApplyRescale=*/true}));
  pm.addPass(createTosaToTensorPass());
  pm.addPass(createCanonicalizerPass());
  return pm;
}

/// Upstream has no cast between two float types of one width.
static void splitHalfCasts(func::FuncOp function) {
  function.walk([](tosa::CastOp op) {
    Type from = getElementTypeOrSelf(op.getInput());
    Type to = getElementTypeOrSelf(op.getType());
    if (from == to || !isa<FloatType>(from) || !isa<FloatType>(to) ||
        from.getIntOrFloatBitWidth() != to.getIntOrFloatBitWidth())
      return;
    OpBuilder builder(op);
    op.getInputMutable().assign(tosa::CastOp::create(
        builder, op.getLoc(), op.getType().clone(builder.getF32Type()),
        op.getInput()));
  });
}

/// Upstream would give a chain of insertions, which fusion does not follow.
static void lowerConcats(func::FuncOp function) {
  function.walk([](tosa::ConcatOp op) {
    if (!llvm::all_of(op->getOperandTypes(), llvm::IsaPred<RankedTensorType>))
      return;
    OpBuilder builder(op);
    Value joined = tensor::ConcatOp::create(builder, op.getLoc(), op.getAxis(),
                                            op.getInput1());
    op.replaceAllUsesWith(builder.createOrFold<tensor::CastOp>(
        op.getLoc(), op.getType(), joined));
    op.erase();
  });
}

/// Upstream branches on whether a dynamic extent is 1, to broadcast it. A
/// kernel cannot, so this keeps the other case. The linalg op that follows then
/// needs equal extents, which a compiled function checks when it is called.
static void dropRunTimeBroadcasts(func::FuncOp function,
                                  const DenseSet<Operation *> &written) {
  function.walk([&](scf::IfOp branch) {
    if (written.contains(branch) || branch.getNumResults() != 1 ||
        !isa<TensorType>(branch.getType(0)) ||
        !llvm::hasSingleElement(*branch.elseBlock()))
      return;
    branch.replaceAllUsesWith(branch.elseYield().getOperands());
    branch.erase();
  });
}

static bool hasTosa(func::FuncOp function) {
  return function
      .walk([](Operation *op) {
        return isa_and_nonnull<tosa::TosaDialect>(op->getDialect())
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

namespace {
struct LowerTosaPass : PassWrapper<LowerTosaPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerTosaPass)

  StringRef getArgument() const override { return "norm-host-lower-tosa"; }
  StringRef getDescription() const override {
    return "Lower the TOSA ops that are no part of a norm (private)";
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    getPassesForArithmetic().getDependentDialects(registry);
    getPassesForTheRest().getDependentDialects(registry);
  }

  void runOnOperation() override {
    OpPassManager first = getPassesForArithmetic(),
                  rest = getPassesForTheRest();
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (!hasTosa(function))
        continue;
      splitHalfCasts(function);
      lowerConcats(function);
      DenseSet<Operation *> written;
      function.walk([&](scf::IfOp branch) { written.insert(branch); });
      if (failed(runPipeline(first, function)))
        return signalPassFailure();
      dropRunTimeBroadcasts(function, written);
      if (failed(runPipeline(rest, function)))
        return signalPassFailure();
    }
  }
};
} // namespace

std::unique_ptr<Pass> norm::createLowerTosaPass() {
  return std::make_unique<LowerTosaPass>();
}

LogicalResult norm::lowerTosa(ModuleOp module) {
  PassManager pm(module.getContext());
  pm.addPass(createLowerTosaPass());
  return pm.run(module);
}
