// Attention without its projections, as a front end would write it: there is no
// norm op in it. The stage finds the two RMSNorms, and gives the second the
// residual and the product before it. The other product and the softmax stay with
// the compiler around it.

!tokens = tensor<4x8xf32>
!scores = tensor<4x4xf32>
!row = tensor<4xf32>
!weight = tensor<8xf32>

#element = affine_map<(m, n) -> (m, n)>
#row = affine_map<(m, n) -> (m)>
#column = affine_map<(m, n) -> (n)>

func.func private @rms_norm(%x: !tokens, %weight: !weight) -> !tokens {
  %zeros = arith.constant dense<0.0> : !row
  %squares = linalg.generic {indexing_maps = [#element, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : !tokens) outs(%zeros : !row) {
  ^bb0(%in: f32, %sum: f32):
    %square = arith.mulf %in, %in : f32
    %new = arith.addf %sum, %square : f32
    linalg.yield %new : f32
  } -> !row

  %empty = tensor.empty() : !tokens
  %y = linalg.generic {indexing_maps = [#element, #row, #column, #element], iterator_types = ["parallel", "parallel"]}
      ins(%x, %squares, %weight : !tokens, !row, !weight) outs(%empty : !tokens) {
  ^bb0(%in: f32, %sum: f32, %w: f32, %out: f32):
    %width = arith.constant 8.0 : f32
    %epsilon = arith.constant 1.0e-6 : f32
    %mean = arith.divf %sum, %width : f32
    %padded = arith.addf %mean, %epsilon : f32
    %rstd = math.rsqrt %padded : f32
    %normalized = arith.mulf %in, %rstd : f32
    %scaled = arith.mulf %normalized, %w : f32
    linalg.yield %scaled : f32
  } -> !tokens
  return %y : !tokens
}

func.func @model(%x: !tokens) -> !tokens {
  %first = arith.constant dense<[1.0, 0.5, 1.5, 1.0, 0.75, 1.25, 1.0, 0.5]> : !weight
  %second = arith.constant dense<[0.5, 1.0, 1.0, 2.0, 1.0, 0.25, 1.5, 1.0]> : !weight
  %h = call @rms_norm(%x, %first) : (!tokens, !weight) -> !tokens

  %no_scores = arith.constant dense<0.0> : !scores
  %scores = linalg.matmul
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                       affine_map<(m, n, k) -> (m, n)>]
      ins(%h, %h : !tokens, !tokens) outs(%no_scores : !scores) -> !scores
  %empty = tensor.empty() : !scores
  %attention = linalg.softmax dimension(1) ins(%scores : !scores) outs(%empty : !scores) -> !scores
  %no_tokens = arith.constant dense<0.0> : !tokens
  %mixed = linalg.matmul ins(%attention, %h : !scores, !tokens) outs(%no_tokens : !tokens) -> !tokens

  %sum = arith.addf %x, %mixed : !tokens
  %y = call @rms_norm(%sum, %second) : (!tokens, !weight) -> !tokens
  return %y : !tokens
}
