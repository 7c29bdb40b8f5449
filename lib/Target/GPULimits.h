//===- GPULimits.h - Limits that all supported GPUs share -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TARGET_GPULIMITS_H
#define NORMDIALECT_LIB_TARGET_GPULIMITS_H

#include <cstdint>

namespace mlir::norm {

constexpr int64_t kWarpSize = 32;
constexpr int64_t kMaxBlockThreads = 1024;
constexpr int64_t kMaxGridBlocks = INT32_MAX;
constexpr int64_t kMaxStaticSharedBytes = int64_t{48} << 10;

/// What a block can have on any GPU, if it opts in.
constexpr int64_t kMaxSharedBytes = int64_t{227} << 10;

constexpr int64_t kRegistersPerSM = 65536;
/// The least that an SM of any supported chip can run at once.
constexpr int64_t kThreadsPerSM = 1536;

/// Above the portable size of a cluster, the runtime opts in.
constexpr int64_t kPortableClusterBlocks = 8;
constexpr int64_t kMaxClusterBlocks = 16;

/// The widest access to global memory.
constexpr int64_t kVectorBytes = 16;

/// A thread's vectors are unrolled, so this bounds code size and compile time.
constexpr int64_t kMaxVectorsPerThread = 32;

/// One warp merges the splits of a group, with its loads unrolled.
constexpr int64_t kMaxSplits = 2048;
/// A team of a sweep adds up this many rows at most. That keeps the error of
/// its plain running sums within the accuracy bound.
constexpr int64_t kMaxSweepSteps = 32;

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_TARGET_GPULIMITS_H
