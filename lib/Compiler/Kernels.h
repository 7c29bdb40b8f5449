//===- Kernels.h - From a gpu.module to PTX and cubins --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_COMPILER_KERNELS_H
#define NORMDIALECT_LIB_COMPILER_KERNELS_H

#include "Support/Chip.h"

namespace llvm {
class Module;
} // namespace llvm

namespace mlir::norm {

/// `kernels` is a module of the LLVM and NVVM dialects.
FailureOr<std::string> compileToPTX(Operation *kernels, const Chip &chip);

/// Defines the images that `host` declares: a cubin if there is a ptxas, and
/// PTX for the driver to compile for other GPUs.
LogicalResult embedKernels(llvm::Module &host, Location loc, StringRef ptx,
                           const Chip &chip);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_COMPILER_KERNELS_H
