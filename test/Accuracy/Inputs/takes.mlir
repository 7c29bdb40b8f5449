// Rotations and gathers. test/Tools/CaseFile.h has the format.

// The queries of a packed projection, turned by halves. A head of 96 is no part
// of a row, and takes more kernels.
// FOR: T,D,H = bf16,128,64 f32,128,64 f32,256,128 f16,4,2 bf16,96,48
!packed = tensor<?x6x${D}x${T}>
!x = tensor<?x4x${D}x${T}>
!half = tensor<?x4x${H}x${T}>
!angles = tensor<?x${D}x${T}>
func.func @halves(%qkv: !packed {test.data = {shape = array<i64: 5, 6, ${D}>}}, %w: tensor<${D}x${T}>,
                  %cos: !angles {test.data = {shape = array<i64: 5, ${D}>}},
                  %sin: !angles {test.data = {shape = array<i64: 5, ${D}>}}) -> !x {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %qkv, %c0 : !packed
  %q = tensor.extract_slice %qkv[0, 0, 0] [%n, 4, ${D}] [1, 1, 1] : !packed to !x
  %y:2 = norm.rms_norm %q scale(%w) axes = [2] epsilon = 1.0e-6 : (!x, tensor<${D}x${T}>) -> (!x, tensor<?x4xf32>)
  %m = tensor.dim %y#0, %c0 : !x
  %front = tensor.extract_slice %y#0[0, 0, 0] [%m, 4, ${H}] [1, 1, 1] : !x to !half
  %back = tensor.extract_slice %y#0[0, 0, ${H}] [%m, 4, ${H}] [1, 1, 1] : !x to !half
  %negated = arith.negf %back : !half
  %turned = tensor.concat dim(2) %negated, %front : (!half, !half) -> !x
  %empty = tensor.empty(%m) : !x
  %cosines = linalg.broadcast ins(%cos : !angles) outs(%empty : !x) dimensions = [1]
  %sines = linalg.broadcast ins(%sin : !angles) outs(%empty : !x) dimensions = [1]
  %a = arith.mulf %y#0, %cosines : !x
  %b = arith.mulf %turned, %sines : !x
  %z = arith.addf %a, %b : !x
  return %z : !x
}

// -----

// Each half is computed on its own, with angles that are gathered by position.
// FOR: R = 17 ?
!x = tensor<7x3x64xf16>
!half = tensor<7x3x32xf16>
!cache = tensor<${R}x32xf16>
#all = affine_map<(t, h, d) -> (t, h, d)>
func.func @gathered(%x: !x {norm.inplace = 0}, %positions: tensor<7xi64>,
                    %cos: !cache {test.data = {shape = array<i64: 17, 32>}},
                    %sin: !cache {test.data = {shape = array<i64: 17, 32>}}) -> !x {
  %y:3 = norm.layer_norm %x axes = [2] epsilon = 1.0e-6 : (!x) -> (!x, tensor<7x3xf32>, tensor<7x3xf32>)
  %front = tensor.extract_slice %y#0[0, 0, 0] [7, 3, 32] [1, 1, 1] : !x to !half
  %back = tensor.extract_slice %y#0[0, 0, 32] [7, 3, 32] [1, 1, 1] : !x to !half
  %empty = tensor.empty() : !half
  %r:2 = linalg.generic {indexing_maps = [#all, #all, affine_map<(t, h, d) -> (t)>, #all, #all],
                         iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%front, %back, %positions : !half, !half, tensor<7xi64>) outs(%empty, %empty : !half, !half) {
  ^bb0(%a: f16, %b: f16, %position: i64, %first: f16, %second: f16):
    %middle = arith.constant 8 : i64
    %shifted = arith.addi %position, %middle : i64
    %row = arith.index_cast %shifted : i64 to index
    %column = linalg.index 2 : index
    %c = tensor.extract %cos[%row, %column] : !cache
    %s = tensor.extract %sin[%row, %column] : !cache
    %ac = arith.mulf %a, %c : f16
    %as = arith.mulf %a, %s : f16
    %bc = arith.mulf %b, %c : f16
    %bs = arith.mulf %b, %s : f16
    %u = arith.subf %ac, %bs : f16
    %v = arith.addf %bc, %as : f16
    linalg.yield %u, %v : f16, f16
  } -> (!half, !half)
  %z = tensor.concat dim(2) %r#0, %r#1 : (!half, !half) -> !x
  return %z : !x
}

// -----

// Adjacent pairs of a norm across all heads.
// FOR: T,S,N,P = bf16,f32,1536,768 f64,f64,20,10 f32,f32,30,15
!x = tensor<3x${N}x${T}>
!pairs = tensor<3x${P}x2x${T}>
!each = tensor<3x${P}x${T}>
!column = tensor<3x${P}x1x${T}>
func.func @pairs(%x: !x, %sin: !x) -> !x {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-6 : (!x) -> (!x, tensor<3x${S}>)
  %split = tensor.expand_shape %y#0 [[0], [1, 2]] output_shape [3, ${P}, 2] : !x into !pairs
  %even = tensor.extract_slice %split[0, 0, 0] [3, ${P}, 1] [1, 1, 1] : !pairs to !each
  %odd = tensor.extract_slice %y#0[0, 1] [3, ${P}] [1, 2] : !x to !each
  %negated = arith.negf %odd : !each
  %first = tensor.expand_shape %negated [[0], [1, 2]] output_shape [3, ${P}, 1] : !each into !column
  %second = tensor.expand_shape %even [[0], [1, 2]] output_shape [3, ${P}, 1] : !each into !column
  %stacked = tensor.concat dim(2) %first, %second : (!column, !column) -> !pairs
  %turned = tensor.collapse_shape %stacked [[0], [1, 2]] : !pairs into !x
  %z = math.fma %turned, %sin, %y#0 : !x
  return %z : !x
}

// -----

// Only the first half of each head turns.
!x = tensor<9x128xbf16>
!half = tensor<9x64xbf16>
!quarter = tensor<9x32xbf16>
func.func @partial(%x: !x, %sin: !half) -> !x {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-6 : (!x) -> (!x, tensor<9xf32>)
  %turning = tensor.extract_slice %y#0[0, 0] [9, 64] [1, 1] : !x to !half
  %passing = tensor.extract_slice %y#0[0, 64] [9, 64] [1, 1] : !x to !half
  %front = tensor.extract_slice %turning[0, 0] [9, 32] [1, 1] : !half to !quarter
  %back = tensor.extract_slice %turning[0, 32] [9, 32] [1, 1] : !half to !quarter
  %negated = arith.negf %back : !quarter
  %turned = tensor.concat dim(1) %negated, %front : (!quarter, !quarter) -> !half
  %rotated = math.fma %turned, %sin, %turning : !half
  %z = tensor.concat dim(1) %rotated, %passing : (!half, !half) -> !x
  return %z : !x
}

// -----

// An embedding in front of a norm.
// FOR: N = 768 77 40000
!x = tensor<6x${N}xbf16>
func.func @embedding(%tokens: tensor<6xi32>, %table: tensor<17x${N}xbf16>) -> !x {
  %empty = tensor.empty() : !x
  %x = linalg.generic {indexing_maps = [affine_map<(t, d) -> (t)>, affine_map<(t, d) -> (t, d)>],
                       iterator_types = ["parallel", "parallel"]} ins(%tokens : tensor<6xi32>) outs(%empty : !x) {
  ^bb0(%token: i32, %out: bf16):
    %middle = arith.constant 8 : i32
    %shifted = arith.addi %token, %middle : i32
    %row = arith.index_cast %shifted : i32 to index
    %column = linalg.index 1 : index
    %element = tensor.extract %table[%row, %column] : tensor<17x${N}xbf16>
    linalg.yield %element : bf16
  } -> !x
  %y:3 = norm.layer_norm %x axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, tensor<6xf32>, tensor<6xf32>)
  return %y#0 : !x
}

// -----

// A slice that leaves one value of each row.
!x = tensor<70x2xf32>
!one = tensor<70x1xf32>
func.func @swapped(%x: !x) -> !x {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-6 : (!x) -> (!x, tensor<70xf32>)
  %front = tensor.extract_slice %y#0[0, 0] [70, 1] [1, 1] : !x to !one
  %back = tensor.extract_slice %y#0[0, 1] [70, 1] [1, 1] : !x to !one
  %z = tensor.concat dim(1) %back, %front : (!one, !one) -> !x
  return %z : !x
}
