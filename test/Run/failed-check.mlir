// The sum of dy overflows f32, which is past the documented limit. So the result
// is wrong, and the check must say so and write nothing.
//
// RUN: rm -f %t.npy
// RUN: not norm-run %s --target=cpu --check --output=%t.npy 2>&1 | FileCheck %s
// RUN: not ls %t.npy

// CHECK: result 0 (2x4 f32): FAILED, 4 of 8 elements are wrong; [1, {{[0-3]}}] is {{-?(nan|inf)}}, expected
// CHECK: error: the results do not match the reference
!x = tensor<2x4xf32>
!s = tensor<2xf32>
func.func @overflow(%x: !x) -> !x {
  %dy = arith.constant dense<[[1.0, 2.0, 3.0, 4.0], [1.0e38, 1.1e38, 1.2e38, 1.3e38]]> : !x
  %r:3 = norm.layer_norm %x axes = [1] epsilon = 1.0 : (!x) -> (!x, !s, !s)
  %d:3 = norm.layer_norm_grad %dy, %x mean(%r#1) rstd(%r#2) axes = [1]
      : (!x, !x, !s, !s) -> (!x, tensor<4xf32>, tensor<4xf32>)
  return %d#0 : !x
}
