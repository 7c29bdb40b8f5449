// A green context has some of a GPU's multiprocessors. A cooperative kernel or a
// cluster that does not fit there gives way to a schedule that does.

// REQUIRES: cc, numpy, sm_90a
// RUN: norm-compile %s -o %t.so --target=sm_90a
// RUN: env PYTHONPATH=%S/../Compile/Inputs timeout 120 %python %S/Inputs/green.py %t.so \
// RUN:   | FileCheck %s

// CHECK: passed cooperative
// CHECK: passed cluster
// CHECK: passed totals
// CHECK: passed cases
// CHECK: passed product

!large = tensor<1x128x512x512xf16>
func.func @cooperative(%x: !large) -> !large {
  %r:3 = norm.group_norm %x groups = 32 channel_axis = 1 epsilon = 1.0e-5
      : (!large) -> (!large, tensor<1x32xf32>, tensor<1x32xf32>)
  return %r#0 : !large
}

!first = tensor<2x320x64x64xf16>
!groups = tensor<2x32xf32>
func.func @cluster(%x: !first) -> !first {
  %r:3 = norm.group_norm %x groups = 32 channel_axis = 1 epsilon = 1.0e-5
      : (!first) -> (!first, !groups, !groups)
  return %r#0 : !first
}

!last = tensor<2x32x32x320xf16>
!channels = tensor<320xf32>
func.func @totals(%dy: !last, %x: !last, %m: !groups, %r: !groups, %g: !channels)
    -> (!last, !channels, !channels) {
  %d:3 = norm.group_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g) groups = 32 channel_axis = 3
      {norm.schedule = #norm.slab<lanes = 8, vectors = 4, threads = 5, rows = 32, blocks = 8>}
      : (!last, !last, !groups, !groups, !channels) -> (!last, !channels, !channels)
  return %d#0, %d#1, %d#2 : !last, !channels, !channels
}

!rows = tensor<?x131072xf16>
func.func @cases(%x: !rows) -> !rows {
  %r:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5 : (!rows) -> (!rows, tensor<?xf32>)
  return %r#0 : !rows
}

!out = tensor<4096x512xf16>
func.func @product(%x: tensor<4096x256xf16>, %w: tensor<256x512xf16>, %residual: !out) -> !out {
  %p = linalg.matmul ins(%x, %w : tensor<4096x256xf16>, tensor<256x512xf16>)
      outs(%residual : !out) -> !out
  %r:2 = norm.rms_norm %p axes = [1] epsilon = 1.0e-5 : (!out) -> (!out, tensor<4096xf32>)
  return %r#0 : !out
}
