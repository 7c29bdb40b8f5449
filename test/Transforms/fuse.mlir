// The forms that become one op.
// RUN: norm-opt %s --norm-fuse --cse --mlir-print-local-scope --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=linalg. --implicit-check-not=norm.generic

!m = tensor<8x8xf16>
!v = tensor<8xf16>
!s = tensor<8xf32>
#all = affine_map<(m, n) -> (m, n)>
#row = affine_map<(m, n) -> (m)>
#column = affine_map<(m, n) -> (n)>

// CHECK-LABEL: @matmul_bias_relu_residual
// CHECK-NEXT: %[[Y:.*]] = norm.generic domain = [8, 8, 8] ins(%arg0, %arg1, %arg2, %arg3)
// CHECK-SAME: input_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d2, d1)>, affine_map<(d0, d1, d2) -> (d1)>, affine_map<(d0, d1, d2) -> (d0, d1)>]
// CHECK: %[[DOT:.*]] = norm.dot %{{.*}} over [2] : f16 -> f32
// CHECK: %[[PRODUCT:.*]] = arith.truncf %[[DOT]]
// CHECK: %[[BIASED:.*]] = arith.addf %[[PRODUCT]], %{{.*}} : f16
// CHECK: %[[RELU:.*]] = arith.maximumf %[[BIASED]]
// CHECK: %[[SUM:.*]] = arith.addf %[[RELU]], %{{.*}} : f16
// CHECK: %[[X:.*]] = arith.extf %[[SUM]]
// CHECK: norm.scaled_moments %[[X]] over [1]
// CHECK: return %[[Y]]
func.func @matmul_bias_relu_residual(%x: !m, %w: !m, %b: !v, %r: !m) -> !m {
  %zeros = arith.constant dense<0.0> : !m
  %product = linalg.matmul ins(%x, %w : !m, !m) outs(%zeros : !m) -> !m
  %bias = linalg.broadcast ins(%b : !v) outs(%zeros : !m) dimensions = [0]
  %biased = linalg.add ins(%product, %bias : !m, !m) outs(%zeros : !m) -> !m
  %relu = arith.maximumf %biased, %zeros : !m
  %sum = arith.addf %relu, %r : !m
  %y:3 = norm.layer_norm %sum axes = [1] epsilon = 1.0e-5 : (!m) -> (!m, !s, !s)
  return %y#0 : !m
}

// CHECK-LABEL: @transposed_weight
// CHECK-NEXT: norm.generic domain = [8, 8, 8] ins(%arg1, %arg0)
// CHECK-SAME: input_maps = [affine_map<(d0, d1, d2) -> (d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d2)>]
func.func @transposed_weight(%x: !m, %w: !m) -> !m {
  %zero = arith.constant 0.0 : f16
  %empty = tensor.empty() : !m
  %zeros = linalg.fill ins(%zero : f16) outs(%empty : !m) -> !m
  %t = linalg.transpose ins(%w : !m) outs(%empty : !m) permutation = [1, 0]
  %product = linalg.matmul ins(%x, %t : !m, !m) outs(%zeros : !m) -> !m
  %y:2 = norm.rms_norm %product axes = [1] epsilon = 1.0e-5 : (!m) -> (!m, !s)
  return %y#0 : !m
}

// torch-mlir broadcasts the weight of a dense layer over the batch.
// CHECK-LABEL: @batched
// CHECK-NEXT: norm.generic domain = [2, 8, 8, 8] ins(%arg1, %arg0)
// CHECK-SAME: input_maps = [affine_map<(d0, d1, d2, d3) -> (d3, d2)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>]
!b = tensor<2x8x8xf16>
func.func @batched(%x: !b, %w: !m) -> !b {
  %zeros = arith.constant dense<0.0> : !b
  %each = linalg.broadcast ins(%w : !m) outs(%zeros : !b) dimensions = [0]
  %product = linalg.batch_matmul ins(%x, %each : !b, !b) outs(%zeros : !b) -> !b
  %y:2 = norm.rms_norm %product axes = [2] epsilon = 1.0e-5 : (!b) -> (!b, tensor<2x8xf32>)
  return %y#0 : !b
}

// CHECK-LABEL: @between_reshapes
// CHECK: %[[ROWS:.*]] = tensor.dim %arg0
// CHECK: norm.generic domain = [%{{.*}}, 4, 8, 8] ins(%arg0, %arg1)
// CHECK: norm.dot %{{.*}} over [3]
!d = tensor<?x4x8xf16>
!f = tensor<?x8xf16>
func.func @between_reshapes(%x: !d, %w: !m) -> !d {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f16
  %batch = tensor.dim %x, %c0 : !d
  %flat = tensor.collapse_shape %x [[0, 1], [2]] : !d into !f
  %zeros = linalg.fill ins(%zero : f16) outs(%flat : !f) -> !f
  %product = linalg.matmul ins(%flat, %w : !f, !m) outs(%zeros : !f) -> !f
  %back = tensor.expand_shape %product [[0, 1], [2]] output_shape [%batch, 4, 8] : !f into !d
  %y:2 = norm.rms_norm %back axes = [2] epsilon = 1.0e-5 : (!d) -> (!d, tensor<?x4xf32>)
  return %y#0 : !d
}

// The init is counted once, and before the product is rounded.
// CHECK-LABEL: @bias_as_init
// CHECK-NEXT: norm.generic domain = [8, 8, 8] ins(%arg2, %arg0, %arg1)
// CHECK-NEXT: ^bb0(%[[B:[a-z0-9]*]]: f16,
// CHECK-NEXT: %[[DOT:.*]] = norm.dot
// CHECK-NEXT: %[[BIAS:.*]] = arith.extf %[[B]]
// CHECK-NEXT: %[[SUM:.*]] = arith.addf %[[DOT]], %[[BIAS]]
// CHECK-NEXT: arith.truncf %[[SUM]]
// CHECK-NOT: %[[B]]
// CHECK: norm.yield
func.func @bias_as_init(%x: !m, %w: !m, %b: !v) -> !m {
  %init = linalg.broadcast ins(%b : !v) outs(%x : !m) dimensions = [0]
  %product = linalg.matmul ins(%x, %w : !m, !m) outs(%init : !m) -> !m
  %y:2 = norm.rms_norm %product axes = [1] epsilon = 1.0e-5 : (!m) -> (!m, !s)
  return %y#0 : !m
}

// CHECK-LABEL: @sum_and_product_returned
// CHECK-NEXT: %[[R:.*]]:3 = norm.generic
// CHECK: %[[PRODUCT:.*]] = arith.truncf
// CHECK: %[[SUM:.*]] = arith.addf %[[PRODUCT]]
// CHECK: norm.yield %{{.*}}, %[[SUM]], %[[PRODUCT]]
// CHECK: return %[[R]]#0, %[[R]]#1, %[[R]]#2
func.func @sum_and_product_returned(%x: !m, %w: !m, %r: !m) -> (!m, !m, !m) {
  %zeros = arith.constant dense<0.0> : !m
  %product = linalg.matmul ins(%x, %w : !m, !m) outs(%zeros : !m) -> !m
  %sum = arith.addf %product, %r : !m
  %y:2 = norm.rms_norm %sum axes = [1] epsilon = 1.0e-5 : (!m) -> (!m, !s)
  return %y#0, %sum, %product : !m, !m, !m
}

// CHECK-LABEL: @user_in_between
// CHECK-NEXT: %[[R:.*]]:2 = norm.generic
// CHECK: %[[SLICE:.*]] = tensor.extract_slice %[[R]]#1
// CHECK-NEXT: return %[[R]]#0, %[[SLICE]]
func.func @user_in_between(%x: !m, %r: !m) -> (!m, !v) {
  %sum = arith.addf %x, %r : !m
  %slice = tensor.extract_slice %sum[0, 0] [1, 8] [1, 1] : !m to !v
  %y:2 = norm.rms_norm %sum axes = [1] epsilon = 1.0e-5 : (!m) -> (!m, !s)
  return %y#0, %slice : !m, !v
}

// CHECK-LABEL: @broadcasts
// CHECK-NEXT: norm.generic domain = [8, 8] ins(%arg0, %arg1, %arg2)
// CHECK-SAME: input_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (0, d1)>, affine_map<(d0, d1) -> (d0)>]
func.func @broadcasts(%x: !m, %residual: tensor<1x8xf16>, %scale: !v) -> !m {
  %sum = linalg.elementwise kind = #linalg.elementwise_kind<add>
      indexing_maps = [#all, affine_map<(m, n) -> (0, n)>, #all]
      ins(%x, %residual : !m, tensor<1x8xf16>) outs(%x : !m) -> !m
  %y:2 = norm.rms_norm %sum axes = [1] epsilon = 1.0e-5 : (!m) -> (!m, !s)
  %scaled = linalg.elementwise kind = #linalg.elementwise_kind<mul>
      indexing_maps = [#all, #row, #all] ins(%y#0, %scale : !m, !v) outs(%x : !m) -> !m
  return %scaled : !m
}

// Llama rounds before its weight, and Gemma adds one to it.
// CHECK-LABEL: @casts_are_kept
// CHECK-NEXT: norm.generic
// CHECK: %[[ROUNDED:.*]] = arith.truncf %{{.*}} : f32 to f16
// CHECK: %[[Y:.*]] = arith.mulf %[[ROUNDED]], %{{.*}} : f16
// CHECK-NEXT: norm.yield %[[Y]]
!w = tensor<8x8xf32>
func.func @casts_are_kept(%x: !m, %g: !v) -> !m {
  %ones = arith.constant dense<1.0> : !v
  %weight = arith.addf %g, %ones : !v
  %wide = arith.extf %x : !m to !w
  %y:2 = norm.rms_norm %wide axes = [1] epsilon = 1.0e-5 : (!w) -> (!w, !s)
  %rounded = arith.truncf %y#0 : !w to !m
  %scaled = linalg.elementwise kind = #linalg.elementwise_kind<mul>
      indexing_maps = [#all, #column, #all] ins(%rounded, %weight : !m, !v) outs(%x : !m) -> !m
  return %scaled : !m
}

// CHECK-LABEL: @consumers
// CHECK-NEXT: norm.generic domain = [8, 8] ins(%arg0)
// CHECK-SAME: result_maps = [affine_map<(d0, d1) -> (d1, d0)>, affine_map<(d0, d1) -> (d0)>]
// CHECK: arith.fptosi
// CHECK: math.log
!q = tensor<8x8xi8>
func.func @consumers(%x: !m) -> (!q, !s) {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5 : (!m) -> (!m, !s)
  %t = linalg.transpose ins(%y#0 : !m) outs(%x : !m) permutation = [1, 0]
  %quantized = arith.fptosi %t : !m to !q
  %log = math.log %y#1 : !s
  return %quantized, %log : !q, !s
}

// CHECK-LABEL: @addend_group_norm_silu
// CHECK-DAG: %[[X:.*]] = tensor.expand_shape %arg0 {{.*}} into tensor<2x8x2x4xf16>
// CHECK-DAG: %[[T:.*]] = tensor.expand_shape %arg1 {{.*}} into tensor<2x2x4xf16>
// CHECK: %[[R:.*]] = norm.generic domain = [2, 8, 2, 4] ins(%[[T]], %[[X]], %{{.*}})
// CHECK: norm.scaled_moments %{{.*}} over [1, 3]
// CHECK: math.exp
// CHECK: %[[Y:.*]] = tensor.collapse_shape %[[R]]
// CHECK-NEXT: return %[[Y]]
func.func @addend_group_norm_silu(%x: !b, %t: tensor<2x8xf16>, %g: !s) -> !b {
  %addend = linalg.broadcast ins(%t : tensor<2x8xf16>) outs(%x : !b) dimensions = [1]
  %sum = arith.addf %x, %addend : !b
  %y:3 = norm.group_norm %sum scale(%g) groups = 2 channel_axis = 2 epsilon = 1.0e-5
      : (!b, !s) -> (!b, tensor<2x2xf32>, tensor<2x2xf32>)
  %ones = arith.constant dense<1.0> : !b
  %minus = arith.negf %y#0 : !b
  %exp = math.exp %minus : !b
  %denominator = arith.addf %exp, %ones : !b
  %silu = arith.divf %y#0, %denominator : !b
  return %silu : !b
}

// CHECK-LABEL: @batch_norm_add_relu
// CHECK-NEXT: %[[R:.*]]:3 = norm.generic domain = [2, 8, 8] ins(%arg0, %arg2, %arg3, %arg1)
// CHECK: norm.scaled_moments %{{.*}} over [0, 2]
// CHECK: arith.maximumf
// CHECK: return %[[R]]#2, %[[R]]#0, %[[R]]#1
func.func @batch_norm_add_relu(%x: !b, %r: !b, %m: !s, %v: !s) -> (!b, !s, !s) {
  %y:5 = norm.batch_norm %x running(%m, %v) axes = [0, 2] epsilon = 1.0e-5 momentum = 0.1
      : (!b, !s, !s) -> (!b, !s, !s, !s, !s)
  %zeros = arith.constant dense<0.0> : !b
  %sum = arith.addf %y#0, %r : !b
  %relu = arith.maximumf %sum, %zeros : !b
  return %relu, %y#3, %y#4 : !b, !s, !s
}

// A result that only served as a destination is not computed.
// CHECK-LABEL: @dead_destination
// CHECK-NEXT: norm.generic domain = [8, 8] ins(%arg1)
func.func @dead_destination(%x: !m, %z: !m) -> !m {
  %first:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5 : (!m) -> (!m, !s)
  %exp = linalg.exp ins(%z : !m) outs(%first#0 : !m) -> !m
  %second:2 = norm.rms_norm %exp axes = [1] epsilon = 1.0e-5 : (!m) -> (!m, !s)
  return %second#0 : !m
}
