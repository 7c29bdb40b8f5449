//===- EmbedKernels.cpp - Kernels as PTX in the host's IR -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
#include "Compiler/CodeGen.h"
#include "Compiler/Kernels.h"
#include "Conversion/Host/ToLLVM/Emitter.h"
#include "Conversion/Host/ToLLVM/Symbols.h"
#include "Dialect/Host/HostOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::norm;

static void defineImages(ModuleOp module, const PTXImage &image) {
  Emitter emit(module);
  emit.builder.setInsertionPointToEnd(module.getBody());
  LLVM::GlobalOp::create(
      emit.builder,
      LLVM::LLVMArrayType::get(emit.builder.getI8Type(), image.text.size() + 1),
      /*isConstant=*/true, LLVM::Linkage::Private, kPTXSymbol,
      emit.builder.getStringAttr(image.text + '\0'));
  module.lookupSymbol(kImagesSymbol)->erase();
  emit.defineGlobal(kImagesSymbol, /*isConstant=*/true, [&] {
    return emit.array(
        {emit.record({emit.addressOf(kPTXSymbol), emit.i64(image.capability),
                      emit.i64(image.flags)}),
         emit.record({emit.null(), emit.i64(0), emit.i64(0)})});
  });
}

namespace {
struct EmbedKernelsPass
    : PassWrapper<EmbedKernelsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(EmbedKernelsPass)

  explicit EmbedKernelsPass(StringRef chip) : chipName(chip) {}

  void getDependentDialects(DialectRegistry &registry) const override {
    CodeGenerator::registerTranslations(registry);
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!module.lookupSymbol(kRunStageSymbol) ||
        !module.lookupSymbol(kImagesSymbol))
      return;
    // Host code has been refused if it launches from several.
    auto modules = llvm::to_vector(module.getOps<gpu::GPUModuleOp>());
    gpu::GPUModuleOp kernels =
        *llvm::find_if(llvm::reverse(modules), [](gpu::GPUModuleOp each) {
          return each.getName().starts_with(
              host::HostDialect::kKernelModulePrefix);
        });
    FailureOr<Chip> chip = Chip::parse(chipName, module.getLoc());
    FailureOr<std::string> ptx = failure();
    if (succeeded(chip))
      ptx = compileToPTX(kernels, *chip, /*libdevice=*/"");
    if (failed(ptx))
      return signalPassFailure();
    kernels.erase();
    defineImages(module, getPTXImage(*ptx, *chip));
  }

  std::string chipName;
};
} // namespace

std::unique_ptr<Pass> norm::createEmbedKernelsPass(StringRef chip) {
  return std::make_unique<EmbedKernelsPass>(chip);
}
