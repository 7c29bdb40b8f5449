//===- Prologue.h - A norm in front of a matmul ---------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SCHEDULING_GEMM_PROLOGUE_H
#define NORMDIALECT_LIB_SCHEDULING_GEMM_PROLOGUE_H

#include "Scheduling/Gemm/FusedGemm.h"
#include "Scheduling/Tiling.h"

namespace mlir::norm {

/// The norm whose result is the left factor of a `FusedGemm`. That kernel can
/// compute it into shared memory, in place of loading it.
struct Prologue {
  /// Fails with the reason why it cannot.
  static llvm::Expected<Prologue> match(const FusedGemm &fused);

  /// Returns how a warpgroup lies over `rows` rows of `width` elements. A
  /// thread holds up to `mostVectors` vectors, if any tiling allows that.
  static Tiling getTiling(int64_t rows, int64_t width, int64_t mostVectors);

  ReductionAnalysis analysis;
  /// The index of the result that is the factor.
  unsigned result;
};

/// Returns the op that a kernel of the `#norm.product` on `op` computes as its
/// prologue, or null.
GenericOp findPrologue(GenericOp op);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SCHEDULING_GEMM_PROLOGUE_H
