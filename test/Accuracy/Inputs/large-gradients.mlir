// Gradients whose dynamic batch is repeated; test/Tools/Large.cpp says how. The
// parameters' gradients then sum millions of terms, many of them equal.

!x = tensor<?x1000xf16>
!p = tensor<1000xf32>
!s = tensor<?xf32>
func.func @rows(%dy: !x {test.data = {shape = array<i64: 37, 1000>}},
                %x: !x {test.data = {shape = array<i64: 37, 1000>}}, %g: !p,
                %m: !s {test.data = {shape = array<i64: 37>}},
                %r: !s {test.data = {shape = array<i64: 37>, positive}})
    -> (!x, !p {test.summed}, !p {test.summed}) attributes {test.schedules = ["sweep"]} {
  %d:3 = norm.layer_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g) axes = [1]
      : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
!x = tensor<?x131x96xf16>
!p = tensor<96xf32>
!s = tensor<?x8xf32>
func.func @groups(%dy: !x {test.data = {shape = array<i64: 3, 131, 96>}},
                  %x: !x {test.data = {shape = array<i64: 3, 131, 96>}},
                  %m: !s {test.data = {shape = array<i64: 3, 8>}},
                  %r: !s {test.data = {shape = array<i64: 3, 8>, positive}})
    -> (!x, !p {test.summed}, !p {test.summed}) attributes {test.schedules = []} {
  %d:3 = norm.group_norm_grad %dy, %x mean(%m) rstd(%r) groups = 8 channel_axis = 2
      : (!x, !x, !s, !s) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
// Each channel has over 2^24 elements, which an f32 cannot count.
!x = tensor<?x120xf16>
!p = tensor<120xf32>
func.func @channels(%dy: !x {test.data = {shape = array<i64: 13, 120>}},
                    %x: !x {test.data = {shape = array<i64: 13, 120>}})
    -> (!x, !p {test.summed}, !p {test.summed}) attributes {test.schedules = []} {
  %d:3 = norm.batch_norm_grad %dy, %x axes = [0] epsilon = 1.0e-5 : (!x, !x) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
// FOR: AXIS = 1 2
!x = tensor<?x24x40xf16>
func.func @windows(%dy: !x {test.data = {shape = array<i64: 7, 24, 40>}},
                   %x: !x {test.data = {shape = array<i64: 7, 24, 40>}}) -> !x
    attributes {test.schedules = []} {
  %dx = norm.lrn_grad %dy, %x axis = ${AXIS} window = [2, 2] alpha = 0.1 beta = 0.75 k = 1.0
      : (!x, !x) -> !x
  return %dx : !x
}
