//===- PassStatistics.h - Pass statistics in any build of MLIR ------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_PASSSTATISTICS_H
#define NORMDIALECT_LIB_TRANSFORMS_PASSSTATISTICS_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Statistic.h"
#include "llvm/ADT/StringRef.h"

namespace mlir::norm {

/// Use this in place of `+=`. An MLIR without assertions leaves a statistic
/// uninitialized, while the operator that code with assertions inlines reads
/// it.
void addTo(llvm::Statistic &statistic, uint64_t count);

struct PassCount {
  StringRef name;
  unsigned count;
};

/// Prints `counts` to standard error if `isRequested`, or if the program was
/// given `--mlir-pass-statistics` and MLIR cannot print them itself. That is so
/// wherever it was built without assertions, as distributions do.
void printStatistics(StringRef pass, ArrayRef<PassCount> counts,
                     bool isRequested);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_TRANSFORMS_PASSSTATISTICS_H
