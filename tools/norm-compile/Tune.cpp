//===- Tune.cpp - norm-compile --tune -------------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tune.h"
#include "Runner/Arguments.h"
#include "Runner/Call.h"
#include "Runner/Tuner.h"
#include "mlir/IR/Diagnostics.h"

using namespace mlir;
using namespace mlir::norm;
using llvm::Expected;

namespace {
/// Times functions on a GPU. Each has the same random inputs in all its trials.
class GPUStopwatch {
public:
  GPUStopwatch(Target &target, const CompileOptions &options,
               ArrayRef<int64_t> extents)
      : target(target), options(options), extents(extents) {
    this->options.remarks = false;
  }

  Expected<double> operator()(ModuleOp module, StringRef name);

private:
  llvm::Error prepareArguments(ModuleOp module, StringRef name);

  Target &target;
  CompileOptions options;
  ArrayRef<int64_t> extents;
  std::string function;
  SmallVector<HostTensor> arguments;
};
} // namespace

llvm::Error GPUStopwatch::prepareArguments(ModuleOp module, StringRef name) {
  if (name == function)
    return llvm::Error::success();
  Expected<FunctionOpInterface> entry = findEntry(module, name);
  if (!entry)
    return entry.takeError();
  function = name;
  return getRandomArguments(*entry, extents, /*seed=*/0).moveInto(arguments);
}

Expected<double> GPUStopwatch::operator()(ModuleOp module, StringRef name) {
  if (llvm::Error error = prepareArguments(module, name))
    return error;
  FailureOr<std::unique_ptr<Executable>> executable =
      target.compile(module, options);
  if (failed(executable))
    return llvm::createStringError("it does not compile");
  Expected<SmallVector<Timing>> timings = benchmark(
      target, *(*executable)->getFunction(name), arguments, /*eachStep=*/false);
  if (!timings)
    return timings.takeError();
  return timings->front().microseconds;
}

FailureOr<std::string> norm::tuneOnGPU(ModuleOp module,
                                       const CompileOptions &options,
                                       ArrayRef<int64_t> extents) {
  Location nowhere = UnknownLoc::get(module.getContext());
  if (options.targetsCPU())
    return emitError(nowhere,
                     "--tune needs a GPU target: the CPU has no schedules");
  Expected<std::unique_ptr<Target>> target = createCudaTarget();
  if (!target)
    return emitError(nowhere)
           << "--tune needs a GPU: " << toString(target.takeError());
  llvm::errs() << "Tuning on " << (*target)->getName() << "\n";
  GPUStopwatch stopwatch(**target, options, extents);
  if (failed(tune(module, options, stopwatch, llvm::errs())))
    return failure();

  // The arguments' names go on into the C header.
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream, OpPrintingFlags().printNameLocAsPrefix());
  return text;
}
