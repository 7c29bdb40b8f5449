// Numbers, extents and sets of results on which a gradient goes wrong.
// test/Tools/CaseFile.h has the format.

// The mean is 3 and the variance 5.
!x = tensor<4x1xf32>
!p = tensor<1xf32>
func.func @by_hand(%dy: !x {test.data = {values = array<f64: 1.0, 0.0, 0.0, 3.0>}},
                   %x: !x {test.data = {values = array<f64: 0.0, 2.0, 4.0, 6.0>}})
    -> (!x {test.expect = array<f64: 0.40249224, -0.31304952, -0.58137767, 0.49193496>},
        !p {test.expect = array<f64: 2.6832816>}, !p {test.expect = array<f64: 4.0>}) {
  %d:3 = norm.batch_norm_grad %dy, %x axes = [0] epsilon = 0.0 : (!x, !x) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
// An element's gradient gathers from the mirrored window.
// FOR: WINDOW,DY,DX = 0;1,1.0;0.0,0.11111111;-0.11111111 1;0,0.0;1.0,-0.11111111;-0.05555556
!x = tensor<1x2xf32>
func.func @lrn_by_hand(%dy: !x {test.data = {values = array<f64: ${DY}>}},
                       %x: !x {test.data = {values = array<f64: 1.0, 2.0>}})
    -> (!x {test.expect = array<f64: ${DX}>}) {
  %dx = norm.lrn_grad %dy, %x axis = 1 window = [${WINDOW}] alpha = 1.0 beta = 1.0 k = 1.0
      : (!x, !x) -> !x
  return %dx : !x
}

// -----
// Offsets, constants and outliers, with the forward op's own statistics.
// FOR: T,S,MEAN,DEVIATION = f32,f32,1.0e4,1.0 f32,f32,1.0e10,0.0 f16,f32,1234.0,0.0 f16,f32,0.0,1.0e4 bf16,f32,30.0,1.0 f64,f64,1.0e10,1.0
!x = tensor<2x37x24x${T}>
!p = tensor<24x${S}>
!rows = tensor<2x37x${S}>
!groups = tensor<2x4x${S}>
func.func @offsets(%dy: !x {test.data = {deviation = 0.1, spread = 0.1}},
                   %x: !x {test.data = {mean = ${MEAN}, deviation = ${DEVIATION}, spread = 0.0}},
                   %g: !p) -> (!x, !p, !p, !x, !p, !x, !p, !p, !x, !p, !p) {
  %l:3 = norm.layer_norm %x axes = [2] epsilon = 1.0e-5 : (!x) -> (!x, !rows, !rows)
  %dl:3 = norm.layer_norm_grad %dy, %x mean(%l#1) rstd(%l#2) scale(%g) axes = [2]
      : (!x, !x, !rows, !rows, !p) -> (!x, !p, !p)
  %r:2 = norm.rms_norm %x axes = [2] epsilon = 1.0e-5 : (!x) -> (!x, !rows)
  %dr:2 = norm.rms_norm_grad %dy, %x rstd(%r#1) scale(%g) axes = [2]
      : (!x, !x, !rows, !p) -> (!x, !p)
  %n:3 = norm.group_norm %x groups = 4 channel_axis = 2 epsilon = 1.0e-5
      : (!x) -> (!x, !groups, !groups)
  %dn:3 = norm.group_norm_grad %dy, %x mean(%n#1) rstd(%n#2) scale(%g) groups = 4 channel_axis = 2
      : (!x, !x, !groups, !groups, !p) -> (!x, !p, !p)
  %db:3 = norm.batch_norm_grad %dy, %x scale(%g) axes = [0, 1] epsilon = 1.0e-5
      : (!x, !x, !p) -> (!x, !p, !p)
  return %dl#0, %dl#1, %dl#2, %dr#0, %dr#1, %dn#0, %dn#1, %dn#2, %db#0, %db#1, %db#2
      : !x, !p, !p, !x, !p, !x, !p, !p, !x, !p, !p
}

// -----
// A NaN or an infinity spoils its own row and column, or its window, and no more.
// FOR: BAD = 0x7FF8000000000000 0x7FF0000000000000
// FOR: DY,X = 2,9 9,2
!x = tensor<5x17xf32>
!p = tensor<17xf32>
!s = tensor<5xf32>
func.func @not_finite(%dy: !x {test.data = {outlier = ${BAD} : f64, at = array<i64: ${DY}, 0>}},
                      %x: !x {test.data = {outlier = ${BAD} : f64, at = array<i64: ${X}, 16>}},
                      %m: !s, %r: !s {test.data = {positive}}) -> (!x, !p, !p, !x) {
  %d:3 = norm.layer_norm_grad %dy, %x mean(%m) rstd(%r) axes = [1]
      : (!x, !x, !s, !s) -> (!x, !p, !p)
  %w = norm.lrn_grad %dy, %x axis = 1 window = [2, 1] alpha = 0.1 beta = 0.75 k = 1.0
      : (!x, !x) -> !x
  return %d#0, %d#1, %d#2, %w : !x, !p, !p, !x
}

// -----
// One large value, and a window wider than the axis.
// FOR: WINDOW,BETA = 1;1,0.75 0;3,0.5 3;0,1.0 20;20,0.6
// FOR: AXIS = 1 2
!x = tensor<2x8x8xf32>
func.func @windows(%dy: !x, %x: !x {test.data = {outlier = 1.0e4, at = array<i64: -1, 0, 0>}}) -> !x {
  %dx = norm.lrn_grad %dy, %x axis = ${AXIS} window = [${WINDOW}] alpha = 1.0 beta = ${BETA} k = 1.0
      : (!x, !x) -> !x
  return %dx : !x
}

// -----
// A half type cannot count these rows, and a grid has fewer blocks along y or z.
// FOR: N = 70001 ?
!x = tensor<${N}x8xf16>
!p = tensor<8xf32>
!s = tensor<${N}xf32>
func.func @many_rows(
    %dy: !x {test.data = {shape = array<i64: 70001, 8>, values = array<f64: 1.0>}},
    %x: !x {test.data = {shape = array<i64: 70001, 8>}}, %g: !p,
    %m: !s {test.data = {shape = array<i64: 70001>}},
    %r: !s {test.data = {shape = array<i64: 70001>, positive}})
    -> (!x, !p, !p {test.expect = array<f64: 70001.0>}) {
  %d:3 = norm.layer_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g) axes = [1]
      : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
!x = tensor<65537x2x4xf16>
!p = tensor<4xf32>
!s = tensor<65537x2xf32>
func.func @many_samples(%dy: !x, %x: !x, %m: !s, %r: !s {test.data = {positive}})
    -> (!x, !p, !p) {
  %d:3 = norm.group_norm_grad %dy, %x mean(%m) rstd(%r) groups = 2 channel_axis = 2
      : (!x, !x, !s, !s) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
// FOR: SHAPE,AXES = 3x65544,0 2x65544x2,0;2
!x = tensor<${SHAPE}xf16>
!p = tensor<65544xf32>
func.func @many_channels(%dy: !x, %x: !x, %m: !p, %r: !p {test.data = {positive}})
    -> (!x, !p, !p) {
  %d:3 = norm.batch_norm_grad %dy, %x mean(%m) rstd(%r) axes = [${AXES}]
      : (!x, !x, !p, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
// Groups of 2, 10, 32 and 5 channels, one group, and one group per channel,
// each on a prime number of pixels.
// FOR: C,G = 64,32 320,32 1024,32 40,8 24,1 24,24
// FOR: BEFORE,AFTER,AXIS = 3x,x37,1 3x37x,,2
!x = tensor<${BEFORE}${C}${AFTER}xf16>
!p = tensor<${C}xf32>
!s = tensor<3x${G}xf32>
func.func @groups(%dy: !x, %x: !x, %g: !p, %m: !s, %r: !s {test.data = {positive}})
    -> (!x, !p, !p) {
  %d:3 = norm.group_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g)
      groups = ${G} channel_axis = ${AXIS} : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
// Both layouts at ranks 2 to 5, with a batch of one, and with one channel.
// FOR: SHAPE,C,AXES = 300x65,65,0 7x43x3,3,0;1 1x9x11x65,65,0;1;2 2x3x5x7x3,3,0;1;2;3 5x31x1,1,0;1 3x5x7x7,5,0;2;3 2x3x4x5x8,3,0;2;3;4
!x = tensor<${SHAPE}xbf16>
!p = tensor<${C}xf32>
func.func @channels(%dy: !x, %x: !x, %g: !p, %m: !p, %v: !p {test.data = {positive}})
    -> (!x, !p, !p, !x, !p, !p) {
  %t:3 = norm.batch_norm_grad %dy, %x scale(%g) axes = [${AXES}] epsilon = 1.0e-5
      : (!x, !x, !p) -> (!x, !p, !p)
  %i:3 = norm.batch_norm_inference_grad %dy, %x mean(%m) variance(%v) scale(%g)
      axes = [${AXES}] epsilon = 1.0e-5 : (!x, !x, !p, !p, !p) -> (!x, !p, !p)
  return %t#0, %t#1, %t#2, %i#0, %i#1, %i#2 : !x, !p, !p, !x, !p, !p
}

// -----
// FOR: W,TYPED,T = 3,3,f32 1001,1001,bf16 12288,12288,f32 12289,12289,bf16 58113,?,f32 131072,131072,f16
!x = tensor<3x${TYPED}x${T}>
!p = tensor<${TYPED}x${T}>
!s = tensor<3xf32>
func.func @widths(%dy: !x {test.data = {shape = array<i64: 3, ${W}>}},
                  %x: !x {test.data = {shape = array<i64: 3, ${W}>}},
                  %g: !p {test.data = {shape = array<i64: ${W}>}},
                  %m: !s, %r: !s {test.data = {positive}}) -> (!x, !p, !p) {
  %d:3 = norm.layer_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g) axes = [1]
      : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
// The output for a group of one element does not depend on it.
!x = tensor<1x9xf32>
!p = tensor<9xf32>
func.func @one_element(%dy: !x, %x: !x, %g: !p)
    -> (!x {test.expect = array<f64: 0.0>}, !p {test.expect = array<f64: 0.0>}, !p) {
  %d:3 = norm.batch_norm_grad %dy, %x scale(%g) axes = [0] epsilon = 1.0e-5
      : (!x, !x, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
// Without elements the parameters' gradients are 0, also where rstd is infinite.
// FOR: N,L,TN,TL = 0,5,0,5 3,0,3,0 0,5,?,5 3,0,?,?
!x = tensor<${TN}x${TL}x8xf32>
!p = tensor<8xf32>
!rows = tensor<${TN}x${TL}xf32>
!groups = tensor<${TN}x2xf32>
func.func @empty(%dy: !x {test.data = {shape = array<i64: ${N}, ${L}, 8>}},
                 %x: !x {test.data = {shape = array<i64: ${N}, ${L}, 8>}},
                 %rows: !rows {test.data = {shape = array<i64: ${N}, ${L}>}},
                 %groups: !groups {test.data = {shape = array<i64: ${N}, 2>}},
                 %zeros: !p {test.data = {values = array<f64: 0.0>}})
    -> (!x, !p {test.expect = array<f64: 0.0>}, !p {test.expect = array<f64: 0.0>},
        !x, !p {test.expect = array<f64: 0.0>},
        !x, !p {test.expect = array<f64: 0.0>}, !p {test.expect = array<f64: 0.0>},
        !x, !p {test.expect = array<f64: 0.0>}, !p {test.expect = array<f64: 0.0>},
        !x, !p {test.expect = array<f64: 0.0>}, !p {test.expect = array<f64: 0.0>}, !x) {
  %l:3 = norm.layer_norm_grad %dy, %x mean(%rows) rstd(%rows) axes = [2]
      : (!x, !x, !rows, !rows) -> (!x, !p, !p)
  %r:2 = norm.rms_norm_grad %dy, %x rstd(%rows) axes = [2] : (!x, !x, !rows) -> (!x, !p)
  %g:3 = norm.group_norm_grad %dy, %x mean(%groups) rstd(%groups) groups = 2 channel_axis = 2
      : (!x, !x, !groups, !groups) -> (!x, !p, !p)
  %b:3 = norm.batch_norm_grad %dy, %x axes = [0, 1] epsilon = 0.0 : (!x, !x) -> (!x, !p, !p)
  %i:3 = norm.batch_norm_inference_grad %dy, %x mean(%zeros) variance(%zeros) axes = [0, 1]
      epsilon = 0.0 : (!x, !x, !p, !p) -> (!x, !p, !p)
  %w = norm.lrn_grad %dy, %x axis = 2 window = [2, 2] alpha = 0.1 beta = 0.75 k = 1.0
      : (!x, !x) -> !x
  return %l#0, %l#1, %l#2, %r#0, %r#1, %g#0, %g#1, %g#2, %b#0, %b#1, %b#2, %i#0, %i#1, %i#2, %w
      : !x, !p, !p, !x, !p, !x, !p, !p, !x, !p, !p, !x, !p, !p, !x
}

// -----
// Rows without elements.
// FOR: W = 0 ?
!x = tensor<3x${W}xf32>
!p = tensor<${W}xf32>
!s = tensor<3xf32>
func.func @no_width(%x: !x {test.data = {shape = array<i64: 3, 0>}}, %s: !s) -> (!x, !p, !p) {
  %d:3 = norm.layer_norm_grad %x, %x mean(%s) rstd(%s) axes = [1]
      : (!x, !x, !s, !s) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
// Each gradient alone, and the parameters' without the input's.
// FOR: A,TA,B,TB = 0,!x,0,!x 1,!p,1,!p 2,!p,2,!p 1,!p,2,!p 0,!x,2,!p
!x = tensor<3x24x24xf32>
!p = tensor<24xf32>
!rows = tensor<3x24xf32>
!groups = tensor<3x4xf32>
func.func @unused(%dy: !x, %x: !x, %g: !p, %rows: !rows, %groups: !groups)
    -> (${TA}, ${TB}, ${TA}, ${TB}, ${TA}, ${TB}) {
  %l:3 = norm.layer_norm_grad %dy, %x mean(%rows) rstd(%rows) scale(%g) axes = [2]
      : (!x, !x, !rows, !rows, !p) -> (!x, !p, !p)
  %n:3 = norm.group_norm_grad %dy, %x mean(%groups) rstd(%groups) scale(%g)
      groups = 4 channel_axis = 2 : (!x, !x, !groups, !groups, !p) -> (!x, !p, !p)
  %b:3 = norm.batch_norm_grad %dy, %x scale(%g) axes = [0, 2] epsilon = 1.0e-5
      : (!x, !x, !p) -> (!x, !p, !p)
  return %l#${A}, %l#${B}, %n#${A}, %n#${B}, %b#${A}, %b#${B}
      : ${TA}, ${TB}, ${TA}, ${TB}, ${TA}, ${TB}
}

// -----
// Sums along every set of axes, on top of an init, of a gradient and of a forward
// op's output. Some join those ops, and the others get a kernel of their own.
// FOR: SUMMED,LEFT = 0,12x12x 1,12x12x 2,12x12x 0;1,12x 0;2,12x 0;1;2,
!x = tensor<12x12x12xf32>
!p = tensor<12xf32>
!s = tensor<12x12xf32>
!left = tensor<${LEFT}f32>
func.func @sums(%dy: !x, %x: !x, %init: !left) -> (!x, !p, !left, !x, !left) {
  %f:3 = norm.layer_norm %x axes = [2] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  %y = math.absf %f#0 : !x
  %pooled = linalg.reduce { arith.addf } ins(%y : !x) outs(%init : !left) dimensions = [${SUMMED}]
  %d:3 = norm.layer_norm_grad %dy, %x mean(%f#1) rstd(%f#2) axes = [2]
      : (!x, !x, !s, !s) -> (!x, !p, !p)
  %sum = linalg.reduce { arith.addf } ins(%d#0 : !x) outs(%init : !left) dimensions = [${SUMMED}]
  return %d#0, %d#1, %sum, %y, %pooled : !x, !p, !left, !x, !left
}

// -----
// norm.apply repeats the forward op bit for bit, or a ReLU's derivative could
// disagree with the ReLU.
// FOR: T = f32 bf16
!x = tensor<3x37x40x${T}>
!p = tensor<40x${T}>
!rows = tensor<3x37xf32>
!groups = tensor<3x8xf32>
!channels = tensor<40xf32>
func.func @same_bits(%x: !x, %g: !p, %b: !p)
    -> (!x {test.expect = array<f64: 0.0>}, !x {test.expect = array<f64: 0.0>},
        !x {test.expect = array<f64: 0.0>}, !x {test.expect = array<f64: 0.0>}) {
  %l:3 = norm.layer_norm %x scale(%g) bias(%b) axes = [2] epsilon = 1.0e-5
      : (!x, !p, !p) -> (!x, !rows, !rows)
  %al = norm.apply %x mean(%l#1) rstd(%l#2) scale(%g) bias(%b) axes = [2] parameter_axes = [2]
      : (!x, !rows, !rows, !p, !p) -> !x
  %r:2 = norm.rms_norm %x scale(%g) axes = [2] epsilon = 1.0e-5 : (!x, !p) -> (!x, !rows)
  %ar = norm.apply %x rstd(%r#1) scale(%g) axes = [2] parameter_axes = [2] : (!x, !rows, !p) -> !x
  %n:3 = norm.group_norm %x scale(%g) bias(%b) groups = 8 channel_axis = 2 epsilon = 1.0e-5
      : (!x, !p, !p) -> (!x, !groups, !groups)
  %an = norm.apply %x mean(%n#1) rstd(%n#2) scale(%g) bias(%b) groups = 8 channel_axis = 2
      : (!x, !groups, !groups, !p, !p) -> !x
  %c:3 = norm.batch_norm %x scale(%g) bias(%b) axes = [0, 1] epsilon = 1.0e-5
      : (!x, !p, !p) -> (!x, !channels, !channels)
  %ac = norm.apply %x mean(%c#1) rstd(%c#2) scale(%g) bias(%b) axes = [0, 1] parameter_axes = [2]
      : (!x, !channels, !channels, !p, !p) -> !x
  %0 = arith.subf %l#0, %al : !x
  %1 = arith.subf %r#0, %ar : !x
  %2 = arith.subf %n#0, %an : !x
  %3 = arith.subf %c#0, %ac : !x
  return %0, %1, %2, %3 : !x, !x, !x, !x
}
