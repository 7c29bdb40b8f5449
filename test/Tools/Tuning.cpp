//===- Tuning.cpp - The tuner, without a GPU ------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Commands.h"
#include "NormDialect/Dialect/NormSchedules.h"
#include "Runner/Tuner.h"
#include "Scheduling/Tiling.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::test;

/// The made-up clock: the further a block is from this size, the slower.
static constexpr int64_t kBestBlockThreads = 128;

static double getMadeUpTime(ModuleOp module) {
  double time = 1;
  module.walk([&](Operation *op) {
    Attribute schedule = op->getAttr(NormDialect::kScheduleAttrName);
    if (auto aligned = dyn_cast_if_present<AlignedScheduleAttr>(schedule))
      schedule = aligned.getOtherwise();
    if (auto cases = dyn_cast_if_present<CasesScheduleAttr>(schedule))
      schedule = cases.getSchedules().front();
    if (auto passes = dyn_cast_if_present<PassesScheduleAttr>(schedule))
      schedule = passes.getRest();
    if (schedule)
      time += static_cast<double>(
          std::abs(Tiling::of(schedule).getBlockThreads() - kBestBlockThreads));
  });
  return time;
}

static LogicalResult tuneCase(Trial &trial, const CaseText &text) {
  FailureOr<Case> parsed = parseCase(text, trial.context);
  if (failed(parsed) ||
      failed(trial.setProgram(*parsed->module, parsed->arguments)))
    return failure();

  CompileOptions options = trial.getDefaultVariant();
  bool allAreRight = true;
  auto check = [&](ModuleOp module, StringRef) -> llvm::Expected<double> {
    allAreRight &= succeeded(trial.check(options));
    return getMadeUpTime(module);
  };
  if (failed(tune(trial.module, options, check, trial.log)))
    return failure();
  trial.log << trial.module << "\n";
  return success(allAreRight);
}

LogicalResult test::testTuning(Settings settings, Tally &tally,
                               ArrayRef<CaseText> cases) {
  settings.threads = 1;
  settings.verbose = true;
  return runCases(settings, tally, cases, tuneCase);
}
