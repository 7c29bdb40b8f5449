// RUN: norm-opt %s | norm-opt | FileCheck %s
// RUN: norm-opt %s --emit-bytecode | norm-opt | FileCheck %s
// Collectives outlast every clean-up, unused or repeated.
// RUN: norm-opt %s --canonicalize --cse --remove-dead-values | FileCheck %s

!x = tensor<?x4xf16>
!p = tensor<4xf32>

// CHECK-LABEL: @named(%arg0: tensor<?x4xf16>, %arg1: !norm.comm,
// CHECK-NEXT: norm.sync_batch_norm %arg0 across(%arg1) scale(%arg2) bias(%arg2) running(%arg2, %arg2) axes = [0] epsilon = 5.000000e-01 momentum(%arg3) unbiased :
// CHECK-COUNT-2: norm.sync_batch_norm_grad %arg0, %arg0 across(%arg1) mean(%arg2) rstd(%arg2) axes = [0] :
func.func @named(%x: !x, %comm: !norm.comm, %p: !p, %f: f32) {
  %r:5 = norm.sync_batch_norm %x across(%comm) scale(%p) bias(%p) running(%p, %p)
      axes = [0] epsilon = 0.5 momentum(%f) unbiased
      : (!x, !norm.comm, !p, !p, !p, !p, f32) -> (!x, !p, !p, !p, !p)
  %d:3 = norm.sync_batch_norm_grad %x, %x across(%comm) mean(%p) rstd(%p) axes = [0]
      : (!x, !x, !norm.comm, !p, !p) -> (!x, !p, !p)
  %e:3 = norm.sync_batch_norm_grad %x, %x across(%comm) mean(%p) rstd(%p) axes = [0]
      : (!x, !x, !norm.comm, !p, !p) -> (!x, !p, !p)
  return
}

// CHECK-LABEL: @sharded
// CHECK-NEXT: norm.layer_norm %arg0 across(%arg1) scale(%arg2) bias(%arg2) axes = [1]
// CHECK-COUNT-2: norm.rms_norm %arg0 across(%arg1) axes = [1]
// CHECK-NEXT: norm.rms_norm_grad %arg0, %arg0 rstd(%arg3) across(%arg1) scale(%arg2) axes = [1]
func.func @sharded(%x: !x, %comm: !norm.comm, %p: !p, %s: tensor<?xf32>) {
  %a:3 = norm.layer_norm %x across(%comm) scale(%p) bias(%p) axes = [1] epsilon = 0.5
      : (!x, !norm.comm, !p, !p) -> (!x, tensor<?xf32>, tensor<?xf32>)
  %b:2 = norm.rms_norm %x across(%comm) axes = [1] epsilon = 0.5 : (!x, !norm.comm) -> (!x, tensor<?xf32>)
  %c:2 = norm.rms_norm %x across(%comm) axes = [1] epsilon = 0.5 : (!x, !norm.comm) -> (!x, tensor<?xf32>)
  %d:2 = norm.rms_norm_grad %x, %x rstd(%s) across(%comm) scale(%p) axes = [1]
      : (!x, !x, tensor<?xf32>, !norm.comm, !p) -> (!x, !p)
  return
}

// CHECK-LABEL: @structured
// CHECK: scf.for
// CHECK: norm.generic domain = [3, 4] ins(%arg0, %arg1)
// CHECK: %[[MEAN:.*]], %[[VARIANCE:.*]] = norm.moments
// CHECK: %[[SUM:.*]] = norm.sum
// CHECK: norm.all_reduce %[[MEAN]], %[[VARIANCE]], %[[SUM]] across(%{{.*}}) per [1] : f32
func.func @structured(%x: tensor<3x4xf32>, %comm: !norm.comm, %steps: index) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  scf.for %step = %zero to %steps step %one {
    norm.generic domain = [3, 4] ins(%x, %comm)
        input_maps = [affine_map<(n, c) -> (n, c)>, affine_map<(n, c) -> ()>] result_maps = [] {
    ^bb0(%element: f32, %group: !norm.comm):
      %m, %v = norm.moments %element over [0] : f32
      %s = norm.sum %element over [0] : f32
      %count, %merged:3 = norm.all_reduce %m, %v, %s across(%group) per [1] : f32
    } : (tensor<3x4xf32>, !norm.comm) -> ()
  }
  return
}
