//===- HostToLLVM.h - The parts of the conversion of host code ------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_HOST_TOLLVM_HOSTTOLLVM_H
#define NORMDIALECT_LIB_CONVERSION_HOST_TOLLVM_HOSTTOLLVM_H

#include "Conversion/Host/Signature.h"
#include "Conversion/Host/ToLLVM/Emitter.h"
#include "llvm/ADT/MapVector.h"

namespace mlir {
class LLVMTypeConverter;

namespace norm {

/// What a module's routines need of the GPU, in the order of its tables.
struct DeviceUses {
  /// The `normrt::Kernel::Flags` of each kernel.
  llvm::MapVector<SymbolRefAttr, int64_t> kernels;
  /// The bytes of each global.
  llvm::MapVector<StringAttr, int64_t> constants;
  /// The `normrt::Code::Flags` of each routine.
  DenseMap<StringAttr, int64_t> routines;
};

/// The symbols of a stretch of GPU work in a function that has no entry.
struct StageRoutine {
  StringAttr routine;
  /// Its `normrt::Code`, to which the IR already refers.
  std::string code;
  StringAttr sourceFunction;
};

/// Moves the GPU work of all functions but `entryRoutines` into routines, and
/// leaves calls in upstream's dialects.
FailureOr<SmallVector<StageRoutine>>
outlineStages(ModuleOp module, Emitter &emitter,
              const DenseSet<Operation *> &entryRoutines);

/// Replaces `routine`, which has no structured control flow, by a
/// `normrt::Routine` in which checks and GPU work are calls of the runtime. Its
/// other ops are left to upstream's patterns. `uses` is null for the CPU.
FailureOr<LLVM::LLVMFuncOp> lowerRuntimeCalls(func::FuncOp routine,
                                              Emitter &emitter,
                                              LLVMTypeConverter &types,
                                              DeviceUses *uses);

/// Has a routine that is wholly converted take its heap memory from its frame.
void lowerHeapCalls(LLVM::LLVMFuncOp routine, Emitter &emitter,
                    LLVMTypeConverter &types);

/// Defines the exported functions, and the tables that describe them to callers
/// and to the runtime.
void defineEntryPoints(ArrayRef<host::EntryOp> entries,
                       ArrayRef<StageRoutine> stages, StringRef target,
                       Emitter &emitter, const DeviceUses *uses);

} // namespace norm
} // namespace mlir

#endif // NORMDIALECT_LIB_CONVERSION_HOST_TOLLVM_HOSTTOLLVM_H
