// Static shapes, on a group of one. test/Tools/CaseFile.h has the format.

// FOR: SHAPE,AXES,C = 1x1,0,1 0x8x5,0;2,8 4x0x5,0;2,0 4x8x7x7,0;2;3,8 40x31x31x8,0;1;2,8
!x = tensor<${SHAPE}xf16>
!p = tensor<${C}xf32>
func.func @step(%x: !x, %dy: !x, %comm: !norm.comm, %g: !p, %m: !p, %v: !p {test.data = {positive}})
    -> (!x, !p, !p, !x, !p, !p) {
  %f:5 = norm.sync_batch_norm %x across(%comm) scale(%g) running(%m, %v)
      axes = [${AXES}] epsilon = 1.0e-5 momentum = 0.1 unbiased
      : (!x, !norm.comm, !p, !p, !p) -> (!x, !p, !p, !p, !p)
  %d:3 = norm.sync_batch_norm_grad %dy, %x across(%comm) mean(%m) rstd(%v) scale(%g) axes = [${AXES}]
      : (!x, !x, !norm.comm, !p, !p, !p) -> (!x, !p, !p)
  return %f#0, %f#3, %f#4, %d#0, %d#1, %d#2 : !x, !p, !p, !x, !p, !p
}

// -----
// One group, so the statistics have rank 0.
func.func @all_axes(%x: tensor<3x50xf32>, %comm: !norm.comm) -> (tensor<3x50xf32>, tensor<f32>) {
  %r:3 = norm.sync_batch_norm %x across(%comm) axes = [0, 1] epsilon = 1.0e-5
      : (tensor<3x50xf32>, !norm.comm) -> (tensor<3x50xf32>, tensor<f32>, tensor<f32>)
  return %r#0, %r#1 : tensor<3x50xf32>, tensor<f32>
}

// -----
// A product in front, which is also the only result.
// FOR: RESULT = r#0 p
!x = tensor<16x16xf32>
!p = tensor<16xf32>
func.func @linear(%x: !x, %w: !x, %comm: !norm.comm) -> !x {
  %zero = arith.constant dense<0.0> : !x
  %p = linalg.matmul ins(%x, %w : !x, !x) outs(%zero : !x) -> !x
  %r:3 = norm.sync_batch_norm %p across(%comm) axes = [0] epsilon = 1.0e-5
      : (!x, !norm.comm) -> (!x, !p, !p)
  return %${RESULT} : !x
}
