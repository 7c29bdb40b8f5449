//===- GPU.cpp - The GPU, as a tool that runs compiled functions needs it -===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runner/GPU.h"
#include "Compiler/Compiler.h"
#include "Runtime/CodeABI.h"
#include "Runtime/Driver.h"

using namespace llvm;
using namespace normrt::cuda;
using mlir::norm::GPU;

static Error toError(NormStatus status) {
  if (status == NORM_SUCCESS)
    return Error::success();
  return createStringError(Twine(norm_last_error()));
}

static Error toError(Result result, const char *action) {
  return toError(check(result, action));
}

Expected<std::unique_ptr<GPU>> GPU::open() {
  std::unique_ptr<GPU> gpu(new GPU);
  if (Error error = describeGPU(0).moveInto(gpu->chip))
    return error;
  if (Error error = toError(driver().getDevice(&gpu->device, 0), "find a GPU"))
    return error;

  char name[256] = {};
  if (Error error =
          toError(driver().getDeviceName(name, sizeof(name) - 1, gpu->device),
                  "query the GPU"))
    return error;
  gpu->name = name;

  void *context = nullptr;
  if (Error error =
          toError(driver().retainPrimaryContext(&context, gpu->device),
                  "create a context"))
    return error;
  gpu->retained = true;
  if (Error error = toError(driver().pushContext(context), "use the context"))
    return error;
  gpu->pushed = true;
  if (Error error =
          toError(driver().createStream(&gpu->stream, kStreamNonBlocking),
                  "create a stream"))
    return error;
  return gpu;
}

GPU::~GPU() {
  void *context = nullptr;
  if (stream)
    driver().destroyStream(stream);
  if (pushed)
    driver().popContext(&context);
  if (retained)
    driver().releasePrimaryContext(device);
}

Expected<GPU::Handle> GPU::allocate(size_t bytes) {
  void *memory = nullptr;
  if (bytes != 0)
    if (Error error =
            toError(check(driver().allocate(&memory, bytes), "allocate",
                          (std::to_string(bytes) + " bytes").c_str())))
      return error;
  return Handle(memory, [](void *memory) { driver().free(memory); });
}

Error GPU::upload(void *device, const void *host, size_t bytes) {
  if (bytes != 0)
    if (Result result = driver().upload(device, host, bytes, stream))
      return toError(result, "copy to the GPU");
  return synchronize();
}

Error GPU::download(void *host, const void *device, size_t bytes) {
  if (bytes != 0)
    if (Result result = driver().download(host, device, bytes, stream))
      return toError(result, "copy from the GPU");
  return synchronize();
}

Error GPU::copy(void *target, const void *source, size_t bytes) {
  return toError(bytes ? driver().copy(target, source, bytes, stream)
                       : kSuccess,
                 "copy on the GPU");
}

Error GPU::fill(void *device, uint8_t byte, size_t bytes) {
  return toError(bytes ? driver().fill(device, byte, bytes, stream) : kSuccess,
                 "fill memory");
}

Error GPU::synchronize() {
  return toError(driver().synchronizeStream(stream), "finish the GPU's work");
}

Expected<GPU::Handle> GPU::capture(function_ref<Error()> enqueue) {
  if (Result result = driver().beginCapture(stream, kCaptureModeGlobal))
    return toError(result, "start a graph capture");
  Error enqueued = enqueue();
  void *graph = nullptr, *instance = nullptr;
  Result result = driver().endCapture(stream, &graph);
  Handle owner(graph, [](void *graph) { driver().destroyGraph(graph); });
  if (enqueued)
    return enqueued;
  if (result == kSuccess)
    result = driver().instantiateGraph(&instance, graph, 0);
  if (result != kSuccess)
    return toError(result, "capture a graph");
  return Handle(instance, [](void *instance) {
    driver().destroyGraphInstance(instance);
  });
}

Error GPU::replay(const Handle &graph) {
  return toError(driver().launchGraph(graph.get(), stream), "launch a graph");
}

static Expected<GPU::Handle> createEvent() {
  void *event = nullptr;
  if (Result result = driver().createEvent(&event, 0))
    return toError(result, "create an event");
  return GPU::Handle(event, [](void *event) { driver().destroyEvent(event); });
}

Expected<double> GPU::time(function_ref<Error()> enqueue) {
  Expected<Handle> start = createEvent();
  if (!start)
    return start.takeError();
  Expected<Handle> stop = createEvent();
  if (!stop)
    return stop.takeError();

  if (Result result = driver().recordEvent(start->get(), stream))
    return toError(result, "record an event");
  if (Error error = enqueue())
    return error;
  if (Result result = driver().recordEvent(stop->get(), stream))
    return toError(result, "record an event");
  if (Error error = synchronize())
    return error;
  float milliseconds = 0;
  if (Result result =
          driver().getElapsedTime(&milliseconds, start->get(), stop->get()))
    return toError(result, "read the time");
  return milliseconds * 1e3;
}

Error mlir::norm::filterSteps(function_ref<bool(StringRef)> keep,
                              function_ref<Error()> calls) {
  normrt::Interceptor interceptor = {
      [](void *self, const char *name, NormStatus (*enqueue)(void *),
         void *step) {
        return (*static_cast<decltype(keep) *>(self))(name) ? enqueue(step)
                                                            : NORM_SUCCESS;
      },
      &keep};
  const normrt::Interceptor *previous = normrt::setInterceptor(&interceptor);
  Error error = calls();
  normrt::setInterceptor(previous);
  return error;
}
