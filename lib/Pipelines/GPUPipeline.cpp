//===- GPUPipeline.cpp - From tensors to kernels --------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Pipelines/GPUPipeline.h"
#include "NormDialect/Conversion/Passes.h"
#include "NormDialect/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace mlir::norm;

void norm::buildSchedulingPipeline(OpPassManager &pm,
                                   const GPUPipelineOptions &options) {
  if (options.raise)
    pm.addPass(createNormRaisePass({options.remarks}));
  pm.addPass(createNormFusePass(
      {options.wholeFunctions, options.fuse, options.remarks}));
  pm.addPass(createNormSplitProductsPass());
  pm.addPass(createNormSplitSumsPass(
      {options.chip, options.schedule, options.remarks}));
  pm.addPass(createNormInsertCopiesPass());
  pm.addPass(createNormSelectSchedulePass(
      {options.chip, options.schedule, options.remarks, options.fuse}));
}

void norm::buildNormToGPUPipeline(OpPassManager &pm,
                                  const GPUPipelineOptions &options) {
  buildSchedulingPipeline(pm, options);
  pm.addPass(createNormEmitKernelsPass({options.chip}));
  pm.addPass(createNormDeduplicateKernelsPass());
}

void norm::buildKernelsToNVVMPipeline(OpPassManager &pm,
                                      const GPUPipelineOptions &) {
  pm.addPass(createNormKernelsToNVVMPass());
}
