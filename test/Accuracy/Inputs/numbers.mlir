// Values on which a shortcut goes wrong. test/Tools/CaseFile.h has the format.

// E[x^2] - E[x]^2 loses every digit here.
func.func @offset_row(
    %x: tensor<1x4xf32> {test.data = {values = array<f64: 40000.0, 40001.0, 40002.0, 40003.0>}})
    -> (tensor<1x4xf32> {test.expect = array<f64: -1.3416, -0.4472, 0.4472, 1.3416>}) {
  %y, %mean, %rstd = norm.layer_norm %x axes = [1] epsilon = 1.0e-5
      : (tensor<1x4xf32>) -> (tensor<1x4xf32>, tensor<1xf32>, tensor<1xf32>)
  return %y : tensor<1x4xf32>
}

// -----
// Each centred norm on a large offset, and on constants. For a constant group
// the reference demands the bias, bit for bit.
// FOR: T,S,MEAN,NOISE = f32,f32,1.0e4,1.0 f64,f64,1.0e12,1.0 f16,f32,1234.0,0.0 f32,f32,1.0e10,0.0
!x = tensor<5x1000x${T}>
!p = tensor<1000x${T}>
!s = tensor<5x${S}>
func.func @layer_norm_offset(
    %x: !x {test.data = {mean = ${MEAN}, deviation = ${NOISE}, spread = ${NOISE}}},
    %g: !p, %b: !p) -> (!x, !s, !s, !s) {
  %r:4 = norm.layer_norm %x scale(%g) bias(%b) axes = [1] epsilon = 1.0e-5
      : (!x, !p, !p) -> (!x, !s, !s, !s)
  return %r#0, %r#1, %r#2, %r#3 : !x, !s, !s, !s
}

// -----
// FOR: SHAPE,AXIS = 2x24x131,1 2x131x24,2
// FOR: MEAN,NOISE = 1.0e4,1.0 1.0e10,0.0
!x = tensor<${SHAPE}xf32>
!p = tensor<24xf32>
!s = tensor<2x4xf32>
func.func @group_norm_offset(
    %x: !x {test.data = {mean = ${MEAN}, deviation = ${NOISE}, spread = ${NOISE}}},
    %g: !p, %b: !p) -> (!x, !s, !s) {
  %r:3 = norm.group_norm %x scale(%g) bias(%b) groups = 4 channel_axis = ${AXIS}
      epsilon = 1.0e-5 : (!x, !p, !p) -> (!x, !s, !s)
  return %r#0, %r#1, %r#2 : !x, !s, !s
}

// -----
// FOR: SHAPE,AXES = 7x8x131,0;2 7x131x8,0;1
// FOR: MEAN,NOISE = 1.0e4,1.0 1234.567,0.0
!x = tensor<${SHAPE}xf32>
!p = tensor<8xf32>
func.func @batch_norm_offset(
    %x: !x {test.data = {mean = ${MEAN}, deviation = ${NOISE}, spread = ${NOISE}}},
    %g: !p, %b: !p, %m: !p, %v: !p {test.data = {positive}}) -> (!x, !p, !p, !p, !p) {
  %r:5 = norm.batch_norm %x scale(%g) bias(%b) running(%m, %v) axes = [${AXES}]
      epsilon = 1.0e-5 momentum = 0.1 unbiased
      : (!x, !p, !p, !p, !p) -> (!x, !p, !p, !p, !p)
  return %r#0, %r#1, %r#2, %r#3, %r#4 : !x, !p, !p, !p, !p
}

// -----
!x = tensor<33x24xf32>
!p = tensor<24xf32>
func.func @inference_offset(
    %x: !x {test.data = {mean = 1.0e4}}, %m: !p {test.data = {mean = 1.0e4}},
    %v: !p {test.data = {positive}}, %g: !p, %b: !p) -> !x {
  %y = norm.batch_norm_inference %x mean(%m) variance(%v) scale(%g) bias(%b)
      axes = [0] epsilon = 1.0e-5 : (!x, !p, !p, !p, !p) -> !x
  return %y : !x
}

// -----
// A variance that is taken around a row's first element suffers if that is far
// from all the others.
!x = tensor<3x4096xf32>
!s = tensor<3xf32>
func.func @first_is_outlier(
    %x: !x {test.data = {outlier = 1.0e5, at = array<i64: -1, 0>}}) -> (!x, !s, !s) {
  %r:3 = norm.layer_norm %x axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  return %r#0, %r#1, %r#2 : !x, !s, !s
}

// -----
// The square overflows f16.
!x = tensor<4x1024xf16>
!s = tensor<4xf32>
func.func @massive_column(
    %x: !x {test.data = {outlier = 8000.0, at = array<i64: -1, 5>}},
    %g: tensor<1024xf16>) -> (!x, !s) {
  %r:2 = norm.rms_norm %x scale(%g) axes = [1] epsilon = 1.0e-6
      : (!x, tensor<1024xf16>) -> (!x, !s)
  return %r#0, %r#1 : !x, !s
}

// -----
// So do sums and differences.
!x = tensor<3x512xf16>
!s = tensor<3xf32>
func.func @near_f16_limit(
    %x: !x {test.data = {values = array<f64: 60000.0, -60000.0>}})
    -> (!x {test.expect = array<f64: 1.0, -1.0>}, !x {test.expect = array<f64: 1.0, -1.0>}) {
  %l:3 = norm.layer_norm %x axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  %r:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-6 : (!x) -> (!x, !s)
  return %l#0, %r#0 : !x, !x
}

// -----
// Lanes past the end of the row would each add (0 - 10)^2.
// FOR: W,T = 3,f32 17,f16
!x = tensor<9x${W}x${T}>
!s = tensor<9xf32>
func.func @padding_lanes(%x: !x {test.data = {mean = 10.0}}) -> (!x, !s, !s, !s) {
  %r:4 = norm.layer_norm %x axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s, !s)
  return %r#0, %r#1, %r#2, %r#3 : !x, !s, !s, !s
}

// -----
// In f16, 1 / n is inexact and n is infinite.
!x = tensor<256x1x112x112xf16>
!p = tensor<1xf16>
!s = tensor<1xf32>
func.func @many_ones(
    %x: !x {test.data = {values = array<f64: 1.0>}},
    %m: !p {test.data = {values = array<f64: 0.0>}},
    %v: !p {test.data = {values = array<f64: 1.0>}})
    -> (!x {test.expect = array<f64: 0.0>}, !s {test.expect = array<f64: 1.0>},
        !p {test.expect = array<f64: 0.1>}, !p {test.expect = array<f64: 0.9>}) {
  %r:5 = norm.batch_norm %x running(%m, %v) axes = [0, 2, 3] epsilon = 1.0e-5
      momentum = 0.1 unbiased : (!x, !p, !p) -> (!x, !s, !s, !p, !p)
  return %r#0, %r#1, %r#3, %r#4 : !x, !s, !p, !p
}

// -----
// n / (n - 1) must not divide by zero.
// FOR: N = 1 ?
!x = tensor<${N}x6xf32>
!p = tensor<6xf32>
func.func @one_value_per_channel(
    %x: !x {test.data = {shape = array<i64: 1, 6>}}, %m: !p,
    %v: !p {test.data = {values = array<f64: 2.0>}})
    -> (!x {test.expect = array<f64: 0.0>}, !p, !p {test.expect = array<f64: 1.8>}) {
  %r:5 = norm.batch_norm %x running(%m, %v) axes = [0] epsilon = 1.0e-5
      momentum = 0.1 unbiased : (!x, !p, !p) -> (!x, !p, !p, !p, !p)
  return %r#0, %r#3, %r#4 : !x, !p, !p
}

// -----
// The variance and epsilon are both subnormal in f16.
// FOR: AXIS = 1 2
!x = tensor<2x16x16xf16>
!s = tensor<2x4xf32>
func.func @small_variance(%x: !x {test.data = {values = array<f64: 1.0e-3, -1.0e-3>}})
    -> (!x {test.expect = array<f64: 0.3016, -0.3016>}) {
  %r:3 = norm.group_norm %x groups = 4 channel_axis = ${AXIS} epsilon = 1.0e-5
      : (!x) -> (!x, !s, !s)
  return %r#0 : !x
}

// -----
// A sliding sum that adds and then subtracts 1e8 loses the ones.
// FOR: SHAPE = 1x8 1x8x1
!x = tensor<${SHAPE}xf32>
func.func @lrn_after_spike(
    %x: !x {test.data = {values = array<f64: 1.0e4, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0>}})
    -> (!x {test.expect = array<f64: 0.01, 1.0e-6, 0.35355, 0.35355, 0.35355, 0.35355, 0.35355, 0.43869>}) {
  %r:2 = norm.lrn %x axis = 1 window = [1, 1] alpha = 1.0 beta = 0.75 k = 1.0
      : (!x) -> (!x, !x)
  return %r#0 : !x
}

// -----
// The largest powers that are computed in f32, of bases around 1.
// FOR: BETA = 2.0 -2.0
!x = tensor<2x16x40xf32>
func.func @lrn_steep(%dy: !x, %x: !x) -> (!x, !x) {
  %r:2 = norm.lrn %x axis = 1 window = [2, 2] alpha = 0.2 beta = ${BETA} k = 0.3
      : (!x) -> (!x, !x)
  %dx = norm.lrn_grad %dy, %x axis = 1 window = [2, 2] alpha = 0.2 beta = ${BETA} k = 0.3
      : (!x, !x) -> !x
  return %r#0, %dx : !x, !x
}

// -----
// Only the windows that hold the NaN or the infinity are affected.
// FOR: BAD = 0x7FF0000000000000 0x7FF8000000000000
// FOR: AXIS = 1 2
!x = tensor<2x24x24xf32>
func.func @lrn_non_finite(
    %x: !x {test.data = {outlier = ${BAD} : f64, at = array<i64: 1, 7, 7>}}) -> (!x, !x) {
  %r:2 = norm.lrn %x axis = ${AXIS} window = [2, 2] alpha = 0.1 beta = 0.75 k = 1.0
      : (!x) -> (!x, !x)
  return %r#0, %r#1 : !x, !x
}

// -----
// FOR: AXIS = 1 2
!x = tensor<3x4x4xf32>
func.func @lrn_wider_than_axis(%x: !x) -> (!x, !x) {
  %r:2 = norm.lrn %x axis = ${AXIS} window = [9, 1000000] alpha = 0.1 beta = 0.75 k = 2.0
      : (!x) -> (!x, !x)
  return %r#0, %r#1 : !x, !x
}

// -----
// FOR: WINDOW,Y = 0;1,0.166667;0.142857;0.115385;0.235294 1;0,0.5;0.333333;0.214286;0.153846
!x = tensor<1x4xf32>
func.func @lrn_uneven_window(%x: !x {test.data = {values = array<f64: 1.0, 2.0, 3.0, 4.0>}})
    -> (!x {test.expect = array<f64: ${Y}>}) {
  %r:2 = norm.lrn %x axis = 1 window = [${WINDOW}] alpha = 1.0 beta = 1.0 k = 1.0
      : (!x) -> (!x, !x)
  return %r#0 : !x
}

// -----
// The ReLU keeps the NaN, and the rows that share a warp with it stay finite.
// FOR: T = f16 f32
!x = tensor<9x24x${T}>
!s = tensor<9xf32>
func.func @nan_through_relu(
    %x: !x {test.data = {outlier = 0x7FF8000000000000 : f64, at = array<i64: 4, 7>}})
    -> (!x, !s, !s) {
  %r:3 = norm.layer_norm %x axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  %zero = arith.constant dense<0.0> : !x
  %y = arith.maximumf %r#0, %zero : !x
  return %y, %r#1, %r#2 : !x, !s, !s
}

// -----
// The last vector of an odd plane may be empty. A thread that starts there has
// no estimate of the mean until its second step.
!x = tensor<4x16x63xf32>
!p = tensor<16xf32>
func.func @empty_first_vector(
    %x: !x {test.data = {mean = 1.0e3, spread = 0.0}}) -> (!x, !p) {
  %r:3 = norm.batch_norm %x axes = [0, 2] epsilon = 1.0e-5
      {norm.schedule = #norm.stream<lanes = 4, vectors = 1, threads = 32>}
      : (!x) -> (!x, !p, !p)
  return %r#0, %r#2 : !x, !p
}
