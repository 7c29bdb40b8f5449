// A dynamic batch, which has several cases.
!x = tensor<?x256xf32>
func.func @f(%x: !x, %g: tensor<256xf32>, %z: tensor<?xf32>) -> tensor<?xf32> {
  %y, %m, %r = norm.layer_norm %x scale(%g) axes = [1] epsilon = 1.0e-5 : (!x, tensor<256xf32>) -> (!x, tensor<?xf32>, tensor<?xf32>)
  %foreign = linalg.reduce { arith.mulf } ins(%y : !x) outs(%z : tensor<?xf32>) dimensions = [1]
  return %foreign : tensor<?xf32>
}
