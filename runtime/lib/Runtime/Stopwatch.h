//===- Stopwatch.h - Times the steps of a call on a GPU -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
#ifndef NORMDIALECT_RUNTIME_LIB_RUNTIME_STOPWATCH_H
#define NORMDIALECT_RUNTIME_LIB_RUNTIME_STOPWATCH_H

#include "Runtime/CodeABI.h"

namespace normrt::cuda {

/// Puts one step between two events, if its call has a `report_time`.
/// Otherwise it does nothing.
class Stopwatch {
public:
  Stopwatch(const NormCall *call, void *stream) : call(call), stream(stream) {}
  ~Stopwatch() {
    if (call)
      destroyEvents();
  }
  Stopwatch(const Stopwatch &) = delete;
  Stopwatch &operator=(const Stopwatch &) = delete;

  NormStatus start() { return call ? recordStart() : NORM_SUCCESS; }

  /// Waits for what was enqueued since `start`, and reports it as `name`.
  NormStatus stop(const char *name) {
    return call ? report(name) : NORM_SUCCESS;
  }

private:
  NormStatus recordStart();
  NormStatus report(const char *name);
  void destroyEvents();

  const NormCall *call;
  void *stream;
  void *begin = nullptr, *end = nullptr;
};

} // namespace normrt::cuda

#endif // NORMDIALECT_RUNTIME_LIB_RUNTIME_STOPWATCH_H
