// Sums along rows and down columns, a window and a product, in one chain.
!x = tensor<?x5x9000xf32>
!m = tensor<?x200xf32>
func.func @f(%x: !x) -> !m {
  %a:3 = norm.layer_norm %x axes = [1, 2] epsilon = 1.0e-5
      : (!x) -> (!x, tensor<?xf32>, tensor<?xf32>)
  %b:2 = norm.lrn %a#0 axis = 1 window = [1, 1] alpha = 0.1 beta = 0.75 k = 1.0 : (!x) -> (!x, !x)
  %flat = tensor.collapse_shape %b#0 [[0, 1, 2]] : !x into tensor<?xf32>
  %c0 = arith.constant 0 : index
  %c225 = arith.constant 225 : index
  %batch = tensor.dim %x, %c0 : !x
  %rows = arith.muli %batch, %c225 : index
  %matrix = tensor.expand_shape %flat [[0, 1]] output_shape [%rows, 200] : tensor<?xf32> into !m
  %c:3 = norm.batch_norm %matrix axes = [0] epsilon = 1.0e-5
      : (!m) -> (!m, tensor<200xf32>, tensor<200xf32>)
  %weight = tensor.extract_slice %x[0, 0, 0] [1, 5, 8000] [1, 1, 1] : !x to tensor<5x8000xf32>
  %split = tensor.expand_shape %weight [[0], [1, 2]] output_shape [5, 40, 200]
      : tensor<5x8000xf32> into tensor<5x40x200xf32>
  %square = tensor.collapse_shape %split [[0, 1], [2]] : tensor<5x40x200xf32> into tensor<200x200xf32>
  %d = linalg.matmul ins(%c#0, %square : !m, tensor<200x200xf32>) outs(%matrix : !m) -> !m
  return %d : !m
}

func.func @tiny(%x: tensor<8x1024xf32>) -> tensor<8x1024xf32> {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5
      : (tensor<8x1024xf32>) -> (tensor<8x1024xf32>, tensor<8xf32>)
  return %y#0 : tensor<8x1024xf32>
}
