//===- Kernel.cpp - One gpu.func and its launch ---------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Kernel.h"
#include "Dialect/Host/HostOps.h"
#include "Dialect/Kernel/KernelOps.h"
#include "Support/ControlFlow.h"
#include "Support/Pinning.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMAttrs.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::norm;

Kernel::Kernel(KernelTarget &target, StringRef name, int64_t blockThreads,
               int64_t clusterBlocks)
    : builder(target.host.builder.getLoc(), target.host.builder.getContext()),
      target(target), blockThreads(blockThreads), clusterBlocks(clusterBlocks),
      isDependent(target.chip.hasDependentLaunch()),
      hasNarrowIndices(target.hasNarrowDomain) {
  auto kernel = gpu::GPUFuncOp::create(builder, target.prefix + name.str(),
                                       builder.getFunctionType({}, {}));
  kernel->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                  builder.getUnitAttr());
  kernel.setKnownBlockSize(
      ArrayRef<int32_t>{static_cast<int32_t>(blockThreads), 1, 1});
  target.module.insert(kernel);
  function = kernel;

  builder.setInsertionPointToEnd(&kernel.front());
  threadId = {builder, gpu::ThreadIdOp::create(builder, gpu::Dimension::x)};
  preamble = gpu::BlockIdOp::create(builder, gpu::Dimension::x);
  blockId = {builder, preamble->getResult(0)};
  if (isDependent)
    wait = kernel::DependencyWaitOp::create(builder);
}

Value Kernel::addParameter(Value argument) {
  auto kernel = cast<gpu::GPUFuncOp>(function);
  unsigned index = kernel.getNumArguments();
  (void)kernel.insertArgument(index, argument.getType(), {}, builder.getLoc());
  return parameters[argument] = kernel.getArgument(index);
}

Expr Kernel::capture(Value scalar) {
  if (Expr(builder, scalar).isConstant())
    return {builder, builder.clone(*scalar.getDefiningOp())->getResult(0)};
  Value parameter = parameters.lookup(scalar);
  return {builder, parameter ? parameter : addParameter(scalar)};
}

Expr Kernel::evaluate(const SymbolicSize &product) {
  return capture(getHost().evaluate(product));
}

Value Kernel::getBuffer(const Operand &operand) {
  // Two operands may view one buffer, with different spans.
  Value &buffer = buffers[&operand];
  if (buffer)
    return buffer;

  hasNarrowIndices &= getHost().getMaxSpan(operand.access) <= kMaxNarrowIndex;
  Value base = parameters.lookup(operand.base);
  if (!base) {
    base = addParameter(operand.base);
    // A load that is known to be of constant memory may move anywhere, also in
    // front of the wait for the kernel that writes that memory.
    bool mayBeInFlight = isDependent && operand.isInput;
    if (!operand.mayAlias && !mayBeInFlight)
      cast<gpu::GPUFuncOp>(function).setArgAttr(
          cast<BlockArgument>(base).getArgNumber(), "llvm.noalias",
          builder.getUnitAttr());
  }

  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointAfter(preamble);
  OpFoldResult zero = builder.getIndexAttr(0), one = builder.getIndexAttr(1);
  OpFoldResult span = Value(capture(operand.span));
  return buffer = memref::ReinterpretCastOp::create(
             builder,
             MemRefType::get(ShapedType::kDynamic, operand.access.element),
             base, zero, ArrayRef(span), ArrayRef(one));
}

std::pair<Value, Expr> Kernel::locate(const Operand &operand, Expr offset) {
  if (operand.pieces.empty())
    return {getBuffer(operand), offset};
  hasNarrowIndices &= getHost().getMaxSpan(operand.access) <= kMaxNarrowIndex;
  Expr number;
  if (operand.period) {
    Expr period = capture(operand.period);
    number = offset / period;
    offset = offset % period;
  }

  Value buffer;
  Expr found;
  for (const Piece &piece : operand.pieces) {
    Expr first = capture(piece.first);
    Expr own = offset - first;
    own = own + capture(piece.offset);
    if (number)
      own = own + number * capture(piece.pitch);
    auto [ownBuffer, ownOffset] = locate(piece.operand, own);
    if (buffer) {
      Expr isOwn = offset >= first;
      ownBuffer = arith::SelectOp::create(builder, isOwn, ownBuffer, buffer);
      ownOffset = select(isOwn, ownOffset, found);
    }
    buffer = ownBuffer;
    found = ownOffset;
  }
  return {buffer, found};
}

Value Kernel::allocateShared(Type element, ArrayRef<int64_t> shape) {
  // A static array would move the dynamic memory off its alignment.
  if (team)
    return allocateDynamicShared(element, llvm::getSingleElement(shape));
  auto type = MemRefType::get(
      shape, element, AffineMap(),
      builder.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup));
  sharedBytes += llvm::alignTo(
      type.getNumElements() * type.getElementTypeBitWidth() / 8, kVectorBytes);
  auto kernel = cast<gpu::GPUFuncOp>(function);
  Value array = kernel.addWorkgroupAttribution(type, builder.getLoc());
  // LLVM assumes this alignment when it widens accesses, but declares it in the
  // PTX only if it is explicit.
  kernel.setWorkgroupAttributionAttr(kernel.getNumWorkgroupAttributions() - 1,
                                     builder.getStringAttr("llvm.align"),
                                     builder.getI64IntegerAttr(kVectorBytes));
  return array;
}

Value Kernel::allocateDynamicShared(Type element, int64_t size) {
  auto space =
      builder.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointAfter(preamble);
  Value bytes = gpu::DynamicSharedMemoryOp::create(
      builder, MemRefType::get(ShapedType::kDynamic, builder.getI8Type(),
                               AffineMap(), space));
  Value offset = constant(
      reserveDynamicShared(size * element.getIntOrFloatBitWidth() / 8));
  return memref::ViewOp::create(
      builder, MemRefType::get(size, element, AffineMap(), space), bytes,
      offset, ValueRange());
}

int64_t Kernel::reserveDynamicShared(int64_t bytes) {
  return std::exchange(dynamicSharedBytes,
                       dynamicSharedBytes + llvm::alignTo(bytes, kVectorBytes));
}

void Kernel::setResidentBlocks(int64_t blocks) {
  function->setAttr(kernel::KernelDialect::kResidentBlocksAttrName,
                    builder.getI32IntegerAttr(blocks));
}

void Kernel::setResidentGrid(int64_t blocks) {
  int64_t wanted = llvm::divideCeil(blocks, target.chip.numSMs);
  setResidentBlocks(std::min(wanted, kThreadsPerSM / blockThreads));
}

void Kernel::launchDependents() {
  if (isDependent)
    kernel::LaunchDependentsOp::create(builder);
}

void Kernel::waitForDependenciesHere() {
  if (isDependent)
    wait->moveBefore(builder.getBlock(), builder.getInsertionPoint());
}

void Kernel::recordFault(Expr condition, NormStatus status, StringRef message) {
  if (condition.isFalse())
    return;
  Value &flag = faultFlags[message];
  if (!flag)
    flag = host::FaultFlagOp::create(getHost().builder,
                                     MemRefType::get({}, builder.getI32Type()),
                                     status, message, /*comm=*/Value());
  recordFault(condition, flag);
}

void Kernel::recordFault(Expr condition, Value flag) {
  when(condition, [&] {
    Value one = arith::ConstantIntOp::create(builder, 1, 32);
    memref::StoreOp::create(builder, one, capture(flag));
  });
}

void Kernel::barrier() {
  if (!team) {
    gpu::BarrierOp::create(builder);
    return;
  }
  Value number = arith::ConstantIntOp::create(builder, team->first, 32);
  kernel::PartialBarrierOp::create(builder, number, team->second);
}

void Kernel::keepOrder() { kernel::KeepOrderOp::create(builder); }

void Kernel::prefetch(ArrayRef<const Operand *> operands) {
  constexpr int64_t kSectorBytes = 32;
  // The first blocks would not use more, and each block that asks starts later.
  constexpr double kMostBytes = 1 << 17;
  double bytes = 0;
  for (const Operand *operand : operands)
    bytes = std::max(bytes, getHost().getMaxSpan(operand->access) *
                                operand->access.getElementBytes());
  int64_t blocks = std::ceil(std::min(bytes, kMostBytes) /
                             static_cast<double>(kSectorBytes * blockThreads));
  if (blocks == 0)
    return;

  // The cache keeps up with whatever the kernel before this one still writes.
  OpBuilder::InsertionGuard guard(builder);
  if (wait)
    builder.setInsertionPoint(wait);
  when(blockId < blocks, [&] {
    Expr sector = blockId * blockThreads + threadId;
    for (const Operand *operand : operands) {
      Expr index = sector * (kSectorBytes / operand->access.getElementBytes());
      when(index < capture(operand->span), [&] {
        kernel::PrefetchOp::create(builder, getBuffer(*operand), index);
      });
    }
  });
}

void Kernel::gridBarrier() {
  isCooperative = true;
  kernel::GridBarrierOp::create(builder);
}

Expr Kernel::reduceAcross(Expr value, int64_t numLanes,
                          function_ref<Expr(Expr, Expr)> combine) {
  for (int64_t mask = numLanes / 2; mask > 0; mask /= 2) {
    auto shuffle = gpu::ShuffleOp::create(builder, value, mask, kWarpSize,
                                          gpu::ShuffleMode::XOR);
    value = combine(value, value.wrap(shuffle.getShuffleResult()));
  }
  return value;
}

Expr Kernel::anyInWarp(Expr condition) {
  return condition.wrap(
      kernel::AnyOp::create(builder, condition.getType(), condition));
}

void Kernel::keepRolled() {
  MLIRContext *context = builder.getContext();
  auto never = LLVM::LoopUnrollAttr::get(
      context, /*disable=*/builder.getBoolAttr(true), {}, {}, {}, {}, {}, {});
  auto annotation = LLVM::LoopAnnotationAttr::get(
      context, {}, {}, {}, never, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {});
  std::prev(builder.getInsertionPoint())->walk([&](scf::ForOp loop) {
    loop->setAttr("loop_annotation", annotation);
  });
}

Value Kernel::initMbarrier(int64_t bytes) {
  Value mbarrier = allocateShared(builder.getI64Type(), {});
  // One barrier of the cluster publishes them all.
  bool isFirst = !std::exchange(hasMbarriers, true);
  {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointAfter(preamble);
    when(eq(threadId, 0),
         [&] { kernel::MBarrierInitOp::create(builder, mbarrier, bytes); });
    if (isFirst)
      kernel::ClusterArriveOp::create(builder);
  }
  if (isFirst)
    kernel::ClusterWaitOp::create(builder);
  return mbarrier;
}

/// An index of the host has 64 bits, so those of a narrow kernel travel as i32.
SmallVector<Value> Kernel::getArguments() {
  auto kernel = cast<gpu::GPUFuncOp>(function);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(&kernel.front());
  Type i32 = builder.getI32Type();
  SmallVector<Value> arguments;
  for (auto [argument, parameter] : parameters) {
    arguments.push_back(argument);
    if (!hasNarrowIndices || !argument.getType().isIndex())
      continue;
    arguments.back() = Expr(getHost().builder, argument).to(i32);
    parameter.setType(i32);
    auto index =
        arith::IndexCastOp::create(builder, argument.getType(), parameter);
    parameter.replaceAllUsesExcept(index, index);
  }
  kernel.setType(builder.getFunctionType(ValueRange(arguments), {}));
  return arguments;
}

LogicalResult Kernel::launch(Expr blocks) {
  gpu::ReturnOp::create(builder);
  if (getHost().isBatchInvariant)
    pinArithmetic(function->getRegion(0).front(), /*approximate=*/true);
  if (hasNarrowIndices)
    function->setAttr(kernel::KernelDialect::kNarrowIndicesAttrName,
                      builder.getUnitAttr());
  if (sharedBytes > kMaxStaticSharedBytes)
    return emitError(builder.getLoc())
           << "the schedule needs " << sharedBytes
           << " bytes of shared memory, and " << kMaxStaticSharedBytes
           << " are available";

  HostBuilder &host = getHost();
  Value one = host.constant(1);
  auto alongX = [&](Value size) { return gpu::KernelDim3{size, one, one}; };
  gpu::KernelDim3 block = alongX(host.constant(blockThreads));
  std::optional<gpu::KernelDim3> cluster;
  if (clusterBlocks > 1)
    cluster = alongX(host.constant(clusterBlocks));
  Value dynamicShared;
  if (dynamicSharedBytes > 0)
    dynamicShared =
        host.constant(dynamicSharedBytes).to(host.builder.getI32Type());
  SmallVector<Value> arguments = getArguments();
  auto launch = gpu::LaunchFuncOp::create(
      host.builder, cast<gpu::GPUFuncOp>(function), alongX(blocks), block,
      dynamicShared, arguments,
      /*asyncTokenType=*/Type(), /*asyncDependencies=*/ValueRange(), cluster);
  if (isDependent)
    launch->setAttr(host::HostDialect::kDependentAttrName,
                    builder.getUnitAttr());
  if (isCooperative)
    launch->setAttr(host::HostDialect::kCooperativeAttrName,
                    builder.getUnitAttr());
  if (isPersistent)
    launch->setAttr(host::HostDialect::kPersistentAttrName,
                    builder.getUnitAttr());
  return success();
}
