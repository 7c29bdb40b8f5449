//===- Tuner.h - Find the fastest schedules by timing them ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_RUNNER_TUNER_H
#define NORMDIALECT_LIB_RUNNER_TUNER_H

#include "Compiler/Compiler.h"

namespace mlir::norm {

/// Returns the microseconds that the function `name` of `module` takes.
using Stopwatch =
    function_ref<llvm::Expected<double>(ModuleOp module, StringRef name)>;

/// Raises the norms of `module`, and gives each the fastest `norm.schedule`
/// that a search from its default finds. Each trial times a public function
/// that runs the op, and is a line of `progress`.
LogicalResult tune(ModuleOp module, const CompileOptions &options,
                   Stopwatch stopwatch, raw_ostream &progress);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_RUNNER_TUNER_H
