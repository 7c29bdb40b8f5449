// RUN: norm-opt %s --cse --canonicalize | FileCheck %s

!x = tensor<4x8xf32>
!s = tensor<4xf32>
#all = affine_map<(m, n) -> (m, n)>
#row = affine_map<(m, n) -> (m)>

// CHECK-LABEL: @named_ops_are_pure
// CHECK-NEXT: %[[Y:.*]], %[[RSTD:.*]] = norm.rms_norm
// CHECK-NEXT: return %[[Y]], %[[RSTD]]
func.func @named_ops_are_pure(%x: !x) -> (!x, !s) {
  %unused:3 = norm.layer_norm %x axes = [1] epsilon = 0.5 : (!x) -> (!x, !s, !s)
  %0:2 = norm.rms_norm %x axes = [1] epsilon = 0.5 : (!x) -> (!x, !s)
  %1:2 = norm.rms_norm %x axes = [1] epsilon = 0.5 : (!x) -> (!x, !s)
  return %0#0, %1#1 : !x, !s
}

// An unused result goes, with the code and the input that only it needs.
// CHECK-LABEL: @unused_result
// CHECK-NEXT: norm.generic domain = [4, 8] ins(%arg0) {{.*}} attributes {note}
// CHECK-NEXT: ^bb0(%[[A:.*]]: f32):
// CHECK-NEXT:   %[[SUM:.*]] = norm.sum %[[A]]
// CHECK-NEXT:   norm.yield %[[SUM]] : f32
func.func @unused_result(%x: !x, %y: !x) -> !s {
  %0:2 = norm.generic domain = [4, 8] ins(%x, %y) input_maps = [#all, #all]
      result_maps = [#all, #row] attributes {note} {
  ^bb0(%a: f32, %b: f32):
    %sum = norm.sum %a over [1] : f32
    %quotient = arith.divf %b, %sum : f32
    norm.yield %quotient, %sum : f32, f32
  } : (!x, !x) -> (!x, !s)
  return %0#1 : !s
}

// Constants stay in the body, which is isolated, and a dimension that only a
// count refers to stays in the domain.
// CHECK-LABEL: @unused_input
// CHECK-NEXT: norm.generic domain = [4, 8] ins() input_maps = []
// CHECK-NEXT:   arith.constant 2.0
// CHECK-NEXT:   norm.count [1]
func.func @unused_input(%x: !x) -> !s {
  %0 = norm.generic domain = [4, 8] ins(%x) input_maps = [#all] result_maps = [#row] {
  ^bb0(%a: f32):
    %two = arith.constant 2.0 : f32
    %count = norm.count [1] : f32
    %half = arith.divf %count, %two : f32
    norm.yield %half : f32
  } : (!x) -> !s
  return %0 : !s
}
