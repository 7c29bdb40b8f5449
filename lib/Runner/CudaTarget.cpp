//===- CudaTarget.cpp - The first GPU, and one stream on it ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runner/Target.h"
#include "Runtime/Driver.h"
#include "Runtime/Stopwatch.h"

using namespace mlir;
using namespace mlir::norm;

using namespace normrt::cuda;
using llvm::Error;
using llvm::Expected;

static Error toError(Result result, const char *action) {
  return toError(check(result, action));
}

namespace {
/// Its primary context is current in the opening thread while this lives.
class CudaTarget final : public Target {
public:
  Error open();
  ~CudaTarget() override;

  std::string getName() const override {
    return (Twine(name) + " (" + getChip().split(':').first + ")").str();
  }
  StringRef getChip() const override { return chip; }
  void *getStream() const override { return stream; }

  Expected<Memory> allocate(size_t bytes) override;
  Error upload(void *target, ArrayRef<char> source) override {
    return finish(source.empty() ? kSuccess
                                 : driver().upload(target, source.data(),
                                                   source.size(), stream),
                  "copy to the GPU");
  }
  Error download(MutableArrayRef<char> target, const void *source) override {
    return finish(target.empty() ? kSuccess
                                 : driver().download(target.data(), source,
                                                     target.size(), stream),
                  "copy from the GPU");
  }
  Error copy(void *target, const void *source, size_t bytes) override {
    return toError(bytes ? driver().copy(target, source, bytes, stream)
                         : kSuccess,
                   "copy on the GPU");
  }
  Error fill(void *target, uint8_t byte, size_t bytes) override {
    return toError(bytes ? driver().fill(target, byte, bytes, stream)
                         : kSuccess,
                   "fill memory");
  }
  Error synchronize() override {
    return toError(driver().synchronizeStream(stream), "finish the GPU's work");
  }
  Expected<double> time(function_ref<Error()> enqueue) override;
  /// Eight times the L2 cache of an H100.
  size_t getColdBytes() const override { return 400'000'000; }

private:
  Error finish(Result result, const char *action) {
    return result ? toError(result, action) : synchronize();
  }
  Expected<Memory> capture(function_ref<Error()> enqueue);

  char name[256] = {};
  std::string chip;
  int device = 0;
  bool retained = false, pushed = false;
  void *stream = nullptr;
};
} // namespace

Error CudaTarget::open() {
  if (Error error = describeGPU(0).moveInto(chip))
    return error;
  void *context = nullptr;
  if (Result result = driver().getDevice(&device, 0))
    return toError(result, "find a GPU");
  if (Result result = driver().getDeviceName(name, sizeof(name) - 1, device))
    return toError(result, "query the GPU");
  if (Result result = driver().retainPrimaryContext(&context, device))
    return toError(result, "create a context");
  retained = true;
  if (Result result = driver().pushContext(context))
    return toError(result, "use the context");
  pushed = true;
  return toError(driver().createStream(&stream, kStreamNonBlocking),
                 "create a stream");
}

CudaTarget::~CudaTarget() {
  void *context = nullptr;
  if (stream)
    driver().destroyStream(stream);
  if (pushed)
    driver().popContext(&context);
  if (retained)
    driver().releasePrimaryContext(device);
}

Expected<Target::Memory> CudaTarget::allocate(size_t bytes) {
  void *memory = nullptr;
  if (bytes != 0)
    if (Error error =
            toError(check(driver().allocate(&memory, bytes), "allocate",
                          (std::to_string(bytes) + " bytes").c_str())))
      return error;
  return Memory(memory, [](void *memory) { driver().free(memory); });
}

/// Returns a graph of the work that `enqueue` puts on the stream.
Expected<Target::Memory> CudaTarget::capture(function_ref<Error()> enqueue) {
  if (Result result = driver().beginCapture(stream, kCaptureModeGlobal))
    return toError(result, "start a graph capture");
  Error enqueued = enqueue();
  void *graph = nullptr, *instance = nullptr;
  Result result = driver().endCapture(stream, &graph);
  Memory owner(graph, [](void *graph) { driver().destroyGraph(graph); });
  if (enqueued)
    return enqueued;
  if (result == kSuccess)
    result = driver().instantiateGraph(&instance, graph, 0);
  if (result != kSuccess)
    return toError(result, "capture a graph");
  return Memory(instance, [](void *instance) {
    driver().destroyGraphInstance(instance);
  });
}

/// A graph keeps the host's launch overhead out of the measurement.
Expected<double> CudaTarget::time(function_ref<Error()> enqueue) {
  Expected<Memory> graph = capture(enqueue);
  if (!graph)
    return graph.takeError();
  NormCall call = NORM_CALL_INIT;
  double microseconds = 0;
  call.report_context = &microseconds;
  call.report_time = [](void *time, const char *, double value) {
    *static_cast<double *>(time) = value;
  };
  return getMedian([&]() -> Expected<double> {
    Stopwatch stopwatch(&call, stream);
    if (stopwatch.start() ||
        check(driver().launchGraph(graph->get(), stream), "launch a graph") ||
        stopwatch.stop("graph"))
      return llvm::createStringError(Twine(norm_last_error()));
    return microseconds;
  });
}

Expected<std::unique_ptr<Target>> norm::createCudaTarget() {
  auto target = std::make_unique<CudaTarget>();
  if (Error error = target->open())
    return error;
  return target;
}
