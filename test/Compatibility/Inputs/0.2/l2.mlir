!x = tensor<3x40xf32>
!g = tensor<40xf32>
func.func @l2(%x: !x, %g: !g, %dy: !x) -> (!x, !x, !g) {
  %y, %r = norm.l2_norm %x scale(%g) axes = [1] epsilon = 1.0e-6 floor = 1.0e-12
      : (!x, !g) -> (!x, tensor<3xf32>)
  %dx, %dg = norm.l2_norm_grad %dy, %x rnorm(%r) scale(%g) axes = [1] floor = 1.0e-12
      : (!x, !x, tensor<3xf32>, !g) -> (!x, !g)
  return %y, %dx, %dg : !x, !x, !g
}
