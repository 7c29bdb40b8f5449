// Products whose extents end within a tile, a panel, a block and a step.

// FOR: T,M,K,N,LHS,RHS,A,B = f32,55,261,199,55x261,199x261,m;k,n;k bf16,7,19,33,19x7,19x33,k;m,k;n f64,49,130,101,49x130,130x101,m;k,k;n f16,1,300,41,1x300,41x300,m;k,n;k f32,1,300,41,1x300,300x41,m;k,k;n f32,41,300,1,41x300,300x1,m;k,k;n
!c = tensor<${M}x${N}x${T}>
func.func @product(%a: tensor<${LHS}x${T}>, %b: tensor<${RHS}x${T}>) -> !c {
  %zero = arith.constant dense<0.0> : !c
  %c = linalg.matmul
      indexing_maps = [affine_map<(m, n, k) -> (${A})>, affine_map<(m, n, k) -> (${B})>,
                       affine_map<(m, n, k) -> (m, n)>]
      ins(%a, %b : tensor<${LHS}x${T}>, tensor<${RHS}x${T}>) outs(%zero : !c) -> !c
  return %c : !c
}

// -----
// FOR: M,K,N = 50,257,193 3,0,5 0,4,5
!t = tensor<2x?x?xf32>
func.func @batches(%a: !t {test.data = {shape = array<i64: 2, ${M}, ${K}>}},
                   %b: !t {test.data = {shape = array<i64: 2, ${K}, ${N}>}},
                   %init: !t {test.data = {shape = array<i64: 2, ${M}, ${N}>}}) -> !t {
  %c = linalg.batch_matmul ins(%a, %b : !t, !t) outs(%init : !t) -> !t
  return %c : !t
}
