// RUN: norm-opt %s --norm-to-linalg -o %t.linalg.mlir
// RUN: FileCheck %s --input-file=%t.linalg.mlir --implicit-check-not=norm.
// RUN: norm-run %t.linalg.mlir --target=cpu --no-raise --entry=huge \
// RUN:   | FileCheck %s --check-prefix=VALUES

// The usual exponents need no libdevice in the wide form either.
// RUN: env CUDA_HOME= PATH=%build/bin norm-compile %s --target=sm_80 --emit=ptx -o %t.ptx

// The wide form runs under a condition, and has no temporary.
// CHECK-LABEL: @floats
// CHECK-NOT: f64
// CHECK: scf.if
// CHECK: scf.for
// CHECK: tensor.extract %arg0
// CHECK: arith.extf {{.*}} to f64
// CHECK-NOT: linalg.generic
func.func @floats(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %y:2 = norm.lrn %x axis = 1 window = [2, 2] alpha = 2.0e-5 beta = 0.75 k = 1.0
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4x8xf32>)
  return %y#0 : tensor<4x8xf32>
}

// No f16 can need it.
// CHECK-LABEL: @halves
// CHECK-NOT: scf.if
func.func @halves(%x: tensor<4x8xf16>) -> tensor<4x8xf16> {
  %y:2 = norm.lrn %x axis = 1 window = [2, 2] alpha = 2.0e-5 beta = 0.75 k = 1.0
      : (tensor<4x8xf16>) -> (tensor<4x8xf16>, tensor<4x8xf32>)
  return %y#0 : tensor<4x8xf16>
}

// CHECK-LABEL: @huge
// VALUES: result 0 (2x2 f64): 0.6 -0.8 0.6 0.8
// VALUES: result 1 (2x2 f64): 1.28e-201 9.6e-202 0.128 -0.096
func.func @huge() -> (tensor<2x2xf64>, tensor<2x2xf64>) {
  %x = arith.constant dense<[[3.0e200, -4.0e200], [3.0, 4.0]]> : tensor<2x2xf64>
  %dy = arith.constant dense<[[1.0, 0.0], [1.0, 0.0]]> : tensor<2x2xf64>
  %y:2 = norm.lrn %x axis = 1 window = [1, 1] alpha = 1.0 beta = 0.5 k = 0.0
      : (tensor<2x2xf64>) -> (tensor<2x2xf64>, tensor<2x2xf64>)
  %dx = norm.lrn_grad %dy, %x axis = 1 window = [1, 1] alpha = 1.0 beta = 0.5 k = 0.0
      : (tensor<2x2xf64>, tensor<2x2xf64>) -> tensor<2x2xf64>
  return %y#0, %dx : tensor<2x2xf64>, tensor<2x2xf64>
}
