//===- Cases.cpp - Written cases must agree with the reference ------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each case runs fused, unfused and on each schedule that can take it. Beside
// the reference, which may be wrong too, a case can state what it expects:
//
//   test.expect on a result     its elements, repeated as needed, to 4 digits
//   test.repeat on the function how often it must give the same bits, on each
//                               of two threads
//   test.schedules, likewise    the only schedules to force
//
//===----------------------------------------------------------------------===//

#include "Commands.h"
#include "llvm/Support/Format.h"
#include <future>

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::test;

constexpr double kStatedPrecision = 1e-4;

static LogicalResult checkStatedValues(Trial &trial,
                                       ArrayRef<HostTensor> results) {
  for (auto [number, result] : llvm::enumerate(results)) {
    auto stated = trial.function.getResultAttrOfType<DenseF64ArrayAttr>(
        number, "test.expect");
    if (!stated)
      continue;
    double precision =
        kStatedPrecision + 2 * reference::getUnitRoundoff(result.getType());
    for (int64_t index = 0; index < result.size(); ++index) {
      Real actual = result.get(index), expected = stated[index % stated.size()];
      if (std::isfinite(expected)
              ? std::abs(actual - expected) <= precision * std::abs(expected)
              : !std::isfinite(actual))
        continue;
      trial.log << llvm::format(
          "element %ld of result %zu is %Lg, but the case expects %Lg\n", index,
          number, actual, expected);
      return failure();
    }
  }
  return success();
}

/// Calls `function` on a stream of its own, and compares with `first`.
static llvm::Error repeat(StringRef targetName, const NormFunction &function,
                          ArrayRef<HostTensor> arguments,
                          ArrayRef<HostTensor> first, int64_t count) {
  std::unique_ptr<Target> target;
  if (llvm::Error error = createTarget(targetName).moveInto(target))
    return error;
  llvm::Expected<Call> call =
      Call::create(*target, function, arguments, {false, /*inPlace=*/false});
  if (!call)
    return call.takeError();
  for (int64_t index = 0; index < count; ++index) {
    SmallVector<HostTensor> results;
    if (llvm::Error error = call->enqueue())
      return error;
    if (llvm::Error error = call->finish())
      return error;
    if (llvm::Error error = call->getResults().moveInto(results))
      return error;
    for (auto [result, original] : llvm::zip(results, first))
      if (std::as_const(result).getBytes() != original.getBytes())
        return llvm::createStringError("call %ld gave other bits", index);
  }
  return llvm::Error::success();
}

static LogicalResult checkRepeats(Trial &trial, const CompileOptions &variant,
                                  ArrayRef<HostTensor> arguments,
                                  ArrayRef<HostTensor> first) {
  auto count = trial.function->getAttrOfType<IntegerAttr>("test.repeat");
  if (!count)
    return success();
  FailureOr<std::unique_ptr<Executable>> executable = trial.compile(variant);
  if (failed(executable))
    return failure();
  const NormFunction &function =
      *(*executable)->getFunction(trial.function.getName());
  auto work = [&] {
    return repeat(trial.settings.target, function, arguments, first,
                  count.getInt());
  };
  std::future<llvm::Error> other = std::async(std::launch::async, work);
  llvm::Error error = work();
  return trial.report(llvm::joinErrors(std::move(error), other.get()));
}

static LogicalResult checkCase(Trial &trial, const CaseText &text) {
  FailureOr<Case> parsed = parseCase(text, trial.context);
  if (failed(parsed) ||
      failed(trial.setProgram(*parsed->module, parsed->arguments)))
    return failure();
  SmallVector<CompileOptions> variants(2, trial.getDefaultVariant());
  // This schedule cannot do without the fusion.
  variants.back().fuse = StringRef(text.source).contains("#norm.product");
  variants.append(trial.getListedVariants());

  for (const CompileOptions &variant : variants) {
    if (!trial.isNew(variant))
      continue;
    FailureOr<SmallVector<HostTensor>> results = trial.check(variant);
    if (succeeded(results) && results->empty())
      continue;
    if (failed(results) || failed(checkStatedValues(trial, *results)) ||
        failed(checkRepeats(trial, variant, parsed->arguments, *results)))
      return failure();
  }
  return success();
}

LogicalResult test::testCases(const Settings &settings, Tally &tally,
                              ArrayRef<CaseText> cases) {
  return runCases(settings, tally, cases, checkCase);
}

static void printNumber(raw_ostream &os, const reference::Number &number,
                        Type type) {
  int digits = number.isExact() || NumberType::get(type) == kF64
                   ? std::numeric_limits<Real>::max_digits10
                   : 10;
  if (number.isUnconstrained())
    os << " any";
  else if (std::isnan(number.value))
    os << " nan";
  else
    os << llvm::format(" %.*Lg", digits, number.value);
  if (!number.isExact() && !number.isUnconstrained())
    os << llvm::format("~%.3Lg", number.error);
}

static LogicalResult logBounds(Trial &trial, const CaseText &text) {
  FailureOr<Case> parsed = parseCase(text, trial.context);
  if (failed(parsed) ||
      failed(trial.setProgram(*parsed->module, parsed->arguments)))
    return failure();
  for (auto [index, result, type] :
       llvm::enumerate(trial.getExpected(), trial.function.getResultTypes())) {
    trial.log << "result " << index << ":";
    reference::Array dense = result.reshape({result.size()});
    for (const reference::Number &number : ArrayRef(dense.data(), dense.size()))
      printNumber(trial.log, number, type);
    trial.log << "\n";
  }
  return success();
}

LogicalResult test::printBounds(Settings settings, Tally &tally,
                                ArrayRef<CaseText> cases) {
  settings.threads = 1;
  settings.verbose = true;
  return runCases(settings, tally, cases, logBounds);
}
