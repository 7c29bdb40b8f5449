// RUN: norm-opt %s --norm-to-linalg -o %t.apart
// RUN: norm-opt %s --norm-fuse --norm-to-linalg -o %t.fused
// RUN: FileCheck %s --input-file=%t.apart --implicit-check-not=norm.
// RUN: FileCheck %s --input-file=%t.fused --implicit-check-not=norm. --check-prefix=FUSED
// RUN: %if build-tree %{ mlir-opt %t.apart --canonicalize -o /dev/null %}
// RUN: %if build-tree %{ mlir-opt %t.fused --canonicalize -o /dev/null %}

!x = tensor<?x8xf16>
!w = tensor<8xf32>
!s = tensor<?xf32>

// Two passes over the input, the first compensated, give the moments. No
// temporary has the input's size.
// CHECK-LABEL: @layer(
// CHECK: linalg.generic {{.*}}["parallel", "reduction"]} ins(%arg0 : {{.*}} outs(%{{[0-9]+}}, %{{[0-9]+}} :
// CHECK: linalg.generic {{.*}}["parallel", "reduction"]} ins({{.*}}%arg0
// CHECK-NOT: tensor<?x8xf32>
// CHECK: math.rsqrt
// CHECK-NOT: tensor<?x8xf32>
// CHECK: %[[Y:.*]] = linalg.generic {{.*}}["parallel", "parallel"]}
// CHECK: return %[[Y]]
func.func @layer(%x: !x, %w: !w) -> !x {
  %y:3 = norm.layer_norm %x scale(%w) axes = [1] epsilon = 0.5
      {norm.schedule = #norm.row<lanes = 8, vectors = 1, threads = 32>} : (!x, !w) -> (!x, !s, !s)
  return %y#0 : !x
}

// CHECK-LABEL: @others
// CHECK: scf.for
// CHECK: tensor.extract
func.func @others(%x: !x, %w: !w, %f: f32) -> (!x, !w) {
  %0:3 = norm.group_norm %x bias(%w) groups = 2 channel_axis = 1 epsilon = 0.5
      : (!x, !w) -> (!x, tensor<?x2xf32>, tensor<?x2xf32>)
  %1:5 = norm.batch_norm %0#0 running(%w, %w) axes = [0] epsilon = 0.5 momentum(%f) unbiased
      : (!x, !w, !w, f32) -> (!x, !w, !w, !w, !w)
  %2 = norm.batch_norm_inference %1#0 mean(%1#3) variance(%w) axes = [0] epsilon = 0.5 : (!x, !w, !w) -> !x
  %3:2 = norm.lrn %2 axis = 1 window = [1, 2] alpha = 0.5 beta = 0.6 k = 1.0 : (!x) -> (!x, tensor<?x8xf32>)
  return %3#0, %1#4 : !x, !w
}

// A fused product is a contraction in f32 again.
// FUSED-LABEL: @product
// FUSED: linalg.generic {{.*}}["parallel", "parallel", "reduction"]} ins(%arg0, %arg1 {{.*}} tensor<?x8xf32>)
// FUSED: arith.mulf %{{.*}} : f32
// FUSED-NEXT: arith.addf
// FUSED-NEXT: linalg.yield
func.func @product(%x: !x, %w: tensor<8x8xf16>) -> !x {
  %product = linalg.matmul ins(%x, %w : !x, tensor<8x8xf16>) outs(%x : !x) -> !x
  %y:2 = norm.rms_norm %product axes = [1] epsilon = 0.5 : (!x) -> (!x, !s)
  return %y#0 : !x
}

// What no GPU schedule takes: statistics in sequence and along several axes,
// a region in the body, and a dimension that no operand has.
// CHECK-LABEL: @by_hand
// CHECK: scf.if
// FUSED-LABEL: @by_hand
// FUSED: scf.if
func.func @by_hand(%x: !w, %n: index) -> (tensor<f32>, !w) {
  %y:2 = norm.generic domain = [%n, 8] ins(%x) input_maps = [affine_map<(m, n) -> (n)>]
      result_maps = [affine_map<(m, n) -> ()>, affine_map<(m, n) -> (n)>] {
  ^bb0(%a: f32):
    %column = norm.sum %a over [0] : f32
    %positive = arith.cmpf ogt, %column, %a : f32
    %chosen = scf.if %positive -> f32 {
      scf.yield %a : f32
    } else {
      scf.yield %column : f32
    }
    %mean, %variance = norm.moments %chosen over [1] : f32
    norm.yield %variance, %chosen : f32, f32
  } : (!w) -> (tensor<f32>, !w)
  %exp = math.exp %y#1 : !w
  return %y#0, %exp : tensor<f32>, !w
}

// A norm in a region outlives the op around it becoming unused.
// CHECK-LABEL: @dead_region
func.func @dead_region(%x: !x, %flag: i1) -> !x {
  %destination = scf.if %flag -> !x {
    %inner:2 = norm.rms_norm %x axes = [1] epsilon = 0.5 : (!x) -> (!x, !s)
    %tanh = math.tanh %inner#0 : !x
    scf.yield %tanh : !x
  } else {
    scf.yield %x : !x
  }
  %exp = linalg.exp ins(%x : !x) outs(%destination : !x) -> !x
  %y:2 = norm.rms_norm %exp axes = [1] epsilon = 0.5 : (!x) -> (!x, !s)
  return %y#0 : !x
}

// Types that fusion does not handle pass through.
// CHECK-LABEL: @foreign_types
!e = tensor<4x8xf32, "encoded">
func.func @foreign_types(%x: !e, %unranked: tensor<*xf32>) -> (!e, !w) {
  %exp = math.exp %x : !e
  %ranked = tensor.cast %unranked : tensor<*xf32> to !w
  %y:3 = norm.group_norm %exp scale(%ranked) groups = 2 channel_axis = 1 epsilon = 0.5
      : (!e, !w) -> (!e, tensor<4x2xf32>, tensor<4x2xf32>)
  %pairs = arith.constant dense<(1.0, 2.0)> : tensor<8xcomplex<f32>>
  %z = norm.generic domain = [8] ins(%pairs, %ranked)
      input_maps = [affine_map<(n) -> (n)>, affine_map<(n) -> (n)>]
      result_maps = [affine_map<(n) -> (n)>] {
  ^bb0(%pair: complex<f32>, %a: f32):
    norm.yield %a : f32
  } : (tensor<8xcomplex<f32>>, !w) -> !w
  return %y#0, %z : !e, !w
}
