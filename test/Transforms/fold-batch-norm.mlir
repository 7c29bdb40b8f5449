// RUN: norm-opt %s --norm-fold-batch-norm --verify-diagnostics | FileCheck %s

!m = tensor<2x2xf32>
!v = tensor<2xf32>

// The factors are 3 / sqrt(3.75 + 0.25) and 8 / sqrt(15.75 + 0.25).
// CHECK-LABEL: @shared_weights
// CHECK-DAG: %[[OLD:.*]] = arith.constant dense<{{\[}}[1.000000e+00, 2.000000e+00], [3.000000e+00, 4.000000e+00]]>
// CHECK-DAG: %[[NEW:.*]] = arith.constant dense<{{\[}}[1.500000e+00, 4.000000e+00], [4.500000e+00, 8.000000e+00]]>
// CHECK-DAG: %[[SHIFT:.*]] = arith.constant dense<[1.135000e+02, 2.360000e+02]>
// CHECK: %[[INIT:.*]] = linalg.generic {{.*}} ins(%[[SHIFT]] :
// CHECK: %[[Y:.*]] = linalg.matmul ins(%arg0, %[[NEW]] : {{.*}} outs(%[[INIT]] :
// CHECK-NEXT: return %[[Y]], %[[OLD]]
func.func @shared_weights(%x: !m) -> (!m, !m) {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %added = arith.constant dense<[10.0, 20.0]> : !v
  %mean = arith.constant dense<[1.0, 2.0]> : !v
  %variance = arith.constant dense<[3.75, 15.75]> : !v
  %scale = arith.constant dense<[3.0, 8.0]> : !v
  %bias = arith.constant dense<[100.0, 200.0]> : !v
  %init = linalg.broadcast ins(%added : !v) outs(%x : !m) dimensions = [0]
  %p = linalg.matmul ins(%x, %w : !m, !m) outs(%init : !m) -> !m
  %y = norm.batch_norm_inference %p mean(%mean) variance(%variance) scale(%scale) bias(%bias)
      axes = [0] epsilon = 0.25 : (!m, !v, !v, !v, !v) -> !m
  return %y, %w : !m, !m
}

// CHECK-LABEL: @resource
// CHECK-NEXT: arith.constant dense_resource<weights_1>
// CHECK-NOT: norm.
// CHECK: arith.truncf
func.func @resource(%x: !m) -> tensor<2x2xf16> {
  %w = arith.constant dense_resource<weights> : !m
  %v = arith.constant dense<4.0> : !v
  %zeros = arith.constant dense<0.0> : !m
  %p = linalg.matmul ins(%x, %w : !m, !m) outs(%zeros : !m) -> !m
  %y = norm.batch_norm_inference %p mean(%v) variance(%v) axes = [0] epsilon = 0.0
      : (!m, !v, !v) -> tensor<2x2xf16>
  return %y : tensor<2x2xf16>
}

// CHECK-LABEL: @declined
// CHECK-COUNT-10: norm.batch_norm_inference
func.func @declined(%x: !m, %given: !v) -> (!m, !m, !m, !m, !m, !m, !m, !m, tensor<4xf32>, !m, tensor<2x2xf64>) {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %elided = arith.constant dense_resource<__elided__> : !m
  %v = arith.constant dense<4.0> : !v
  %zero = arith.constant dense<0.0> : !v
  %zeros = arith.constant dense<0.0> : !m

  %p0 = linalg.matmul ins(%x, %w : !m, !m) outs(%zeros : !m) -> !m
  // expected-remark @+1 {{did not fold norm.batch_norm_inference: the product has another user}}
  %0 = norm.batch_norm_inference %p0 mean(%v) variance(%v) axes = [0] epsilon = 0.0 : (!m, !v, !v) -> !m

  %p1 = linalg.matmul ins(%x, %w : !m, !m) outs(%zeros : !m) -> !m
  // expected-remark @+1 {{a parameter is not a constant}}
  %1 = norm.batch_norm_inference %p1 mean(%given) variance(%v) axes = [0] epsilon = 0.0 : (!m, !v, !v) -> !m

  %p2 = linalg.matmul ins(%x, %elided : !m, !m) outs(%zeros : !m) -> !m
  // expected-remark @+1 {{neither operand of the product is a constant}}
  %2 = norm.batch_norm_inference %p2 mean(%v) variance(%v) axes = [0] epsilon = 0.0 : (!m, !v, !v) -> !m

  %p3 = linalg.matmul ins(%x, %w : !m, !m) outs(%zeros : !m) -> !m
  // expected-remark @+1 {{the weights do not vary along its channels}}
  %3 = norm.batch_norm_inference %p3 mean(%v) variance(%v) axes = [1] epsilon = 0.0 : (!m, !v, !v) -> !m

  %p4 = linalg.matmul ins(%x, %w : !m, !m) outs(%x : !m) -> !m
  // expected-remark @+1 {{the product does not start from one constant per channel}}
  %4 = norm.batch_norm_inference %p4 mean(%v) variance(%v) axes = [0] epsilon = 0.0 : (!m, !v, !v) -> !m

  %p5 = linalg.matmul ins(%x, %w : !m, !m) outs(%zeros : !m) -> !m
  %sum = arith.addf %p5, %w : !m
  // expected-remark @+1 {{the constant added to the product is not one per channel}}
  %5 = norm.batch_norm_inference %sum mean(%v) variance(%v) axes = [0] epsilon = 0.0 : (!m, !v, !v) -> !m

  %p6 = linalg.matmul ins(%x, %w : !m, !m) outs(%zeros : !m) -> !m
  // expected-remark @+1 {{a folded weight would not be finite}}
  %6 = norm.batch_norm_inference %p6 mean(%v) variance(%zero) axes = [0] epsilon = 0.0 : (!m, !v, !v) -> !m

  %p7 = linalg.matmul ins(%x, %w : !m, !m) outs(%zeros : !m) -> !m
  %flat = tensor.collapse_shape %p7 [[0, 1]] : !m into tensor<4xf32>
  %again = tensor.expand_shape %flat [[0, 1]] output_shape [2, 2] : tensor<4xf32> into !m
  // expected-remark @+1 {{its channels are not whole axes of the product}}
  %7 = norm.batch_norm_inference %again mean(%v) variance(%v) axes = [0] epsilon = 0.0 : (!m, !v, !v) -> !m
  %out = tensor.collapse_shape %7 [[0, 1]] : !m into tensor<4xf32>

  // With no product there is nothing to remark on.
  %8 = norm.batch_norm_inference %x mean(%v) variance(%v) axes = [0] epsilon = 0.0 : (!m, !v, !v) -> !m

  %p9 = linalg.matmul ins(%x, %w : !m, !m) outs(%zeros : !m) -> !m
  // expected-remark @+1 {{the product's type cannot hold its output}}
  %9 = norm.batch_norm_inference %p9 mean(%v) variance(%v) axes = [0] epsilon = 0.0
      : (!m, !v, !v) -> tensor<2x2xf64>
  return %p0, %0, %1, %2, %3, %4, %5, %6, %out, %8, %9
      : !m, !m, !m, !m, !m, !m, !m, !m, tensor<4xf32>, !m, tensor<2x2xf64>
}

// 60000 * 2 and 40000 * 2 are beyond f16.
!h = tensor<2x2xf16>
func.func @overflow(%x: !h) -> (!h, !h) {
  %large = arith.constant dense<60000.0> : !h
  %ones = arith.constant dense<1.0> : !h
  %zeros = arith.constant dense<0.0> : !h
  %mean = arith.constant dense<40000.0> : !v
  %v = arith.constant dense<0.25> : !v
  %p0 = linalg.matmul ins(%x, %large : !h, !h) outs(%zeros : !h) -> !h
  // expected-remark @+1 {{a folded weight would not be finite}}
  %0 = norm.batch_norm_inference %p0 mean(%v) variance(%v) axes = [0] epsilon = 0.0 : (!h, !v, !v) -> !h
  %p1 = linalg.matmul ins(%x, %ones : !h, !h) outs(%zeros : !h) -> !h
  // expected-remark @+1 {{a folded bias would not be finite}}
  %1 = norm.batch_norm_inference %p1 mean(%mean) variance(%v) axes = [0] epsilon = 0.0 : (!h, !v, !v) -> !h
  return %0, %1 : !h, !h
}

// The weights 1, 2, 3 and 4 are halved.
// CHECK: weights_1: "0x040000000000003F0000803F0000C03F00000040"
{-#
  dialect_resources: {
    builtin: {
      weights: "0x040000000000803F000000400000404000008040"
    }
  }
#-}
