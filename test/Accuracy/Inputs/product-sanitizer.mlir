// Small cases of #norm.product, for compute-sanitizer. In the first and the last,
// a consumer has two tiles. test/Tools/CaseFile.h has the format.

// FOR: M,K,N,ROWS,COLUMNS,PASSES,BLOCKS,STAGES,SLOTS,RESIDENT = 7700,8,200,64,64,1,4,2,2,true 70,200,72,64,128,1,1,2,3,false 130,136,200,128,64,2,2,2,1,false 4000,136,8,128,64,2,4,2,2,false
!x = tensor<${M}x${N}xbf16>
!a = tensor<${M}x${K}xbf16>
!w = tensor<${K}x${N}xbf16>
!p = tensor<${N}xbf16>
!s = tensor<${M}xf32>
func.func @tiles(%a: !a, %w: !w {test.data = {deviation = 0.1, spread = 0.0}},
                 %residual: !x, %g: !p) -> (!x, !x, !s) {
  %zeros = arith.constant dense<0.0> : !x
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%zeros : !x) -> !x
  %sum = arith.addf %product, %residual : !x
  %r:3 = norm.layer_norm %sum scale(%g) axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.product<rows = ${ROWS}, columns = ${COLUMNS}, passes = ${PASSES},
                                     blocks = ${BLOCKS}, stages = ${STAGES}, slots = ${SLOTS},
                                     resident = ${RESIDENT}>}
      : (!x, !p) -> (!x, !s, !s)
  return %r#0, %sum, %r#2 : !x, !x, !s
}
