// Cases whose samples keep their bits in any batch; test/Tools/Batches.cpp says how.

// Odd widths. The squares of one sample overflow, beside the others.
// DRAW: TENS = 4 300
!x = tensor<${N}x${TENS}1xf32>
!p = tensor<${TENS}1xf32>
!s = tensor<${N}xf32>
func.func @layer(%x: !x {norm.alignment = ${ALIGN}, test.data = {outlier = 1.0e30, at = array<i64: 2, 3>}},
                 %g: !p, %b: !p) -> (!x, !s, !s) {
  %r:3 = norm.layer_norm %x scale(%g) bias(%b) axes = [1] epsilon = 1.0e-5 : (!x, !p, !p) -> (!x, !s, !s)
  return %r#0, %r#1, %r#2 : !x, !s, !s
}

// -----
// DRAW: W = 2 4
!x = tensor<${N}x${W}xf32>
func.func @narrow(%x: !x {norm.alignment = ${ALIGN}}) -> !x attributes {test.batch = 65536} {
  %r:2 = norm.l2_norm %x axes = [1] epsilon = 0.0 floor = 1.0e-12 : (!x) -> (!x, tensor<${N}xf32>)
  return %r#0 : !x
}

// -----
// A residual, a norm, a gate and a second norm. The scale is the narrowest operand.
// DRAW: W = 2 600
!x = tensor<${N}x${W}x8xf32>
!y = tensor<${N}x${W}x8xbf16>
!p = tensor<${W}x8xbf16>
!s = tensor<${N}xf32>
func.func @sandwich(%x: !x {norm.alignment = ${ALIGN}}, %skip: !x, %g: !p) -> (!x, !x, !s) {
  %sum = arith.addf %x, %skip : !x
  %a:2 = norm.rms_norm %sum scale(%g) axes = [1, 2] epsilon = 1.0e-6 : (!x, !p) -> (!x, !s)
  %gated = math.tanh %a#0 : !x
  %b:3 = norm.layer_norm %gated axes = [1, 2] epsilon = 1.0e-6 : (!x) -> (!x, !s, !s)
  return %b#0, %sum, %a#1 : !x, !x, !s
}

// -----
// A batch of one has no sums for the parameters, and their gradients are full-size.
// DRAW: W = 4 300
!x = tensor<${N}x${W}x4xf32>
!p = tensor<${W}x4xf32>
!s = tensor<${N}xf32>
func.func @layer_grad(%dy: !x {norm.alignment = ${ALIGN}}, %x: !x, %m: !s, %r: !s {test.data = {positive}}, %g: !p)
    -> (!x, !p, !p) {
  %d:3 = norm.layer_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g) axes = [1, 2] : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
// The gradient of a scale for each sample is a result of that sample.
// DRAW: T = 8 80
!x = tensor<${N}x${T}x48xf32>
!m = tensor<${N}x48xf32>
!s = tensor<${N}x${T}xf32>
func.func @modulated(%dy: !x, %x: !x, %r: !s {test.data = {positive}}, %scale: !m, %total: !m) -> (!x, !m) {
  %scales = linalg.broadcast ins(%scale : !m) outs(%x : !x) dimensions = [1]
  %scaled = arith.mulf %dy, %scales : !x
  %d:2 = norm.rms_norm_grad %scaled, %x rstd(%r) axes = [2] : (!x, !x, !s) -> (!x, tensor<48xf32>)
  %terms = arith.mulf %dy, %x : !x
  %dscale = linalg.reduce { arith.addf } ins(%terms : !x) outs(%total : !m) dimensions = [1]
  return %d#0, %dscale : !x, !m
}

// -----
// With the channels first and last, and a SiLU. Groups of 1 channel are instance norm.
// FOR: SHAPE,AXIS,G = 24x${P},1,24 ${P}x24,2,4
// DRAW: P = 5 700
!x = tensor<${N}x${SHAPE}xbf16>
!f = tensor<${N}x${SHAPE}xf32>
!p = tensor<24xbf16>
!s = tensor<${N}x${G}xf32>
#all = affine_map<(n, a, b) -> (n, a, b)>
func.func @group(%x: !x {norm.alignment = ${ALIGN}}, %g: !p, %b: !p) -> (!x, !s, !s) {
  %r:3 = norm.group_norm %x scale(%g) bias(%b) groups = ${G} channel_axis = ${AXIS} epsilon = 1.0e-5
      : (!x, !p, !p) -> (!f, !s, !s)
  %y = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%r#0 : !f) outs(%x : !x) {
  ^bb0(%a: f32, %out: bf16):
    %one = arith.constant 1.0 : f32
    %minus = arith.negf %a : f32
    %power = math.exp %minus : f32
    %divisor = arith.addf %power, %one : f32
    %silu = arith.divf %a, %divisor : f32
    %rounded = arith.truncf %silu : f32 to bf16
    linalg.yield %rounded : bf16
  } -> !x
  return %y, %r#1, %r#2 : !x, !s, !s
}

// -----
// FOR: SHAPE,AXIS = 12x${P},1 ${P}x12,2
// DRAW: P = 5 700
!x = tensor<${N}x${SHAPE}xf32>
!p = tensor<12xf32>
!s = tensor<${N}x3xf32>
func.func @group_grad(%dy: !x, %x: !x {norm.alignment = ${ALIGN}}, %m: !s, %r: !s {test.data = {positive}}, %g: !p)
    -> (!x, !p, !p) {
  %d:3 = norm.group_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g) groups = 3 channel_axis = ${AXIS}
      : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
// One sample takes the rare path, which its neighbours must not notice.
// FOR: SHAPE,AXIS = 12x${P},1 ${P}x12,2
// DRAW: P = 4 40
!x = tensor<${N}x${SHAPE}xf32>
func.func @lrn(%x: !x {norm.alignment = ${ALIGN}, test.data = {outlier = 1.0e25, at = array<i64: 1, -1, 3>}}) -> !x {
  %r:2 = norm.lrn %x axis = ${AXIS} window = [2, 2] alpha = 0.1 beta = 0.75 k = 1.0 : (!x) -> (!x, !x)
  return %r#0 : !x
}

// -----
// DRAW: P = 2 200
!x = tensor<${N}x6x${P}xf32>
!p = tensor<6xf32>
func.func @inference(%x: !x {norm.alignment = ${ALIGN}}, %m: !p, %v: !p {test.data = {positive}}, %g: !p, %b: !p) -> !x {
  %y = norm.batch_norm_inference %x mean(%m) variance(%v) scale(%g) bias(%b) axes = [0, 2] epsilon = 1.0e-5
      : (!x, !p, !p, !p, !p) -> !x
  return %y : !x
}

// -----
!a = tensor<${N}x136xf16>
!w = tensor<136x72xf16>
!x = tensor<${N}x72xf32>
!s = tensor<${N}xf32>
func.func @product(%a: !a, %w: !w, %skip: !x) -> (!x, !s, !s) attributes {test.batch = 150} {
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%skip : !x) -> !x
  %r:3 = norm.layer_norm %product axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  return %r#0, %r#1, %r#2 : !x, !s, !s
}
