//===- Context.cpp - The calling thread's context and capture mode --------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Context.h"
#include "Runtime/Support.h"

using namespace normrt;
using namespace normrt::cuda;

/// Finds the primary context of the first GPU, and retains it for good.
static NormStatus getPrimaryContext(void *&context) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static void *primary = nullptr;
  Lock lock(mutex);
  // After a reset of the device it is unusable until it is retained again.
  unsigned long long id = 0;
  if (!primary || driver().getContextId(primary, &id) != kSuccess) {
    int device = 0;
    NORM_TRY(check(driver().getDevice(&device, 0), "find a GPU"));
    NORM_TRY(check(driver().retainPrimaryContext(&context, device),
                   "create a context"));
    primary = context;
  }
  context = primary;
  return NORM_SUCCESS;
}

NormStatus cuda::enterContext(void *stream, void *&context, bool &pushed) {
  NORM_TRY(loadDriver());
  NORM_TRY(check(driver().getCurrentContext(&context), "find the context"));
  if (context)
    return NORM_SUCCESS;
  if (reinterpret_cast<uintptr_t>(stream) > kStreamPerThread)
    NORM_TRY(check(driver().getStreamContext(stream, &context),
                   "find the stream's context"));
  else
    NORM_TRY(getPrimaryContext(context));
  NORM_TRY(check(driver().pushContext(context), "use the context"));
  pushed = true;
  return NORM_SUCCESS;
}

void cuda::leaveContext(bool pushed) {
  void *context = nullptr;
  if (pushed)
    driver().popContext(&context);
}
