// Several rounds of statistics in one op. test/Tools/CaseFile.h has the format.

// A norm, the residual, and the next norm. The offset of the sum must not hurt.
// FOR: T,S,N = bf16,f32,3840 f32,f32,77 f16,f32,20000 f64,f64,96
!x = tensor<5x${N}x${T}>
!p = tensor<${N}x${T}>
!s = tensor<5x${S}>
func.func @sandwich(%x: !x, %residual: !x {norm.inplace = 1, test.data = {mean = 20.0}}, %w1: !p, %w2: !p) -> (!x, !x, !s, !s) {
  %a:2 = norm.rms_norm %x scale(%w1) axes = [1] epsilon = 1.0e-6 : (!x, !p) -> (!x, !s)
  %total = arith.addf %residual, %a#0 : !x
  %b:3 = norm.layer_norm %total scale(%w2) axes = [1] epsilon = 1.0e-6 : (!x, !p) -> (!x, !s, !s)
  return %b#0, %total, %a#1, %b#1 : !x, !x, !s, !s
}

// -----

// The squares of both rounds are out of range.
// FOR: D = 1.0e30 1.0e-30
!x = tensor<3x1000xf32>
!s = tensor<3xf32>
func.func @range(%x: !x {test.data = {deviation = ${D}, spread = 0.0}}) -> !x {
  %a:2 = norm.rms_norm %x axes = [1] epsilon = 0.0 : (!x) -> (!x, !s)
  %product = arith.mulf %a#0, %x : !x
  %b:3 = norm.layer_norm %product axes = [1] epsilon = 0.0 : (!x) -> (!x, !s, !s)
  return %b#0 : !x
}

// -----

// Down the columns, and in two types.
// FOR: T,H = f32,6 f64,300
!x = tensor<2x${H}x5x24xf16>
!y = tensor<2x${H}x5x24x${T}>
func.func @columns(%x: !x) -> (!y, tensor<2x4xf32>, tensor<2x4x${T}>) {
  %a:3 = norm.group_norm %x groups = 4 channel_axis = 3 epsilon = 1.0e-5 : (!x) -> (!y, tensor<2x4xf32>, tensor<2x4xf32>)
  %t = math.tanh %a#0 : !y
  %b:3 = norm.group_norm %t groups = 4 channel_axis = 3 epsilon = 1.0e-5 : (!y) -> (!y, tensor<2x4x${T}>, tensor<2x4x${T}>)
  return %b#0, %a#1, %b#2 : !y, tensor<2x4xf32>, tensor<2x4x${T}>
}

// -----

// A scale for each part of a row, stored transposed. Parts of 24 and 512 take
// a kernel of their own.
// FOR: N,G,P = 7168,56,128 64,32,2 160,5,32 256,1,256 768,3,256 96,4,24 1024,2,512
!x = tensor<?x${N}xbf16>
!g = tensor<?x${G}x${P}xbf16>
!f = tensor<?x${G}x${P}xf32>
!q = tensor<?x${G}x${P}xf8E4M3FN>
!s = tensor<${G}x?xf32>
#all = affine_map<(m, g, p) -> (m, g, p)>
#part = affine_map<(m, g, p) -> (g, m)>
func.func @parts(%x: !x {test.data = {shape = array<i64: 5, ${N}>}}, %w: tensor<${N}xbf16>) -> (!q, !s) {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %x, %c0 : !x
  %y:2 = norm.rms_norm %x scale(%w) axes = [1] epsilon = 1.0e-6 : (!x, tensor<${N}xbf16>) -> (!x, tensor<?xf32>)
  %split = tensor.expand_shape %y#0 [[0], [1, 2]] output_shape [%m, ${G}, ${P}] : !x into !g
  %wide = arith.extf %split : !g to !f
  %magnitude = math.absf %wide : !f
  %least = arith.constant 1.0e-4 : f32
  %init = tensor.splat %least[%m] : !s
  %peak = linalg.generic {indexing_maps = [#all, #part], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%magnitude : !f) outs(%init : !s) {
  ^bb0(%a: f32, %out: f32):
    %b = arith.maximumf %a, %out : f32
    linalg.yield %b : f32
  } -> !s
  %empty = tensor.empty(%m) : !q
  %q = linalg.generic {indexing_maps = [#all, #part, #all], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%wide, %peak : !f, !s) outs(%empty : !q) {
  ^bb0(%a: f32, %p: f32, %out: f8E4M3FN):
    %top = arith.constant 448.0 : f32
    %scale = arith.divf %p, %top : f32
    %b = arith.divf %a, %scale : f32
    %c = arith.truncf %b : f32 to f8E4M3FN
    linalg.yield %c : f8E4M3FN
  } -> !q
  return %q, %peak : !q, !s
}

// -----

// A norm of each head, and then an extremum of the whole row. One head's
// squares overflow.
// FOR: OP = maximumf minimumf
!x = tensor<3x12x64xf32>
!h = tensor<3x12xf32>
!s = tensor<3xf32>
func.func @heads_first(%x: !x {test.data = {outlier = 1.0e30, at = array<i64: 1, 5, 9>}}, %init: !s) -> (!x, !h) {
  %y:3 = norm.layer_norm %x axes = [2] epsilon = 1.0e-5 : (!x) -> (!x, !h, !h)
  %peak = linalg.reduce { arith.${OP} } ins(%y#0 : !x) outs(%init : !s) dimensions = [1, 2]
  %peaks = linalg.broadcast ins(%peak : !s) outs(%x : !x) dimensions = [1, 2]
  %z = arith.subf %y#0, %peaks : !x
  return %z, %y#1 : !x, !h
}

// -----

// The squares of a row depend on the statistics of its parts.
!x = tensor<3x12x64xf32>
!h = tensor<3x12xf32>
func.func @row_after_heads(%x: !x) -> !x {
  %a:2 = norm.rms_norm %x axes = [2] epsilon = 1.0e-5 : (!x) -> (!x, !h)
  %b:2 = norm.rms_norm %a#0 axes = [1, 2] epsilon = 1.0e-5 : (!x) -> (!x, tensor<3xf32>)
  return %b#0 : !x
}

// -----

// Idle threads must count as minus infinity, not as 0.
// FOR: N = 1 5 1001 40000
!x = tensor<3x${N}xf32>
!s = tensor<3xf32>
#all = affine_map<(m, n) -> (m, n)>
#row = affine_map<(m, n) -> (m)>
func.func @one_sign(%x: !x {test.data = {mean = -100.0}}) -> (!s, !s) {
  %r:2 = norm.generic domain = [3, ${N}] ins(%x) input_maps = [#all] result_maps = [#row, #row] {
  ^bb0(%a: f32):
    %most = norm.max %a over [1] : f32
    %b = arith.negf %a : f32
    %least = norm.min %b over [1] : f32
    norm.yield %most, %least : f32, f32
  } : (!x) -> (!s, !s)
  return %r#0, %r#1 : !s, !s
}

// -----

// A NaN reaches the maximum of its own row alone. No element gives an infinity.
// FOR: N,E = 300,0x7FF8000000000000 0,0xFFF0000000000000
!x = tensor<2x?xf32>
!s = tensor<2xf32>
func.func @not_finite(%x: !x {test.data = {shape = array<i64: 2, ${N}>, outlier = 0x7FF8000000000000 : f64, at = array<i64: -1, 17>}})
    -> (!s {test.expect = array<f64: ${E}>}) {
  %zeros = arith.constant dense<0xFF800000> : !s
  %r = linalg.reduce { arith.maximumf } ins(%x : !x) outs(%zeros : !s) dimensions = [1]
  return %r : !s
}

// -----

// `maxnumf` skips a NaN, unless there is nothing else.
!x = tensor<3x2xf32>
!s = tensor<3xf32>
func.func @skips_nan(%x: !x {test.data = {values = array<f64: 0x7FF8000000000000, -2.0, 0x7FF8000000000000, 0x7FF8000000000000, -3.0, -1.0>}})
    -> (!s {test.expect = array<f64: -2.0, 0x7FF8000000000000, -1.0>}) {
  %nan = arith.constant dense<0x7FC00000> : !s
  %r = linalg.reduce { arith.maxnumf } ins(%x : !x) outs(%nan : !s) dimensions = [1]
  return %r : !s
}

// -----

// FOR: T,D = f32,1 bf16,1 f32,0
!x = tensor<?x?x${T}>
func.func @softmax(%x: !x {test.data = {shape = array<i64: 37, 333>, deviation = 8.0}}) -> !x {
  %y = linalg.softmax dimension(${D}) ins(%x : !x) outs(%x : !x) -> !x
  return %y : !x
}

// -----

// Global response normalization: a statistic of statistics, along another axis.
!x = tensor<2x49x40xf32>
#all = affine_map<(n, p, c) -> (n, p, c)>
func.func @response(%x: !x) -> !x {
  %y = norm.generic domain = [2, 49, 40] ins(%x) input_maps = [#all] result_maps = [#all] {
  ^bb0(%a: f32):
    %square = arith.mulf %a, %a : f32
    %energy = norm.sum %square over [1] : f32
    %length = math.sqrt %energy : f32
    %total = norm.sum %length over [2] : f32
    %channels = norm.count [2] : f32
    %mean = arith.divf %total, %channels : f32
    %share = arith.divf %length, %mean : f32
    %b = arith.mulf %a, %share : f32
    norm.yield %b : f32
  } : (!x) -> !x
  return %y : !x
}

// -----

// A schedule that was forced on one norm still serves when another joins it.
// FOR: S = row<lanes=4;vectors=2;threads=32> row<lanes=4;vectors=16;threads=4;rows=8> split<lanes=4;vectors=1;threads=32;parts=2>
!x = tensor<8x2x128xf32>
func.func @forced(%x: !x) -> !x attributes {test.schedules = []} {
  %a:2 = norm.rms_norm %x axes = [1, 2] epsilon = 1.0e-5 {norm.schedule = #norm.${S}} : (!x) -> (!x, tensor<8xf32>)
  %b:2 = norm.rms_norm %a#0 axes = [2] epsilon = 1.0e-5 : (!x) -> (!x, tensor<8x2xf32>)
  return %b#0 : !x
}

// -----

// A part that is a whole channel, whose parameters a thread loads only once.
// FOR: P = 8 64
!x = tensor<3x8x${P}xf32>
func.func @peak_per_channel(%x: !x, %w: tensor<8xf32>, %init: tensor<3x8xf32>) -> !x {
  %y:3 = norm.group_norm %x scale(%w) groups = 2 channel_axis = 1 epsilon = 1.0e-6
      : (!x, tensor<8xf32>) -> (!x, tensor<3x2xf32>, tensor<3x2xf32>)
  %peak = linalg.reduce { arith.maximumf } ins(%y#0 : !x) outs(%init : tensor<3x8xf32>) dimensions = [2]
  %peaks = linalg.broadcast ins(%peak : tensor<3x8xf32>) outs(%x : !x) dimensions = [2]
  %z = arith.subf %y#0, %peaks : !x
  return %z : !x
}
