//===- Tune.h - norm-compile --tune ---------------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_TOOLS_NORM_COMPILE_TUNE_H
#define NORMDIALECT_TOOLS_NORM_COMPILE_TUNE_H

#include "Compiler/Compiler.h"

namespace mlir::norm {

/// Tunes `module` on the first GPU, with random inputs that have `extents`
/// where they are dynamic. Returns it as text, with the fastest schedules.
FailureOr<std::string> tuneOnGPU(ModuleOp module, const CompileOptions &options,
                                 ArrayRef<int64_t> extents);

} // namespace mlir::norm

#endif // NORMDIALECT_TOOLS_NORM_COMPILE_TUNE_H
