//===- RuntimeCalls.cpp - Checks and GPU work as calls of the runtime -----===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The records built here are the structures of Runtime/CodeABI.h.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Host/ToLLVM/HostToLLVM.h"
#include "NormDialect/Dialect/NormOps.h"
#include "Runtime/CodeABI.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::norm;
using host::HostDialect;

namespace {
class RoutineLowering {
public:
  RoutineLowering(Emitter &emitter, LLVMTypeConverter &types, DeviceUses *uses)
      : emit(emitter), builder(emitter.builder), types(types), uses(uses) {}

  FailureOr<LLVM::LLVMFuncOp> lower(func::FuncOp routine);
  void lowerHeapCalls(LLVM::LLVMFuncOp routine);

private:
  Value loadArgument(func::FuncOp routine, BlockArgument argument);
  LogicalResult lowerOp(Operation *op);
  LogicalResult lowerDeviceOp(Operation *op);
  void lowerCheck(Value condition, StringRef message, Value first,
                  Value second);
  LogicalResult lowerLaunch(gpu::LaunchFuncOp op);
  void lowerMatmul(host::MatmulOp op);
  void lowerTensorMap(host::TensorMapOp op);
  void lowerAllGather(host::AllGatherOp op);
  void lowerFaultFlag(host::FaultFlagOp op);
  void lowerCounter(host::CounterOp op);
  void lowerNumRanks(host::NumRanksOp op);
  void lowerParallel(host::ParallelOp op);
  Value getTask(FlatSymbolRefAttr name, Type record);
  void lowerCopy(memref::CopyOp op);
  void lowerConstant(memref::GetGlobalOp op);

  /// Continues if `condition` holds, and else returns what `fail` builds.
  void returnUnless(Value condition, function_ref<Value()> fail);
  /// Calls the runtime with the frame first, and returns if that fails.
  void tryCall(StringRef callee, ArrayRef<Value> arguments);
  /// Likewise in front of `op`, with one more argument: the address of a
  /// variable that starts as `initial`. Returns what the runtime leaves there.
  Value ask(Operation *op, StringRef callee, SmallVector<Value> arguments,
            Value initial);
  Value askForAddress(Operation *op, StringRef callee,
                      SmallVector<Value> arguments) {
    return ask(op, callee, std::move(arguments), emit.null());
  }
  /// Returns an `i1` that says whether the device has declined.
  Value askIfDeclined(Operation *op, StringRef callee,
                      SmallVector<Value> arguments);

  Value castTo(Type type, Value value) {
    if (value.getType() == type)
      return value;
    return UnrealizedConversionCastOp::create(builder, type, value)
        .getResult(0);
  }
  Value toLLVM(Value value) {
    return castTo(types.convertType(value.getType()), value);
  }
  Value toI64(Value integer);
  Value fromPointer(MemRefType type, Value pointer) {
    return castTo(type, MemRefDescriptor::fromStaticShape(
                            builder, builder.getLoc(), types, type, pointer));
  }
  /// Returns the address of a memref's first element.
  Value getData(Value memref) {
    return MemRefDescriptor(toLLVM(memref))
        .bufferPtr(builder, builder.getLoc(), types,
                   cast<MemRefType>(memref.getType()));
  }
  Value getSize(Value memref, unsigned axis) {
    return MemRefDescriptor(toLLVM(memref))
        .size(builder, builder.getLoc(), axis);
  }
  Value getStride(Value memref, unsigned axis) {
    return MemRefDescriptor(toLLVM(memref))
        .stride(builder, builder.getLoc(), axis);
  }
  /// Returns the size of a dense memref.
  Value getBytes(Value memref);
  Value getFrame() { return function.getArgument(0); }

  Emitter &emit;
  ImplicitLocOpBuilder &builder;
  LLVMTypeConverter &types;
  DeviceUses *uses;
  LLVM::LLVMFuncOp function;
  /// The addresses of the maps that have been encoded.
  DenseSet<Value> tensorMaps;
};
} // namespace

Value RoutineLowering::toI64(Value integer) {
  Value value = toLLVM(integer);
  if (value.getType().isInteger(64))
    return value;
  return LLVM::ZExtOp::create(builder, builder.getI64Type(), value);
}

void RoutineLowering::returnUnless(Value condition,
                                   function_ref<Value()> fail) {
  Block *before = builder.getBlock();
  Block *after = before->splitBlock(builder.getInsertionPoint());
  Block *exit = builder.createBlock(&function.getBody(), function.end());
  LLVM::ReturnOp::create(builder, fail());
  builder.setInsertionPointToEnd(before);
  LLVM::CondBrOp::create(builder, condition, after, exit);
}

void RoutineLowering::tryCall(StringRef callee, ArrayRef<Value> arguments) {
  SmallVector<Value> all = {getFrame()};
  llvm::append_range(all, arguments);
  Value status = emit.call(callee, emit.statusType, all);
  Value succeeded = LLVM::ICmpOp::create(builder, LLVM::ICmpPredicate::eq,
                                         status, emit.i32(NORM_SUCCESS));
  returnUnless(succeeded, [&] { return status; });
}

void RoutineLowering::lowerCheck(Value condition, StringRef message,
                                 Value first, Value second) {
  returnUnless(condition, [&] {
    return emit.call("normrt_refuse", emit.statusType,
                     {getFrame(), emit.string(message),
                      first ? toI64(first) : emit.i64(0),
                      second ? toI64(second) : emit.i64(0)});
  });
}

static int64_t getFlags(gpu::LaunchFuncOp op) {
  using normrt::Kernel;
  int64_t flags = 0;
  if (op.getDynamicSharedMemorySize())
    flags |= Kernel::kDynamicSharedMemory;
  if (op.hasClusterSize())
    flags |= Kernel::kClusters;
  if (op->hasAttr(HostDialect::kCooperativeAttrName))
    flags |= Kernel::kCooperative;
  if (isa<host::TryLaunchOp>(op->getParentOp()))
    flags |= Kernel::kDeclinable;
  if (op->hasAttr(HostDialect::kDependentAttrName))
    flags |= Kernel::kDependent;
  if (op->hasAttr(HostDialect::kPersistentAttrName))
    flags |= Kernel::kPersistent;
  return flags;
}

LogicalResult RoutineLowering::lowerLaunch(gpu::LaunchFuncOp op) {
  if (op.getAsyncToken() || !op.getAsyncDependencies().empty() ||
      op.getAsyncObject())
    return emitError(op.getLoc())
           << "a launch cannot be async: it goes to the caller's stream";
  if (!uses->kernels.empty() &&
      uses->kernels.front().first.getRootReference() !=
          op.getKernelModuleName())
    return emitError(op.getLoc()) << "all kernels must be in one gpu.module";
  auto *kernel = uses->kernels.try_emplace(op.getKernel()).first;
  kernel->second |= getFlags(op);

  auto parameters =
      llvm::map_to_vector(op.getKernelOperands(), [&](Value operand) {
        if (tensorMaps.contains(operand))
          return operand;
        Value value = isa<MemRefType>(operand.getType())
                          ? MemRefDescriptor(toLLVM(operand))
                                .alignedPtr(builder, builder.getLoc())
                          : toLLVM(operand);
        if (value.getType().isInteger(1))
          value = LLVM::ZExtOp::create(builder, builder.getI8Type(), value);
        return emit.onStack(value);
      });
  auto number = [&](Value value, int64_t otherwise) {
    return value ? toI64(value) : emit.i64(otherwise);
  };
  auto triple = [&](Value x, Value y, Value z) {
    return emit.array({number(x, 1), number(y, 1), number(z, 1)});
  };
  Value launch = emit.record(
      {emit.i64(kernel - uses->kernels.begin()), emit.i64(getFlags(op)),
       triple(op.getGridSizeX(), op.getGridSizeY(), op.getGridSizeZ()),
       triple(op.getBlockSizeX(), op.getBlockSizeY(), op.getBlockSizeZ()),
       triple(op.getClusterSizeX(), op.getClusterSizeY(), op.getClusterSizeZ()),
       number(op.getDynamicSharedMemorySize(), 0), emit.i64(parameters.size()),
       emit.onStack(emit.array(parameters))});
  if (auto attempt = dyn_cast<host::TryLaunchOp>(op->getParentOp()))
    attempt.replaceAllUsesWith(
        askIfDeclined(attempt, "normrt_launch", {emit.onStack(launch)}));
  else
    tryCall("normrt_launch", {emit.onStack(launch), emit.null()});
  return success();
}

void RoutineLowering::lowerMatmul(host::MatmulOp op) {
  if (!op.getRare())
    uses->routines[function.getNameAttr()] |= normrt::Code::kUsesMatmul;
  auto describe = [&](Value memref) {
    Type element = cast<MemRefType>(memref.getType()).getElementType();
    return emit.record({getData(memref),
                        emit.i64(getABIElementType(element)->code),
                        emit.array({getStride(memref, 0), getStride(memref, 1),
                                    getStride(memref, 2)})});
  };
  Value matmul = emit.record({getSize(op.getOut(), 0), getSize(op.getOut(), 1),
                              getSize(op.getOut(), 2), getSize(op.getLhs(), 2),
                              describe(op.getLhs()), describe(op.getRhs()),
                              describe(op.getOut()), getData(op.getScratch()),
                              getSize(op.getScratch(), 0)});
  using normrt::MatmulOptions;
  int64_t flags = (op.getFinished() ? int64_t{MatmulOptions::kEpilogue} : 0) |
                  (op.getRelu() ? int64_t{MatmulOptions::kReLU} : 0) |
                  (op.getTf32() ? int64_t{MatmulOptions::kTF32} : 0);
  Value options = emit.record(
      {emit.i64(flags),
       describe(op.getFinished() ? op.getFinished() : op.getOut()),
       op.getBias() ? getData(op.getBias())
                    : LLVM::ZeroOp::create(builder, emit.pointerType)});
  op.replaceAllUsesWith(askIfDeclined(
      op, "normrt_matmul", {emit.onStack(matmul), emit.onStack(options)}));
}

void RoutineLowering::lowerTensorMap(host::TensorMapOp op) {
  Value memref = op.getMatrix();
  Value matrix = emit.record(
      {getData(memref), getSize(memref, 0), getSize(memref, 1),
       getStride(memref, 0), emit.i64(static_cast<int64_t>(op.getBoxRows())),
       emit.i64(static_cast<int64_t>(op.getBoxColumns()))});
  Value map = emit.onStack(LLVM::PoisonOp::create(
      builder, LLVM::LLVMArrayType::get(builder.getI8Type(),
                                        normrt::TiledMatrix::kMapBytes)));
  tryCall("normrt_tensor_map", {emit.onStack(matrix), map});
  tensorMaps.insert(map);
  op.replaceAllUsesWith(map);
}

Value RoutineLowering::getBytes(Value memref) {
  auto type = cast<MemRefType>(memref.getType());
  Value bytes = emit.i64(getElementBytes(type.getElementType()));
  for (int64_t axis : llvm::seq(type.getRank()))
    bytes = LLVM::MulOp::create(builder, bytes, getSize(memref, axis));
  return bytes;
}

void RoutineLowering::lowerAllGather(host::AllGatherOp op) {
  Type word = op.getSend().getType().getElementType();
  tryCall("normrt_all_gather",
          {toLLVM(op.getComm()), getData(op.getSend()),
           getData(op.getReceive()), getBytes(op.getSend()),
           emit.i64(getElementBytes(word))});
}

Value RoutineLowering::ask(Operation *op, StringRef callee,
                           SmallVector<Value> arguments, Value initial) {
  Value place = emit.onStack(initial);
  arguments.push_back(place);
  tryCall(callee, arguments);
  builder.setInsertionPoint(op);
  return LLVM::LoadOp::create(builder, initial.getType(), place);
}

Value RoutineLowering::askIfDeclined(Operation *op, StringRef callee,
                                     SmallVector<Value> arguments) {
  Value no = LLVM::ZeroOp::create(builder, builder.getI8Type());
  Value flag = ask(op, callee, std::move(arguments), no);
  return LLVM::ICmpOp::create(builder, LLVM::ICmpPredicate::ne, flag, no);
}

void RoutineLowering::lowerFaultFlag(host::FaultFlagOp op) {
  uses->routines[function.getNameAttr()] |= normrt::Code::kRecordsFaults;
  Value flag =
      askForAddress(op, "normrt_fault_flag",
                    {emit.i32(op.getStatus()), emit.string(op.getMessage()),
                     op.getComm() ? toLLVM(op.getComm()) : emit.null()});
  op.replaceAllUsesWith(fromPointer(op.getType(), flag));
}

void RoutineLowering::lowerCounter(host::CounterOp op) {
  Value counter = askForAddress(op, "normrt_counter", {toLLVM(op.getComm())});
  op->replaceAllUsesWith(
      ValueRange{fromPointer(op.getCounter().getType(), counter),
                 LLVM::ICmpOp::create(builder, LLVM::ICmpPredicate::ne, counter,
                                      emit.null())});
}

void RoutineLowering::lowerNumRanks(host::NumRanksOp op) {
  Value ranks =
      emit.call("normrt_num_ranks", builder.getI64Type(), toLLVM(op.getComm()));
  op.replaceAllUsesWith(castTo(op.getType(), ranks));
}

/// Returns the address of a `normrt::Stage::run` that calls the task `name`
/// with the fields of a `record`.
Value RoutineLowering::getTask(FlatSymbolRefAttr name, Type record) {
  std::string symbol = (name.getValue() + "_stage").str();
  auto unpack = [&](ArrayRef<Value> given) {
    Value packed = LLVM::LoadOp::create(builder, record, given[0]);
    SmallVector<Value> arguments = {given[1], given[2]};
    for (int64_t field : llvm::seq<int64_t>(
             cast<LLVM::LLVMStructType>(record).getBody().size()))
      arguments.push_back(LLVM::ExtractValueOp::create(builder, packed, field));
    LLVM::CallOp::create(builder, TypeRange(), name, arguments);
    return Value();
  };
  Type i64 = builder.getI64Type();
  if (!SymbolTable::lookupNearestSymbolFrom(function,
                                            builder.getStringAttr(symbol)))
    emit.defineFunction(symbol, nullptr, {emit.pointerType, i64, i64},
                        LLVM::Linkage::Internal, unpack);
  return emit.addressOf(symbol);
}

void RoutineLowering::lowerParallel(host::ParallelOp op) {
  SmallVector<Value> stages;
  for (auto [name, arguments] : llvm::zip_equal(
           op.getTasks().getAsRange<FlatSymbolRefAttr>(), op.getArguments())) {
    Value record = emit.record(
        llvm::map_to_vector(arguments.drop_front(2), [&](Value argument) {
          return isa<MemRefType>(argument.getType()) ? getData(argument)
                                                     : toLLVM(argument);
        }));
    stages.push_back(
        emit.record({getTask(name, record.getType()), emit.onStack(record),
                     toI64(arguments[0]), toI64(arguments[1])}));
  }
  emit.call("normrt_parallel", nullptr,
            {emit.onStack(emit.array(stages)), emit.i64(stages.size()),
             toI64(op.getGroups())});
}

void RoutineLowering::lowerCopy(memref::CopyOp op) {
  tryCall("normrt_copy", {getData(op.getTarget()), getData(op.getSource()),
                          getBytes(op.getSource())});
}

void RoutineLowering::lowerConstant(memref::GetGlobalOp op) {
  MemRefType type = op.getType();
  int64_t bytes =
      type.getNumElements() * getElementBytes(type.getElementType());
  auto *constant =
      uses->constants.try_emplace(op.getNameAttr().getAttr(), bytes).first;
  Value pointer =
      emit.call("normrt_constant", emit.pointerType,
                {getFrame(), emit.i64(constant - uses->constants.begin())});
  op.replaceAllUsesWith(fromPointer(type, pointer));
}

LogicalResult RoutineLowering::lowerDeviceOp(Operation *op) {
  if (!uses)
    return emitError(op->getLoc())
           << "'" << op->getName() << "' cannot run on the CPU target";
  if (auto launch = dyn_cast<gpu::LaunchFuncOp>(op))
    return lowerLaunch(launch);
  if (auto attempt = dyn_cast<host::TryLaunchOp>(op))
    return lowerLaunch(cast<gpu::LaunchFuncOp>(attempt.getBody()->front()));
  TypeSwitch<Operation *>(op)
      .Case([&](host::MatmulOp matmul) { lowerMatmul(matmul); })
      .Case([&](host::TensorMapOp map) { lowerTensorMap(map); })
      .Case([&](host::FaultFlagOp flag) { lowerFaultFlag(flag); })
      .Case([&](host::CounterOp counter) { lowerCounter(counter); })
      .Case([&](memref::CopyOp copy) { lowerCopy(copy); })
      .Case([&](memref::GetGlobalOp global) { lowerConstant(global); });
  return success();
}

LogicalResult RoutineLowering::lowerOp(Operation *op) {
  builder.setLoc(op->getLoc());
  builder.setInsertionPoint(op);
  if (auto require = dyn_cast<host::RequireOp>(op))
    lowerCheck(require.getCondition(), require.getMessage(), require.getFirst(),
               require.getSecond());
  else if (auto assertion = dyn_cast<cf::AssertOp>(op))
    lowerCheck(assertion.getArg(), assertion.getMsg(), nullptr, nullptr);
  else if (auto gather = dyn_cast<host::AllGatherOp>(op))
    lowerAllGather(gather);
  else if (auto query = dyn_cast<host::NumRanksOp>(op))
    lowerNumRanks(query);
  else if (auto parallel = dyn_cast<host::ParallelOp>(op))
    lowerParallel(parallel);
  else if (isa<func::ReturnOp>(op))
    LLVM::ReturnOp::create(builder, emit.i32(NORM_SUCCESS));
  else if (!isa<gpu::LaunchFuncOp, host::TryLaunchOp, host::TensorMapOp,
                host::MatmulOp, host::FaultFlagOp, host::CounterOp>(op) &&
           !(uses && isa<memref::CopyOp, memref::GetGlobalOp>(op)))
    return success();
  else if (failed(lowerDeviceOp(op)))
    return failure();
  op->erase();
  return success();
}

Value RoutineLowering::loadArgument(func::FuncOp routine,
                                    BlockArgument argument) {
  auto getIndex = [&](StringRef array) {
    return routine.getArgAttrOfType<IntegerAttr>(argument.getArgNumber(),
                                                 array);
  };
  Type type = argument.getType();
  if (IntegerAttr index = getIndex(HostDialect::kExtentAttrName))
    return castTo(type,
                  emit.loadElement(builder.getI64Type(),
                                   function.getArgument(2), index.getInt()));

  Value pointer =
      emit.loadElement(emit.pointerType, function.getArgument(1),
                       getIndex(HostDialect::kPointerAttrName).getInt());
  if (auto memref = dyn_cast<MemRefType>(type))
    return fromPointer(memref, pointer);
  if (isa<CommType>(type))
    return castTo(type, pointer);
  if (type.isInteger(1)) {
    Value byte = LLVM::LoadOp::create(builder, builder.getI8Type(), pointer);
    return LLVM::ICmpOp::create(builder, LLVM::ICmpPredicate::ne, byte,
                                LLVM::ZeroOp::create(builder, byte.getType()));
  }
  return castTo(type, LLVM::LoadOp::create(builder, types.convertType(type),
                                           pointer, /*alignment=*/1));
}

FailureOr<LLVM::LLVMFuncOp> RoutineLowering::lower(func::FuncOp routine) {
  builder.setLoc(routine.getLoc());
  function = emit.declareFunction(routine.getName(), emit.statusType,
                                  SmallVector<Type>(3, emit.pointerType),
                                  LLVM::Linkage::Internal);
  Block *entry = function.addEntryBlock(builder);
  builder.setInsertionPointToStart(entry);
  for (BlockArgument argument : routine.getArguments())
    if (!argument.use_empty())
      argument.replaceAllUsesWith(loadArgument(routine, argument));
  entry->getOperations().splice(entry->end(), routine.front().getOperations());
  function.getBlocks().splice(function.end(), routine.getBlocks(),
                              std::next(routine.begin()), routine.end());
  routine.erase();

  auto ops = llvm::to_vector(llvm::make_pointer_range(function.getOps()));
  for (Operation *op : ops)
    if (failed(lowerOp(op)))
      return failure();
  return function;
}

void RoutineLowering::lowerHeapCalls(LLVM::LLVMFuncOp routine) {
  function = routine;
  for (LLVM::CallOp call : llvm::to_vector(routine.getOps<LLVM::CallOp>())) {
    builder.setLoc(call.getLoc());
    builder.setInsertionPoint(call);
    if (call.getCallee() == "malloc")
      call.getResult().replaceAllUsesWith(
          askForAddress(call, "normrt_allocate", {call.getOperand(0)}));
    else if (call.getCallee() == "free")
      emit.call("normrt_free", nullptr, call.getOperand(0));
    else
      continue;
    call.erase();
  }
}

void norm::lowerHeapCalls(LLVM::LLVMFuncOp routine, Emitter &emitter,
                          LLVMTypeConverter &types) {
  RoutineLowering(emitter, types, /*uses=*/nullptr).lowerHeapCalls(routine);
}

FailureOr<LLVM::LLVMFuncOp> norm::lowerRuntimeCalls(func::FuncOp routine,
                                                    Emitter &emitter,
                                                    LLVMTypeConverter &types,
                                                    DeviceUses *uses) {
  return RoutineLowering(emitter, types, uses).lower(routine);
}
