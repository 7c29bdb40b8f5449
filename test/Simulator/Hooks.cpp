//===- Hooks.cpp - The meaning of each GPU operation ----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// These functions run on the fiber of the thread that calls them.
//
//===----------------------------------------------------------------------===//

#include "Simulator/Hooks.h"
#include "Simulator/HookSupport.h"
#include "Simulator/State.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/Alignment.h"
#include <cstring>

using namespace mlir::norm;
using namespace mlir::norm::sim;

//===----------------------------------------------------------------------===//
// Indices
//===----------------------------------------------------------------------===//

int64_t hooks::index(Index which, int64_t dimension) {
  const KernelLaunch &launch = activeMachine->launch;
  const Thread &thread = self();
  if (thread.fiber->isExhausted())
    fault("the kernel's frame is too large for the simulator's stacks");
  switch (which) {
  case Index::ThreadId:
    return delinearize(thread.number, launch.block)[dimension];
  case Index::BlockId:
    return thread.block->id[dimension];
  case Index::BlockDim:
    return launch.block[dimension];
  case Index::GridDim:
    return launch.grid[dimension];
  case Index::ClusterId:
    return thread.block->id[dimension] / launch.cluster[dimension];
  case Index::ClusterBlockId:
    return thread.block->id[dimension] % launch.cluster[dimension];
  case Index::ClusterDim:
    return launch.grid[dimension] / launch.cluster[dimension];
  case Index::ClusterDimBlocks:
    return launch.cluster[dimension];
  case Index::LaneId:
    return thread.number % kWarpSize;
  }
  llvm_unreachable("unknown index");
}

void hooks::expectIndex(Index which, int64_t dimension, int64_t value) {
  if (int64_t actual = index(which, dimension); actual != value)
    fault("the kernel is declared for a size of {0}, but launched with {1}",
          value, actual);
}

void hooks::checkDivisor(const char *where, int64_t divisor) {
  if (divisor == 0)
    fault("the integer division at {0} is by zero", where);
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

void *hooks::shared(int64_t number, int64_t bytes, int64_t alignment) {
  auto &buffers = self().block->shared;
  if (number < int64_t(buffers.size()))
    return buffers[number].begin;

  SharedBuffer &buffer = buffers.emplace_back();
  buffer.name = "shared buffer " + std::to_string(number);
  buffer.bytes =
      bytes == kDynamicBytes ? activeMachine->launch.sharedBytes : bytes;
  buffer.writable = true;
  buffer.history.resize(buffer.bytes);
  // It is aligned as declared, and no better.
  buffer.storage.assign(buffer.bytes + 3 * alignment, char(kPoison));
  char *data = buffer.storage.data();
  buffer.begin = data + alignment +
                 llvm::offsetToAlignedAddr(data, llvm::Align(2 * alignment));
  return buffer.begin;
}

static bool pointsInto(const char *pointer, const Buffer &buffer) {
  return uintptr_t(pointer) - uintptr_t(buffer.begin) <
         uintptr_t(std::max<int64_t>(buffer.bytes, 1));
}

SharedBuffer *sim::findShared(const char *base) {
  for (SharedBuffer &buffer : self().block->shared)
    if (pointsInto(base, buffer))
      return &buffer;
  return nullptr;
}

/// A result that works in place has the memory of an argument, and comes later.
const Buffer *sim::findGlobal(const char *base) {
  for (const Buffer &buffer : llvm::reverse(activeMachine->launch.buffers))
    if (pointsInto(base, buffer))
      return &buffer;
  return nullptr;
}

int64_t sim::checkAccess(const char *what, const char *where,
                         const Buffer *buffer, const char *address,
                         int64_t bytes, int64_t alignment) {
  if (!buffer)
    fault("the {0} at {1} uses a pointer to no buffer", what, where);
  auto offset = int64_t(uintptr_t(address) - uintptr_t(buffer->begin));
  if (offset < 0 || offset > buffer->bytes - bytes)
    fault("the {0} at {1} is out of bounds: {2} bytes at offset {3} of {4}, "
          "which has {5}",
          what, where, bytes, offset, buffer->name, buffer->bytes);
  if ((uintptr_t(address) & (alignment - 1)) != 0)
    fault("the {0} at {1} is not {2}-byte aligned: offset {3} of {4}", what,
          where, alignment, offset, buffer->name);
  return offset;
}

/// Faults if a read and a write of one byte by two threads have no barrier
/// between them. Two writes may race, since lanes often store one value; if the
/// values differ, so do the results of the two orders.
static void checkRace(const char *where, SharedBuffer &buffer, int64_t offset,
                      bool isWrite) {
  const Thread &thread = self();
  int32_t epoch = thread.block->epoch;
  auto number = int16_t(thread.number);
  History &last = buffer.history[offset];
  if (isWrite) {
    if (last.readEpoch == epoch && last.reader != number)
      fault("the store at {0} races: another thread has read offset {1} of {2} "
            "since the last barrier",
            where, offset, buffer.name);
    last.writeEpoch = epoch;
    last.writer = number;
    return;
  }
  if (last.writeEpoch == epoch && last.writer != number) {
    if (last.writer >= 0)
      fault("the load at {0} races: thread {1} has written offset {2} of {3} "
            "since the last barrier",
            where, last.writer, offset, buffer.name);
    if (!(thread.mbarriersSeen >> ~last.writer & 1))
      fault("the load at {0} races: this thread has not waited for what was "
            "sent to offset {1} of {2}",
            where, offset, buffer.name);
  }
  bool others = last.readEpoch == epoch && last.reader != number;
  last.reader = others ? History::kSeveralThreads : number;
  last.readEpoch = epoch;
}

void hooks::access(const char *where, char *base, char *address, int64_t bytes,
                   int64_t alignment, int64_t isWrite) {
  SharedBuffer *shared = findShared(base);
  const Buffer *buffer = shared ? shared : findGlobal(base);
  int64_t offset = checkAccess(isWrite ? "store" : "load", where, buffer,
                               address, bytes, alignment);
  if (isWrite && !buffer->writable)
    fault("the store at {0} changes {1}, which is read-only", where,
          buffer->name);
  if (Ordering *ordering = self().block->cluster->ordering.get();
      shared && ordering)
    return ordering->access(isWrite ? "store" : "load", where, *self().block,
                            offset, bytes, ordering->now(), isWrite);
  for (int64_t byte = 0; shared && byte < bytes; ++byte)
    checkRace(where, *shared, offset + byte, isWrite);
}

//===----------------------------------------------------------------------===//
// Barriers and shuffles
//===----------------------------------------------------------------------===//

void sim::pauseUntil(const int64_t &counter, int64_t goal, const char *what,
                     const char *where) {
  Thread &thread = self();
  thread.counter = &counter;
  thread.goal = goal;
  thread.waitingAt = what;
  thread.where = where;
  // Even the last to arrive pauses, so that all go on in the chosen order.
  thread.fiber->pause();
}

bool sim::arrive(Rendezvous &rendezvous, int64_t expected, const char *what,
                 const char *where, int64_t site) {
  if (rendezvous.arrived == 0) {
    rendezvous.expected = expected;
    rendezvous.site = site;
    rendezvous.where = where;
  } else if (rendezvous.site != site) {
    fault("reaches the {0} at {1}, while others are at another, at {2}", what,
          where, rendezvous.where);
  }
  if (++rendezvous.arrived < expected)
    return false;
  rendezvous.arrived = 0;
  ++rendezvous.completed;
  return true;
}

void hooks::barrier(const char *where, int64_t site) {
  Block &block = *self().block;
  meet(block.barrier, block.threads.size(), "barrier", where, site, [&] {
    ++block.epoch;
    if (block.cluster->ordering)
      block.cluster->ordering->synchronize(
          block, llvm::to_vector(llvm::seq(int64_t(block.warps.size()))));
  });
}

void hooks::gridBarrier(const char *where, int64_t site) {
  Machine &machine = *activeMachine;
  if (!machine.launch.cooperative)
    fault("the grid barrier at {0} needs a cooperative launch", where);
  int64_t threads =
      product(machine.launch.grid) * product(machine.launch.block);
  // The threads of a block must be at one place; the blocks need not.
  barrier(where, site);
  meet(machine.gridBarrier, threads, "grid barrier", where, /*site=*/0, [&] {
    for (Cluster &cluster : machine.clusters)
      for (Block &block : cluster.blocks)
        ++block.epoch;
  });
}

void hooks::clusterArrive(const char *where, int64_t site) {
  Thread &thread = self();
  if (thread.clusterArrivals++ != thread.clusterWaits)
    fault("arrives at the cluster barrier at {0} without having waited at the "
          "last",
          where);
  Cluster &cluster = *thread.block->cluster;
  arrive(cluster.barrier, cluster.blocks.size() * thread.block->threads.size(),
         "cluster barrier", where, site);
}

void hooks::clusterWait(const char *where, int64_t site) {
  Thread &thread = self();
  if (++thread.clusterWaits != thread.clusterArrivals)
    fault("waits at the cluster barrier at {0} without having arrived", where);
  thread.rendezvous = &thread.block->cluster->barrier;
  pauseUntil(thread.rendezvous->completed, thread.clusterWaits,
             "cluster barrier", where);
}

static int64_t getSourceLane(ShuffleMode mode, int64_t offset) {
  int64_t lane = self().number % kWarpSize;
  offset &= kWarpSize - 1;
  switch (mode) {
  case ShuffleMode::Xor:
    return lane ^ offset;
  case ShuffleMode::Up:
    return lane - offset;
  case ShuffleMode::Down:
    return lane + offset;
  case ShuffleMode::Idx:
    return offset;
  }
  llvm_unreachable("unknown mode");
}

int64_t hooks::isShuffleValid(ShuffleMode mode, int64_t offset, int64_t width) {
  int64_t source = getSourceLane(mode, offset);
  return source >= 0 && source < width;
}

int64_t hooks::shuffle(const char *where, int64_t site, ShuffleMode mode,
                       int64_t bits, int64_t offset, int64_t width) {
  Thread &thread = self();
  int64_t lane = thread.number % kWarpSize;
  if (lane >= width || width > kWarpSize)
    fault("lane {0} reaches the shuffle at {1}, which has width {2}", lane,
          where, width);
  // The last warp of a block may be short of lanes.
  int64_t lanes = std::min<int64_t>(width, thread.block->threads.size() -
                                               (thread.number - lane));
  Warp &warp = thread.block->warps[thread.number / kWarpSize];
  warp.offered[lane] = bits;
  meet(warp.shuffle, lanes, "shuffle", where, site,
       [&] { warp.exchanged = warp.offered; });
  if (!isShuffleValid(mode, offset, width))
    return bits;
  int64_t source = getSourceLane(mode, offset);
  constexpr int64_t kPoisonBits = -1;
  return source < lanes ? warp.exchanged[source] : kPoisonBits;
}

//===----------------------------------------------------------------------===//
// Mbarriers
//===----------------------------------------------------------------------===//

static SharedAddress locate(const char *what, const char *where,
                            const char *base, const char *address,
                            int64_t bytes) {
  SharedBuffer *buffer = findShared(base);
  int64_t offset = checkAccess(what, where, buffer, address, bytes, bytes);
  return {size_t(buffer - self().block->shared.data()), offset};
}

static SharedAddress locateMbarrier(const char *where, const char *mbarrier) {
  return locate("mbarrier", where, mbarrier, mbarrier, sizeof(int64_t));
}

/// Returns the number of an mbarrier of `block` that this thread knows to be
/// open.
static size_t findMbarrier(const char *what, const char *where, Block &block,
                           const char *mbarrier) {
  SharedAddress address = locateMbarrier(where, mbarrier);
  for (auto [number, open] : llvm::enumerate(block.mbarriers))
    if (open.address == address && self().clusterWaits >= open.publishedBy)
      return number;
  fault("the {0} at {1} comes before block {2} has opened the mbarrier and a "
        "cluster barrier has passed",
        what, where, block.id[0]);
}

void hooks::mbarrierInit(const char *where, char *mbarrier, int64_t bytes) {
  Thread &thread = self();
  auto &mbarriers = thread.block->mbarriers;
  SharedAddress address = locateMbarrier(where, mbarrier);
  for (const MBarrier &open : mbarriers)
    if (open.address == address)
      fault("the mbarrier at {0} is opened twice", where);
  if (mbarriers.size() == 8 * sizeof(thread.mbarriersSeen))
    fault("the mbarrier at {0} is one more than the simulator can track",
          where);
  mbarriers.push_back({address, bytes, thread.clusterArrivals + 1});
}

Block &sim::getReceiver(const char *where, int64_t rank) {
  std::vector<Block> &blocks = self().block->cluster->blocks;
  if (rank < 0 || rank >= int64_t(blocks.size()))
    fault("the send at {0} goes to rank {1} of a cluster of {2}", where, rank,
          blocks.size());
  Block &receiver = blocks[rank];
  if (receiver.hasExited())
    fault("the send at {0} goes to block {1}, which has exited", where,
          receiver.id[0]);
  return receiver;
}

void hooks::send(const char *where, int64_t bits, int64_t bytes, char *base,
                 char *address, char *mbarrier, int64_t rank) {
  Block &receiver = getReceiver(where, rank);
  MBarrier &open =
      receiver.mbarriers[findMbarrier("send", where, receiver, mbarrier)];
  open.receivedBytes += bytes;
  if (open.receivedBytes > open.expectedBytes)
    fault(
        "the send at {0} brings an mbarrier of block {1} to {2} bytes, but it "
        "expects {3}",
        where, receiver.id[0], open.receivedBytes, open.expectedBytes);
  open.inFlight.push_back(
      {locate("send", where, base, address, bytes), bits, bytes});
}

void hooks::mbarrierWait(const char *where, char *mbarrier) {
  Thread &thread = self();
  Block &block = *thread.block;
  size_t number = findMbarrier("wait", where, block, mbarrier);
  MBarrier &open = block.mbarriers[number];
  thread.rendezvous = nullptr;
  thread.mbarrier = &open;
  pauseUntil(open.receivedBytes, open.expectedBytes, "mbarrier", where);

  thread.mbarriersSeen |= uint64_t(1) << number;
  for (const MBarrier::Message &message : open.inFlight) {
    SharedBuffer &buffer = block.shared[message.target.buffer];
    std::memcpy(buffer.begin + message.target.offset, &message.bits,
                message.bytes);
    for (History &last : llvm::MutableArrayRef(buffer.history)
                             .slice(message.target.offset, message.bytes)) {
      if (last.readEpoch == block.epoch)
        fault("offset {0} of {1} was read before the wait at {2}",
              message.target.offset, buffer.name, where);
      last.writeEpoch = block.epoch;
      last.writer = int16_t(~number);
    }
  }
  open.inFlight.clear();
}

llvm::StringMap<void *> sim::getHookSymbols() {
  llvm::StringMap<void *> symbols;
#define NORM_ADD_HOOK(name)                                                    \
  symbols[std::string(kHookPrefix) + #name] =                                  \
      reinterpret_cast<void *>(hooks::name)
  NORM_ADD_HOOK(access);
  NORM_ADD_HOOK(barrier);
  NORM_ADD_HOOK(checkDivisor);
  NORM_ADD_HOOK(clusterArrive);
  NORM_ADD_HOOK(clusterWait);
  NORM_ADD_HOOK(expectIndex);
  NORM_ADD_HOOK(gridBarrier);
  NORM_ADD_HOOK(mbarrierInit);
  NORM_ADD_HOOK(mbarrierWait);
  NORM_ADD_HOOK(index);
  NORM_ADD_HOOK(isShuffleValid);
  NORM_ADD_HOOK(send);
  NORM_ADD_HOOK(shared);
  NORM_ADD_HOOK(shuffle);

  NORM_ADD_HOOK(moveMatrices);
  NORM_ADD_HOOK(partialBarrier);
  NORM_ADD_HOOK(phaseArrive);
  NORM_ADD_HOOK(phaseInit);
  NORM_ADD_HOOK(phaseSend);
  NORM_ADD_HOOK(phaseArriveIn);
  NORM_ADD_HOOK(phaseWait);
  NORM_ADD_HOOK(proxyFence);
  NORM_ADD_HOOK(tmaLoad);
  NORM_ADD_HOOK(tmaStore);
  NORM_ADD_HOOK(tmaWait);
  NORM_ADD_HOOK(warpBarrier);
  NORM_ADD_HOOK(wgmma);
  NORM_ADD_HOOK(wgmmaCommit);
  NORM_ADD_HOOK(wgmmaWait);
#undef NORM_ADD_HOOK
  return symbols;
}
