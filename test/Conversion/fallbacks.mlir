// A launch that a part of a GPU may decline is followed by one that fits anywhere.
// RUN: norm-opt %s --norm-to-gpu --split-input-file \
// RUN:   | FileCheck %s --implicit-check-not=gpu.launch_func --implicit-check-not=norm_host.matmul

!x = tensor<8x1024xf32>

// Clusters of two always fit.
// CHECK-LABEL: func.func @rows
// CHECK: gpu.launch_func {{.*}}_row clusters {{.*}} {norm_host.dependent}
// CHECK: %[[DECLINED:.*]] = norm_host.try_launch
// CHECK-NEXT: gpu.launch_func {{.*}}_row{{.*}} clusters
// CHECK: scf.if %[[DECLINED]]
// CHECK: gpu.launch_func {{.*}}_stream blocks
func.func @rows(%x: !x) -> !x {
  %a:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.row<lanes = 4, vectors = 1, threads = 128, blocks = 2>}
      : (!x) -> (!x, tensor<8xf32>)
  %b:2 = norm.rms_norm %a#0 axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.row<lanes = 4, vectors = 1, threads = 64, blocks = 4>}
      : (!x) -> (!x, tensor<8xf32>)
  return %b#0 : !x
}

// -----

!x = tensor<2x64x16xf32>
!s = tensor<2x2xf32>
!p = tensor<16xf32>

// Each path adds up its own totals.
// CHECK-LABEL: func.func @totals
// CHECK: %[[DECLINED:.*]] = norm_host.try_launch
// CHECK-NEXT: gpu.launch_func {{.*}}_slab clusters
// CHECK: scf.if %[[DECLINED]]
// CHECK: gpu.launch_func {{.*}}_stream blocks
// CHECK: gpu.launch_func {{.*}}_totals
// CHECK-NEXT: } else {
// CHECK-NEXT: gpu.launch_func {{.*}}_totals
func.func @totals(%dy: !x, %x: !x, %m: !s, %r: !s, %g: !p) -> (!x, !p) {
  %d:3 = norm.group_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g) groups = 2 channel_axis = 2
      {norm.schedule = #norm.slab<lanes = 4, vectors = 1, threads = 2, rows = 16, blocks = 4>}
      : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  return %d#0, %d#1 : !x, !p
}

// -----

!y = tensor<256x256xf16>

// CHECK-LABEL: func.func @product
// CHECK: %[[DECLINED:.*]] = norm_host.try_launch
// CHECK-NEXT: gpu.launch_func {{.*}}_product clusters
// CHECK: scf.if %[[DECLINED]]
// CHECK: norm_host.matmul {{.*}}{rare}{{.*}}memref<0xi8>
// CHECK: gpu.launch_func {{.*}}_stream blocks
func.func @product(%x: tensor<256x64xf16>, %w: tensor<64x256xf16>, %residual: !y) -> !y {
  %p = linalg.matmul ins(%x, %w : tensor<256x64xf16>, tensor<64x256xf16>) outs(%residual : !y) -> !y
  %r:2 = norm.rms_norm %p axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.product<rows = 64, columns = 64, blocks = 4, stages = 4, slots = 2>}
      : (!y) -> (!y, tensor<256xf32>)
  return %r#0 : !y
}
