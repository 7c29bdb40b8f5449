//===- Sizes.h - The sizes that several heuristics share ------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SCHEDULING_SIZES_H
#define NORMDIALECT_LIB_SCHEDULING_SIZES_H

#include "Target/GPULimits.h"
#include "llvm/Support/MathExtras.h"

namespace mlir::norm {

/// The threads of a block. A medium one may have 255 registers per thread, and
/// a large one 128.
constexpr int64_t kSmallBlock = 128;
constexpr int64_t kMediumBlock = 256;
constexpr int64_t kLargeBlock = 512;

/// Returns the smallest team along a row that has `threads` threads or more.
inline int64_t getThreadsPerRow(int64_t threads) {
  return threads < kWarpSize ? llvm::PowerOf2Ceil(threads)
                             : llvm::alignTo(threads, kWarpSize);
}

/// What the registers and the shared memory of a grid hold, about, and what it
/// reads only once from memory with the help of the cache.
constexpr int64_t kOnChipBytes = int64_t{42} << 20;
constexpr int64_t kMaxReadOnceBytes = int64_t{64} << 20;

/// A block merges this many partial results faster than a kernel is launched,
/// or a grid meets again.
constexpr int64_t kMaxRemergedEntries = 1024;

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SCHEDULING_SIZES_H
