// RUN: norm-opt %s --norm-generalize --cse --mlir-print-local-scope | FileCheck %s

// The mean is subtracted first, and the result is rounded once.
// CHECK-LABEL: @layer_norm
// CHECK: %[[ROWS:.*]] = tensor.dim %arg0
// CHECK: norm.generic domain = [%[[ROWS]], 8] ins(%arg0, %arg1, %arg2)
// CHECK-SAME: input_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d1)>, affine_map<(d0, d1) -> (d1)>]
// CHECK-SAME: result_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0)>]
// CHECK-NEXT: ^bb0(%[[A:.*]]: bf16, %[[SCALE:.*]]: f32, %[[BIAS:.*]]: f32):
// CHECK-NEXT: %[[X:.*]] = arith.extf %[[A]]
// CHECK-NEXT: %[[MEAN:.*]], %[[VARIANCE:.*]], %[[FACTOR:.*]] = norm.scaled_moments %[[X]] over [1] epsilon = 5.000000e-01 : f32
// CHECK-NEXT: %[[EPSILON:.*]] = arith.constant 5.000000e-01
// CHECK-NEXT: %[[ONCE:.*]] = arith.mulf %[[FACTOR]], %[[EPSILON]]
// CHECK-NEXT: %[[TWICE:.*]] = arith.mulf %[[ONCE]], %[[FACTOR]]
// CHECK-NEXT: %[[SUM:.*]] = arith.addf %[[VARIANCE]], %[[TWICE]]
// CHECK-NEXT: %[[RSTD:.*]] = math.rsqrt %[[SUM]]
// CHECK-NEXT: %[[AT_SCALE:.*]] = arith.mulf %[[X]], %[[FACTOR]]
// CHECK-NEXT: %[[CENTRED:.*]] = arith.subf %[[AT_SCALE]], %[[MEAN]]
// CHECK-NEXT: %[[H:.*]] = arith.mulf %[[CENTRED]], %[[RSTD]]
// CHECK-NEXT: %[[SCALED:.*]] = arith.mulf %[[H]], %[[SCALE]]
// CHECK-NEXT: %[[SHIFTED:.*]] = arith.addf %[[SCALED]], %[[BIAS]]
// CHECK-NEXT: %[[Y:.*]] = arith.truncf %[[SHIFTED]] : f32 to f16
// CHECK-NEXT: %[[HALFWAY:.*]] = arith.divf %[[VARIANCE]], %[[FACTOR]]
// CHECK-NEXT: %[[OWN:.*]] = arith.divf %[[HALFWAY]], %[[FACTOR]]
// CHECK-NEXT: norm.yield %[[Y]], %[[OWN]]
func.func @layer_norm(%x: tensor<?x8xbf16>, %g: tensor<8xf32>, %b: tensor<8xf32>)
    -> (tensor<?x8xf16>, tensor<?xf32>) {
  %0:4 = norm.layer_norm %x scale(%g) bias(%b) axes = [1] epsilon = 0.5
      : (tensor<?x8xbf16>, tensor<8xf32>, tensor<8xf32>)
      -> (tensor<?x8xf16>, tensor<?xf32>, tensor<?xf32>, tensor<?xf32>)
  return %0#0, %0#3 : tensor<?x8xf16>, tensor<?xf32>
}

// One f64 operand makes the compute type f64, and any static extent fixes the
// domain's. Attributes carry over.
// CHECK-LABEL: @rms_norm
// CHECK: norm.generic domain = [4, 8] {{.*}} attributes {norm.schedule = #norm.stream
// CHECK: norm.scaled_squares %{{.*}} over [0] {{.*}} : f64
// CHECK: norm.count [0] : f64
func.func @rms_norm(%x: tensor<?x?xf32>, %g: tensor<4xf64>) -> tensor<?x8xf32> {
  %0:2 = norm.rms_norm %x scale(%g) axes = [0] epsilon = 0.5
      {norm.schedule = #norm.stream<lanes = 1, vectors = 1, threads = 32>}
      : (tensor<?x?xf32>, tensor<4xf64>) -> (tensor<?x8xf32>, tensor<?xf64>)
  return %0#0 : tensor<?x8xf32>
}

// CHECK-LABEL: @group_norm
// CHECK: %[[WIDTH:.*]] = arith.divui
// CHECK: %[[X:.*]] = tensor.expand_shape %arg0 {{.*}} output_shape [2, 5, 3, %[[WIDTH]]]
// CHECK: %[[G:.*]] = tensor.expand_shape %arg1 {{.*}} output_shape [3, %[[WIDTH]]]
// CHECK: %[[R:.*]]:2 = norm.generic domain = [2, 5, 3, %[[WIDTH]]] ins(%[[X]], %[[G]])
// CHECK: norm.scaled_moments %{{.*}} over [1, 3]
// CHECK: %[[Y:.*]] = tensor.collapse_shape %[[R]]#0
// CHECK: return %[[Y]], %[[R]]#1
func.func @group_norm(%x: tensor<2x5x?xf32>, %g: tensor<?xf32>) -> (tensor<2x5x?xf32>, tensor<2x3xf32>) {
  %0:3 = norm.group_norm %x scale(%g) groups = 3 channel_axis = 2 epsilon = 0.5
      : (tensor<2x5x?xf32>, tensor<?xf32>) -> (tensor<2x5x?xf32>, tensor<2x3xf32>, tensor<2x3xf32>)
  return %0#0, %0#1 : tensor<2x5x?xf32>, tensor<2x3xf32>
}

// Only the running variance is used, so the scale and the old mean are not read.
// CHECK-LABEL: @batch_norm
// CHECK: norm.generic domain = [4, 8] ins(%arg0, %arg4, %arg3)
// CHECK-NOT: math.rsqrt
// CHECK: %[[COUNT:.*]] = norm.count [0] : f32
// CHECK: arith.divf %[[COUNT]]
// CHECK: %[[NEW:.*]] = arith.select
// CHECK-NEXT: norm.yield %[[NEW]] : f32
!c = tensor<8xf32>
func.func @batch_norm(%x: tensor<4x8xf32>, %g: !c, %m: !c, %v: !c, %f: f32) -> !c {
  %0:5 = norm.batch_norm %x scale(%g) running(%m, %v) axes = [0] epsilon = 0.5 momentum(%f) unbiased
      : (tensor<4x8xf32>, !c, !c, !c, f32) -> (tensor<4x8xf32>, !c, !c, !c, !c)
  return %0#4 : !c
}

// CHECK-LABEL: @batch_norm_inference
// CHECK: norm.generic domain = [4, 8] ins(%arg0, %arg1, %arg2)
// CHECK-NOT: norm.scaled_moments
// CHECK: math.rsqrt
func.func @batch_norm_inference(%x: tensor<4x8xf32>, %m: !c, %v: !c) -> tensor<4x8xf32> {
  %0 = norm.batch_norm_inference %x mean(%m) variance(%v) axes = [0] epsilon = 0.5
      : (tensor<4x8xf32>, !c, !c) -> tensor<4x8xf32>
  return %0 : tensor<4x8xf32>
}

// The usual exponent needs no general power.
// CHECK-LABEL: @lrn
// CHECK: norm.window_sum %{{.*}} along [0] before 2 after 1
// CHECK-NOT: math.powf
// CHECK: norm.window_sum %{{.*}} along [0] before 0 after 0
// CHECK: math.powf
func.func @lrn(%x: !c) -> !c {
  %0:2 = norm.lrn %x axis = 0 window = [2, 1] alpha = 0.5 beta = 0.75 k = 1.0 : (!c) -> (!c, !c)
  %1:2 = norm.lrn %0#0 axis = 0 window = [0, 0] alpha = 0.5 beta = 0.6 k = 1.0 : (!c) -> (!c, !c)
  return %1#0 : !c
}

// CHECK-LABEL: @unused
// CHECK-NEXT: return
func.func @unused(%x: !c) {
  %0:2 = norm.rms_norm %x axes = [0] epsilon = 0.5 : (!c) -> (!c, tensor<f32>)
  %1:2 = norm.rms_norm %0#0 axes = [0] epsilon = 0.5 : (!c) -> (!c, tensor<f32>)
  return
}
