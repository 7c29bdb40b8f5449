// The middle of a residual block of Stable Diffusion's UNet, channels last: the
// time embedding is added to each pixel, then come GroupNorm and SiLU. The data
// is f16 and the parameters are f32.

!image = tensor<2x32x32x640xf16>
!embedding = tensor<2x640xf16>
!parameter = tensor<640xf32>
!statistic = tensor<2x32xf32>

func.func @stable_diffusion_block(%x: !image, %time: !embedding,
                                  %gamma: !parameter, %beta: !parameter) -> !image {
  %empty = tensor.empty() : !image
  %addend = linalg.broadcast ins(%time : !embedding) outs(%empty : !image)
      dimensions = [1, 2]
  %sum = arith.addf %x, %addend : !image

  %y, %mean, %rstd = norm.group_norm %sum scale(%gamma) bias(%beta)
      groups = 32 channel_axis = 3 epsilon = 1.0e-5
      : (!image, !parameter, !parameter) -> (!image, !statistic, !statistic)

  // y / (1 + exp(-y)), in f32.
  %silu = linalg.map ins(%y : !image) outs(%empty : !image) (%half: f16, %unused: f16) {
    %one = arith.constant 1.0 : f32
    %wide = arith.extf %half : f16 to f32
    %negated = arith.negf %wide : f32
    %exp = math.exp %negated : f32
    %denominator = arith.addf %one, %exp : f32
    %quotient = arith.divf %wide, %denominator : f32
    %rounded = arith.truncf %quotient : f32 to f16
    linalg.yield %rounded : f16
  }
  return %silu : !image
}
