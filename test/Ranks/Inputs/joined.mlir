// Ranks against one batch norm over their joined batch. test/Tools/Ranks.cpp has
// the format. Every sample has a mean of its own, and so has every rank.

// Each element type, both layouts, and ranks 2 to 5, on uneven and empty parts.
// FOR: T,S,SHAPE,DIMS,AXES,C = f32,f32,5,5,0,5 f16,f32,24x33,24;33,0;2,24 bf16,f32,9x7x16,9;7;16,0;1;2,16 f64,f64,3x2x5x4,3;2;5;4,0;2;3;4,3 f32,f32,2x1x2x65,2;1;2;65,0;1;2;3,65
!x = tensor<?x${SHAPE}x${T}>
!p = tensor<${C}x${S}>
func.func @forward(
    %x: !x {test.data = {shape = array<i64: 9, ${DIMS}>}}, %comm: !norm.comm, %g: !p, %b: !p,
    %m: !p {norm.inplace = 3}, %v: !p {norm.inplace = 4, test.data = {positive}})
    -> (!x, !p, !p, !p, !p) attributes {test.ranks = array<i64: 0, 6, 1, 2>, test.mishaps} {
  %r:5 = norm.sync_batch_norm %x across(%comm) scale(%g) bias(%b) running(%m, %v)
      axes = [${AXES}] epsilon = 1.0e-5 momentum = 0.1 unbiased
      : (!x, !norm.comm, !p, !p, !p, !p) -> (!x, !p, !p, !p, !p)
  return %r#0, %r#1, %r#2, %r#3, %r#4 : !x, !p, !p, !p, !p
}

// -----
// FOR: T,S,SHAPE,DIMS,AXES,C = f32,f32,5,5,0,5 bf16,f32,24x33,24;33,0;2,24 f16,f32,9x7x16,9;7;16,0;1;2,16 f64,f64,2x5x4x3,2;5;4;3,0;1;2;3,3
!x = tensor<?x${SHAPE}x${T}>
!p = tensor<${C}x${S}>
func.func @backward(
    %dy: !x {test.data = {shape = array<i64: 9, ${DIMS}>}},
    %x: !x {test.data = {shape = array<i64: 9, ${DIMS}>}}, %comm: !norm.comm,
    %m: !p, %r: !p {test.data = {positive}}, %g: !p)
    -> (!x, !p {test.own}, !p {test.own}) attributes {test.ranks = array<i64: 2, 0, 7>, test.mishaps} {
  %d:3 = norm.sync_batch_norm_grad %dy, %x across(%comm) mean(%m) rstd(%r) scale(%g)
      axes = [${AXES}] : (!x, !x, !norm.comm, !p, !p, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
// All ranks empty; one value on each; a large offset; a constant, for which the
// reference demands the bias; and many ranks.
// FOR: N,RANKS,MEAN,NOISE = 0,0;0,0.0,1.0 2,1;1,0.0,1.0 90,7;80;3,1.0e4,1.0 90,7;80;3,1234.567,0.0 40,1;1;1;1;1;1;1;1;1;1;1;1;1;1;1;1;1;1;1;21,1.0e4,1.0
!x = tensor<?x4xf32>
!p = tensor<4xf32>
func.func @hard_numbers(
    %x: !x {test.data = {shape = array<i64: ${N}, 4>, mean = ${MEAN}, deviation = ${NOISE}, spread = ${NOISE}}},
    %comm: !norm.comm, %b: !p, %m: !p, %v: !p {test.data = {positive}}, %f: f32 {test.data = {positive}})
    -> (!x, !p, !p, !p, !p) attributes {test.ranks = array<i64: ${RANKS}>} {
  %r:5 = norm.sync_batch_norm %x across(%comm) bias(%b) running(%m, %v)
      axes = [0] epsilon = 1.0e-5 momentum(%f) unbiased
      : (!x, !norm.comm, !p, !p, !p, f32) -> (!x, !p, !p, !p, !p)
  return %r#0, %r#1, %r#2, %r#3, %r#4 : !x, !p, !p, !p, !p
}

// -----
// A NaN on one rank spoils its channel on all, and no other channel.
!x = tensor<?x4x6xf32>
!p = tensor<4xf32>
func.func @nan(
    %x: !x {test.data = {shape = array<i64: 5, 4, 6>, outlier = 0x7FF8000000000000 : f64, at = array<i64: 4, 1, 2>}},
    %comm: !norm.comm) -> !x attributes {test.ranks = array<i64: 3, 0, 2>} {
  %r:3 = norm.sync_batch_norm %x across(%comm) axes = [0, 2] epsilon = 1.0e-5
      : (!x, !norm.comm) -> (!x, !p, !p)
  return %r#0 : !x
}

// -----
// Every extent dynamic, with channels and without; and groups along two axes.
// FOR: C = 3 0
!x = tensor<?x?x?x?xf32>
!p = tensor<?x?xf32>
func.func @dynamic(%comm: !norm.comm, %x: !x {test.data = {shape = array<i64: 5, ${C}, 7, 2>}})
    -> !x attributes {test.ranks = array<i64: 1, 4>} {
  %r:3 = norm.sync_batch_norm %x across(%comm) axes = [0, 2] epsilon = 1.0e-5
      : (!x, !norm.comm) -> (!x, !p, !p)
  return %r#0 : !x
}

// -----
// Forced schedules: one part, which needs no merge kernel, and several tiles for
// each of several parts.
// FOR: COLUMNS,PARTS = true,1 true,3 false,1 false,2
!x = tensor<?x37x8xf32>
!p = tensor<8xf32>
func.func @schedules(%x: !x {norm.inplace = 0, test.data = {shape = array<i64: 21, 37, 8>}}, %comm: !norm.comm)
    -> (!x, !p) attributes {test.ranks = array<i64: 20, 0, 1>} {
  %r:3 = norm.sync_batch_norm %x across(%comm) axes = [0, 1] epsilon = 1.0e-5
      {norm.schedule = #norm.split<lanes = 1, vectors = 2, threads = 8, rows = 8, parts = ${PARTS}, columns = ${COLUMNS}>}
      : (!x, !norm.comm) -> (!x, !p, !p)
  return %r#0, %r#2 : !x, !p
}

// -----
// The end of a residual block. The second norm's statistics depend on the first's.
!x = tensor<?x5x5x16xf32>
!p = tensor<16xf32>
func.func @block(
    %x: !x {test.data = {shape = array<i64: 6, 5, 5, 16>}},
    %skip: !x {test.data = {shape = array<i64: 6, 5, 5, 16>}}, %comm: !norm.comm, %g: !p)
    -> (!x, !p) attributes {test.ranks = array<i64: 4, 2>, test.collectives = 2} {
  %a:3 = norm.sync_batch_norm %x across(%comm) axes = [0, 1, 2] epsilon = 1.0e-5
      : (!x, !norm.comm) -> (!x, !p, !p)
  %product = arith.mulf %a#0, %skip : !x
  %b:3 = norm.sync_batch_norm %product across(%comm) scale(%g) axes = [0, 1, 2] epsilon = 1.0e-5
      : (!x, !norm.comm, !p) -> (!x, !p, !p)
  %sum = arith.addf %b#0, %skip : !x
  %y = arith.maximumf %sum, %x : !x
  return %y, %b#2 : !x, !p
}

// -----
// Collectives with few results used, or none.
!x = tensor<?x6xf32>
!p = tensor<6xf32>
func.func @unused(
    %x: !x {test.data = {shape = array<i64: 7, 6>}}, %comm: !norm.comm, %m: !p, %r: !p {test.data = {positive}})
    -> (!p, !p {test.own}) attributes {test.ranks = array<i64: 3, 4>, test.collectives = 3, test.mishaps} {
  %a:3 = norm.sync_batch_norm %x across(%comm) axes = [0] epsilon = 1.0e-5
      : (!x, !norm.comm) -> (!x, !p, !p)
  %b:3 = norm.sync_batch_norm %x across(%comm) axes = [0] epsilon = 1.0e-5
      : (!x, !norm.comm) -> (!x, !p, !p)
  %d:3 = norm.sync_batch_norm_grad %x, %x across(%comm) mean(%m) rstd(%r) axes = [0]
      : (!x, !x, !norm.comm, !p, !p) -> (!x, !p, !p)
  return %b#1, %d#2 : !p, !p
}

// -----
// A step of training, whose backward half recomputes an activation's input.
!x = tensor<?x8x12xf32>
!p = tensor<8xf32>
func.func @step(
    %x: !x {test.data = {shape = array<i64: 7, 8, 12>}},
    %dy: !x {test.data = {shape = array<i64: 7, 8, 12>}}, %comm: !norm.comm, %g: !p, %b: !p)
    -> !x attributes {test.ranks = array<i64: 5, 0, 2>, test.collectives = 2} {
  %f:3 = norm.sync_batch_norm %x across(%comm) scale(%g) bias(%b) axes = [0, 2] epsilon = 1.0e-5
      : (!x, !norm.comm, !p, !p) -> (!x, !p, !p)
  %y = norm.apply %x mean(%f#1) rstd(%f#2) scale(%g) bias(%b) axes = [0, 2] parameter_axes = [1]
      : (!x, !p, !p, !p, !p) -> !x
  %w = arith.mulf %dy, %y : !x
  %d:3 = norm.sync_batch_norm_grad %w, %x across(%comm) mean(%f#1) rstd(%f#2) scale(%g) axes = [0, 2]
      : (!x, !x, !norm.comm, !p, !p, !p) -> (!x, !p, !p)
  return %d#0 : !x
}

// -----
// After a mishap in the first collective, the second must not learn from its NaNs.
!x = tensor<?x8xf32>
!p = tensor<8xf32>
func.func @chain(
    %x: !x {test.data = {shape = array<i64: 9, 8>}}, %comm: !norm.comm,
    %m: !p {norm.inplace = 0}, %v: !p {norm.inplace = 1, test.data = {positive}})
    -> (!p, !p) attributes {test.ranks = array<i64: 4, 5>, test.collectives = 2, test.mishaps} {
  %a:3 = norm.sync_batch_norm %x across(%comm) axes = [0] epsilon = 1.0e-5
      : (!x, !norm.comm) -> (!x, !p, !p)
  %b:5 = norm.sync_batch_norm %a#0 across(%comm) running(%m, %v) axes = [0] epsilon = 1.0e-5
      momentum = 0.1 : (!x, !norm.comm, !p, !p) -> (!x, !p, !p, !p, !p)
  return %b#3, %b#4 : !p, !p
}

// -----
// Squares out of range: on one rank, on all, and only where constant ranks meet.
// FOR: NOISE,SPREAD,OUTLIER,EPS = 1.0,1.0,1.0e30,1.0e-5 1.0e-30,1.0e-30,1.0e-12,0.0 0.0,0.0,-3.0e38,1.0e-5
!x = tensor<?x3x5xf32>
!p = tensor<3xf32>
func.func @range(
    %x: !x {test.data = {shape = array<i64: 5, 3, 5>, deviation = ${NOISE}, spread = ${SPREAD},
                         outlier = ${OUTLIER}, at = array<i64: 4, 1, -1>}}, %comm: !norm.comm)
    -> (!x, !p, !p) attributes {test.ranks = array<i64: 4, 0, 1>} {
  %r:3 = norm.sync_batch_norm %x across(%comm) axes = [0, 2] epsilon = ${EPS}
      : (!x, !norm.comm) -> (!x, !p, !p)
  return %r#0, %r#1, %r#2 : !x, !p, !p
}
