// Each extent of each result can be had without running the op.
// RUN: norm-opt %s --resolve-ranked-shaped-type-result-dims --cse --canonicalize \
// RUN:   | FileCheck %s --implicit-check-not=norm.

!x = tensor<?x?x?xf32>
!v = tensor<?xf32>
!m = tensor<?x?xf32>

// CHECK-LABEL: @named
// CHECK-DAG: %[[TWO:.*]] = arith.constant 2 :
// CHECK-DAG: %[[D0:.*]] = tensor.dim %arg0, %c0
// CHECK-DAG: %[[D1:.*]] = tensor.dim %arg0, %c1
// CHECK-DAG: %[[D2:.*]] = tensor.dim %arg0, %c2
// CHECK: return %[[D1]], %[[D2]], %[[D1]], %[[D0]], %[[TWO]], %[[D1]], %[[D2]], %[[D2]]
func.func @named(%x: !x, %v: !v) -> (index, index, index, index, index, index, index, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %layer:4 = norm.layer_norm %x axes = [1] epsilon = 0.5 : (!x) -> (!x, !m, !m, !m)
  %0 = tensor.dim %layer#0, %c1 : !x
  %1 = tensor.dim %layer#3, %c1 : !m
  %rms:2 = norm.rms_norm %x axes = [0, 2] epsilon = 0.5 : (!x) -> (!x, !v)
  %2 = tensor.dim %rms#1, %c0 : !v
  %group:3 = norm.group_norm %x groups = 2 channel_axis = 2 epsilon = 0.5 : (!x) -> (!x, !m, !m)
  %3 = tensor.dim %group#1, %c0 : !m
  %4 = tensor.dim %group#2, %c1 : !m
  %batch:5 = norm.batch_norm %x running(%v, %v) axes = [0, 2] epsilon = 0.5 momentum = 0.5
      : (!x, !v, !v) -> (!x, !v, !v, !v, !v)
  %5 = tensor.dim %batch#4, %c0 : !v
  %inference = norm.batch_norm_inference %x mean(%v) variance(%v) axes = [0, 2] epsilon = 0.5
      : (!x, !v, !v) -> !x
  %6 = tensor.dim %inference, %c2 : !x
  %lrn:2 = norm.lrn %x axis = 1 window = [1, 1] alpha = 1.0 beta = 1.0 k = 1.0 : (!x) -> (!x, !x)
  %7 = tensor.dim %lrn#1, %c2 : !x
  return %0, %1, %2, %3, %4, %5, %6, %7 : index, index, index, index, index, index, index, index
}

// CHECK-LABEL: @generic
// CHECK: return %c7, %c1, %arg1
func.func @generic(%f: f32, %n: index) -> (index, index, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %y = norm.generic domain = [%n, 7] ins(%f) input_maps = [affine_map<(m, n) -> ()>]
      result_maps = [affine_map<(m, n) -> (n, 0, m)>] {
  ^bb0(%a: f32):
    norm.yield %a : f32
  } : (f32) -> !x
  %0 = tensor.dim %y, %c0 : !x
  %1 = tensor.dim %y, %c1 : !x
  %2 = tensor.dim %y, %c2 : !x
  return %0, %1, %2 : index, index, index
}
