// Chains with several rounds of statistics are one op, and one kernel.
// RUN: norm-opt %s --norm-fuse=whole-functions --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=norm.generic --implicit-check-not=linalg. --implicit-check-not=tosa.
// RUN: norm-opt %s --norm-to-gpu=whole-functions --verify-diagnostics | grep -c gpu.launch_func \
// RUN:   | FileCheck %s --check-prefix=LAUNCHES

// Those of @other_axes and @long_parts are two each.
// LAUNCHES: {{^}}10{{$}}

!x = tensor<8192x4096xbf16>
!f = tensor<8192x4096xf32>
!s = tensor<8192xf32>
#all = affine_map<(m, n) -> (m, n)>
#row = affine_map<(m, n) -> (m)>

// CHECK-LABEL: @sandwich
// CHECK: norm.generic
// CHECK-COUNT-2: norm.scaled_squares %{{.*}} over [1]
func.func @sandwich(%x: !x, %residual: !x) -> (!x, !x) {
  %a:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-6 : (!x) -> (!x, !s)
  %total = arith.addf %residual, %a#0 : !x
  %b:2 = norm.rms_norm %total axes = [1] epsilon = 1.0e-6 : (!x) -> (!x, !s)
  return %b#0, %total : !x, !x
}

// The maximum comes with a position, as from torch-mlir.
// CHECK-LABEL: @scale_per_row
// CHECK: norm.generic
// CHECK: norm.max %{{.*}} over [1]
// CHECK: to f8E4M3FN
func.func @scale_per_row(%x: !x, %init: !s, %positions: tensor<8192xi64>) -> (tensor<8192x4096xf8E4M3FN>, !s) {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-6 : (!x) -> (!f, !s)
  %magnitude = math.absf %y#0 : !f
  %peak:2 = linalg.generic {indexing_maps = [#all, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%magnitude : !f) outs(%init, %positions : !s, tensor<8192xi64>) {
  ^bb0(%a: f32, %out: f32, %position: i64):
    %index = linalg.index 1 : index
    %own = arith.index_cast %index : index to i64
    %most = arith.maximumf %a, %out : f32
    %isNew = arith.cmpf ogt, %a, %out : f32
    %chosen = arith.select %isNew, %own, %position : i64
    linalg.yield %most, %chosen : f32, i64
  } -> (!s, tensor<8192xi64>)
  %peaks = linalg.broadcast ins(%peak#0 : !s) outs(%y#0 : !f) dimensions = [1]
  %scaled = arith.divf %y#0, %peaks : !f
  %q = arith.truncf %scaled : !f to tensor<8192x4096xf8E4M3FN>
  return %q, %peak#0 : tensor<8192x4096xf8E4M3FN>, !s
}

// CHECK-LABEL: @scale_per_part
// CHECK: norm.generic domain = [8192, 32, 128]
// CHECK: norm.scaled_squares %{{.*}} over [1, 2]
// CHECK: norm.max %{{.*}} over [2]
// CHECK: math.roundeven
// CHECK: arith.fptosi %{{.*}} : f32 to i8
func.func @scale_per_part(%x: !x) -> (tensor<8192x32x128xi8>, tensor<8192x32x1xf32>) {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-6 : (!x) -> (!f, !s)
  %parts = tensor.expand_shape %y#0 [[0], [1, 2]] output_shape [8192, 32, 128] : !f into tensor<8192x32x128xf32>
  %magnitude = tosa.abs %parts : (tensor<8192x32x128xf32>) -> tensor<8192x32x128xf32>
  %peak = tosa.reduce_max %magnitude {axis = 2 : i32} : (tensor<8192x32x128xf32>) -> tensor<8192x32x1xf32>
  %scaled = tosa.sub %parts, %peak : (tensor<8192x32x128xf32>, tensor<8192x32x1xf32>) -> tensor<8192x32x128xf32>
  %q = tosa.cast %scaled : (tensor<8192x32x128xf32>) -> tensor<8192x32x128xi8>
  return %q, %peak : tensor<8192x32x128xi8>, tensor<8192x32x1xf32>
}

// The consumer reads only a statistic, and the norm's input.
// CHECK-LABEL: @through_the_input
// CHECK: norm.generic
// CHECK: arith.mulf
func.func @through_the_input(%x: !f) -> !f {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-6 : (!f) -> (!f, !s)
  %factors = linalg.broadcast ins(%y#1 : !s) outs(%x : !f) dimensions = [1]
  %z = arith.mulf %x, %factors : !f
  return %z : !f
}

// CHECK-LABEL: @softmax
// CHECK: norm.generic
// CHECK: norm.max %{{.*}} over [1]
// CHECK: math.exp
// CHECK: norm.sum %{{.*}} over [1]
// CHECK: arith.divf
func.func @softmax(%x: !f) -> !f {
  %y = linalg.softmax dimension(1) ins(%x : !f) outs(%x : !f) -> !f
  return %y : !f
}

// CHECK-LABEL: @siblings
// CHECK: norm.generic
// CHECK-COUNT-2: norm.scaled_squares
func.func @siblings(%a: !x, %b: !x) -> !x {
  %y:2 = norm.rms_norm %a axes = [1] epsilon = 1.0e-6 : (!x) -> (!x, !s)
  %z:2 = norm.rms_norm %b axes = [1] epsilon = 1.0e-6 : (!x) -> (!x, !s)
  %sum = arith.addf %y#0, %z#0 : !x
  return %sum : !x
}

// CHECK-LABEL: @other_axes
// CHECK-COUNT-2: norm.generic
func.func @other_axes(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-6 : (tensor<64x64xf32>) -> (tensor<64x64xf32>, tensor<64xf32>)
  // expected-remark @+1 {{its statistics are neither over the same rows nor over parts of them}}
  %z:2 = norm.rms_norm %y#0 axes = [0] epsilon = 1.0e-6 : (tensor<64x64xf32>) -> (tensor<64x64xf32>, tensor<64xf32>)
  return %z#0 : tensor<64x64xf32>
}

// CHECK-LABEL: @long_parts
// CHECK-COUNT-2: norm.generic
func.func @long_parts(%x: tensor<64x2x512xf32>, %init: tensor<64x2xf32>) -> tensor<64x2xf32> {
  %y:2 = norm.rms_norm %x axes = [1, 2] epsilon = 1.0e-6 : (tensor<64x2x512xf32>) -> (tensor<64x2x512xf32>, tensor<64xf32>)
  // expected-remark @+1 {{its statistics are neither over the same rows nor over parts of them}}
  %least = linalg.reduce { arith.minimumf } ins(%y#0 : tensor<64x2x512xf32>) outs(%init : tensor<64x2xf32>) dimensions = [2]
  return %least : tensor<64x2xf32>
}
