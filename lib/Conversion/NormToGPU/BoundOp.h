//===- BoundOp.h - The buffers of an op -----------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_BOUNDOP_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_BOUNDOP_H

#include "Analysis/ReductionAnalysis.h"
#include "Conversion/Host/HostBuilder.h"
#include "Conversion/NormToGPU/Placement.h"
#include "Conversion/NormToGPU/Subroutines.h"

namespace mlir::norm {

/// A `norm.generic` with the buffers of its operands.
struct BoundOp {
  /// Without a `placement`, each operand has a buffer of its own. Unless
  /// `readsOnce`, several blocks may read an element, so no result takes its
  /// place.
  BoundOp(HostBuilder &host, const ReductionAnalysis &analysis,
          Placement *placement = nullptr, bool readsOnce = true);

  /// Has the buffers of `other`, for a narrower view of the same op.
  BoundOp(const BoundOp &other, const ReductionAnalysis &analysis);

  /// Returns what the results' buffers hold from here on. A result in pieces
  /// has a null tensor.
  SmallVector<Value> getTensors(HostBuilder &host) const;

  const ReductionAnalysis &analysis;
  std::vector<Operand> inputs, results;
  /// Whether the full-size results are so narrow that `exp` and division may be
  /// a few units in the last place of an f32 off.
  bool isLowPrecision;
  /// Shared by all the kernels of the op.
  std::shared_ptr<Subroutines> subroutines;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_BOUNDOP_H
