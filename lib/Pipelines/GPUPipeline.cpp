//===- GPUPipeline.cpp - From tensors to kernels --------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NormDialect/Conversion/Passes.h"
#include "NormDialect/Transforms/Passes.h"
#include "Pipelines/Pipelines.h"
#include "Support/Limits.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace mlir::norm;

namespace {
/// The analysis of layouts recurses through views, and multiplies extents.
struct CheckLayoutsPass : PassWrapper<CheckLayoutsPass, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CheckLayoutsPass)

  void runOnOperation() override {
    if (failed(limits::checkLayouts(getOperation())))
      return signalPassFailure();
    markAllAnalysesPreserved();
  }
};
} // namespace

void norm::buildSchedulingPipeline(OpPassManager &pm,
                                   const GPUPipelineOptions &options) {
  pm.addPass(std::make_unique<CheckLayoutsPass>());
  if (options.raise)
    pm.addPass(createNormRaisePass({options.remarks}));
  NormFusePassOptions fusion;
  fusion.wholeFunctions = options.wholeFunctions;
  fusion.absorb = options.fuse;
  fusion.remarks = options.remarks;
  fusion.matmuls = options.matmuls;
  pm.addPass(createNormFusePass(fusion));
  pm.addPass(createNormPinArithmeticPass({options.batchInvariant}));
  pm.addPass(createNormSplitProductsPass());
  if (options.fuse)
    pm.addPass(createNormJoinSiblingsPass({options.remarks}));
  pm.addPass(createNormSplitSumsPass(
      {options.chip, options.schedule, options.remarks}));
  pm.addPass(createNormInsertCopiesPass({options.wholeFunctions}));
  pm.addPass(createNormSelectSchedulePass(
      {options.chip, options.schedule, options.remarks, options.fuse}));
}

void norm::buildNormToGPUPipeline(OpPassManager &pm,
                                  const GPUPipelineOptions &options) {
  buildSchedulingPipeline(pm, options);
  pm.addPass(createNormEmitKernelsPass({options.chip, options.fuse}));
  pm.addPass(createNormDeduplicateKernelsPass());
}
