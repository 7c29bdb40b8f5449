// As batches.mlir, for the cases that take long to simulate or to compile.

// Rows for a block, a cluster, a stream and a split.
// FOR: T,V,LEAST,MOST = bf16,8,200,20000 f16,1,3000,40000 f32,1,33000,300000
// DRAW: W = ${LEAST} ${MOST}
!x = tensor<${N}x${W}x${V}x${T}>
!p = tensor<${W}x${V}x${T}>
!s = tensor<${N}xf32>
func.func @wide(%x: !x {norm.alignment = ${ALIGN}}, %g: !p) -> (!x, !s, !s) {
  %r:3 = norm.layer_norm %x scale(%g) axes = [1, 2] epsilon = 1.0e-5 : (!x, !p) -> (!x, !s, !s)
  return %r#0, %r#1, %r#2 : !x, !s, !s
}

// -----
// FOR: T,V = bf16,8 f32,1
// DRAW: W = 100 6000
!x = tensor<${N}x${W}x${V}x${T}>
!p = tensor<${W}x${V}xf32>
!s = tensor<${N}xf32>
func.func @wide_grad(%dy: !x {norm.alignment = ${ALIGN}}, %x: !x, %r: !s {test.data = {positive}}, %g: !p) -> (!x, !p) {
  %d:2 = norm.rms_norm_grad %dy, %x rstd(%r) scale(%g) axes = [1, 2] : (!x, !x, !s, !p) -> (!x, !p)
  return %d#0, %d#1 : !x, !p
}

// -----
// A backward pass that takes the statistics again, where the squares of one sample overflow.
// DRAW: W = 20 500
!x = tensor<${N}x${W}x4xf32>
!p = tensor<${W}x4xf32>
!s = tensor<${N}xf32>
func.func @recomputed(%dy: !x, %x: !x {test.data = {outlier = 1.0e25, at = array<i64: 2, 3, 1>}}, %g: !p) -> (!x, !p) {
  %r:2 = norm.rms_norm %x axes = [1, 2] epsilon = 1.0e-6 : (!x) -> (!x, !s)
  %d:2 = norm.rms_norm_grad %dy, %x rstd(%r#1) scale(%g) axes = [1, 2] : (!x, !x, !s, !p) -> (!x, !p)
  return %d#0, %d#1 : !x, !p
}

// -----
// FOR: T,S = bf16,f32 f64,f64
// DRAW: ? = 3 40000
!x = tensor<${N}x?x${T}>
!s = tensor<${N}x${S}>
func.func @dynamic_width(%x: !x {norm.alignment = 8}, %g: tensor<?x${T}>) -> (!x, !s) {
  %r:2 = norm.rms_norm %x scale(%g) axes = [1] epsilon = 1.0e-6 : (!x, tensor<?x${T}>) -> (!x, !s)
  return %r#0, %r#1 : !x, !s
}

// -----
// FOR: SHAPE,AXIS = 20x?x?,1 ?x?x20,3
// DRAW: ? = 2 100
!x = tensor<${N}x${SHAPE}xf32>
!p = tensor<20xf32>
!s = tensor<${N}x2xf32>
func.func @dynamic_image(%x: !x {norm.alignment = ${ALIGN}}, %dy: !x, %g: !p) -> (!x, !x, !p) {
  %r:3 = norm.group_norm %x scale(%g) groups = 2 channel_axis = ${AXIS} epsilon = 1.0e-5 : (!x, !p) -> (!x, !s, !s)
  %d:3 = norm.group_norm_grad %dy, %x mean(%r#1) rstd(%r#2) scale(%g) groups = 2 channel_axis = ${AXIS}
      : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  return %r#0, %d#0, %d#1 : !x, !x, !p
}

// -----
// Slabs in clusters, and splits down the columns.
// FOR: C,G = 80,8 16,16
// DRAW: P = 500 12000
!x = tensor<${N}x${P}x${C}xf16>
!s = tensor<${N}x${G}xf32>
func.func @large_image(%x: !x {norm.alignment = ${ALIGN}}) -> (!x, !s, !s) {
  %r:3 = norm.group_norm %x groups = ${G} channel_axis = 2 epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  return %r#0, %r#1, %r#2 : !x, !s, !s
}

// -----
// In a batch of one, the sums for the parameters have the dimensions of the statistics.
// FOR: SHAPE,AXIS = 16x${P},1 ${P}x16,2
// DRAW: P = 2 3000
!x = tensor<${N}x${SHAPE}xf32>
!p = tensor<16xbf16>
!s = tensor<${N}x16xf32>
func.func @instance_grad(%dy: !x, %x: !x, %m: !s, %r: !s {test.data = {positive}}, %g: !p) -> (!x, !p, !p) {
  %d:3 = norm.group_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g) groups = 16 channel_axis = ${AXIS}
      : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
// LayerNorm over the channels of an image that has them first, and its gradient.
// FOR: PIXELS = ${P}x4 ?x?
// DRAW: C = 3 400
// DRAW: P = 1 100
// DRAW: ? = 1 20
!x = tensor<${N}x${C}x${PIXELS}xf32>
!p = tensor<${C}xf32>
!s = tensor<${N}x${PIXELS}xf32>
func.func @channels_first(%x: !x, %dy: !x, %g: !p) -> (!x, !x, !p) {
  %r:3 = norm.layer_norm %x scale(%g) axes = [1] epsilon = 1.0e-5 : (!x, !p) -> (!x, !s, !s)
  %d:3 = norm.layer_norm_grad %dy, %x mean(%r#1) rstd(%r#2) scale(%g) axes = [1] : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  return %r#0, %d#0, %d#1 : !x, !x, !p
}

// -----
// A norm of each head, and a rotation by halves.
// DRAW: H = 1 12
!x = tensor<${N}x${H}x128xbf16>
!half = tensor<${N}x${H}x64xbf16>
!s = tensor<${N}x${H}xf32>
func.func @heads(%x: !x, %sin: !x, %g: tensor<128xbf16>) -> (!x, !s) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !x
  %r:2 = norm.rms_norm %x scale(%g) axes = [2] epsilon = 1.0e-6 : (!x, tensor<128xbf16>) -> (!x, !s)
  %front = tensor.extract_slice %r#0[0, 0, 0] [${SIZE}, ${H}, 64] [1, 1, 1] : !x to !half
  %back = tensor.extract_slice %r#0[0, 0, 64] [${SIZE}, ${H}, 64] [1, 1, 1] : !x to !half
  %turned = tensor.concat dim(2) %back, %front : (!half, !half) -> !x
  %product = arith.mulf %turned, %sin : !x
  %y = arith.addf %r#0, %product : !x
  return %y, %r#1 : !x, !s
}

// -----
// FOR: BEFORE,BETA = 1,1.0 20,0.6
// FOR: SHAPE,AXIS = 40x${P},1 ${P}x40,2
// DRAW: P = 1 40
!x = tensor<${N}x${SHAPE}xf32>
func.func @lrn_grad(%dy: !x, %x: !x {test.data = {outlier = 1.0e25, at = array<i64: 1, -1, 0>}}) -> !x {
  %dx = norm.lrn_grad %dy, %x axis = ${AXIS} window = [${BEFORE}, 2] alpha = 0.1 beta = ${BETA} k = 1.0 : (!x, !x) -> !x
  return %dx : !x
}

// -----
// DRAW: C = 2 100
!x = tensor<${N}x${C}xf32>
!p = tensor<${C}xf32>
func.func @inference_grad(%dy: !x, %x: !x, %m: !p, %v: !p {test.data = {positive}}, %g: !p) -> (!x, !p, !p) {
  %d:3 = norm.batch_norm_inference_grad %dy, %x mean(%m) variance(%v) scale(%g) axes = [0] epsilon = 1.0e-5
      : (!x, !x, !p, !p, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
// The CPU has no vector form for this body.
// DRAW: W = 3 3000
!x = tensor<${N}x${W}xf32>
!p = tensor<${W}xf32>
!s = tensor<${N}xf32>
func.func @half_bits(%x: !x, %g: !p) -> !x {
  %r:3 = norm.layer_norm %x scale(%g) bias(%g) axes = [1] epsilon = 1.0e-5 : (!x, !p, !p) -> (!x, !s, !s)
  %half = arith.truncf %r#0 : !x to tensor<${N}x${W}xf16>
  %bits = arith.bitcast %half : tensor<${N}x${W}xf16> to tensor<${N}x${W}xi16>
  %again = arith.bitcast %bits : tensor<${N}x${W}xi16> to tensor<${N}x${W}xf16>
  %wide = arith.extf %again : tensor<${N}x${W}xf16> to !x
  %error = arith.subf %r#0, %wide : !x
  return %error : !x
}

// -----
// One block and clusters of several.
// FOR: K,W = 200,256 64,384 72,1000
!a = tensor<${N}x${K}xbf16>
!w = tensor<${K}x${W}xbf16>
!x = tensor<${N}x${W}xbf16>
!p = tensor<${W}xf32>
!s = tensor<${N}xf32>
func.func @wide_product(%skip: !x, %a: !a, %w: !w, %g: !p) -> (!x, !s, !s) {
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%skip : !x) -> !x
  %r:3 = norm.layer_norm %product scale(%g) axes = [1] epsilon = 1.0e-5 : (!x, !p) -> (!x, !s, !s)
  return %r#0, %r#1, %r#2 : !x, !s, !s
}

// -----
// A scale that is computed is as large as the data in a batch of one.
// DRAW: W = 8 2000
!x = tensor<${N}x${W}x8xf32>
!p = tensor<${W}x8xf32>
!h = tensor<${W}x8xbf16>
!s = tensor<${N}xf32>
func.func @param_widened(%x: !x, %g: !h) -> (!x, !s) {
  %w = arith.extf %g : !h to !p
  %e = math.exp %w : !p
  %r:3 = norm.layer_norm %x scale(%e) axes = [1, 2] epsilon = 1.0e-5 : (!x, !p) -> (!x, !s, !s)
  return %r#0, %r#1 : !x, !s
}

// -----
// Two norms of slices, which become one op.
// DRAW: H = 1 8
!a = tensor<${N}x${H}x3x64xf32>
!x = tensor<${N}x${H}x64xf32>
!p = tensor<64xf32>
!s = tensor<${N}x${H}xf32>
func.func @siblings(%a: !a, %g: !p, %h: !p) -> (!x, !x) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %a, %c0 : !a
  %q = tensor.extract_slice %a[0, 0, 0, 0] [${SIZE}, ${H}, 1, 64] [1, 1, 1, 1] : !a to !x
  %k = tensor.extract_slice %a[0, 0, 1, 0] [${SIZE}, ${H}, 1, 64] [1, 1, 1, 1] : !a to !x
  %r:2 = norm.rms_norm %q scale(%g) axes = [2] epsilon = 1.0e-5 : (!x, !p) -> (!x, !s)
  %t:2 = norm.rms_norm %k scale(%h) axes = [2] epsilon = 1.0e-5 : (!x, !p) -> (!x, !s)
  return %r#0, %t#0 : !x, !x
}

// -----
// The gradient of an addend for each sample and channel.
// FOR: SHAPE,AXIS,D = 16x${P},1,2 ${P}x16,2,1
// DRAW: P = 2 1000
!x = tensor<${N}x${SHAPE}xf32>
!p = tensor<16xf32>
!m = tensor<${N}x16xf32>
!s = tensor<${N}x4xf32>
func.func @addend_grad(%dy: !x, %x: !x, %m: !s, %r: !s {test.data = {positive}}, %g: !p, %t: !m) -> (!x, !p, !m) {
  %d:3 = norm.group_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g) groups = 4 channel_axis = ${AXIS}
      : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  %u = linalg.reduce { arith.addf } ins(%d#0 : !x) outs(%t : !m) dimensions = [${D}]
  return %d#0, %d#1, %u : !x, !p, !m
}

// -----
// A sum over the tokens of each sample.
// DRAW: T = 2 100
// DRAW: W = 2 300
!x = tensor<${N}x${T}x${W}xf32>
!m = tensor<${N}x${W}xf32>
!s = tensor<${N}x${T}xf32>
func.func @pool(%x: !x, %t: !m) -> !m {
  %r:3 = norm.layer_norm %x axes = [2] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  %u = linalg.reduce { arith.addf } ins(%r#0 : !x) outs(%t : !m) dimensions = [1]
  return %u : !m
}
