// One collective and at most three kernels each way.
// RUN: norm-opt %s --norm-to-gpu --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=gpu.launch_func --implicit-check-not=all_gather

!x = tensor<?x56x56x64xbf16>
!p = tensor<64xf32>

// CHECK-LABEL: func.func @step
// CHECK: gpu.launch_func {{.*}}partials
// CHECK: gpu.launch_func {{.*}}merge
// CHECK: norm_host.all_gather {{.*}} : !norm.comm, memref<197xf32>, memref<?xf32>
// CHECK: gpu.launch_func {{.*}}apply
// CHECK: gpu.launch_func {{.*}}partials
// CHECK: gpu.launch_func {{.*}}merge
// CHECK: norm_host.all_gather {{.*}} : !norm.comm, memref<197xf32>, memref<?xf32>
// CHECK: gpu.launch_func {{.*}}apply
func.func @step(%x: !x, %dy: !x, %comm: !norm.comm, %p: !p) -> (!x, !p, !p, !x, !p, !p) {
  %f:5 = norm.sync_batch_norm %x across(%comm) running(%p, %p) axes = [0, 1, 2]
      epsilon = 1.0e-5 momentum = 0.1 : (!x, !norm.comm, !p, !p) -> (!x, !p, !p, !p, !p)
  %y = arith.maximumf %f#0, %x : !x
  %d:3 = norm.sync_batch_norm_grad %dy, %x across(%comm) mean(%f#1) rstd(%f#2) axes = [0, 1, 2]
      : (!x, !x, !norm.comm, !p, !p) -> (!x, !p, !p)
  return %y, %f#3, %f#4, %d#0, %d#1, %d#2 : !x, !p, !p, !x, !p, !p
}

// -----

!x = tensor<4x64xf32>
!p = tensor<64xf32>

// A small batch needs no merge. The last kernel touches no memory before its wait.
// CHECK-LABEL: func.func @small
// CHECK: gpu.launch_func {{.*}}partials
// CHECK: norm_host.all_gather
// CHECK: gpu.launch_func {{.*}}apply
// CHECK: gpu.func @norm_small_apply
// CHECK-NOT: load
// CHECK: norm_kernel.dependency_wait
func.func @small(%x: !x, %comm: !norm.comm) -> !x {
  %r:3 = norm.sync_batch_norm %x across(%comm) axes = [0] epsilon = 1.0e-5
      : (!x, !norm.comm) -> (!x, !p, !p)
  return %r#0 : !x
}

// -----

!x = tensor<4x64xf32>
!p = tensor<64xf32>

func.func @one_kernel(%x: !x, %comm: !norm.comm) -> !x {
  // expected-error @+1 {{does not fit this op: a collective needs a split without 'remerge'}}
  %r:3 = norm.sync_batch_norm %x across(%comm) axes = [0] epsilon = 1.0e-5
      {norm.schedule = #norm.stream<lanes = 1, vectors = 1, threads = 32>}
      : (!x, !norm.comm) -> (!x, !p, !p)
  return %r#0 : !x
}
