//===- Kernels.h - From a gpu.module to PTX and cubins --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_COMPILER_KERNELS_H
#define NORMDIALECT_LIB_COMPILER_KERNELS_H

#include "Target/Chip.h"
#include "mlir/Pass/Pass.h"

namespace llvm {
class Module;
} // namespace llvm

namespace mlir::norm {

/// `kernels` is a module of the LLVM and NVVM dialects. An empty `libdevice`
/// is searched for. If LLVM does not know `chip`, the PTX is for the newest
/// chip before it that LLVM knows.
FailureOr<std::string>
compileToPTX(Operation *kernels, const Architecture &chip, StringRef libdevice);

/// The contents of a `normrt::Image`.
struct PTXImage {
  std::string text;
  int64_t capability, flags;
};

/// Returns the form of `ptx` that the most GPUs can run.
PTXImage getPTXImage(StringRef ptx, const Architecture &chip);

/// Defines the images that `host` declares: a cubin if a ptxas can make one,
/// and PTX for the driver to compile for other GPUs. An empty `ptxas` is
/// searched for.
LogicalResult embedKernels(llvm::Module &host, Location loc, StringRef ptx,
                           const Architecture &chip,
                           ArrayRef<std::string> ptxas);

/// If another compiler is to finish a function of the module, replaces our
/// `gpu.module`, which must be in NVVM, by its PTX for the runtime to load.
std::unique_ptr<Pass> createEmbedKernelsPass(StringRef chip);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_COMPILER_KERNELS_H
