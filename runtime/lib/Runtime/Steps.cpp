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
#include <cstring>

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

NormStatus normrt::normrt_launch(Frame *frame, const Launch *launch) {
  static constexpr int64_t kMaxGrid[] = {INT32_MAX, 65535, 65535};
  static constexpr int64_t kMaxBlock[] = {1024, 1024, 64};
  if (launch->flags & Kernel::kCooperative)
    frame->declinedLaunch = false;
  if (launch->flags &
      (frame->declinedLaunch ? Kernel::kSequel : Kernel::kFallback))
    return NORM_SUCCESS;
  if (launch->grid[0] == 0 || launch->grid[1] == 0 || launch->grid[2] == 0)
    return NORM_SUCCESS;
  const char *name = frame->code->module->kernels[launch->kernel].name;
  NORM_TRY(checkLimits(name, "grid", launch->grid, kMaxGrid));
  NORM_TRY(checkLimits(name, "block", launch->block, kMaxBlock));
  return enqueue(name,
                 [&] { return getDevice(frame).launch(*frame, *launch); });
}

NormStatus normrt::normrt_matmul(Frame *frame, const Matmul *matmul) {
  MatmulOptions none = {};
  return normrt_matmul_with(frame, matmul, &none);
}

NormStatus normrt::normrt_matmul_with(Frame *frame, const Matmul *matmul,
                                      const MatmulOptions *options) {
  int64_t elements = matmul->batch * matmul->m * matmul->n;
  bool isEmpty = elements == 0 || matmul->k == 0;
  if (options->flags & MatmulOptions::kEpilogue)
    frame->declinedLaunch = isEmpty;
  if (!isEmpty)
    return enqueue("cuBLASLt matmul", [&] {
      return getDevice(frame).matmul(*frame, *matmul, *options);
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
                                     const void *send, void *receive,
                                     int64_t bytes) {
  bool isOnHost = !frame->code->module->device;
  if (comm->all_gather)
    return enqueue("all-gather", [&] {
      return allGather(*comm, send, receive, bytes,
                       isOnHost ? nullptr : frame->stream);
    });
  if (!isOnHost)
    return normrt_copy(frame, receive, send, bytes);
  memcpy(receive, send, bytes);
  return NORM_SUCCESS;
}

void *normrt::normrt_constant(Frame *frame, int64_t index) {
  return frame->constants[index];
}
