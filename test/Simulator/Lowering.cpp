//===- Lowering.cpp - Lowers kernels to host code -------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The GPU's own ops become calls of hooks, and upstream passes lower the rest.
// The checks go in last, on LLVM's loads and stores, so they see every access
// with the alignment that the GPU's code generator will rely on.
//
//===----------------------------------------------------------------------===//

#include "Simulator/Lowering.h"
#include "Dialect/Kernel/KernelOps.h"
#include "Simulator/HookBuilder.h"
#include "Simulator/Hooks.h"
#include "Support/Expansions.h"
#include "Target/GPULimits.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVMPass.h"
#include "mlir/Conversion/MathToFuncs/MathToFuncs.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVMPass.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/CommandLine.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::sim;

constexpr int64_t kDynamicSharedAlignment = 16;

static llvm::cl::opt<std::string>
    omitted("sim-omit", llvm::cl::value_desc("op"),
            llvm::cl::desc(
                "Leave these ops out of simulated kernels, to see the fault"));

std::string sim::getEntrySymbol(StringRef kernel) {
  return ("simulate." + kernel).str();
}

//===----------------------------------------------------------------------===//
// GPU ops
//===----------------------------------------------------------------------===//

static std::optional<Index> getIndexKind(Operation *op) {
  return TypeSwitch<Operation *, std::optional<Index>>(op)
      .Case([](gpu::ThreadIdOp) { return Index::ThreadId; })
      .Case([](gpu::BlockIdOp) { return Index::BlockId; })
      .Case([](gpu::BlockDimOp) { return Index::BlockDim; })
      .Case([](gpu::GridDimOp) { return Index::GridDim; })
      .Case([](gpu::ClusterIdOp) { return Index::ClusterId; })
      .Case([](gpu::ClusterBlockIdOp) { return Index::ClusterBlockId; })
      .Case([](gpu::ClusterDimOp) { return Index::ClusterDim; })
      .Case([](gpu::ClusterDimBlocksOp) { return Index::ClusterDimBlocks; })
      .Case([](gpu::LaneIdOp) { return Index::LaneId; })
      .Default(std::nullopt);
}

/// Returns the hook of an op without operands; empty if it has no effect on
/// kernels that run one after another.
static std::optional<StringRef> getSynchronizationHook(Operation *op) {
  return llvm::StringSwitch<std::optional<StringRef>>(
             op->getName().stripDialect())
      .Case("barrier", "barrier")
      .Case("grid_barrier", "gridBarrier")
      .Case("cluster_arrive", "clusterArrive")
      .Case("cluster_wait", "clusterWait")
      .Case("dependency_wait", "")
      .Case("launch_dependents", "")
      .Case("keep_order", "")
      .Case("prefetch", "")
      .Default(std::nullopt);
}

static ShuffleMode getMode(gpu::ShuffleOp op) {
  switch (op.getMode()) {
  case gpu::ShuffleMode::XOR:
    return ShuffleMode::Xor;
  case gpu::ShuffleMode::UP:
    return ShuffleMode::Up;
  case gpu::ShuffleMode::DOWN:
    return ShuffleMode::Down;
  case gpu::ShuffleMode::IDX:
    return ShuffleMode::Idx;
  }
  llvm_unreachable("unknown mode");
}

static void lowerShuffle(HookBuilder &b, gpu::ShuffleOp op, int64_t site) {
  Value mode = b.constant(getMode(op));
  Value offset = b.toBits(op.getOffset());
  Value width = b.toBits(op.getWidth());
  Value bits = b.call("shuffle",
                      {b.where(), b.constant(site), mode,
                       b.toBits(op.getValue()), offset, width},
                      b.getI64Type());
  op.getShuffleResult().replaceAllUsesWith(
      b.fromBits(bits, op.getValue().getType()));
  if (op.getValid().use_empty())
    return;
  Value valid = b.call("isShuffleValid", {mode, offset, width}, b.getI64Type());
  op.getValid().replaceAllUsesWith(b.fromBits(valid, b.getI1Type()));
}

/// A vote is a butterfly of shuffles, which check that the whole warp is there.
static void lowerAny(HookBuilder &b, kernel::AnyOp op, int64_t site) {
  Value any = b.toBits(op.getCondition());
  for (int64_t mask = kWarpSize / 2; mask > 0; mask /= 2) {
    Value other =
        b.call("shuffle",
               {b.where(), b.constant(site), b.constant(ShuffleMode::Xor), any,
                b.constant(mask), b.constant(kWarpSize)},
               b.getI64Type());
    any = LLVM::OrOp::create(b, any, other);
  }
  op.replaceAllUsesWith(b.fromBits(any, op.getType()));
}

/// Builds what `op` does and takes over its uses. `site` is unique to it.
static LogicalResult lowerOp(HookBuilder &b, Operation *op, int64_t site,
                             Value dynamicShared) {
  if (std::optional<Index> kind = getIndexKind(op)) {
    auto axis = op->getAttrOfType<gpu::DimensionAttr>("dimension");
    Value index =
        b.call("index",
               {b.constant(*kind), b.constant(axis ? int(axis.getValue()) : 0)},
               b.getI64Type());
    op->getResult(0).replaceAllUsesWith(b.castTo(b.getIndexType(), index));
  } else if (std::optional<StringRef> hook = getSynchronizationHook(op)) {
    if (!hook->empty())
      b.call(*hook, {b.where(), b.constant(site)});
  } else if (auto shuffle = dyn_cast<gpu::ShuffleOp>(op);
             shuffle && shuffle.getValue().getType().isIntOrFloat()) {
    lowerShuffle(b, shuffle, site);
  } else if (auto any = dyn_cast<kernel::AnyOp>(op)) {
    lowerAny(b, any, site);
  } else if (auto memory = dyn_cast<gpu::DynamicSharedMemoryOp>(op)) {
    memory.replaceAllUsesWith(b.toMemRef(dynamicShared, memory.getType()));
  } else if (auto open = dyn_cast<kernel::MBarrierInitOp>(op)) {
    b.call("mbarrierInit", {b.where(), b.getAddress(open.getMbarrier()),
                            b.constant(open.getBytes())});
  } else if (auto wait = dyn_cast<kernel::MBarrierWaitOp>(op)) {
    b.call("mbarrierWait", {b.where(), b.getAddress(wait.getMbarrier())});
  } else if (auto send = dyn_cast<kernel::SendOp>(op)) {
    unsigned bytes = send.getValue().getType().getIntOrFloatBitWidth() / 8;
    b.call("send",
           {b.where(), b.toBits(send.getValue()), b.constant(bytes),
            b.getBase(send.getBuffer()),
            b.getAddress(send.getBuffer(), send.getIndex()),
            b.getAddress(send.getMbarrier()), b.lower(send.getBlock())});
  } else if (isa<kernel::OpaqueOp, kernel::PinOp>(op)) {
    op->replaceAllUsesWith(op->getOperands());
  } else if (isa<LLVM::AddressOfOp>(op)) {
    op->getResult(0).replaceAllUsesWith(dynamicShared);
  } else if (isa<gpu::ReturnOp>(op)) {
    LLVM::ReturnOp::create(b, ValueRange());
  } else if (failed(lowerPipelineOp(b, op, site))) {
    return op->emitOpError("is not supported by the simulator");
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

static int64_t getBytes(Type type) {
  auto shaped = dyn_cast<ShapedType>(type);
  if (shaped)
    return shaped.getNumElements() * getBytes(shaped.getElementType());
  return type.isIntOrFloat() ? llvm::divideCeil(type.getIntOrFloatBitWidth(), 8)
                             : sizeof(int64_t);
}

/// All memory is the host's.
static void dropMemorySpaces(gpu::GPUFuncOp kernel) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([](MemRefType type) -> Type {
    return MemRefType::Builder(type).setMemorySpace({});
  });
  replacer.addReplacement([](LLVM::LLVMPointerType type) -> Type {
    return LLVM::LLVMPointerType::get(type.getContext());
  });
  replacer.recursivelyReplaceElementsIn(kernel, /*replaceAttrs=*/false,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}

static LogicalResult bindSharedMemory(HookBuilder &b, gpu::GPUFuncOp kernel) {
  int64_t total = 0;
  for (auto [number, buffer] :
       llvm::enumerate(kernel.getWorkgroupAttributions())) {
    auto type = cast<MemRefType>(buffer.getType());
    auto declared =
        dyn_cast_or_null<IntegerAttr>(kernel.getWorkgroupAttributionAttr(
            number, LLVM::LLVMDialect::getAlignAttrName()));
    int64_t alignment =
        declared ? declared.getInt()
                 : llvm::PowerOf2Ceil(getBytes(type.getElementType()));
    total = llvm::alignTo(total, alignment) + getBytes(type);
    Value pointer = b.call(
        "shared",
        {b.constant(number), b.constant(getBytes(type)), b.constant(alignment)},
        b.pointerType);
    Value(buffer).replaceAllUsesWith(b.toMemRef(pointer, type));
  }
  if (total > kMaxStaticSharedBytes)
    return kernel.emitError("the kernel declares ")
           << total << " bytes of shared memory, but the limit is "
           << kMaxStaticSharedBytes;
  return success();
}

/// Moves the body of `kernel` to a function that takes bare pointers.
static FailureOr<LLVM::LLVMFuncOp> moveToHost(HookBuilder &b,
                                              gpu::GPUFuncOp kernel) {
  if (!kernel.isKernel() || kernel.getNumPrivateAttributions() != 0)
    return kernel.emitError("the simulator runs only kernels, and only those "
                            "without private attributions");
  dropMemorySpaces(kernel);
  Block *body = &kernel.front();
  auto parameters = body->getArguments().take_front(kernel.getNumArguments());
  SmallVector<Type> types = llvm::map_to_vector(parameters, [&](Value value) {
    return isa<MemRefType>(value.getType())
               ? b.pointerType
               : b.converter.convertType(value.getType());
  });

  b.setLoc(kernel.getLoc());
  b.setInsertionPointToEnd(b.module.getBody());
  auto function = LLVM::LLVMFuncOp::create(
      b, getEntrySymbol(kernel.getName()),
      LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(b.getContext()),
                                  types));
  function.setArgAttrsAttr(kernel.getArgAttrsAttr());
  Block *entry = function.addEntryBlock(b);
  b.setInsertionPointToStart(entry);
  for (auto [parameter, value] : llvm::zip(parameters, entry->getArguments())) {
    auto memref = dyn_cast<MemRefType>(parameter.getType());
    parameter.replaceAllUsesWith(memref ? b.toMemRef(value, memref)
                                        : b.castTo(parameter.getType(), value));
  }

  auto expect = [&](Index which, DenseI32ArrayAttr sizes) {
    for (int axis = 0; sizes && axis < sizes.size(); ++axis)
      b.call("expectIndex",
             {b.constant(which), b.constant(axis), b.constant(sizes[axis])});
  };
  expect(Index::BlockDim, kernel.getKnownBlockSizeAttr());
  expect(Index::GridDim, kernel.getKnownGridSizeAttr());

  if (failed(bindSharedMemory(b, kernel)))
    return failure();
  // A kernel names a global only to have its dynamic memory aligned.
  int64_t alignment = kDynamicSharedAlignment;
  DenseSet<Operation *> addresses;
  kernel.walk([&](LLVM::AddressOfOp address) {
    addresses.insert(address);
    auto global = SymbolTable::lookupNearestSymbolFrom<LLVM::GlobalOp>(
        kernel, address.getGlobalNameAttr());
    alignment = int64_t(global.getAlignment().value_or(alignment));
  });
  Value dynamicShared =
      b.call("shared",
             {b.constant(kernel.getNumWorkgroupAttributions()),
              b.constant(kDynamicBytes), b.constant(alignment)},
             b.pointerType);

  entry->getOperations().splice(entry->end(), body->getOperations());
  function.getBody().getBlocks().splice(
      function.end(), kernel.getBody().getBlocks(),
      std::next(kernel.getBody().begin()), kernel.getBody().end());

  int64_t site = 0;
  WalkResult result = function.walk([&](Operation *op) {
    if (op->isRegistered() && !addresses.contains(op) &&
        !isa<gpu::GPUDialect, kernel::KernelDialect>(op->getDialect()))
      return WalkResult::advance();
    b.moveTo(op);
    bool isOmitted = op->use_empty() && op->getName().getStringRef() == omitted;
    if (!isOmitted && failed(lowerOp(b, op, site++, dynamicShared)))
      return WalkResult::interrupt();
    op->erase();
    return WalkResult::advance();
  });
  if (result.wasInterrupted())
    return failure();
  return function;
}

static LogicalResult lowerUpstreamOps(ModuleOp module) {
  // The conversion to LLVM has formulas for these that are inaccurate near 0.
  RewritePatternSet patterns(module.getContext());
  populateMathToLibmConversionPatterns(patterns);
  ConversionTarget target(*module.getContext());
  target.markUnknownOpDynamicallyLegal(
      [](Operation *op) { return !isa<math::ExpM1Op, math::Log1pOp>(op); });
  if (failed(applyPartialConversion(module, target, std::move(patterns))))
    return failure();

  PassManager pm(module.getContext());
  pm.enableVerifier(false);
  pm.addPass(createConvertMathToFuncs());
  pm.addPass(createConvertMathToLLVMPass());
  pm.addPass(createConvertMathToLibmPass());
  pm.addPass(arith::createArithExpandOpsPass());
  pm.addPass(createConvertVectorToLLVMPass());
  pm.addPass(createSCFToControlFlowPass());
  pm.addPass(createArithToLLVMConversionPass());
  pm.addPass(createFinalizeMemRefToLLVMConversionPass());
  pm.addPass(createConvertFuncToLLVMPass());
  pm.addPass(createConvertControlFlowToLLVMPass());
  pm.addPass(createUBToLLVMConversionPass());
  pm.addPass(createReconcileUnrealizedCastsPass());
  // This folds the descriptors away, and leaves plain chains of addresses.
  pm.addPass(createCanonicalizerPass());
  return pm.run(module);
}

static void checkAccess(HookBuilder &b, Value address, Type type,
                        std::optional<uint64_t> alignment, bool isWrite) {
  Value base = address;
  while (auto step = base.getDefiningOp<LLVM::GEPOp>())
    base = step.getBase();
  if (base.getDefiningOp<LLVM::AllocaOp>())
    return;
  int64_t bytes = getBytes(type);
  b.call("access", {b.where(), base, address, b.constant(bytes),
                    b.constant(alignment.value_or(llvm::PowerOf2Ceil(bytes))),
                    b.constant(isWrite)});
}

static LogicalResult insertChecks(HookBuilder &b, LLVM::LLVMFuncOp function) {
  WalkResult result = function.walk([&](Operation *op) -> WalkResult {
    b.moveTo(op);
    if (auto load = dyn_cast<LLVM::LoadOp>(op)) {
      checkAccess(b, load.getAddr(), load.getType(), load.getAlignment(),
                  /*isWrite=*/false);
    } else if (auto store = dyn_cast<LLVM::StoreOp>(op)) {
      checkAccess(b, store.getAddr(), store.getValue().getType(),
                  store.getAlignment(), /*isWrite=*/true);
    } else if (isa<LLVM::SDivOp, LLVM::UDivOp, LLVM::SRemOp, LLVM::URemOp>(
                   op)) {
      Value divisor = op->getOperand(1);
      if (divisor.getType().isInteger() &&
          !divisor.getDefiningOp<LLVM::ConstantOp>())
        b.call("checkDivisor", {b.where(), b.toBits(divisor)});
    } else if (llvm::is_contained(op->getOperandTypes(), b.pointerType) &&
               !isa<LLVM::CallOp>(op) && !isMemoryEffectFree(op)) {
      return op->emitOpError("is an access that the simulator cannot check");
    }
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

/// Makes `function` take the addresses of its parameters, as a launch has them.
static void packParameters(HookBuilder &b, LLVM::LLVMFuncOp function) {
  Block &entry = function.front();
  unsigned count = entry.getNumArguments();
  Value addresses = entry.addArgument(b.pointerType, function.getLoc());
  b.setInsertionPointToStart(&entry);
  for (BlockArgument parameter : entry.getArguments().take_front(count)) {
    LLVM::GEPArg index(int32_t(parameter.getArgNumber()));
    Value slot =
        LLVM::GEPOp::create(b, b.pointerType, b.pointerType, addresses, index);
    Value address = LLVM::LoadOp::create(b, b.pointerType, slot);
    bool isByValue = bool(function.getArgAttr(
        parameter.getArgNumber(), LLVM::LLVMDialect::getByValAttrName()));
    parameter.replaceAllUsesWith(
        isByValue ? address
                  : LLVM::LoadOp::create(b, parameter.getType(), address));
  }
  function.removeArgAttrsAttr();
  entry.eraseArguments(0, count);
  function.setFunctionType(function.getFunctionType().clone(
      b.pointerType, function.getFunctionType().getReturnTypes()));
}

LogicalResult sim::lowerKernels(ModuleOp module) {
  module.getContext()
      ->loadDialect<func::FuncDialect, LLVM::LLVMDialect,
                    vector::VectorDialect>();
  // The passes run apart from the host code, which is lowered already.
  OwningOpRef<ModuleOp> lowered = ModuleOp::create(module.getLoc());
  HookBuilder b(*lowered);
  SmallVector<LLVM::LLVMFuncOp> functions;
  for (auto kernels :
       llvm::make_early_inc_range(module.getOps<gpu::GPUModuleOp>())) {
    for (auto kernel : kernels.getOps<gpu::GPUFuncOp>()) {
      FailureOr<LLVM::LLVMFuncOp> function = moveToHost(b, kernel);
      if (failed(function))
        return failure();
      functions.push_back(*function);
    }
    for (auto subroutine :
         llvm::make_early_inc_range(kernels.getOps<LLVM::LLVMFuncOp>()))
      subroutine->moveBefore(lowered->getBody(), lowered->getBody()->end());
    kernels.erase();
  }
  if (failed(expandScalarOps(*lowered)) || failed(lowerUpstreamOps(*lowered)))
    return failure();

  for (LLVM::LLVMFuncOp function : functions) {
    if (failed(insertChecks(b, function)))
      return failure();
    packParameters(b, function);
    // A test kernel compiles for far longer than it runs.
    function.setOptimizeNone(true);
    function.setNoInline(true);
  }
  for (Operation &op : llvm::make_early_inc_range(*lowered->getBody()))
    if (!module.lookupSymbol(SymbolTable::getSymbolName(&op)))
      op.moveBefore(module.getBody(), module.getBody()->end());
  return success();
}
