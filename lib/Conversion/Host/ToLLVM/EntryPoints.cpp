//===- EntryPoints.cpp - The exported functions and their tables ----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The records built here are the structures of NormDialect/Runtime.h and
// Runtime/CodeABI.h. Nothing refers to an exported symbol, which the loader may
// bind to another library's function of that name.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Host/ToLLVM/HostToLLVM.h"
#include "Conversion/Host/ToLLVM/Symbols.h"
#include "Runtime/CodeABI.h"

using namespace mlir;
using namespace mlir::norm;
using LLVM::Linkage;

constexpr StringLiteral kModuleSymbol = "normrt_module";

static std::string getPrivateName(host::EntryOp entry, StringRef role) {
  return (kPrivatePrefix + role + "_" + entry.getSymbol()).str();
}

//===----------------------------------------------------------------------===//
// Tables
//===----------------------------------------------------------------------===//

static Value emitNumbers(Emitter &emit, ArrayRef<int64_t> numbers) {
  return emit.table(numbers.size(), [&](size_t index) {
    int64_t number = numbers[index];
    return emit.i64(ShapedType::isDynamic(number) ? NORM_DYNAMIC : number);
  });
}

static NormKind getKind(const Parameter &value) {
  if (value.isComm())
    return NORM_COMM;
  return value.isTensor() ? NORM_TENSOR : NORM_SCALAR;
}

static Value emitValues(Emitter &emit, ArrayRef<Parameter> parameters) {
  return emit.table(parameters.size(), [&](size_t index) {
    const Parameter &value = parameters[index];
    return emit.record(
        {emit.string(value.name), emit.i32(getKind(value)),
         emit.i32(value.element.code), emit.i32(value.element.bytes),
         emit.i32(value.getPackedShape().size()),
         emitNumbers(emit, value.getPackedShape()),
         emitNumbers(emit, value.strides), emit.i32(value.alignment),
         emit.i32(value.inplace.value_or(-1))});
  });
}

/// Defines a function that passes its `count` pointers to the runtime's entry
/// for `role`, and returns its address.
static Value emitForwarder(Emitter &emit, host::EntryOp entry, StringRef role,
                           size_t count) {
  std::string symbol = getPrivateName(entry, ("packed_" + role).str());
  emit.defineFunction(
      symbol, emit.statusType, SmallVector<Type>(count, emit.pointerType),
      Linkage::Internal, [&](ArrayRef<Value> pointers) {
        SmallVector<Value> all = {
            emit.addressOf(getPrivateName(entry, "code"))};
        llvm::append_range(all, pointers);
        return emit.call((kPrivatePrefix + role).str(), emit.statusType, all);
      });
  return emit.addressOf(symbol);
}

static void defineTables(Emitter &emit, host::EntryOp entry, int64_t flags) {
  Signature signature(entry);
  std::string table = getPrivateName(entry, "signature");
  emit.defineGlobal(table, /*isConstant=*/true, [&] {
    return emit.record(
        {emit.string(entry.getSourceName()), emit.string(entry.getSymbol()),
         emit.i32(signature.arguments.size()),
         emit.i32(signature.results.size()),
         emit.i32(signature.getNumExtents() + signature.getNumComms()),
         emit.i32(signature.getNumResultAxes()),
         emitValues(emit, signature.arguments),
         emitValues(emit, signature.results),
         emitForwarder(emit, entry, "invoke", 3),
         emitForwarder(emit, entry, "workspace_bytes", 3),
         emitForwarder(emit, entry, "result_shapes", 2),
         emitForwarder(emit, entry, "prepare", 0)});
  });
  emit.defineGlobal(getPrivateName(entry, "code"), /*isConstant=*/true, [&] {
    return emit.record({emit.i64(normrt::kCodeVersion), emit.addressOf(table),
                        emit.addressOf(kModuleSymbol),
                        emit.addressOf(*entry.getPlan()),
                        emit.addressOf(entry.getRun()),
                        emit.i64(entry.getSlots()), emit.i64(flags)});
  });
}

/// Messages need the signature's name, and nothing reads the rest of it.
static void defineTables(Emitter &emit, const StageRoutine &stage,
                         int64_t flags) {
  auto getSignature = [&](size_t) {
    Value name = emit.string(stage.sourceFunction);
    Value zero = emit.i32(0), null = emit.null();
    return emit.record({name, name, zero, zero, zero, zero, null, null, null,
                        null, null, null});
  };
  emit.defineGlobal(stage.code, /*isConstant=*/true, [&] {
    return emit.record(
        {emit.i64(normrt::kCodeVersion), emit.table(1, getSignature),
         emit.addressOf(kModuleSymbol), emit.null(),
         emit.addressOf(stage.routine), emit.i64(0), emit.i64(flags)});
  });
}

static void defineModule(Emitter &emit, const DeviceUses *device) {
  DeviceUses none;
  const DeviceUses &uses = device ? *device : none;
  auto getKernel = [&](size_t index) {
    auto [symbol, flags] = uses.kernels.begin()[index];
    return emit.record(
        {emit.string(symbol.getLeafReference()), emit.i64(flags)});
  };
  auto getConstant = [&](size_t index) {
    auto [symbol, bytes] = uses.constants.begin()[index];
    return emit.record({emit.addressOf(symbol), emit.i64(bytes)});
  };
  size_t numKernels = uses.kernels.size(), numConstants = uses.constants.size();
  emit.defineGlobal(kModuleSymbol, /*isConstant=*/false, [&] {
    return emit.record(
        {device ? emit.addressOfExternal(kDeviceSymbol) : emit.null(),
         numKernels ? emit.addressOfExternal(kImagesSymbol) : emit.null(),
         emit.i64(numKernels), emit.table(numKernels, getKernel),
         emit.i64(numConstants), emit.table(numConstants, getConstant),
         emit.null()});
  });
}

static void defineDestructor(Emitter &emit) {
  constexpr int32_t kDefaultPriority = 65535;
  emit.defineFunction(kFinalizeSymbol, nullptr, {}, Linkage::Internal,
                      [&](ArrayRef<Value>) {
                        return emit.call("normrt_unload", nullptr,
                                         emit.addressOf(kModuleSymbol));
                      });
  ImplicitLocOpBuilder &builder = emit.builder;
  MLIRContext *context = builder.getContext();
  LLVM::GlobalDtorsOp::create(
      builder,
      builder.getArrayAttr(FlatSymbolRefAttr::get(context, kFinalizeSymbol)),
      builder.getI32ArrayAttr(kDefaultPriority),
      builder.getArrayAttr(LLVM::ZeroAttr::get(context)));
}

static void defineLibrary(Emitter &emit, ArrayRef<host::EntryOp> entries,
                          StringRef target) {
  auto getFunction = [&](size_t index) {
    return emit.addressOf(getPrivateName(entries[index], "signature"));
  };
  emit.defineFunction(
      kLibrarySymbol, emit.pointerType, {}, Linkage::External,
      [&](ArrayRef<Value>) {
        return emit.table(1, [&](size_t) {
          return emit.record(
              {emit.i32(NORM_ABI_VERSION), emit.i32(entries.size()),
               emit.table(entries.size(), getFunction), emit.string(target)});
        });
      });
}

//===----------------------------------------------------------------------===//
// Exported functions
//===----------------------------------------------------------------------===//

/// Returns the type that matches `ElementType::cName`.
static Type getCType(Emitter &emit, const Parameter &parameter) {
  if (parameter.isTensor() || parameter.isComm())
    return emit.pointerType;
  if (parameter.type.isF32() || parameter.type.isF64())
    return parameter.type;
  return emit.builder.getIntegerType(8 * parameter.element.bytes);
}

/// Returns the address of the packed extents: those that are given, and the
/// number of ranks of each communicator. Without `comms`, that is 1.
static Value packExtents(Emitter &emit, const Signature &signature,
                         ArrayRef<Value> extents, ArrayRef<Value> comms) {
  SmallVector<Value> packed;
  for (const Parameter &argument : signature.arguments) {
    for (int64_t size : argument.getShape())
      if (ShapedType::isDynamic(size))
        packed.push_back(extents.consume_front());
    if (argument.isComm())
      packed.push_back(comms.empty() ? emit.i64(1)
                                     : emit.call("normrt_num_ranks",
                                                 emit.builder.getI64Type(),
                                                 comms.consume_front()));
  }
  return emit.onStack(emit.array(packed));
}

static void defineExports(Emitter &emit, host::EntryOp entry) {
  Signature signature(entry);
  size_t numExtents = signature.getNumExtents();
  Type pointer = emit.pointerType;

  // Each takes `before`, the extents and then `after`. The runtime gets the
  // code, what `pack` makes of the first, the extents' address, and the rest.
  // `pack` also collects the communicators.
  using Values = SmallVector<Value>;
  auto define = [&](StringRef suffix, StringRef callee, ArrayRef<Type> before,
                    ArrayRef<Type> after,
                    function_ref<Values(ArrayRef<Value>, Values &)> pack) {
    SmallVector<Type> types(before);
    types.append(numExtents, emit.builder.getI64Type());
    llvm::append_range(types, after);
    emit.defineFunction(
        (entry.getSymbol() + suffix).str(), emit.statusType, types,
        Linkage::External, [&](ArrayRef<Value> given) {
          Values all = {emit.addressOf(getPrivateName(entry, "code"))};
          Values comms;
          llvm::append_range(all, pack(given.take_front(before.size()), comms));
          all.push_back(packExtents(
              emit, signature, given.slice(before.size(), numExtents), comms));
          llvm::append_range(all, given.take_back(after.size()));
          return emit.call(callee, emit.statusType, all);
        });
  };
  auto packNothing = [](ArrayRef<Value>, Values &) { return Values(); };
  auto packCall = [](ArrayRef<Value> given, Values &comms) {
    comms = Values(given.drop_front());
    return Values{given.front()};
  };
  auto packValues = [&](ArrayRef<Value> given, Values &comms) {
    for (auto [argument, value] :
         llvm::zip(signature.arguments, given.drop_front()))
      if (argument.isComm())
        comms.push_back(value);
    Values values = llvm::map_to_vector(given.drop_front(), [&](Value value) {
      return value.getType() == pointer ? value : emit.onStack(value);
    });
    return Values{given.front(), emit.onStack(emit.array(values))};
  };

  SmallVector<Type> callTypes = {pointer};
  for (const Parameter &parameter :
       llvm::concat<Parameter>(signature.arguments, signature.results))
    callTypes.push_back(getCType(emit, parameter));
  define("", "normrt_invoke", callTypes, {}, packValues);
  define(kWorkspaceBytesSuffix, "normrt_workspace_bytes",
         SmallVector<Type>(1 + signature.getNumComms(), pointer), pointer,
         packCall);
  define(kResultShapesSuffix, "normrt_result_shapes", {}, pointer, packNothing);

  emit.defineFunction(
      (entry.getSymbol() + kPrepareSuffix).str(), emit.statusType, {},
      Linkage::External, [&](ArrayRef<Value>) {
        return emit.call("normrt_prepare", emit.statusType,
                         emit.addressOf(getPrivateName(entry, "code")));
      });
  emit.defineFunction((entry.getSymbol() + kSignatureSuffix).str(), pointer, {},
                      Linkage::External, [&](ArrayRef<Value>) {
                        return emit.addressOf(
                            getPrivateName(entry, "signature"));
                      });
}

void norm::defineEntryPoints(ArrayRef<host::EntryOp> entries,
                             ArrayRef<StageRoutine> stages, StringRef target,
                             Emitter &emitter, const DeviceUses *uses) {
  for (host::EntryOp entry : entries) {
    emitter.builder.setLoc(entry.getLoc());
    emitter.builder.setInsertionPoint(entry);
    defineExports(emitter, entry);
    defineTables(emitter, entry,
                 uses ? uses->routines.lookup(entry.getRunAttr().getAttr())
                      : 0);
  }
  for (const StageRoutine &stage : stages)
    defineTables(emitter, stage, uses->routines.lookup(stage.routine));
  defineModule(emitter, uses);
  if (uses)
    defineDestructor(emitter);
  if (!entries.empty())
    defineLibrary(emitter, entries, target);
}
