// A gradient takes the sums beside it, and a rotation before it.
// RUN: norm-opt %s --norm-fuse --norm-split-sums --norm-select-schedule --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=norm.generic --implicit-check-not=linalg. --implicit-check-not=tensor.concat

!x = tensor<8x1024x128xbf16>
!s = tensor<8x1024xf32>
!m = tensor<8x128xbf16>
!p = tensor<128xf32>

// CHECK-LABEL: @modulated
// CHECK: norm.generic {{.*}}#norm.sweep
// CHECK-COUNT-2: norm.sum %{{.*}} over [1]
func.func @modulated(%dy: !x, %x: !x, %mean: !s, %rstd: !s) -> (!x, !m, !m) {
  %y = norm.apply %x mean(%mean) rstd(%rstd) axes = [2] : (!x, !s, !s) -> !x
  %product = arith.mulf %dy, %y : !x
  %zeros = arith.constant dense<0.0> : !m
  %dshift = linalg.reduce { arith.addf } ins(%dy : !x) outs(%zeros : !m) dimensions = [1]
  %dscale = linalg.reduce { arith.addf } ins(%product : !x) outs(%zeros : !m) dimensions = [1]
  %d:3 = norm.layer_norm_grad %dy, %x mean(%mean) rstd(%rstd) axes = [2] : (!x, !x, !s, !s) -> (!x, !p, !p)
  return %d#0, %dscale, %dshift : !x, !m, !m
}

// CHECK-LABEL: @turned
// CHECK: norm.generic domain = [8, 1024, 2, 64] {{.*}}#norm.sweep
// CHECK-COUNT-2: norm.take
!half = tensor<8x1024x64xbf16>
func.func @turned(%dy: !x, %x: !x, %rstd: !s) -> (!x, !p) {
  %front = tensor.extract_slice %dy[0, 0, 0] [8, 1024, 64] [1, 1, 1] : !x to !half
  %back = tensor.extract_slice %dy[0, 0, 64] [8, 1024, 64] [1, 1, 1] : !x to !half
  %turned = tensor.concat dim(2) %back, %front : (!half, !half) -> !x
  %d:2 = norm.rms_norm_grad %turned, %x rstd(%rstd) axes = [2] : (!x, !x, !s) -> (!x, !p)
  return %d#0, %d#1 : !x, !p
}

// Planes that are no whole number of vectors need no second read for the parameters.
// CHECK-LABEL: @ragged_planes
// CHECK: norm.generic
!image = tensor<16x128x50x75xbf16>
!g = tensor<16x32xf32>
func.func @ragged_planes(%dy: !image, %x: !image, %mean: !g, %rstd: !g) -> (!image, !p, !p) {
  %d:3 = norm.group_norm_grad %dy, %x mean(%mean) rstd(%rstd) groups = 32 channel_axis = 1
      : (!image, !image, !g, !g) -> (!image, !p, !p)
  return %d#0, %d#1, %d#2 : !image, !p, !p
}

// An epsilon that is an argument leaves the norm written out, and still one op.
// RUN: norm-opt %S/Inputs/run-time-epsilon.mlir --norm-to-gpu=whole-functions | grep -c gpu.launch_func | grep -x 1
