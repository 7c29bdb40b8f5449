// Extents on both sides of the CPU's vectors and pieces. test/Tools/CaseFile.h
// has the format.

// Less than a vector, a last vector that overlaps, and a last piece that takes
// in the remainder or stands alone.
// FOR: TYPE,N = ?,0 ?,15 ?,33 ?,8199 ?,8225 8193,8193 16415,16415
!x = tensor<3x${TYPE}xf32>
!s = tensor<3xf32>
func.func @rows(%x: !x {test.data = {shape = array<i64: 3, ${N}>, mean = 1.0e4}}) -> (!x, !s, !s) {
  %r:4 = norm.layer_norm %x axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s, !s)
  return %r#0, %r#1, %r#3 : !x, !s, !s
}

// -----
// Likewise for tiles of columns, and a last piece of one row.
// FOR: SHAPE,C,ROWS,COLUMNS = ?x?,?,0,40 ?x?,?,130,7 ?x?,?,65,1031 65x1057,1057,65,1057 1025x24,24,1025,24
!x = tensor<${SHAPE}xf32>
!s = tensor<${C}xf32>
func.func @columns(%x: !x {test.data = {shape = array<i64: ${ROWS}, ${COLUMNS}>, mean = 1.0e4}}) -> (!x, !s, !s) {
  %r:3 = norm.batch_norm %x axes = [0] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  return %r#0, %r#1, %r#2 : !x, !s, !s
}

// -----
// Equal values give that mean exactly, from many pieces of unequal size. Vectors
// cross from one pixel or channel to the next in the last two.
// FOR: SHAPE,AXES = 3x3x9001,0;2 700x30x3,0;1 33x3x9,0;2
!x = tensor<${SHAPE}xf32>
!s = tensor<3xf32>
func.func @constant(%x: !x {test.data = {mean = 1234.567, deviation = 0.0}}) -> (!x, !s, !s) {
  %r:3 = norm.batch_norm %x axes = [${AXES}] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  return %r#0, %r#1, %r#2 : !x, !s, !s
}

// -----
// The roundings of equal terms all go the same way.
// FOR: M,N,KEPT,OVER = 2,100000,m,1 100000,2,n,0
!x = tensor<${M}x${N}xf32>
func.func @long_sum(%x: !x {test.data = {mean = 0.1, deviation = 0.0}}) -> tensor<2xf32> {
  %sum = norm.generic domain = [${M}, ${N}] ins(%x) input_maps = [affine_map<(m, n) -> (m, n)>]
      result_maps = [affine_map<(m, n) -> (${KEPT})>] {
  ^bb0(%a: f32):
    %s = norm.sum %a over [${OVER}] : f32
    norm.yield %s : f32
  } : (!x) -> tensor<2xf32>
  return %sum : tensor<2xf32>
}
