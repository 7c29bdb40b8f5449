// The 8-bit floats. test/Tools/CaseFile.h has the format.

// With its mode spelled out, a rounding must be exact. The values are the ties
// and the ends of each type's normal and subnormal ranges.
// FOR: T = f8E4M3FN f8E5M2 f8E8M0FNU
// FOR: S = bf16 f32 f64
!x = tensor<3x35x${S}>
!q = tensor<3x35x${T}>
func.func @edges(%x: !x {test.data = {values = array<f64:
    0.0, -0.0, 1.0, 1.0625, 1.1875, -1.125, 1.375, 1.49, 1.5, 3.0, -448.0, 464.0, 466.0, 480.0, 57344.0, 61000.0, 61440.0,
    0.015625, 0.0146484375, 0.001953125, 0.0009765625, -0.00098, 0.0029296875, 6.103515625e-05, 1.52587890625e-05,
    7.62939453125e-06, 7.7e-06, 1.0e-30, 1.7014118346046923e+38, 2.6e38, 1.1754943508222875e-38,
    0x7FF0000000000000, 0xFFF0000000000000, 0x7FF8000000000000, 1.0625000001>}}) -> (!q, !q, !q, !q, !q) {
  %even = arith.truncf %x to_nearest_even : !x to !q
  %away = arith.truncf %x to_nearest_away : !x to !q
  %up = arith.truncf %x upward : !x to !q
  %down = arith.truncf %x downward : !x to !q
  %in = arith.truncf %x toward_zero : !x to !q
  return %even, %away, %up, %down, %in : !q, !q, !q, !q, !q
}

// -----

// Every pattern of bits, widened.
// FOR: T = f8E4M3FN f8E5M2 f8E8M0FNU
!x = tensor<256xf32>
func.func @patterns() -> !x {
  %empty = tensor.empty() : !x
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%empty : !x) {
  ^bb0(%out: f32):
    %index = linalg.index 0 : index
    %bits = arith.index_cast %index : index to i8
    %narrow = arith.bitcast %bits : i8 to ${T}
    %wide = arith.extf %narrow : ${T} to f32
    linalg.yield %wide : f32
  } -> !x
  return %y : !x
}

// -----

// An input, a parameter and a scalar of 8 bits, and arithmetic in that type.
// FOR: T,N = f8E4M3FN,1024 f8E5M2,77 f8E4M3FN,30000
!q = tensor<4x${N}x${T}>
!x = tensor<4x${N}xbf16>
!w = tensor<${N}x${T}>
!p = tensor<${N}xbf16>
func.func @around_a_norm(%q: !q, %w: !w, %shift: ${T}) -> (!x, !q) {
  %x = arith.extf %q : !q to !x
  %p = arith.extf %w : !w to !p
  %y:2 = norm.rms_norm %x scale(%p) axes = [1] epsilon = 1.0e-6 : (!x, !p) -> (!x, tensor<4xf32>)
  %narrow = arith.truncf %y#0 : !x to !q
  %shifts = tensor.splat %shift : !q
  %least = arith.constant dense<-0.5> : !q
  %sum = arith.addf %narrow, %shifts : !q
  %isLarge = arith.cmpf ogt, %q, %least : !q
  %z = arith.select %isLarge, %sum, %least : tensor<4x${N}xi1>, !q
  return %y#0, %z : !x, !q
}

// -----

// A power of two for each 32 elements, as in MXFP8.
!x = tensor<6x5x32xf32>
!q = tensor<6x5x32xf8E4M3FN>
!s = tensor<6x5xf32>
!e = tensor<6x5xf8E8M0FNU>
func.func @microscaling(%x: !x) -> (!q, !e) {
  %y:2 = norm.rms_norm %x axes = [1, 2] epsilon = 1.0e-6 : (!x) -> (!x, tensor<6xf32>)
  %magnitude = math.absf %y#0 : !x
  %zeros = arith.constant dense<0.0> : !s
  %peak = linalg.reduce { arith.maximumf } ins(%magnitude : !x) outs(%zeros : !s) dimensions = [2]
  %top = arith.constant dense<448.0> : !s
  %ratio = arith.divf %peak, %top : !s
  %exponent = arith.truncf %ratio upward : !s to !e
  %scale = arith.extf %exponent : !e to !s
  %scales = linalg.broadcast ins(%scale : !s) outs(%x : !x) dimensions = [2]
  %scaled = arith.divf %y#0, %scales : !x
  %q = arith.truncf %scaled : !x to !q
  return %q, %exponent : !q, !e
}

// -----

// Behind a clamp, a GPU may convert by one instruction.
// FOR: Q,TOP = f8E4M3FN,448.0 f8E4M3FN,100.0 f8E5M2,57344.0 f8E4M3FN,512.0
// FOR: MAX,MIN = maximumf,minimumf maxnumf,minnumf
// FOR: N = 16 13
!x = tensor<${N}xf32>
func.func @clamped(%x: !x {test.data = {values = array<f64: 0.0, -0.0, 0.001, -0.0029296875, 17.0, 19.0, 447.0, -465.0, 61440.0,
    0x7FF0000000000000, 0xFFF0000000000000, 0x7FF8000000000000, 1.0e-5>}})
    -> tensor<${N}x${Q}> {
  %low = arith.constant dense<-${TOP}> : !x
  %high = arith.constant dense<${TOP}> : !x
  %above = arith.${MAX} %x, %low : !x
  %within = arith.${MIN} %above, %high : !x
  %q = arith.truncf %within : !x to tensor<${N}x${Q}>
  return %q : tensor<${N}x${Q}>
}
