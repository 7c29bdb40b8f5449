//===- Passes.td - Passes within the norm dialect -------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_TRANSFORMS_PASSES_TD
#define NORMDIALECT_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def NormGeneralizePass : Pass<"norm-generalize"> {
  let summary = "Rewrite named ops as norm.generic";
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::math::MathDialect",
    "::mlir::tensor::TensorDialect"
  ];
}

def NormFusePass : Pass<"norm-fuse"> {
  let summary = "Fuse each norm with its neighbours into one norm.generic";
  let description = [{
    Generalizes the named ops, and moves into each the elementwise ops that
    produce its operands or consume its results, and at most one matrix product.
    Elementwise ops are parallel linalg ops, and `arith` or `math` ops on
    tensors. Transposes, broadcasts and reshapes between them fold into maps.

    A producer that has other users becomes one more result. Casts are kept. A
    matrix product accumulates in at least `f32`. A neighbour that stays outside
    gets a remark that says why, and ops that are next to no norm are left
    alone.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::math::MathDialect",
    "::mlir::norm::NormDialect", "::mlir::tensor::TensorDialect"
  ];
  let options = [
    Option<"wholeFunctions", "whole-functions", "bool", "false",
           "Also turn the other elementwise ops and products into norm.generic">,
    Option<"absorb", "absorb", "bool", "true",
           "Merge ops; if false, each becomes a norm.generic of its own">,
    Option<"remarks", "remarks", "bool", "false",
           "Also say in remarks what was fused">
  ];
  let statistics = [
    Statistic<"numAbsorbed", "absorbed", "Ops moved into a norm.generic">
  ];
}

#endif // NORMDIALECT_TRANSFORMS_PASSES_TD
