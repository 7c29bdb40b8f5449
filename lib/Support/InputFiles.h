//===- InputFiles.h - Reading programs and data ---------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SUPPORT_INPUTFILES_H
#define NORMDIALECT_LIB_SUPPORT_INPUTFILES_H

#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::norm {

/// Reads a file, or standard input for `-`, but not a stream without end. A
/// regular file is mapped, so nothing is read before it is needed.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readFile(llvm::StringRef path);

/// Returns text or bytecode as MLIR's parsers need it: bytecode aligned,
/// and text without a byte order mark and with a final null. Fails for UTF-16
/// and UTF-32, and past the limits on size and nesting: those parsers recurse.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
prepareSource(std::unique_ptr<llvm::MemoryBuffer> source);

/// Reads and prepares a program. The error names the path.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readSource(llvm::StringRef path);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SUPPORT_INPUTFILES_H
