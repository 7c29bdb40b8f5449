//===- Commands.h - The subcommands of norm-test --------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_TEST_TOOLS_COMMANDS_H
#define NORMDIALECT_TEST_TOOLS_COMMANDS_H

#include "CaseFile.h"
#include "Harness.h"

namespace mlir::norm::test {

/// Runs a trial for each of `cases`.
inline LogicalResult
runCases(const Settings &settings, Tally &tally, ArrayRef<CaseText> cases,
         function_ref<LogicalResult(Trial &, const CaseText &)> run) {
  return runTrials(
      settings, tally, static_cast<int64_t>(cases.size()),
      [&](int64_t index) { return cases[index].name; },
      [&](int64_t index, Trial &trial) { return run(trial, cases[index]); });
}

struct PropertyOptions {
  uint64_t firstSeed;
  int64_t count;
  /// As for `generateProgram`.
  int64_t elements;
  /// Where the files that reproduce a failure go.
  std::string directory;
  /// Whether the programs are backward functions, or linear layers.
  bool backward, linear;
};

/// Checks the random program of each seed.
LogicalResult testProperty(const Settings &settings, Tally &tally,
                           const PropertyOptions &options);

/// Prints the random program of the first seed.
void printProgram(const PropertyOptions &options);

LogicalResult testCases(const Settings &settings, Tally &tally,
                        ArrayRef<CaseText> cases);

/// Checks `cases` with their batch shared among ranks.
LogicalResult testRanks(const Settings &settings, Tally &tally,
                        ArrayRef<CaseText> cases);

struct BatchOptions {
  uint64_t firstSeed;
  int64_t seeds;
  /// Of the first argument, in the largest batch.
  int64_t elements;
};

/// Checks that each sample of `cases` has the same bits in any batch.
LogicalResult testBatches(const Settings &settings, Tally &tally,
                          ArrayRef<CaseText> cases,
                          const BatchOptions &options);

/// Tunes `cases` by a made-up clock, checks every trial, and prints the IR.
LogicalResult testTuning(Settings settings, Tally &tally,
                         ArrayRef<CaseText> cases);

/// Prints each result's elements as `value~bound`, `value` if exact, or `any`.
LogicalResult printBounds(Settings settings, Tally &tally,
                          ArrayRef<CaseText> cases);

/// A number of elements for the first argument to just exceed, or just not.
struct SizeLimit {
  int64_t elements;
  bool exceed;
};

/// Checks `cases` with their batch repeated up to or past `limit`.
LogicalResult testLarge(const Settings &settings, Tally &tally,
                        ArrayRef<CaseText> cases, SizeLimit limit);

} // namespace mlir::norm::test

#endif // NORMDIALECT_TEST_TOOLS_COMMANDS_H
