//===- NormOptMain.h - The entry point of norm-opt ------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_TOOLS_NORM_OPT_NORMOPTMAIN_H
#define NORMDIALECT_TOOLS_NORM_OPT_NORMOPTMAIN_H

#include "mlir/IR/DialectRegistry.h"

namespace mlir::norm {

/// Runs with the dialects and passes that the project itself uses.
int normOptMain(int argc, char **argv);

/// Runs with those, the dialects of `registry`, and all registered passes.
int normOptMain(int argc, char **argv, DialectRegistry &registry);

} // namespace mlir::norm

#endif // NORMDIALECT_TOOLS_NORM_OPT_NORMOPTMAIN_H
