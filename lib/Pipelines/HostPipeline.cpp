//===- HostPipeline.cpp - From functions to the runtime's routines --------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Kernels.h"
#include "Conversion/Host/HostPasses.h"
#include "Conversion/NormToLinalg/NormToLinalg.h"
#include "NormDialect/Conversion/Passes.h"
#include "NormDialect/Pipelines/Registration.h"
#include "NormDialect/Transforms/Passes.h"
#include "Pipelines/Pipelines.h"
#include "mlir/Conversion/BufferizationToMemRef/BufferizationToMemRef.h"
#include "mlir/Conversion/MathToFuncs/MathToFuncs.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include <mutex>

using namespace mlir;
using namespace mlir::norm;

/// Shapes are checked before raising and fusion, which assume them right. A
/// norm may be spread over functions, so raising follows inlining.
static void addEntryPasses(OpPassManager &pm, bool wholeFunctions, bool raise,
                           bool remarks) {
  pm.addPass(createHostDeclareEntriesPass({wholeFunctions}));
  pm.addPass(createHostCheckSourcePass());
  if (raise)
    pm.addPass(createNormRaisePass({remarks}));
  pm.addPass(wholeFunctions ? createLowerTosaPass()
                            : createHostSkipForeignPass());
  if (wholeFunctions)
    pm.addPass(createRestoreOpsPass());
  pm.addPass(createNormGeneralizePass());
  pm.addPass(createHostCheckShapesPass());
  pm.addPass(createHostCopyResultsPass());
}

void norm::buildCPUPipeline(OpPassManager &pm, bool raise, bool fuse,
                            bool remarks, int64_t vectorBits) {
  addEntryPasses(pm, /*wholeFunctions=*/true, raise, remarks);
  NormFusePassOptions fusion;
  fusion.wholeFunctions = true;
  fusion.absorb = fuse;
  fusion.remarks = remarks;
  pm.addPass(createNormFusePass(fusion));
  pm.addPass(createNormPinArithmeticPass(
      {/*batchInvariant=*/false, /*approximate=*/false}));
  pm.addPass(createNormSplitProductsPass());
  pm.addPass(createHostEmitLoopsPass({vectorBits, remarks}));
  // What is left becomes scalar loops.
  pm.addPass(createNormToLinalgForHostPass());
  pm.addPass(createConvertElementwiseToLinalgPass());
  pm.addPass(createHostCheckBodiesPass());
  pm.addPass(createCanonicalizerPass());

  pm.addPass(createHostBufferizePass({/*gpu=*/false}));
  pm.addPass(createCanonicalizerPass());
  // The workspace can serve only what is allocated outside control flow.
  pm.addNestedPass<func::FuncOp>(bufferization::createBufferHoistingPass());
  pm.addNestedPass<func::FuncOp>(bufferization::createBufferLoopHoistingPass());
  pm.addPass(createHostPlanMemoryPass({/*gpu=*/false}));
  pm.addPass(createConvertBufferizationToMemRefPass());
  pm.addPass(createConvertLinalgToLoopsPass());
  // Integer powers, for which neither LLVM nor libm has a function.
  pm.addPass(createConvertMathToFuncs());
}

void norm::buildGPUHostPipeline(OpPassManager &pm,
                                const GPUPipelineOptions &options) {
  addEntryPasses(pm, options.wholeFunctions, options.raise, options.remarks);
  GPUPipelineOptions raised = options;
  raised.raise = false;
  buildNormToGPUPipeline(pm, raised);
  pm.addPass(createHostCheckLeftoversPass({options.wholeFunctions}));
  pm.addPass(createHostBufferizePass({/*gpu=*/true}));
  pm.addPass(createHostPlanMemoryPass({/*gpu=*/true}));
}

namespace {
struct PipelineFlags : PassPipelineOptions<PipelineFlags> {
  Option<std::string> chip{*this, "chip", llvm::cl::init("sm_90a"),
                           llvm::cl::desc("The GPU to compile for")};
  Option<std::string> schedule{
      *this, "schedule",
      llvm::cl::desc("The schedule to use wherever it applies")};
  Option<bool> raise{*this, "raise", llvm::cl::init(true),
                     llvm::cl::desc("Find norms in linalg and TOSA")};
  Option<bool> fuse{*this, "fuse", llvm::cl::init(true),
                    llvm::cl::desc("Let ops absorb their neighbours")};
  Option<bool> matmuls{*this, "matmuls", llvm::cl::init(true),
                       llvm::cl::desc("Take the matmuls that feed norms")};
  Option<bool> wholeFunctions{
      *this, "whole-functions", llvm::cl::init(false),
      llvm::cl::desc("Also take elementwise ops and products far from a norm")};
  Option<bool> batchInvariant{
      *this, "batch-invariant", llvm::cl::init(false),
      llvm::cl::desc("Give a sample the same bits in any batch")};
  Option<bool> remarks{
      *this, "remarks", llvm::cl::init(false),
      llvm::cl::desc(
          "Report what was raised and fused, and the kernels chosen")};

  GPUPipelineOptions get() const {
    GPUPipelineOptions options;
    options.chip = chip;
    options.schedule = schedule;
    options.raise = raise;
    options.fuse = fuse;
    options.matmuls = matmuls;
    options.wholeFunctions = wholeFunctions;
    options.remarks = remarks;
    options.batchInvariant = batchInvariant;
    return options;
  }
};
} // namespace

static void registerPipelines() {
  PassPipelineRegistration<PipelineFlags>(
      "norm-to-gpu", "Lower norms on tensors to gpu.module and gpu.launch_func",
      [](OpPassManager &pm, const PipelineFlags &flags) {
        buildNormToGPUPipeline(pm, flags.get());
      });
  PassPipelineRegistration<PipelineFlags>(
      "norm-to-nvvm", "Lower norms on tensors to the LLVM and NVVM dialects",
      [](OpPassManager &pm, const PipelineFlags &flags) {
        buildGPUHostPipeline(pm, flags.get());
        pm.addPass(createHostToLLVMPass({flags.chip}));
        pm.addPass(createNormKernelsToNVVMPass({flags.chip}));
        pm.addPass(createEmbedKernelsPass(flags.chip));
      });
}

void norm::registerPasses() {
  // MLIR may abort if a pipeline is registered twice.
  static std::once_flag once;
  std::call_once(once, [] {
    registerNormTransformsPasses();
    registerNormConversionPasses();
    registerNormHostPasses();
    registerPipelines();
  });
}
