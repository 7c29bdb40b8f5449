//===- Context.cpp - The calling thread's context and capture mode --------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Context.h"
#include "Runtime/Support.h"

#include <algorithm>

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

NormStatus cuda::findPartition(void *stream, void *current, void *&partition) {
  partition = current;
  if (!driver().getGreenContext ||
      reinterpret_cast<uintptr_t>(stream) <= kStreamPerThread)
    return NORM_SUCCESS;
  void *green = nullptr;
  Result result = driver().getGreenContext(stream, &green);
  if (result == kSuccess && green)
    result = driver().convertGreenContext(&partition, green);
  return check(result, "find the stream's context");
}

NormStatus cuda::countMultiprocessors(void *partition, int device, int &count) {
  NORM_TRY(
      check(driver().getDeviceAttribute(&count, kDeviceMultiprocessors, device),
            "query the GPU"));
  // Where this query is not supported, neither are green contexts.
  Resource resource = {};
  if (driver().getResource &&
      driver().getResource(partition, &resource, kResourceMultiprocessors) ==
          kSuccess)
    count = std::min(count, static_cast<int>(resource.multiprocessors));
  return NORM_SUCCESS;
}

static NormStatus allocateZeros(size_t bytes, void *&memory) {
  RelaxedCapture relaxed;
  NORM_TRY(relaxed.getStatus());
  // The caller's stream may be capturing, and the default one would join it.
  void *stream = nullptr;
  NORM_TRY(check(driver().createStream(&stream, kStreamNonBlocking),
                 "create a stream"));
  Result result = driver().allocate(&memory, bytes);
  if (result == kSuccess)
    result = driver().fill(memory, 0, bytes, stream);
  if (result == kSuccess)
    result = driver().synchronizeStream(stream);
  driver().destroyStream(stream);
  return check(result, "allocate a counter");
}

NormStatus cuda::allocateWord(uint32_t *&word) {
  constexpr size_t kChunkWords = 1024;
  // What is left of this thread's latest chunk.
  static thread_local unsigned long long owner = 0;
  static thread_local uint32_t *next = nullptr, *end = nullptr;
  void *context = nullptr;
  unsigned long long id = 0;
  NORM_TRY(check(driver().getCurrentContext(&context), "find the context"));
  NORM_TRY(check(driver().getContextId(context, &id), "use the context"));
  if (next == end || owner != id) {
    void *chunk = nullptr;
    NORM_TRY(allocateZeros(kChunkWords * sizeof(uint32_t), chunk));
    owner = id;
    next = static_cast<uint32_t *>(chunk);
    end = next + kChunkWords;
  }
  word = next++;
  return NORM_SUCCESS;
}
