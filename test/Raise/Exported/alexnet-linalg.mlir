// AlexNet's LRN, as torch-mlir 20261001 with PyTorch 2.10.0 exports it.
// Written by `python -m models excerpts`.

// RUN: norm-opt %s --norm-raise --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=sqrt --implicit-check-not=norm.
// RUN: norm-opt %s --norm-raise --norm-fuse -o /dev/null
// RUN: norm-run %s --target=cpu --check --extents=3

// CHECK: norm.lrn {{.*}} axis = 1 window = [2, 2] alpha = 2.000000e-05 beta = 7.5

#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
module {
  func.func @main(%arg0: tensor<?x12x3x3xf32>) -> tensor<?x12x3x3xf32> {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e-04 : f64
    %cst_1 = arith.constant 5.000000e+00 : f32
    %cst_2 = arith.constant 2.000000e+00 : f32
    %cst_3 = arith.constant 7.500000e-01 : f32
    %c0 = arith.constant 0 : index
    %collapsed = tensor.collapse_shape %arg0 [[0], [1], [2, 3]] : tensor<?x12x3x3xf32> into tensor<?x12x9xf32>
    %dim = tensor.dim %arg0, %c0 : tensor<?x12x3x3xf32>
    %0 = tensor.empty(%dim) : tensor<?x12x9xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%collapsed, %collapsed : tensor<?x12x9xf32>, tensor<?x12x9xf32>) outs(%0 : tensor<?x12x9xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %11 = arith.mulf %in, %in_6 : f32
      linalg.yield %11 : f32
    } -> tensor<?x12x9xf32>
    %expanded = tensor.expand_shape %1 [[0], [1, 2], [3]] output_shape [%dim, 1, 12, 9] : tensor<?x12x9xf32> into tensor<?x1x12x9xf32>
    %padded = tensor.pad %expanded low[0, 0, 2, 0] high[0, 0, 2, 0] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst : f32
    } : tensor<?x1x12x9xf32> to tensor<?x1x16x9xf32>
    %2 = tensor.empty(%dim) : tensor<?x1x12x9xf32>
    %3 = linalg.fill ins(%cst : f32) outs(%2 : tensor<?x1x12x9xf32>) -> tensor<?x1x12x9xf32>
    %4 = tensor.empty() : tensor<5x1xf32>
    %5 = linalg.pooling_nchw_sum {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded, %4 : tensor<?x1x16x9xf32>, tensor<5x1xf32>) outs(%3 : tensor<?x1x12x9xf32>) -> tensor<?x1x12x9xf32>
    %6 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%5 : tensor<?x1x12x9xf32>) outs(%2 : tensor<?x1x12x9xf32>) {
    ^bb0(%in: f32, %out: f32):
      %11 = arith.divf %in, %cst_1 : f32
      linalg.yield %11 : f32
    } -> tensor<?x1x12x9xf32>
    %collapsed_4 = tensor.collapse_shape %6 [[0, 1], [2], [3]] : tensor<?x1x12x9xf32> into tensor<?x12x9xf32>
    %7 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%collapsed_4 : tensor<?x12x9xf32>) outs(%0 : tensor<?x12x9xf32>) {
    ^bb0(%in: f32, %out: f32):
      %11 = arith.truncf %cst_0 : f64 to f32
      %12 = arith.mulf %in, %11 : f32
      linalg.yield %12 : f32
    } -> tensor<?x12x9xf32>
    %8 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%7 : tensor<?x12x9xf32>) outs(%0 : tensor<?x12x9xf32>) {
    ^bb0(%in: f32, %out: f32):
      %11 = arith.addf %in, %cst_2 : f32
      linalg.yield %11 : f32
    } -> tensor<?x12x9xf32>
    %9 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%8 : tensor<?x12x9xf32>) outs(%0 : tensor<?x12x9xf32>) {
    ^bb0(%in: f32, %out: f32):
      %11 = math.powf %in, %cst_3 : f32
      linalg.yield %11 : f32
    } -> tensor<?x12x9xf32>
    %10 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%collapsed, %9 : tensor<?x12x9xf32>, tensor<?x12x9xf32>) outs(%0 : tensor<?x12x9xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %11 = arith.divf %in, %in_6 : f32
      linalg.yield %11 : f32
    } -> tensor<?x12x9xf32>
    %expanded_5 = tensor.expand_shape %10 [[0], [1], [2, 3]] output_shape [%dim, 12, 3, 3] : tensor<?x12x9xf32> into tensor<?x12x3x3xf32>
    return %expanded_5 : tensor<?x12x3x3xf32>
  }
}
