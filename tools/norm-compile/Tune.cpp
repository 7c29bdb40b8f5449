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
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace mlir::norm;
using llvm::Expected;

namespace {
/// Keeps the timings of several tuners apart, as under `make -j`. If the lock
/// cannot be made, a tuner behaves as if it were alone.
class Turns {
public:
  Turns() {
    SmallString<128> path;
    if (!llvm::sys::path::cache_directory(path))
      return;
    llvm::sys::path::append(path, "norm_dialect");
    // The Python package keeps code here, unless others can write here too.
    if (llvm::sys::fs::create_directories(path, /*IgnoreExisting=*/true,
                                          llvm::sys::fs::owner_all))
      return;
    // Tuners that see other GPUs need not wait for each other.
    std::string devices =
        llvm::sys::Process::GetEnv("CUDA_VISIBLE_DEVICES").value_or("");
    llvm::sys::path::append(
        path, "tune-" + llvm::utohexstr(llvm::xxh3_64bits(devices)) + ".lock");
    std::error_code error;
    file.emplace(path, error, llvm::sys::fs::OF_Append);
    if (error)
      file.reset();
  }

  /// The turn lasts as long as the result.
  std::optional<llvm::sys::fs::FileLocker> take() {
    return file ? llvm::expectedToOptional(file->lock()) : std::nullopt;
  }

private:
  std::optional<llvm::raw_fd_ostream> file;
};

/// Times functions on a GPU. Each has the same buffers in all its trials.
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
  std::vector<Call> calls;
  Turns turns;
};
} // namespace

llvm::Error GPUStopwatch::prepareArguments(ModuleOp module, StringRef name) {
  if (name == function)
    return llvm::Error::success();
  Expected<FunctionOpInterface> entry = findEntry(module, name);
  if (!entry)
    return entry.takeError();
  function = name;
  calls.clear();
  return getRandomArguments(*entry, extents, /*seed=*/0).moveInto(arguments);
}

Expected<double> GPUStopwatch::operator()(ModuleOp module, StringRef name) {
  if (llvm::Error error = prepareArguments(module, name))
    return error;
  FailureOr<std::unique_ptr<Executable>> compiled =
      target.compile(module, options);
  if (failed(compiled))
    return llvm::createStringError("it does not compile");

  // Loading and unloading the code use the GPU too.
  auto turn = turns.take();
  std::unique_ptr<Executable> executable = std::move(*compiled);
  const NormFunction &entry = *executable->getFunction(name);
  if (calls.empty())
    if (llvm::Error error =
            createColdCalls(target, entry, arguments).moveInto(calls))
      return error;
  for (Call &call : calls)
    if (llvm::Error error = call.setFunction(entry))
      return error;
  Expected<SmallVector<Timing>> timings =
      benchmark(target, calls, /*eachStep=*/false);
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
