//===- Kernels.h - From a gpu.module to PTX and cubins --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_COMPILER_KERNELS_H
#define NORMDIALECT_LIB_COMPILER_KERNELS_H

#include "mlir/IR/Location.h"

namespace llvm {
class Module;
} // namespace llvm

namespace mlir::norm {

/// A GPU target such as sm_90a.
struct PTXTarget {
  /// Returns nothing unless `name` is sm_80 or later.
  static std::optional<PTXTarget> parse(StringRef name);

  std::string name;
  /// 10 * major + minor.
  int capability = 0;
  /// "a" for this chip alone, "f" for its family, or empty.
  std::string suffix;
};

/// `kernels` is a module of the LLVM and NVVM dialects.
FailureOr<std::string> compileToPTX(Operation *kernels, const PTXTarget &chip);

/// Defines the images that `host` declares: a cubin if there is a ptxas, and
/// PTX for the driver to compile for other GPUs.
LogicalResult embedKernels(llvm::Module &host, Location loc, StringRef ptx,
                           const PTXTarget &chip);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_COMPILER_KERNELS_H
