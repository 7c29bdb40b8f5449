//===- Tool.cpp - How a command-line tool ends ----------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Tool.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/WithColor.h"
#include <cstdio>
#include <cstdlib>

using namespace mlir;

void norm::exitWhenOutOfMemory(const char *tool) {
  llvm::install_bad_alloc_error_handler(
      [](void *name, const char *, bool) {
        fprintf(stderr, "%s: error: out of memory\n",
                static_cast<char *>(name));
        llvm::sys::RunInterruptHandlers(); // These remove unfinished outputs.
        std::_Exit(EXIT_FAILURE);
      },
      const_cast<char *>(tool));
}

int norm::getExitStatus(const char *tool, llvm::Error error) {
  if (!error)
    return EXIT_SUCCESS;
  llvm::outs().flush();
  if (std::string message = toString(std::move(error)); !message.empty())
    llvm::WithColor::error(llvm::errs(), tool) << message << "\n";
  return EXIT_FAILURE;
}
