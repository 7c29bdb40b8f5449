//===- State.h - The threads and blocks of a running kernel ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_TEST_SIMULATOR_STATE_H
#define NORMDIALECT_TEST_SIMULATOR_STATE_H

#include "Simulator/Fiber.h"
#include "Simulator/Machine.h"
#include "Simulator/Ordering.h"
#include "Target/GPULimits.h"
#include "llvm/ADT/SmallVector.h"
#include <deque>
#include <map>
#include <vector>

namespace mlir::norm::sim {

/// A point that a set of threads must all reach.
struct Rendezvous {
  /// How many times they have.
  int64_t completed = 0;
  int64_t arrived = 0;
  /// Of the first thread to arrive.
  int64_t expected = 0;
  int64_t site = 0;
  const char *where = nullptr;
};

/// The last accesses to a byte of shared memory. An epoch is the number of
/// barriers that the block had passed.
struct History {
  static constexpr int16_t kSeveralThreads = -1;

  int32_t writeEpoch = -1;
  int32_t readEpoch = -1;
  /// A thread, or the complement of the number of an mbarrier.
  int16_t writer = 0;
  int16_t reader = 0;
};

struct SharedBuffer : Buffer {
  std::vector<char> storage;
  std::vector<History> history;
};

/// A byte of shared memory, named so that it means the same in every block.
struct SharedAddress {
  size_t buffer;
  int64_t offset;

  bool operator==(const SharedAddress &other) const {
    return buffer == other.buffer && offset == other.offset;
  }
};

struct MBarrier {
  struct Message {
    SharedAddress target;
    int64_t bits;
    int64_t bytes;
  };

  SharedAddress address;
  int64_t expectedBytes;
  /// How many cluster barriers a thread must have passed to know it is open.
  int64_t publishedBy;
  int64_t receivedBytes = 0;
  /// What has been sent, and no thread has yet waited for.
  llvm::SmallVector<Message> inFlight = {};
};

struct Warp {
  Rendezvous shuffle;
  std::array<int64_t, kWarpSize> offered;
  /// What was offered to the last completed shuffle.
  std::array<int64_t, kWarpSize> exchanged;
  /// As many as its foremost lane has run.
  int64_t numWgmmas = 0;
};

/// A thread's groups of asynchronous operations.
struct Groups {
  uint32_t started = 0, finished = 0;
};

struct Block;

struct Thread {
  enum class Status { Unstarted, Started, Exited };

  Block *block = nullptr;
  /// Its index in the block, with x varying fastest.
  int64_t number = 0;
  Fiber *fiber = nullptr;
  Status status = Status::Unstarted;

  /// A started thread is paused until `*counter` is at least `goal`.
  const int64_t *counter = nullptr;
  int64_t goal = 0;
  /// What it waits at, and for whom; without a rendezvous, at `phaseBarrier`
  /// or else at `mbarrier`.
  const char *waitingAt = nullptr;
  const char *where = nullptr;
  const Rendezvous *rendezvous = nullptr;
  const PhaseBarrier *phaseBarrier = nullptr;
  const MBarrier *mbarrier = nullptr;

  int64_t clusterArrivals = 0;
  int64_t clusterWaits = 0;
  /// A bit for each mbarrier that it has waited on.
  uint64_t mbarriersSeen = 0;

  Groups stores = {}, wgmmas = {};
  int64_t numWgmmas = 0;
};

struct Cluster;

struct Block {
  Cluster *cluster = nullptr;
  Dim3 id;
  std::vector<Thread> threads;
  std::vector<Warp> warps;
  int64_t numExited = 0;
  Rendezvous barrier;
  /// By team: a partial barrier, and the warps that are at it.
  std::map<int64_t, std::pair<Rendezvous, llvm::SmallVector<int64_t>>> teams;
  /// How many block or grid barriers it has passed.
  int32_t epoch = 0;
  llvm::SmallVector<SharedBuffer, 0> shared;
  std::deque<MBarrier> mbarriers;

  bool hasExited() const { return numExited == int64_t(threads.size()); }
};

struct Cluster {
  /// By rank.
  std::vector<Block> blocks;
  Rendezvous barrier;
  /// From the first op of a pipeline on, this replaces the blocks' epochs.
  std::unique_ptr<Ordering> ordering;
};

/// The clusters that are resident together: one, or all of a cooperative grid.
struct Machine {
  const KernelLaunch &launch;
  std::vector<Cluster> clusters = {};
  Rendezvous gridBarrier = {};
  Thread *running = nullptr;
  /// Why the launch has failed.
  std::string fault = {};
};

/// The machine that is running on this host thread.
inline thread_local Machine *activeMachine = nullptr;

/// Returns the coordinates of the `number`th point, with x varying fastest.
inline Dim3 delinearize(int64_t number, const Dim3 &dims) {
  return {number % dims[0], number / dims[0] % dims[1],
          number / dims[0] / dims[1]};
}

/// Returns the start of a message about `thread`.
std::string describe(const Thread &thread);

} // namespace mlir::norm::sim

#endif // NORMDIALECT_TEST_SIMULATOR_STATE_H
