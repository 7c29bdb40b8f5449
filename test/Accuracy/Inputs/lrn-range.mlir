// LRN and its gradient over the whole range of each type and attribute.
// test/Tools/CaseFile.h has the format.

// The squares overflow, or vanish beside k = 0.
// FOR: T,S,X,K = f32,f32,1.0e20,1.0 bf16,f32,1.0e38,1.0 f64,f64,1.0e200,1.0 f32,f32,1.0e-22,0.0 f64,f64,1.0e-320,0.0
!x = tensor<1x4x${T}>
func.func @equal_values(%x: !x {test.data = {mean = ${X} : f64, deviation = 0.0, spread = 0.0}})
    -> (!x {test.expect = array<f64: 0.5, 0.5, 0.5, 0.5>}) {
  %r:2 = norm.lrn %x axis = 1 window = [3, 3] alpha = 1.0 beta = 0.5 k = ${K}
      : (!x) -> (!x, tensor<1x4x${S}>)
  return %r#0 : !x
}

// -----
// Ordinary windows lie among those that need the wide form, in each layout.
// FOR: SHAPE,AXIS,ALPHA,BETA,K = 2x13x12,1,2.0e-5,0.75,1.0 2x3x16,2,1.0,0.5,0.0 1x19x1,1,1.0e-4,1.0,1.0e-30 2x7x8,1,3.0,-0.6,2.0
!x = tensor<${SHAPE}xf32>
func.func @floats(
    %dy: !x {test.data = {values = array<f64: 1.0, 0.0, -3.0e38, 1.0e-38, 0.0, 2.0e20, -1.0e-20>}},
    %x: !x {test.data = {values = array<f64: 1.0, -2.0, 0.5, 3.0, 0.25, 1.0e12, -3.0e13, 2.0e12, 1.0e20, 0.0,
        -3.0e38, 1.0e-40, 2.0e-22, -1.0e-22, 3.0e-23, 1.0e-44, 4.0e-25>}}) -> (!x, !x, !x) {
  %r:2 = norm.lrn %x axis = ${AXIS} window = [2, 1] alpha = ${ALPHA} beta = ${BETA} k = ${K}
      : (!x) -> (!x, !x)
  %dx = norm.lrn_grad %dy, %x axis = ${AXIS} window = [2, 1] alpha = ${ALPHA} beta = ${BETA} k = ${K}
      : (!x, !x) -> !x
  return %r#0, %r#1, %dx : !x, !x, !x
}

// -----
// FOR: AXIS,ALPHA,BETA,K = 1,2.0e-5,0.75,1.0 2,1.0,0.6,0.0 1,1.0e300,-1.0,1.0e-300
!x = tensor<1x9x10xf64>
func.func @doubles(
    %dy: !x {test.data = {values = array<f64: 1.0, 0.0, -1.7e308, 1.0e-307, 0.0, 2.0e160, -1.0e-160>}},
    %x: !x {test.data = {values = array<f64: 1.0, -2.0, 0.5, 3.0, 0.25, 1.0e100, -3.0e101, 2.0e100, 1.0e160, 0.0,
        -1.7e308, 1.0e-310, 2.0e-170, -1.0e-170, 3.0e-171, 5.0e-324, 4.0e-200>}}) -> (!x, !x, !x) {
  %r:2 = norm.lrn %x axis = ${AXIS} window = [1, 1] alpha = ${ALPHA} beta = ${BETA} k = ${K}
      : (!x) -> (!x, !x)
  %dx = norm.lrn_grad %dy, %x axis = ${AXIS} window = [1, 1] alpha = ${ALPHA} beta = ${BETA} k = ${K}
      : (!x, !x) -> !x
  return %r#0, %r#1, %dx : !x, !x, !x
}

// -----
// Ordinary data, with attributes that an f32 cannot hold, and with powers that
// magnify the rounding of bases around 1.
// FOR: T,S,ALPHA,BETA,K = f16,f32,1.0e50,0.05,1.0e50 f32,f32,1.0e-50,0.5,0.0 f32,f32,0.2,60.0,0.3 f64,f64,0.2,-301.0,0.3 f64,f64,1.0e-4,500.5,1.0
!x = tensor<2x8x20x${T}>
func.func @attributes(%dy: !x, %x: !x) -> (!x, !x) {
  %r:2 = norm.lrn %x axis = 1 window = [2, 2] alpha = ${ALPHA} beta = ${BETA} k = ${K}
      : (!x) -> (!x, tensor<2x8x20x${S}>)
  %dx = norm.lrn_grad %dy, %x axis = 1 window = [2, 2] alpha = ${ALPHA} beta = ${BETA} k = ${K}
      : (!x, !x) -> !x
  return %r#0, %dx : !x, !x
}

// -----
// The results have a range that the compute type lacks.
!x = tensor<1x12xf32>
!y = tensor<1x12xf64>
func.func @wider_result(
    %x: !x {test.data = {values = array<f64: 1.0e30, 1.0e-30, 1.0, 0.0, 1.0e-25>}}) -> (!y, !y) {
  %r:2 = norm.lrn %x axis = 1 window = [1, 1] alpha = 1.0 beta = 0.75 k = 0.0 : (!x) -> (!y, !x)
  %dx = norm.lrn_grad %x, %x axis = 1 window = [1, 1] alpha = 1.0 beta = 0.75 k = 0.0
      : (!x, !x) -> !y
  return %r#0, %dx : !y, !y
}

// -----
// The wide form repeats the ops that are fused around it, and must still find
// the residual that the result overwrites.
!x = tensor<?x?x8xf32>
func.func @fused(
    %x: !x {test.data = {shape = array<i64: 2, 11, 8>, outlier = 1.0e25, at = array<i64: 1, 4, -1>}},
    %skip: !x {norm.inplace = 0, test.data = {shape = array<i64: 2, 11, 8>}}) -> !x {
  %twice = arith.addf %x, %x : !x
  %r:2 = norm.lrn %twice axis = 1 window = [2, 2] alpha = 1.0 beta = 0.5 k = 1.0
      : (!x) -> (!x, !x)
  %sum = arith.addf %r#0, %skip : !x
  return %sum : !x
}
