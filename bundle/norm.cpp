//===- norm.cpp - All tools in one program --------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each tool links much of LLVM, so the bundle holds them as one binary. It acts
// as the tool that it is called as, or that its first argument names.
//
//===----------------------------------------------------------------------===//

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/raw_ostream.h"

namespace mlir::norm {
#define NORM_TOOL(name, entry) int entry(int argc, char **argv);
#include "Tools.def"
#undef NORM_TOOL
} // namespace mlir::norm

namespace {
struct Tool {
  llvm::StringLiteral name;
  int (*main)(int argc, char **argv);
};
} // namespace

static constexpr Tool kTools[] = {
#define NORM_TOOL(name, entry) {name, mlir::norm::entry},
#include "Tools.def"
#undef NORM_TOOL
};

int main(int argc, char **argv) {
  for (int first = 0; first < argc && first < 2; ++first)
    for (const Tool &tool : kTools)
      if (llvm::sys::path::filename(argv[first]) == tool.name)
        return tool.main(argc - first, argv + first);

  llvm::errs() << "usage: norm <tool> [<argument>...]\n\nTools:\n";
  for (const Tool &tool : kTools)
    llvm::errs() << "  " << tool.name << "\n";
  return 1;
}
