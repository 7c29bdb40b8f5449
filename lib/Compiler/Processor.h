//===- Processor.h - Host code for processors that differ -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// On x86-64, code for a named processor refuses to run on a lesser one, and
// code for the baseline has faster tasks beside its own. On other architectures
// the code is left as it is.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_COMPILER_PROCESSOR_H
#define NORMDIALECT_LIB_COMPILER_PROCESSOR_H

#include <cstdint>

namespace llvm {
class Module;
class TargetMachine;
} // namespace llvm

namespace mlir::norm {

/// Returns the width of the vectors that loops for `machine` should be made
/// for.
int64_t getVectorBits(const llvm::TargetMachine &machine);

/// Makes each function of the C ABI fail on a processor that lacks something of
/// `machine`'s. What runs before that check is compiled for the baseline.
void requireProcessor(llvm::Module &module, const llvm::TargetMachine &machine);

/// Keeps LLVM from unrolling and vectorizing the loops of tasks once more, and
/// has each task inlined into the function that the runtime calls.
void prepareTasks(llvm::Module &module);

/// If `machine` is the baseline, adds a copy of each task for x86-64-v3, which
/// runs wherever it can. The module should have been optimized.
void addFasterTasks(llvm::Module &module, const llvm::TargetMachine &machine);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_COMPILER_PROCESSOR_H
