//===- Cuda.cpp - GPU memory for callers that bring no allocator ----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Core.h"
#include "Runtime/Context.h"
#include "Runtime/Driver.h"
#include "Runtime/Support.h"

#include <map>
#include <mutex>

using normrt::cuda::check;
using normrt::cuda::driver;

NormStatus normpy::cuda::enter(int ordinal) {
  // Kernels and results outlive a call, so a context is never released.
  static std::mutex mutex;
  static std::map<int, void *> contexts;
  std::lock_guard lock(mutex);
  void *&context = contexts[ordinal];
  if (!context) {
    int device = 0;
    NORM_TRY(normrt::cuda::loadDriver());
    NORM_TRY(check(driver().getDevice(&device, ordinal), "find the GPU"));
    NORM_TRY(check(driver().retainPrimaryContext(&context, device),
                   "create a context"));
  }
  return check(driver().pushContext(context), "use the context");
}

void normpy::cuda::leave() {
  void *context = nullptr;
  driver().popContext(&context);
}

NormStatus normpy::cuda::allocate(size_t bytes, void *&memory) {
  return check(driver().allocate(&memory, bytes), "allocate",
               (std::to_string(bytes) + " bytes").c_str());
}

void normpy::cuda::release(void *memory) {
  // The garbage collector may get here in the middle of a graph capture.
  normrt::cuda::RelaxedCapture relaxed;
  driver().free(memory);
}

NormStatus normpy::cuda::upload(void *device, const void *host, size_t bytes) {
  NORM_TRY(
      check(driver().upload(device, host, bytes, nullptr), "copy to the GPU"));
  return synchronize();
}

NormStatus normpy::cuda::download(void *host, const void *device,
                                  size_t bytes) {
  NORM_TRY(check(driver().download(host, device, bytes, nullptr),
                 "copy from the GPU"));
  return synchronize();
}

NormStatus normpy::cuda::synchronize() {
  NORM_TRY(check(driver().synchronizeStream(nullptr), "finish the GPU's work"));
  return norm_check(nullptr);
}
