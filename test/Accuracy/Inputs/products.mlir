// Products whose rows are normalized, which sm_90a can do in one kernel.
// test/Tools/CaseFile.h has the format.

// FOR: T,M,K,N = bf16,1,8,8 f16,130,72,200 bf16,65,136,264 f16,3,40,392 bf16,129,200,776 f16,70,64,1024 bf16,67,520,1016
!x = tensor<${M}x${N}x${T}>
!a = tensor<${M}x${K}x${T}>
!w = tensor<${K}x${N}x${T}>
!p = tensor<${N}x${T}>
!s = tensor<${M}xf32>
func.func @ragged(%a: !a, %w: !w {test.data = {deviation = 0.1, spread = 0.0}}, %b: !p,
                  %residual: !x {test.data = {mean = 20.0}}, %g: !p, %t: !p)
    -> (!x, !s, !s, !s) {
  %empty = tensor.empty() : !x
  %zeros = arith.constant dense<0.0> : !x
  %init = linalg.broadcast ins(%b : !p) outs(%empty : !x) dimensions = [0]
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%init : !x) -> !x
  %relu = arith.maximumf %product, %zeros : !x
  %sum = arith.addf %relu, %residual : !x
  %r:4 = norm.layer_norm %sum scale(%g) bias(%t) axes = [1] epsilon = 1.0e-5
      : (!x, !p, !p) -> (!x, !s, !s, !s)
  return %r#0, %r#1, %r#2, %r#3 : !x, !s, !s, !s
}

// -----
// The weight is stored N x K, and the sum replaces the residual.
// FOR: T,M,K,N = f16,0,64,64 bf16,2,24,72 f16,257,104,384 bf16,100,72,520 bf16,20000,16,24
!x = tensor<?x${N}x${T}>
!a = tensor<?x${K}x${T}>
!w = tensor<${N}x${K}x${T}>
!p = tensor<${N}xf32>
!s = tensor<?xf32>
func.func @residual_stream(
    %a: !a {test.data = {shape = array<i64: ${M}, ${K}>}},
    %w: !w {test.data = {deviation = 0.1, spread = 0.0}},
    %residual: !x {norm.inplace = 1, test.data = {shape = array<i64: ${M}, ${N}>}},
    %g: !p) -> (!x, !x, !s) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : ${T}
  %m = tensor.dim %a, %c0 : !a
  %empty = tensor.empty(%m) : !x
  %zeros = linalg.fill ins(%zero : ${T}) outs(%empty : !x) -> !x
  %product = linalg.matmul
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                       affine_map<(m, n, k) -> (m, n)>]
      ins(%a, %w : !a, !w) outs(%zeros : !x) -> !x
  %sum = arith.addf %product, %residual : !x
  %r:2 = norm.rms_norm %sum scale(%g) axes = [1] epsilon = 1.0e-6 : (!x, !p) -> (!x, !s)
  return %r#0, %sum, %r#1 : !x, !x, !s
}

// -----
// Operands that the copy engine cannot move: one in f32, a transposed one, one
// with a value per row, a mask and a scalar. The gate is read after the norm.
// FOR: N = 72 328
!h = tensor<70x${N}xf16>
!x = tensor<70x${N}xf32>
!s = tensor<70xf32>
func.func @odd_neighbours(%a: tensor<70x48xf16>, %w: tensor<48x${N}xf16>, %wide: !x,
                          %turned: tensor<${N}x70xf32>, %per_row: !s,
                          %keep: tensor<70x${N}xi1>, %factor: f32, %gate: !h) -> !x {
  %empty = tensor.empty() : !x
  %zeros = arith.constant dense<0.0> : !x
  %product = linalg.matmul ins(%a, %w : tensor<70x48xf16>, tensor<48x${N}xf16>)
      outs(%wide : !x) -> !x
  %kept = arith.select %keep, %product, %zeros : tensor<70x${N}xi1>, !x
  %rows = linalg.broadcast ins(%per_row : !s) outs(%empty : !x) dimensions = [1]
  %scaled = arith.mulf %kept, %rows : !x
  %r:3 = norm.layer_norm %scaled axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  %addend = linalg.transpose ins(%turned : tensor<${N}x70xf32>) outs(%empty : !x)
      permutation = [1, 0]
  %shifted = arith.addf %r#0, %addend : !x
  %factors = linalg.fill ins(%factor : f32) outs(%empty : !x) -> !x
  %wide_gate = arith.extf %gate : !h to !x
  %gated = arith.mulf %shifted, %wide_gate : !x
  %y = arith.mulf %gated, %factors : !x
  return %y : !x
}

// -----
// Both factors and the residual are slices, and the rows have two axes.
!x = tensor<90x136xbf16>
!y = tensor<2x45x136xbf16>
!s = tensor<2x45xf32>
func.func @views(%all_a: tensor<100x96xbf16>, %all_w: tensor<48x272xbf16>,
                 %all_r: tensor<2x45x144xbf16>) -> (!y, !s) {
  %a = tensor.extract_slice %all_a[7, 16] [90, 40] [1, 1]
      : tensor<100x96xbf16> to tensor<90x40xbf16>
  %w = tensor.extract_slice %all_w[3, 136] [40, 136] [1, 1]
      : tensor<48x272xbf16> to tensor<40x136xbf16>
  %residual = tensor.extract_slice %all_r[0, 0, 8] [2, 45, 136] [1, 1, 1]
      : tensor<2x45x144xbf16> to !y
  %zeros = arith.constant dense<0.0> : !x
  %product = linalg.matmul ins(%a, %w : tensor<90x40xbf16>, tensor<40x136xbf16>)
      outs(%zeros : !x) -> !x
  %tokens = tensor.expand_shape %product [[0, 1], [2]] output_shape [2, 45, 136] : !x into !y
  %sum = arith.addf %tokens, %residual : !y
  %r:3 = norm.layer_norm %sum axes = [2] epsilon = 1.0e-5 : (!y) -> (!y, !s, !s)
  %y = math.tanh %r#0 : !y
  return %y, %r#2 : !y, !s
}

// -----
// A constant row gives exactly the bias, also across the blocks of a cluster.
!x = tensor<5x1000xf16>
!p = tensor<1000xf16>
!s = tensor<5xf32>
func.func @constant_rows(%a: tensor<5x8xf16> {test.data = {values = array<f64: 3.0>}},
                         %w: tensor<8x1000xf16> {test.data = {values = array<f64: 41.0>}},
                         %t: !p {test.data = {values = array<f64: 0.0>}})
    -> (!x {test.expect = array<f64: 0.0>}, !s {test.expect = array<f64: 984.0>}) {
  %zeros = arith.constant dense<0.0> : !x
  %product = linalg.matmul ins(%a, %w : tensor<5x8xf16>, tensor<8x1000xf16>)
      outs(%zeros : !x) -> !x
  %r:3 = norm.layer_norm %product bias(%t) axes = [1] epsilon = 1.0e-5
      : (!x, !p) -> (!x, !s, !s)
  return %r#0, %r#1 : !x, !s
}

// -----
// Only statistics are returned, and one row is not finite.
!x = tensor<80x600xbf16>
!s = tensor<80xf32>
func.func @statistics_alone(
    %a: tensor<80x16xbf16> {test.data = {outlier = 0x7FF0000000000000 : f64,
                                         at = array<i64: 9, 3>}},
    %w: tensor<16x600xbf16>) -> (!s, !s) {
  %zeros = arith.constant dense<0.0> : !x
  %product = linalg.matmul ins(%a, %w : tensor<80x16xbf16>, tensor<16x600xbf16>)
      outs(%zeros : !x) -> !x
  %r:3 = norm.layer_norm %product axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  return %r#1, %r#2 : !s, !s
}

// -----
// The sum is written before the statistics are known, and may take the buffer of
// the gate, which is needed after them.
!x = tensor<70x72xf16>
!s = tensor<70xf32>
func.func @reused_buffer(%a: tensor<70x16xf16>, %w: tensor<16x72xf16>, %residual: !x, %z: !x)
    -> (!x, !x) {
  %gate:2 = norm.rms_norm %z axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s)
  %zeros = arith.constant dense<0.0> : !x
  %product = linalg.matmul ins(%a, %w : tensor<70x16xf16>, tensor<16x72xf16>)
      outs(%zeros : !x) -> !x
  %sum = arith.addf %product, %residual : !x
  %r:2 = norm.rms_norm %sum axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s)
  %y = arith.mulf %r#0, %gate#0 : !x
  return %sum, %y : !x, !x
}
