// Extents on which an index or a launch goes wrong. test/Tools/CaseFile.h has
// the format.

// More rows than a grid has blocks along y or z.
// FOR: N = 70001 ?
!x = tensor<${N}x8xf16>
!s = tensor<${N}xf32>
func.func @many_rows(%x: !x {test.data = {shape = array<i64: 70001, 8>}}) -> (!x, !s, !s) {
  %r:4 = norm.layer_norm %x axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s, !s)
  return %r#0, %r#1, %r#3 : !x, !s, !s
}

// -----
!x = tensor<65537x2x4xf16>
!s = tensor<65537x2xf32>
func.func @many_samples(%x: !x) -> (!x, !s, !s) {
  %r:3 = norm.group_norm %x groups = 2 channel_axis = 2 epsilon = 1.0e-5
      : (!x) -> (!x, !s, !s)
  return %r#0, %r#1, %r#2 : !x, !s, !s
}

// -----
// FOR: SHAPE,AXES = 3x65544,0 2x65544x2,0;2
!x = tensor<${SHAPE}xf16>
!p = tensor<65544xf32>
func.func @many_channels(%x: !x, %m: !p, %v: !p {test.data = {positive}}) -> (!x, !p, !p) {
  %r:5 = norm.batch_norm %x running(%m, %v) axes = [${AXES}] epsilon = 1.0e-5
      momentum = 0.5 : (!x, !p, !p) -> (!x, !p, !p, !p, !p)
  return %r#0, %r#1, %r#4 : !x, !p, !p
}

// -----
!x = tensor<65537x3x2xf32>
func.func @lrn_many_samples(%x: !x) -> !x {
  %r:2 = norm.lrn %x axis = 1 window = [1, 1] alpha = 0.1 beta = 0.75 k = 1.0
      : (!x) -> (!x, !x)
  return %r#0 : !x
}

// -----
// Groups of 2, 12, 32 and 5 channels, one group, and one group per channel,
// each on a prime number of pixels.
// FOR: C,G = 64,32 384,32 1024,32 40,8 24,1 24,24
// FOR: BEFORE,AFTER,AXIS = 2x,x37,1 2x37x,,2
!x = tensor<${BEFORE}${C}${AFTER}xf16>
!p = tensor<${C}xf32>
!s = tensor<2x${G}xf32>
func.func @groups(%x: !x, %g: !p, %b: !p) -> (!x, !s, !s) {
  %r:3 = norm.group_norm %x scale(%g) bias(%b) groups = ${G} channel_axis = ${AXIS}
      epsilon = 1.0e-5 : (!x, !p, !p) -> (!x, !s, !s)
  return %r#0, %r#1, %r#2 : !x, !s, !s
}

// -----
// Channels last at ranks 2 to 5, with a batch of one, and with one channel.
// FOR: OUTER,C,AXES = 300,65,0 7x43,3,0;1 1x9x11,65,0;1;2 2x3x5x7,3,0;1;2;3 5x31,1,0;1
!x = tensor<${OUTER}x${C}xbf16>
!p = tensor<${C}xf32>
func.func @channels_last(%x: !x, %g: !p, %b: !p, %m: !p, %v: !p {test.data = {positive}})
    -> (!x, !p, !p, !x) {
  %r:3 = norm.batch_norm %x scale(%g) bias(%b) axes = [${AXES}] epsilon = 1.0e-5
      : (!x, !p, !p) -> (!x, !p, !p)
  %y = norm.batch_norm_inference %x mean(%m) variance(%v) axes = [${AXES}]
      epsilon = 1.0e-5 : (!x, !p, !p) -> !x
  return %r#0, %r#1, %r#2, %y : !x, !p, !p, !x
}

// -----
// FOR: N,OUTER,C,G,AXIS = 5,5,65,5,1 1,1x3x5x7,3,3,4
!x = tensor<${OUTER}x${C}xf32>
!s = tensor<${N}x${G}xf32>
func.func @odd_channels(%x: !x) -> (!x, !s, !s, !x) {
  %r:3 = norm.group_norm %x groups = ${G} channel_axis = ${AXIS} epsilon = 1.0e-5
      : (!x) -> (!x, !s, !s)
  %l:2 = norm.lrn %x axis = ${AXIS} window = [2, 2] alpha = 0.1 beta = 0.75 k = 1.0
      : (!x) -> (!x, !x)
  return %r#0, %r#1, %r#2, %l#0 : !x, !s, !s, !x
}

// -----
// FOR: W,TYPED,T = 1,1,f32 12288,12288,f32 12289,12289,bf16 58113,58113,f32 262144,262144,f16 58113,?,bf16
!x = tensor<3x${TYPED}x${T}>
!p = tensor<${TYPED}x${T}>
!s = tensor<3xf32>
func.func @widths(%x: !x {test.data = {shape = array<i64: 3, ${W}>}},
                  %g: !p {test.data = {shape = array<i64: ${W}>}}) -> (!x, !s, !s) {
  %r:3 = norm.layer_norm %x scale(%g) axes = [1] epsilon = 1.0e-5
      : (!x, !p) -> (!x, !s, !s)
  return %r#0, %r#1, %r#2 : !x, !s, !s
}

// -----
// Rows without elements still have statistics.
// FOR: M,N,TM,TN = 0,8,0,8 3,0,3,0 0,8,?,8 3,0,?,?
!x = tensor<${TM}x${TN}xf32>
!s = tensor<${TM}xf32>
func.func @empty_rows(%x: !x {test.data = {shape = array<i64: ${M}, ${N}>}})
    -> (!x, !s {test.expect = array<f64: 0.0>}, !s {test.expect = array<f64: 10.0>},
        !s {test.expect = array<f64: 10.0>}) {
  %l:3 = norm.layer_norm %x axes = [1] epsilon = 0.01 : (!x) -> (!x, !s, !s)
  %r:2 = norm.rms_norm %x axes = [1] epsilon = 0.01 : (!x) -> (!x, !s)
  return %l#0, %l#1, %l#2, %r#1 : !x, !s, !s, !s
}

// -----
// An empty batch leaves the running statistics as they are.
// FOR: N = 0 ?
!x = tensor<${N}x8x5xf32>
!p = tensor<8xf32>
!s = tensor<${N}x2xf32>
func.func @empty_batch(
    %x: !x {test.data = {shape = array<i64: 0, 8, 5>}},
    %m: !p {test.data = {values = array<f64: 3.0>}, norm.inplace = 1},
    %v: !p {test.data = {values = array<f64: 2.0>}})
    -> (!x, !p {test.expect = array<f64: 3.0>}, !p {test.expect = array<f64: 2.0>}, !s, !x) {
  %b:5 = norm.batch_norm %x running(%m, %v) axes = [0, 2] epsilon = 1.0e-5
      momentum = 0.1 unbiased : (!x, !p, !p) -> (!x, !p, !p, !p, !p)
  %g:3 = norm.group_norm %x groups = 2 channel_axis = 1 epsilon = 1.0e-5
      : (!x) -> (!x, !s, !s)
  %l:2 = norm.lrn %x axis = 1 window = [2, 2] alpha = 0.1 beta = 0.75 k = 1.0
      : (!x) -> (!x, !x)
  return %b#0, %b#3, %b#4, %g#2, %l#0 : !x, !p, !p, !s, !x
}

// -----
// FOR: K = 0 ?
!x = tensor<5x16xf16>
!s = tensor<5xf32>
func.func @empty_product(%a: tensor<5x${K}xf16> {test.data = {shape = array<i64: 5, 0>}},
                         %w: tensor<${K}x16xf16> {test.data = {shape = array<i64: 0, 16>}},
                         %init: !x) -> !x {
  %product = linalg.matmul ins(%a, %w : tensor<5x${K}xf16>, tensor<${K}x16xf16>)
      outs(%init : !x) -> !x
  %r:3 = norm.layer_norm %product axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  return %r#0 : !x
}

// -----
// The running statistics and the data are all overwritten.
!x = tensor<6x50x16xf32>
!p = tensor<16xf32>
func.func @in_place(%x: !x {norm.inplace = 0}, %m: !p {norm.inplace = 1},
                    %v: !p {norm.inplace = 2, test.data = {positive}},
                    %f: f32 {test.data = {positive}}) -> (!x, !p, !p) {
  %r:5 = norm.batch_norm %x running(%m, %v) axes = [0, 1] epsilon = 1.0e-5
      momentum(%f) unbiased : (!x, !p, !p, f32) -> (!x, !p, !p, !p, !p)
  return %r#0, %r#3, %r#4 : !x, !p, !p
}

// -----
// Each element is read by its neighbours' threads too.
// FOR: AXIS = 1 2
!x = tensor<2x72x72xf32>
func.func @lrn_in_place(%x: !x {norm.inplace = 0}) -> !x {
  %r:2 = norm.lrn %x axis = ${AXIS} window = [2, 2] alpha = 0.1 beta = 0.75 k = 1.0
      : (!x) -> (!x, !x)
  return %r#0 : !x
}

// -----
// The two-kernel form of the split schedule, which has no name to force it by.
// FOR: PARTS = 1 5
!x = tensor<3x4099xf32>
!s = tensor<3xf32>
func.func @remerged_rows(%x: !x {test.data = {mean = 1.0e4}}) -> (!x, !s, !s) {
  %r:3 = norm.layer_norm %x axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.split<lanes = 4, vectors = 2, threads = 64, parts = ${PARTS}, remerge = true>}
      : (!x) -> (!x, !s, !s)
  return %r#0, %r#1, %r#2 : !x, !s, !s
}

// -----
// Every block merges the statistics, but only one may update the running ones.
!x = tensor<517x24xf32>
!p = tensor<24xf32>
func.func @remerged_columns(%x: !x, %m: !p {norm.inplace = 1},
                            %v: !p {norm.inplace = 2, test.data = {positive}}) -> (!x, !p, !p) {
  %r:5 = norm.batch_norm %x running(%m, %v) axes = [0] epsilon = 1.0e-5 momentum = 0.1
      {norm.schedule = #norm.split<lanes = 4, vectors = 2, threads = 4, rows = 16, parts = 5, columns = true, remerge = true>}
      : (!x, !p, !p) -> (!x, !p, !p, !p, !p)
  return %r#0, %r#3, %r#4 : !x, !p, !p
}

// -----
// A vector straddles small planes, and each lane has its own channel.
// FOR: N,TYPED,C,H,T = 5,5,24,7,bf16 3,?,16,10,f16 1,1,3,7,f32 6,6,5,14,bf16 9,?,4,19,f32
!x = tensor<${TYPED}x${C}x${H}x${H}x${T}>
!p = tensor<${C}xf32>
func.func @small_planes(%x: !x {test.data = {shape = array<i64: ${N}, ${C}, ${H}, ${H}>}},
                        %g: !p, %b: !p, %m: !p, %v: !p {test.data = {positive}}) -> !x {
  %y = norm.batch_norm_inference %x mean(%m) variance(%v) scale(%g) bias(%b)
      axes = [0, 2, 3] epsilon = 1.0e-5 : (!x, !p, !p, !p, !p) -> !x
  return %y : !x
}

// -----
// Planes of a dynamic size: whole vectors, odd ones, single pixels and none.
// With 6 channels the buffer may end within a vector.
// FOR: N,C,H,W,T = 2,8,4,6,f16 3,6,5,7,bf16 2,16,19,23,f16 5,6,1,1,f32 3,8,2,5,f32 2,8,0,3,f16
!x = tensor<?x${C}x?x?x${T}>
!p = tensor<${C}xf32>
!s = tensor<?x2xf32>
func.func @dynamic_planes(
    %x: !x {test.data = {shape = array<i64: ${N}, ${C}, ${H}, ${W}>, mean = 30.0}},
    %g: !p, %b: !p) -> (!x, !s, !s, !x, !p, !p) {
  %n:3 = norm.group_norm %x scale(%g) bias(%b) groups = 2 channel_axis = 1 epsilon = 1.0e-5
      : (!x, !p, !p) -> (!x, !s, !s)
  %t:3 = norm.batch_norm %x scale(%g) bias(%b) axes = [0, 2, 3] epsilon = 1.0e-5
      : (!x, !p, !p) -> (!x, !p, !p)
  return %n#0, %n#1, %n#2, %t#0, %t#1, %t#2 : !x, !s, !s, !x, !p, !p
}

// -----
// Their length is aligned, but not their start. Only statistics are written.
!x = tensor<3x4x?xf16>
!p = tensor<4xf32>
func.func @dynamic_planes_of_a_slice(
    %whole: tensor<3x4x?xf16> {test.data = {shape = array<i64: 3, 4, 27>}}) -> (!p, !p) {
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %all = tensor.dim %whole, %c2 : !x
  %size = arith.subi %all, %c3 : index
  %x = tensor.extract_slice %whole[0, 0, 2] [3, 4, %size] [1, 1, 1] : !x to !x
  %t:3 = norm.batch_norm %x axes = [0, 2] epsilon = 1.0e-5 : (!x) -> (!x, !p, !p)
  return %t#1, %t#2 : !p, !p
}

// -----
// Without statistics: each case at both ends of its range, and planes that fill
// their tiles exactly, or all but a part of a vector.
// FOR: H,W = 0,3 1,1 7,7 7,9 8,8 8,16 3,43 16,16 16,32 19,27 31,33 32,64 3,683
// FOR: T = bf16 f32
!x = tensor<?x6x?x?x${T}>
!p = tensor<6xf32>
func.func @dynamic_planes_in_inference(
    %x: !x {test.data = {shape = array<i64: 3, 6, ${H}, ${W}>}, norm.inplace = 0},
    %g: !p, %b: !p, %m: !p, %v: !p {test.data = {positive}}) -> !x {
  %y = norm.batch_norm_inference %x mean(%m) variance(%v) scale(%g) bias(%b)
      axes = [0, 2, 3] epsilon = 1.0e-5 : (!x, !p, !p, !p, !p) -> !x
  return %y : !x
}

// -----
// Slabs whose rows have different counts, at the places in shared memory that
// test/Compile/narrow-index.mlir is about.
// FOR: T,C,W = f64,4,8 f64,64,8 f32,24,32
// FOR: N = 3 45
!x = tensor<?x${C}x${W}x${T}>
!s = tensor<${C}x${T}>
func.func @few_samples(%x: !x {test.data = {shape = array<i64: ${N}, ${C}, ${W}>, mean = 2.0}})
    -> (!x, !s, !s) {
  %r:3 = norm.batch_norm %x axes = [0, 2] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  return %r#0, %r#1, %r#2 : !x, !s, !s
}
