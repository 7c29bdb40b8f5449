// A dense layer, its bias, a ReLU, a residual and a LayerNorm, for any number
// of rows. The weight is stored as PyTorch stores it: outputs by inputs.

#matrix = affine_map<(m, n) -> (m, n)>
#row = affine_map<(m, n) -> (n)>

func.func @fc_add_layer_norm(%x: tensor<?x768xbf16>,
                             %weight: tensor<768x768xbf16>,
                             %bias: tensor<768xbf16>,
                             %residual: tensor<?x768xbf16>,
                             %gamma: tensor<768xbf16>,
                             %beta: tensor<768xbf16>) -> tensor<?x768xbf16> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : bf16
  %rows = tensor.dim %x, %c0 : tensor<?x768xbf16>
  %empty = tensor.empty(%rows) : tensor<?x768xbf16>
  %zeros = linalg.fill ins(%zero : bf16) outs(%empty : tensor<?x768xbf16>)
      -> tensor<?x768xbf16>

  %product = linalg.matmul
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
                       affine_map<(m, n, k) -> (n, k)>,
                       affine_map<(m, n, k) -> (m, n)>]
      ins(%x, %weight : tensor<?x768xbf16>, tensor<768x768xbf16>)
      outs(%zeros : tensor<?x768xbf16>) -> tensor<?x768xbf16>

  %activated = linalg.generic {indexing_maps = [#matrix, #row, #matrix],
                               iterator_types = ["parallel", "parallel"]}
      ins(%product, %bias : tensor<?x768xbf16>, tensor<768xbf16>)
      outs(%empty : tensor<?x768xbf16>) {
  ^bb0(%p: bf16, %b: bf16, %unused: bf16):
    %biased = arith.addf %p, %b : bf16
    %relu = arith.maximumf %biased, %zero : bf16
    linalg.yield %relu : bf16
  } -> tensor<?x768xbf16>

  %sum = arith.addf %activated, %residual : tensor<?x768xbf16>

  %y, %mean, %rstd = norm.layer_norm %sum scale(%gamma) bias(%beta)
      axes = [1] epsilon = 1.0e-5
      : (tensor<?x768xbf16>, tensor<768xbf16>, tensor<768xbf16>)
      -> (tensor<?x768xbf16>, tensor<?xf32>, tensor<?xf32>)
  return %y : tensor<?x768xbf16>
}
