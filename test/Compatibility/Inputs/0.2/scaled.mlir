#all = affine_map<(row, column) -> (row, column)>
#rows = affine_map<(row, column) -> (row)>
!s = tensor<3xf32>
func.func @statistics(%x: tensor<3x40xf32>) -> (!s, !s, !s) {
  %r:3 = norm.generic domain = [3, 40] ins(%x)
      input_maps = [#all] result_maps = [#rows, #rows, #rows] {
  ^bb0(%element: f32):
    %mean, %variance, %f = norm.scaled_moments %element over [1] epsilon = 1.0e-5 : f32
    %sum, %g = norm.scaled_squares %element over [1] epsilon = 0.0 : f32
    %own_mean = arith.divf %mean, %f : f32
    %deviation = math.sqrt %variance : f32
    %own_deviation = arith.divf %deviation, %f : f32
    %length = math.sqrt %sum : f32
    %own_length = arith.divf %length, %g : f32
    norm.yield %own_mean, %own_deviation, %own_length : f32, f32, f32
  } : (tensor<3x40xf32>) -> (!s, !s, !s)
  return %r#0, %r#1, %r#2 : !s, !s, !s
}
