//===- Deadline.h - Polling until a point in time -------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_RUNTIME_LIB_RUNTIME_DEADLINE_H
#define NORMDIALECT_RUNTIME_LIB_RUNTIME_DEADLINE_H

#include <cstdint>
#include <ctime>
#include <sched.h>

namespace normrt {

class Deadline {
public:
  explicit Deadline(int64_t milliseconds) : milliseconds(milliseconds) {}

  /// Pauses between two polls, or returns false if the time is up.
  bool pause() const {
    int64_t elapsed = now() - start;
    if (elapsed / kNanosecondsPerMillisecond >= milliseconds)
      return false;
    timespec nap = {0, kNapNanoseconds};
    if (elapsed < kSpinNanoseconds)
      sched_yield();
    else
      nanosleep(&nap, nullptr);
    return true;
  }

private:
  static constexpr int64_t kNanosecondsPerMillisecond = 1'000'000;
  /// A short wait spins, since a sleep would multiply it. A long one sleeps,
  /// and leaves the processor to the ranks that it waits for.
  static constexpr int64_t kSpinNanoseconds = 1'000'000;
  static constexpr int64_t kNapNanoseconds = 50'000;

  static int64_t now() {
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000 * kNanosecondsPerMillisecond + time.tv_nsec;
  }

  int64_t milliseconds;
  int64_t start = now();
};

} // namespace normrt

#endif // NORMDIALECT_RUNTIME_LIB_RUNTIME_DEADLINE_H
