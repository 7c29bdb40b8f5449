// Ops as converters and upstream's fusion write them. test/Tools/CaseFile.h has the format.

// Sums with their producers in the body.
// FOR: T,M,m = f32,37,37 f32,?,5 f64,3,3
#all = affine_map<(m, n) -> (m, n)>
#row = affine_map<(m, n) -> (m)>
#column = affine_map<(m, n) -> (n)>
!x = tensor<${M}x200x${T}>
!s = tensor<${M}x${T}>
!w = tensor<200x${T}>
func.func @inlined(%x: !x {test.data = {shape = array<i64: ${m}, 200>}},
                   %y: !x {test.data = {shape = array<i64: ${m}, 200>}}, %w: !w, %k: ${T},
                   %start: !s {test.data = {shape = array<i64: ${m}>}}) -> (!s, !s, !w) {
  %dots = linalg.generic {indexing_maps = [#all, #all, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x, %y : !x, !x) outs(%start : !s) {
  ^bb0(%a: ${T}, %b: ${T}, %sum: ${T}):
    %p = arith.mulf %a, %b : ${T}
    %t = arith.addf %sum, %p : ${T}
    linalg.yield %t : ${T}
  } -> !s
  %peaks = linalg.generic {indexing_maps = [#column, #all, #row], iterator_types = ["parallel", "reduction"]}
      ins(%w, %x : !w, !x) outs(%start : !s) {
  ^bb0(%c: ${T}, %a: ${T}, %peak: ${T}):
    %d = arith.subf %a, %c : ${T}
    %e = arith.mulf %d, %k : ${T}
    %t = arith.maximumf %e, %peak : ${T}
    linalg.yield %t : ${T}
  } -> !s
  %zeros = arith.constant dense<0.0> : !w
  %spreads = linalg.generic {indexing_maps = [#all, #row, #column], iterator_types = ["reduction", "parallel"]}
      ins(%x, %peaks : !x, !s) outs(%zeros : !w) {
  ^bb0(%a: ${T}, %peak: ${T}, %sum: ${T}):
    %d = arith.subf %a, %peak : ${T}
    %e = math.absf %d : ${T}
    %t = arith.addf %e, %sum : ${T}
    linalg.yield %t : ${T}
  } -> !w
  return %dots, %peaks, %spreads : !s, !s, !w
}

// -----

// Integers, whose sums may wrap around.
// FOR: T,V = i8,100.0 i16,-20001.0 i32,2000000001.0 i32,-7.0
// FOR: D,S = 1,5 0,301
!x = tensor<5x301x${T}>
!s = tensor<${S}x${T}>
func.func @integers(%x: !x {test.data = {values = array<f64: ${V}, 3.0, -1.0, ${V}, 0.0, 5.0, 2.0, 1.0>}},
                    %start: !s {test.data = {values = array<f64: 1.0, -2.0, 4.0>}}) -> (!s, !s, !s) {
  %sum = linalg.reduce { arith.addi } ins(%x : !x) outs(%start : !s) dimensions = [${D}]
  %most = linalg.reduce { arith.maxsi } ins(%x : !x) outs(%start : !s) dimensions = [${D}]
  %least = linalg.reduce { arith.minsi } ins(%x : !x) outs(%start : !s) dimensions = [${D}]
  return %sum, %most, %least : !s, !s, !s
}

// -----

// The length of each sequence, and whether it has any padding or only that.
// FOR: N = 1 7 300
!x = tensor<9x${N}xi64>
!b = tensor<9x${N}xi1>
func.func @masks(%x: !x {test.data = {values = array<f64: 0.0, -3.0, 1.0, 5.0e12, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0>}})
    -> (tensor<9xi64>, tensor<9xi1>, tensor<9xi1>) {
  %zeros = arith.constant dense<0> : !x
  %none = arith.constant dense<0> : tensor<9xi64>
  %false = arith.constant dense<false> : tensor<9xi1>
  %true = arith.constant dense<true> : tensor<9xi1>
  %length = linalg.reduce { arith.addi } ins(%x : !x) outs(%none : tensor<9xi64>) dimensions = [1]
  %padded = arith.cmpi eq, %x, %zeros : !x
  %used = arith.cmpi ne, %x, %zeros : !x
  %any = linalg.reduce { arith.ori } ins(%padded : !b) outs(%false : tensor<9xi1>) dimensions = [1]
  %all = linalg.reduce { arith.andi } ins(%used : !b) outs(%true : tensor<9xi1>) dimensions = [1]
  return %length, %any, %all : tensor<9xi64>, tensor<9xi1>, tensor<9xi1>
}

// -----

// A gather that extracts its positions too, and a choice by a tensor of rank 0.
#all = affine_map<(m, n) -> (m, n)>
!x = tensor<6x40xf32>
func.func @embedding(%table: tensor<11x40xf32>,
                     %ids: tensor<6x1xi32> {test.data = {values = array<f64: 3.0, 10.0, 0.0, 7.0>}},
                     %flag: tensor<i1> {test.data = {values = array<f64: 1.0>}}, %other: !x) -> !x {
  %c0 = arith.constant 0 : index
  %chosen = tensor.extract %flag[] : tensor<i1>
  %rows = linalg.generic {indexing_maps = [#all], iterator_types = ["parallel", "parallel"]} outs(%other : !x) {
  ^bb0(%out: f32):
    %m = linalg.index 0 : index
    %n = linalg.index 1 : index
    %id = tensor.extract %ids[%m, %c0] : tensor<6x1xi32>
    %row = arith.index_cast %id : i32 to index
    %element = tensor.extract %table[%row, %n] : tensor<11x40xf32>
    %result = arith.select %chosen, %element, %out : f32
    linalg.yield %result : f32
  } -> !x
  %y:2 = norm.rms_norm %rows axes = [1] epsilon = 1.0e-6 : (!x) -> (!x, tensor<6xf32>)
  return %y#0 : !x
}

// -----

// A concatenation by branches, and a pad whose constant is computed.
!y = tensor<4x43xf32>
func.func @joined(%a: tensor<4x32xf32>, %b: tensor<4x8xf32>, %c: tensor<4x3xf32>) -> tensor<6x43xf32> {
  %empty = tensor.empty() : !y
  %joined = linalg.generic {indexing_maps = [affine_map<(m, n) -> (m, n)>], iterator_types = ["parallel", "parallel"]}
      outs(%empty : !y) {
  ^bb0(%out: f32):
    %m = linalg.index 0 : index
    %n = linalg.index 1 : index
    %axis = arith.constant 1 : index
    %first = tensor.dim %a, %axis : tensor<4x32xf32>
    %in_a = arith.cmpi ult, %n, %first : index
    %element = scf.if %in_a -> f32 {
      %e = tensor.extract %a[%m, %n] : tensor<4x32xf32>
      scf.yield %e : f32
    } else {
      %width = tensor.dim %b, %axis : tensor<4x8xf32>
      %second = arith.addi %first, %width : index
      %in_b = arith.cmpi ult, %n, %second : index
      %rest = scf.if %in_b -> f32 {
        %k = arith.subi %n, %first : index
        %e = tensor.extract %b[%m, %k] : tensor<4x8xf32>
        scf.yield %e : f32
      } else {
        %k = arith.subi %n, %second : index
        %e = tensor.extract %c[%m, %k] : tensor<4x3xf32>
        scf.yield %e : f32
      }
      scf.yield %rest : f32
    }
    linalg.yield %element : f32
  } -> !y
  %seven = arith.constant dense<7> : tensor<i32>
  %scalar = tensor.empty() : tensor<f32>
  %converted = linalg.map { arith.sitofp } ins(%seven : tensor<i32>) outs(%scalar : tensor<f32>)
  %filler = tensor.extract %converted[] : tensor<f32>
  %padded = tensor.pad %joined low[1, 0] high[1, 0] {
  ^bb0(%m: index, %n: index):
    tensor.yield %filler : f32
  } : !y to tensor<6x43xf32>
  return %padded : tensor<6x43xf32>
}

// -----

// BatchNorm's variance, beside a momentum in f64.
// FOR: S = f32 f64
!x = tensor<20x16xf32>
!c = tensor<16xf32>
!s = tensor<16x${S}>
func.func @variance(%x: !x, %m: !c, %v: !c {test.data = {positive}}, %momentum: f64 {test.data = {values = array<f64: 0.1>}})
    -> (!x, !s, !c, !c, !s) {
  %y:6 = norm.batch_norm %x running(%m, %v) axes = [0] epsilon = 1.0e-5 momentum(%momentum) unbiased
      : (!x, !c, !c, f64) -> (!x, !s, !s, !c, !c, !s)
  return %y#0, %y#1, %y#3, %y#4, %y#5 : !x, !s, !c, !c, !s
}
