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
std::vector<std::string> findEveryPtxas();
std::optional<std::string> findLibdevice();

/// Returns a cubin from the first of `candidates` that knows `chip` and the
/// version of `ptx`. If none does, it warns and returns an empty string.
FailureOr<std::string> assemblePTX(Location loc,
                                   ArrayRef<std::string> candidates,
                                   StringRef ptx, StringRef chip);

/// Returns a shared library of `object` and the runtime.
FailureOr<std::string> linkSharedLibrary(Location loc, StringRef object);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_COMPILER_PROGRAMS_H
