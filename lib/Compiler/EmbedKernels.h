//===- EmbedKernels.h - Kernels as PTX in the host's IR -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
#ifndef NORMDIALECT_LIB_COMPILER_EMBEDKERNELS_H
#define NORMDIALECT_LIB_COMPILER_EMBEDKERNELS_H

#include "mlir/Pass/Pass.h"

namespace mlir::norm {

/// If another compiler is to finish a function of the module, replaces our
/// `gpu.module`, which must be in NVVM, by its PTX for the runtime to load.
std::unique_ptr<Pass> createEmbedKernelsPass(StringRef chip);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_COMPILER_EMBEDKERNELS_H
