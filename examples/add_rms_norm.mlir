// A residual and an RMSNorm, as a front end writes them in TOSA.
// docs/walkthrough.md follows this through every level.

!x = tensor<4096x512xf32>
!row = tensor<1x512xf32>
!column = tensor<4096x1xf32>
!one = tensor<1x1xf32>
!shift = tensor<1xi8>

func.func @add_rms_norm(%x: !x, %residual: !x, %weight: !row) -> !x {
  %no_shift = "tosa.const"() {values = dense<0> : !shift} : () -> !shift
  %share = "tosa.const"() {values = dense<0.001953125> : !one} : () -> !one
  %epsilon = "tosa.const"() {values = dense<1.0e-6> : !one} : () -> !one

  %sum = tosa.add %x, %residual : (!x, !x) -> !x
  %square = tosa.mul %sum, %sum, %no_shift : (!x, !x, !shift) -> !x
  %total = tosa.reduce_sum %square {axis = 1 : i32} : (!x) -> !column
  %mean = tosa.mul %total, %share, %no_shift : (!column, !one, !shift) -> !column
  %padded = tosa.add %mean, %epsilon : (!column, !one) -> !column
  %rstd = tosa.rsqrt %padded : (!column) -> !column
  %unit = tosa.mul %sum, %rstd, %no_shift : (!x, !column, !shift) -> !x
  %y = tosa.mul %unit, %weight, %no_shift : (!x, !row, !shift) -> !x
  return %y : !x
}
