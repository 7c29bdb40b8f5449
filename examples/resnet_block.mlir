// The end of a ResNet block in training, channels first, for any batch size:
// BatchNorm, the shortcut and a ReLU. The running statistics follow PyTorch's
// convention and are updated in place.

!image = tensor<?x256x14x14xf16>
!channels = tensor<256xf32>

func.func @resnet_block(%x: !image, %shortcut: !image,
                        %gamma: !channels, %beta: !channels,
                        %running_mean: !channels {norm.inplace = 1},
                        %running_variance: !channels {norm.inplace = 2})
    -> (!image, !channels, !channels) {
  %y, %mean, %rstd, %new_mean, %new_variance = norm.batch_norm %x
      scale(%gamma) bias(%beta) running(%running_mean, %running_variance)
      axes = [0, 2, 3] epsilon = 1.0e-5 momentum = 0.1 unbiased
      : (!image, !channels, !channels, !channels, !channels)
      -> (!image, !channels, !channels, !channels, !channels)

  %sum = arith.addf %y, %shortcut : !image

  %zero = arith.constant 0.0 : f16
  %zeros = linalg.fill ins(%zero : f16) outs(%x : !image) -> !image
  %relu = arith.maximumf %sum, %zeros : !image
  return %relu, %new_mean, %new_variance : !image, !channels, !channels
}
