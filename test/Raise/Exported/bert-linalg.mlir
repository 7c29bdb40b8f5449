// BERT's output block, as torch-mlir 20261001 with PyTorch 2.10.0 exports it.
// Written by `python -m models excerpts`.

// RUN: norm-opt %s --norm-raise --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=sqrt --implicit-check-not=norm.
// RUN: norm-opt %s --norm-raise --norm-fuse -o /dev/null
// RUN: norm-run %s --target=cpu --check --extents=3

// CHECK: norm.layer_norm {{.*}} scale({{.*}}) bias({{.*}}) axes = [2]

#map = affine_map<()[s0] -> (s0 * 8)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
#map2 = affine_map<(d0, d1) -> (d1)>
#map3 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map4 = affine_map<(d0, d1, d2) -> (d0, d1, 0)>
#map5 = affine_map<(d0, d1, d2) -> (d2)>
module {
  func.func @main(%arg0: tensor<?x8x32xf32>, %arg1: tensor<?x8x32xf32>, %arg2: tensor<32x32xf32>, %arg3: tensor<32xf32>, %arg4: tensor<32xf32>, %arg5: tensor<32xf32>) -> tensor<?x8x32xf32> {
    %c0 = arith.constant 0 : index
    %c8 = arith.constant 8 : index
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 0.000000e+00 : f64
    %cst_1 = arith.constant 9.9999999999999998E-13 : f64
    %cst_2 = arith.constant 3.200000e+01 : f64
    %cst_3 = arith.constant 3.200000e+01 : f32
    %collapsed = tensor.collapse_shape %arg0 [[0, 1], [2]] : tensor<?x8x32xf32> into tensor<?x32xf32>
    %0 = tensor.empty() : tensor<32x32xf32>
    %transposed = linalg.transpose ins(%arg2 : tensor<32x32xf32>) outs(%0 : tensor<32x32xf32>) permutation = [1, 0] 
    %dim = tensor.dim %arg0, %c0 : tensor<?x8x32xf32>
    %1 = affine.apply #map()[%dim]
    %2 = tensor.empty(%1) : tensor<?x32xf32>
    %3 = linalg.fill ins(%cst : f32) outs(%2 : tensor<?x32xf32>) -> tensor<?x32xf32>
    %4 = linalg.matmul ins(%collapsed, %transposed : tensor<?x32xf32>, tensor<32x32xf32>) outs(%3 : tensor<?x32xf32>) -> tensor<?x32xf32>
    %5 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel"]} ins(%4, %arg3 : tensor<?x32xf32>, tensor<32xf32>) outs(%2 : tensor<?x32xf32>) {
    ^bb0(%in: f32, %in_5: f32, %out: f32):
      %31 = arith.addf %in, %in_5 : f32
      linalg.yield %31 : f32
    } -> tensor<?x32xf32>
    %6 = arith.divsi %1, %c8 : index
    %expanded = tensor.expand_shape %5 [[0, 1], [2]] output_shape [%6, 8, 32] : tensor<?x32xf32> into tensor<?x8x32xf32>
    %dim_4 = tensor.dim %arg1, %c0 : tensor<?x8x32xf32>
    %7 = arith.cmpi eq, %6, %dim_4 : index
    cf.assert %7, "mismatched size for broadcast"
    %8 = tensor.empty(%6) : tensor<?x8x32xf32>
    %9 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded, %arg1 : tensor<?x8x32xf32>, tensor<?x8x32xf32>) outs(%8 : tensor<?x8x32xf32>) {
    ^bb0(%in: f32, %in_5: f32, %out: f32):
      %31 = arith.addf %in, %in_5 : f32
      linalg.yield %31 : f32
    } -> tensor<?x8x32xf32>
    %10 = tensor.empty(%6) : tensor<?x8x32xf64>
    %11 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%9 : tensor<?x8x32xf32>) outs(%10 : tensor<?x8x32xf64>) {
    ^bb0(%in: f32, %out: f64):
      %31 = arith.extf %in : f32 to f64
      linalg.yield %31 : f64
    } -> tensor<?x8x32xf64>
    %12 = tensor.empty(%6) : tensor<?x8x1xf64>
    %13 = linalg.fill ins(%cst_0 : f64) outs(%12 : tensor<?x8x1xf64>) -> tensor<?x8x1xf64>
    %14 = linalg.generic {indexing_maps = [#map3, #map4], iterator_types = ["parallel", "parallel", "reduction"]} ins(%11 : tensor<?x8x32xf64>) outs(%13 : tensor<?x8x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %31 = arith.addf %in, %out : f64
      linalg.yield %31 : f64
    } -> tensor<?x8x1xf64>
    %15 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%14 : tensor<?x8x1xf64>) outs(%12 : tensor<?x8x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %31 = arith.divf %in, %cst_2 : f64
      linalg.yield %31 : f64
    } -> tensor<?x8x1xf64>
    %16 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%11, %15 : tensor<?x8x32xf64>, tensor<?x8x1xf64>) outs(%10 : tensor<?x8x32xf64>) {
    ^bb0(%in: f64, %in_5: f64, %out: f64):
      %31 = arith.subf %in, %in_5 : f64
      linalg.yield %31 : f64
    } -> tensor<?x8x32xf64>
    %17 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%16, %16 : tensor<?x8x32xf64>, tensor<?x8x32xf64>) outs(%10 : tensor<?x8x32xf64>) {
    ^bb0(%in: f64, %in_5: f64, %out: f64):
      %31 = arith.mulf %in, %in_5 : f64
      linalg.yield %31 : f64
    } -> tensor<?x8x32xf64>
    %18 = linalg.generic {indexing_maps = [#map3, #map4], iterator_types = ["parallel", "parallel", "reduction"]} ins(%17 : tensor<?x8x32xf64>) outs(%13 : tensor<?x8x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %31 = arith.addf %in, %out : f64
      linalg.yield %31 : f64
    } -> tensor<?x8x1xf64>
    %19 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%18 : tensor<?x8x1xf64>) outs(%12 : tensor<?x8x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %31 = arith.divf %in, %cst_2 : f64
      linalg.yield %31 : f64
    } -> tensor<?x8x1xf64>
    %20 = tensor.empty(%6) : tensor<?x8x1xf32>
    %21 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%19 : tensor<?x8x1xf64>) outs(%20 : tensor<?x8x1xf32>) {
    ^bb0(%in: f64, %out: f32):
      %31 = arith.truncf %in : f64 to f32
      linalg.yield %31 : f32
    } -> tensor<?x8x1xf32>
    %22 = linalg.fill ins(%cst : f32) outs(%20 : tensor<?x8x1xf32>) -> tensor<?x8x1xf32>
    %23 = linalg.generic {indexing_maps = [#map3, #map4], iterator_types = ["parallel", "parallel", "reduction"]} ins(%9 : tensor<?x8x32xf32>) outs(%22 : tensor<?x8x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %31 = arith.addf %in, %out : f32
      linalg.yield %31 : f32
    } -> tensor<?x8x1xf32>
    %24 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%23 : tensor<?x8x1xf32>) outs(%20 : tensor<?x8x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %31 = arith.divf %in, %cst_3 : f32
      linalg.yield %31 : f32
    } -> tensor<?x8x1xf32>
    %25 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%21 : tensor<?x8x1xf32>) outs(%20 : tensor<?x8x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %31 = arith.truncf %cst_1 : f64 to f32
      %32 = arith.addf %in, %31 : f32
      linalg.yield %32 : f32
    } -> tensor<?x8x1xf32>
    %26 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%25 : tensor<?x8x1xf32>) outs(%20 : tensor<?x8x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %31 = math.rsqrt %in : f32
      linalg.yield %31 : f32
    } -> tensor<?x8x1xf32>
    %27 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%9, %24 : tensor<?x8x32xf32>, tensor<?x8x1xf32>) outs(%8 : tensor<?x8x32xf32>) {
    ^bb0(%in: f32, %in_5: f32, %out: f32):
      %31 = arith.subf %in, %in_5 : f32
      linalg.yield %31 : f32
    } -> tensor<?x8x32xf32>
    %28 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%27, %26 : tensor<?x8x32xf32>, tensor<?x8x1xf32>) outs(%8 : tensor<?x8x32xf32>) {
    ^bb0(%in: f32, %in_5: f32, %out: f32):
      %31 = arith.mulf %in, %in_5 : f32
      linalg.yield %31 : f32
    } -> tensor<?x8x32xf32>
    %29 = linalg.generic {indexing_maps = [#map3, #map5, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%28, %arg4 : tensor<?x8x32xf32>, tensor<32xf32>) outs(%8 : tensor<?x8x32xf32>) {
    ^bb0(%in: f32, %in_5: f32, %out: f32):
      %31 = arith.mulf %in, %in_5 : f32
      linalg.yield %31 : f32
    } -> tensor<?x8x32xf32>
    %30 = linalg.generic {indexing_maps = [#map3, #map5, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%29, %arg5 : tensor<?x8x32xf32>, tensor<32xf32>) outs(%8 : tensor<?x8x32xf32>) {
    ^bb0(%in: f32, %in_5: f32, %out: f32):
      %31 = arith.addf %in, %in_5 : f32
      linalg.yield %31 : f32
    } -> tensor<?x8x32xf32>
    return %30 : tensor<?x8x32xf32>
  }
}
