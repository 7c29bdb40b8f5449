// One divisor is 0, so each call must fail. test/Tools/CaseFile.h has the format.

// FOR: SHAPE,S,ROW,COLUMN = 5x1001,5,4,1000 5x1001,5,1,0 3x64,3,2,63
!x = tensor<${SHAPE}xf32>
!i = tensor<${SHAPE}xi32>
func.func @element(%n: !i, %d: !i {test.data = {values = array<f64: 3.0>,
    outlier = 0.0, at = array<i64: ${ROW}, ${COLUMN}>}}) -> !x {
  %quotient = arith.divui %n, %d : !i
  %x = arith.uitofp %quotient : !i to !x
  %y, %rstd = norm.rms_norm %x axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, tensor<${S}xf32>)
  return %y : !x
}

// -----
!x = tensor<5x64xf32>
!s = tensor<5xf32>
!i = tensor<5xi64>
func.func @group(%x: !x, %d: !i {test.data = {values = array<f64: 3.0, 3.0, 3.0, 3.0, 0.0>}})
    -> (!x, !i) {
  %y, %rstd = norm.rms_norm %x axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s)
  %whole = arith.fptosi %rstd : !s to !i
  %rest = arith.remsi %whole, %d : !i
  return %y, %rest : !x, !i
}
