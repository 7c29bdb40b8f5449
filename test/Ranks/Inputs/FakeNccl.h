//===- FakeNccl.h - Controls of the fake NCCL -----------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The fake moves no data. It is slow, fails or hangs on request, and ends the
// process if a communicator is used while it is busy or after it is freed.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_TEST_RANKS_INPUTS_FAKENCCL_H
#define NORMDIALECT_TEST_RANKS_INPUTS_FAKENCCL_H

#include <atomic>

namespace fake {

struct Nccl {
  std::atomic<int> version = 22809;
  /// How often each piece of background work reports that it is in progress.
  std::atomic<long> polls = 3;
  /// What that work then ends with.
  std::atomic<int> error = 0;
  /// Whether freeing a communicator blocks, as it does while a graph uses it.
  std::atomic<bool> hasGraph = false;
  /// What freeing it returns.
  std::atomic<int> freeError = 0;
  /// Called with the stream of each all-gather.
  void (*onGather)(void *stream) = nullptr;
  std::atomic<int> gathers = 0, destroyed = 0, aborted = 0;
};

Nccl &nccl();

/// Returns a communicator of the caller's own.
void *createComm(int rank, int numRanks);

/// Starts background work on it, as its owner might.
void occupy(void *comm);

} // namespace fake

#endif // NORMDIALECT_TEST_RANKS_INPUTS_FAKENCCL_H
