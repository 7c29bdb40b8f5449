#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> ()>
#map2 = affine_map<(d0, d1) -> (d1)>
module {
  func.func @applied(%arg0: tensor<2x4xf32>, %arg1: tensor<2xf32>, %arg2: tensor<2xf32>, %arg3: tensor<4xf32>, %arg4: tensor<2x2xf32>) -> (tensor<2x4xf32>, tensor<2x4xf32>) {
    %0 = norm.apply %arg0 mean(%arg1) rstd(%arg2) scale(%arg3) bias(%arg3) axes = [1] parameter_axes = [1] : (tensor<2x4xf32>, tensor<2xf32>, tensor<2xf32>, tensor<4xf32>, tensor<4xf32>) -> tensor<2x4xf32>
    %1 = norm.apply %arg0 mean(%arg4) rstd(%arg4) scale(%arg3) groups = 2 channel_axis = 1 : (tensor<2x4xf32>, tensor<2x2xf32>, tensor<2x2xf32>, tensor<4xf32>) -> tensor<2x4xf32>
    return %0, %1 : tensor<2x4xf32>, tensor<2x4xf32>
  }
  func.func @layer_grad(%arg0: tensor<2x4xf32>, %arg1: tensor<2x4xf32>, %arg2: tensor<2xf32>, %arg3: tensor<2xf32>, %arg4: tensor<4xf32>) -> (tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>) {
    %grad_input, %grad_scale, %grad_bias = norm.layer_norm_grad %arg0, %arg1 mean(%arg2) rstd(%arg3) scale(%arg4) axes = [1] : (tensor<2x4xf32>, tensor<2x4xf32>, tensor<2xf32>, tensor<2xf32>, tensor<4xf32>) -> (tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>)
    return %grad_input, %grad_scale, %grad_bias : tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>
  }
  func.func @rms_grad(%arg0: tensor<2x4xf32>, %arg1: tensor<2x4xf32>, %arg2: tensor<2xf32>, %arg3: tensor<4xf32>) -> (tensor<2x4xf32>, tensor<4xf32>) {
    %grad_input, %grad_scale = norm.rms_norm_grad %arg0, %arg1 rstd(%arg2) scale(%arg3) axes = [1] : (tensor<2x4xf32>, tensor<2x4xf32>, tensor<2xf32>, tensor<4xf32>) -> (tensor<2x4xf32>, tensor<4xf32>)
    return %grad_input, %grad_scale : tensor<2x4xf32>, tensor<4xf32>
  }
  func.func @group_grad(%arg0: tensor<2x4xf32>, %arg1: tensor<2x4xf32>, %arg2: tensor<2x2xf32>, %arg3: tensor<2x2xf32>, %arg4: tensor<4xf32>) -> (tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>) {
    %grad_input, %grad_scale, %grad_bias = norm.group_norm_grad %arg0, %arg1 mean(%arg2) rstd(%arg3) scale(%arg4) groups = 2 channel_axis = 1 : (tensor<2x4xf32>, tensor<2x4xf32>, tensor<2x2xf32>, tensor<2x2xf32>, tensor<4xf32>) -> (tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>)
    return %grad_input, %grad_scale, %grad_bias : tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>
  }
  func.func @batch_grad(%arg0: tensor<2x4xf32>, %arg1: tensor<2x4xf32>, %arg2: tensor<4xf32>, %arg3: tensor<4xf32>, %arg4: tensor<4xf32>) -> (tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>) {
    %grad_input, %grad_scale, %grad_bias = norm.batch_norm_grad %arg0, %arg1 mean(%arg2) rstd(%arg3) scale(%arg4) axes = [0] : (tensor<2x4xf32>, tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> (tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>)
    return %grad_input, %grad_scale, %grad_bias : tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>
  }
  func.func @recomputed_grad(%arg0: tensor<2x4xf32>, %arg1: tensor<2x4xf32>, %arg2: tensor<4xf32>) -> (tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>) {
    %grad_input, %grad_scale, %grad_bias = norm.batch_norm_grad %arg0, %arg1 scale(%arg2) axes = [0] epsilon = 5.000000e-01 : (tensor<2x4xf32>, tensor<2x4xf32>, tensor<4xf32>) -> (tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>)
    return %grad_input, %grad_scale, %grad_bias : tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>
  }
  func.func @inference_grad(%arg0: tensor<2x4xf32>, %arg1: tensor<2x4xf32>, %arg2: tensor<4xf32>, %arg3: tensor<4xf32>, %arg4: tensor<4xf32>) -> (tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>) {
    %grad_input, %grad_scale, %grad_bias = norm.batch_norm_inference_grad %arg0, %arg1 mean(%arg2) variance(%arg3) scale(%arg4) axes = [0] epsilon = 5.000000e-01 : (tensor<2x4xf32>, tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> (tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>)
    return %grad_input, %grad_scale, %grad_bias : tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>
  }
  func.func @local_grad(%arg0: tensor<2x4xf32>, %arg1: tensor<2x4xf32>) -> tensor<2x4xf32> {
    %0 = norm.lrn_grad %arg0, %arg1 axis = 1 window = [1, 2] alpha = 2.500000e-01 beta = 7.500000e-01 k = 2.000000e+00 : (tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<2x4xf32>
    return %0 : tensor<2x4xf32>
  }
  func.func @across(%arg0: tensor<2x4xf32>, %arg1: !norm.comm, %arg2: tensor<4xf32>, %arg3: tensor<4xf32>, %arg4: tensor<4xf32>) -> (tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>) {
    %output, %mean, %rstd, %new_mean, %new_variance = norm.sync_batch_norm %arg0 across(%arg1) scale(%arg2) bias(%arg2) running(%arg3, %arg4) axes = [0] epsilon = 5.000000e-01 momentum = 2.500000e-01 unbiased : (tensor<2x4xf32>, !norm.comm, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> (tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>)
    return %output, %new_mean, %new_variance : tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>
  }
  func.func @across_grad(%arg0: tensor<2x4xf32>, %arg1: tensor<2x4xf32>, %arg2: !norm.comm, %arg3: tensor<4xf32>, %arg4: tensor<4xf32>, %arg5: tensor<4xf32>) -> (tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>) {
    %grad_input, %grad_scale, %grad_bias = norm.sync_batch_norm_grad %arg0, %arg1 across(%arg2) mean(%arg3) rstd(%arg4) scale(%arg5) axes = [0] : (tensor<2x4xf32>, tensor<2x4xf32>, !norm.comm, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> (tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>)
    return %grad_input, %grad_scale, %grad_bias : tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>
  }
  func.func @gathered(%arg0: tensor<2x4xf32>, %arg1: !norm.comm) -> tensor<4xf32> {
    %0 = norm.generic domain = [2, 4] ins(%arg0, %arg1) input_maps = [#map, #map1] result_maps = [#map2] {
    ^bb0(%arg2: f32, %arg3: !norm.comm):
      %1 = norm.sum %arg2 over [0] : f32
      %count, %merged = norm.all_reduce %1 across(%arg3) per [1] : f32
      %2 = arith.addf %count, %merged : f32
      norm.yield %2 : f32
    } : (tensor<2x4xf32>, !norm.comm) -> tensor<4xf32>
    return %0 : tensor<4xf32>
  }
}

