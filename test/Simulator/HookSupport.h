//===- HookSupport.h - What the hooks share -------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_TEST_SIMULATOR_HOOKSUPPORT_H
#define NORMDIALECT_TEST_SIMULATOR_HOOKSUPPORT_H

#include "Simulator/State.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::norm::sim {

inline Thread &self() { return *activeMachine->running; }

/// Ends the launch. The fiber is abandoned, so the callers must own nothing.
template <typename... Arguments>
[[noreturn]] void fault(const char *format, const Arguments &...arguments) {
  activeMachine->fault =
      describe(self()) + ": " + llvm::formatv(format, arguments...).str();
  self().fiber->pause();
  llvm_unreachable("a thread was resumed after a fault");
}

/// Return the buffer that `base` points into, or null.
SharedBuffer *findShared(const char *base);
const Buffer *findGlobal(const char *base);

/// Returns the offset of an access in `buffer`, or faults.
int64_t checkAccess(const char *what, const char *where, const Buffer *buffer,
                    const char *address, int64_t bytes, int64_t alignment);

/// Returns the block of the cluster that a send goes to, or faults.
Block &getReceiver(const char *where, int64_t rank);

void pauseUntil(const int64_t &counter, int64_t goal, const char *what,
                const char *where);

/// Returns whether this thread is the last of `expected`.
bool arrive(Rendezvous &rendezvous, int64_t expected, const char *what,
            const char *where, int64_t site);

/// Waits for `expected` threads. The last to arrive calls `complete`.
template <typename Complete>
void meet(Rendezvous &rendezvous, int64_t expected, const char *what,
          const char *where, int64_t site, Complete complete) {
  int64_t goal = rendezvous.completed + 1;
  if (arrive(rendezvous, expected, what, where, site))
    complete();
  self().rendezvous = &rendezvous;
  pauseUntil(rendezvous.completed, goal, what, where);
}

} // namespace mlir::norm::sim

#endif // NORMDIALECT_TEST_SIMULATOR_HOOKSUPPORT_H
