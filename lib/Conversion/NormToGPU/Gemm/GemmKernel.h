//===- GemmKernel.h - One kernel for a matmul and a norm ------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_GEMM_GEMMKERNEL_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_GEMM_GEMMKERNEL_H

#include "Conversion/NormToGPU/Kernel.h"
#include "NormDialect/Dialect/NormSchedules.h"

namespace mlir::norm {

/// Emits and launches the kernels of an op with a `#norm.product`, and returns
/// its results. The op of the matmul is then unused.
FailureOr<SmallVector<Value>> emitFusedGemm(KernelTarget &target, GenericOp op,
                                            ProductScheduleAttr schedule);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_GEMM_GEMMKERNEL_H
