//===- Ordering.h - Which accesses of a pipeline happen before which ------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_TEST_SIMULATOR_ORDERING_H
#define NORMDIALECT_TEST_SIMULATOR_ORDERING_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include <deque>
#include <vector>

namespace mlir::norm::sim {

struct Block;
struct Cluster;

/// For each agent, the last of its times that is known to be past. The agents
/// are the actors of each warp, and the barriers, whose times are their phases.
class Clock {
public:
  uint32_t &operator[](size_t agent) {
    times.resize(std::max(times.size(), agent + 1));
    return times[agent];
  }
  void join(const Clock &other);

private:
  std::vector<uint32_t> times;
};

/// What acts for a warp.
enum class Actor {
  Threads,
  /// The threads, as far as a proxy fence has shown them to TMA and the tensor
  /// cores.
  FencedThreads,
  /// These two count their groups.
  TensorCores,
  Stores,
};

struct Event {
  uint32_t agent = 0;
  /// The first is 1, so the default is always past.
  uint32_t time = 0;
};

/// A barrier with phases.
struct PhaseBarrier {
  int64_t offset;
  uint32_t agent;
  int64_t arrivals;
  /// How many cluster barriers another block must have passed to know of it.
  int64_t publishedBy;
  Event initialization;
  /// How many phases have ended, and what the current one still waits for.
  int64_t phases = 0;
  int64_t missingArrivals = arrivals;
  int64_t missingBytes = 0;
  /// What those who arrived knew: so far, and when the last phase ended.
  Clock arrived = {}, released = {};
};

/// Finds races in a cluster's dynamic shared memory by vector clocks. The lanes
/// of a warp count as one, so it is blind to races among them.
class Ordering {
public:
  explicit Ordering(Cluster &cluster);

  /// Returns the clock of the running thread's warp.
  Clock &getClock();
  uint32_t getAgent(Actor actor) const;
  /// Returns the event of what the running thread itself does now.
  Event now();
  /// Gives `clock` all that the running warp knows, and starts a new time.
  void release(Clock &clock);
  /// Lets the `warps` of `block` know all that any of them does.
  void synchronize(const Block &block, llvm::ArrayRef<int64_t> warps);

  /// Faults unless the running warp knows that all conflicting accesses are
  /// past. `event` is when this one will be. If it `needsFence`, it is by TMA
  /// or the tensor cores.
  void access(const char *what, const char *where, const Block &block,
              int64_t offset, int64_t bytes, Event event, bool isWrite,
              bool needsFence = false);

  PhaseBarrier &addBarrier(const Block &block, int64_t offset, int64_t arrivals,
                           int64_t publishedBy);
  /// Returns null if `block` has no barrier there.
  PhaseBarrier *findBarrier(const Block &block, int64_t offset);

private:
  /// The last write of 16 bytes, and each agent's last read since.
  struct Cell {
    Event write;
    llvm::SmallVector<Event, 2> reads;
  };
  struct BlockState {
    std::vector<Clock> clocks;
    std::vector<Cell> cells;
    std::deque<PhaseBarrier> barriers;
  };

  BlockState &getState(const Block &block);
  uint32_t getAgent(const Block &block, int64_t warp, Actor actor) const;
  bool isThreads(Event event) const;
  void release(const Block &block, int64_t warp, Clock &clock);

  Cluster &cluster;
  std::vector<BlockState> blocks;
  uint32_t numWarpAgents, numAgents;
};

} // namespace mlir::norm::sim

#endif // NORMDIALECT_TEST_SIMULATOR_ORDERING_H
