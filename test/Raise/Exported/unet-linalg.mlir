// A UNet's norm and SiLU, as torch-mlir 20261001 with PyTorch 2.10.0 exports it.
// Written by `python -m models excerpts`.

// RUN: norm-opt %s --norm-raise --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=sqrt --implicit-check-not=norm.
// RUN: norm-opt %s --norm-raise --norm-fuse -o /dev/null
// RUN: norm-run %s --target=cpu --check --extents=3

// CHECK: norm.group_norm %arg0 scale(%arg1) bias(%arg2) groups = 4 channel_axis = 1

#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, 0)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map3 = affine_map<(d0, d1, d2, d3) -> (d1, 0, 0)>
module {
  func.func @main(%arg0: tensor<?x32x3x3xf32>, %arg1: tensor<32xf32>, %arg2: tensor<32xf32>) -> tensor<?x32x3x3xf32> {
    %c1_i64 = arith.constant 1 : i64
    %c0_i64 = arith.constant 0 : i64
    %c4_i64 = arith.constant 4 : i64
    %c0 = arith.constant 0 : index
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 0.000000e+00 : f64
    %cst_1 = arith.constant 1.000000e+00 : f32
    %cst_2 = arith.constant 9.9999999999999995E-7 : f64
    %c288_i64 = arith.constant 288 : i64
    %cst_3 = arith.constant 7.200000e+01 : f32
    %cst_4 = arith.constant 7.200000e+01 : f64
    %dim = tensor.dim %arg0, %c0 : tensor<?x32x3x3xf32>
    %0 = arith.index_cast %dim : index to i64
    %1 = arith.cmpi slt, %0, %c0_i64 : i64
    %2 = arith.select %1, %c1_i64, %0 : i64
    %3 = arith.extui %1 : i1 to i64
    %4 = arith.muli %2, %c4_i64 : i64
    %5 = arith.addi %3, %c1_i64 : i64
    %6 = arith.cmpi sle, %5, %c1_i64 : i64
    cf.assert %6, "must have at most one inferred (negative) dimension"
    %7 = arith.muli %0, %c288_i64 : i64
    %8 = arith.divsi %7, %4 : i64
    %9 = arith.select %1, %8, %0 : i64
    %from_elements = tensor.from_elements %9, %c4_i64, %8 : tensor<3xi64>
    %reshape = tensor.reshape %arg0(%from_elements) : (tensor<?x32x3x3xf32>, tensor<3xi64>) -> tensor<?x4x72xf32>
    %10 = arith.index_cast %9 : i64 to index
    %11 = tensor.empty(%10) : tensor<?x4x1xf32>
    %12 = linalg.fill ins(%cst : f32) outs(%11 : tensor<?x4x1xf32>) -> tensor<?x4x1xf32>
    %13 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%reshape : tensor<?x4x72xf32>) outs(%12 : tensor<?x4x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %37 = arith.addf %in, %out : f32
      linalg.yield %37 : f32
    } -> tensor<?x4x1xf32>
    %14 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%13 : tensor<?x4x1xf32>) outs(%11 : tensor<?x4x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %37 = arith.divf %in, %cst_3 : f32
      linalg.yield %37 : f32
    } -> tensor<?x4x1xf32>
    %15 = tensor.empty(%10) : tensor<?x4x72xf64>
    %16 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%reshape : tensor<?x4x72xf32>) outs(%15 : tensor<?x4x72xf64>) {
    ^bb0(%in: f32, %out: f64):
      %37 = arith.extf %in : f32 to f64
      linalg.yield %37 : f64
    } -> tensor<?x4x72xf64>
    %17 = tensor.empty(%10) : tensor<?x4x1xf64>
    %18 = linalg.fill ins(%cst_0 : f64) outs(%17 : tensor<?x4x1xf64>) -> tensor<?x4x1xf64>
    %19 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%16 : tensor<?x4x72xf64>) outs(%18 : tensor<?x4x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %37 = arith.addf %in, %out : f64
      linalg.yield %37 : f64
    } -> tensor<?x4x1xf64>
    %20 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%19 : tensor<?x4x1xf64>) outs(%17 : tensor<?x4x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %37 = arith.divf %in, %cst_4 : f64
      linalg.yield %37 : f64
    } -> tensor<?x4x1xf64>
    %21 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%16, %20 : tensor<?x4x72xf64>, tensor<?x4x1xf64>) outs(%15 : tensor<?x4x72xf64>) {
    ^bb0(%in: f64, %in_7: f64, %out: f64):
      %37 = arith.subf %in, %in_7 : f64
      linalg.yield %37 : f64
    } -> tensor<?x4x72xf64>
    %22 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%21, %21 : tensor<?x4x72xf64>, tensor<?x4x72xf64>) outs(%15 : tensor<?x4x72xf64>) {
    ^bb0(%in: f64, %in_7: f64, %out: f64):
      %37 = arith.mulf %in, %in_7 : f64
      linalg.yield %37 : f64
    } -> tensor<?x4x72xf64>
    %23 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%22 : tensor<?x4x72xf64>) outs(%18 : tensor<?x4x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %37 = arith.addf %in, %out : f64
      linalg.yield %37 : f64
    } -> tensor<?x4x1xf64>
    %24 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%23 : tensor<?x4x1xf64>) outs(%17 : tensor<?x4x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %37 = arith.divf %in, %cst_4 : f64
      linalg.yield %37 : f64
    } -> tensor<?x4x1xf64>
    %25 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%24 : tensor<?x4x1xf64>) outs(%11 : tensor<?x4x1xf32>) {
    ^bb0(%in: f64, %out: f32):
      %37 = arith.truncf %in : f64 to f32
      linalg.yield %37 : f32
    } -> tensor<?x4x1xf32>
    %26 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%25 : tensor<?x4x1xf32>) outs(%11 : tensor<?x4x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %37 = arith.truncf %cst_2 : f64 to f32
      %38 = arith.addf %in, %37 : f32
      linalg.yield %38 : f32
    } -> tensor<?x4x1xf32>
    %27 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%26 : tensor<?x4x1xf32>) outs(%11 : tensor<?x4x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %37 = math.rsqrt %in : f32
      linalg.yield %37 : f32
    } -> tensor<?x4x1xf32>
    %28 = tensor.empty(%10) : tensor<?x4x72xf32>
    %29 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%reshape, %14 : tensor<?x4x72xf32>, tensor<?x4x1xf32>) outs(%28 : tensor<?x4x72xf32>) {
    ^bb0(%in: f32, %in_7: f32, %out: f32):
      %37 = arith.subf %in, %in_7 : f32
      linalg.yield %37 : f32
    } -> tensor<?x4x72xf32>
    %30 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%29, %27 : tensor<?x4x72xf32>, tensor<?x4x1xf32>) outs(%28 : tensor<?x4x72xf32>) {
    ^bb0(%in: f32, %in_7: f32, %out: f32):
      %37 = arith.mulf %in, %in_7 : f32
      linalg.yield %37 : f32
    } -> tensor<?x4x72xf32>
    %collapsed = tensor.collapse_shape %30 [[0], [1, 2]] : tensor<?x4x72xf32> into tensor<?x288xf32>
    %31 = arith.index_cast %9 : i64 to index
    %expanded = tensor.expand_shape %collapsed [[0], [1, 2, 3]] output_shape [%31, 32, 3, 3] : tensor<?x288xf32> into tensor<?x32x3x3xf32>
    %expanded_5 = tensor.expand_shape %arg1 [[0, 1, 2]] output_shape [32, 1, 1] : tensor<32xf32> into tensor<32x1x1xf32>
    %32 = tensor.empty(%31) : tensor<?x32x3x3xf32>
    %33 = linalg.generic {indexing_maps = [#map2, #map3, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded, %expanded_5 : tensor<?x32x3x3xf32>, tensor<32x1x1xf32>) outs(%32 : tensor<?x32x3x3xf32>) {
    ^bb0(%in: f32, %in_7: f32, %out: f32):
      %37 = arith.mulf %in, %in_7 : f32
      linalg.yield %37 : f32
    } -> tensor<?x32x3x3xf32>
    %expanded_6 = tensor.expand_shape %arg2 [[0, 1, 2]] output_shape [32, 1, 1] : tensor<32xf32> into tensor<32x1x1xf32>
    %34 = linalg.generic {indexing_maps = [#map2, #map3, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%33, %expanded_6 : tensor<?x32x3x3xf32>, tensor<32x1x1xf32>) outs(%32 : tensor<?x32x3x3xf32>) {
    ^bb0(%in: f32, %in_7: f32, %out: f32):
      %37 = arith.addf %in, %in_7 : f32
      linalg.yield %37 : f32
    } -> tensor<?x32x3x3xf32>
    %35 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%34 : tensor<?x32x3x3xf32>) outs(%32 : tensor<?x32x3x3xf32>) {
    ^bb0(%in: f32, %out: f32):
      %37 = arith.negf %in : f32
      %38 = math.exp %37 : f32
      %39 = arith.addf %38, %cst_1 : f32
      %40 = arith.divf %cst_1, %39 : f32
      linalg.yield %40 : f32
    } -> tensor<?x32x3x3xf32>
    %36 = linalg.generic {indexing_maps = [#map2, #map2, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%34, %35 : tensor<?x32x3x3xf32>, tensor<?x32x3x3xf32>) outs(%32 : tensor<?x32x3x3xf32>) {
    ^bb0(%in: f32, %in_7: f32, %out: f32):
      %37 = arith.mulf %in, %in_7 : f32
      linalg.yield %37 : f32
    } -> tensor<?x32x3x3xf32>
    return %36 : tensor<?x32x3x3xf32>
  }
}
