// The two halves of a training step through a batch norm that spans ranks. Each
// rank calls them on its own samples. sync_batch_norm.c does that under MPI.

!images = tensor<?x16x8x8xf32>
!channels = tensor<16xf32>

func.func @forward(%x: !images, %comm: !norm.comm, %scale: !channels)
    -> (!images, !channels, !channels) {
  %y, %mean, %rstd = norm.sync_batch_norm %x across(%comm) scale(%scale)
      axes = [0, 2, 3] epsilon = 1.0e-5
      : (!images, !norm.comm, !channels) -> (!images, !channels, !channels)
  return %y, %mean, %rstd : !images, !channels, !channels
}

func.func @backward(%dy: !images, %x: !images, %comm: !norm.comm, %mean: !channels,
                    %rstd: !channels, %scale: !channels) -> (!images, !channels) {
  %dx, %dscale, %dbias = norm.sync_batch_norm_grad %dy, %x across(%comm)
      mean(%mean) rstd(%rstd) scale(%scale) axes = [0, 2, 3]
      : (!images, !images, !norm.comm, !channels, !channels, !channels)
      -> (!images, !channels, !channels)
  return %dx, %dscale : !images, !channels
}
