// RUN: norm-opt %s --norm-fuse=remarks --verify-diagnostics | FileCheck %s

!x = tensor<8x8xf32>
!p = tensor<8xf32>

func.func private @communicate()

// CHECK-LABEL: @neighbours
// CHECK-NEXT: cf.assert
// CHECK-NEXT: %[[Y:.*]] = norm.generic
// CHECK: math.exp
// CHECK: norm.all_reduce
// CHECK: math.tanh
// CHECK: return %[[Y]]
func.func @neighbours(%x: !x, %comm: !norm.comm, %ok: i1) -> !x {
  %in = math.exp %x : !x
  // expected-remark @+1 {{fused math.exp + norm.sync_batch_norm + math.tanh}}
  %r:3 = norm.sync_batch_norm %in across(%comm) axes = [0] epsilon = 0.5
      : (!x, !norm.comm) -> (!x, !p, !p)
  cf.assert %ok, "an assertion waits for no rank"
  %y = math.tanh %r#0 : !x
  return %y : !x
}

// CHECK-LABEL: @order
// CHECK-NEXT: norm.generic {{.*}} ins(%arg0, %arg2)
// CHECK: norm.generic {{.*}} ins(%arg1, %arg2)
// CHECK: call @communicate
// CHECK-NEXT: math.tanh
// CHECK-NEXT: math.exp
func.func @order(%a: !x, %b: !x, %comm: !norm.comm) -> (!x, !x) {
  %first:3 = norm.sync_batch_norm %a across(%comm) axes = [0] epsilon = 0.5
      : (!x, !norm.comm) -> (!x, !p, !p)
  %second:3 = norm.sync_batch_norm %b across(%comm) axes = [0] epsilon = 0.5
      : (!x, !norm.comm) -> (!x, !p, !p)
  call @communicate() : () -> ()
  // expected-remark @+1 {{did not fuse math.tanh: the collective would pass another op with side effects}}
  %y = math.tanh %first#0 : !x
  // expected-remark @+1 {{did not fuse math.exp: the collective would pass another op with side effects}}
  %z = math.exp %second#0 : !x
  return %y, %z : !x, !x
}

// The message has both sums, and all that only the results needed is gone.
// CHECK-LABEL: @unused
// CHECK-NEXT: norm.generic {{.*}} result_maps = []
// CHECK: %[[DBIAS:.*]] = norm.sum
// CHECK: %[[DSCALE:.*]] = norm.sum
// CHECK-NEXT: norm.all_reduce %[[DBIAS]], %[[DSCALE]]
// CHECK-NEXT: } :
func.func @unused(%dy: !x, %x: !x, %comm: !norm.comm, %m: !p, %r: !p, %g: !p) {
  %d:3 = norm.sync_batch_norm_grad %dy, %x across(%comm) mean(%m) rstd(%r) scale(%g) axes = [0]
      : (!x, !x, !norm.comm, !p, !p, !p) -> (!x, !p, !p)
  return
}
