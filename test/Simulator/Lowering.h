//===- Lowering.h - Lowers kernels to host code ---------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_TEST_SIMULATOR_LOWERING_H
#define NORMDIALECT_TEST_SIMULATOR_LOWERING_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::norm::sim {

/// Replaces each gpu.module by functions of the LLVM dialect that run one
/// thread of a kernel, and call the hooks for all that involves other threads
/// or memory.
LogicalResult lowerKernels(ModuleOp module);

/// Returns the symbol of the `void(void **parameters)` that runs `kernel`.
std::string getEntrySymbol(StringRef kernel);

} // namespace mlir::norm::sim

#endif // NORMDIALECT_TEST_SIMULATOR_LOWERING_H
