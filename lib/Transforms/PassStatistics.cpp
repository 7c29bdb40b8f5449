//===- PassStatistics.cpp - Pass statistics in any build of MLIR ----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/PassStatistics.h"
#include "llvm/Config/abi-breaking.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

/// By default these checks are on exactly where assertions are.
static constexpr bool kMLIRHasStatistics = LLVM_ENABLE_ABI_BREAKING_CHECKS;

static bool isWantedAndUnavailable() {
  llvm::cl::Option *flag =
      llvm::cl::getRegisteredOptions().lookup("mlir-pass-statistics");
  return !kMLIRHasStatistics && flag &&
         static_cast<llvm::cl::opt<bool> *>(flag)->getValue();
}

void norm::printStatistics(StringRef pass, ArrayRef<PassCount> counts,
                           bool isRequested) {
  if (!isRequested && !isWantedAndUnavailable())
    return;
  // One write, since passes may run in parallel.
  std::string text = pass.str() + "\n";
  for (const PassCount &entry : counts)
    text += llvm::formatv("  (S) {0} {1}\n", entry.count, entry.name);
  llvm::errs() << text;
}

void norm::addTo(llvm::Statistic &statistic, uint64_t count) {
  if constexpr (kMLIRHasStatistics)
    statistic += count;
}
