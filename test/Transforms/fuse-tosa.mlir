// RUN: norm-opt %s --norm-fuse --verify-diagnostics | FileCheck %s
// The fused TOSA must compute what upstream's lowering of it computes.
// RUN: norm-opt %s --norm-fuse -o %t.mlir 2> /dev/null
// RUN: %if numpy %{ %python %S/Inputs/same_results.py %s %t.mlir %t \
// RUN:     dense_layer every_op dynamic_reshape %}

!i = tensor<1xi8>
!z = tensor<1xf32>

// CHECK-LABEL: @dense_layer
// CHECK-NOT:   tosa.{{matmul|transpose|add|clamp}}
// CHECK:       norm.generic
// CHECK:         norm.dot
// CHECK:         arith.maximumf
// CHECK:         norm.scaled_moments
// CHECK:         math.exp
// CHECK-NOT:   tosa.{{sigmoid|mul}}
func.func @dense_layer(%x: tensor<1x6x8xf32>, %w: tensor<1x4x8xf32>,
                       %b: tensor<1x1x4xf32>) -> tensor<2x3x4xf32> {
  %shift = "tosa.const"() <{values = dense<0> : !i}> : () -> !i
  %zero = "tosa.const"() <{values = dense<0.0> : !z}> : () -> !z
  %shape = tosa.const_shape {values = dense<[2, 3, 4]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %0 = tosa.transpose %w {perms = array<i32: 0, 2, 1>} : (tensor<1x4x8xf32>) -> tensor<1x8x4xf32>
  %1 = tosa.matmul %x, %0, %zero, %zero : (tensor<1x6x8xf32>, tensor<1x8x4xf32>, !z, !z) -> tensor<1x6x4xf32>
  %2 = tosa.reshape %1, %shape : (tensor<1x6x4xf32>, !tosa.shape<3>) -> tensor<2x3x4xf32>
  %3 = tosa.add %2, %b : (tensor<2x3x4xf32>, tensor<1x1x4xf32>) -> tensor<2x3x4xf32>
  %4 = tosa.clamp %3 {min_val = 0.0 : f32, max_val = 6.0 : f32} : (tensor<2x3x4xf32>) -> tensor<2x3x4xf32>
  %y, %mean, %rstd = norm.layer_norm %4 axes = [2] epsilon = 1.0e-2
      : (tensor<2x3x4xf32>) -> (tensor<2x3x4xf32>, tensor<2x3xf32>, tensor<2x3xf32>)
  %5 = tosa.sigmoid %y : (tensor<2x3x4xf32>) -> tensor<2x3x4xf32>
  %6 = tosa.mul %y, %5, %shift : (tensor<2x3x4xf32>, tensor<2x3x4xf32>, !i) -> tensor<2x3x4xf32>
  return %6 : tensor<2x3x4xf32>
}

!x = tensor<3x8xf32>
!m = tensor<3x8xi1>

// CHECK-LABEL: @every_op
// CHECK-NOT:   tosa.
// CHECK:       return
func.func @every_op(%x: !x, %row: tensor<1x8xf32>, %n: tensor<3x8xi32>) -> tensor<3x8xf64> {
  %zero = "tosa.const"() <{values = dense<0.0> : !z}> : () -> !z
  %two = "tosa.const"() <{values = dense<2.0> : tensor<1x1xf32>}> : () -> tensor<1x1xf32>
  %times = tosa.const_shape {values = dense<[3, 1]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %y, %rstd = norm.rms_norm %x axes = [1] epsilon = 1.0e-2 : (!x) -> (!x, tensor<3xf32>)
  %rows = tosa.tile %row, %times : (tensor<1x8xf32>, !tosa.shape<2>) -> !x
  %0 = tosa.sub %y, %rows : (!x, !x) -> !x
  %1 = tosa.abs %0 : (!x) -> !x
  %2 = tosa.pow %two, %1 : (tensor<1x1xf32>, !x) -> !x
  %3 = tosa.rsqrt %2 : (!x) -> !x
  %4 = tosa.reciprocal %3 : (!x) -> !x
  %5 = tosa.log %4 : (!x) -> !x
  %6 = tosa.negate %5, %zero, %zero : (!x, !z, !z) -> !x
  %7 = tosa.exp %6 : (!x) -> !x
  %8 = tosa.erf %7 : (!x) -> !x
  %9 = tosa.sin %8 : (!x) -> !x
  %10 = tosa.cos %y : (!x) -> !x
  %11 = tosa.minimum %9, %10 : (!x, !x) -> !x
  %12 = tosa.floor %y : (!x) -> !x
  %13 = tosa.ceil %y : (!x) -> !x
  %14 = tosa.maximum %11, %12 {nan_mode = IGNORE} : (!x, !x) -> !x
  %floats = tosa.cast %n : (tensor<3x8xi32>) -> !x
  %15 = tosa.greater %13, %floats : (!x, !x) -> !m
  %16 = tosa.greater_equal %12, %floats : (!x, !x) -> !m
  %17 = tosa.equal %13, %two : (!x, tensor<1x1xf32>) -> !m
  %18 = tosa.cast %17 : (!m) -> !x
  %19 = tosa.select %15, %9, %14 : (!m, !x, !x) -> !x
  %20 = tosa.select %16, %10, %18 : (!m, !x, !x) -> !x
  %21 = tosa.add %19, %20 : (!x, !x) -> !x
  %22 = tosa.tanh %21 : (!x) -> !x
  %23 = tosa.identity %22 : (!x) -> !x
  %24 = tosa.cast %23 : (!x) -> tensor<3x8xf64>
  return %24 : tensor<3x8xf64>
}

// CHECK-LABEL: @dynamic_reshape
// CHECK-NOT:   tosa.{{tanh|add}}
// CHECK:       return
func.func @dynamic_reshape(%x: tensor<?x8xf32>) -> tensor<?x2x4xf32> {
  %shape = tosa.const_shape {values = dense<[-1, 2, 4]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %0 = tosa.tanh %x : (tensor<?x8xf32>) -> tensor<?x8xf32>
  %1 = tosa.reshape %0, %shape : (tensor<?x8xf32>, !tosa.shape<3>) -> tensor<?x2x4xf32>
  %y, %rstd = norm.rms_norm %1 axes = [2] epsilon = 1.0e-2
      : (tensor<?x2x4xf32>) -> (tensor<?x2x4xf32>, tensor<?x2xf32>)
  %2 = tosa.add %y, %1 : (tensor<?x2x4xf32>, tensor<?x2x4xf32>) -> tensor<?x2x4xf32>
  return %2 : tensor<?x2x4xf32>
}

// CHECK-LABEL: @unrelated_extents
// CHECK:       tosa.add
// CHECK:       tosa.exp
func.func @unrelated_extents(%a: tensor<?x8xf32>, %b: tensor<?x8xf32>)
    -> (tensor<?x8xf32>, tensor<?x8xf32>) {
  // expected-remark @below {{did not fuse tosa.add: it may broadcast a dynamic extent at run time}}
  %0 = tosa.add %a, %b : (tensor<?x8xf32>, tensor<?x8xf32>) -> tensor<?x8xf32>
  %y, %rstd = norm.rms_norm %0 axes = [1] epsilon = 1.0e-2
      : (tensor<?x8xf32>) -> (tensor<?x8xf32>, tensor<?xf32>)
  %far = tosa.exp %a : (tensor<?x8xf32>) -> tensor<?x8xf32>
  return %y, %far : tensor<?x8xf32>, tensor<?x8xf32>
}
