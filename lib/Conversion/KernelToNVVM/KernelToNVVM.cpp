//===- KernelToNVVM.cpp - Kernels to the LLVM and NVVM dialects -----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/KernelToNVVM/Patterns.h"
#include "Dialect/Host/HostOps.h"
#include "Dialect/Kernel/KernelOps.h"
#include "NormDialect/Conversion/Passes.h"
#include "Support/Expansions.h"
#include "Target/Chip.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/IndexToLLVM/IndexToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Transforms/DialectConversion.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::norm;

namespace mlir::norm {
#define GEN_PASS_DEF_NORMKERNELSTONVVMPASS
#include "NormDialect/Conversion/Passes.h.inc"
} // namespace mlir::norm

/// Rewrites the ops that have no direct lowering in terms of others.
static LogicalResult expand(Operation *module) {
  if (failed(expandScalarOps(module)))
    return failure();
  RewritePatternSet patterns(module->getContext());
  populateGpuShufflePatterns(patterns);
  populateNVVMToLLVMConversionPatterns(patterns);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  math::populateExpansionPatterns(patterns, {"clampf"});
  if (failed(applyPatternsGreedily(module, std::move(patterns))))
    return failure();

  RewritePatternSet flatten(module->getContext());
  populateSCFToControlFlowConversionPatterns(flatten);
  ConversionTarget target(*module->getContext());
  target.addIllegalDialect("scf");
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  return applyPartialConversion(module, target, std::move(flatten));
}

/// Says that index arithmetic does not overflow. LLVM needs that to fold the
/// constant terms of a 32-bit offset into the addresses.
static void markIndicesExact(Operation *function) {
  auto exact = arith::IntegerOverflowFlagsAttr::get(
      function->getContext(), arith::IntegerOverflowFlags::nsw);
  function->walk([&](Operation *op) {
    if (isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op) &&
        op->getResult(0).getType().isIndex())
      op->setAttr(cast<arith::ArithIntegerOverflowFlagsInterface>(op)
                      .getIntegerOverflowAttrName(),
                  exact);
  });
}

static LogicalResult convertToLLVM(Operation *function) {
  MLIRContext *context = function->getContext();
  if (Attribute blocks =
          function->removeAttr(kernel::KernelDialect::kResidentBlocksAttrName))
    function->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(), blocks);

  LowerToLLVMOptions options(context);
  options.useBarePtrCallConv = true;
  if (function->removeAttr(kernel::KernelDialect::kNarrowIndicesAttrName)) {
    options.overrideIndexBitwidth(32);
    markIndicesExact(function);
  }
  LLVMTypeConverter converter(context, options);
  configureGpuToNVVMTypeConverter(converter);

  constexpr unsigned kAboveGeneric = 10;
  RewritePatternSet patterns(context);
  populateHelperOpPatterns(converter, patterns);
  populateCacheHintPatterns(converter, patterns);
  populateFastMathPatterns(converter, patterns);
  populateGpuToNVVMConversionPatterns(converter, patterns, kAboveGeneric);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  index::populateIndexToLLVMConversionPatterns(converter, patterns);
  populateMathToLLVMConversionPatterns(converter, patterns);
  populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  populateVectorToLLVMConversionPatterns(converter, patterns);

  LLVMConversionTarget target(*context);
  configureGpuToNVVMConversionLegality(target);
  // NVPTX has instructions for these.
  target.addLegalOp<LLVM::FAbsOp, LLVM::FMAOp, LLVM::SqrtOp>();
  return applyFullConversion(function, target, std::move(patterns));
}

/// Gives a converted kernel back the parameters that `before` says it takes by
/// value. As grid constants, TMA can read them where they lie.
static void restoreByValue(LLVM::LLVMFuncOp function, ArrayAttr before) {
  StringRef name = LLVM::LLVMDialect::getByValAttrName();
  for (auto [index, attrs] :
       llvm::enumerate(before.getAsRange<DictionaryAttr>())) {
    if (!attrs.contains(name))
      continue;
    function.setArgAttr(index, name, attrs.get(name));
    function.setArgAttr(index, NVVM::NVVMDialect::getGridConstantAttrName(),
                        UnitAttr::get(function.getContext()));
  }
}

static LogicalResult lower(gpu::GPUModuleOp module, const Chip &chip) {
  if (chip.hasFloat8())
    saturateToFloat8(module);
  lowerPipelineOps(module);
  if (failed(expand(module)))
    return failure();
  for (auto subroutine : llvm::to_vector(module.getOps<LLVM::LLVMFuncOp>()))
    if (failed(convertToLLVM(subroutine)))
      return failure();
  for (auto function : llvm::to_vector(module.getOps<gpu::GPUFuncOp>())) {
    StringAttr name = function.getNameAttr();
    ArrayAttr attrs = function.getArgAttrsAttr();
    if (failed(convertToLLVM(function)))
      return failure();
    if (attrs)
      restoreByValue(module.lookupSymbol<LLVM::LLVMFuncOp>(name), attrs);
  }

  // Upstream makes dynamic shared memory internal, and so an array of one byte.
  for (auto global : module.getOps<LLVM::GlobalOp>())
    if (auto array = dyn_cast<LLVM::LLVMArrayType>(global.getType());
        array && array.getNumElements() == 0)
      global.setLinkage(LLVM::Linkage::External);

  SmallVector<UnrealizedConversionCastOp> casts;
  module->walk([&](UnrealizedConversionCastOp op) { casts.push_back(op); });
  reconcileUnrealizedCasts(casts);
  return success();
}

namespace {
struct KernelsToNVVMPass
    : norm::impl::NormKernelsToNVVMPassBase<KernelsToNVVMPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Chip> target = Chip::parse(chip, getOperation().getLoc());
    if (failed(target))
      return signalPassFailure();
    for (auto module : getOperation().getOps<gpu::GPUModuleOp>())
      if (module.getName().starts_with(
              host::HostDialect::kKernelModulePrefix) &&
          failed(lower(module, *target)))
        return signalPassFailure();
  }
};
} // namespace
