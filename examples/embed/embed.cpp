//===- embed.cpp - A small compiler that uses NormDialect as one stage ----===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// It compiles `@model`, from one static f32 tensor to another, with a pipeline
// of upstream passes. It runs the model with and without the stage, and
// compares the results.
//
//===----------------------------------------------------------------------===//

#include "NormDialect/Dialect/NormDialect.h"
#include "NormDialect/Interfaces/ExternalModels.h"
#include "NormDialect/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/ExecutionEngine/ExecutionEngine.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include <cmath>

using namespace mlir;

constexpr StringLiteral kFrontEnd = "inline,symbol-dce";

/// It has no pass for norms: they bufferize like any other op.
constexpr StringLiteral kBackEnd =
    "convert-elementwise-to-linalg,"
    "one-shot-bufferize{bufferize-function-boundaries "
    "function-boundary-type-conversion=identity-layout-map},"
    "buffer-results-to-out-params{modify-public-functions},"
    "buffer-deallocation-pipeline,convert-bufferization-to-memref,"
    "convert-linalg-to-loops,expand-strided-metadata,lower-affine,"
    "convert-scf-to-cf,convert-func-to-llvm{use-bare-ptr-memref-call-conv},"
    "convert-to-llvm,reconcile-unrealized-casts";

/// The largest difference that rounding in f32 explains.
constexpr float kTolerance = 1e-5F;

namespace {
/// A pass of this compiler's own, for an op that its back end lacks.
struct ExpandSoftmax : PassWrapper<ExpandSoftmax, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ExpandSoftmax)

  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation()->walk([&](linalg::AggregatedOpInterface op) {
      if (op->getName().getStringRef() != "linalg.softmax")
        return;
      FailureOr<SmallVector<Value>> results = op.decomposeOperation(rewriter);
      if (failed(results))
        return signalPassFailure();
      rewriter.replaceOp(op, *results);
    });
  }
};
} // namespace

static LogicalResult compile(ModuleOp module, bool withStage) {
  PassManager pm(module.getContext());
  if (failed(parsePassPipeline(kFrontEnd, pm)))
    return failure();
  if (withStage) {
    OpPassManager &functions = pm.nest<func::FuncOp>();
    norm::NormRaisePassOptions raising;
    raising.remarks = true;
    functions.addPass(norm::createNormRaisePass(raising));
    norm::NormFusePassOptions fusion;
    fusion.remarks = true;
    functions.addPass(norm::createNormFusePass(fusion));
  }
  pm.addPass(std::make_unique<ExpandSoftmax>());
  if (failed(parsePassPipeline(kBackEnd, pm)))
    return failure();
  return pm.run(module);
}

/// Returns the size of the only one of `types`, if that is a static f32 tensor.
static std::optional<size_t> getSize(TypeRange types) {
  auto type =
      types.size() == 1 ? dyn_cast<RankedTensorType>(types[0]) : nullptr;
  if (!type || !type.hasStaticShape() || !type.getElementType().isF32())
    return std::nullopt;
  return type.getNumElements();
}

static FailureOr<std::vector<float>> run(ModuleOp source, bool withStage) {
  auto model = source.lookupSymbol<func::FuncOp>("model");
  if (!model || !getSize(model.getArgumentTypes()) ||
      !getSize(model.getResultTypes()))
    return emitError(source.getLoc())
           << "expected a @model from one static f32 tensor to another";
  std::vector<float> input(*getSize(model.getArgumentTypes()));
  std::vector<float> output(*getSize(model.getResultTypes()), NAN);
  for (auto [index, element] : llvm::enumerate(input))
    element = std::sin(static_cast<float>(index * index));

  OwningOpRef<ModuleOp> module = source.clone();
  if (failed(compile(*module, withStage)))
    return failure();
  auto engine = ExecutionEngine::create(*module);
  auto entry = engine ? (*engine)->lookup("model") : engine.takeError();
  if (!entry)
    return emitError(source.getLoc()) << llvm::toString(entry.takeError());
  reinterpret_cast<void (*)(float *, float *)>(*entry)(input.data(),
                                                       output.data());
  return output;
}

int main(int argc, char **argv) {
  if (argc != 2) {
    llvm::errs() << "usage: embed MODEL.mlir\n";
    return 1;
  }
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  registerAllPasses();
  DialectRegistry registry;
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);

  registry.insert<norm::NormDialect>();
  norm::registerExternalModels(registry);

  MLIRContext context(registry);
  context.printOpOnDiagnostic(false);
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler handler(sources, &context);
  OwningOpRef<ModuleOp> module =
      parseSourceFile<ModuleOp>(argv[1], sources, &context);
  if (!module)
    return 1;
  FailureOr<std::vector<float>> plain = run(*module, /*withStage=*/false);
  if (failed(plain))
    return 1;
  FailureOr<std::vector<float>> fused = run(*module, /*withStage=*/true);
  if (failed(fused))
    return 1;

  size_t different = 0;
  for (auto [before, after] : llvm::zip_equal(*plain, *fused))
    different += !(std::abs(before - after) <= kTolerance);
  llvm::outs() << "result:";
  for (float element : ArrayRef(*fused).take_front(4))
    llvm::outs() << llvm::format(" %.4f", element);
  llvm::outs() << " ...\n"
               << different << " of " << fused->size()
               << " elements differ from those without the stage\n";
  return different != 0;
}
