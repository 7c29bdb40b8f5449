//===- Programs.h - The outside programs and files that compiling needs ---===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_COMPILER_PROGRAMS_H
#define NORMDIALECT_LIB_COMPILER_PROGRAMS_H

#include "mlir/IR/Location.h"

namespace mlir::norm {

/// These look in CUDA_HOME and then on PATH.
std::optional<std::string> findPtxas();
std::optional<std::string> findLibdevice();

/// Returns a cubin.
FailureOr<std::string> assemblePTX(Location loc, StringRef ptxas, StringRef ptx,
                                   StringRef chip);

/// Returns a shared library of `object` and the runtime.
FailureOr<std::string> linkSharedLibrary(Location loc, StringRef object);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_COMPILER_PROGRAMS_H
