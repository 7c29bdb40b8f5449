// RUN: norm-opt %s --norm-fuse=whole-functions --norm-pin-arithmetic | FileCheck %s

!x = tensor<4x8xf32>
!p = tensor<8xf32>

// CHECK-LABEL: func.func @inference
// CHECK: norm.generic {{.*}} {norm.batch_invariant}
func.func @inference(%x: !x, %mean: !p, %variance: !p) -> !x {
  %y = norm.batch_norm_inference %x mean(%mean) variance(%variance) axes = [0] epsilon = 1.0e-5
      : (!x, !p, !p) -> !x
  return %y : !x
}

// Neither a norm with statistics nor another op is.
// CHECK-LABEL: func.func @others
// CHECK-NOT: norm.batch_invariant
func.func @others(%x: !x) -> (!x, !x) {
  %r:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, tensor<4xf32>)
  %y = math.exp %x : !x loc("exp")
  return %r#0, %y : !x, !x
}
