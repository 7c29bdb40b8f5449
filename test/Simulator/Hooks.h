//===- Hooks.h - What a lowered kernel calls ------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Every parameter is a pointer or has 64 bits. `where` is a source location as
// text, and `site` tells apart the ops of one kernel.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_TEST_SIMULATOR_HOOKS_H
#define NORMDIALECT_TEST_SIMULATOR_HOOKS_H

#include <cstdint>

namespace mlir::norm::sim {

enum class Index : int64_t {
  ThreadId,
  BlockId,
  BlockDim,
  GridDim,
  ClusterId,
  ClusterBlockId,
  ClusterDim,
  ClusterDimBlocks,
  LaneId
};

enum class ShuffleMode : int64_t { Xor, Up, Down, Idx };

/// Stands for the size that the launch gives.
constexpr int64_t kDynamicBytes = -1;

/// The symbol of a hook is this prefix and its name.
constexpr char kHookPrefix[] = "norm_sim_";

namespace hooks {

int64_t index(Index which, int64_t dimension);

/// Fails unless the launch agrees with what the kernel says of it.
void expectIndex(Index which, int64_t dimension, int64_t value);

/// Returns the block's `number`th buffer of shared memory. All threads ask for
/// all buffers first, in order.
void *shared(int64_t number, int64_t bytes, int64_t alignment);

/// Checks an access at `address`, which was computed from the pointer `base`.
void access(const char *where, char *base, char *address, int64_t bytes,
            int64_t alignment, int64_t isWrite);

/// Faults on zero, which would end the host's process.
void checkDivisor(const char *where, int64_t divisor);

int64_t shuffle(const char *where, int64_t site, ShuffleMode mode, int64_t bits,
                int64_t offset, int64_t width);
/// Returns whether that shuffle reads a lane within `width`.
int64_t isShuffleValid(ShuffleMode mode, int64_t offset, int64_t width);

void barrier(const char *where, int64_t site);
void gridBarrier(const char *where, int64_t site);
void clusterArrive(const char *where, int64_t site);
void clusterWait(const char *where, int64_t site);

void mbarrierInit(const char *where, char *mbarrier, int64_t bytes);
void mbarrierWait(const char *where, char *mbarrier);
void send(const char *where, int64_t bits, int64_t bytes, char *base,
          char *address, char *mbarrier, int64_t rank);

// The ops of PipelineOps.td, in PipelineHooks.cpp. Their shared memory is the
// dynamic buffer.

void warpBarrier(const char *where, int64_t site);
void partialBarrier(const char *where, int64_t team, int64_t site,
                    int64_t threads);

void phaseInit(const char *where, char *barrier, int64_t arrivals);
/// Does nothing unless `arrives`. The phase then also waits for `bytes`.
void phaseArrive(const char *where, char *barrier, int64_t arrives,
                 int64_t bytes);
void phaseArriveIn(const char *where, char *barrier, int64_t rank,
                   int64_t arrives);
void phaseWait(const char *where, char *barrier, int64_t parity);
void phaseSend(const char *where, int64_t bits, char *target, char *barrier,
               int64_t rank);

/// A map is a `normrt::TiledMatrix`.
void tmaLoad(const char *where, const char *map, int64_t row, int64_t column,
             char *target, char *barrier, int64_t blocks);
void tmaStore(const char *where, const char *map, int64_t row, int64_t column,
              char *source);
void tmaWait(int64_t pending);
void proxyFence();

void moveMatrices(const char *where, int64_t site, char *row, uint32_t *words,
                  int64_t isWrite);
/// Adds to `count` sums.
void wgmma(const char *where, float *sums, int64_t count, int64_t lhs,
           int64_t rhs, int64_t isBF16, int64_t isTransposed, int64_t rows);
void wgmmaCommit();
void wgmmaWait(int64_t pending);

} // namespace hooks
} // namespace mlir::norm::sim

#endif // NORMDIALECT_TEST_SIMULATOR_HOOKS_H
