// Cases whose dynamic batch is repeated; test/Tools/Large.cpp says how.

!x = tensor<?x1000xf16>
!p = tensor<1000xf16>
!s = tensor<?xf32>
func.func @rows(%x: !x {test.data = {shape = array<i64: 37, 1000>}}, %g: !p) -> (!x, !s) {
  %r:3 = norm.layer_norm %x scale(%g) axes = [1] epsilon = 1.0e-5
      : (!x, !p) -> (!x, !s, !s)
  return %r#0, %r#1 : !x, !s
}

// -----
// The statistics too have over 2^32 bytes.
!x = tensor<?x3xf16>
!s = tensor<?xf32>
func.func @narrow_rows(%x: !x {test.data = {shape = array<i64: 37, 3>}}) -> (!x, !s)
    attributes {test.schedules = ["subwarp"]} {
  %r:3 = norm.layer_norm %x axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  return %r#0, %r#1 : !x, !s
}

// -----
!x = tensor<?x32776xbf16>
func.func @wide_rows(%x: !x {test.data = {shape = array<i64: 3, 32776>}}) -> !x
    attributes {test.schedules = ["cluster", "stream"]} {
  %r:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-6 : (!x) -> (!x, tensor<?xf32>)
  return %r#0 : !x
}

// -----
!x = tensor<?x131x96xf16>
!s = tensor<?x8xf32>
func.func @groups(%x: !x {test.data = {shape = array<i64: 3, 131, 96>}}) -> (!x, !s)
    attributes {test.schedules = ["slab", "split"]} {
  %r:3 = norm.group_norm %x groups = 8 channel_axis = 2 epsilon = 1.0e-5
      : (!x) -> (!x, !s, !s)
  return %r#0, %r#1 : !x, !s
}

// -----
// Each channel has over 2^24 elements, which an f32 cannot count.
// FOR: INNER,EXTENTS,AXES = 120,120,0 120x40,120;40,0;2
!x = tensor<?x${INNER}xf16>
!s = tensor<120xf32>
func.func @channels(%x: !x {test.data = {shape = array<i64: 13, ${EXTENTS}>}}) -> (!x, !s, !s)
    attributes {test.schedules = ["split"]} {
  %r:3 = norm.batch_norm %x axes = [${AXES}] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  return %r#0, %r#1, %r#2 : !x, !s, !s
}

// -----
!x = tensor<?x24xf16>
!p = tensor<24xf32>
func.func @pointwise(%x: !x {test.data = {shape = array<i64: 37, 24>}}, %m: !p,
                     %v: !p {test.data = {positive}}) -> !x {
  %y = norm.batch_norm_inference %x mean(%m) variance(%v) axes = [0] epsilon = 1.0e-5
      : (!x, !p, !p) -> !x
  return %y : !x
}

// -----
// FOR: AXIS = 1 2
!x = tensor<?x24x40xf16>
func.func @windows(%x: !x {test.data = {shape = array<i64: 7, 24, 40>}}) -> !x {
  %r:2 = norm.lrn %x axis = ${AXIS} window = [2, 2] alpha = 0.1 beta = 0.75 k = 1.0
      : (!x) -> (!x, tensor<?x24x40xf32>)
  return %r#0 : !x
}
