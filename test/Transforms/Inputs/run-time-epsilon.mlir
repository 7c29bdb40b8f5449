!x = tensor<64x512xf32>
!column = tensor<64x1xf32>
!one = tensor<1x1xf32>
func.func @layer_norm(%x: !x, %epsilon: !one) -> !x {
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %share = "tosa.const"() <{values = dense<0.001953125> : !one}> : () -> !one
  %sum = tosa.reduce_sum %x {axis = 1 : i32} : (!x) -> !column
  %mean = tosa.mul %sum, %share, %shift : (!column, !one, tensor<1xi8>) -> !column
  %centred = tosa.sub %x, %mean : (!x, !column) -> !x
  %squares = tosa.mul %centred, %centred, %shift : (!x, !x, tensor<1xi8>) -> !x
  %total = tosa.reduce_sum %squares {axis = 1 : i32} : (!x) -> !column
  %variance = tosa.mul %total, %share, %shift : (!column, !one, tensor<1xi8>) -> !column
  %padded = tosa.add %variance, %epsilon : (!column, !one) -> !column
  %rstd = tosa.rsqrt %padded : (!column) -> !column
  %y = tosa.mul %centred, %rstd, %shift : (!x, !column, tensor<1xi8>) -> !x
  return %y : !x
}
