//===- Chip.h - What the compiler knows of a GPU --------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TARGET_CHIP_H
#define NORMDIALECT_LIB_TARGET_CHIP_H

#include "Target/GPULimits.h"
#include "mlir/IR/Diagnostics.h"

namespace mlir::norm {

/// A GPU architecture. The sizes are those of its flagship; they steer the
/// choice of a schedule, and no kernel's correctness depends on them.
struct Chip {
  /// Parses a name such as `sm_80` or `sm_90a`, from sm_80 on.
  static std::optional<Chip> parse(StringRef name) {
    unsigned version = 0;
    if (!name.consume_front("sm_") || name.consumeInteger(10, version) ||
        version < 80)
      return std::nullopt;
    for (StringRef suffix : {"", "a", "f"})
      if (name == suffix)
        return Chip{version, suffix};
    return std::nullopt;
  }

  /// Likewise, and reports any other name at `loc`.
  static FailureOr<Chip> parse(StringRef name, Location loc) {
    if (std::optional<Chip> chip = parse(name))
      return *chip;
    return emitError(loc) << "unsupported chip '" << name
                          << "'; expected sm_80 or later, such as sm_90a";
  }

  std::string getName() const {
    return ("sm_" + Twine(version) + suffix).str();
  }

  /// Only the data-centre chips go beyond the portable 8.
  int64_t getMaxClusterBlocks() const {
    if (version < 90)
      return 1;
    return version < 110 ? kMaxClusterBlocks : kPortableClusterBlocks;
  }

  /// Whether a kernel can start while the one before it drains.
  bool hasDependentLaunch() const { return version >= 90; }

  /// The shared memory that a block can have.
  int64_t getSharedBytes() const {
    if (version == 80 || version == 87)
      return 163 << 10;
    return version >= 90 && version < 120 ? kMaxSharedBytes : 99 << 10;
  }

  int64_t getNumSMs() const { return version < 90 ? 108 : 132; }

  /// 90 for sm_90a.
  unsigned version;
  /// "a" for code that runs on this chip alone, "f" for its family, or empty.
  StringRef suffix;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_TARGET_CHIP_H
