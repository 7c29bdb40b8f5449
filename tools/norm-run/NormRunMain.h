//===- NormRunMain.h - The entry point of norm-run ------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_TOOLS_NORM_RUN_NORMRUNMAIN_H
#define NORMDIALECT_TOOLS_NORM_RUN_NORMRUNMAIN_H

namespace mlir::norm {

int normRunMain(int argc, char **argv);

} // namespace mlir::norm

#endif // NORMDIALECT_TOOLS_NORM_RUN_NORMRUNMAIN_H
