#map = affine_map<(d0, d1, d2) -> (d0, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d1, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1)>
module {
  func.func @layer(%arg0: tensor<?x4xf32>, %arg1: tensor<4xf32>, %arg2: tensor<4xf32>) -> (tensor<?x4xf32>, tensor<?xf32>, tensor<?xf32>, tensor<?xf32>) {
    %output, %mean, %rstd, %variance = norm.layer_norm %arg0 scale(%arg1) bias(%arg2) axes = [1] epsilon = 5.000000e-01 : (tensor<?x4xf32>, tensor<4xf32>, tensor<4xf32>) -> (tensor<?x4xf32>, tensor<?xf32>, tensor<?xf32>, tensor<?xf32>)
    return %output, %mean, %rstd, %variance : tensor<?x4xf32>, tensor<?xf32>, tensor<?xf32>, tensor<?xf32>
  }
  func.func @rms(%arg0: tensor<2x2xf32> {norm.alignment = 4 : i64, norm.strides = array<i64: 4, 2>}, %arg1: tensor<2xf16>) -> (tensor<2x2xf64>, tensor<2xf32>) {
    %output, %rstd = norm.rms_norm %arg0 scale(%arg1) axes = [1] epsilon = 5.000000e-01 : (tensor<2x2xf32>, tensor<2xf16>) -> (tensor<2x2xf64>, tensor<2xf32>)
    return %output, %rstd : tensor<2x2xf64>, tensor<2xf32>
  }
  func.func @group(%arg0: tensor<?x4xf32>, %arg1: tensor<4xf32>, %arg2: tensor<4xf32>) -> (tensor<?x4xf32>, tensor<?x2xf32>) {
    %output, %mean, %rstd = norm.group_norm %arg0 scale(%arg1) bias(%arg2) groups = 2 channel_axis = 1 epsilon = 5.000000e-01 : (tensor<?x4xf32>, tensor<4xf32>, tensor<4xf32>) -> (tensor<?x4xf32>, tensor<?x2xf32>, tensor<?x2xf32>)
    return %output, %rstd : tensor<?x4xf32>, tensor<?x2xf32>
  }
  func.func @batch(%arg0: tensor<?x4xf32>, %arg1: tensor<4xf32>, %arg2: tensor<4xf32> {norm.inplace = 1 : i64}, %arg3: tensor<4xf32> {norm.inplace = 2 : i64}) -> (tensor<?x4xf32>, tensor<4xf32>, tensor<4xf32>) {
    %output, %mean, %rstd, %new_mean, %new_variance = norm.batch_norm %arg0 scale(%arg1) running(%arg2, %arg3) axes = [0] epsilon = 5.000000e-01 momentum = 2.500000e-01 unbiased : (tensor<?x4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> (tensor<?x4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>)
    return %output, %new_mean, %new_variance : tensor<?x4xf32>, tensor<4xf32>, tensor<4xf32>
  }
  func.func @cumulative(%arg0: tensor<?x4xf32>, %arg1: tensor<4xf32>, %arg2: tensor<4xf32>, %arg3: f32) -> (tensor<4xf32>, tensor<4xf32>) {
    %output, %mean, %rstd, %new_mean, %new_variance = norm.batch_norm %arg0 running(%arg1, %arg2) axes = [0] epsilon = 5.000000e-01 momentum(%arg3) : (tensor<?x4xf32>, tensor<4xf32>, tensor<4xf32>, f32) -> (tensor<?x4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>)
    return %new_mean, %new_variance : tensor<4xf32>, tensor<4xf32>
  }
  func.func @inference(%arg0: tensor<?x4xf32>, %arg1: tensor<4xf32>, %arg2: tensor<4xf32>) -> tensor<?x4xf32> {
    %0 = norm.batch_norm_inference %arg0 mean(%arg1) variance(%arg2) scale(%arg2) bias(%arg1) axes = [0] epsilon = 5.000000e-01 : (tensor<?x4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> tensor<?x4xf32>
    return %0 : tensor<?x4xf32>
  }
  func.func @local(%arg0: tensor<?x4xf32>) -> (tensor<?x4xf32>, tensor<?x4xf32>) {
    %output, %base = norm.lrn %arg0 axis = 1 window = [1, 2] alpha = 2.500000e-01 beta = 7.500000e-01 k = 2.000000e+00 : (tensor<?x4xf32>) -> (tensor<?x4xf32>, tensor<?x4xf32>)
    return %output, %base : tensor<?x4xf32>, tensor<?x4xf32>
  }
  func.func @structured(%arg0: tensor<2x4xf32>) -> tensor<2x2xf32> {
    %0 = norm.generic domain = [2, 2, 4] ins(%arg0, %arg0) input_maps = [#map, #map1] result_maps = [#map2] {
    ^bb0(%arg1: f32, %arg2: f32):
      %1 = norm.dot %arg1, %arg2 over [2] : f32 -> f32
      %mean, %variance = norm.moments %1 over [1] : f32
      %2 = norm.window_sum %1 along [0] before 1 after 0 : f32
      %3 = norm.sum %2 over [1] : f32
      %4 = norm.count [0, 1] : f32
      %5 = norm.index [0, 1]
      %6 = arith.index_cast %5 : index to i32
      %7 = arith.sitofp %6 : i32 to f32
      %8 = arith.divf %3, %4 : f32
      %9 = math.fma %7, %mean, %8 : f32
      norm.yield %9 : f32
    } : (tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<2x2xf32>
    return %0 : tensor<2x2xf32>
  }
}

