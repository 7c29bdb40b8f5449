//===- Ordering.cpp - Which accesses of a pipeline happen before which ----===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Simulator/Ordering.h"
#include "Simulator/HookSupport.h"
#include "llvm/ADT/STLExtras.h"

using namespace mlir::norm;
using namespace mlir::norm::sim;

constexpr int64_t kActors = 4;
constexpr int64_t kCellBytes = 16;

void Clock::join(const Clock &other) {
  times.resize(std::max(times.size(), other.times.size()));
  for (auto [own, theirs] : llvm::zip(times, other.times))
    own = std::max(own, theirs);
}

Ordering::Ordering(Cluster &cluster)
    : cluster(cluster), blocks(cluster.blocks.size()) {
  size_t warps = cluster.blocks.front().warps.size();
  numAgents = numWarpAgents = blocks.size() * warps * kActors;
  for (BlockState &block : blocks) {
    block.clocks.resize(warps);
    block.cells.resize(
        llvm::divideCeil(activeMachine->launch.sharedBytes, kCellBytes));
  }
}

Ordering::BlockState &Ordering::getState(const Block &block) {
  return blocks[&block - cluster.blocks.data()];
}

uint32_t Ordering::getAgent(const Block &block, int64_t warp,
                            Actor actor) const {
  int64_t rank = &block - cluster.blocks.data();
  return (rank * int64_t(block.warps.size()) + warp) * kActors + int64_t(actor);
}

uint32_t Ordering::getAgent(Actor actor) const {
  return getAgent(*self().block, self().number / kWarpSize, actor);
}

bool Ordering::isThreads(Event event) const {
  return event.agent < numWarpAgents &&
         event.agent % kActors == int64_t(Actor::Threads);
}

Clock &Ordering::getClock() {
  return getState(*self().block).clocks[self().number / kWarpSize];
}

Event Ordering::now() {
  return {getAgent(Actor::Threads), getClock()[getAgent(Actor::Threads)] + 1};
}

void Ordering::release(const Block &block, int64_t warp, Clock &clock) {
  Clock &own = getState(block).clocks[warp];
  ++own[getAgent(block, warp, Actor::Threads)];
  clock.join(own);
}

void Ordering::release(Clock &clock) {
  release(*self().block, self().number / kWarpSize, clock);
}

void Ordering::synchronize(const Block &block, llvm::ArrayRef<int64_t> warps) {
  Clock all;
  for (int64_t warp : warps)
    release(block, warp, all);
  for (int64_t warp : warps)
    getState(block).clocks[warp].join(all);
}

void Ordering::access(const char *what, const char *where, const Block &block,
                      int64_t offset, int64_t bytes, Event event, bool isWrite,
                      bool needsFence) {
  Clock &clock = getClock();
  auto check = [&](Event earlier, const char *kind, int64_t cell) {
    if (earlier.agent != getAgent(Actor::Threads) &&
        clock[earlier.agent] < earlier.time)
      fault("the {0} at {1} races with a {2} of offset {3} of shared memory",
            what, where, kind, cell * kCellBytes);
    if (needsFence && isThreads(earlier) &&
        clock[earlier.agent + int64_t(Actor::FencedThreads)] < earlier.time)
      fault("the {0} at {1} follows a {2} of offset {3} of shared memory with "
            "no proxy fence between",
            what, where, kind, cell * kCellBytes);
  };
  for (int64_t index = offset / kCellBytes; index * kCellBytes < offset + bytes;
       ++index) {
    Cell &cell = getState(block).cells[index];
    // Writes of one cell's parts need no order, and different values would
    // show.
    if (!isWrite || (cell.write.agent != event.agent &&
                     !(isThreads(event) && isThreads(cell.write))))
      check(cell.write, "write", index);
    if (isWrite) {
      for (Event read : cell.reads)
        check(read, "read", index);
      cell.write = event;
      cell.reads.clear();
      continue;
    }
    Event *own = llvm::find_if(
        cell.reads, [&](Event read) { return read.agent == event.agent; });
    (own == cell.reads.end() ? cell.reads.emplace_back() : *own) = event;
  }
}

PhaseBarrier &Ordering::addBarrier(const Block &block, int64_t offset,
                                   int64_t arrivals, int64_t publishedBy) {
  return getState(block).barriers.emplace_back(
      PhaseBarrier{offset, numAgents++, arrivals, publishedBy, now()});
}

PhaseBarrier *Ordering::findBarrier(const Block &block, int64_t offset) {
  for (PhaseBarrier &barrier : getState(block).barriers)
    if (barrier.offset == offset)
      return &barrier;
  return nullptr;
}
