//===- Tuner.cpp - Find the fastest schedules by timing them --------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The schedules go on the ops that the user wrote, and a trial compiles and
// runs a whole function. So it counts what an op leaves in the cache for the
// next, and what is stored is exactly what was timed.
//
//===----------------------------------------------------------------------===//

#include "Runner/Tuner.h"
#include "NormDialect/Dialect/NormSchedules.h"
#include "NormDialect/Transforms/Passes.h"
#include "Pipelines/Pipelines.h"
#include "Scheduling/Schedule.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/Format.h"

using namespace mlir;
using namespace mlir::norm;

/// Numbers the ops of the input, to find what becomes of each.
static constexpr StringLiteral kOriginAttrName = "tuner.origin";

/// A smaller gain is within the noise of a timing.
static constexpr double kLeastGain = 0.005;
/// The search rarely finds anything after this many steps.
static constexpr int kMaxSteps = 4;

namespace {
/// Ops of one function that become the same kernels, and share a schedule.
struct Family {
  /// What the first of them has become.
  GenericOp scheduled;
  SmallVector<Operation *> ops;
};

/// Searches for the schedule of one family.
class Search {
public:
  Search(ModuleOp module, StringRef function, const Family &family,
         Stopwatch stopwatch, raw_ostream &progress)
      : module(module), function(function), family(family),
        stopwatch(stopwatch), progress(progress) {}

  LogicalResult run(const Chip &chip);

private:
  void apply(Attribute schedule);
  llvm::Expected<double> time(Attribute schedule);
  bool tryAll(ArrayRef<Attribute> schedules);

  ModuleOp module;
  StringRef function;
  const Family &family;
  Stopwatch stopwatch;
  raw_ostream &progress;
  DenseSet<Attribute> tried;
  Attribute best;
  double bestTime = 0;
};
} // namespace

void Search::apply(Attribute schedule) {
  for (Operation *op : family.ops)
    op->setAttr(NormDialect::kScheduleAttrName, schedule);
}

llvm::Expected<double> Search::time(Attribute schedule) {
  tried.insert(schedule);
  apply(schedule);
  llvm::Expected<double> microseconds = stopwatch(module, function);
  if (microseconds)
    progress << llvm::format("%12.2f us  ", *microseconds) << schedule << "\n";
  return microseconds;
}

/// Returns true if one of `schedules` has become the best.
bool Search::tryAll(ArrayRef<Attribute> schedules) {
  Attribute before = best;
  for (Attribute schedule : schedules) {
    if (tried.contains(schedule))
      continue;
    // One that fits the op may still be too much for the GPU.
    ScopedDiagnosticHandler silence(module.getContext(), [](Diagnostic &) {});
    llvm::Expected<double> microseconds = time(schedule);
    if (!microseconds) {
      progress << "     skipped     " << schedule << ": "
               << toString(microseconds.takeError()) << "\n";
    } else if (*microseconds < bestTime * (1 - kLeastGain)) {
      best = schedule;
      bestTime = *microseconds;
    }
  }
  return best != before;
}

LogicalResult Search::run(const Chip &chip) {
  FailureOr<ReductionAnalysis> analysis =
      ReductionAnalysis::analyse(family.scheduled);
  if (failed(analysis))
    return failure();
  Location loc = family.ops.front()->getLoc();
  best = family.scheduled->getAttr(NormDialect::kScheduleAttrName);
  if (llvm::Error error = time(best).moveInto(bestTime))
    return emitError(loc) << "cannot time this op: "
                          << toString(std::move(error));
  double firstTime = bestTime;

  // Cases have no neighbours, so the search goes on from the best of the rest.
  Attribute first = best;
  if (!isa<TiledScheduleAttr, ProductScheduleAttr>(first))
    bestTime = std::numeric_limits<double>::infinity();
  tryAll(getScheduleOfEachKind({*analysis, chip}));
  for (int step = 0; step < kMaxSteps; ++step)
    if (!tryAll(getNearbySchedules({*analysis, chip}, best)))
      break;
  if (bestTime >= firstTime * (1 - kLeastGain)) {
    best = first;
    bestTime = firstTime;
  }

  // After a fault of the GPU every trial fails, and the best means nothing.
  progress << "  best:\n";
  if (llvm::Error error = time(best).takeError())
    return emitError(loc) << "cannot time this op again: "
                          << toString(std::move(error));
  progress << llvm::format("  %.3f times the speed of the first\n",
                           firstTime / bestTime);
  return success();
}

static bool haveSameKernels(GenericOp lhs, GenericOp rhs) {
  return lhs->getAttrDictionary() == rhs->getAttrDictionary() &&
         llvm::equal(lhs->getOperandTypes(), rhs->getOperandTypes()) &&
         llvm::equal(lhs->getResultTypes(), rhs->getResultTypes()) &&
         OperationEquivalence::isRegionEquivalentTo(
             &lhs.getRegion(), &rhs.getRegion(),
             OperationEquivalence::IgnoreLocations);
}

/// Groups the scheduled ops of `function` that come from one of `origins`.
static SmallVector<Family> findFamilies(FunctionOpInterface function,
                                        ArrayRef<Operation *> origins) {
  SmallVector<Family> families;
  function.walk([&](GenericOp op) {
    auto origin = cast_or_null<IntegerAttr>(op->removeAttr(kOriginAttrName));
    if (!origin || !op->hasAttr(NormDialect::kScheduleAttrName))
      return;
    auto *family = llvm::find_if(families, [&](const Family &other) {
      return haveSameKernels(other.scheduled, op);
    });
    if (family == families.end())
      family = &families.emplace_back(Family{op, {}});
    family->ops.push_back(origins[origin.getInt()]);
  });
  return families;
}

/// Returns a copy of `module` in which every op has its schedule, and those
/// that come from one of `origins` have its number.
static OwningOpRef<ModuleOp> schedule(ModuleOp module,
                                      const CompileOptions &options,
                                      SmallVectorImpl<Operation *> &origins) {
  IRMapping copies;
  OwningOpRef<ModuleOp> copy = cast<ModuleOp>(module->clone(copies));
  Builder builder(module);
  module.walk([&](Operation *op) {
    if (!isa<NamedOpInterface, GenericOp>(op))
      return;
    copies.lookup(op)->setAttr(kOriginAttrName,
                               builder.getI64IntegerAttr(origins.size()));
    origins.push_back(op);
  });

  PassManager passes(module.getContext());
  passes.addPass(createInlinerPass());
  buildSchedulingPipeline(
      passes, {options.target, options.schedule, options.fuse,
               /*wholeFunctions=*/true, /*remarks=*/false, /*raise=*/false});
  return succeeded(passes.run(*copy)) ? std::move(copy) : nullptr;
}

LogicalResult norm::tune(ModuleOp module, const CompileOptions &options,
                         Stopwatch stopwatch, raw_ostream &progress) {
  FailureOr<Chip> chip = Chip::parse(options.target, module.getLoc());
  PassManager raising(module.getContext());
  if (options.raise)
    raising.addPass(createNormRaisePass({options.remarks}));
  if (failed(chip) || failed(raising.run(module)))
    return failure();

  SmallVector<Operation *> origins;
  OwningOpRef<ModuleOp> scheduled = schedule(module, options, origins);
  if (!scheduled)
    return failure();
  if (origins.empty())
    emitWarning(module.getLoc(), "there is no norm to tune");
  for (auto function : scheduled->getOps<FunctionOpInterface>()) {
    if (!function.isPublic())
      continue;
    SmallVector<Family> families = findFamilies(function, origins);
    for (auto [index, family] : llvm::enumerate(families)) {
      progress << "@" << function.getName() << ", " << index + 1 << " of "
               << families.size() << ": " << family.ops.size() << " x "
               << family.ops.front()->getName() << "\n";
      if (failed(Search(module, function.getName(), family, stopwatch, progress)
                     .run(*chip)))
        return failure();
    }
  }
  return success();
}
