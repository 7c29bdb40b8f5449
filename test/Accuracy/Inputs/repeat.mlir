// Calls that must give the same bits each time, on two threads and two streams.
// test/Tools/CaseFile.h has the format.

!x = tensor<67x2048xf32>
!s = tensor<67xf32>
func.func @rows(%x: !x) -> (!x, !s, !s) attributes {test.repeat = 100} {
  %r:3 = norm.layer_norm %x axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  return %r#0, %r#1, %r#2 : !x, !s, !s
}

// -----
!x = tensor<2x1031x64xf32>
!s = tensor<2x8xf32>
func.func @groups(%x: !x) -> (!x, !s, !s) attributes {test.repeat = 100} {
  %r:3 = norm.group_norm %x groups = 8 channel_axis = 2 epsilon = 1.0e-5
      : (!x) -> (!x, !s, !s)
  return %r#0, %r#1, %r#2 : !x, !s, !s
}

// -----
!x = tensor<8191x16xf32>
!s = tensor<16xf32>
func.func @channels(%x: !x) -> (!x, !s, !s) attributes {test.repeat = 100} {
  %r:3 = norm.batch_norm %x axes = [0] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  return %r#0, %r#1, %r#2 : !x, !s, !s
}

// -----
!x = tensor<64x64xbf16>
!s = tensor<64xf32>
func.func @product(%a: !x, %w: !x, %init: !x) -> !x attributes {test.repeat = 100} {
  %product = linalg.matmul ins(%a, %w : !x, !x) outs(%init : !x) -> !x
  %r:3 = norm.layer_norm %product axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  return %r#0 : !x
}

// -----
// The parameters' gradients add up the partial sums of many blocks.
!x = tensor<4099x256xf32>
!p = tensor<256xf32>
!s = tensor<4099xf32>
func.func @row_gradients(%dy: !x, %x: !x, %g: !p, %m: !s, %r: !s) -> (!x, !p, !p)
    attributes {test.repeat = 100} {
  %d:3 = norm.layer_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g) axes = [1]
      : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
!x = tensor<5x1031x64xf32>
!p = tensor<64xf32>
!s = tensor<5x8xf32>
func.func @channel_gradients(%dy: !x, %x: !x, %g: !p, %m: !s, %r: !s)
    -> (!x, !p, !p, !x, !p, !p) attributes {test.repeat = 100} {
  %n:3 = norm.group_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g) groups = 8 channel_axis = 2
      : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  %b:3 = norm.batch_norm_grad %dy, %x scale(%g) axes = [0, 1] epsilon = 1.0e-5
      : (!x, !x, !p) -> (!x, !p, !p)
  return %n#0, %n#1, %n#2, %b#0, %b#1, %b#2 : !x, !p, !p, !x, !p, !p
}

// -----
!x = tensor<3x515x64xf32>
!s = tensor<3x515xf32>
!m = tensor<3x64xf32>
func.func @sums_per_sample(%dy: !x, %x: !x, %rstd: !s) -> (!x, !m, tensor<64xf32>) attributes {test.repeat = 100} {
  %d:2 = norm.rms_norm_grad %dy, %x rstd(%rstd) axes = [2] : (!x, !x, !s) -> (!x, tensor<64xf32>)
  %zeros = arith.constant dense<0.0> : !m
  %sums = linalg.reduce { arith.addf } ins(%d#0 : !x) outs(%zeros : !m) dimensions = [1]
  return %d#0, %sums, %d#1 : !x, !m, tensor<64xf32>
}

// -----
!x = tensor<3x24x1028xf32>
!s = tensor<3x1028xf32>
func.func @sums_across_columns(%dy: !x, %x: !x, %rstd: !s) -> (!x, tensor<24xf32>) attributes {test.repeat = 100} {
  %d:2 = norm.rms_norm_grad %dy, %x rstd(%rstd) axes = [1] : (!x, !x, !s) -> (!x, tensor<24xf32>)
  return %d#0, %d#1 : !x, tensor<24xf32>
}
