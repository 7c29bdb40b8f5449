//===- Harness.cpp - What the numerical tests share -----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Harness.h"
#include "Dialect/Norm/Precision.h"
#include "NormDialect/Dialect/NormDialect.h"
#include "NormDialect/Pipelines/Registration.h"
#include "NormDialect/Transforms/Passes.h"
#include "Pipelines/Pipelines.h"
#include "Reference/Reference.h"
#include "Runner/Arguments.h"
#include "Scheduling/Schedule.h"
#include "Simulator/SimulatorTarget.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/PrettyStackTrace.h"
#include <atomic>
#include <thread>

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::test;

/// One fault on a GPU fails every later call, so there is no use in going on.
constexpr int64_t kMaxFailures = 10;

llvm::Expected<std::unique_ptr<Target>> test::createTarget(StringRef name) {
  if (name == "cpu")
    return std::make_unique<HostTarget>();
  if (name == "cuda")
    return createCudaTarget();
  if (name == "sim")
    return sim::createSimulatorTarget();
  return llvm::createStringError("unknown target '" + name + "'");
}

std::string test::getFlags(const CompileOptions &variant) {
  return (variant.schedule.empty() ? "" : " --schedule=" + variant.schedule) +
         (variant.fuse ? "" : " --no-fuse") +
         (variant.batchInvariant ? " --batch-invariant" : "");
}

SmallVector<CompileOptions> test::getForcedVariants(StringRef chip) {
  SmallVector<CompileOptions> variants;
  if (chip == "cpu")
    return variants;
  for (StringRef name : getScheduleNames()) {
    variants.emplace_back().target = chip;
    variants.back().schedule = name;
  }
  if (chip.starts_with("sm_90a")) {
    variants.emplace_back().target = chip;
    variants.back().schedule = ProductScheduleAttr::getMnemonic();
  }
  return variants;
}

//===----------------------------------------------------------------------===//
// Tally
//===----------------------------------------------------------------------===//

void Tally::add(StringRef what, int64_t count) {
  std::scoped_lock lock(mutex);
  counts[what.str()] += count;
}

int64_t Tally::get(StringRef what) const {
  std::scoped_lock lock(mutex);
  auto entry = counts.find(what.str());
  return entry == counts.end() ? 0 : entry->second;
}

void Tally::print(raw_ostream &os) const {
  std::scoped_lock lock(mutex);
  for (const auto &[what, count] : counts)
    os << what << ": " << count << "\n";
}

//===----------------------------------------------------------------------===//
// Trial
//===----------------------------------------------------------------------===//

Trial::Trial(const Settings &settings, Target &target, Tally &tally)
    : settings(settings), target(target), tally(tally),
      context(MLIRContext::Threading::DISABLED) {
  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  context.getDiagEngine().registerHandler([this](Diagnostic &diagnostic) {
    log << diagnostic.getLocation() << ": " << diagnostic << "\n";
    for (const Diagnostic &note : diagnostic.getNotes())
      log << "note: " << note << "\n";
  });
}

LogicalResult Trial::reportOrSkip(llvm::Error error) {
  std::string message = toString(std::move(error));
  if (!StringRef(message).contains(sim::kTooManyThreads))
    return report(llvm::createStringError(message));
  log << "skipped: " << message << "\n";
  tally.add("runs skipped");
  return success();
}

LogicalResult Trial::report(llvm::Error error) {
  if (!error)
    return success();
  log << "error: " << toString(std::move(error)) << "\n";
  return failure();
}

LogicalResult Trial::setProgram(ModuleOp program, ArrayRef<HostTensor> inputs) {
  module = program;
  arguments = inputs;
  if (failed(report(findEntry(module, "").moveInto(function))))
    return failure();
  FailureOr<SmallVector<reference::Array>> results =
      reference::interpret(function, arguments);
  if (failed(results))
    return failure();
  expected = std::move(*results);

  for (const reference::Array &result : expected) {
    reference::Array dense = result.reshape({result.size()});
    tally.add("elements", result.size());
    tally.add("elements without a bound",
              llvm::count_if(ArrayRef(dense.data(), dense.size()),
                             [](const reference::Number &number) {
                               return number.isUnconstrained();
                             }));
  }
  return success();
}

CompileOptions Trial::getDefaultVariant() const {
  CompileOptions variant;
  variant.target = target.getChip();
  variant.hostCPU = settings.hostCPU;
  variant.batchInvariant = settings.batchInvariant;
  return variant;
}

SmallVector<CompileOptions> Trial::getListedVariants() const {
  SmallVector<CompileOptions> variants = getForcedVariants(target.getChip());
  if (auto listed = function->getAttrOfType<ArrayAttr>("test.schedules"))
    llvm::erase_if(variants, [&](const CompileOptions &variant) {
      return !llvm::is_contained(listed.getAsValueRange<StringAttr>(),
                                 variant.schedule);
    });
  return variants;
}

OwningOpRef<ModuleOp> Trial::plan(const CompileOptions &variant) {
  // Compiling repeats whatever there is to say.
  ScopedDiagnosticHandler silence(&context, [](Diagnostic &) {});
  OwningOpRef<ModuleOp> copy = module.clone();
  if (variant.batchInvariant)
    setBatchInvariant(*copy);
  PassManager passes(&context);
  if (variant.targetsCPU())
    passes.addPass(
        createNormFusePass({/*wholeFunctions=*/false, variant.fuse}));
  else
    buildSchedulingPipeline(passes, {variant.target, variant.schedule,
                                     variant.fuse, /*wholeFunctions=*/true});
  return succeeded(passes.run(*copy)) ? std::move(copy) : nullptr;
}

bool Trial::isNew(const CompileOptions &variant) {
  OwningOpRef<ModuleOp> planned = plan(variant);
  std::string key = variant.target;
  if (planned)
    llvm::raw_string_ostream(key) << *planned;
  return plans.insert(key).second;
}

void Trial::announce(const CompileOptions &variant) {
  log << "compiled for " << variant.target << getFlags(variant) << "\n";
  schedules.clear();
  if (variant.targetsCPU())
    return;
  if (OwningOpRef<ModuleOp> planned = plan(variant))
    planned->walk([&](Operation *op) {
      if (Attribute schedule = op->getAttr(NormDialect::kScheduleAttrName)) {
        schedules.push_back(getScheduleName(schedule));
        log << "  " << schedule << "\n";
      }
    });
}

void Trial::countRun() {
  tally.add("runs");
  for (StringRef name : schedules)
    tally.add(("schedule " + name).str());
}

FailureOr<std::unique_ptr<Executable>>
Trial::compile(const CompileOptions &variant) {
  announce(variant);
  return target.compile(module, variant);
}

FailureOr<SmallVector<HostTensor>> Trial::check(const CompileOptions &variant,
                                                bool inPlace) {
  FailureOr<std::unique_ptr<Executable>> executable = compile(variant);
  if (failed(executable))
    return failure();
  SmallVector<HostTensor> results;
  if (llvm::Error error =
          run(target, *(*executable)->getFunction(function.getName()),
              arguments, {settings.guarded, inPlace})
              .moveInto(results)) {
    if (failed(reportOrSkip(std::move(error))))
      return failure();
    return results;
  }
  countRun();
  if (!checkResults(results, expected, log))
    return failure();
  return results;
}

LogicalResult Trial::checkFusedReference(ArrayRef<HostTensor> results) {
  log << "against the reference for the output of --norm-fuse\n";
  OwningOpRef<ModuleOp> fused = module.clone();
  PassManager passes(&context, ModuleOp::getOperationName(),
                     PassManager::Nesting::Implicit);
  passes.addPass(createNormFusePass());
  if (failed(passes.run(*fused)))
    return failure();
  FailureOr<SmallVector<reference::Array>> arrays = reference::interpret(
      fused->lookupSymbol<FunctionOpInterface>(function.getName()), arguments);
  return success(succeeded(arrays) && checkResults(results, *arrays, log));
}

//===----------------------------------------------------------------------===//
// Running trials
//===----------------------------------------------------------------------===//

LogicalResult
test::runTrials(const Settings &settings, Tally &tally, int64_t count,
                function_ref<std::string(int64_t)> describe,
                function_ref<LogicalResult(int64_t, Trial &)> run) {
  std::atomic<int64_t> next = 0, failures = 0;
  std::mutex printing;
  auto print = [&](const Twine &text) {
    std::scoped_lock lock(printing);
    llvm::outs() << text;
    llvm::outs().flush();
  };
  auto work = [&] {
    llvm::Expected<std::unique_ptr<Target>> target =
        createTarget(settings.target);
    if (!target) {
      ++failures;
      return print("error: " + toString(target.takeError()) + "\n");
    }
    for (int64_t index = next++; index < count && failures < kMaxFailures;
         index = next++) {
      std::string name = describe(index);
      llvm::PrettyStackTraceString crashNote(name.c_str());
      Trial trial(settings, **target, tally);
      bool passed = succeeded(run(index, trial));
      failures += !passed;
      tally.add(passed ? "passed" : "failed");
      if (!passed || settings.verbose)
        print((passed ? "PASS: " : "FAIL: ") + name + "\n" + trial.text + "\n");
    }
  };

  std::vector<std::thread> threads;
  for (int64_t i = 0; i < std::min<int64_t>(settings.threads, count); ++i)
    threads.emplace_back(work);
  for (std::thread &thread : threads)
    thread.join();
  tally.print(llvm::outs());
  return success(failures == 0 && count > 0);
}

LogicalResult test::requireAllSchedules(const Settings &settings,
                                        const Tally &tally) {
  bool complete = true;
  for (const CompileOptions &variant : getForcedVariants(settings.target)) {
    if (tally.get("schedule " + variant.schedule) > 0)
      continue;
    llvm::outs() << "error: nothing ran on schedule " << variant.schedule
                 << "\n";
    complete = false;
  }
  return success(complete);
}
