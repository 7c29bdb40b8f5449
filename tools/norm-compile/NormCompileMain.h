//===- NormCompileMain.h - The entry point of norm-compile ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_TOOLS_NORM_COMPILE_NORMCOMPILEMAIN_H
#define NORMDIALECT_TOOLS_NORM_COMPILE_NORMCOMPILEMAIN_H

namespace mlir::norm {

int normCompileMain(int argc, char **argv);

} // namespace mlir::norm

#endif // NORMDIALECT_TOOLS_NORM_COMPILE_NORMCOMPILEMAIN_H
