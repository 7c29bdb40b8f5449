// Each parameter of #norm.product, with several tiles for a block and a ragged
// last one. test/Tools/CaseFile.h has the format.

// FOR: M,K,N,ROWS,COLUMNS,PASSES,BLOCKS,STAGES,SLOTS,RESIDENT = 34000,72,16,64,64,1,1,3,1,true 17100,136,8,128,64,1,1,2,2,false 9000,16,200,64,64,1,4,5,3,false 8500,72,136,128,64,2,2,4,2,true 5100,8,184,128,64,1,3,3,4,false 130,200,1000,128,256,2,2,4,1,false 34000,136,72,128,64,2,1,2,3,false
!x = tensor<${M}x${N}xbf16>
!a = tensor<${M}x${K}xbf16>
!w = tensor<${K}x${N}xbf16>
!p = tensor<${N}xbf16>
!s = tensor<${M}xf32>
func.func @tiles(%a: !a, %w: !w {test.data = {deviation = 0.1, spread = 0.0}},
                 %residual: !x, %g: !p) -> (!x, !x, !s) attributes {test.repeat = 10} {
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

// -----
// Both sides of each number of rows at which a call changes its path. The gate
// is read after the statistics.
// FOR: M = 0 1 199 200 299 300 309 310 320 321
!x = tensor<?x328xf16>
!a = tensor<?x80xf16>
!w = tensor<80x328xf16>
!s = tensor<?xf32>
func.func @two_paths(%a: !a {test.data = {shape = array<i64: ${M}, 80>}}, %w: !w,
                     %gate: !x {test.data = {shape = array<i64: ${M}, 328>}}) -> (!x, !s) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f16
  %m = tensor.dim %a, %c0 : !a
  %empty = tensor.empty(%m) : !x
  %zeros = linalg.fill ins(%zero : f16) outs(%empty : !x) -> !x
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%zeros : !x) -> !x
  %r:2 = norm.rms_norm %product axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.product<rows = 128, columns = 192, passes = 2, stages = 4, slots = 2,
           from_rows = 300, except = [310, 320], otherwise =
           #norm.product<rows = 64, columns = 192, blocks = 2, stages = 4, slots = 3,
           from_rows = 200, except = [320, 400],
           otherwise = #norm.row<lanes = 8, vectors = 2, threads = 32>>>}
      : (!x) -> (!x, !s)
  %y = arith.mulf %r#0, %gate : !x
  return %y, %r#1 : !x, !s
}
