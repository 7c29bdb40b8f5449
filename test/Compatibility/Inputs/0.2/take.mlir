#all = affine_map<(row, column) -> (row, column)>
#rows = affine_map<(row, column) -> (row)>
func.func @take(%x: tensor<3x40xf32>) -> tensor<3xf32> {
  %r = norm.generic domain = [3, 40] ins(%x)
      input_maps = [#all] result_maps = [#rows] {
  ^bb0(%element: f32):
    %position = arith.constant 7 : i64
    %taken = norm.take %element at %position along [1] : f32
    norm.yield %taken : f32
  } : (tensor<3x40xf32>) -> tensor<3xf32>
  return %r : tensor<3xf32>
}
