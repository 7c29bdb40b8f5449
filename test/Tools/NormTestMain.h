//===- NormTestMain.h - The entry point of norm-test ----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_TEST_TOOLS_NORMTESTMAIN_H
#define NORMDIALECT_TEST_TOOLS_NORMTESTMAIN_H

namespace mlir::norm {

int normTestMain(int argc, char **argv);

} // namespace mlir::norm

#endif // NORMDIALECT_TEST_TOOLS_NORMTESTMAIN_H
