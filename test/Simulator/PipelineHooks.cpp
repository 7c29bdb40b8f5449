//===- PipelineHooks.cpp - The hooks of a GEMM's pipeline -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// An asynchronous operation takes effect at once, and `Ordering` faults on any
// access that could tell.
//
//===----------------------------------------------------------------------===//

#include "Runtime/CodeABI.h"
#include "Simulator/HookSupport.h"
#include "Simulator/Hooks.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/bit.h"
#include <cmath>
#include <cstring>

using namespace mlir::norm;
using namespace mlir::norm::sim;

constexpr int64_t kLineBytes = 128, kUnitBytes = 16, kSwizzleLines = 8;
constexpr int64_t kElementBytes = 2;

static SharedBuffer &getShared(Block &block = *self().block) {
  return block.shared.back();
}

static Ordering &getOrdering() {
  Cluster &cluster = *self().block->cluster;
  if (!cluster.ordering)
    cluster.ordering = std::make_unique<Ordering>(cluster);
  return *cluster.ordering;
}

static int64_t locate(const char *what, const char *where, const char *address,
                      int64_t bytes, int64_t alignment) {
  return checkAccess(what, where, &getShared(), address, bytes, alignment);
}

static int64_t swizzle(int64_t offset, int64_t lineBytes = kLineBytes) {
  return offset ^ (offset / kLineBytes * kUnitBytes % lineBytes);
}

//===----------------------------------------------------------------------===//
// Threads
//===----------------------------------------------------------------------===//

static Warp &getWarp() {
  return self().block->warps[self().number / kWarpSize];
}

void hooks::warpBarrier(const char *where, int64_t site) {
  meet(getWarp().shuffle, kWarpSize, "warp barrier", where, site, [] {});
}

void hooks::partialBarrier(const char *where, int64_t team, int64_t site,
                           int64_t threads) {
  Block &block = *self().block;
  llvm::SmallVector<int64_t> &warps = block.teams[team].second;
  if (self().number % kWarpSize == 0)
    warps.push_back(self().number / kWarpSize);
  meet(block.teams[team].first, threads, "barrier", where, site, [&] {
    getOrdering().synchronize(block, warps);
    warps.clear();
  });
}

//===----------------------------------------------------------------------===//
// Barriers with phases
//===----------------------------------------------------------------------===//

static int64_t locateBarrier(const char *where, const char *barrier) {
  return locate("barrier", where, barrier, sizeof(int64_t), sizeof(int64_t));
}

static PhaseBarrier &findBarrier(const char *what, const char *where,
                                 const char *address,
                                 Block &block = *self().block) {
  Ordering &ordering = getOrdering();
  PhaseBarrier *barrier =
      ordering.findBarrier(block, locateBarrier(where, address));
  auto isPast = [&](Event event) {
    return event.agent == ordering.getAgent(Actor::Threads) ||
           ordering.getClock()[event.agent] >= event.time;
  };
  if (!barrier ||
      !(&block == self().block ? isPast(barrier->initialization)
                               : self().clusterWaits >= barrier->publishedBy))
    fault("the {0} at {1} comes before its barrier is known to be initialized",
          what, where);
  return *barrier;
}

/// Returns the end of the current phase.
static Event getEnd(const PhaseBarrier &barrier) {
  return {barrier.agent, uint32_t(barrier.phases + 1)};
}

static void endPhaseIfComplete(PhaseBarrier &barrier) {
  if (barrier.missingArrivals != 0 || barrier.missingBytes != 0)
    return;
  barrier.arrived[barrier.agent] = ++barrier.phases;
  barrier.released = barrier.arrived;
  barrier.missingArrivals = barrier.arrivals;
}

static void deliver(PhaseBarrier &barrier, int64_t bytes) {
  getOrdering().release(barrier.arrived);
  barrier.missingBytes -= bytes;
  endPhaseIfComplete(barrier);
}

void hooks::phaseInit(const char *where, char *barrier, int64_t arrivals) {
  int64_t offset = locateBarrier(where, barrier);
  if (getOrdering().findBarrier(*self().block, offset))
    fault("the barrier at {0} is initialized twice", where);
  getOrdering().addBarrier(*self().block, offset, arrivals,
                           self().clusterArrivals + 1);
}

static void countArrival(const char *where, PhaseBarrier &barrier,
                         int64_t bytes) {
  if (--barrier.missingArrivals < 0)
    fault("the arrival at {0} is one more than its phase has, which still "
          "waits for {1} bytes",
          where, barrier.missingBytes);
  deliver(barrier, -bytes);
}

void hooks::phaseArrive(const char *where, char *address, int64_t arrives,
                        int64_t bytes) {
  if (arrives)
    countArrival(where, findBarrier("arrival", where, address), bytes);
}

void hooks::phaseArriveIn(const char *where, char *address, int64_t rank,
                          int64_t arrives) {
  if (arrives)
    countArrival(
        where, findBarrier("arrival", where, address, getReceiver(where, rank)),
        /*bytes=*/0);
}

void hooks::phaseWait(const char *where, char *address, int64_t parity) {
  PhaseBarrier &barrier = findBarrier("wait", where, address);
  self().rendezvous = nullptr;
  self().phaseBarrier = &barrier;
  // Two phases may end before the thread looks again, and then it misses both.
  while (barrier.phases % 2 == parity)
    pauseUntil(barrier.phases, barrier.phases + 1, "barrier", where);
  self().phaseBarrier = nullptr;
  Clock &clock = getOrdering().getClock();
  if (clock[barrier.agent] < barrier.phases)
    clock.join(barrier.released);
}

void hooks::phaseSend(const char *where, int64_t bits, char *target,
                      char *address, int64_t rank) {
  Block &receiver = getReceiver(where, rank);
  PhaseBarrier &barrier = findBarrier("send", where, address, receiver);
  int64_t offset = locate("send", where, target, sizeof(float), sizeof(float));
  getOrdering().access("send", where, receiver, offset, sizeof(float),
                       getEnd(barrier), /*isWrite=*/true);
  std::memcpy(getShared(receiver).begin + offset, &bits, sizeof(float));
  deliver(barrier, sizeof(float));
}

//===----------------------------------------------------------------------===//
// TMA
//===----------------------------------------------------------------------===//

/// Copies a box between `map` and shared memory at once. `event` is when the
/// hardware would be known to have, so an earlier use is a race.
static int64_t copyBox(const char *what, const char *where, const char *map,
                       int32_t row, int32_t column, char *lines, Event event,
                       bool isLoad, Block &block = *self().block) {
  const auto &matrix = *reinterpret_cast<const normrt::TiledMatrix *>(map);
  int64_t lineBytes = matrix.boxColumns * kElementBytes;
  int64_t bytes = matrix.boxRows * lineBytes;
  int64_t offset = locate(what, where, lines, bytes, kSwizzleLines * lineBytes);
  getOrdering().access(what, where, block, offset, bytes, event,
                       /*isWrite=*/isLoad, /*needsFence=*/true);

  char *data = static_cast<char *>(matrix.data);
  const Buffer *buffer = findGlobal(data);
  if (buffer && !isLoad && !buffer->writable)
    fault("the {0} at {1} changes {2}, which is read-only", what, where,
          buffer->name);
  for (int64_t line = 0; line < matrix.boxRows; ++line) {
    for (int64_t index = 0; index < matrix.boxColumns; ++index) {
      int64_t i = row + line, j = column + index;
      char *element =
          getShared(block).begin +
          swizzle(offset + line * lineBytes + index * kElementBytes, lineBytes);
      if (i < 0 || i >= matrix.rows || j < 0 || j >= matrix.columns) {
        if (isLoad)
          std::memset(element, 0, kElementBytes);
        continue;
      }
      char *global = data + (i * matrix.rowStride + j) * kElementBytes;
      checkAccess(what, where, buffer, global, kElementBytes, kElementBytes);
      std::memcpy(isLoad ? element : global, isLoad ? global : element,
                  kElementBytes);
    }
  }
  return bytes;
}

void hooks::tmaLoad(const char *where, const char *map, int64_t row,
                    int64_t column, char *target, char *address,
                    int64_t blocks) {
  for (int64_t rank = 0; rank < blocks; ++rank) {
    Block &block = blocks > 1 ? getReceiver(where, rank) : *self().block;
    PhaseBarrier &barrier = findBarrier("TMA load", where, address, block);
    deliver(barrier,
            copyBox("TMA load", where, map, int32_t(row), int32_t(column),
                    target, getEnd(barrier), /*isLoad=*/true, block));
  }
}

void hooks::tmaStore(const char *where, const char *map, int64_t row,
                     int64_t column, char *source) {
  Event event = {getOrdering().getAgent(Actor::Stores),
                 ++self().stores.started};
  copyBox("TMA store", where, map, int32_t(row), int32_t(column), source, event,
          /*isLoad=*/false);
}

static void waitForGroups(Groups &groups, Actor actor, int64_t pending) {
  groups.finished =
      std::max<int64_t>(groups.finished, groups.started - pending);
  uint32_t &known = getOrdering().getClock()[getOrdering().getAgent(actor)];
  known = std::max(known, groups.finished);
}

void hooks::tmaWait(int64_t pending) {
  waitForGroups(self().stores, Actor::Stores, pending);
}

void hooks::proxyFence() {
  Ordering &ordering = getOrdering();
  Clock &clock = ordering.getClock();
  uint32_t time = ++clock[ordering.getAgent(Actor::Threads)];
  clock[ordering.getAgent(Actor::FencedThreads)] = time;
}

//===----------------------------------------------------------------------===//
// Tensor cores
//===----------------------------------------------------------------------===//

void hooks::moveMatrices(const char *where, int64_t site, char *row,
                         uint32_t *words, int64_t isWrite) {
  constexpr int64_t kMatrices = 4, kRows = 8, kRowWords = 4;
  const char *what = isWrite ? "matrix store" : "matrix load";
  int64_t lane = self().number % kWarpSize;
  Warp &warp = getWarp();
  warp.offered[lane] = locate(what, where, row, kUnitBytes, kUnitBytes);
  getOrdering().access(what, where, *self().block, warp.offered[lane],
                       kUnitBytes, getOrdering().now(), isWrite);
  meet(warp.shuffle, kWarpSize, what, where, site,
       [&] { warp.exchanged = warp.offered; });
  for (int64_t matrix = 0; matrix < kMatrices; ++matrix) {
    char *start =
        getShared().begin + warp.exchanged[matrix * kRows + lane / kRowWords];
    uint32_t &word = reinterpret_cast<uint32_t *>(start)[lane % kRowWords];
    (isWrite ? word : words[matrix]) = isWrite ? words[matrix] : word;
  }
}

namespace {
/// A factor of a wgmma, by its index along M or N.
class Factor {
public:
  static constexpr int64_t kDepth = 16;

  Factor(int64_t descriptor, bool isTransposed) : isTransposed(isTransposed) {
    // The address is the host's, of which the descriptor has the lowest bits.
    constexpr int64_t kFieldMask = 0x3fff;
    auto origin = int64_t(uintptr_t(getShared().begin) / kUnitBytes);
    start = ((descriptor - origin) & kFieldMask) * kUnitBytes;
    boxBytes = (descriptor >> 16 & kFieldMask) * kUnitBytes;
  }

  int64_t getOffset(int64_t index, int64_t k) const {
    constexpr int64_t kLineElements = kLineBytes / kElementBytes;
    return swizzle(start +
                   (isTransposed
                        ? index / kLineElements * boxBytes + k * kLineBytes +
                              index % kLineElements * kElementBytes
                        : index * kLineBytes + k * kElementBytes));
  }

  /// Notes a read of `count` indices from `first` on, by the running group.
  void check(const char *where, int64_t first, int64_t count) const {
    constexpr int64_t kUnitElements = kUnitBytes / kElementBytes;
    Ordering &ordering = getOrdering();
    Event event = {ordering.getAgent(Actor::TensorCores),
                   self().wgmmas.started + 1};
    for (int64_t index = first; index < first + count;
         index += isTransposed ? kUnitElements : 1) {
      for (int64_t k = 0; k < kDepth; k += isTransposed ? 1 : kUnitElements) {
        int64_t offset =
            locate("wgmma", where, getShared().begin + getOffset(index, k),
                   kUnitBytes, kUnitBytes);
        ordering.access("wgmma", where, *self().block, offset, kUnitBytes,
                        event, /*isWrite=*/false, /*needsFence=*/true);
      }
    }
  }

  std::array<float, kDepth> read(int64_t index, bool isBF16) const {
    static const std::vector<float> halves = [] {
      std::vector<float> all;
      for (uint64_t bits = 0; bits <= UINT16_MAX; ++bits)
        all.push_back(
            llvm::APFloat(llvm::APFloat::IEEEhalf(), llvm::APInt(16, bits))
                .convertToFloat());
      return all;
    }();
    const char *shared = getShared().begin;
    std::array<float, kDepth> values;
    for (int64_t k = 0; k < kDepth; ++k) {
      uint32_t bits =
          *reinterpret_cast<const uint16_t *>(shared + getOffset(index, k));
      values[k] = isBF16 ? llvm::bit_cast<float>(bits << 16) : halves[bits];
    }
    return values;
  }

private:
  bool isTransposed;
  int64_t start, boxBytes;
};
} // namespace

void hooks::wgmma(const char *where, float *sums, int64_t count, int64_t lhs,
                  int64_t rhs, int64_t isBF16, int64_t isTransposed,
                  int64_t numRows) {
  constexpr int64_t kWarpRows = 16, kGroupWarps = 4, kQuad = 4;
  Factor left(lhs, /*isTransposed=*/false), right(rhs, isTransposed);
  int64_t lane = self().number % kWarpSize;
  int64_t first = self().number / kWarpSize % kGroupWarps * kWarpRows;
  // The first lane to get here checks the factors for the whole warp.
  if (Warp &warp = getWarp(); ++self().numWgmmas > warp.numWgmmas) {
    warp.numWgmmas = self().numWgmmas;
    left.check(where, first, std::min(kWarpRows, numRows - first));
    right.check(where, 0, 2 * count);
  }
  if (first >= numRows) {
    std::fill_n(sums, count, NAN);
    return;
  }

  std::array rows = {left.read(first + lane / kQuad, isBF16),
                     left.read(first + lane / kQuad + kWarpRows / 2, isBF16)};
  for (int64_t own = 0; own < count / 2; ++own) {
    auto column =
        right.read(own / 2 * 2 * kQuad + lane % kQuad * 2 + own % 2, isBF16);
    for (int64_t row : {0, 1}) {
      double sum = 0;
      for (auto [a, b] : llvm::zip_equal(rows[row], column))
        sum += double(a) * b;
      float &total = sums[own / 2 * 4 + row * 2 + own % 2];
      total = first + row * kWarpRows / 2 < numRows ? float(total + sum) : NAN;
    }
  }
}

void hooks::wgmmaCommit() { ++self().wgmmas.started; }

void hooks::wgmmaWait(int64_t pending) {
  waitForGroups(self().wgmmas, Actor::TensorCores, pending);
}
