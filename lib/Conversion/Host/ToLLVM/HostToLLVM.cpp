//===- HostToLLVM.cpp - Host code to the LLVM dialect ---------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Upstream's patterns are applied to the entries' routines alone, because the
// module may also hold kernels and functions that belong to another compiler.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Host/ToLLVM/HostToLLVM.h"
#include "Conversion/Host/HostPasses.h"
#include "NormDialect/Dialect/NormOps.h"
#include "Support/Expansions.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/IndexToLLVM/IndexToLLVM.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Transforms/DialectConversion.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::norm;

namespace mlir::norm {
#define GEN_PASS_DEF_HOSTTOLLVMPASS
#include "Conversion/Host/HostPasses.h.inc"
} // namespace mlir::norm

/// LLVM has no intrinsic for these, and upstream's formulas for some of them
/// lose all accuracy near 0.
constexpr StringLiteral kLibmOps[] = {"math.acosh", "math.asinh", "math.atanh",
                                      "math.cbrt",  "math.erf",   "math.erfc",
                                      "math.expm1", "math.log1p"};

/// Upstream's pattern derives the new extents from the old ones, and crashes if
/// an axis is split into two dynamic parts. This reads them off the op.
static void expandSplit(memref::ExpandShapeOp op) {
  if (op.getOutputShape().size() < 2)
    return;
  IRRewriter rewriter(op);
  Location loc = op.getLoc();
  auto source =
      memref::ExtractStridedMetadataOp::create(rewriter, loc, op.getSrc());
  auto [staticStrides, staticOffset] = op.getType().getStridesAndOffset();
  auto conform = [&](int64_t known, Value value) -> OpFoldResult {
    if (ShapedType::isStatic(known))
      return rewriter.getIndexAttr(known);
    return value;
  };
  SmallVector<OpFoldResult> sizes, strides(staticStrides.size());
  for (auto [known, size] :
       llvm::zip_equal(op.getType().getShape(), op.getMixedOutputShape()))
    sizes.push_back(
        conform(known, getValueOrCreateConstantIndexOp(rewriter, loc, size)));
  for (auto [group, outer] :
       llvm::zip_equal(op.getReassociationIndices(), source.getStrides())) {
    Value stride = outer;
    for (int64_t axis : llvm::reverse(group)) {
      strides[axis] = conform(staticStrides[axis], stride);
      stride = arith::MulIOp::create(
          rewriter, loc, stride,
          getValueOrCreateConstantIndexOp(rewriter, loc, sizes[axis]));
    }
  }
  rewriter.replaceOpWithNewOp<memref::ReinterpretCastOp>(
      op, op.getType(), source.getBaseBuffer(),
      conform(staticOffset, source.getOffset()), sizes, strides);
}

/// Leaves only ops that have a pattern to the LLVM dialect or to the runtime.
static LogicalResult expandOps(ArrayRef<Operation *> routines) {
  MLIRContext *context = routines.front()->getContext();
  RewritePatternSet expansions(context);
  memref::populateExpandStridedMetadataPatterns(expansions);
  arith::populateCeilFloorDivExpandOpsPatterns(expansions);
  math::populateExpansionPatterns(expansions, {"clampf"});
  FrozenRewritePatternSet frozen(std::move(expansions));
  for (Operation *routine : routines) {
    routine->walk(expandSplit);
    if (failed(expandScalarOps(routine)))
      return failure();
    (void)applyPatternsGreedily(routine, frozen);
  }

  RewritePatternSet patterns(context);
  populateAffineToStdConversionPatterns(patterns);
  populateSCFToControlFlowConversionPatterns(patterns);
  populateMathToLibmConversionPatterns(patterns);
  ConversionTarget target(*context);
  target.markUnknownOpDynamicallyLegal([](Operation *op) {
    // A terminator goes with its parent.
    if (op->hasTrait<OpTrait::IsTerminator>())
      return true;
    OperationName name = op->getName();
    return name.getDialectNamespace() != "affine" &&
           name.getDialectNamespace() != "scf" &&
           !llvm::is_contained(kLibmOps, name.getStringRef());
  });
  return applyPartialConversion(routines, target, std::move(patterns));
}

/// Returns `roots` and the definitions that they refer to, directly or not.
static SetVector<Operation *> withUsedSymbols(ArrayRef<Operation *> roots,
                                              ModuleOp module) {
  SymbolTable symbols(module);
  SetVector<Operation *> ops(roots.begin(), roots.end());
  for (size_t next = 0; next < ops.size(); ++next)
    if (auto uses = SymbolTable::getSymbolUses(ops[next]))
      for (const SymbolTable::SymbolUse &use : *uses)
        if (isa<FlatSymbolRefAttr>(use.getSymbolRef()))
          if (Operation *symbol =
                  symbols.lookup(use.getSymbolRef().getLeafReference()))
            ops.insert(symbol);
  return ops;
}

static LogicalResult convertToLLVM(ArrayRef<Operation *> ops,
                                   LLVMTypeConverter &types) {
  MLIRContext &context = types.getContext();
  RewritePatternSet patterns(&context);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  index::populateIndexToLLVMConversionPatterns(types, patterns);
  populateFinalizeMemRefToLLVMConversionPatterns(types, patterns);
  populateFuncToLLVMConversionPatterns(types, patterns);
  populateMathToLLVMConversionPatterns(types, patterns);
  populateVectorToLLVMConversionPatterns(types, patterns);
  ub::populateUBToLLVMConversionPatterns(types, patterns);
  ConversionTarget target(context);
  target.addLegalDialect<LLVM::LLVMDialect>();
  target.addLegalOp<UnrealizedConversionCastOp>();
  return applyFullConversion(ops, target, std::move(patterns));
}

static void reconcileCasts(ModuleOp module) {
  SmallVector<UnrealizedConversionCastOp> casts;
  for (auto function : module.getOps<LLVM::LLVMFuncOp>())
    llvm::append_range(casts, function.getOps<UnrealizedConversionCastOp>());
  reconcileUnrealizedCasts(casts);
}

static LogicalResult lowerHostCode(ModuleOp module, StringRef target) {
  auto entries = llvm::to_vector(module.getOps<host::EntryOp>());
  SymbolTable symbols(module);
  SmallVector<Operation *> routines;
  for (host::EntryOp entry : entries) {
    if (!entry.getPlan())
      return entry.emitOpError("has no plan; run norm-host-plan-memory first");
    for (StringRef name : {*entry.getPlan(), entry.getRun()})
      if (!routines.emplace_back(symbols.lookup<func::FuncOp>(name)))
        return entry.emitOpError("refers to the missing function ") << name;
  }
  Emitter emitter(module);
  FailureOr<SmallVector<StageRoutine>> stages =
      outlineStages(module, emitter, {llvm::from_range, routines});
  if (failed(stages))
    return failure();
  SymbolTable withStages(module);
  for (const StageRoutine &stage : *stages)
    routines.push_back(withStages.lookup(stage.routine));
  if (routines.empty())
    return success();
  if (failed(expandOps(
          llvm::filter_to_vector(withUsedSymbols(routines, module),
                                 llvm::IsaPred<FunctionOpInterface>))))
    return failure();

  // Once lowered, GPU code no longer refers to its constants by name.
  SmallVector<Operation *> ops(withUsedSymbols(routines, module)
                                   .getArrayRef()
                                   .drop_front(routines.size()));
  LLVMTypeConverter types(module.getContext());
  types.addConversion([&](CommType) { return emitter.pointerType; });
  DeviceUses deviceUses;
  DeviceUses *uses = target == "cpu" ? nullptr : &deviceUses;
  for (Operation *routine : routines) {
    FailureOr<LLVM::LLVMFuncOp> lowered =
        lowerRuntimeCalls(cast<func::FuncOp>(routine), emitter, types, uses);
    if (failed(lowered))
      return failure();
    ops.push_back(*lowered);
  }
  if (failed(convertToLLVM(ops, types)))
    return failure();
  reconcileCasts(module);
  for (Operation *routine : ArrayRef(ops).take_back(routines.size()))
    lowerHeapCalls(cast<LLVM::LLVMFuncOp>(routine), emitter, types);

  emitter.builder.setInsertionPointToEnd(module.getBody());
  defineEntryPoints(entries, *stages, target, emitter, uses);
  for (host::EntryOp entry : entries)
    entry.erase();
  return success();
}

namespace {
struct HostToLLVMPass : norm::impl::HostToLLVMPassBase<HostToLLVMPass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(lowerHostCode(getOperation(), target)))
      signalPassFailure();
  }
};
} // namespace
