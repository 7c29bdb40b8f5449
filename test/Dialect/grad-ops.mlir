// RUN: norm-opt %s | norm-opt | FileCheck %s
// RUN: norm-opt %s --mlir-print-op-generic | norm-opt | FileCheck %s
// RUN: norm-opt %s --emit-bytecode | norm-opt | FileCheck %s
// RUN: norm-opt %s --norm-to-linalg | FileCheck %s --check-prefix=LOWERED --implicit-check-not=norm.

// LOWERED: module

!x = tensor<?x6x5xbf16>
!row = tensor<?x6xf32>
!group = tensor<?x3xf32>
!channel = tensor<6xf32>
!column = tensor<5xf16>

// CHECK-LABEL: @apply
// CHECK: norm.apply %arg0 mean(%arg1) rstd(%arg1) scale(%arg3) bias(%arg3) axes = [2] parameter_axes = [2] :
// CHECK: norm.apply %{{.*}} rstd(%arg1) axes = [2] :
// CHECK: norm.apply %{{.*}} mean(%arg2) rstd(%arg2) bias(%arg4) groups = 3 channel_axis = 1 :
func.func @apply(%x: !x, %r: !row, %s: !group, %g: !column, %c: !channel) -> !x {
  %0 = norm.apply %x mean(%r) rstd(%r) scale(%g) bias(%g) axes = [2] parameter_axes = [2]
      : (!x, !row, !row, !column, !column) -> !x
  %1 = norm.apply %0 rstd(%r) axes = [2] : (!x, !row) -> !x
  %2 = norm.apply %1 mean(%s) rstd(%s) bias(%c) groups = 3 channel_axis = 1
      : (!x, !group, !group, !channel) -> !x
  return %2 : !x
}

// CHECK-LABEL: @rows
// CHECK: norm.layer_norm_grad %arg0, %arg1 mean(%arg2) rstd(%arg3) scale(%arg4) axes = [2] :
// CHECK: norm.rms_norm_grad %{{.*}}, %arg1 rstd(%arg3) axes = [2] :
func.func @rows(%dy: !x, %x: !x, %m: !row, %r: !row, %g: !column) -> (!x, !column, !column, !column) {
  %0:3 = norm.layer_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g) axes = [2]
      : (!x, !x, !row, !row, !column) -> (!x, !column, !column)
  %1:2 = norm.rms_norm_grad %0#0, %x rstd(%r) axes = [2] : (!x, !x, !row) -> (!x, !column)
  return %1#0, %0#1, %0#2, %1#1 : !x, !column, !column, !column
}

// CHECK-LABEL: @groups
// CHECK: norm.group_norm_grad %arg0, %arg1 mean(%arg2) rstd(%arg3) scale(%arg4) groups = 3 channel_axis = 1 :
func.func @groups(%dy: !x, %x: !x, %m: !group, %r: !group, %g: !channel) -> (!x, !channel, !channel) {
  %0:3 = norm.group_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g) groups = 3 channel_axis = 1
      : (!x, !x, !group, !group, !channel) -> (!x, !channel, !channel)
  return %0#0, %0#1, %0#2 : !x, !channel, !channel
}

// CHECK-LABEL: @batches
// CHECK: norm.batch_norm_grad %arg0, %arg1 mean(%arg2) rstd(%arg3) scale(%arg4) axes = [0, 2] :
// CHECK: norm.batch_norm_grad %{{.*}}, %arg1 scale(%arg4) axes = [0, 2] epsilon = 5.000000e-01 :
// CHECK: norm.batch_norm_inference_grad %{{.*}}, %arg1 mean(%arg2) variance(%arg3) axes = [0, 2] epsilon = 5.000000e-01 :
func.func @batches(%dy: !x, %x: !x, %m: !channel, %r: !channel, %g: !channel) -> (!x, !channel, !channel) {
  %0:3 = norm.batch_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g) axes = [0, 2]
      : (!x, !x, !channel, !channel, !channel) -> (!x, !channel, !channel)
  %1:3 = norm.batch_norm_grad %0#0, %x scale(%g) axes = [0, 2] epsilon = 0.5
      : (!x, !x, !channel) -> (!x, !channel, !channel)
  %2:3 = norm.batch_norm_inference_grad %1#0, %x mean(%m) variance(%r) axes = [0, 2] epsilon = 0.5
      : (!x, !x, !channel, !channel) -> (!x, !channel, !channel)
  return %2#0, %2#1, %2#2 : !x, !channel, !channel
}

// CHECK-LABEL: @windows
// CHECK: norm.lrn_grad %arg0, %arg1 axis = 1 window = [2, 1] alpha = 5.000000e-01 beta = 7.500000e-01 k = 1.000000e+00 :
func.func @windows(%dy: !x, %x: !x) -> !x {
  %0 = norm.lrn_grad %dy, %x axis = 1 window = [2, 1] alpha = 0.5 beta = 0.75 k = 1.0 : (!x, !x) -> !x
  return %0 : !x
}
