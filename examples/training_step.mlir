// The two functions of a training step, for a block of a diffusion UNet in
// channels-last layout: a time embedding is added, then GroupNorm and SiLU. They
// share only the inputs and the saved statistics, and each becomes one op.
//
//   norm-run examples/training_step.mlir --entry=backward --check --remarks

!image = tensor<?x16x16x320xbf16>
!embedding = tensor<?x320xbf16>
!channels = tensor<320xf32>
!groups = tensor<?x32xf32>
!wide = tensor<?x16x16x320xf32>

func.func @forward(%x: !image, %time: !embedding, %gamma: !channels, %beta: !channels)
    -> (!image, !groups, !groups) {
  %times = linalg.broadcast ins(%time : !embedding) outs(%x : !image) dimensions = [1, 2]
  %sum = arith.addf %x, %times : !image

  %z, %mean, %rstd = norm.group_norm %sum scale(%gamma) bias(%beta)
      groups = 32 channel_axis = 3 epsilon = 1.0e-5
      : (!image, !channels, !channels) -> (!wide, !groups, !groups)

  %y = linalg.map ins(%z : !wide) outs(%x : !image) (%a: f32, %unused: bf16) {
    %one = arith.constant 1.0 : f32
    %negated = arith.negf %a : f32
    %exp = math.exp %negated : f32
    %divisor = arith.addf %one, %exp : f32
    %silu = arith.divf %a, %divisor : f32
    %rounded = arith.truncf %silu : f32 to bf16
    linalg.yield %rounded : bf16
  }
  return %y, %mean, %rstd : !image, !groups, !groups
}

// The embedding's gradient is added to %time_total, as the other blocks' are.
func.func @backward(%dy: !image, %x: !image, %time: !embedding,
                    %gamma: !channels, %beta: !channels, %mean: !groups, %rstd: !groups,
                    %time_total: tensor<?x320xf32> {norm.inplace = 1})
    -> (!image, tensor<?x320xf32>, !channels, !channels) {
  // Recomputing the activation's input costs less than storing and loading it.
  %times = linalg.broadcast ins(%time : !embedding) outs(%x : !image) dimensions = [1, 2]
  %sum = arith.addf %x, %times : !image
  %z = norm.apply %sum mean(%mean) rstd(%rstd) scale(%gamma) bias(%beta)
      groups = 32 channel_axis = 3
      : (!image, !groups, !groups, !channels, !channels) -> !wide

  // silu'(z) = s * (1 + z * (1 - s)), where s is the sigmoid of z.
  %dz = linalg.map ins(%z, %dy : !wide, !image) outs(%z : !wide)
      (%a: f32, %b: bf16, %unused: f32) {
    %one = arith.constant 1.0 : f32
    %negated = arith.negf %a : f32
    %exp = math.exp %negated : f32
    %divisor = arith.addf %one, %exp : f32
    %sigmoid = arith.divf %one, %divisor : f32
    %rest = arith.subf %one, %sigmoid : f32
    %factor = math.fma %a, %rest, %one : f32
    %slope = arith.mulf %sigmoid, %factor : f32
    %widened = arith.extf %b : bf16 to f32
    %gradient = arith.mulf %widened, %slope : f32
    linalg.yield %gradient : f32
  }

  %dsum, %dgamma, %dbeta = norm.group_norm_grad %dz, %sum
      mean(%mean) rstd(%rstd) scale(%gamma) groups = 32 channel_axis = 3
      : (!wide, !image, !groups, !groups, !channels) -> (!wide, !channels, !channels)

  // The gradient of a broadcast is a sum.
  %dtime = linalg.reduce { arith.addf } ins(%dsum : !wide)
      outs(%time_total : tensor<?x320xf32>) dimensions = [1, 2]
  %dx = arith.truncf %dsum : !wide to !image
  return %dx, %dtime, %dgamma, %dbeta : !image, tensor<?x320xf32>, !channels, !channels
}
