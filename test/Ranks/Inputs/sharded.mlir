// Ranks that share a norm's own axes, against the norm of the joined tensors.
// test/Tools/Ranks.cpp has the format.

// Each element type, on even, uneven and empty parts.
// FOR: T,S,N,RANKS = f32,f32,64,32;32 f16,f32,45,0;33;12 bf16,f32,700,699;1;0 f64,f64,9,2;3;4
!x = tensor<?x?x${T}>
!p = tensor<?x${T}>
!s = tensor<?x${S}>
func.func @layer(
    %x: !x {test.split = 1, test.data = {shape = array<i64: 5, ${N}>}}, %comm: !norm.comm,
    %g: !p {test.split = 0, test.data = {shape = array<i64: ${N}>}},
    %b: !p {test.split = 0, test.data = {shape = array<i64: ${N}>}})
    -> (!x {test.split = 1}, !s, !s, !s) attributes {test.ranks = array<i64: ${RANKS}>, test.mishaps} {
  %r:4 = norm.layer_norm %x across(%comm) scale(%g) bias(%b) axes = [1] epsilon = 1.0e-5
      : (!x, !norm.comm, !p, !p) -> (!x, !s, !s, !s)
  return %r#0, %r#1, %r#2, %r#3 : !x, !s, !s, !s
}

// -----
// FOR: T,N,RANKS = f32,45,0;33;12 bf16,300,44;256
!x = tensor<7x?x${T}>
!p = tensor<?x${T}>
!s = tensor<7xf32>
func.func @layer_grad(
    %dy: !x {test.split = 1, test.data = {shape = array<i64: 7, ${N}>}},
    %x: !x {test.split = 1, test.data = {shape = array<i64: 7, ${N}>}}, %comm: !norm.comm,
    %m: !s, %r: !s {test.data = {positive}}, %g: !p {test.split = 0, test.data = {shape = array<i64: ${N}>}})
    -> (!x {test.split = 1}, !p {test.split = 0}, !p {test.split = 0})
    attributes {test.ranks = array<i64: ${RANKS}>, test.mishaps} {
  %d:3 = norm.layer_norm_grad %dy, %x mean(%m) rstd(%r) across(%comm) scale(%g) axes = [1]
      : (!x, !x, !s, !s, !norm.comm, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
// A step of training, with a residual in front. The heads are shared, and each
// has 8 elements.
// FOR: EPSILON,RANKS = 1.0e-6,3;0;2 0.0,1;4
!x = tensor<3x?x8xbf16>
!p = tensor<?x8xf32>
!s = tensor<3xf32>
func.func @rms_step(
    %a: !x {test.split = 1, test.data = {shape = array<i64: 3, 5, 8>}},
    %b: !x {test.split = 1, test.data = {shape = array<i64: 3, 5, 8>}},
    %dy: !x {test.split = 1, test.data = {shape = array<i64: 3, 5, 8>}},
    %g: !p {test.data = {shape = array<i64: 5, 8>}}, %comm: !norm.comm)
    -> (!x {test.split = 1}, !s, !x {test.split = 1}, !p)
    attributes {test.ranks = array<i64: ${RANKS}>, test.collectives = 2} {
  %x = arith.addf %a, %b : !x
  %y, %r = norm.rms_norm %x across(%comm) scale(%g) axes = [1, 2] epsilon = ${EPSILON}
      : (!x, !norm.comm, !p) -> (!x, !s)
  %dx, %dg = norm.rms_norm_grad %dy, %x rstd(%r) across(%comm) scale(%g) axes = [1, 2]
      : (!x, !x, !s, !norm.comm, !p) -> (!x, !p)
  return %y, %r, %dx, %dg : !x, !s, !x, !p
}

// -----
// The shared axis is not the last, and the second floor is reached.
// FOR: FLOOR,RANKS = 1.0e-12,10;0;9 100.0,18;1
!x = tensor<2x?x6xf32>
!p = tensor<?xf32>
!s = tensor<2x6xf32>
func.func @l2_step(
    %x: !x {test.split = 1, test.data = {shape = array<i64: 2, 19, 6>}},
    %dy: !x {test.split = 1, test.data = {shape = array<i64: 2, 19, 6>}}, %comm: !norm.comm)
    -> (!x {test.split = 1}, !s {test.whole}, !x {test.split = 1}, !p {test.split = 0})
    attributes {test.ranks = array<i64: ${RANKS}>, test.collectives = 2} {
  %y, %r = norm.l2_norm %x across(%comm) axes = [1] epsilon = 0.0 floor = ${FLOOR}
      : (!x, !norm.comm) -> (!x, !s)
  %dx, %dg = norm.l2_norm_grad %dy, %x rnorm(%r) across(%comm) axes = [1] floor = ${FLOOR}
      : (!x, !x, !s, !norm.comm) -> (!x, !p)
  return %y, %r, %dx, %dg : !x, !s, !x, !p
}

// -----
// Tiles of an image, in both layouts, with an activation.
// FOR: SHAPE,DIMS,CHANNEL,SPLIT,RANKS = 12x?x5,12;9;5,1,2,4;0;5 ?x5x12,9;5;12,3,1,1;8
!x = tensor<2x${SHAPE}xf16>
!p = tensor<12xf32>
!s = tensor<2x3xf32>
func.func @group(
    %x: !x {test.split = ${SPLIT}, test.data = {shape = array<i64: 2, ${DIMS}>}}, %comm: !norm.comm, %g: !p, %b: !p)
    -> (!x {test.split = ${SPLIT}}, !s {test.whole}, !s {test.whole})
    attributes {test.ranks = array<i64: ${RANKS}>, test.mishaps} {
  %r:3 = norm.group_norm %x across(%comm) scale(%g) bias(%b) groups = 3 channel_axis = ${CHANNEL} epsilon = 1.0e-5
      : (!x, !norm.comm, !p, !p) -> (!x, !s, !s)
  %y = math.tanh %r#0 : !x
  return %y, %r#1, %r#2 : !x, !s, !s
}

// -----
// FOR: SHAPE,DIMS,CHANNEL,SPLIT,RANKS = 12x?x5,12;9;5,1,2,2;7 ?x5x12,9;5;12,3,1,1;2;6 ?x5x12,9;5;12,3,1,3;0;6
!x = tensor<2x${SHAPE}xf32>
!p = tensor<12xf32>
!s = tensor<2x3xf32>
func.func @group_grad(
    %dy: !x {test.split = ${SPLIT}, test.data = {shape = array<i64: 2, ${DIMS}>}},
    %x: !x {test.split = ${SPLIT}, test.data = {shape = array<i64: 2, ${DIMS}>}}, %comm: !norm.comm,
    %m: !s {test.whole}, %r: !s {test.whole, test.data = {positive}}, %g: !p)
    -> (!x {test.split = ${SPLIT}}, !p {test.own}, !p {test.own}) attributes {test.ranks = array<i64: ${RANKS}>} {
  %d:3 = norm.group_norm_grad %dy, %x mean(%m) rstd(%r) across(%comm) scale(%g) groups = 3 channel_axis = ${CHANNEL}
      : (!x, !x, !s, !s, !norm.comm, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
// All ranks empty; no rows; a large offset; and squares that overflow or
// underflow.
// FOR: M,N,RANKS,MEAN,NOISE = 3,0,0;0,0.0,1.0 0,4,1;3,0.0,1.0 3,90,7;80;3,1.0e4,1.0 3,90,7;0;83,0.0,1.0e30 3,90,89;1,0.0,1.0e-30
!x = tensor<?x?xf32>
!s = tensor<?xf32>
func.func @hard_numbers(
    %x: !x {test.split = 1,
            test.data = {shape = array<i64: ${M}, ${N}>, mean = ${MEAN}, deviation = ${NOISE}, spread = ${NOISE}}},
    %comm: !norm.comm)
    -> (!x {test.split = 1}, !x {test.split = 1}, !x {test.split = 1})
    attributes {test.ranks = array<i64: ${RANKS}>, test.collectives = 3} {
  %a:3 = norm.layer_norm %x across(%comm) axes = [1] epsilon = 0.0 : (!x, !norm.comm) -> (!x, !s, !s)
  %b:2 = norm.rms_norm %x across(%comm) axes = [1] epsilon = 0.0 : (!x, !norm.comm) -> (!x, !s)
  %c:2 = norm.l2_norm %x across(%comm) axes = [1] epsilon = 0.0 floor = 0.0 : (!x, !norm.comm) -> (!x, !s)
  return %a#0, %b#0, %c#0 : !x, !x, !x
}

// -----
// A projection whose columns are shared, as in tensor parallelism, and rows
// that a view of the result splits.
!y = tensor<6x?xf16>
!z = tensor<2x3x?xf16>
func.func @projection(
    %a: tensor<6x16xf16> {test.whole},
    %w: tensor<16x?xf16> {test.split = 1, test.data = {shape = array<i64: 16, 40>}}, %comm: !norm.comm)
    -> (!z {test.split = 2}) attributes {test.ranks = array<i64: 24, 0, 16>} {
  %one = arith.constant 1 : index
  %zero = arith.constant 0.0 : f16
  %n = tensor.dim %w, %one : tensor<16x?xf16>
  %empty = tensor.empty(%n) : !y
  %zeros = linalg.fill ins(%zero : f16) outs(%empty : !y) -> !y
  %x = linalg.matmul ins(%a, %w : tensor<6x16xf16>, tensor<16x?xf16>) outs(%zeros : !y) -> !y
  %y, %r = norm.rms_norm %x across(%comm) axes = [1] epsilon = 1.0e-6 : (!y, !norm.comm) -> (!y, tensor<6xf32>)
  %z = tensor.expand_shape %y [[0, 1], [2]] output_shape [2, 3, %n] : !y into !z
  %t = math.tanh %z : !z
  return %t : !z
}
