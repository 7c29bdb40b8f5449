// Small cases that between them reach every schedule, with whole vectors, ragged
// ends and idle threads. test/Tools/CaseFile.h has the format.

// FOR: W = 520 1001
!x = tensor<?x${W}xf16>
!p = tensor<${W}xf16>
!s = tensor<?xf32>
func.func @rows(%x: !x {test.data = {shape = array<i64: 5, ${W}>}},
                %residual: !x {test.data = {shape = array<i64: 5, ${W}>}, norm.inplace = 1},
                %g: !p) -> (!x, !x, !s) {
  %sum = arith.addf %x, %residual : !x
  %r:3 = norm.layer_norm %sum scale(%g) axes = [1] epsilon = 1.0e-5
      : (!x, !p) -> (!x, !s, !s)
  return %r#0, %sum, %r#2 : !x, !x, !s
}

// -----
!x = tensor<2x8200xf32>
func.func @wide_rows(%x: !x) -> !x {
  %r:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-6 : (!x) -> (!x, tensor<2xf32>)
  return %r#0 : !x
}

// -----
!x = tensor<2x131x80xf16>
!s = tensor<2x8xf32>
func.func @groups(%x: !x, %g: tensor<80xf32>) -> (!x, !s) {
  %r:3 = norm.group_norm %x scale(%g) groups = 8 channel_axis = 2 epsilon = 1.0e-5
      : (!x, tensor<80xf32>) -> (!x, !s, !s)
  return %r#0, %r#1 : !x, !s
}

// -----
// FOR: SHAPE,AXES = 517x12,0 5x12x49,0;2
!x = tensor<${SHAPE}xf32>
!p = tensor<12xf32>
func.func @channels(%x: !x, %m: !p {norm.inplace = 1},
                    %v: !p {norm.inplace = 2, test.data = {positive}}) -> (!x, !p, !p) {
  %r:5 = norm.batch_norm %x running(%m, %v) axes = [${AXES}] epsilon = 1.0e-5
      momentum = 0.1 : (!x, !p, !p) -> (!x, !p, !p, !p, !p)
  return %r#0, %r#3, %r#4 : !x, !p, !p
}

// -----
// FOR: AXIS = 1 2
!x = tensor<3x13x24xf16>
func.func @windows(%x: !x) -> !x {
  %r:2 = norm.lrn %x axis = ${AXIS} window = [2, 2] alpha = 0.1 beta = 0.75 k = 1.0
      : (!x) -> (!x, tensor<3x13x24xf32>)
  return %r#0 : !x
}

// -----
// The two-kernel form of the split schedule, which has no name to force it by.
// FOR: PARTS = 1 5
!x = tensor<3x4099xf32>
!s = tensor<3xf32>
func.func @remerged_rows(%x: !x {test.data = {mean = 1.0e4}}) -> (!x, !s, !s) {
  %r:3 = norm.layer_norm %x axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.split<lanes = 4, vectors = 2, threads = 64, parts = ${PARTS}, remerge = true>}
      : (!x) -> (!x, !s, !s)
  return %r#0, %r#1, %r#2 : !x, !s, !s
}

// -----
// Every block merges the statistics, but only one may update the running ones.
!x = tensor<517x24xf32>
!p = tensor<24xf32>
func.func @remerged_columns(%x: !x, %m: !p {norm.inplace = 1},
                            %v: !p {norm.inplace = 2, test.data = {positive}}) -> (!x, !p, !p) {
  %r:5 = norm.batch_norm %x running(%m, %v) axes = [0] epsilon = 1.0e-5 momentum = 0.1
      {norm.schedule = #norm.split<lanes = 4, vectors = 2, threads = 4, rows = 16, parts = 5, columns = true, remerge = true>}
      : (!x, !p, !p) -> (!x, !p, !p, !p, !p)
  return %r#0, %r#3, %r#4 : !x, !p, !p
}

// -----
// FOR: W = 520 1001
!x = tensor<?x${W}xf16>
!p = tensor<${W}xf16>
!s = tensor<?xf32>
func.func @row_gradients(%dy: !x {test.data = {shape = array<i64: 37, ${W}>}, norm.inplace = 0},
                         %x: !x {test.data = {shape = array<i64: 37, ${W}>}}, %g: !p,
                         %s: !s {test.data = {shape = array<i64: 37>, positive}}) -> (!x, !p, !p) {
  %d:3 = norm.layer_norm_grad %dy, %x mean(%s) rstd(%s) scale(%g) axes = [1]
      : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
// FOR: SHAPE,AXIS,AXES = 2x131x80,2,0;1 2x80x49,1,0;2
!x = tensor<${SHAPE}xf16>
!p = tensor<80xf32>
!s = tensor<2x8xf32>
func.func @channel_gradients(%dy: !x, %x: !x, %g: !p, %s: !s {test.data = {positive}})
    -> (!x, !p, !p, !x, !p, !p, !x) {
  %n:3 = norm.group_norm_grad %dy, %x mean(%s) rstd(%s) scale(%g) groups = 8 channel_axis = ${AXIS}
      : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  %b:3 = norm.batch_norm_grad %dy, %x scale(%g) axes = [${AXES}] epsilon = 1.0e-5
      : (!x, !x, !p) -> (!x, !p, !p)
  %w = norm.lrn_grad %dy, %x axis = ${AXIS} window = [2, 2] alpha = 0.1 beta = 0.75 k = 1.0
      : (!x, !x) -> !x
  return %n#0, %n#1, %n#2, %b#0, %b#1, %b#2, %w : !x, !p, !p, !x, !p, !p, !x
}

// -----
// Totals by segments, and planes that are each ragged, up to the buffer's end.
!x = tensor<2x6x176xf16>
!s = tensor<2x3xf32>
!p = tensor<6xf32>
!planes = tensor<3x5x67xf16>
func.func @channels_first(%dy: !x, %x: !x, %m: !s, %r: !s {test.data = {positive}}, %g: !p,
                          %planes: !planes) -> (!x, !p, !p, !planes) {
  %d:3 = norm.group_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g) groups = 3 channel_axis = 1
      : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  %y:3 = norm.batch_norm %planes axes = [0, 2] epsilon = 1.0e-5
      : (!planes) -> (!planes, tensor<5xf32>, tensor<5xf32>)
  return %d#0, %d#1, %d#2, %y#0 : !x, !p, !p, !planes
}

// -----
// Likewise with a dynamic size. Only 8 channels end with a whole vector.
// FOR: C = 6 8
!x = tensor<?x${C}x?xf16>
!s = tensor<?x2xf32>
!p = tensor<${C}xf32>
func.func @dynamic_planes(%x: !x {test.data = {shape = array<i64: 3, ${C}, 67>}}, %g: !p)
    -> (!x, !x) {
  %n:3 = norm.group_norm %x scale(%g) groups = 2 channel_axis = 1 epsilon = 1.0e-5
      : (!x, !p) -> (!x, !s, !s)
  %b:3 = norm.batch_norm %x axes = [0, 2] epsilon = 1.0e-5 : (!x) -> (!x, !p, !p)
  return %n#0, %b#0 : !x, !x
}
