//===- Steps.cpp - Launches, products and copies on their way to a device -===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/CodeABI.h"
#include "Runtime/Collectives.h"
#include "Runtime/Support.h"

#include <cinttypes>

using namespace normrt;

static thread_local const Interceptor *currentInterceptor = nullptr;

const Interceptor *normrt::setInterceptor(const Interceptor *interceptor) {
  const Interceptor *previous = currentInterceptor;
  currentInterceptor = interceptor;
  return previous;
}

template <typename Step>
static NormStatus enqueue(const char *name, Step step) {
  if (!currentInterceptor)
    return step();
  return currentInterceptor->intercept(
      currentInterceptor->self, name,
      [](void *erased) { return (*static_cast<Step *>(erased))(); }, &step);
}

static const Device &getDevice(const Frame *frame) {
  return *frame->code->module->device;
}

/// Checks each dimension, which the driver takes as 32 bits.
static NormStatus checkLimits(const char *kernel, const char *what,
                              const int64_t *sizes, const int64_t *limits) {
  for (int dim = 0; dim < 3; ++dim)
    if (sizes[dim] < 1 || sizes[dim] > limits[dim])
      return fail(NORM_UNSUPPORTED,
                  "kernel %s needs a %s of %" PRId64
                  " along %c, but the limit is %" PRId64,
                  kernel, what, sizes[dim], "xyz"[dim], limits[dim]);
  return NORM_SUCCESS;
}

NormStatus normrt::normrt_launch(Frame *frame, const Launch *launch,
                                 bool *declined) {
  static constexpr int64_t kMaxGrid[] = {INT32_MAX, 65535, 65535};
  static constexpr int64_t kMaxBlock[] = {1024, 1024, 64};
  if (launch->grid[0] == 0 || launch->grid[1] == 0 || launch->grid[2] == 0)
    return NORM_SUCCESS;
  const char *name = frame->code->module->kernels[launch->kernel].name;
  NORM_TRY(checkLimits(name, "grid", launch->grid, kMaxGrid));
  NORM_TRY(checkLimits(name, "block", launch->block, kMaxBlock));
  bool ignored = false;
  return enqueue(name, [&] {
    return getDevice(frame).launch(*frame, *launch,
                                   declined ? *declined : ignored);
  });
}

NormStatus normrt::normrt_matmul(Frame *frame, const Matmul *matmul,
                                 const MatmulOptions *options, bool *declined) {
  bool ignored = false;
  bool &isDeclined = declined ? *declined : ignored;
  int64_t elements = matmul->batch * matmul->m * matmul->n;
  bool isEmpty = elements == 0 || matmul->k == 0;
  if (options->flags & MatmulOptions::kEpilogue)
    isDeclined = isEmpty;
  if (!isEmpty)
    return enqueue("cuBLASLt matmul", [&] {
      return getDevice(frame).matmul(*frame, *matmul, *options, isDeclined);
    });
  return normrt_copy(frame, matmul->out.data, nullptr,
                     elements * matmul->out.getElementBytes());
}

NormStatus normrt::normrt_copy(Frame *frame, void *target, const void *source,
                               int64_t bytes) {
  if (bytes == 0 || target == source)
    return NORM_SUCCESS;
  return enqueue(source ? "memcpy" : "memset", [&] {
    return getDevice(frame).copy(*frame, target, source, bytes);
  });
}

NormStatus normrt::normrt_all_gather(Frame *frame, const NormComm *comm,
                                     void *send, void *receive, int64_t bytes,
                                     int64_t wordBytes) {
  bool isOnHost = !frame->code->module->device;
  if (!comm->all_gather)
    return isOnHost ? exchangeMessages(*comm, send, receive, bytes, wordBytes)
                    : normrt_copy(frame, receive, send, bytes);
  return enqueue("all-gather", [&] {
    return isOnHost ? exchangeMessages(*comm, send, receive, bytes, wordBytes)
                    : allGather(*comm, send, receive, bytes, frame->stream);
  });
}

NormStatus normrt::normrt_counter(Frame *, const NormComm *comm,
                                  uint32_t **counter) {
  return getCounter(*comm, *counter);
}

void *normrt::normrt_constant(Frame *frame, int64_t index) {
  return frame->constants[index];
}
