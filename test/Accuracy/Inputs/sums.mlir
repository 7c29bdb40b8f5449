// Sums that a gradient's kernel carries beside its own. test/Tools/CaseFile.h has the format.

// The gradients of a scale, a shift and a gate for each sample.
// FOR: B,N,b,n = 3,21,3,21 ?,21,4,21 2,?,2,75 5,2,5,2
!x = tensor<${B}x${N}x48xf16>
!s = tensor<${B}x${N}xf32>
!m = tensor<${B}x48xf16>
!p = tensor<48xf32>
func.func @modulated(%dy: !x {test.data = {shape = array<i64: ${b}, ${n}, 48>}},
                     %x: !x {test.data = {shape = array<i64: ${b}, ${n}, 48>}},
                     %mean: !s {test.data = {shape = array<i64: ${b}, ${n}>}},
                     %rstd: !s {test.data = {shape = array<i64: ${b}, ${n}>, positive}},
                     %scale: !m {test.data = {shape = array<i64: ${b}, 48>}}) -> (!x, tensor<${B}x144xf16>, !p) {
  %y = norm.apply %x mean(%mean) rstd(%rstd) axes = [2] : (!x, !s, !s) -> !x
  %dy_y = arith.mulf %dy, %y : !x
  %zero = arith.constant 0.0 : f16
  %zeros = linalg.fill ins(%zero : f16) outs(%scale : !m) -> !m
  %dshift = linalg.reduce { arith.addf } ins(%dy : !x) outs(%zeros : !m) dimensions = [1]
  %dscale = linalg.reduce { arith.addf } ins(%dy_y : !x) outs(%zeros : !m) dimensions = [1]
  %scales = linalg.broadcast ins(%scale : !m) outs(%x : !x) dimensions = [1]
  %scaled = arith.mulf %dy, %scales : !x
  %d:3 = norm.layer_norm_grad %scaled, %x mean(%mean) rstd(%rstd) axes = [2] : (!x, !x, !s, !s) -> (!x, !p, !p)
  %dx_x = arith.mulf %d#0, %x : !x
  %dgate = linalg.reduce { arith.addf } ins(%dx_x : !x) outs(%zeros : !m) dimensions = [1]
  %all = tensor.concat dim(1) %dgate, %dscale, %dshift : (!m, !m, !m) -> tensor<${B}x144xf16>
  return %d#0, %all, %d#2 : !x, tensor<${B}x144xf16>, !p
}

// -----

// The gradient of a rotation by halves comes before the norm's.
// FOR: T,D,H = bf16,128,64 f32,16,8 f32,24,12
!x = tensor<13x3x${D}x${T}>
!half = tensor<13x3x${H}x${T}>
!w = tensor<${D}x${T}>
func.func @turned(%dy: !x, %sin: !x, %x: !x, %rstd: tensor<13x3xf32> {test.data = {positive}}, %w: !w) -> (!x, !w) {
  %product = arith.mulf %dy, %sin : !x
  %front = tensor.extract_slice %product[0, 0, 0] [13, 3, ${H}] [1, 1, 1] : !x to !half
  %back = tensor.extract_slice %product[0, 0, ${H}] [13, 3, ${H}] [1, 1, 1] : !x to !half
  %negated = arith.negf %front : !half
  %turned = tensor.concat dim(2) %back, %negated : (!half, !half) -> !x
  %total = arith.addf %dy, %turned : !x
  %d:2 = norm.rms_norm_grad %total, %x rstd(%rstd) scale(%w) axes = [2] : (!x, !x, tensor<13x3xf32>, !w) -> (!x, !w)
  return %d#0, %d#1 : !x, !w
}

// -----

// LayerNorm over the channels of an image that has them first.
// FOR: T,P = bf16,72 f32,100 f16,20
!x = tensor<?x13x${P}x${T}>
!s = tensor<?x${P}xf32>
!p = tensor<13xf32>
func.func @channels_first(%dy: !x {test.data = {shape = array<i64: 3, 13, ${P}>}},
                          %x: !x {test.data = {shape = array<i64: 3, 13, ${P}>}},
                          %mean: !s {test.data = {shape = array<i64: 3, ${P}>}},
                          %rstd: !s {test.data = {shape = array<i64: 3, ${P}>, positive}}, %w: !p) -> (!x, !p, !p) {
  %d:3 = norm.layer_norm_grad %dy, %x mean(%mean) rstd(%rstd) scale(%w) axes = [1]
      : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----

// Planes that are no whole number of vectors, so that some teams hold only padding.
// FOR: T,P = bf16,90 bf16,127 f32,33 f16,1030
!x = tensor<2x6x${P}x${T}>
!s = tensor<2x2xf32>
!p = tensor<6xf32>
func.func @ragged_planes(%dy: !x, %x: !x, %mean: !s, %rstd: !s {test.data = {positive}}, %w: !p) -> (!x, !p, !p) {
  %d:3 = norm.group_norm_grad %dy, %x mean(%mean) rstd(%rstd) scale(%w) groups = 2 channel_axis = 1
      : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}
