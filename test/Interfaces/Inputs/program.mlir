!x = tensor<?x6x5xf32>
!group = tensor<?x3xf32>
!channel = tensor<6xf32>

// The fill may not reuse the buffer of %sum, which the LRN reads after it, and
// the last op may overwrite the GroupNorm's result.
func.func @f(%x: !x, %g: !channel) -> (!x, !x, !channel, !x) {
  %sum = linalg.add ins(%x, %x : !x, !x) outs(%x : !x) -> !x
  %n:3 = norm.group_norm %sum scale(%g) groups = 3 channel_axis = 1 epsilon = 1.0e-5
      : (!x, !channel) -> (!x, !group, !group)
  %one = arith.constant 1.0 : f32
  %ones = linalg.fill ins(%one : f32) outs(%sum : !x) -> !x
  %w:2 = norm.lrn %sum axis = 1 window = [1, 2] alpha = 0.5 beta = 0.75 k = 1.0
      : (!x) -> (!x, !x)
  %d:3 = norm.batch_norm_grad %w#0, %n#0 axes = [0, 2] epsilon = 1.0e-5
      : (!x, !x) -> (!x, !channel, !channel)
  %last = linalg.mul ins(%n#0, %w#1 : !x, !x) outs(%n#0 : !x) -> !x
  return %ones, %d#0, %d#1, %last : !x, !x, !channel, !x
}
