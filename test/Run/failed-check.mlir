// The squares overflow f32, which is past the documented limit. So the result is
// wrong, and the check must say so and write nothing.
//
// RUN: rm -f %t.npy
// RUN: not norm-run %s --target=cpu --check --output=%t.npy 2>&1 | FileCheck %s
// RUN: not ls %t.npy

// CHECK: result 0 (2x4 f32): FAILED, 4 of 8 elements are wrong; [1, {{[0-3]}}] is {{-?0}}, expected
// CHECK: error: the results do not match the reference
func.func @overflow(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %factors = arith.constant dense<[[1.0, 1.0, 1.0, 1.0], [1.0e25, 1.0e25, 1.0e25, 1.0e25]]>
      : tensor<2x4xf32>
  %large = arith.mulf %x, %factors : tensor<2x4xf32>
  %r:2 = norm.rms_norm %large axes = [1] epsilon = 1.0e-6
      : (tensor<2x4xf32>) -> (tensor<2x4xf32>, tensor<2xf32>)
  return %r#0 : tensor<2x4xf32>
}
