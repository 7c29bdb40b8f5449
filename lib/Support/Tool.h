//===- Tool.h - How a command-line tool ends ------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SUPPORT_TOOL_H
#define NORMDIALECT_LIB_SUPPORT_TOOL_H

#include "llvm/Support/Error.h"

namespace mlir::norm {

/// Makes running out of memory an error of `tool`, where LLVM would abort.
void exitWhenOutOfMemory(const char *tool);

/// The error of a step that has already explained itself in diagnostics.
inline llvm::Error reported() { return llvm::createStringError(""); }

/// Prints `error`, if there is one, and returns the status for `main`.
int getExitStatus(const char *tool, llvm::Error error);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SUPPORT_TOOL_H
