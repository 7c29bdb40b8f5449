// Scalar ops that the targets do not lower as upstream does.
// test/Tools/CaseFile.h has the format.

// FOR: MODE,EXPECTED = toward_zero,1.0;-1.0;65504.0;-65504.0;1.0;-2.0;0.0 upward,1.0009765625;-1.0;0x7FF0000000000000;-65504.0;1.0009765625;-2.0;5.9604644775390625e-8 downward,1.0;-1.0009765625;65504.0;0xFFF0000000000000;1.0;-2.0;0.0 to_nearest_away,1.0009765625;-1.0009765625;0x7FF0000000000000;0xFFF0000000000000;1.0009765625;-2.0;0.0 to_nearest_even,1.0009765625;-1.0009765625;0x7FF0000000000000;0xFFF0000000000000;1.0;-2.0;0.0
func.func @known_roundings(%x: tensor<7xf32> {test.data = {values = array<f64:
        1.0009, -1.0009, 70000.0, -70000.0, 1.00048828125, -2.0, 1.0e-10>}})
    -> (tensor<7xf16> {test.expect = array<f64: ${EXPECTED}>}) {
  %y = arith.truncf %x ${MODE} : tensor<7xf32> to tensor<7xf16>
  return %y : tensor<7xf16>
}

// -----
// Ties, subnormal numbers and the ends of each range. The reference allows no
// error, so five roundings of one value cannot pass for each other.
// FOR: S,T = f32,f16 f32,bf16 f64,f16 f64,bf16 f64,f32
!x = tensor<67x${S}>
!y = tensor<67x${T}>
func.func @roundings(%edges: !x {test.data = {values = array<f64:
        0.0, 1.0, 1.00048828125, 1.00146484375, 1.00390625, 1.01171875,
        1.000000059604644775390625, 1.00048828125001, 1.00390624999999, 1.9999999,
        65504.0, 65505.0, 65519.0, 65520.0, 65536.0, 3.39e38, 3.4e38, 3.4028235e38, 1.0e300,
        6.1e-5, 8.94069671630859375e-8, 5.9604644775390625e-8, 2.98023223876953125e-8, 2.9e-8,
        1.1e-38, 1.0e-40, 5.0e-41, 4.0e-41, 1.0e-45, 6.0e-46, 1.0e-310,
        0x7FF0000000000000, 0x7FF8000000000000>}}, %random: !x)
    -> (!y, !y, !y, !y, !y, !y, !y, !y, !y, !y) {
  %late = linalg.map ins(%edges, %random : !x, !x) outs(%edges : !x)
      (%edge: ${S}, %other: ${S}, %out: ${S}) {
    %index = linalg.index 0 : index
    %count = arith.constant 33 : index
    %isEdge = arith.cmpi ult, %index, %count : index
    %value = arith.select %isEdge, %edge, %other : ${S}
    linalg.yield %value : ${S}
  }
  %minus = arith.negf %late : !x
  %0 = arith.truncf %late to_nearest_even : !x to !y
  %1 = arith.truncf %late to_nearest_away : !x to !y
  %2 = arith.truncf %late toward_zero : !x to !y
  %3 = arith.truncf %late upward : !x to !y
  %4 = arith.truncf %late downward : !x to !y
  %5 = arith.truncf %minus to_nearest_even : !x to !y
  %6 = arith.truncf %minus to_nearest_away : !x to !y
  %7 = arith.truncf %minus toward_zero : !x to !y
  %8 = arith.truncf %minus upward : !x to !y
  %9 = arith.truncf %minus downward : !x to !y
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9 : !y, !y, !y, !y, !y, !y, !y, !y, !y, !y
}

// -----
// A branch keeps the op out of the CPU's vector loops.
// FOR: S,T = f32,bf16 f64,f16
!x = tensor<40x${S}>
!y = tensor<40x${T}>
func.func @rounding_in_branch(%x: !x, %up: tensor<40xi1>) -> !y {
  %empty = tensor.empty() : !y
  %y = linalg.map ins(%x, %up : !x, tensor<40xi1>) outs(%empty : !y)
      (%value: ${S}, %isUp: i1, %out: ${T}) {
    %rounded = scf.if %isUp -> ${T} {
      %above = arith.truncf %value upward : ${S} to ${T}
      scf.yield %above : ${T}
    } else {
      %below = arith.truncf %value downward : ${S} to ${T}
      scf.yield %below : ${T}
    }
    linalg.yield %rounded : ${T}
  }
  return %y : !y
}

// -----
// Neither a raised norm nor a product's own rounding takes the cast's place.
!x = tensor<4x64xf32>
!s = tensor<4xf32>
!y = tensor<4x64xbf16>
func.func @rounding_after_norm(%x: !x) -> !y {
  %zeros = arith.constant dense<0.0> : !s
  %count = arith.constant dense<64.0> : !s
  %squares = arith.mulf %x, %x : !x
  %sum = linalg.reduce {arith.addf} ins(%squares : !x) outs(%zeros : !s) dimensions = [1]
  %mean = arith.divf %sum, %count : !s
  %rstd = math.rsqrt %mean : !s
  %spread = linalg.broadcast ins(%rstd : !s) outs(%x : !x) dimensions = [1]
  %normal = arith.mulf %x, %spread : !x
  %y = arith.truncf %normal toward_zero : !x to !y
  return %y : !y
}

// -----
// FOR: T = f16 bf16
!a = tensor<136x64x${T}>
!w = tensor<64x128x${T}>
!p = tensor<136x128xf32>
!y = tensor<136x128x${T}>
func.func @rounding_after_product(%a: !a, %w: !w, %v: !w) -> (!y, !y, !y) {
  %zeros = arith.constant dense<0.0> : !p
  %first = linalg.matmul ins(%a, %w : !a, !w) outs(%zeros : !p) -> !p
  %alone = arith.truncf %first upward : !p to !y
  %second = linalg.matmul ins(%a, %v : !a, !w) outs(%zeros : !p) -> !p
  %rounded = arith.truncf %second downward : !p to !y
  %y, %rstd = norm.rms_norm %rounded axes = [1] epsilon = 1.0e-5
      : (!y) -> (!y, tensor<136xf32>)
  return %alone, %rounded, %y : !y, !y, !y
}

// -----
// libdevice's exponents have 32 bits.
func.func @integer_exponents(
    %x: tensor<4xf32> {test.data = {values = array<f64: 2.0, -2.0, -1.0, 0.5>}},
    %narrow: tensor<4xi8> {test.data = {values = array<f64: -2.0, 3.0, -1.0, 0.0>}},
    %wide: tensor<4xi64> {test.data = {values = array<f64: -2.0, 3.0, 7.0, 4294967296.0>}})
    -> (tensor<4xf32> {test.expect = array<f64: 0.25, -8.0, -1.0, 1.0>},
        tensor<4xf32> {test.expect = array<f64: 0.25, -8.0, -1.0, 0.0>}) {
  %a = math.fpowi %x, %narrow : tensor<4xf32>, tensor<4xi8>
  %b = math.fpowi %x, %wide : tensor<4xf32>, tensor<4xi64>
  return %a, %b : tensor<4xf32>, tensor<4xf32>
}

// -----
func.func @infinities(%x: tensor<4xf16> {test.data = {values = array<f64:
        1.0, 1.0e6, -1.0e6, 0x7FF8000000000000>}}) -> tensor<4xi1> {
  %y = math.isinf %x : tensor<4xf16>
  return %y : tensor<4xi1>
}

// -----
// Idle threads and lanes may see a divisor of 0, which is no fault. Here that is
// a padded element, or one that is normalized by the statistics of no group.
// FOR: SHAPE,AXIS,S = 5x1001,1,5 3x40,1,3 37x24,0,24
!x = tensor<${SHAPE}xf32>
!i = tensor<${SHAPE}xi32>
func.func @idle_divisors(%x: !x {test.data = {values = array<f64: 2.0, -2.0>}},
                         %d: !i {test.data = {values = array<f64: 3.0, -7.0, 1.0>}}) -> !i {
  %y, %rstd = norm.rms_norm %x axes = [${AXIS}] epsilon = 0.0
      : (!x) -> (!x, tensor<${S}xf32>)
  %factor = arith.constant dense<2.5> : !x
  %scaled = arith.mulf %y, %factor : !x
  %two = arith.fptosi %scaled : !x to !i
  %half = arith.divsi %d, %two : !i
  %rest = arith.remsi %half, %d : !i
  return %rest : !i
}

// -----
// The tiles of a fused product are padded with zeros.
!a = tensor<70x64xf16>
!w = tensor<64x72xf16>
!y = tensor<70x72xf16>
!i = tensor<70x72xi16>
func.func @divisor_beside_product(%a: !a, %w: !w,
    %d: !y {test.data = {values = array<f64: 3.0, -7.0, 1.0>}}) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %nine = arith.constant dense<9> : !i
  %divisor = arith.fptosi %d : !y to !i
  %quotient = arith.divsi %nine, %divisor : !i
  %addend = arith.sitofp %quotient : !i to !y
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%zeros : !y) -> !y
  %sum = arith.addf %product, %addend : !y
  %y, %rstd = norm.rms_norm %sum axes = [1] epsilon = 1.0e-5 : (!y) -> (!y, tensor<70xf32>)
  return %y : !y
}
