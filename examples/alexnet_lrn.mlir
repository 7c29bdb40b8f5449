// The ReLU and the local response normalization after AlexNet's first
// convolution, for any batch size. The constants are those of Caffe's model:
// a window of 5 channels and alpha = 1e-4, which is 2e-5 for each square.

!image = tensor<?x96x55x55xf32>

func.func @alexnet_lrn(%x: !image) -> !image {
  %zero = arith.constant 0.0 : f32
  %zeros = linalg.fill ins(%zero : f32) outs(%x : !image) -> !image
  %relu = arith.maximumf %x, %zeros : !image

  %y, %base = norm.lrn %relu axis = 1 window = [2, 2]
      alpha = 2.0e-5 beta = 0.75 k = 1.0 : (!image) -> (!image, !image)
  return %y : !image
}
