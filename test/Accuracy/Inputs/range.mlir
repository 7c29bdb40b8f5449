// Values whose squares overflow or underflow the type of the statistics.
// test/Tools/CaseFile.h has the format.

// FOR: T,E,EPS = f32,e20,1.0e-5 f32,e38,1.0e-5 f32,e-22,0.0 f64,e300,1.0e-5 f64,e-300,0.0
!x = tensor<2x4x${T}>
!s = tensor<2x${T}>
func.func @known_row(
    %x: !x {test.data = {values = array<f64: 1.0${E}, -1.0${E}, 3.0${E}, -3.0${E}>}})
    -> (!x {test.expect = array<f64: 0.4472, -0.4472, 1.3416, -1.3416>}) {
  %r:3 = norm.layer_norm %x axes = [1] epsilon = ${EPS}
      : (!x) -> (!x, !s, !s)
  return %r#0 : !x
}

// -----
// Sums overflow before the squares do; the largest and the least numbers; the
// edges of the factors' ranges; and constants, whose epsilon must survive.
// FOR: MEAN,NOISE,EPS = 0.0,1.0e18,1.0e-5 1.0e30,1.0e26,1.0e-5 0.0,4.0e37,0.0 0.0,1.0e-16,0.0 0.0,1.0e-23,1.0e-37 0.0,1.0e-44,0.0 3.0e38,0.0,1.0e-5
!x = tensor<5x1000xf32>
!p = tensor<1000xf32>
!s = tensor<5xf32>
func.func @rows(
    %x: !x {test.data = {mean = ${MEAN}, deviation = ${NOISE}, spread = ${NOISE}}},
    %g: !p, %b: !p) -> (!x, !s, !s, !s, !x, !s) {
  %l:4 = norm.layer_norm %x scale(%g) bias(%b) axes = [1] epsilon = ${EPS}
      : (!x, !p, !p) -> (!x, !s, !s, !s)
  %r:2 = norm.rms_norm %x scale(%g) axes = [1] epsilon = ${EPS} : (!x, !p) -> (!x, !s)
  return %l#0, %l#1, %l#2, %l#3, %r#0, %r#1 : !x, !s, !s, !s, !x, !s
}

// -----
// FOR: NOISE,EPS = 1.0e307,1.0e-5 1.0e-160,0.0 1.0e-320,0.0
!x = tensor<3x300xf64>
!s = tensor<3xf64>
func.func @double_rows(
    %x: !x {test.data = {deviation = ${NOISE}, spread = ${NOISE}}}) -> (!x, !s, !s, !x) {
  %l:3 = norm.layer_norm %x axes = [1] epsilon = ${EPS} : (!x) -> (!x, !s, !s)
  %r:2 = norm.rms_norm %x axes = [1] epsilon = ${EPS} : (!x) -> (!x, !s)
  return %l#0, %l#1, %l#2, %r#0 : !x, !s, !s, !x
}

// -----
// One element is out of range, in a ragged row of a sum that overwrites a term.
// The other threads of its row are not, and nor are the rows beside it.
// FOR: W = 21 ?
!x = tensor<9x${W}xbf16>
!s = tensor<9xf32>
func.func @one_element(
    %x: !x {norm.inplace = 0, test.data = {shape = array<i64: 9, 21>, outlier = -2.0e38, at = array<i64: 4, 20>}},
    %y: !x {test.data = {shape = array<i64: 9, 21>}}) -> (!x, !s, !s) {
  %sum = arith.addf %x, %y : !x
  %r:3 = norm.layer_norm %sum axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  return %sum, %r#1, %r#2 : !x, !s, !s
}

// -----
// Likewise for one channel among ordinary ones, and for all. At 3e19 the
// variance overflows, and its share of the running one does not.
// FOR: SHAPE,AXES,AT = 7x8x131,0;2,2;3;-1 7x131x8,0;1,2;-1;3
// FOR: T,NOISE,OUTLIER,EPS = bf16,1.0,1.0e30,1.0e-5 f32,2.0e19,0.0,1.0e-5 f32,1.0e-30,1.0,0.0 f32,3.0e37,-3.0e38,1.0e-5
!x = tensor<${SHAPE}x${T}>
!p = tensor<8xf32>
func.func @channels(
    %x: !x {test.data = {deviation = ${NOISE}, spread = ${NOISE}, outlier = ${OUTLIER}, at = array<i64: ${AT}>}},
    %g: !p, %b: !p, %m: !p, %v: !p {test.data = {positive}}) -> (!x, !p, !p, !p, !p) {
  %r:5 = norm.batch_norm %x scale(%g) bias(%b) running(%m, %v) axes = [${AXES}]
      epsilon = ${EPS} momentum = 0.1 unbiased
      : (!x, !p, !p, !p, !p) -> (!x, !p, !p, !p, !p)
  return %r#0, %r#1, %r#2, %r#3, %r#4 : !x, !p, !p, !p, !p
}

// -----
// Each channel is constant, so only the merge of a group's channels overflows.
!x = tensor<2x70x24xf32>
!s = tensor<2x4xf32>
func.func @overflow_in_merge(
    %x: !x {test.data = {values = array<f64: 1.0e25, -1.0e25, 1.0>}}) -> (!x, !s, !s) {
  %r:3 = norm.group_norm %x groups = 4 channel_axis = 2 epsilon = 1.0e-5
      : (!x) -> (!x, !s, !s)
  return %r#0, %r#1, %r#2 : !x, !s, !s
}

// -----
// Groups of several pieces on the CPU, and of several parts on a GPU.
// FOR: SHAPE,AXES,AT = 2x20000,1,0;19999 1500x8,0,1499;1
// FOR: NOISE,OUTLIER,EPS = 1.0,1.0e30,1.0e-5 1.0e-30,1.0e-12,0.0
!x = tensor<${SHAPE}xf32>
func.func @long_groups(
    %x: !x {test.data = {deviation = ${NOISE}, spread = ${NOISE}, outlier = ${OUTLIER}, at = array<i64: ${AT}>}})
    -> !x {
  %r:3 = norm.batch_norm %x axes = [${AXES}] epsilon = ${EPS}
      : (!x) -> (!x, tensor<?xf32>, tensor<?xf32>)
  return %r#0 : !x
}

// -----
// Moments without a factor fit their type, though their sums do not.
// FOR: MEAN,NOISE = 0.0,4.0e18 3.0e38,0.0
!s = tensor<3xf32>
func.func @plain_moments(
    %x: tensor<3x500xf32> {test.data = {mean = ${MEAN}, deviation = ${NOISE}, spread = 0.0}})
    -> (!s, !s) {
  %r:2 = norm.generic domain = [3, 500] ins(%x)
      input_maps = [affine_map<(m, n) -> (m, n)>]
      result_maps = [affine_map<(m, n) -> (m)>, affine_map<(m, n) -> (m)>] {
  ^bb0(%element: f32):
    %mean, %variance = norm.moments %element over [1] : f32
    norm.yield %mean, %variance : f32, f32
  } : (tensor<3x500xf32>) -> (!s, !s)
  return %r#0, %r#1 : !s, !s
}

// -----
// x - mean overflows, with statistics that are given and in a gradient.
!x = tensor<6x8xf32>
!p = tensor<8xf32>
func.func @wide_difference(
    %x: !x {test.data = {values = array<f64: 3.0e38, -3.0e38, -3.0e38>}},
    %dy: !x, %g: !p {test.data = {positive}},
    %v: !p {test.data = {values = array<f64: 1.0e38>}}) -> (!x, !x, !x, !p) {
  %r:3 = norm.batch_norm %x axes = [0] epsilon = 1.0e-5 : (!x) -> (!x, !p, !p)
  %i = norm.batch_norm_inference %x mean(%r#1) variance(%v) scale(%g)
      axes = [0] epsilon = 1.0e-5 : (!x, !p, !p, !p) -> !x
  %a = norm.apply %x mean(%r#1) rstd(%r#2) axes = [0] : (!x, !p, !p) -> !x
  %d:3 = norm.batch_norm_grad %dy, %x mean(%r#1) rstd(%r#2) scale(%g) axes = [0]
      : (!x, !x, !p, !p, !p) -> (!x, !p, !p)
  return %i, %a, %d#0, %d#1 : !x, !x, !x, !p
}

// -----
// A length that overflows or underflows, and one that is below its floor.
// FOR: NOISE,FLOOR = 4.0e37,1.0e-12 1.0e-23,0.0 1.0e-30,1.0e-36 1.0e-20,1.0e-12 0.0,1.0e-12
!x = tensor<5x1000xf32>
func.func @lengths(%x: !x {test.data = {deviation = ${NOISE}, spread = ${NOISE}}}) -> !x {
  %y:2 = norm.l2_norm %x axes = [1] epsilon = 0.0 floor = ${FLOOR} : (!x) -> (!x, tensor<5xf32>)
  return %y#0 : !x
}
