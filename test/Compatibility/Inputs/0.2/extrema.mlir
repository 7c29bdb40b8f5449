#all = affine_map<(row, column) -> (row, column)>
#rows = affine_map<(row, column) -> (row)>
!s = tensor<3xf32>
func.func @extrema(%x: tensor<3x40xf32>) -> (!s, !s) {
  %r:2 = norm.generic domain = [3, 40] ins(%x)
      input_maps = [#all] result_maps = [#rows, #rows] {
  ^bb0(%element: f32):
    %most = norm.max %element over [1] : f32
    %least = norm.min %element over [1] : f32
    norm.yield %most, %least : f32, f32
  } : (tensor<3x40xf32>) -> (!s, !s)
  return %r#0, %r#1 : !s, !s
}
