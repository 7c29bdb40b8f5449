//===- Passes.td - Passes out of the norm dialect -------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_CONVERSION_PASSES_TD
#define NORMDIALECT_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def NormToLinalgPass : Pass<"norm-to-linalg"> {
  let summary = "Lower norm ops to linalg on tensors";
  let description = [{
    Rewrites named and structured ops with upstream dialects alone. Sums are
    compensated and a mean is corrected in a second pass, so the result is as
    accurate in serial loops as the GPU's kernels are.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
    "::mlir::tensor::TensorDialect"
  ];
}

#endif // NORMDIALECT_CONVERSION_PASSES_TD
