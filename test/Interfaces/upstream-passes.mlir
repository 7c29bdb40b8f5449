// One command runs upstream's TOSA, transform, bufferization, linalg and GPU
// passes together with ours.

// REQUIRES: build-tree
// RUN: norm-opt %s --pass-pipeline="builtin.module( \
// RUN:   func.func(tosa-to-linalg, norm-to-linalg), transform-interpreter, \
// RUN:   one-shot-bufferize{bufferize-function-boundaries}, \
// RUN:   func.func(convert-linalg-to-parallel-loops, gpu-map-parallel-loops), \
// RUN:   convert-parallel-loops-to-gpu, gpu-kernel-outlining)" \
// RUN:   | FileCheck %s --implicit-check-not=tosa. --implicit-check-not=linalg.

// CHECK: func.func @f(%{{.*}}: memref<8x64xf32
// CHECK: gpu.launch_func
// CHECK: gpu.module
// CHECK: transform.named_sequence
module attributes {transform.with_named_sequence} {
  func.func @f(%x: tensor<8x64xf32>) -> tensor<8x64xf32> {
    %t = tosa.tanh %x : (tensor<8x64xf32>) -> tensor<8x64xf32>
    %y, %rstd = norm.rms_norm %t axes = [1] epsilon = 1.0e-6
        : (tensor<8x64xf32>) -> (tensor<8x64xf32>, tensor<8xf32>)
    return %y : tensor<8x64xf32>
  }

  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root
        : (!transform.any_op) -> !transform.any_op
    transform.apply_cse to %f : !transform.any_op
    transform.yield
  }
}
