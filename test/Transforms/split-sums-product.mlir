// A product's kernel carries no totals. Once they are an op of their own, that
// reads the product too, so the schedule is refused with a reason.
// RUN: not norm-opt %s --norm-to-gpu 2>&1 | FileCheck %s
// CHECK: error: #norm.product<{{.*}} does not fit this op:

!x = tensor<512x256xf16>
!w = tensor<256x256xf16>
!p = tensor<256xf32>
!s = tensor<512xf32>
func.func @f(%a: !x, %w: !w, %x: !x, %r: !s) -> (!x, !p) {
  %zeros = arith.constant dense<0.0> : !x
  %dy = linalg.matmul ins(%a, %w : !x, !w) outs(%zeros : !x) -> !x
  %d:2 = norm.rms_norm_grad %dy, %x rstd(%r) axes = [1]
      {norm.schedule = #norm.product<rows = 64, columns = 256, stages = 4, slots = 2>}
      : (!x, !x, !s) -> (!x, !p)
  return %d#0, %d#1 : !x, !p
}
