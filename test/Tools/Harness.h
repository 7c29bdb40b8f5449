//===- Harness.h - What the numerical tests share -------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_TEST_TOOLS_HARNESS_H
#define NORMDIALECT_TEST_TOOLS_HARNESS_H

#include "Runner/Call.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/StringSet.h"
#include <map>
#include <mutex>

namespace mlir::norm::test {

struct Settings {
  /// "cpu", "cuda" or "sim".
  std::string target;
  unsigned threads;
  /// Guards and poison would hide bad accesses from compute-sanitizer.
  bool guarded;
  bool verbose;
  /// The processor for host code; by default this one.
  std::string hostCPU = {};
  /// For the default variant.
  bool batchInvariant = false;
};

llvm::Expected<std::unique_ptr<Target>> createTarget(StringRef name);

/// Returns the options that select `variant` on a command line.
std::string getFlags(const CompileOptions &variant);

/// Returns a GPU target's variants that force one schedule each.
SmallVector<CompileOptions> getForcedVariants(StringRef chip);

/// What a run has tested so far. All threads add to it.
class Tally {
public:
  void add(StringRef what, int64_t count = 1);
  int64_t get(StringRef what) const;
  void print(raw_ostream &os) const;

private:
  mutable std::mutex mutex;
  std::map<std::string, int64_t> counts;
};

/// One test of one program, on a thread of its own.
class Trial {
public:
  Trial(const Settings &settings, Target &target, Tally &tally);

  /// Computes the reference's results for the function in `module`.
  LogicalResult setProgram(ModuleOp module, ArrayRef<HostTensor> arguments);

  ArrayRef<reference::Array> getExpected() const { return expected; }

  /// Returns the variant that fuses and chooses its own schedules.
  CompileOptions getDefaultVariant() const;

  /// The forced variants, or those that the function's `test.schedules` lists.
  SmallVector<CompileOptions> getListedVariants() const;

  /// Returns true unless `variant` gives the kernels of one asked about before.
  bool isNew(const CompileOptions &variant);

  FailureOr<std::unique_ptr<Executable>> compile(const CompileOptions &variant);

  /// Compiles, runs, and compares with the reference. There are no results if
  /// the simulator declines a launch as too large.
  FailureOr<SmallVector<HostTensor>> check(const CompileOptions &variant,
                                           bool inPlace = true);

  /// Compares `results` with the reference for the program after fusion.
  LogicalResult checkFusedReference(ArrayRef<HostTensor> results);

  /// Adds the schedules of the variant compiled last to the tally.
  void countRun();

  /// Adds `error`, if any, to the log.
  LogicalResult report(llvm::Error error);
  /// Reports the failure of a call, unless it is too large for the simulator.
  LogicalResult reportOrSkip(llvm::Error error);

  const Settings &settings;
  Target &target;
  Tally &tally;
  MLIRContext context;
  /// Printed if the trial fails. It gets the context's diagnostics.
  std::string text;
  llvm::raw_string_ostream log{text};
  ModuleOp module;
  FunctionOpInterface function;

private:
  /// Returns the module with its schedules selected, or null.
  OwningOpRef<ModuleOp> plan(const CompileOptions &variant);

  /// Notes and logs the schedules that `variant` uses.
  void announce(const CompileOptions &variant);

  ArrayRef<HostTensor> arguments;
  SmallVector<reference::Array> expected;
  llvm::StringSet<> plans;
  SmallVector<StringRef> schedules;
};

/// Runs `count` trials in parallel, and prints the logs of those that fail and
/// then the tally. `describe` names a trial, also when it crashes.
LogicalResult runTrials(const Settings &settings, Tally &tally, int64_t count,
                        function_ref<std::string(int64_t)> describe,
                        function_ref<LogicalResult(int64_t, Trial &)> run);

/// Fails unless a GPU target has run every schedule that can be forced.
LogicalResult requireAllSchedules(const Settings &settings, const Tally &tally);

} // namespace mlir::norm::test

#endif // NORMDIALECT_TEST_TOOLS_HARNESS_H
