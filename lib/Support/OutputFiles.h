//===- OutputFiles.h - Files that are written together or not at all ------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SUPPORT_OUTPUTFILES_H
#define NORMDIALECT_LIB_SUPPORT_OUTPUTFILES_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/FileSystem.h"

namespace mlir::norm {

/// Until `commit` succeeds, every path stays as it was.
class OutputFiles {
public:
  using Writer =
      llvm::function_ref<llvm::Error(size_t index, llvm::raw_ostream &os)>;

  ~OutputFiles();

  /// Fails at once if `path` cannot be written, rather than after a long run.
  /// `-` is standard output.
  llvm::Error add(llvm::StringRef path);

  /// Calls `write` for each path, in the order in which they were added, and
  /// stops at its first error.
  llvm::Error commit(Writer write);

private:
  struct File {
    std::string path;
    /// Beside `path`, and renamed over it. Empty for a device or a pipe, which
    /// is written directly.
    std::string temporary;
    /// Keeps what `path` held until all files are in place.
    std::string backup;
  };

  static llvm::Error
  fill(const File &file,
       llvm::function_ref<llvm::Error(llvm::raw_ostream &)> write);
  static llvm::Error replace(File &file);

  std::vector<File> files;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SUPPORT_OUTPUTFILES_H
