module {
  func.func @sweep(%arg0: tensor<2048x128xf16>, %arg1: tensor<2048x128xf16>, %arg2: tensor<2048xf32>) -> (tensor<2048x128xf16>, tensor<128xf32>) {
    %grad_input, %grad_scale = norm.rms_norm_grad %arg0, %arg1 rstd(%arg2) axes = [1] {norm.schedule = #norm.sweep<lanes = 4, vectors = 1, threads = 32, rows = 2, parts = 64, preload = true, compensate = true>} : (tensor<2048x128xf16>, tensor<2048x128xf16>, tensor<2048xf32>) -> (tensor<2048x128xf16>, tensor<128xf32>)
    return %grad_input, %grad_scale : tensor<2048x128xf16>, tensor<128xf32>
  }
  func.func @grid(%arg0: tensor<2048x128xf16>) -> tensor<2048x128xf16> {
    %output, %mean, %rstd = norm.batch_norm %arg0 axes = [0] epsilon = 5.000000e-01 {norm.schedule = #norm.grid<lanes = 2, vectors = 1, threads = 32, rows = 4, parts = 8, units = 2, kept = 1, stashed = 2, columns = true, evict = true, remerge = true>} : (tensor<2048x128xf16>) -> (tensor<2048x128xf16>, tensor<128xf32>, tensor<128xf32>)
    return %output : tensor<2048x128xf16>
  }
  func.func @product(%arg0: tensor<?x64xf16>, %arg1: tensor<64x64xf16>, %arg2: tensor<?x64xf16>) -> tensor<?x64xf16> {
    %0 = linalg.matmul ins(%arg0, %arg1 : tensor<?x64xf16>, tensor<64x64xf16>) outs(%arg2 : tensor<?x64xf16>) -> tensor<?x64xf16>
    %output, %rstd = norm.rms_norm %0 axes = [1] epsilon = 5.000000e-01 {norm.schedule = #norm.product<rows = 64, columns = 64, stages = 4, slots = 2, resident = true, from_rows = 100, otherwise = #norm.row<lanes = 8, vectors = 1, threads = 8, rows = 4, reverse = true>>} : (tensor<?x64xf16>) -> (tensor<?x64xf16>, tensor<?xf32>)
    return %output : tensor<?x64xf16>
  }
}

