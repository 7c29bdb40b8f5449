// A rotation behind a norm, and a gather on either side, join its kernel.
// RUN: norm-opt %s --norm-fuse=whole-functions --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=norm.generic --implicit-check-not=linalg. \
// RUN:     --implicit-check-not=tosa. --implicit-check-not=tensor.concat
// RUN: norm-opt %s --norm-to-gpu=whole-functions --verify-diagnostics | grep -c gpu.launch_func \
// RUN:   | FileCheck %s --check-prefix=LAUNCHES

// LAUNCHES: {{^}}4{{$}}

!x = tensor<4096x32x128xbf16>
!half = tensor<4096x32x64xbf16>
!s = tensor<4096x32xf32>

// CHECK-LABEL: @halves
// CHECK: norm.generic domain = [4096, 32, 2, 64]
// CHECK: norm.scaled_squares %{{.*}} over [2, 3]
// CHECK-COUNT-2: norm.take %{{.*}} along [2]
func.func @halves(%x: !x, %sin: tensor<4096x1x128xbf16>) -> !x {
  %y:2 = norm.rms_norm %x axes = [2] epsilon = 1.0e-6 : (!x) -> (!x, !s)
  %start = tosa.const_shape {values = dense<0> : tensor<3xindex>} : () -> !tosa.shape<3>
  %middle = tosa.const_shape {values = dense<[0, 0, 64]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %size = tosa.const_shape {values = dense<[4096, 32, 64]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %front = tosa.slice %y#0, %start, %size : (!x, !tosa.shape<3>, !tosa.shape<3>) -> !half
  %back = tosa.slice %y#0, %middle, %size : (!x, !tosa.shape<3>, !tosa.shape<3>) -> !half
  %turned = tosa.concat %back, %front {axis = 2 : i32} : (!half, !half) -> !x
  %z = tosa.sub %turned, %sin : (!x, tensor<4096x1x128xbf16>) -> !x
  return %z : !x
}

// CHECK-LABEL: @pairs
// CHECK: norm.generic domain = [4096, 32, 64, 2]
// CHECK-COUNT-2: norm.take %{{.*}} along [3]
func.func @pairs(%x: !x) -> tensor<4096x32x64x2xbf16> {
  %y:2 = norm.rms_norm %x axes = [2] epsilon = 1.0e-6 : (!x) -> (!x, !s)
  %even = tensor.extract_slice %y#0[0, 0, 0] [4096, 32, 64] [1, 1, 2] : !x to !half
  %odd = tensor.extract_slice %y#0[0, 0, 1] [4096, 32, 64] [1, 1, 2] : !x to !half
  %first = tensor.expand_shape %odd [[0], [1], [2, 3]] output_shape [4096, 32, 64, 1]
      : !half into tensor<4096x32x64x1xbf16>
  %second = tensor.expand_shape %even [[0], [1], [2, 3]] output_shape [4096, 32, 64, 1]
      : !half into tensor<4096x32x64x1xbf16>
  %z = tensor.concat dim(3) %first, %second
      : (tensor<4096x32x64x1xbf16>, tensor<4096x32x64x1xbf16>) -> tensor<4096x32x64x2xbf16>
  return %z : tensor<4096x32x64x2xbf16>
}

// CHECK-LABEL: @embedding
// CHECK: norm.generic domain = [4096, 768, 30000]
// CHECK: norm.take %{{.*}} along [2]
// CHECK: norm.scaled_squares
!rows = tensor<4096x768xf16>
func.func @embedding(%tokens: tensor<4096xi64>, %table: tensor<30000x768xf16>) -> !rows {
  %empty = tensor.empty() : !rows
  %x = linalg.generic {indexing_maps = [affine_map<(t, d) -> (t)>, affine_map<(t, d) -> (t, d)>],
                       iterator_types = ["parallel", "parallel"]} ins(%tokens : tensor<4096xi64>) outs(%empty : !rows) {
  ^bb0(%token: i64, %out: f16):
    %row = arith.index_cast %token : i64 to index
    %column = linalg.index 1 : index
    %element = tensor.extract %table[%row, %column] : tensor<30000x768xf16>
    linalg.yield %element : f16
  } -> !rows
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-6 : (!rows) -> (!rows, tensor<4096xf32>)
  return %y#0 : !rows
}

// CHECK-LABEL: @no_norm
// CHECK: norm.generic domain = [4096, 32, 2, 64]
func.func @no_norm(%a: !half, %b: !half) -> !x {
  %negated = arith.negf %a : !half
  %z = tensor.concat dim(2) %negated, %b : (!half, !half) -> !x
  return %z : !x
}
