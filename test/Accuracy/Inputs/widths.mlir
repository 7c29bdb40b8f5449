// Both branches of #norm.aligned and of the cases in it. test/Tools/CaseFile.h has the format.

// FOR: W = 8 64 72 63 100
#held = #norm.cases<limits = [64], schedules = [#norm.row<lanes = 8, vectors = 2, threads = 4, rows = 8>,
                                                #norm.stream<lanes = 8, vectors = 1, threads = 4, rows = 8>]>
#by_width = #norm.aligned<multiple = 8, schedule = #held, otherwise = #norm.stream<lanes = 8, vectors = 1, threads = 32>>
!x = tensor<?x?xf16>
func.func @rows(%x: !x {test.data = {shape = array<i64: 11, ${W}>}},
                %w: tensor<?xf16> {test.data = {shape = array<i64: ${W}>}}) -> !x {
  %y:3 = norm.layer_norm %x scale(%w) axes = [1] epsilon = 1.0e-5 {norm.schedule = #by_width}
      : (!x, tensor<?xf16>) -> (!x, tensor<?xf32>, tensor<?xf32>)
  return %y#0 : !x
}

// -----

// The product of the sides decides, though neither is a multiple.
// FOR: H,W = 6,4 2,12 3,5 0,8
#held = #norm.cases<limits = [96], schedules = [#norm.row<lanes = 8, vectors = 1, threads = 16, rows = 2>,
                                                #norm.stream<lanes = 8, vectors = 1, threads = 32>]>
#by_size = #norm.aligned<multiple = 8, schedule = #held, otherwise = #norm.stream<lanes = 8, vectors = 1, threads = 32>>
!x = tensor<2x6x?x?xbf16>
func.func @planes(%x: !x {test.data = {shape = array<i64: 2, 6, ${H}, ${W}>}}, %w: tensor<6xbf16>) -> !x {
  %y:3 = norm.group_norm %x scale(%w) groups = 2 channel_axis = 1 epsilon = 1.0e-5 {norm.schedule = #by_size}
      : (!x, tensor<6xbf16>) -> (!x, tensor<2x2xf32>, tensor<2x2xf32>)
  return %y#0 : !x
}

// -----

// A sweep carries the parameter gradients of some widths, and the others read twice.
// FOR: W = 40 64 80 37
#apart = #norm.passes<sums = #norm.stream<lanes = 1, vectors = 2, threads = 16, rows = 4, columns = true>,
                      rest = #norm.stream<lanes = 4, vectors = 1, threads = 32>>
#held = #norm.cases<limits = [64], schedules = [#norm.sweep<lanes = 4, vectors = 2, threads = 8, rows = 4, parts = 3>, #apart]>
#by_width = #norm.aligned<multiple = 4, schedule = #held, otherwise = #apart>
!x = tensor<?x?xf32>
!v = tensor<?xf32>
func.func @gradient(%dy: !x {test.data = {shape = array<i64: 29, ${W}>}, norm.inplace = 0},
                    %x: !x {test.data = {shape = array<i64: 29, ${W}>}},
                    %mean: !v {test.data = {shape = array<i64: 29>}},
                    %rstd: !v {test.data = {shape = array<i64: 29>, positive}},
                    %w: !v {test.data = {shape = array<i64: ${W}>}}) -> (!x, !v, !v) {
  %d:3 = norm.layer_norm_grad %dy, %x mean(%mean) rstd(%rstd) scale(%w) axes = [1] {norm.schedule = #by_width}
      : (!x, !x, !v, !v, !v) -> (!x, !v, !v)
  return %d#0, %d#1, %d#2 : !x, !v, !v
}

// -----

// The samples are no part of the run, though no operand tells them from the channels.
// FOR: N,P = 2,4 3,8
#by_size = #norm.aligned<multiple = 4, schedule = #norm.stream<lanes = 4, vectors = 1, threads = 32>,
                         otherwise = #norm.stream<lanes = 1, vectors = 1, threads = 32>>
!x = tensor<?x3x?xf32>
func.func @batch(%x: !x {test.data = {shape = array<i64: ${N}, 3, ${P}>}}) -> !x {
  %y:3 = norm.batch_norm %x axes = [0, 2] epsilon = 1.0e-5 {norm.schedule = #by_size}
      : (!x) -> (!x, tensor<3xf32>, tensor<3xf32>)
  return %y#0 : !x
}
