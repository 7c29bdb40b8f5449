//===- Chip.h - What the compiler knows of a GPU --------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TARGET_CHIP_H
#define NORMDIALECT_LIB_TARGET_CHIP_H

#include "Target/GPULimits.h"
#include "mlir/IR/Location.h"

namespace mlir::norm {

/// An instruction set, such as `sm_80` or `sm_90a`.
struct Architecture {
  /// Returns nothing for any other name, and for one before sm_80.
  static std::optional<Architecture> parse(StringRef name);
  std::string getName() const;

  /// Whether a kernel can start while the one before it drains.
  bool hasDependentLaunch() const { return version >= 90; }

  /// Whether one instruction rounds two floats to 8 bits.
  bool hasFloat8() const { return version >= 89; }

  /// 90 for sm_90a.
  unsigned version = 0;
  /// "a" for code that runs on this version alone, "f" for its family, or
  /// empty.
  StringRef suffix;
};

/// A model of GPU. Its numbers steer the choice of a schedule, and no kernel's
/// correctness depends on them.
struct Chip : Architecture {
  /// Parses an architecture or a model, and any settings after it, as in
  /// `sm_90a`, `h200` or `sm_90a:sms=114`. Reports a failure at `loc`.
  static FailureOr<Chip> parse(StringRef target, Location loc);

  int64_t numSMs = 0;
  int64_t l2Bytes = 0;
  /// Of the memory, in GB/s.
  int64_t bandwidth = 0;
  /// What a block can have, if it opts in.
  int64_t sharedBytes = 0;
  int64_t maxClusterBlocks = 0;

  // The rest is fitted to measurements. Sizes are those of an op's input.

  /// A second pass finds this in L2, if the results do not displace it.
  int64_t cacheBytes = 0;
  /// The same for the next kernel. The halves of L2 copy each other's lines.
  int64_t usableCacheBytes = 0;
  /// What L2 still has after a pass through more than it holds.
  int64_t retainedBytes = 0;
  /// What the registers and the shared memory of all SMs hold.
  int64_t onChipBytes = 0;
  /// A smaller input needs more blocks than it needs efficient ones.
  int64_t fillBytes = 0;
  /// Blocks that hold rows take this in one wave, however many registers they
  /// have; and this in several, however few.
  int64_t oneWaveBytes = 0, manyWavesBytes = 0;
  /// Up to this, the latency of a block shows in that of the kernel.
  int64_t latencyBytes = 0;
  /// From this on, holding the input on the chip pays for a grid's barriers.
  int64_t minGridBytes = 0;
  /// Below this, merging takes much of a split's time, and reading again
  /// little.
  int64_t smallSplitBytes = 0;
  /// From this on, a thread of a sweep takes two loads of each input.
  int64_t longSweepBytes = 0;
  /// What the memory could move while a grid merges its statistics.
  int64_t barrierBytes = 0;
  /// A grid's second kernel wins back its launch on this much.
  int64_t sequelBytes = 0;
  /// For rows that a few threads hold: the vectors that each would best have,
  /// and the warps of a block.
  int64_t rowVectors = 0, rowWarps = 0;
  /// The most threads per row with which moments of 16-bit data gain from
  /// `preload`.
  int64_t preloadThreads = 0;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_TARGET_CHIP_H
