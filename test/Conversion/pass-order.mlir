// Bad options, and passes that run too early, are errors that name the cause.
// RUN: not norm-opt %s --norm-to-gpu=chip=sm_70 2>&1 | FileCheck %s --check-prefix=CHIP
// RUN: not norm-opt %s --norm-to-gpu=schedule=fast 2>&1 | FileCheck %s --check-prefix=NAME
// RUN: not norm-opt %s --norm-fuse --norm-select-schedule 2>&1 | FileCheck %s --check-prefix=SPLIT
// RUN: not norm-opt %s --norm-generalize --norm-emit-kernels 2>&1 | FileCheck %s --check-prefix=SELECT
// RUN: not norm-opt %s --norm-fuse="whole-functions absorb=false" --norm-emit-kernels 2>&1 \
// RUN:   | FileCheck %s --check-prefix=COPY

// CHIP: error: unknown target 'sm_70'; a GPU is an architecture from sm_80 on
// NAME: error: unknown schedule 'fast'; expected one of
// SPLIT: error: no GPU schedule takes this op: its product has not been split off
// SELECT: error: this op has no schedule; run --norm-select-schedule first
// COPY: error: the operands of this product need a copy; run --norm-split-products first

!m = tensor<8x8xf32>
func.func @f(%x: !m {norm.strides = array<i64: 16, 2>}) -> !m {
  %empty = tensor.empty() : !m
  %product = linalg.matmul ins(%x, %x : !m, !m) outs(%empty : !m) -> !m
  %y:2 = norm.rms_norm %product axes = [1] epsilon = 0.5 : (!m) -> (!m, tensor<8xf32>)
  return %y#0 : !m
}
