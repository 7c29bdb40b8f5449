// RUN: norm-opt %s --norm-fuse=whole-functions --norm-split-products --mlir-print-local-scope \
// RUN:   | FileCheck %s --implicit-check-not=norm.generic

!m = tensor<8x8xf16>
!s = tensor<8xf32>

// The product is stored as the body rounds it, and a use of it needs no copy.
// CHECK-LABEL: @rounded
// CHECK-NEXT: %[[P:.*]] = norm.generic domain = [8, 8, 8] ins(%arg0, %arg1)
// CHECK-NOT: attributes
// CHECK: } : ({{.*}}) -> tensor<8x8xf16>
// CHECK-NEXT: %[[Y:.*]] = norm.generic domain = [8, 8] ins(%[[P]]) {{.*}} attributes {note}
// CHECK-NOT: norm.dot
// CHECK: return %[[Y]], %[[P]]
func.func @rounded(%x: !m, %w: !m) -> (!m, !m) {
  %zeros = arith.constant dense<0.0> : !m
  %product = linalg.matmul ins(%x, %w : !m, !m) outs(%zeros : !m) -> !m
  %y:2 = norm.rms_norm %product axes = [1] epsilon = 0.5 {note} : (!m) -> (!m, !s)
  return %y#0, %product : !m, !m
}

// With an init, the rounding comes after the addition.
// CHECK-LABEL: @unrounded
// CHECK-NEXT: %[[P:.*]] = norm.generic
// CHECK: } : ({{.*}}) -> tensor<8x8xf32>
// CHECK-NEXT: norm.generic domain = [8, 8] ins(%[[P]], %arg2)
func.func @unrounded(%x: !m, %w: !m, %init: !m) -> !m {
  %product = linalg.matmul ins(%x, %w : !m, !m) outs(%init : !m) -> !m
  return %product : !m
}

// Neither axis of the slice has stride 1.
// CHECK-LABEL: @operand_is_copied
// CHECK: %[[SLICE:.*]] = tensor.extract_slice
// CHECK: %[[COPY:.*]] = norm.generic domain = [8, 8] ins(%[[SLICE]])
// CHECK: norm.generic domain = [8, 8, 8] ins(%[[COPY]], %arg1)
func.func @operand_is_copied(%x: tensor<8x16xf16>, %w: !m) -> !m {
  %zeros = arith.constant dense<0.0> : !m
  %slice = tensor.extract_slice %x[0, 0] [8, 8] [1, 2] : tensor<8x16xf16> to !m
  %product = linalg.matmul ins(%slice, %w : !m, !m) outs(%zeros : !m) -> !m
  return %product : !m
}

// CHECK-LABEL: @two_products
// CHECK: %[[FIRST:.*]] = norm.generic {{.*}} ins(%arg0, %arg1)
// CHECK: %[[SECOND:.*]] = norm.generic {{.*}} ins(%arg0, %arg2)
// CHECK: norm.generic domain = [8, 8] ins(%[[SECOND]], %[[FIRST]])
#rhs = affine_map<(m, n, k) -> (k, n)>
func.func @two_products(%x: !m, %u: !m, %v: !m) -> tensor<8x8xf32> {
  %y = norm.generic domain = [8, 8, 8] ins(%x, %u, %v)
      input_maps = [affine_map<(m, n, k) -> (m, k)>, #rhs, #rhs]
      result_maps = [affine_map<(m, n, k) -> (m, n)>] {
  ^bb0(%a: f16, %b: f16, %c: f16):
    %gate = norm.dot %a, %b over [2] : f16 -> f32
    %up = norm.dot %a, %c over [2] : f16 -> f32
    %gated = arith.mulf %gate, %up : f32
    norm.yield %gated : f32
  } : (!m, !m, !m) -> tensor<8x8xf32>
  return %y : tensor<8x8xf32>
}
