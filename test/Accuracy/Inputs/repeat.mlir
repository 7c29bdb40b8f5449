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
