//===- CostModel.h - One kernel or two for a matmul and a norm ------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SCHEDULING_GEMM_COSTMODEL_H
#define NORMDIALECT_LIB_SCHEDULING_GEMM_COSTMODEL_H

#include "Scheduling/Gemm/GemmTiling.h"

namespace mlir::norm {

struct GemmChoice {
  /// Null if the matmul is left to cuBLASLt.
  ProductScheduleAttr schedule;
  /// A clause that says why.
  std::string reason;
};

/// Decides whether the op takes in the matmul that it reads. `otherwise` is
/// its schedule if it does not. With `force`, it does wherever it can.
GemmChoice chooseGemmSchedule(const ReductionAnalysis &analysis,
                              const Chip &chip, Attribute otherwise,
                              bool force);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SCHEDULING_GEMM_COSTMODEL_H
