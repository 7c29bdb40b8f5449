// The same as matmul.mlir, at a size that takes the fused kernel.
!x = tensor<16384x512xbf16>
func.func @f(%x: !x, %w: tensor<512x512xbf16>, %r: !x, %z: tensor<16384xbf16>) -> tensor<16384xbf16> {
  %p = linalg.matmul ins(%x, %w : !x, tensor<512x512xbf16>) outs(%r : !x) -> !x
  %y, %s = norm.rms_norm %p axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, tensor<16384xf32>)
  %foreign = linalg.reduce { arith.mulf } ins(%y : !x) outs(%z : tensor<16384xbf16>) dimensions = [1]
  return %foreign : tensor<16384xbf16>
}
