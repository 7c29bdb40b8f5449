//===- Machine.cpp - Schedules the threads of a launch --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Simulator/Machine.h"
#include "Simulator/State.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir::norm;
using namespace mlir::norm::sim;
using llvm::createStringError;
using llvm::Error;
using llvm::formatv;

/// That of an H100.
constexpr int64_t kMaxResidentThreads = int64_t(132) * 2048;
constexpr int64_t kMaxGridYZ = 65535;

std::string sim::describe(const Thread &thread) {
  const Dim3 &id = thread.block->id;
  if (id[1] == 0 && id[2] == 0)
    return formatv("block {0}, thread {1}", id[0], thread.number);
  return formatv("block ({0}, {1}, {2}), thread {3}", id[0], id[1], id[2],
                 thread.number);
}

static Error checkLimits(const KernelLaunch &launch) {
  auto refuse = [](const char *what, int64_t value, int64_t limit) {
    return createStringError(
        formatv("the launch has {0} {1}, where 1 to {2} are possible", value,
                what, limit));
  };
  auto outside = [](int64_t value, int64_t limit) {
    return value < 1 || value > limit;
  };
  if (outside(product(launch.block), kMaxBlockThreads))
    return refuse("threads per block", product(launch.block), kMaxBlockThreads);
  if (outside(product(launch.cluster), kMaxClusterBlocks))
    return refuse("blocks per cluster", product(launch.cluster),
                  kMaxClusterBlocks);
  if (launch.sharedBytes > kMaxSharedBytes)
    return refuse("shared bytes", launch.sharedBytes, kMaxSharedBytes);
  for (int axis = 0; axis < 3; ++axis) {
    int64_t limit = axis == 0 ? kMaxGridBlocks : kMaxGridYZ;
    if (outside(launch.grid[axis], limit))
      return refuse("blocks along an axis", launch.grid[axis], limit);
    if (launch.grid[axis] % launch.cluster[axis] != 0)
      return createStringError(
          formatv("clusters of {0} do not divide a grid of {1}",
                  launch.cluster[axis], launch.grid[axis]));
  }
  int64_t threads = product(launch.grid) * product(launch.block);
  if (launch.cooperative && threads > kMaxResidentThreads)
    return refuse("cooperating threads", threads, kMaxResidentThreads);
  return Error::success();
}

static void runKernel() {
  Machine &machine = *activeMachine;
  machine.launch.kernel(machine.launch.parameters);
  machine.running->status = Thread::Status::Exited;
  ++machine.running->block->numExited;
}

/// Returns this host thread's `number`th fiber, or null.
static Fiber *getFiber(size_t number) {
  static thread_local std::vector<std::unique_ptr<Fiber>> fibers;
  if (number == fibers.size())
    fibers.emplace_back();
  if (!fibers[number])
    fibers[number] = Fiber::create(runKernel);
  return fibers[number].get();
}

namespace {
class Scheduler {
public:
  Scheduler(const KernelLaunch &launch, Order order)
      : launch(launch), order(order), machine{launch} {
    for (int axis = 0; axis < 3; ++axis)
      clusterGrid[axis] = launch.grid[axis] / launch.cluster[axis];
  }

  Error run();

private:
  /// Returns the `turn`th of `count` things in the chosen order.
  int64_t pick(int64_t turn, int64_t count) const {
    return order == Order::Forward ? turn : count - 1 - turn;
  }

  /// Calls `step` on each item, again and again until none makes progress.
  /// Returns whether any did.
  template <typename Step>
  bool exhaust(int64_t count, Step step);

  Error makeResident(int64_t firstCluster, int64_t numClusters);
  bool advance(Thread &thread);
  bool advance(Block &block);
  Error checkEnd() const;

  const KernelLaunch &launch;
  Order order;
  Dim3 clusterGrid;
  Machine machine;
};
} // namespace

Error Scheduler::makeResident(int64_t firstCluster, int64_t numClusters) {
  int64_t numThreads = product(launch.block);
  size_t numFibers = 0;
  machine.clusters.clear();
  machine.clusters.resize(numClusters);
  for (auto [number, cluster] : llvm::enumerate(machine.clusters)) {
    Dim3 clusterId = delinearize(firstCluster + number, clusterGrid);
    cluster.blocks.resize(product(launch.cluster));
    for (auto [rank, block] : llvm::enumerate(cluster.blocks)) {
      block.cluster = &cluster;
      block.id = delinearize(rank, launch.cluster);
      for (int axis = 0; axis < 3; ++axis)
        block.id[axis] += clusterId[axis] * launch.cluster[axis];
      block.warps.resize(llvm::divideCeil(numThreads, kWarpSize));
      block.threads.reserve(numThreads);
      for (int64_t thread = 0; thread < numThreads; ++thread) {
        Fiber *fiber = getFiber(numFibers++);
        if (!fiber)
          return createStringError("no memory for the stack of a thread");
        block.threads.push_back({&block, thread, fiber});
      }
    }
  }
  return Error::success();
}

template <typename Step>
bool Scheduler::exhaust(int64_t count, Step step) {
  for (bool any = false;; any = true) {
    bool progress = false;
    for (int64_t turn = 0; turn < count && machine.fault.empty(); ++turn)
      progress |= step(pick(turn, count));
    if (!progress)
      return any;
  }
}

bool Scheduler::advance(Thread &thread) {
  machine.running = &thread;
  if (thread.status == Thread::Status::Unstarted) {
    thread.status = Thread::Status::Started;
    thread.fiber->start();
    return true;
  }
  if (thread.status == Thread::Status::Exited || *thread.counter < thread.goal)
    return false;
  thread.fiber->resume();
  return true;
}

/// A warp gets as far ahead of the next as it can, so that a missing barrier
/// does the most harm.
bool Scheduler::advance(Block &block) {
  return exhaust(block.warps.size(), [&](int64_t warp) {
    auto lanes = llvm::MutableArrayRef(block.threads)
                     .drop_front(warp * kWarpSize)
                     .take_front(kWarpSize);
    return exhaust(lanes.size(),
                   [&](int64_t lane) { return advance(lanes[lane]); });
  });
}

static std::string describeDeadlock(const Thread &thread) {
  std::string text =
      formatv("{0}: waits for ever at the {1} at {2}: ", describe(thread),
              thread.waitingAt, thread.where);
  if (const Rendezvous *rendezvous = thread.rendezvous)
    return formatv("{0}only {1} of {2} threads reach it", text,
                   rendezvous->arrived, rendezvous->expected);
  if (const PhaseBarrier *barrier = thread.phaseBarrier)
    return formatv("{0}phase {1} lacks {2} arrivals and {3} bytes", text,
                   barrier->phases, barrier->missingArrivals,
                   barrier->missingBytes);
  return formatv("{0}only {1} of {2} bytes are sent", text,
                 thread.mbarrier->receivedBytes,
                 thread.mbarrier->expectedBytes);
}

/// Explains why nothing can run, unless the kernel has ended well.
Error Scheduler::checkEnd() const {
  if (!machine.fault.empty())
    return createStringError(machine.fault);
  for (const Cluster &cluster : machine.clusters) {
    for (const Block &block : cluster.blocks) {
      for (const Thread &thread : block.threads)
        if (thread.status != Thread::Status::Exited)
          return createStringError(describeDeadlock(thread));
      for (const Thread &thread : block.threads)
        for (const Groups &groups : {thread.stores, thread.wgmmas})
          if (groups.finished != groups.started)
            return createStringError(
                describe(thread) +
                ": exits while a TMA store or a wgmma is in flight");
      for (const MBarrier &mbarrier : block.mbarriers)
        if (!mbarrier.inFlight.empty())
          return createStringError(describe(block.threads.front()) +
                                   ": the block exits without waiting for what "
                                   "was sent to it");
    }
  }
  return Error::success();
}

Error Scheduler::run() {
  llvm::SaveAndRestore<Machine *> activation(activeMachine, &machine);
  int64_t resident = launch.cooperative ? product(clusterGrid) : 1;
  int64_t waves = product(clusterGrid) / resident;
  int64_t clusterBlocks = product(launch.cluster);
  for (int64_t wave = 0; wave < waves; ++wave) {
    if (Error error = makeResident(pick(wave, waves), resident))
      return error;
    exhaust(resident * clusterBlocks, [&](int64_t block) {
      Cluster &cluster = machine.clusters[block / clusterBlocks];
      return advance(cluster.blocks[block % clusterBlocks]);
    });
    if (Error error = checkEnd())
      return error;
  }
  return Error::success();
}

Error sim::run(const KernelLaunch &launch, Order order) {
  if (Error error = checkLimits(launch))
    return error;
  return Scheduler(launch, order).run();
}

Error sim::runInBothOrders(const KernelLaunch &launch) {
  auto outputs = llvm::make_filter_range(
      launch.buffers, [](const Buffer &buffer) { return buffer.writable; });
  // These hold the memory before the launch, and then after the first run.
  std::vector<std::vector<char>> copies;
  for (const Buffer &buffer : outputs)
    copies.emplace_back(buffer.begin, buffer.begin + buffer.bytes);

  if (Error error = run(launch, Order::Forward))
    return error;
  for (auto [buffer, copy] : llvm::zip(outputs, copies))
    std::swap_ranges(copy.begin(), copy.end(), buffer.begin);
  if (Error error = run(launch, Order::Reverse))
    return error;

  for (auto [buffer, copy] : llvm::zip(outputs, copies)) {
    auto first = std::mismatch(copy.begin(), copy.end(), buffer.begin).first;
    if (first != copy.end())
      return createStringError(
          formatv("byte {0} of {1} depends on the order in which threads run",
                  first - copy.begin(), buffer.name));
  }
  return Error::success();
}
