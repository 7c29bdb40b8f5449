//===- NormTestMain.cpp - Runs the numerical tests ------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NormTestMain.h"
#include "Commands.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Threading.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::test;
namespace cl = llvm::cl;

constexpr llvm::StringLiteral kOverview = R"(Runs the numerical tests

  property          random programs against the reference
  print             the random program of --seed
  cases FILE...     written cases against the reference
  large FILE...     written cases, repeated to --elements
  batches FILE...   written cases, whose samples keep their bits in any batch
  ranks FILE...     written cases, with their batch shared among ranks
  tune FILE...      written cases, under each schedule that the tuner tries
  bounds FILE       the reference's value and bound for each result's elements
)";

namespace {
struct Options {
  cl::OptionCategory category{"norm-test options"};
  cl::opt<std::string> command{cl::Positional, cl::Required,
                               cl::desc("<command>"), cl::cat(category)};
  cl::list<std::string> paths{cl::Positional, cl::desc("<file>..."),
                              cl::cat(category)};
  cl::opt<std::string> target{"target", cl::init("cpu"), cl::cat(category),
                              cl::desc("cpu, cuda or sim")};
  cl::opt<std::string> hostCPU{"host-cpu", cl::cat(category),
                               cl::desc("The processor; this one by default")};
  cl::opt<unsigned> threads{"jobs", cl::cat(category),
                            cl::desc("Threads; one per core by default")};
  cl::opt<uint64_t> seed{"seed", cl::cat(category),
                         cl::desc("The first program's seed")};
  cl::opt<int64_t> count{"count", cl::init(100), cl::cat(category),
                         cl::desc("The number of seeds")};
  cl::opt<bool> backward{"backward", cl::cat(category),
                         cl::desc("Make the programs of gradient ops")};
  cl::opt<bool> linear{"linear", cl::cat(category),
                       cl::desc("Make the programs of linear layers")};
  cl::opt<std::string> reproducers{
      "reproducers", cl::init("reproducers"), cl::cat(category),
      cl::desc("Where failing programs are saved")};
  cl::opt<std::string> filter{"case", cl::cat(category),
                              cl::desc("Only cases whose name contains this")};
  cl::opt<int64_t> elements{
      "elements", cl::init(1 << 17), cl::cat(category),
      cl::desc("The size of random programs, or that large cases must exceed")};
  cl::opt<bool> below{"below", cl::cat(category),
                      cl::desc("Stop large cases just short of --elements")};
  cl::opt<bool> allSchedules{"all-schedules", cl::cat(category),
                             cl::desc("Fail unless every schedule ran")};
  cl::opt<bool> batchInvariant{"batch-invariant", cl::cat(category),
                               cl::desc("Compile with norm.batch_invariant")};
  cl::opt<bool> noGuards{"no-guards", cl::cat(category),
                         cl::desc("Allocate exactly, for a sanitizer")};
  cl::opt<bool> verbose{"verbose", cl::cat(category),
                        cl::desc("Also print the trials that pass")};
};
} // namespace

static LogicalResult runCommand(const Options &options,
                                const Settings &settings, Tally &tally) {
  StringRef command = options.command;
  if (options.elements < 2) {
    llvm::errs() << "error: --elements must be at least 2\n";
    return failure();
  }
  PropertyOptions property = {options.seed,     options.count,
                              options.elements, options.reproducers,
                              options.backward, options.linear};
  if (command == "property")
    return testProperty(settings, tally, property);
  if (command == "print") {
    printProgram(property);
    return success();
  }
  if (!llvm::is_contained(
          {"cases", "large", "batches", "ranks", "tune", "bounds"}, command)) {
    llvm::errs() << "error: unknown command '" << command << "'\n";
    return failure();
  }
  llvm::Expected<std::vector<CaseText>> cases =
      readCases(options.paths, options.filter);
  if (!cases) {
    llvm::errs() << "error: " << toString(cases.takeError()) << "\n";
    return failure();
  }
  if (command == "batches")
    return testBatches(settings, tally, *cases,
                       {options.seed, options.count, options.elements});
  if (command == "ranks")
    return testRanks(settings, tally, *cases);
  if (command == "tune")
    return testTuning(settings, tally, *cases);
  if (command == "bounds")
    return printBounds(settings, tally, *cases);
  return command == "cases" ? testCases(settings, tally, *cases)
                            : testLarge(settings, tally, *cases,
                                        {options.elements, !options.below});
}

int norm::normTestMain(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  Options options;
  cl::HideUnrelatedOptions(options.category);
  cl::ParseCommandLineOptions(argc, argv, kOverview);

  Settings settings = {
      options.target,
      llvm::hardware_concurrency(options.threads).compute_thread_count(),
      !options.noGuards,
      options.verbose,
      options.hostCPU,
      options.batchInvariant};
  Tally tally;
  bool passed = succeeded(runCommand(options, settings, tally)) &&
                (!options.allSchedules ||
                 succeeded(requireAllSchedules(settings, tally)));
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
