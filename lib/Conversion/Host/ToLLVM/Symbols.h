//===- Symbols.h - Symbols of generated code that later stages look for ---===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_HOST_TOLLVM_SYMBOLS_H
#define NORMDIALECT_LIB_CONVERSION_HOST_TOLLVM_SYMBOLS_H

#include "llvm/ADT/StringRef.h"

namespace mlir::norm {

/// Returns the signature table.
constexpr llvm::StringLiteral kLibrarySymbol = "norm_library";
/// The array of `normrt::Image`s, which the conversion only declares.
constexpr llvm::StringLiteral kImagesSymbol = "normrt_images";
/// The text of the only image, where the images are defined in MLIR.
constexpr llvm::StringLiteral kPTXSymbol = "normrt_ptx";
/// The runtime's entry for functions that another compiler finishes.
constexpr llvm::StringLiteral kRunStageSymbol = "normrt_run_stage";
/// The `normrt::Device` of code for a GPU, which the runtime defines.
constexpr llvm::StringLiteral kDeviceSymbol = "normrt_cuda";
/// The destructor of code for a GPU, a `void (void)`.
constexpr llvm::StringLiteral kFinalizeSymbol = "normrt_finalize";
/// How the names of the functions that `norm_host.parallel` runs start.
constexpr llvm::StringLiteral kTaskPrefix = "normrt_task_";

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_HOST_TOLLVM_SYMBOLS_H
