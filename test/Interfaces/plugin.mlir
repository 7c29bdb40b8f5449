// mlir-opt gives what norm-opt gives, with either flag or both.

// RUN: norm-opt %s --norm-fuse > %t.fused
// RUN: %mlir-opt %s --pass-pipeline='builtin.module(func.func(norm-fuse))' | diff %t.fused -
// RUN: norm-opt %s --norm-to-nvvm=chip=sm_80 > %t.nvvm
// RUN: %mlir-opt %s --load-pass-plugin=%build/lib/NormPlugin.so \
// RUN:   --pass-pipeline='builtin.module(norm-to-nvvm{chip=sm_80})' | diff %t.nvvm -

// RUN: %mlir-opt %s --inline | FileCheck %s

!x = tensor<8x32xf32>

func.func private @layer(%x: !x) -> !x {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-6 : (!x) -> (!x, tensor<8xf32>)
  %z = norm.generic domain = [8, 32] ins(%y#0)
      input_maps = [affine_map<(m, n) -> (m, n)>]
      result_maps = [affine_map<(m, n) -> (m, n)>] {
  ^bb0(%element: f32):
    %mean, %variance = norm.moments %element over [1] : f32
    %centred = arith.subf %element, %mean : f32
    norm.yield %centred : f32
  } : (!x) -> !x
  return %z : !x
}

// CHECK-NOT: @layer
// CHECK: func.func @twice
// CHECK: norm.rms_norm
// CHECK: norm.generic
// CHECK: norm.rms_norm
// CHECK: norm.generic
// CHECK-NOT: call
func.func @twice(%x: !x) -> !x {
  %0 = call @layer(%x) : (!x) -> !x
  %1 = call @layer(%0) : (!x) -> !x
  return %1 : !x
}
